"""One OpenTelemetry span for each request, made from its record, and so without any value."""

import asyncio
import os
import time
from importlib.metadata import entry_points
from threading import Thread

from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from gateway.core.tally import Tally
from gateway.observe.record import Record

_SERVICE = "llm-egress-gateway"
_LAST_EXPORT_SECONDS = 0.5
_MOST_CALLS = 64


class Spans:
    """Make it in the worker: the exporter's thread and connections would not survive a fork."""

    def __init__(self, exporters: list[str]) -> None:
        name = OTELResourceDetector().detect().attributes.get(SERVICE_NAME) or _SERVICE
        resource = Resource.create({SERVICE_NAME: name, "process.pid": os.getpid()})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in [_exporter(each) for each in exporters]:
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("gateway")

    def observe(self, record: Record) -> None:
        """The span is made once the answer is on its way."""
        asyncio.get_running_loop().call_soon(self._make, record, time.time_ns())

    async def close(self) -> None:
        """The SDK would wait for a silent collector, so it is left behind in a thread."""
        await asyncio.sleep(0)
        flushing = Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        await asyncio.to_thread(flushing.join, _LAST_EXPORT_SECONDS)

    def _make(self, record: Record, ended: int) -> None:
        # `tracestate` and `baggage` are free text, which may hold a value.
        carrier = {"traceparent": record.traceparent} if record.trace_id else {}
        span = self._tracer.start_span(
            f"gateway {record.protocol}",
            TraceContextTextMapPropagator().extract(carrier, Context()),
            SpanKind.SERVER,
            start_time=int(record.started * 1e9),
        )
        if span.is_recording():
            span.set_attributes(_attributes(record))
            observed = record.observation.tally.calls if record.observation else []
            for name, calls in (("tool_call", record.tally.calls), ("observed_call", observed)):
                for call in calls[-_MOST_CALLS:]:
                    about = {"gen_ai.tool.name": call.tool, "gateway.decision": call.decision}
                    about |= {"gateway.reason": call.reason} if call.reason else {}
                    span.add_event(f"gateway.{name}", about, ended)
            if record.code or record.status >= 500:
                span.set_attribute("error.type", record.code or str(record.status))
                span.set_status(StatusCode.ERROR)
        span.end(ended)


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        variables = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
        protocol = next(filter(None, map(os.environ.get, variables)), "").strip().lower()
        name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = entry.load()()
        return exporter
    raise ImportError(name=f"the exporter {name}")


def _attributes(record: Record) -> dict[str, AttributeValue]:
    where_known: dict[str, AttributeValue] = {
        "gen_ai.request.model": record.model,
        "gateway.upstream": record.upstream,
        "gateway.upstream_status": record.upstream_status,
        "gateway.caller": record.caller,
        "gateway.session": record.session,
        "gateway.node": record.node,
    }
    attributes: dict[str, AttributeValue] = {
        name: value for name, value in where_known.items() if value
    }
    attributes |= {
        "http.response.status_code": record.status,
        "gateway.request_id": record.request_id,
        "gateway.streamed": record.streamed,
        "gateway.enforced": not record.observation,
        "gateway.overhead_ms": record.overhead * 1000,
    }
    attributes |= _by_class("gateway.blocked", record.tally)
    if record.observation:
        attributes |= _by_class("gateway.observed", record.observation.tally)
    return attributes


def _by_class(prefix: str, tally: Tally) -> dict[str, int]:
    counts: dict[str, int] = {}
    for stopped, count in tally.stopped.items():
        name = f"{prefix}.{stopped.cls}"
        counts[name] = counts.get(name, 0) + count
    return counts
