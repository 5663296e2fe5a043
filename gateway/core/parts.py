"""Reading one part of a request (a message, the tools, the metadata) before anything is learned."""

import time
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.core import round_trip, shapes
from gateway.core.context import Scope
from gateway.core.hits import FIELD, Hit
from gateway.core.shapes import DATA, NAME, PLAIN, SAID, TEXT, Shape, Text
from gateway.core.stand_ins import masked
from gateway.core.tools import rule_of, schema_to_send
from gateway.core.tree import (
    REMOVE,
    Leaf,
    Place,
    Wrapped,
    edited,
    leaves_of,
    places_for,
    text_of,
    value_in,
)
from gateway.errors import Refusal
from gateway.finding.fields import FieldFinder, FieldValue
from gateway.finding.scanner import Reading
from gateway.outbound import results
from gateway.outbound.attachments import content_of
from gateway.text.exact_json import BadJson, Document, Json, utf8

Use = Literal["replace", "learn", "drop", "drop if known", "refuse"]
"""What a hit in a text leads to. `learn` is for text that isn't sent anyway."""


class Slot(Struct, gc=False):
    place: Place
    reading: Reading
    role: Text
    declared: list[Hit]
    use: Use
    is_number: bool
    stand_ins: dict[tuple[int, int, str], str]
    """Of the values that were learned here, by span and class."""


class Part(Struct, gc=False):
    """The texts of one part, with all that can be said of them without knowing the other parts."""

    value: Json
    depth: int
    forced_tool: str
    read_at: float
    slots: list[Slot] = field(default_factory=list)
    edits: list[tuple[Place, Json]] = field(default_factory=list)
    """Those that are made whatever the texts hold."""
    hidden_leaves: int = 0
    uninspected: list[str] = field(default_factory=list)
    schemas: dict[str, Json] = field(default_factory=dict)
    calls: dict[str, str] = field(default_factory=dict)
    # What reading took for granted. The part is read again if either changes.
    missed_memos: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)


