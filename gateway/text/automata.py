"""RE2 on bytes, which takes linear time whatever the pattern and the text."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import re2

from gateway.work.deadline import checkpoint

Extent = tuple[int, int]
AnyOf = Callable[[bytes], list[int]]
_Match = Callable[[bytes], list[int] | None]

_NAMED_GROUP = re.compile(rb"(?<!\\)\(\?P<\w+>")
"""RE2 would capture these whatever its options say, with a far slower engine."""
_PIECE = re.compile(rb"(?P<word>\(\?i:|[A-Za-z]{2})|\\x..|\\.|\[(?:\\.|[^\]])+\]|\(\?P<\w+>")
_ANY_LETTER = re.compile(rb"(?!\[\^).*(?:\\[wS]|a-z|A-Z)").match
_OTHER_SCRIPT = rb"[\xc6-\xe1\xe3-\xef]"
"""The first byte of a letter that is not Latin."""
_SPELLED_IN_OTHER_SCRIPT = re.compile(_OTHER_SCRIPT + rb"[\x80-\xbf]+(?![*+?{\x80-\xbf])")
_NOTHING = b"\xff"
"""UTF-8 has no such byte."""
_SHORT = 4096
_GLANCE = 200
_FEW = 8


class Search:
    """Each byte is a character, unless `utf8` is set. Groups are not captured."""

    def __init__(self, pattern: bytes, *, utf8: bool = False, megabytes: int = 8) -> None:
        self._program = re2.compile(_NAMED_GROUP.sub(b"(?:", pattern), _options(utf8, megabytes))

    def first(self, data: bytes, position: int = 0) -> Extent:
        """`(-1, -1)` if there is none. `^` and `\\b` still see what lies before `position`."""
        checkpoint()  # for all the loops that go from one match to the next
        match = self._program.search(data, position)
        return match.span() if match else (-1, -1)

    def all(self, data: bytes) -> Iterator[Extent]:
        for match in self._program.finditer(data):
            checkpoint()
            yield match.span()


def any_of(patterns: list[bytes]) -> AnyOf:
    """Gives the indexes of the patterns that match anywhere, as a rule in one pass or two.

    An automaton reads a byte in 2 ns, but builds each state when it first meets it, which takes
    thousands of times as long. Lists of words add their states to one another's. A pattern that
    starts with any letter multiplies them, so such patterns are read apart.
    """
    indexes = range(len(patterns))
    words = [n for n in indexes if len(patterns) <= _FEW or _starts_with_a_word(patterns[n])]
    groups = words, [n for n in indexes if n not in words]
    passes = [(group, _latin_first([patterns[n] for n in group])) for group in groups if group]

    def search(data: bytes) -> list[int]:
        matched = []
        for group, match in passes:
            if len(data) > _SHORT:
                checkpoint()
            if found := match(data):
                matched += [group[index] for index in found]
        return matched

    return search


def _latin_first(patterns: list[bytes]) -> _Match:
    """Words in other scripts make every state larger and slower to build, so most texts are read
    without them."""
    latin = [_SPELLED_IN_OTHER_SCRIPT.sub(_NOTHING, pattern) for pattern in patterns]
    if latin == patterns:
        return _automaton(patterns)
    in_latin, in_any = _automaton([*latin, _OTHER_SCRIPT]), cache(lambda: _automaton(patterns))

    def match(data: bytes) -> list[int] | None:
        if len(data) > _SHORT and re.search(_OTHER_SCRIPT, data[:_GLANCE]):
            return in_any()(data)
        found = in_latin(data)
        return in_any()(data) if found and len(patterns) in found else found

    return match


def _starts_with_a_word(pattern: bytes) -> bool:
    """Whether the first letters that it matches are spelled out. Only speed depends on this."""
    for piece in _PIECE.finditer(pattern):
        if piece["word"] or _ANY_LETTER(piece[0]):
            return bool(piece["word"])
    return False


def _automaton(patterns: list[bytes]) -> _Match:
    program = re2.Set.SearchSet(_options(utf8=False, megabytes=32))
    for pattern in patterns:
        program.Add(pattern)
    program.Compile()
    return program.Match  # type: ignore[no-any-return]


def _options(utf8: bool, megabytes: int) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if utf8 else re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    options.max_mem = megabytes << 20
    return options
