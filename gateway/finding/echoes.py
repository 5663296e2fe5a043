"""Finding the values that a tool was given in what it gives back."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ahocorasick_rs import BytesAhoCorasick, Implementation

from gateway.core.hits import KNOWN, Hit
from gateway.core.interfaces import Reading
from gateway.core.values import SESSION, TO_SEARCH, Value
from gateway.finding.ordinary import is_ordinary
from gateway.finding.overlaps import unviewed
from gateway.index.haystack import fold, places_of
from gateway.index.known import KnownValues
from gateway.text.exact_json import utf8
from gateway.work.deadline import checkpoint

if TYPE_CHECKING:
    from gateway.finding.scanner import Scanner

_SHORTEST_JOINED = 5
"""A shorter value is an echo only where it is a whole word."""
_FEW = 32
_SHORT_TEXT, _START = 2000, 16


class EchoSearch:
    """Made once for a result, which as an object may have thousands of texts."""

    def __init__(self, scanner: "Scanner", values: Iterable[Value]) -> None:
        self._scanner = scanner
        texts = {v: text for v in values if (text := v.text(TO_SEARCH)) not in ("true", "false")}
        self._is_given = texts.__contains__
        ordinary = {value for value, text in texts.items() if is_ordinary(text.strip())}
        # The others are searched for everywhere.
        short = [value for value in texts if value.reach is not SESSION or value in ordinary]
        self._short = KnownValues(short) if short else None
        self._joined = [
            (key, value)
            for value, text in texts.items()
            if value not in ordinary and len(key := fold(text.strip())) >= _SHORTEST_JOINED
        ]
        self._starts = None
        if len(self._joined) > _FEW:
            starts = [utf8(key[:_START]) for key, _ in self._joined]
            self._starts = BytesAhoCorasick(starts, implementation=Implementation.NoncontiguousNFA)

    def __call__(self, reading: Reading) -> list[Hit]:
        hits = self._scanner.known(reading, self._short, self._is_given) if self._short else []
        folded, joined = fold(reading.plain) if self._joined else "", []
        is_short = len(folded) < _SHORT_TEXT
        if is_short and self._starts and not self._starts.find_matches_as_indexes(utf8(folded)):
            return hits
        for key, value in self._joined:
            if not is_short:
                checkpoint()
            if key in folded:
                places = places_of(key, folded, len(key))
                joined += [Hit(at, at + len(key), value.cls, KNOWN, value) for at in places]
        joined = unviewed(reading.view, joined) if reading.view else joined
        return hits + self._scanner.outside_stand_ins(reading, joined) if joined else hits
