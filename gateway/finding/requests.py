"""Discovery in a request, where keys, fields and headings say more than a text's form does."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gateway.core.hits import FIELD, Hit, is_secret
from gateway.core.interfaces import Reading, Setting
from gateway.core.shapes import Text
from gateway.core.stand_ins import ClassOfId, masked
from gateway.core.tree import Leaf, text_of
from gateway.finding import data, fields
from gateway.finding.data import Piece
from gateway.finding.docstrings import is_explanation
from gateway.finding.fields import FieldFinder, FieldValue
from gateway.finding.sql import ResultReader
from gateway.text.exact_json import Json
from gateway.work.deadline import checkpoint

if TYPE_CHECKING:
    from gateway.finding.discovery import Discovery

WHOLE = "."
"""As a field: all that is read."""


class RequestReader:
    """Reads some leaves that stand together, such as those of one message or one tool result."""

    def __init__(self, scanner: "Discovery", setting: Setting, class_of: ClassOfId) -> None:
        self._scanner = scanner
        self._setting = setting
        self._class_of = class_of
        self._whole = dict(setting.fields).get(WHOLE)
        self._more = (_finder_of(setting.fields),) if setting.fields else ()
        queries = [query for each in setting.expected if isinstance(each, tuple) for query in each]
        self._finders = finders = (*self._more, scanner.fields)
        self._rows = (
            ResultReader(queries, scanner.policy, setting.fields, finders) if queries else None
        )
        self._classes: dict[tuple[str, ...], str | None] = {}
        self._forms: dict[str, Reading] = {}
        self._readings: dict[tuple[str, str, bool], Reading] = {}

    def read(self, source: Json, leaves: Sequence[Leaf]) -> list[tuple[Reading, list[Hit]]]:
        found: dict[int, tuple[Reading, list[Hit]]] = {}
        clean: dict[object, tuple[Reading, list[Hit]]] = {}  # records repeat keys and many values
        for as_text, members in () if self._whole else data.pieces_of_data(source, leaves):
            role = next(leaves[at].role for at in members if data.is_data(leaves[at]))
            reading, declared = self._read_leaf(Leaf((), as_text.text, role, ()))
            detected_at, declared_at = (
                as_text.by_place(reading.detected),
                as_text.by_place(declared),
            )
            for at in members:
                if not ((leaf := leaves[at]).is_key or data.is_data(leaf)):
                    continue
                pieces, in_fields = detected_at.get(leaf.place, ()), declared_at.get(leaf.place, ())
                may_recur = isinstance(leaf.value, str) and not (pieces or in_fields)
                alike = (leaf.value, leaf.keys, leaf.is_key) if may_recur else None
                if alike in clean:
                    found[at] = clean[alike]
                else:
                    found[at] = one = self._read_scalar(leaf, as_text, pieces, in_fields)
                    if alike and not (one[0].detected or one[1]):
                        clean[alike] = one
        return [found.get(at) or self._read_leaf(leaf) for at, leaf in enumerate(leaves)]

    def _read_scalar(
        self, leaf: Leaf, as_text: data.AsText, pieces: Sequence[Piece], in_fields: Sequence[Piece]
    ) -> tuple[Reading, list[Hit]]:
        """A key or scalar of data that was read whole, with the hits that lie in it."""
        scanner, text = self._scanner, text_of(leaf.value)
        cls = None if leaf.is_key else self._class_under(leaf.keys)
        if isinstance(leaf.value, bool) and not (cls or in_fields):
            return Reading("", ""), []
        if (reading := self._forms.get(text)) is None:
            checkpoint()
            reading = self._forms[text] = scanner.with_far_cues(
                scanner.read(text, only="credential"), ""
            )
            # Where a string ends can be what shows a secret, as in `password: swordfish`.
            reading.detected = list(filter(is_secret, reading.detected))
        # Declared fields are promised, so they do not rest on how the text around them reads.
        declared = []
        if cls:
            value = FieldValue(0, len(text), cls, text, not isinstance(leaf.value, str), "")
            declared = self._hits([value])
        if in_fields and not declared:
            declared = as_text.in_scalar(in_fields)
        if not cls and not text.isidentifier() and (self._more or scanner.may_have_fields(reading)):
            inside = [value for each in self._finders for value in each.find(text, leaf.keys)]
            declared = list(dict.fromkeys(declared + self._hits(inside)))
        if declared or pieces or reading.detected:
            detected = as_text.in_scalar(pieces) if pieces else []
            reading = replace(reading, detected=reading.detected + detected)
            scanner.note_tokens(reading, self._class_of)
            declared = scanner.outside_stand_ins(reading, declared)
        return reading, declared

    def _class_under(self, keys: tuple[str, ...]) -> str | None:
        if keys not in self._classes:
            self._classes[keys] = declared_class(self._finders, keys)
        return self._classes[keys]

    def _read_leaf(self, leaf: Leaf) -> tuple[Reading, list[Hit]]:
        role, scanner, is_number = leaf.role, self._scanner, not isinstance(leaf.value, str)
        assert isinstance(role, Text)
        text = text_of(leaf.value)
        finders = self._finders if role.fields else ()
        whole = cls = None if leaf.is_key else self._whole
        if cls is None and role.data and leaf.keys and not leaf.is_key:
            cls = declared_class(finders, leaf.keys)
        is_wording = role.fields and not leaf.is_key
        key = leaf.keys[-1] if leaf.keys and is_wording and not cls else ""
        if cls is None and isinstance(leaf.value, bool):
            return Reading("", ""), []
        reading = self._readings.get((text, key, is_wording)) or self._read(text, key, is_wording)
        found: list[FieldValue] = []
        if whole and not is_number:
            found += _values_in_whole(text, whole)
        elif cls:
            found.append(FieldValue(0, len(text), cls, text, is_number, ""))
        elif (self._more or scanner.may_have_fields(reading)) and not (
            leaf.is_key and text.isidentifier()
        ):
            found += (value for finder in finders for value in finder.find(text, leaf.keys))
        if role.explains:
            found = [value for value in found if not is_explanation(value.value)]
        if self._rows and is_wording and not cls:
            found += self._rows.values_in(text)
        declared = self._hits(found)
        if is_wording and not (cls or role.explains):
            voice = self._setting.voice or role.voice
            reading = scanner.with_people(reading, declared, voice, self._setting.expected)
        if declared or reading.detected:  # the model may have written a bare id where a value goes
            scanner.note_tokens(reading, self._class_of)
            declared = scanner.outside_stand_ins(reading, declared)
        return reading, declared

    def _read(self, text: str, key: str, is_wording: bool) -> Reading:
        """Kept, because in a list of records the keys and many values come again and again."""
        checkpoint()
        reading = self._scanner.read(text, names=is_wording)
        if is_wording:
            reading = self._scanner.with_far_cues(reading, key)
        self._readings[text, key, is_wording] = reading
        return reading

    def _hits(self, found: list[FieldValue]) -> list[Hit]:
        classes = self._scanner.policy.classes
        for cls in {value.cls for value in found}:
            if classes[cls].allow or classes[cls].mode == "masked":
                found = [v for v in found if v.cls != cls or self._is_sensitive(v)]
        return [Hit(v.start, v.end, v.cls, FIELD, None, v) for v in found if not v.value.isspace()]

    def _is_sensitive(self, found: FieldValue) -> bool:
        if self._scanner.allows(found.cls, found.value):
            return False
        return self._scanner.modes[found.cls] != "masked" or masked(found.value) != found.value


def declared_class(finders: tuple[FieldFinder, ...], keys: tuple[str, ...]) -> str | None:
    """Under a declared object each leaf is declared, and the nearest declaration counts."""
    for depth in range(len(keys), 0, -1):
        for finder in finders:
            if cls := finder.class_of(keys[:depth]):
                return cls
    return None


def _values_in_whole(text: str, cls: str) -> list[FieldValue]:
    """For a result that is itself declared: without the JSON or the line end put around it."""
    value = text.strip()
    if value.startswith(('"', "'", "[", "{")) and (inner := fields.leaves(text)) is not None:
        return [replace(found, cls=cls) for _, found in inner]
    start = text.find(value)
    return [FieldValue(start, start + len(value), cls, value, False, "")] if value else []


@lru_cache(maxsize=256)
def _finder_of(class_by_field: tuple[tuple[str, str], ...]) -> FieldFinder:
    return FieldFinder({name: cls for name, cls in class_by_field if name != WHOLE})
