"""Detectors that users write: a function from a text to `(start, end, class)` triples.

Each runs in a child process, so one that hangs or grows can be killed.
"""

import importlib
import operator
import os
import runpy
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from gateway.errors import Refusal, SetupError
from gateway.text.offsets import Span
from gateway.work.isolated import IsolatedFailure, run_isolated

if TYPE_CHECKING:
    from gateway.policy.model import Detector

_LOAD_SECONDS = 120
_MOST_LOADS = 8
_Source = tuple[str, float]
"""`FILE:NAME` or `MODULE:NAME`, and when the file was saved, so that a reload takes up edits."""

_loaded: dict[_Source, Callable[[str], Iterable[tuple[int, int, str]]]] = {}


class _Failed(Exception):
    """The detector's own message may quote the text, so it stays in the child."""


class UserDetector:
    def __init__(self, name: str, rule: "Detector") -> None:
        self._name = name
        self._rule = rule
        file = rule.function.rpartition(":")[0]
        self._source = rule.function, os.path.getmtime(file) if os.path.isfile(file) else 0.0
        try:
            self._load()
        except (_Failed, IsolatedFailure) as error:
            raise SetupError(f"The detector `{name}` cannot be loaded: {error}.") from None

    def find(self, text: str) -> list[Span]:
        try:
            spans = self._run(text)
            if not all(cls in self._rule.classes for *_, cls in spans):
                raise _Failed("it names a class that is not among its `classes`")
        except (_Failed, IsolatedFailure) as error:
            raise Refusal(
                "unscannable_content",
                f"The detector `{self._name}` could not read a text: {error}. Mend the detector,"
                " or raise its `seconds` or `memory_mb` in the policy.",
            ) from None
        return spans

    def _run(self, text: str) -> list[Span]:
        seconds, memory = self._rule.seconds, self._rule.memory_mb << 20
        for _ in range(_MOST_LOADS):
            spans = run_isolated(_find, self._source, text, seconds=seconds, memory=memory)
            if spans is not None:
                return spans
            self._load()  # a new child: loading does not count towards `seconds`
        raise _Failed("no process that has it loaded is free")

    def _load(self) -> None:
        run_isolated(_load, self._source, seconds=_LOAD_SECONDS, memory=self._rule.memory_mb << 20)


def _load(source: _Source) -> None:
    """In the child. No text has been given yet, so an error may be quoted."""
    if source in _loaded:
        return
    place, _, name = source[0].rpartition(":")
    try:
        if place.endswith(".py"):
            sys.path.append(os.path.dirname(place))  # for the modules beside it
            function = runpy.run_path(place).get(name)
        else:
            function = getattr(importlib.import_module(place), name, None)
    except (Exception, SystemExit) as error:
        raise _Failed(f"{type(error).__name__}: {error}") from None
    if not callable(function):
        raise _Failed(f"{place} has no function `{name}`")
    for outdated in [each for each in _loaded if each[0] == source[0]]:
        del _loaded[outdated]
    _loaded[source] = function


def _find(source: _Source, text: str) -> list[Span] | None:
    """In the child. None if it has yet to load the detector."""
    if source not in _loaded:
        return None
    try:
        found = _loaded[source](text)
        spans = [Span(operator.index(a), operator.index(b), str(cls)) for a, b, cls in found]
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise _Failed(f"it raised {type(error).__name__}") from None
    if not all(0 <= start < end <= len(text) for start, end, _ in spans):
        raise _Failed("it gave a span that is empty or outside the text")
    return spans