class PartReader:
    def __init__(self, scope: Scope, value: Json, place: Place, tools: dict[str, str]) -> None:
        """`tools` has the tool of each call id that the request has shown so far."""
        self._scope = scope
        self._scanner = scope.scanner
        self._place = place
        self._tools = tools
        self._readings: dict[tuple[str, str, bool], Reading] = {}
        self._part = Part(value, len(place), scope.forced_tool, time.time())

    def read(self, shape: Shape) -> Part:
        self._read(self._part.value, shape, self._place)
        return self._part

    def _read(self, value: Json, shape: Shape, place: Place) -> None:
        for leaf in leaves_of(value, shape, place):
            if type(leaf.role) is Text and leaf.role is not SAID:
                self._add(leaf)
            else:
                self._read_leaf(leaf)

    def _read_leaf(self, leaf: Leaf) -> None:
        match role := leaf.role:
            case Text() if role is SAID and self._scope.reveals:
                text = round_trip.unrevealed(
                    self._scope.session, leaf.value, self._part.missed_memos
                )
                if text is not leaf.value:
                    self._part.edits.append((leaf.place, text))
                self._add(replace(leaf, value=text))
            case Text():
                self._add(leaf)
            case shapes.Arguments():
                self._read_arguments(leaf, role)
            case shapes.Result():
                self._read_result(leaf, role)
            case shapes.Schema():
                self._part.schemas[role.tool] = leaf.value
                schema = schema_to_send(self._scope, role.tool, leaf.value)
                self._read(schema, shapes.JSON_SCHEMA, self._swap(leaf, schema))
            case shapes.Signed():
                self._read_signed(leaf, role)
            case shapes.Attachment() if isinstance(leaf.value, str):
                self._read_attachment(leaf, role)
            case shapes.Unscannable():
                raise unscannable(self._place, role.reason)
            case _:
                self._read(leaf.value, DATA, leaf.place)

    def _add(
        self, leaf: Leaf, use: Use = "replace", *more: FieldFinder, whole: str | None = None
    ) -> None:
        role, is_number = leaf.role, not isinstance(leaf.value, str)
        assert isinstance(role, Text)
        text = text_of(leaf.value) if is_number else leaf.value
        finders = (*more, self._scanner.fields) if role.fields else ()
        cls = whole
        if cls is None and role.data and leaf.keys and not leaf.is_key:
            cls = declared_class(finders, leaf.keys)
        if is_number and cls is None and isinstance(leaf.value, bool):
            return
        is_wording = role.fields and not leaf.is_key
        key = leaf.keys[-1] if leaf.keys and is_wording and not cls else ""
        reading = self._readings.get((text, key, is_wording)) or self._reading_of(
            text, key, is_wording
        )
        found: list[FieldValue] = []
        if whole and not is_number:
            found += results.values_in_whole(text, whole)
        elif cls:
            found.append(FieldValue(0, len(text), cls, text, is_number, ""))
        elif (more or reading.may_have_fields) and not (leaf.is_key and text.isidentifier()):
            found += (value for finder in finders for value in finder.find(text, leaf.keys))
        declared = self._declared(reading, found) if found else []
        self._part.slots.append(Slot(leaf.place, reading, role, declared, use, is_number, {}))

    def _reading_of(self, text: str, key: str, is_wording: bool) -> Reading:
        """Kept, because in a list of records the keys and many values come again and again."""
        reading = self._scanner.read(text, names=is_wording)
        if is_wording:
            reading = self._scanner.with_far_cues(reading, key)
        if reading.detected and self._scanner.trusts_replies:
            reading.detected = [h for h in reading.detected if not self._is_made_up(text, h)]
        self._readings[text, key, is_wording] = reading
        return reading

    def _declared(self, reading: Reading, found: list[FieldValue]) -> list[Hit]:
        hits = [
            Hit(value.start, value.end, value.cls, FIELD, None, value)
            for value in found
            if self._is_sensitive(value)
        ]
        return self._scanner.outside_stand_ins(reading, hits)

    def _is_made_up(self, text: str, hit: Hit) -> bool:
        memo_id = self._scope.authorship_id(text, hit)
        if memo_id and not self._scope.session.recall(memo_id):
            self._part.missed_memos.append(memo_id)
            return False
        return bool(memo_id)

    def _is_sensitive(self, found: FieldValue) -> bool:
        if found.value.isspace() or self._scanner.allows(found.cls, found.value):
            return False
        return self._scanner.modes[found.cls] != "masked" or masked(found.value) != found.value

    def _swap(self, leaf: Leaf, new: Json) -> Place:
        """Send `new` in the leaf's place, and give the place from which edits to it start."""
        if new == leaf.value:
            return leaf.place
        place = (*leaf.place, Wrapped(new, lambda inner: inner))
        self._part.edits.append((place, new))
        return place

    def _read_arguments(self, leaf: Leaf, role: shapes.Arguments) -> None:
        self._part.calls[role.call_id] = role.tool
        arguments, place = leaf.value, leaf.place
        if isinstance(arguments, str) and not role.raw:
            try:
                wrapped = json_in_string(arguments)
            except BadJson:
                return self._read(arguments, TEXT, place)
            arguments, place = wrapped.inner, (*place, wrapped)
        unfilled = self._unfill(arguments, role.tool)
        if unfilled is not arguments:
            place = self._swap(Leaf(place, arguments, DATA, ()), unfilled)
        for inner in leaves_of(unfilled, DATA, place):
            memo = None if inner.is_key else self._recall(role.tool, inner.keys, inner.value)
            if memo and isinstance(original := round_trip.original_of(inner.value, memo), str):
                self._part.edits.append((inner.place, original))
                inner = replace(inner, value=original, role=PLAIN)
            self._add(inner)
        return None

    def _unfill(self, arguments: Json, tool: str) -> Json:
        """The arguments with what the model wrote wherever state was filled in."""
        edits: list[tuple[Place, Json]] = []
        for key, binding in rule_of(self._scope, tool)[1].bindings.items():
            for place in places_for(arguments, tuple(key.split("."))) if binding.state else ():
                filled, path = value_in(arguments, place), tuple(map(str, place))
                if filled is not None and (memo := self._recall(f"{tool}\0state", path, filled)):
                    edits.append((place[: memo["depth"]], memo.get("was", REMOVE)))
        return edited(arguments, edits)

    def _recall(self, tool: str, path: tuple[str, ...], delivered: Json) -> Json:
        memo_id = round_trip.argument_id(self._scope.session, tool, path, delivered)
        memo = self._scope.session.recall(memo_id)
        if memo is None:
            self._part.missed_memos.append(memo_id)
        return memo

    def _read_result(self, leaf: Leaf, role: shapes.Result) -> None:
        tool = role.tool or self._part.calls.get(role.call_id) or self._tool_of(role.call_id)
        rule = rule_of(self._scope, tool)[1].result
        if rule is None:
            return self._read(leaf.value, role.shape, leaf.place)
        finder = results.field_finder(tuple(rule.fields.items()))
        whole = rule.fields.get(results.WHOLE_RESULT)
        versions: list[tuple[Json, Place, Use]] = [(leaf.value, leaf.place, "replace")]
        if rule.allow is not None:
            shown, hidden = results.only_allowed(leaf.value, role.shape, rule.allow)
            self._part.hidden_leaves += hidden
            versions = [(leaf.value, (), "learn"), (shown, self._swap(leaf, shown), "replace")]
        for result, place, use in versions:
            for inner in leaves_of(result, role.shape, place):
                if isinstance(inner.role, Text):
                    self._add(inner, use, finder, whole=None if inner.is_key else whole)
                elif use == "replace":
                    self._read_leaf(inner)
        return None

    def _tool_of(self, call_id: str) -> str:
        tool = self._part.answers[call_id] = tool_of_call(self._scope, self._tools, call_id)
        return tool

    def _read_signed(self, leaf: Leaf, role: shapes.Signed) -> None:
        text = signed_text(leaf.value, role)
        memo_id = self._scope.session.memo_id("signed", text)
        came_from_model = self._scope.session.recall(memo_id)
        if not came_from_model:
            self._part.missed_memos.append(memo_id)
        self._add(Leaf(leaf.place, text, PLAIN, ()), "drop if known" if came_from_model else "drop")

    def _read_attachment(self, leaf: Leaf, role: shapes.Attachment) -> None:
        content = content_of(leaf.value, role)
        allowed = self._scope.policy.attachments
        if content.kind == "link":
            self._add(replace(leaf, role=TEXT))
        elif content.text and content.kind == "text":
            self._add(Leaf((*leaf.place, content.text), content.text.inner, TEXT, ()))
        elif content.text and content.text.inner.strip():
            self._add(Leaf(leaf.place, content.text.inner, TEXT, ()), "refuse")
        elif content.kind == "document" and allowed.other_documents == "refuse":
            raise unscannable(
                self._place,
                f"an attachment cannot be inspected: {content.problem}. Send its text instead, or"
                " set `attachments: {other_documents: allow}` to pass such files unread",
            )
        elif content.kind != "document" and allowed.media == "refuse":
            raise unscannable(self._place, "the policy refuses images, audio and video. Remove it")
        else:
            self._part.uninspected.append("document" if content.kind == "document" else "media")
            if len(leaf.value) < 100:  # too short to be a picture, and it may be a key
                self._add(replace(leaf, role=NAME))


def tool_of_call(scope: Scope, tools: dict[str, str], call_id: str) -> str:
    """Where the provider keeps the history, the call is not in the request, but it left a memo."""
    session = scope.session
    return tools.get(call_id) or session.recall(session.memo_id("call", call_id)) or ""


def json_in_string(text: str) -> Wrapped:
    document = Document(utf8(text))
    return Wrapped(document.value, lambda new: document.write(new).decode("utf-8", "surrogatepass"))


def signed_text(block: Json, role: shapes.Signed) -> str:
    leaves = leaves_of(block, role.shape)
    return "\n".join(text_of(leaf.value) for leaf in leaves if isinstance(leaf.role, Text))


def where(place: Place) -> str:
    return f"{place[0]}[{place[1]}]" if place else "the request"


def unscannable(place: Place, reason: str) -> Refusal:
    return Refusal("unscannable_content", f"In {where(place)}, {reason}.")


def declared_class(finders: tuple[FieldFinder, ...], keys: tuple[str, ...]) -> str | None:
    """Under a declared object each leaf is declared, and the nearest declaration counts."""
    for depth in range(len(keys), 0, -1):
        for finder in finders:
            if cls := finder.class_of(keys[:depth]):
                return cls
    return None
