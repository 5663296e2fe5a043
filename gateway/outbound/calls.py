"""What the model wrote earlier, and a client sends back: its words, calls and signed reasoning."""

from msgspec.structs import replace

from gateway.core.interfaces import Setting
from gateway.core.parts import Call, PartReader
from gateway.core.shapes import DATA, IN_SCHEMA, PLAIN, REMOVE, TEXT, Arguments, Text
from gateway.core.tools import rule_of
from gateway.core.tree import Leaf, Place, Wrapped, edited, leaves_of, places_for, text_of
from gateway.outbound import round_trip
from gateway.outbound.members import value_in
from gateway.outbound.memos import SIGNED
from gateway.outbound.roles import Signed
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, utf8
from gateway.text.json_size import spend_on_json

_BY_THE_MODEL = Setting("model")


def read_said(reader: PartReader, leaf: Leaf) -> None:
    context, part = reader.context, reader.part
    if context.scanner.revealed_classes and isinstance(leaf.value, str):
        text = round_trip.unrevealed(context.session, leaf.value, part.missed_memos)
        if text is not leaf.value:
            part.edits.append((leaf.place, text))
            leaf = replace(leaf, value=text)
    part.asks = context.scanner.expectation_of([leaf], is_call=False)
    reader.add(leaf.value, [leaf])


def read_arguments(reader: PartReader, leaf: Leaf) -> None:
    """With the model's own tokens back wherever a value was restored or filled in."""
    role, part, session = leaf.role, reader.part, reader.context.session
    assert isinstance(role, Arguments)
    arguments, place = leaf.value, leaf.place
    if isinstance(arguments, str) and not role.raw:
        try:
            wrapped = json_in_string(arguments)
        except BadJson:
            part.calls.append((role.call_id or role.tool, Call(role.tool)))
            return reader.read(arguments, TEXT, place, _BY_THE_MODEL)
        arguments, place = wrapped.inner, (*place, wrapped)
    unfilled = _unfilled(reader, arguments, role.tool)
    if unfilled is not arguments:
        place = reader.swap(Leaf(place, arguments, DATA, ()), unfilled)
    leaves, given = [], []
    for inner in leaves_of(unfilled, DATA, place):
        if inner.is_key:  # the name of one of the schema's properties
            inner = replace(inner, role=IN_SCHEMA)
        elif memo := round_trip.recall_argument(
            session, role.tool, inner.keys, inner.value, part.missed_memos
        ):
            given += memo.get("given", ())
            if isinstance(original := round_trip.original_of(inner.value, memo), str):
                part.edits.append((inner.place, original))
                inner = replace(inner, value=original, role=PLAIN)
        leaves.append(inner)
    expected = reader.context.scanner.expectation_of(leaves, is_call=True)
    part.calls.append((role.call_id or role.tool, Call(role.tool, expected, tuple(given))))
    reader.add(unfilled, leaves, _BY_THE_MODEL)
    return None


def read_signed(reader: PartReader, leaf: Leaf) -> None:
    """It cannot be edited, so a value in it has the whole block left out."""
    assert isinstance(leaf.role, Signed)
    text = signed_text(leaf.value, leaf.role)
    is_made_up = SIGNED.recall(reader.context.session, text, missed=reader.part.missed_memos)
    leaves = [Leaf(leaf.place, text, PLAIN, ())]
    reader.add(text, leaves, _BY_THE_MODEL, "drop if known" if is_made_up else "drop")


def json_in_string(text: str) -> Wrapped:
    spend_on_json(raw := utf8(text))
    document = Document(raw)
    return Wrapped(document.value, lambda new: document.write(new).decode("utf-8", "surrogatepass"))


def signed_text(block: Json, role: Signed) -> str:
    leaves = leaves_of(block, role.shape)
    return "\n".join(text_of(leaf.value) for leaf in leaves if isinstance(leaf.role, Text))


def _unfilled(reader: PartReader, arguments: Json, tool: str) -> Json:
    context, missed = reader.context, reader.part.missed_memos
    edits: list[tuple[Place, Json]] = []
    for key, binding in rule_of(context, tool)[1].bindings.items():
        for place in places_for(arguments, tuple(key.split("."))) if binding.state else ():
            filled = value_in(arguments, place)
            if filled is not None and (
                memo := round_trip.recall_filling(context.session, tool, place, filled, missed)
            ):
                edits.append((place[: memo["depth"]], memo.get("was", REMOVE)))
    return edited(arguments, edits)
