"""Which rules are worth trying on a text. Ordinary prose takes one pass."""

from functools import cache

from gateway.finding.detectors.rule import Rule
from gateway.text.automata import any_of

_automaton = cache(lambda prefilters: any_of(list(prefilters)))
"""Built when a gate first opens, and shared by all policies."""


class Prefilters:
    def __init__(self, rules: list[Rule], also: list[bytes]) -> None:
        """The patterns of `also` are numbered on from the rules."""
        prefilters = [*(rule.prefilter for rule in rules), *also]
        behind: dict[bytes, list[int]] = {}
        self._direct: list[int] = []
        for index in range(len(prefilters)):
            gate = rules[index].gate.encode() if index < len(rules) else b""
            (behind.setdefault(gate, []) if gate else self._direct).append(index)
        self._first = any_of([*(prefilters[index] for index in self._direct), *behind])
        self._gated = [
            (group, tuple(prefilters[index] for index in group)) for group in behind.values()
        ]

    def fired_by(self, data: bytes) -> list[int]:
        direct, fired = self._direct, []
        for place in self._first(data):
            if place < len(direct):
                fired.append(direct[place])
            else:
                group, prefilters = self._gated[place - len(direct)]
                fired += [group[index] for index in _automaton(prefilters)(data)]
        return fired
