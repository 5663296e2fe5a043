"""What the provider gets of an attachment: the same, a protected version, a note, or nothing."""

import posixpath
import re
from typing import NamedTuple

from gateway.core.context import Context
from gateway.core.parts import EarlierTurns, PartReader, unscannable
from gateway.core.shapes import DATA, PLAIN, TEXT
from gateway.core.stand_ins import HIDDEN
from gateway.core.tree import Leaf, Place, Wrapped
from gateway.documents.model import Edits, Rebuilt, Unread, Unreadable
from gateway.documents.shelf import Shelf, Shelved
from gateway.outbound.carriers import Carrier, Replacement, as_file_name, name_in
from gateway.outbound.inline import Inline, decoded
from gateway.outbound.roles import Attachment
from gateway.text.exact_json import Json

_MEDIA = ("image/", "audio/", "video/")
_SETTINGS = {"media": "media", "document": "other_documents"}
_SHORTEST_FILE = 100
_SHELF = Shelf()
_NAMED = re.compile("the file .+(?= cannot be inspected: )")


def read_attachment(reader: PartReader, leaf: Leaf) -> None:
    assert isinstance(leaf.role, Attachment)
    if not isinstance(leaf.value, str):
        return reader.read(leaf.value, DATA, leaf.place)
    spot = _spot_of(reader, leaf, leaf.role)
    if leaf.value == HIDDEN and spot.carrier.instead:  # by a tool's `result.allow`
        return reader.part.edits.append((leaf.place, Replacement(None, HIDDEN)))
    try:
        inline = decoded(leaf.value, leaf.role)
    except Unreadable as problem:
        return _withhold(reader, spot, str(problem), "Encode it again")
    if inline is None:
        return reader.read(leaf.value, TEXT, leaf.place)
    return _read_file(reader, leaf, spot, inline)


class _Spot(NamedTuple):
    """Where an attachment stands, and so what can be done about it."""

    context: Context
    place: Place
    part: Place
    name: str
    carrier: Carrier
    is_listed: bool

    def obstacle(self, reason: str, advice: str) -> str:
        name = posixpath.basename(self.name)
        file = f"the file {name}" if _holds_no_value(self.context, name) else "an attachment"
        return f"{file} cannot be inspected: {reason}. {advice}"


def without_file_name(message: str) -> str:
    """A refusal as it may be kept. A refused request teaches nothing, so its values are unknown."""
    return _NAMED.sub("an attachment", message)


def _holds_no_value(context: Context, name: str) -> bool:
    if context.safe_name(name) == "*":
        return False
    reader = PartReader(context, name, (), EarlierTurns())
    reader.read(name, as_file_name, ())
    return not any(slot.declared or slot.reading.detected for slot in reader.part.slots)


def _spot_of(reader: PartReader, leaf: Leaf, role: Attachment) -> _Spot:
    carrier, name, is_listed, last_step = Carrier(None), role.file_name, False, None
    for step in leaf.place:
        if not isinstance(step, Wrapped):
            last_step = step
        elif isinstance(step.wrap, Carrier):
            carrier, is_listed = step.wrap, isinstance(last_step, int)
            name = role.file_name or name_in(step.inner)
    return _Spot(reader.context, leaf.place, reader.part.place, name, carrier, is_listed)


def _read_file(reader: PartReader, leaf: Leaf, spot: _Spot, inline: Inline) -> None:
    context, part = reader.context, reader.part
    rules = context.policy.attachments
    is_media = inline.media_type.startswith(_MEDIA)
    file = _SHELF.read(context.session.serial, inline.data, is_media, rules.ocr)
    document = file.document
    forbidden = [
        each for each in document.unread if getattr(rules, _SETTINGS[each.kind]) != "allow"
    ]
    if needed := [each for each in forbidden if not each.is_spare]:
        return _withhold(reader, spot, needed[0].reason, _advice(needed[0]))
    part.uninspected += {each.kind for each in document.unread if each not in forbidden}
    if document.kind == "unread" and not inline.header and len(leaf.value) < _SHORTEST_FILE:
        return reader.read(leaf.value, PLAIN, leaf.place)  # it may be a key, and not base64 at all
    must_change = bool(forbidden) or document.has_residue

    def rebuild(edits: list[Edits]) -> Json:
        return _rebuilt(spot, inline, file, edits, must_change)

    texts = [inline.parameters, *document.texts]
    if must_change:
        part.edits.append((leaf.place, rebuild([[] for _ in texts])))
    return reader.add_document(leaf.place, texts, TEXT, rebuild)


def _advice(unread: Unread) -> str:
    setting = f"`attachments: {{{_SETTINGS[unread.kind]}: allow}}`"
    return f"Remove it or send its text instead, or set {setting} to pass such content unread"


def _withhold(reader: PartReader, spot: _Spot, reason: str, advice: str) -> None:
    """Whoever has just attached it is told. Later, a refusal would end the conversation."""
    part, obstacle = reader.part, spot.obstacle(reason, advice)
    if not (spot.carrier.instead and part.place):
        return part.obstacles.append(obstacle)
    if spot.carrier.in_prompt:
        part.obstacles_if_closing.append(obstacle)
    part.withheld += 1
    return part.edits.append((spot.place, _note(reason)))


def _note(reason: str) -> Replacement:
    return Replacement(None, f"[A privacy gateway left out an attachment here: {reason}.]")


def _rebuilt(
    spot: _Spot, inline: Inline, file: Shelved, edits: list[Edits], must_change: bool
) -> Json:
    carrier = spot.carrier
    try:
        new = file.rebuild(edits[1:]) if must_change or any(edits[1:]) else Rebuilt(inline.data)
    except Unreadable as problem:
        if carrier.instead and not carrier.in_prompt:
            return _note(str(problem))
        obstacle = spot.obstacle(str(problem), "Remove it or send its text instead")
        raise unscannable(spot.part, obstacle) from None
    if new.pages and carrier.instead and carrier.takes_pages:
        pages = (f"--- Page {number} ---\n{text}" for number, text in enumerate(new.pages, 1))
        return Replacement(None, "\n".join(pages))
    value = inline.written(new.data, edits[0])
    if new.covers and carrier.beside and spot.is_listed:
        boxes = "\n".join(f"{cover.stand_in} at ({cover.x}, {cover.y})" for cover in new.covers)
        return Replacement(value, f"The black boxes in this picture stand for:\n{boxes}")
    return value
