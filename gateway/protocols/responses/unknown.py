"""Events that we have no map of. Any string in one may be continued by the next of its kind."""

from bisect import bisect_right
from itertools import accumulate

from gateway.core.shapes import Text
from gateway.core.tree import Place, edited, leaves_of
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.responses import shapes
from gateway.protocols.responses.items import Event
from gateway.text.exact_json import dump
from gateway.text.spans import Edit, splice

_CHANNEL = ("type", "content_index", "summary_index", "command_index")


class UnknownEvents:
    """Those with text wait for the end of their item, and are scanned both joined and alone."""

    def __init__(self, guard: ReplyGuard) -> None:
        self._guard = guard
        self._held: dict[int, list[Event]] = {}

    def take(self, event: Event, index: int) -> list[Event]:
        if not _strings(event):
            return [self._guard.scan(event, shapes.EVENT)]
        self._held.setdefault(index, []).append(event)
        return []

    def release(self, index: int | None = None) -> list[Event]:
        """Those of one item, or all."""
        indexes = [*self._held] if index is None else [index]
        events = [e for each in indexes for e in self._scanned_joined(self._held.pop(each, []))]
        return [self._guard.scan(event, shapes.EVENT) for event in events]

    def _scanned_joined(self, events: list[Event]) -> list[Event]:
        runs: dict[tuple[bytes, Place], list[tuple[Place, str]]] = {}
        for number, event in enumerate(events):
            channel = dump([event.get(key) for key in _CHANNEL])
            for place, text in _strings(event):
                runs.setdefault((channel, place), []).append(((number, *place), text))
        edits: list[tuple[Place, str]] = []
        for run in runs.values():
            if len(run) > 1:
                places, pieces = zip(*run, strict=True)
                scanner = self._guard.channel()
                self._guard.close(scanner, "".join(pieces))
                edits += zip(places, _spread(pieces, scanner.edits), strict=True)
        scanned: list[Event] = edited(events, edits)
        return scanned


def _strings(event: Event) -> list[tuple[Place, str]]:
    return [
        (leaf.place, leaf.value)
        for leaf in leaves_of(event, shapes.EVENT)
        if isinstance(leaf.role, Text) and isinstance(leaf.value, str) and not leaf.is_key
    ]


def _spread(pieces: tuple[str, ...], edits: list[Edit]) -> list[str]:
    """The pieces with edits to their whole made. A stand-in goes where its value began."""
    starts = [0, *accumulate(map(len, pieces))]
    inside: list[list[Edit]] = [[] for _ in pieces]
    for start, end, new in edits:
        for number in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            offset = starts[number]
            inside[number].append(
                (max(start - offset, 0), end - offset, new if start >= offset else "")
            )
    return list(map(splice, pieces, inside))
