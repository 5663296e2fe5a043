"""One worker's recent requests, bounded in number and in bytes."""

import os
import weakref
from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import count

from gateway.core.protect import Layout
from gateway.engine.rules import Guard
from gateway.observe import audit
from gateway.observe.record import Record
from gateway.text.exact_json import Json, dump

MOST_REQUESTS = 200
MOST_BYTES = 32 << 20
LARGEST_BODY = 4 << 20
_MOST_CALLS = 64


@dataclass(frozen=True, slots=True)
class Body:
    """A protected body, and what it takes to check it again before it is shown."""

    sent: bytes
    layout: Layout
    guard: weakref.ref[Guard]
    caller: str = field(repr=False)
    session: str | None = field(repr=False)


@dataclass(slots=True)
class Entry:
    summary: dict[str, Json]
    size: int
    body: Body | None
    why_no_body: str


class History:
    def __init__(self) -> None:
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self._numbers = count(1)
        self._bytes = 0

    def add(self, record: Record, body: Body | None) -> None:
        entry_id = f"{os.getpid()}-{next(self._numbers)}"
        summary = audit.summary(record)
        summary.update(id=entry_id, time=record.started, calls=_foremost(summary["calls"]))
        why_no_body = "No body went to a model."
        if body and len(body.sent) > LARGEST_BODY:
            body, why_no_body = None, f"A body of over {LARGEST_BODY >> 20} MiB is not kept."
        size = len(dump(summary)) + (len(body.sent) if body else 0)
        self._entries[entry_id] = Entry(summary, size, body, why_no_body)
        self._bytes += size
        while len(self._entries) > MOST_REQUESTS or self._bytes > MOST_BYTES:
            self._bytes -= self._entries.popitem(last=False)[1].size

    def summaries(self) -> list[dict[str, Json]]:
        return [entry.summary for entry in self._entries.values()]

    def get(self, entry_id: str) -> Entry | None:
        return self._entries.get(entry_id)

    def forget_bodies(self, session: str) -> None:
        for entry in self._entries.values():
            if entry.summary["session"] == session and entry.body:
                entry.body, entry.why_no_body = None, "Its session has been erased."


def _foremost(calls: list[Json]) -> list[Json]:
    """A refusal ends a reply, so the last call always stays."""
    calls = calls[:-1][: _MOST_CALLS - 1] + calls[-1:]
    return [call | {"arguments": call["arguments"][:_MOST_CALLS]} for call in calls]
