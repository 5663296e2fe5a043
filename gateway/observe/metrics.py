"""Prometheus metrics. Label values come from the policy or from this code, never from traffic."""

import os
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
    values,
)
from prometheus_client.multiprocess import MultiProcessCollector

from gateway.core.tally import Tally
from gateway.observe.record import Record

_STATUSES = frozenset({*map(int, HTTPStatus), 499, 529})
_OVERHEAD_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


def share_between_workers(run_dir: Path, slot: int, is_replacement: bool) -> None:
    """From now on this process counts in files, and carries on from its slot's last worker."""
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(run_dir)
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]
    replaced = Counter("gateway_workers_replaced", "Workers that died.", registry=None)
    replaced.inc(is_replacement)


class Metrics:
    def __init__(self, run_dir: Path | None = None) -> None:
        """`run_dir` is the one given to `share_between_workers`, if there are several."""
        self.registry = CollectorRegistry()
        registry = None if run_dir else self.registry
        if run_dir:
            MultiProcessCollector(self.registry, str(run_dir))  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=self.registry)

        def total(name: str, help_text: str) -> Gauge:
            return Gauge(f"gateway_{name}", help_text, registry=registry, multiprocess_mode="sum")

        def counter(name: str, help_text: str, *labels: str) -> Counter:
            return Counter(f"gateway_{name}", help_text, labels, registry=registry)

        def by_client(name: str, help_text: str, *labels: str) -> Callable[..., Counter]:
            return cache(counter(name, help_text, *labels, "client").labels)

        each_place = ", once for each place in each request."
        kinds = "direction", "class", "action"
        self._stopped = by_client("leaks_blocked", f"Values kept from passing{each_place}", *kinds)
        self._observed = by_client("leaks_observed", f"Values let pass{each_place}", *kinds)
        self._calls = by_client("tool_calls", "Tool calls judged.", "tool", "decision")
        self._observed_calls = by_client(
            "tool_calls_observed",
            "Tool calls let pass, and what enforcing would do.",
            "tool",
            "decision",
        )
        self._requests = cache(counter("requests", "Requests ended.", "protocol", "status").labels)
        self._refusals = cache(counter("refusals", "The gateway's own refusals.", "code").labels)
        for fault in ("internal_error", "last_check_failed"):
            self._refusals(fault)  # from zero, so that an alert sees the first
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
        self._reloads = counter("reloads", "Reloads, once for each worker.", "result")
        self.recovered = counter("vault_recovered", "Records lost by the store, and stored again.")
        self.in_flight = total("requests_in_flight", "Requests under way.")
        self.buffered = total("buffered_bytes", "Bytes of bodies and replies in memory.")
        self.sessions = total("sessions_in_memory", "Sessions in memory.")
        self.unaudited = total("audit_backlog", "Records that wait for the audit log.")
        self.policy_current = Gauge(
            "gateway_policy_current",
            "0 while the policy's files hold something that was refused.",
            registry=registry,
            multiprocess_mode="min",
        )
        self.policy_current.set(1)

    def reloaded(self, succeeded: bool) -> None:
        self._reloads.labels("ok" if succeeded else "failed").inc()
        self.policy_current.set(succeeded)

    def observe(self, record: Record) -> None:
        tally = record.tally
        status = record.status if record.status in _STATUSES else record.status // 100 * 100
        self._requests(record.protocol, status).inc()
        self._overhead.observe(record.overhead)
        if record.code:
            self._refusals(record.code).inc()
        _count(tally, record.client, self._stopped, self._calls)
        if record.observation:
            _count(record.observation.tally, record.client, self._observed, self._observed_calls)
        for cls, count in tally.revealed.items():
            self._revealed(cls).inc(count)
        for kind, count in tally.uninspected.items():
            self._uninspected(kind).inc(count)

    def exposition(self) -> bytes:
        # To Prometheus an empty label is none, and a gateway without `clients` shows none.
        return generate_latest(self.registry).replace(b'client="",', b"")


def _count(
    tally: Tally, client: str, values: Callable[..., Counter], calls: Callable[..., Counter]
) -> None:
    for stopped, count in tally.stopped.items():
        values(*stopped, client).inc(count)
    for call in tally.calls:
        calls(call.rule, call.decision, client).inc()
