"""One reading of data: an object is written as JSON text, and that is what the readers read.

What they find there is handed back to the keys and scalars that it lies in.
"""

import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace
from propcache.api import cached_property

from gateway.core.hits import Hit
from gateway.core.shapes import Text
from gateway.core.tree import KEY, NESTED, Leaf, Place, Wrapped
from gateway.finding.fields import FieldValue
from gateway.text.exact_json import Json, dump
from gateway.work.deadline import checkpoint

Piece = tuple[Hit, int, int, int]
"""A hit, the number of a key or scalar that it covers, and which part of that."""

_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^"{}\[\],: ]++')
_ESCAPE = re.compile(r"\\(?:u....|.)")


def pieces_of_data(source: Json, leaves: Sequence[Leaf]) -> Iterator[tuple["AsText", range]]:
    """Each object or list of data in `source`, and which of the leaves stand in it."""
    first = 0
    while first < len(leaves):
        leaf, end = leaves[first], first + 1
        assert isinstance(leaf.role, Text)
        if leaf.role.data or (leaf.is_key and leaf.role.voice == "schema"):
            for root, data in _holders_of(leaf, source):
                end = first + 1
                while end < len(leaves) and leaves[end].place[: len(root)] == root:
                    end += 1
                members = leaves[first:end]
                if any(map(is_data, members)) and _holds(data, len(root), members):
                    yield AsText(data, root, leaf.keys), range(first, end)
                    break
        first = end


def _holders_of(leaf: Leaf, source: Json) -> Iterator[tuple[Place, Json]]:
    """The outermost object or list of data around its first leaf.

    A place does not say at which of its steps `source` stands, so each that fits is offered.
    """
    place = leaf.place[:-2] if leaf.is_key else leaf.place
    starts: Sequence[int] = range(len(place) + 1)
    for at, step in enumerate(place):
        if isinstance(step, Wrapped):
            source, starts = step.inner, [at + 1]
    for start in starts:
        end = len(place)
        while end > start and isinstance(place[end - 1], int):
            end -= 1
        data = _value_at(source, place[start:end])
        if isinstance(data, NESTED) and _holds(data, end, [leaf]):
            yield place[:end], data


def _holds(data: Json, depth: int, leaves: Sequence[Leaf]) -> bool:
    for leaf in leaves:
        if leaf.is_key:
            is_there = _value_at(data, leaf.place[depth:-1]) is not KEY
        else:
            is_there = not is_data(leaf) or _value_at(data, leaf.place[depth:]) is leaf.value
        if not is_there:
            return False
    return True


def _value_at(value: Json, steps: Place) -> Json:
    """`KEY` where there is none."""
    try:
        for step in steps:
            value = value[step] if isinstance(value, NESTED) else KEY
    except (LookupError, TypeError):
        return KEY
    return value


def is_data(leaf: Leaf) -> bool:
    return isinstance(leaf.role, Text) and leaf.role.data


class AsText:
    def __init__(self, data: Json, place: Place = (), keys: tuple[str, ...] = ()) -> None:
        """`data` stands at `place`, under `keys` that belong to no data but may say what it is."""
        self._data, self._place, self._depth = data, place, len(keys)
        for key in reversed(keys):
            data = {key: data}
        self.text = _spaced(dump(data)).decode()
        self._has_escapes = "\\" in self.text
        self._offsets: dict[int, Sequence[int]] = {}

    def by_place(self, hits: list[Hit]) -> dict[Place, list[Piece]]:
        """Hits in `text`, by the key or scalar that they lie in. Syntax and nulls are left out."""
        placed: dict[Place, list[Piece]] = {}
        for hit in hits:
            checkpoint()
            for number, is_key, start, end in self._pieces(hit.start, hit.end):
                place = self._places[number] + (KEY,) * is_key
                placed.setdefault(place, []).append((hit, number, start, end))
        return placed

    def in_scalar(self, pieces: Sequence[Piece]) -> list[Hit]:
        """As they lie in their key or scalar."""
        return [
            replace(
                hit, start=start, end=end, field=hit.field and self._field(hit.field, n, start, end)
            )
            for hit, n, start, end in pieces
        ]

    def _field(self, found: FieldValue, number: int, start: int, end: int) -> FieldValue:
        """A field's value, as a reader of that scalar alone would describe it."""
        first, last = self._spans[number]
        if self.text[first] != '"':
            return FieldValue(start, end, found.cls, self.text[first:last], True, "")
        if first < found.start and found.end < last:
            return replace(found, start=start, end=end, quote=_unescaped(found.quote))
        value = json.loads(self.text[first:last])[start:end]
        return FieldValue(start, end, found.cls, value, False, "")

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [scalar.span() for scalar in _SCALAR.finditer(self.text)]

    @cached_property
    def _ends(self) -> list[int]:
        return [end for _, end in self._spans]

    @cached_property
    def _places(self) -> list[Place]:
        """Of each key and scalar. The keys that were put around the data have the data's own."""
        places = [self._place] * self._depth
        _list_scalars(self._data, self._place, places)
        return places

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, bool, int, int]]:
        """Each scalar that a stretch covers: its number, whether it is a key, and which part."""
        text, spans = self.text, self._spans
        number = bisect_right(self._ends, start)
        while number < len(spans) and spans[number][0] < end:
            first, last = spans[number]
            is_key, is_string = text.startswith(":", last), text[first] == '"'
            first, last = first + is_string, last - is_string
            low, high = max(start, first) - first, min(end, last) - first
            if low < high and (is_string or text[first] != "n"):
                if self._has_escapes and (offsets := self._offsets_in(first, last)):
                    low, high = bisect_right(offsets, low) - 1, bisect_left(offsets, high)
                yield number, is_key, low, high
            number += 1

    def _offsets_in(self, first: int, last: int) -> Sequence[int]:
        """Where each character of a string is spelled, or nothing if none is escaped."""
        if first not in self._offsets:
            offsets, done = array("I"), 0
            for escape in _ESCAPE.finditer(self.text, first, last):
                offsets.extend(range(done, escape.start() - first + 1))
                done = escape.end() - first
            if offsets:
                offsets.extend(range(done, last - first))
            self._offsets[first] = offsets
        return self._offsets[first]


def _spaced(compact: bytes) -> bytes:
    """As most tools write it. Some rules look a fixed number of characters back for a cue."""
    try:
        return msgspec.json.format(compact, indent=0)
    except msgspec.DecodeError:  # a lone surrogate, or NaN
        return compact


def _list_scalars(value: Json, steps: Place, listed: list[Place]) -> None:
    """In the order of the text: each key, then what it holds."""
    if isinstance(value, dict):
        for key, member in value.items():
            listed.append(inner := (*steps, key))
            if isinstance(member, NESTED):
                _list_scalars(member, inner, listed)
            else:
                listed.append(inner)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _list_scalars(item, (*steps, index), listed)
    else:
        listed.append(steps)


def _unescaped(quote: str) -> str:
    return str(json.loads(f'"{quote}"')) if "\\" in quote else quote
