"""Which patterns match in a text. Most are tried only where a coarser one, their gate, does."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gateway.text.automata import any_of

_automaton = cache(lambda patterns: any_of(list(patterns)))
"""Built when a gate first opens, and shared by all policies."""


class Gated(NamedTuple):
    pattern: bytes
    gate: bytes
    """Matches wherever `pattern` does. If it is empty, `pattern` is always tried."""


class Prefilters:
    def __init__(self, prefilters: Sequence[bytes | Gated]) -> None:
        gated = [each if isinstance(each, Gated) else Gated(each, b"") for each in prefilters]
        behind: dict[bytes, list[int]] = {}
        for index, (_, gate) in enumerate(gated):
            behind.setdefault(gate, []).append(index)
        self._direct = behind.pop(b"", [])
        self._first = any_of([*(gated[index].pattern for index in self._direct), *behind])
        self._gated = [
            (group, tuple(gated[index].pattern for index in group)) for group in behind.values()
        ]

    def fired_by(self, data: bytes) -> list[int]:
        """The indexes of those that match, in order."""
        direct, fired = self._direct, []
        for place in self._first(data):
            if place < len(direct):
                fired.append(direct[place])
            else:
                group, patterns = self._gated[place - len(direct)]
                fired += [group[index] for index in _automaton(patterns)(data)]
        fired.sort()
        return fired
