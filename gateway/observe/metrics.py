"""Prometheus metrics. Label values come from the policy or from this code, never from traffic."""

from functools import cache
from http import HTTPStatus

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from gateway.observe.record import Record

_STATUSES = frozenset({*map(int, HTTPStatus), 499, 529})
_OVERHEAD_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, help_text: str, *labels: str) -> Counter:
            return Counter(f"gateway_{name}", help_text, labels, registry=registry)

        self._stopped = cache(
            counter(
                "leaks_blocked",
                "Values kept from passing, once for each place in each request.",
                "direction",
                "class",
                "action",
            ).labels
        )
        self._calls = cache(counter("tool_calls", "Tool calls judged.", "tool", "decision").labels)
        self._requests = cache(counter("requests", "Requests ended.", "protocol", "status").labels)
        self._refusals = cache(counter("refusals", "The gateway's own refusals.", "code").labels)
        self._revealed = cache(counter("revealed", "Tokens revealed in text.", "class").labels)
        self._uninspected = cache(
            counter("uninspected", "Attachments passed unread.", "kind").labels
        )
        self._overhead = Histogram(
            "gateway_overhead_seconds",
            "Time that a request spent on protecting, storing and scanning.",
            buckets=_OVERHEAD_BUCKETS,
            registry=registry,
        )

    def observe(self, record: Record) -> None:
        tally = record.tally
        status = record.status if record.status in _STATUSES else record.status // 100 * 100
        self._requests(record.protocol, status).inc()
        self._overhead.observe(record.overhead)
        if record.code:
            self._refusals(record.code).inc()
        for stopped, count in tally.stopped.items():
            self._stopped(*stopped).inc(count)
        for call in tally.calls:
            self._calls(call.rule, call.decision).inc()
        for cls, count in tally.revealed.items():
            self._revealed(cls).inc(count)
        for kind, count in tally.uninspected.items():
            self._uninspected(kind).inc(count)

    def exposition(self) -> bytes:
        return generate_latest(self.registry)
