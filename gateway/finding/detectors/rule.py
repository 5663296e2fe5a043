"""What a detector is made of.

Rules work on UTF-8 bytes: `\\b` and `\\w` are then ASCII, so a value right beside Chinese has a
boundary, and a Chinese cue is a plain literal. RE2 finds each candidate in linear time, and only
there does Python's `re` read the groups and apply the look-arounds that RE2 lacks.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import re2
from re2 import _re2

from gateway.text.spans import Span

CONTEXT = 64
"""No decision depends on more than this many characters to the left of a value."""

Match = re.Match[bytes]
Extent = tuple[int, int]

ACCENTED = r"(?:[\xc3-\xc9\xcc-\xd3][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf])"
"""A Latin, Greek or Cyrillic letter outside ASCII."""

RUN = rf"(?:[!-~]|{ACCENTED}|’)"
"""A character of an unbroken run. Any rule may read to the end of the run that it stops in."""

NUMBER_START = r"(?:^|[^0-9A-Za-z.]|(?:^|[^0-9])\.)"
"""What stands before a number that is neither the tail of a word nor a decimal fraction."""

NUMBER_END = r"(?![0-9A-Za-z]|\.\d)"

GAP = r"(?:[\s\"'`:=#*_|>()\[.-]|：|（|）)"
"""Punctuation between a cue and its value, in prose, JSON, XML or Markdown."""


ANYWHERE = _re2.RE2.Anchor.UNANCHORED
_Search = Callable[[object, bytes, int, int], list[Extent]]
AnyOf = Callable[[bytes], list[int]]
_AUTOMATON_BYTES = 32 << 20
_NUMBER_PART = re.compile(rb"[\d+(]")
_UPPER_BOUND = re.compile(r"(?<=\d),(?:[6-9]|\d\d+)\}")


def re2_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    return options


def compiled(pattern: str) -> _Search:
    """RE2's own search, which gives `[(-1, -1)]` for no match.

    The `re`-like wrapper around it costs several times as much as a short search.
    """
    program = _re2.RE2(pattern.encode(), re2_options())
    if not program.ok():
        raise re2.error(program.error())
    search: _Search = program.Match
    return search


def any_of(patterns: list[bytes]) -> AnyOf:
    """One pass that gives the indexes of the patterns that match anywhere."""
    options = re2_options()
    options.max_mem = _AUTOMATON_BYTES
    program = _re2.Set(ANYWHERE, options)
    if -1 in map(program.Add, patterns) or not program.Compile():
        raise re2.error("the patterns do not make one automaton")
    search: AnyOf = program.Match
    return search


def cued(cue: str) -> str:
    """A pattern for a cue and what leads from it to its value: `card number is: `."""
    filler = "numbers?|num|no|nr|is|was|on file|号码|號碼|号|號|是|为|為"
    return rf"(?i:(?:{cue})(?:{GAP}{{0,3}}(?:{filler})){{0,3}}){GAP}{{0,8}}"


def value_of(match: Match) -> Extent:
    return match.span("value")


def preceded_by(pattern: str) -> Callable[[bytes, int], bool]:
    """A test of whether `pattern` ends at an offset, looking no further back than is allowed."""
    search = compiled(f"(?:{pattern})$")

    def test(data: bytes, offset: int) -> bool:
        before = data[max(0, offset - CONTEXT) : offset]
        return search(ANYWHERE, before, 0, len(before))[0][0] >= 0

    return test


def digits_of(value: bytes) -> bytes:
    return value.translate(None, b" ()+./-")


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
    overlapping: bool = True
    """Whether to look for a candidate inside another. Linear only if the pattern is bounded."""
    mark: bytes = b""
    """For a pattern without spaces, something in every candidate. Other words are skipped."""
    is_fallback: bool = False
    """Whether a candidate is passed over if an earlier rule has found the number that ends it."""
    split: Callable[[bytes, int, int], Iterable[Extent]] | None = None
    """The parts of a value, if it may be spread out."""

    @property
    def sign(self) -> bytes:
        """A pattern that every text with a candidate matches.

        All signs share one automaton, whose states multiply with whatever a sign has to count.
        """
        return _UPPER_BOUND.sub(",}", self.trigger or self.pattern + self.ahead).encode()

    @property
    def lead(self) -> str:
        """The pattern for what comes before a value."""
        return self.pattern.partition("(?P<value>")[0]

    @cached_property
    def _locate(self) -> _Search:
        return compiled(self.pattern + self.ahead)

    @cached_property
    def _read(self) -> Callable[[bytes, int], Match | None]:
        return re.compile(f"{self.pattern}(?={self.ahead}){self.then}".encode()).match

    def find(self, data: bytes, spans: list[Span]) -> None:
        """Add this rule's values to those of the earlier rules."""
        cls, mark, position, size = self.cls, self.mark, 0, len(data)
        earlier = {s.end: s.start for s in spans if s.cls == cls} if self.is_fallback else {}
        while (marked := data.find(mark, position)) >= 0:
            if mark:
                position = max(position, data.rfind(b" ", position, marked))
            start, end = self._locate(ANYWHERE, data, position, size)[0]
            if start < 0:
                return
            if end in earlier and not _NUMBER_PART.search(data, start, earlier[end]):
                position = max(start + 1, earlier[end])
                continue
            match = self._read(data, start)
            position = start + 1 if self.overlapping else match.end() if match else end
            extent = match and self.confirm(match)
            if extent and extent[0] - start < CONTEXT:
                for first, last in self.split(data, *extent) if self.split else (extent,):
                    spans.append(Span(first, last, cls))
                if not self.overlapping and position < extent[1]:
                    position = extent[1]
