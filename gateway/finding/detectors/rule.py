"""What a detector is made of.

Rules work on UTF-8 bytes: `\\b` and `\\w` are then ASCII, so a value right beside Chinese has a
boundary, and a Chinese cue is a plain literal. RE2 finds each candidate in linear time, and only
there does Python's `re` read the groups and apply the look-arounds that RE2 lacks.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import re2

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


def re2_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    return options


def cued(cue: str) -> str:
    """A pattern for a cue and what leads from it to its value: `card number is: `."""
    filler = "numbers?|num|no|nr|is|was|on file|号码|號碼|号|號|是|为|為"
    return rf"(?i:(?:{cue})(?:{GAP}{{0,3}}(?:{filler})){{0,3}}){GAP}{{0,8}}"


def value_of(match: Match) -> Extent:
    return match.span("value")


def preceded_by(pattern: str) -> Callable[[bytes, int], bool]:
    """A test of whether `pattern` ends at an offset, looking no further back than is allowed."""
    search = re2.compile(f"(?:{pattern})$".encode(), re2_options()).search
    return lambda data, offset: search(data[max(0, offset - CONTEXT) : offset]) is not None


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

    @property
    def sign(self) -> bytes:
        """A pattern that every text with a candidate matches."""
        return (self.trigger or self.pattern + self.ahead).encode()

    @cached_property
    def _locate(self) -> Any:
        return re2.compile((self.pattern + self.ahead).encode(), re2_options()).search

    @cached_property
    def _read(self) -> Callable[[bytes, int], Match | None]:
        return re.compile(f"{self.pattern}(?={self.ahead}){self.then}".encode()).match

    def find(self, data: bytes) -> Iterator[Extent]:
        position = 0
        while candidate := self._locate(data, position):
            start, end = candidate.span()
            match = self._read(data, start)
            position = start + 1 if self.overlapping else match.end() if match else end
            extent = match and self.confirm(match)
            if extent and extent[0] - start < CONTEXT:
                yield extent
                if not self.overlapping:
                    position = max(position, extent[1])
