"""Searches of a long text that can be left out, since they could change nothing."""

import re
import string
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, compress, filterfalse, groupby
from operator import attrgetter

from msgspec.structs import replace

from gateway.core.hits import FIELD, Hit
from gateway.core.stand_ins import ClassOfId
from gateway.index.known import KnownValues
from gateway.text.offsets import ascii_shadow
from gateway.text.views import View
from gateway.work.deadline import checkpoint, in_steps

_LONG = 500
_MANY = 32
_ID_LENGTH = 12
_WRAPPING = 90
"""No token is longer, but for one of a class with a very long name."""
_IN_IDS = (string.ascii_lowercase + string.digits).encode()
_SHAPES = bytes(
    ord("x" if code in _IN_IDS else "X" if bytes([code]).isalpha() else " ") for code in range(256)
)
_ID_SHAPE = b" %b " % (b"x" * _ID_LENGTH)
_NOT_A_PHRASES = r";(?![\s+])|,(?![\s+])(?!(?<=\d,)\d{3}\b)"
"""A comma or semicolon that is not the punctuation of a phrase, or of a number in thousands."""
_OPENS_CELL = re.compile(rf"(?:{_NOT_A_PHRASES}|[|>]|(?<=\|) )").match
_CLOSES_CELL = re.compile(rf"{_NOT_A_PHRASES}|<| *\|").match

MayChange = Callable[[str, str, KnownValues], bool]
"""Whether a known value may lie in a detected one, of this class and text, and change its class."""


def may_hold_tokens(text: str, class_of: ClassOfId | None, near: Sequence[Hit] = ()) -> bool:
    """False if no token is written in it, and no word of an id's shape is an id.

    With `near`, a bare id is looked for only beside those hits, which must leave it whole.
    """
    if len(text) < _LONG or "[[p:" in text:
        return len(text) >= _ID_LENGTH
    if class_of is None:
        return False
    if 0 < len(near) < len(text) // (4 * _WRAPPING):
        text = " ".join([text[max(0, h.start - _WRAPPING) : h.end + _WRAPPING] for h in near])
    shape, at = b" %b " % ascii_shadow(text).translate(_SHAPES), -1
    while (at := shape.find(_ID_SHAPE, at + 1)) >= 0:
        if class_of(text[at : at + _ID_LENGTH]):
            return True
    return False


class Remainder:
    """What lies between the learned cells of a text. A stretch that recurs is there only once."""

    def __init__(self, stretches: list[str], starts: list[int]) -> None:
        self._stretches, self._starts = stretches, starts
        self._distinct = list(dict.fromkeys(stretches))
        self.text = '"'.join(self._distinct)

    def in_whole(self, hits: list[Hit]) -> Iterator[Hit]:
        """From hits in `text` to one for each place of theirs."""
        firsts = list(accumulate([len(one) + 1 for one in self._distinct], initial=0))
        found: dict[str, list[tuple[Hit, int]]] = {}
        for hit in hits:
            number = bisect_right(firsts, hit.start) - 1
            found.setdefault(self._distinct[number], []).append((hit, firsts[number]))
        for start, stretch in zip(self._starts, self._stretches, strict=True) if found else ():
            for hit, first in found.get(stretch, ()):
                checkpoint()
                yield replace(hit, start=hit.start - first + start, end=hit.end - first + start)


def without_learned(
    text: str,
    view: View | None,
    learned: Collection[Hit],
    index: KnownValues,
    may_change: MayChange,
) -> Remainder | None:
    """The text, less each learned value that fills a string or a cell, if there are many.

    In a list of records, that is most of what a search for known values would find. Only a value
    that holds the delimiter could reach out of the cell. With a `view`, the text is that view's.
    """
    if len(learned) < _MANY or '"' in index.marks.by_mark:
        return None

    def is_cell(start: int, end: int) -> bool:
        opens, closes = _OPENS_CELL(text, start - 1), _CLOSES_CELL(text, end)
        marks = (opens[0].strip() or "|", closes[0][-1]) if opens and closes else ()
        return bool(marks) and index.marks.by_mark.keys().isdisjoint(marks)

    ordered = sorted(learned, key=attrgetter("start"))
    kept = set(_open_to_change(text, view, ordered, index, may_change))
    stretches, starts, done, length = [], [0], 0, len(text)
    for some in in_steps(ordered):
        for hit in filterfalse(kept.__contains__, some) if kept else some:
            start, end = hit.start, hit.end
            if view:
                start, end = view.offset_of(start), view.offset_of(end)
            if done < start < end < length and (
                text[start - 1] == '"' == text[end] or is_cell(start, end)
            ):
                stretches.append(text[done:start])
                starts.append(done := end)
    return Remainder([*stretches, text[done:]], starts)


def _open_to_change(
    text: str, view: View | None, learned: list[Hit], index: KnownValues, may_change: MayChange
) -> Iterator[Hit]:
    """As a rule none of a class is, which one look at all of them shows."""
    detected = sorted([hit for hit in learned if hit.origin is not FIELD], key=attrgetter("cls"))
    for cls, column in groupby(detected, attrgetter("cls")):
        for some in in_steps(column):
            if view:
                values = [text[view.offset_of(h.start) : view.offset_of(h.end)] for h in some]
            else:
                values = [text[hit.start : hit.end] for hit in some]
            if may_change(cls, '"'.join(values), index):
                yield from compress(some, [may_change(cls, value, index) for value in values])
