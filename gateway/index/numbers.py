"""Finding known numbers, however their digits are grouped."""

from collections.abc import Collection, Iterator, KeysView
from itertools import accumulate, compress, count

from gateway.index import haystack
from gateway.index.haystack import Haystack
from gateway.text.automata import Search
from gateway.text.offsets import ascii_shadow
from gateway.work.deadline import checkpoint

Number = tuple[int, int, bytes]

_DIGITS = b"0123456789"
_ONLY_DIGITS = bytes(code if code in _DIGITS else 32 for code in range(256))
_find_grouped = Search(haystack.GROUPED).all
_find_in_thousands = [Search(pattern).all for pattern in haystack.IN_THOUSANDS]
_SECTION = 4000
_LONGEST_WRITTEN = 130
"""Forty digits, with two characters between each two."""


def numbers_in(
    hay: Haystack, wanted: KeysView[bytes], lengths: Collection[int]
) -> Iterator[Number]:
    """Each stretch of whole groups of digits that spells a wanted number. Some come twice."""
    shadow = ascii_shadow(hay.folded)
    if hay.prefilter_bits & haystack.LONG_NUMBER:
        for start, digits in hay.words(wanted):
            yield start, start + len(digits), digits
    if hay.prefilter_bits & haystack.GROUPED_NUMBER and lengths:
        for offset, section in _sections(shadow):
            if len(section) < _SECTION // 2 or _may_spell(section, wanted, lengths):
                for start, end in _find_grouped(section):
                    yield from _stretches(section[start:end], offset + start, wanted, lengths)
    for find in _find_in_thousands if hay.prefilter_bits & haystack.THOUSANDS else ():
        for start, end in find(shadow):
            if (digits := shadow[start:end].translate(None, b", ")) in wanted:
                yield start, end, digits


def _sections(shadow: bytes) -> Iterator[tuple[int, bytes]]:
    """They overlap by more than any number's length, and cut no group of digits in two."""
    for near in range(0, len(shadow), _SECTION):
        checkpoint()
        section = shadow[near : near + _SECTION + 2 * _LONGEST_WRITTEN]
        whole = section.lstrip(_DIGITS) if near else section
        is_last = near + len(section) == len(shadow)
        yield near + len(section) - len(whole), whole if is_last else whole.rstrip(_DIGITS)


def _may_spell(shadow: bytes, wanted: KeysView[bytes], lengths: Collection[int]) -> bool:
    """Rules out a table full of dates and amounts without visiting each of them."""
    runs = set(shadow.translate(_ONLY_DIGITS, b" ()+./-").split())
    # In a long row, only where groups start is worth a try, which `_stretches` knows.
    return max(map(len, runs), default=0) > _LONGEST_WRITTEN or any(
        not wanted.isdisjoint(
            run[start : start + length]
            for run in runs
            if len(run) >= length
            for start in range(len(run) - length + 1)
        )
        for length in lengths
    )


def _stretches(
    run: bytes, offset: int, wanted: Collection[bytes], lengths: Collection[int]
) -> Iterator[Number]:
    run = run.translate(_ONLY_DIGITS)
    digits = run.replace(b" ", b"")
    if len(digits) <= min(lengths):  # no part of it is long enough
        if len(digits) in lengths and digits in wanted:
            yield offset, offset + len(run), digits
        return
    firsts = list(accumulate(map(len, run.split()), initial=0))
    ends = set(firsts)
    places: list[int] = []
    for length in lengths:
        last_ends: dict[bytes, int] = {}
        for first in [f for f in firsts if f + length in ends and digits[f : f + length] in wanted]:
            number = digits[first : (end := first + length)]
            if first >= last_ends.get(number, 0):  # or it overlaps itself, as in 7 7 7 7
                last_ends[number] = end
                places = places or list(compress(count(offset), map((32).__ne__, run)))
                yield places[first], places[end - 1] + 1, number
