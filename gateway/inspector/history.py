"""One worker's recent requests, bounded in number and in bytes."""

import weakref
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from gateway.core.cut import Layout
from gateway.core.interfaces import Session
from gateway.engine.rules import Guard
from gateway.inspector.summary import Summary, flows_of
from gateway.text.exact_json import dump

MOST_REQUESTS = 2000
MOST_BYTES = 32 << 20
LARGEST_BODY = 4 << 20
_MOST_SUMMARY_BYTES = 8 << 20
_MOST_FLOWS = 200
_ERASED = "Its session has been erased."


@dataclass(slots=True)
class Body:
    """A protected body, and what it takes to check it again before it is shown."""

    sent: bytes
    layout: Layout
    guard: weakref.ref[Guard]
    caller: str = field(repr=False)
    session: str | None = field(repr=False)
    expires: float
    watched: weakref.ref[Session] | None
    """Knows the observed values, which the vault never gets."""
    texts: dict[str, tuple[object, str]] = field(default_factory=dict, repr=False)
    """For the list and the search: as last shown, after a stamp of what was known then."""


@dataclass(slots=True)
class Entry:
    summary: Summary
    size: int = 0
    """Of the summary."""
    body: Body | None = None
    why_no_body: str = ""


class History:
    def __init__(self) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        """By request id."""
        self.ended = self.dropped = 0
        self.flows: Counter[tuple[str, str, str, str]] = Counter()
        """By tool, path, class and outcome. Of all requests, also those no longer kept."""
        self.has_more_flows = False
        self._with_body: OrderedDict[str, Entry] = OrderedDict()
        self._summary_bytes = self._body_bytes = 0

    def put(self, summary: Summary, body: Body | None) -> None:
        """A running request may be put many times, and is put once more when it ends."""
        entry = self.entries.setdefault(summary["id"], Entry(summary))
        entry.summary, size = summary, len(dump(summary))
        self._summary_bytes, entry.size = self._summary_bytes + size - entry.size, size
        if body and not entry.why_no_body and not (entry.body and entry.body.sent is body.sent):
            self._keep_body(entry, body)
        if summary["status"]:
            self._count(summary)
        while len(self.entries) > MOST_REQUESTS or self._summary_bytes > _MOST_SUMMARY_BYTES:
            oldest = self.entries.popitem(last=False)[1]
            self._drop_body(oldest, "")
            self._summary_bytes -= oldest.size
            self.dropped += bool(oldest.summary["status"])  # one that runs will be put again

    def forget_bodies(self, session: str) -> None:
        for entry in self.entries.values():
            if entry.summary["session"] == session and (entry.body or not entry.summary["status"]):
                self._drop_body(entry, _ERASED)

    def _keep_body(self, entry: Entry, body: Body) -> None:
        self._drop_body(entry, "")
        if len(body.sent) > LARGEST_BODY:
            entry.why_no_body = f"A body of over {LARGEST_BODY >> 20} MiB is not kept."
            return
        entry.body, self._with_body[entry.summary["id"]] = body, entry
        self._body_bytes += len(body.sent)
        while self._body_bytes > MOST_BYTES:
            self._drop_body(next(iter(self._with_body.values())), "It made room for newer ones.")

    def _drop_body(self, entry: Entry, why: str) -> None:
        if entry.body:
            self._body_bytes -= len(entry.body.sent)
            del self._with_body[entry.summary["id"]]
        entry.body, entry.why_no_body = None, why

    def _count(self, summary: Summary) -> None:
        self.ended += 1
        for flow in flows_of(summary):
            if flow in self.flows or len(self.flows) < _MOST_FLOWS:
                self.flows[flow] += 1
            else:
                self.has_more_flows = True
