"""What a detector is made of.

Rules work on UTF-8 bytes: `\\b` and `\\w` are then ASCII, so a value right beside Chinese has a
boundary, and a Chinese cue is a plain literal. RE2 finds each candidate in linear time, and only
there does Python's `re` read the groups and apply the look-arounds that RE2 lacks.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import inf

from propcache.api import cached_property

from gateway.finding.detectors.prefilters import Gated
from gateway.text.automata import Extent, Search
from gateway.text.offsets import Span
from gateway.work import counts
from gateway.work.deadline import checkpoint

CONTEXT = 64
"""No decision depends on more than this many characters to the left of a value."""

Match = re.Match[bytes]

ACCENTED = r"(?:[\xc3-\xc9\xcc-\xd3][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf])"
"""A Latin, Greek or Cyrillic letter outside ASCII."""

RUN = rf"(?:[!-~]|{ACCENTED}|’)"
"""A character of an unbroken run. Any rule may read to the end of the run that it stops in."""

NUMBER_START = r"(?:^|[^0-9A-Za-z.]|(?:^|[^0-9])\.)"
"""What stands before a number that is neither the tail of a word nor a decimal fraction."""

NUMBER_END = r"(?![0-9A-Za-z]|\.\d)"

LONG_NUMBER = r"\d[\d ()./-]{5}[ ()./-]*\d"
"""The gate of rules whose values have seven digits or more."""

GAP = r"(?:[\s\"'`:=#*_|>()\[.-]|：|（|）)"
"""Punctuation between a cue and its value, in prose, JSON, XML or Markdown."""

_NUMBER_CHARACTERS = b"0123456789 ()+./-"
_NUMBERS_AS_ZEROS = bytes(48 if code in _NUMBER_CHARACTERS else 32 for code in range(256))
_SHORT_WORD = 64
_NUMBER_MARK = b"0" * 7
_UPPER_BOUND = re.compile(r"(?<=\d),(?:[6-9]|\d\d+)\}")


def cued(cue: str) -> str:
    """A pattern for a cue and what leads from it to its value: `card number is: `."""
    filler = "numbers?|num|no|nr|is|was|on file|号码|號碼|号|號|是|为|為"
    return rf"(?i:(?:{cue})(?:{GAP}{{0,3}}(?:{filler})){{0,3}}){GAP}{{0,8}}"


def value_of(match: Match) -> Extent:
    return match.span("value")


def preceded_by(pattern: str) -> Callable[[bytes, int], bool]:
    """A test of whether `pattern` ends at an offset, looking no further back than is allowed."""
    search = Search(f"(?:{pattern})$".encode()).first

    def test(data: bytes, offset: int) -> bool:
        return search(data[max(0, offset - CONTEXT) : offset])[0] >= 0

    return test


def digits_of(value: bytes) -> bytes:
    return value.translate(None, b" ()+./-")


class Certain(Span):
    """A credential that cannot be anything else. Only such a one refuses a prompt."""

    __slots__ = ()


@dataclass(frozen=True)
class Rule:
    """One way in which a class of value is written."""

    cls: str
    pattern: str
    """In the syntax that RE2 and `re` share. The group `value` is what gets replaced."""
    confirm: Callable[[Match], Extent | None] = value_of
    """Where the value lies, or None if the candidate is not one."""
    then: str = ""
    """Appended to the pattern for `re` alone."""
    ahead: str = ""
    """What must come next, without being part of the candidate."""
    trigger: str = ""
    """A cheaper pattern that matches wherever `pattern` does."""
    gate: str = ""
    """A coarse pattern that several rules share. Their prefilters are tried only where it matches,
    which keeps their many words out of the automaton that reads every text."""
    overlapping: bool = True
    """Whether to look for a candidate inside another. Linear only if the pattern is bounded."""
    mark: bytes = b""
    """For a pattern within one word that is not `overlapping`: something in every candidate."""
    ends_of_words: bytes = b""
    """With a `mark`: what no candidate holds, besides a space."""
    is_number: bool = False
    """Whether every value has seven digits and gaps in a row. The search skips to such rows."""
    is_fallback: bool = False
    """Whether a row is passed over if an earlier rule has found all of it."""
    split: Callable[[bytes, int, int], Iterable[Extent]] | None = None
    """The parts of a value, if it may be spread out."""
    is_certain: Callable[[bytes], bool] | None = None
    """Whether a value is `Certain`."""
    reach: float = CONTEXT
    """How far into a candidate its value may start. Streams allow no more than `CONTEXT`."""

    @property
    def prefilter(self) -> Gated:
        """A pattern that every text with a candidate matches.

        They all share one automaton, whose states multiply with whatever one has to count.
        """
        uncounted = _UPPER_BOUND.sub(",}", self.trigger or self.pattern + self.ahead)
        return Gated(uncounted.encode(), self.gate.encode())

    @property
    def lead(self) -> str:
        """The pattern for what comes before a value."""
        return self.pattern.partition("(?P<value>")[0]

    @cached_property
    def _locate(self) -> Callable[[bytes, int], Extent]:
        return Search((self.pattern + self.ahead).encode()).first

    @cached_property
    def _exact(self) -> re.Pattern[bytes]:
        return re.compile(f"{self.pattern}(?={self.ahead}){self.then}".encode())

    @cached_property
    def _to_words(self) -> bytes:
        return bytes.maketrans(self.ends_of_words, b" " * len(self.ends_of_words))

    def find(self, data: bytes, spans: list[Span]) -> None:
        """Add this rule's values to those of the earlier rules."""
        if self.mark:
            return self._find_in_words(data, spans)
        marks = data.translate(_NUMBERS_AS_ZEROS) + b" " if self.is_number else b""
        earlier = {span[:2] for span in spans if span.cls == self.cls} if self.is_fallback else ()
        position = 0
        while True:
            if self.is_number:
                if (marked := marks.find(_NUMBER_MARK, position)) < 0:
                    return None
                if earlier and _trimmed(data, marked, end := marks.find(b" ", marked)) in earlier:
                    position = end
                    continue
                position = max(position, marked - CONTEXT)
            start, end = self._locate(data, position)
            if start < 0:
                return None
            position = start + 1 if self.overlapping else end
            if match := self._exact.match(data, start):
                last = self._add(match, spans)
                position = position if self.overlapping else max(match.end(), last)

    def _find_in_words(self, data: bytes, spans: list[Span]) -> None:
        words, position = data.translate(self._to_words) + b" ", 0
        while (marked := data.find(self.mark, position)) >= 0:
            checkpoint()
            start = space if (space := words.rfind(b" ", position, marked)) >= 0 else position
            if (end := words.find(b" ", marked, start + _SHORT_WORD)) >= 0:
                # `re` is quicker, and safe on a short word.
                match = self._exact.search(data, start, end)
            else:
                start, end = self._locate(data, start)
                if start < 0:
                    return
                match = self._exact.match(data, start)
            position = match.end() if match else end
            if match:
                self._add(match, spans)

    def _add(self, match: Match, spans: list[Span]) -> int:
        """A candidate's value, if it has one. Gives where that ends."""
        if not (extent := self.confirm(match)) or extent[0] - match.start() >= self.reach:
            return 0
        for first, last in self.split(match.string, *extent) if self.split else (extent,):
            is_certain = self.is_certain and self.is_certain(match.string[first:last])
            spans.append((Certain if is_certain else Span)(first, last, self.cls))
        counts.check("found_values", len(spans))
        return extent[1]


distant_rule = partial(Rule, "credential", overlapping=False, reach=inf)
"""A rule that needs more of the text than a stream keeps, and so is for requests only."""


def _trimmed(data: bytes, start: int, end: int) -> Extent:
    """A row of digits and gaps, without the gaps that no number starts or ends with."""
    row = data[start:end]
    return end - len(row.lstrip(b" )./-")), start + len(row.rstrip(b" ()+./-"))
