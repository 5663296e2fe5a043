"""Discovery in a request, where keys, fields and headings say more than a text's form does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse, islice
from typing import TYPE_CHECKING

from msgspec.structs import replace
from propcache.api import cached_property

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
from gateway.work.deadline import checkpoint, in_steps

if TYPE_CHECKING:
    from gateway.finding.discovery import Discovery

WHOLE = "."
"""As a field: all that is read."""
Found = tuple[Reading, list[Hit]]
"""A leaf's reading, and its declared values."""

_SHORT, _AT_ONCE = 200, 32
_HAS_DIGIT = re.compile("[0-9]").search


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
        self._clean: dict[object, Found] = {}  # records repeat their keys and many values
        self._may_hold_ids = True
        self._readings: dict[tuple[str, str, bool], Reading] = {}

    def read(self, source: Json, leaves: Sequence[Leaf]) -> list[Found]:
        found: list[Found | None] = [None] * len(leaves)
        for as_text, first in () if self._whole else data.pieces_of_data(source, leaves):
            found[first : first + len(as_text.leaves)] = self._read_data(as_text)
        return [one or self._read_leaf(leaf) for one, leaf in zip(found, leaves, strict=True)]

    def _read_data(self, as_text: data.AsText) -> list[Found | None]:
        """None for a leaf that stands in the data, but has a role of another kind."""
        leaves = as_text.leaves
        role = next(filter(data.is_data, leaves)).role
        whole, in_fields = self._read_leaf(Leaf((), as_text.text, role, ()))
        detected, declared = as_text.by_leaf(whole.detected), as_text.by_leaf(in_fields)
        # A scalar holds no id if the whole text has none, but only one with hits was searched.
        self._may_hold_ids = bool(whole.tokens) or not (whole.detected or in_fields)
        self._read_forms(leaves)
        found: list[Found | None] = []
        for some in in_steps(enumerate(leaves)):
            for at, leaf in some:
                if not (leaf.role is role or leaf.is_key or data.is_data(leaf)):
                    one = None
                elif at in detected or at in declared or not isinstance(leaf.value, str):
                    pieces = detected.get(at, ()), declared.get(at, ())
                    one = self._read_scalar(leaf, as_text, *pieces)
                elif not (one := self._clean.get(alike := (leaf.value, leaf.keys, leaf.is_key))):
                    one = self._read_scalar(leaf, as_text, (), ())
                    if not (one[0].detected or one[1]):
                        self._clean[alike] = one
                found.append(one)
        return found

    def _read_forms(self, leaves: Sequence[Leaf]) -> None:
        """Most short texts show nothing by their form alone, which one search tells for many.

        They then share its prefilter bits, so those of a kind are put together.
        """
        keys_by_value = {leaf.value: leaf.keys for leaf in leaves}
        by_key = map(text_of, sorted(keys_by_value, key=lambda value: keys_by_value[value][-1:]))
        texts = [text for text in by_key if len(text) <= _SHORT and text not in self._forms]
        for kind in (filter(_HAS_DIGIT, texts), filterfalse(_HAS_DIGIT, texts)):
            while some := list(islice(kind, _AT_ONCE)):
                checkpoint()
                joined = "\n".join(some)
                if "[" not in joined and (bits := self._scanner.bits_if_plain(joined)) is not None:
                    self._forms |= {text: Reading(text, text, prefilter_bits=bits) for text in some}

    def _read_form(self, text: str) -> Reading:
        checkpoint()
        reading = self._scanner.with_far_cues(self._scanner.read(text, only="credential"), "")
        # Where a string ends can be what shows a secret, as in `password: swordfish`.
        reading.detected = list(filter(is_secret, reading.detected))
        self._forms[text] = reading
        return reading

    def _read_scalar(
        self, leaf: Leaf, as_text: data.AsText, pieces: Sequence[Piece], in_fields: Sequence[Piece]
    ) -> Found:
        """A key or scalar of data that was read whole, with the hits that lie in it."""
        scanner, value = self._scanner, leaf.value
        text = value if isinstance(value, str) else text_of(value)
        cls = None if leaf.is_key else self._class_under(leaf.keys)
        declared = []
        if cls:  # Declared fields are promised, so they do not rest on how the text around reads.
            declared = self._hits([FieldValue(0, len(text), cls, text, text is not value, "")])
        if in_fields and not declared:
            declared = as_text.in_scalar(in_fields)
        if isinstance(value, bool) and not (cls or declared):
            return Reading("", ""), []
        reading = self._forms.get(text) or self._read_form(text)
        if not cls and (self._more or scanner.may_have_fields(reading)) and not text.isidentifier():
            inside = [found for each in self._finders for found in each.find(text, leaf.keys)]
            declared = list({(h.span, h.field): h for h in declared + self._hits(inside)}.values())
        detected = as_text.in_scalar(pieces) if pieces else []
        if declared or detected or reading.detected:
            reading = replace(reading, detected=reading.detected + detected)
            if self._may_hold_ids or reading.view or "[" in text:
                scanner.note_tokens(reading, self._class_of, declared + reading.detected)
                declared = scanner.outside_stand_ins(reading, declared)
        return reading, declared

    def _class_under(self, keys: tuple[str, ...]) -> str | None:
        if keys not in self._classes:
            self._classes[keys] = declared_class(self._finders, keys)
        return self._classes[keys]

    def _read_leaf(self, leaf: Leaf) -> Found:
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
            scanner.note_tokens(reading, self._class_of, declared + reading.detected)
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
        return [
            Hit(v.start, v.end, v.cls, FIELD, None, v)
            for v in found
            if not v.value.isspace() and (v.cls not in self._sparing or self._is_sensitive(v))
        ]

    @cached_property
    def _sparing(self) -> set[str]:
        """The classes that may leave a value as it is."""
        classes = self._scanner.policy.classes
        return {name for name, rule in classes.items() if rule.allow or rule.mode == "masked"}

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
