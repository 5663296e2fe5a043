"""RE2 on bytes, without its `re`-like wrapper, which costs several times a short search."""

import re
from collections.abc import Callable
from typing import Any

import re2
from re2 import _re2

Extent = tuple[int, int]
AnyOf = Callable[[bytes], list[int]]

_ANYWHERE = _re2.RE2.Anchor.UNANCHORED
_NAMED_GROUP = re.compile(rb"(?<!\\)\(\?P<\w+>")
"""RE2 would capture these whatever its options say, with a far slower engine."""


class Search:
    """Each byte is a character, unless `utf8` is set. Groups are not captured."""

    def __init__(self, pattern: bytes, *, utf8: bool = False, megabytes: int = 8) -> None:
        program = _re2.RE2(_NAMED_GROUP.sub(b"(?:", pattern), _options(utf8, megabytes))
        if not program.ok():
            raise re2.error(program.error())
        self._match: Callable[[object, bytes, int, int], list[Extent]] = program.Match

    def first(self, data: bytes, position: int = 0) -> Extent:
        """`(-1, -1)` if there is none. `^` and `\\b` still see what lies before `position`."""
        return self._match(_ANYWHERE, data, position, len(data))[0]

    def all(self, data: bytes) -> list[Extent]:
        """For a pattern that cannot match an empty text."""
        found, end, size = [], 0, len(data)
        while (extent := self._match(_ANYWHERE, data, end, size)[0])[0] >= 0:
            found.append(extent)
            end = extent[1]
        return found


def any_of(patterns: list[bytes]) -> AnyOf:
    """One pass that gives the indexes of the patterns that match anywhere."""
    program = _re2.Set(_ANYWHERE, _options(utf8=False, megabytes=32))
    if -1 in map(program.Add, patterns) or not program.Compile():
        raise re2.error("the patterns do not make one automaton")
    search: AnyOf = program.Match
    return search


def _options(utf8: bool, megabytes: int) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if utf8 else re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    options.max_mem = megabytes << 20
    return options
