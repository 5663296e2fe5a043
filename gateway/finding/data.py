"""One reading of data: an object is written as JSON text, and that is what the readers read.

What they find there is handed back to the keys and scalars that it lies in.
"""

import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from propcache.api import cached_property

from gateway.finding.fields import FieldValue
from gateway.text.exact_json import Json, dump

Steps = tuple[str | int, ...]
"""The keys and indexes that lead to a member or an item."""

_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^"{}\[\],:]++')
_ESCAPE = re.compile(r"\\(?:u....|.)")


class Piece(NamedTuple):
    """`[start:end]` of a string, of a number's or boolean's JSON, or of a member's key."""

    steps: Steps
    is_key: bool
    start: int
    end: int


class AsText:
    def __init__(self, data: Json) -> None:
        self._data = data
        self.text = dump(data).decode()
        self._offsets: dict[int, Sequence[int]] = {}

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        """What `text[start:end]` covers. Brackets, quotes and nulls belong to no piece."""
        return (piece for _, piece in self._numbered_pieces(start, end))

    def values(self, found: FieldValue) -> Iterator[tuple[Piece, FieldValue]]:
        """The same for a field's value, as a reader of each scalar alone would describe it."""
        for number, piece in self._numbered_pieces(found.start, found.end):
            first, last = self._spans[number]
            spelled = self.text[first:last]
            if not spelled.startswith('"'):
                value, literal, quote = spelled[piece.start : piece.end], True, ""
            elif first < found.start and found.end < last:
                value, literal, quote = found.value, found.literal, _unescaped(found.quote)
            else:
                value, literal, quote = json.loads(spelled)[piece.start : piece.end], False, ""
            yield piece, FieldValue(piece.start, piece.end, found.cls, value, literal, quote)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [scalar.span() for scalar in _SCALAR.finditer(self.text)]

    @cached_property
    def _ends(self) -> list[int]:
        return [end for _, end in self._spans]

    @cached_property
    def _steps(self) -> list[Steps]:
        steps: list[Steps] = []
        _list_scalars(self._data, (), steps)
        return steps

    def _numbered_pieces(self, start: int, end: int) -> Iterator[tuple[int, Piece]]:
        text, spans = self.text, self._spans
        number = bisect_right(self._ends, start)
        while number < len(spans) and spans[number][0] < end:
            first, last = spans[number]
            is_key, is_string = text.startswith(":", last), text[first] == '"'
            first, last = first + is_string, last - is_string
            low, high = max(start, first) - first, min(end, last) - first
            if low < high and (is_string or text[first] != "n"):
                if offsets := self._offsets_in(first, last):
                    low, high = bisect_right(offsets, low) - 1, bisect_left(offsets, high)
                yield number, Piece(self._steps[number], is_key, low, high)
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


def _list_scalars(value: Json, steps: Steps, listed: list[Steps]) -> None:
    """In the order of the text: each key, then what it holds."""
    if isinstance(value, dict):
        for key, member in value.items():
            listed.append(inner := (*steps, key))
            _list_scalars(member, inner, listed)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _list_scalars(item, (*steps, index), listed)
    else:
        listed.append(steps)


def _unescaped(quote: str) -> str:
    return str(json.loads(f'"{quote}"')) if "\\" in quote else quote
