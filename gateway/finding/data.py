"""One reading of data: an object is written as JSON text, and that is what the readers read.

What they find there is handed back to the keys and scalars that it lies in.
"""

import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, count

import msgspec
from msgspec.structs import replace
from propcache.api import cached_property

from gateway.core.hits import Hit
from gateway.core.shapes import Text
from gateway.core.tree import KEY, NESTED, Leaf, Place, Wrapped
from gateway.finding.fields import FieldValue
from gateway.text.exact_json import Json, dump
from gateway.work.deadline import in_steps

Piece = tuple[Hit, int]
"""A hit, and the number of a key or scalar that it reaches into."""

_SCALAR = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"|[^"{}\[\],: ]++)')
_ESCAPE = re.compile(r"\\(?:u....|.)")


def pieces_of_data(source: Json, leaves: Sequence[Leaf]) -> Iterator[tuple["AsText", int]]:
    """Each object or list of data in `source`, and where its leaves start among `leaves`."""
    first = 0
    while first < len(leaves):
        leaf, end = leaves[first], first + 1
        assert isinstance(leaf.role, Text)
        if leaf.role.data or (leaf.is_key and leaf.role.voice == "schema"):
            for root, data in _holders_of(leaf, source):
                members = leaves[first : (end := _end_of(root, leaves, first))]
                if any(map(is_data, members)) and (as_text := AsText(data, root, members)).fits():
                    yield as_text, first
                    break
        first = end


def _end_of(place: Place, leaves: Sequence[Leaf], first: int) -> int:
    """Of the leaves under a place, which follow one another from `first`."""
    return bisect_left(leaves, True, first + 1, key=lambda leaf: leaf.place[: len(place)] != place)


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
    def __init__(self, data: Json, place: Place, leaves: Sequence[Leaf]) -> None:
        """`data` stands at `place`, under keys that belong to no data but may say what it is."""
        self.leaves = leaves
        self._data, self._place, self._keys = data, place, leaves[0].keys
        self._offsets: dict[int, Sequence[int]] = {}

    def fits(self) -> bool:
        """Whether the leaves are this data's."""
        return bool(self._numbers) or _holds(self._data, len(self._place), self.leaves)

    @cached_property
    def text(self) -> str:
        data = self._data
        for key in reversed(self._keys):
            data = {key: data}
        return _spaced(dump(data)).decode()

    def by_leaf(self, hits: list[Hit]) -> dict[int, list[Piece]]:
        """Hits in `text`, by the leaves that they lie in. Syntax and nulls are left out."""
        if not hits:
            return {}
        placed: dict[int, list[Piece]] = {}
        edges, leaf_by_number = self._edges, self._leaf_by_number
        for some in in_steps(hits):
            for hit in some:
                number = bisect_right(edges, hit.start) // 2
                while 2 * number < len(edges) and edges[2 * number] < hit.end:
                    if (at := leaf_by_number.get(number)) is not None:
                        placed.setdefault(at, []).append((hit, number))
                    number += 1
        return placed

    def in_scalar(self, pieces: Sequence[Piece]) -> list[Hit]:
        """As they lie in their key or scalar."""
        hits = []
        for hit, number in pieces:
            first, last = self._edges[2 * number], self._edges[2 * number + 1]
            if is_string := self.text[first] == '"':
                first, last = first + 1, last - 1
            start, end = max(hit.start, first) - first, min(hit.end, last) - first
            if start >= end:  # it covers only a quote
                continue
            if self._has_escapes and (offsets := self._offsets_in(first, last)):
                start, end = bisect_right(offsets, start) - 1, bisect_left(offsets, end)
            # A field's value, as a reader of that scalar alone would describe it.
            if (field := hit.field) and not is_string:
                field = FieldValue(start, end, field.cls, self.text[first:last], True, "")
            elif field and first <= field.start and field.end <= last:
                quote = field.quote and _unescaped(field.quote)
                field = replace(field, start=start, end=end, quote=quote)
            elif field:
                value = json.loads(self.text[first - 1 : last + 1])[start:end]
                field = FieldValue(start, end, field.cls, value, False, "")
            hits.append(replace(hit, start=start, end=end, field=field))
        return hits

    @cached_property
    def _numbers(self) -> list[int]:
        """Which key or scalar of the text each leaf is, if all but nulls and "" are leaves."""
        scalars: list[Json] = [None] * len(self._keys)
        _list_scalars(self._data, scalars)
        is_leaf = [scalar or scalar == 0 for scalar in scalars]
        is_all = list(compress(scalars, is_leaf)) == [leaf.value for leaf in self.leaves]
        return list(compress(count(), is_leaf)) if is_all else []

    @cached_property
    def _leaf_by_number(self) -> dict[int, int]:
        if self._numbers:
            return dict(zip(self._numbers, count()))
        places: list[Place] = [(*self._place, KEY)] * len(self._keys)
        _list_places(self._data, self._place, places)
        leaf_at = {leaf.place: at for at, leaf in enumerate(self.leaves)}
        return {number: leaf_at[place] for number, place in enumerate(places) if place in leaf_at}

    @cached_property
    def _edges(self) -> list[int]:
        """Where each key or scalar starts, and where it ends."""
        return list(accumulate(map(len, _SCALAR.split(self.text)[:-1])))

    @cached_property
    def _has_escapes(self) -> bool:
        return "\\" in self.text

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


def _list_scalars(value: Json, listed: list[Json]) -> None:
    """In the order of the text: each key, then what it holds."""
    for item in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
        if isinstance(item, NESTED):
            _list_scalars(item, listed)
        else:
            listed.append(item)


def _list_places(value: Json, place: Place, listed: list[Place]) -> None:
    """Of the same keys and scalars."""
    if isinstance(value, dict):
        for key, member in value.items():
            listed.append((*place, key, KEY))
            _list_places(member, (*place, key), listed)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _list_places(item, (*place, index), listed)
    else:
        listed.append(place)


def _unescaped(quote: str) -> str:
    return str(json.loads(f'"{quote}"')) if "\\" in quote else quote
