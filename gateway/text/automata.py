"""RE2 on bytes, which takes linear time whatever the pattern and the text."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import re2

from gateway.work.deadline import checkpoint

Extent = tuple[int, int]
AnyOf = Callable[[bytes], list[int]]

_NAMED_GROUP = re.compile(rb"(?<!\\)\(\?P<\w+>")
"""RE2 would capture these whatever its options say, with a far slower engine."""
_NOISE = re.compile(rb"[A-Za-z0-9+/_-]{24}[A-Za-z0-9+/_\r\n-]{16}")
_SHORT = 4096
_LONG_TEXT = 8000
_FEW = 8
_LONG_PATTERN = 1000
"""Its states would multiply with those of any other, so it is kept apart."""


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
    """Gives the indexes of the patterns that match anywhere, as a rule in one pass.

    An automaton builds its states as it meets them, which on unfamiliar text such as source code
    takes twenty times as long as the reading. The states of patterns multiply, so in a long text
    those with many words are read apart. Random letters, as in base64, lead to more states than
    can be kept, and are read with several small automata.
    """
    all_at_once = _one_automaton(patterns, megabytes=32)
    numbers = range(len(patterns))

    @cache
    def in_groups(is_noise: bool) -> list[tuple[list[int], AnyOf]]:
        long = _LONG_PATTERN if is_noise else max(_LONG_PATTERN, max(map(len, patterns)) // 4)
        wordy = [number for number in numbers if len(patterns[number]) >= long]
        short = [number for number in numbers if number not in wordy]
        groups = [short, wordy]
        if is_noise:
            groups = [short[first : first + _FEW] for first in range(0, len(short), _FEW)]
            groups += [[number] for number in wordy]
        megabytes = 8 if is_noise else 16
        return [(g, _one_automaton([patterns[n] for n in g], megabytes)) for g in groups if g]

    def search(data: bytes) -> list[int]:
        if len(data) < _SHORT:
            return all_at_once(data)
        is_noise = _has_much_noise(data)
        if not is_noise and (len(data) < _LONG_TEXT or len(patterns) <= 2 * _FEW):
            return all_at_once(data)
        matched = []
        for group, automaton in in_groups(is_noise):
            checkpoint()
            matched += [group[index] for index in automaton(data)]
        return matched

    return search


def _one_automaton(patterns: list[bytes], megabytes: int) -> AnyOf:
    program = re2.Set.SearchSet(_options(utf8=False, megabytes=megabytes))
    for pattern in patterns:
        program.Add(pattern)
    program.Compile()
    return lambda data: program.Match(data) or []


def _has_much_noise(data: bytes) -> bool:
    samples = range(0, len(data), max(len(data) // 256, _SHORT // 4))
    return sum(1 for at in samples if _NOISE.match(data, at)) > len(samples) / 20


def _options(utf8: bool, megabytes: int) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if utf8 else re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    options.max_mem = megabytes << 20
    return options
