"""Discovery in a request, where keys, fields and headings say more than a text's form does."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from gateway.core.hits import FIELD, Hit
from gateway.core.interfaces import Reading, Setting
from gateway.core.shapes import Text
from gateway.core.stand_ins import ClassOfId, masked
from gateway.core.tree import Leaf, text_of
from gateway.finding import fields
from gateway.finding.docstrings import is_explanation
from gateway.finding.fields import FieldFinder, FieldValue
from gateway.text.exact_json import Json
from gateway.work.deadline import checkpoint

if TYPE_CHECKING:
    from gateway.finding.scanner import Scanner

WHOLE = "."
"""As a field: all that is read."""


class RequestReader:
    """Reads some leaves that stand together, such as those of one message or one tool result."""

    def __init__(self, scanner: "Scanner", setting: Setting, class_of: ClassOfId) -> None:
        self._scanner = scanner
        self._setting = setting
        self._class_of = class_of
        self._whole = dict(setting.fields).get(WHOLE)
        self._more = (_finder_of(setting.fields),) if setting.fields else ()
        self._readings: dict[tuple[str, str, bool], Reading] = {}

    def read(self, source: Json, leaves: Sequence[Leaf]) -> list[tuple[Reading, list[Hit]]]:
        return [self._read_leaf(leaf) for leaf in leaves]

    def _read_leaf(self, leaf: Leaf) -> tuple[Reading, list[Hit]]:
        role, scanner, is_number = leaf.role, self._scanner, not isinstance(leaf.value, str)
        assert isinstance(role, Text)
        text = text_of(leaf.value)
        finders = (*self._more, scanner.fields) if role.fields else ()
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
        declared = [
            Hit(value.start, value.end, value.cls, FIELD, None, value)
            for value in found
            if self._is_sensitive(value)
        ]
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

    def _is_sensitive(self, found: FieldValue) -> bool:
        if found.value.isspace() or self._scanner.allows(found.cls, found.value):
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
        return [found._replace(cls=cls) for _, found in inner]
    start = text.find(value)
    return [FieldValue(start, start + len(value), cls, value, False, "")] if value else []


@lru_cache(maxsize=256)
def _finder_of(class_by_field: tuple[tuple[str, str], ...]) -> FieldFinder:
    return FieldFinder({name: cls for name, cls in class_by_field if name != WHOLE})
