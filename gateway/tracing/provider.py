"""A tracer provider whose processors get only masked spans.

Langfuse's own hooks reach a span's attributes, but not its name, its status or its exceptions.
"""

import json
from contextlib import suppress
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
from opentelemetry.trace import Link, Status
from opentelemetry.util.types import Attributes

from gateway.tracing.mask import WITHHELD, Mask


class MaskingProvider(TracerProvider):
    def __init__(self, mask: Mask, sample_rate: float) -> None:
        super().__init__(TraceIdRatioBased(sample_rate) if sample_rate < 1 else None)
        self._mask = mask
        self.is_used = False

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        self.is_used = True
        super().add_span_processor(_Masking(span_processor, self._mask))


class _Masking(SpanProcessor):
    def __init__(self, inner: SpanProcessor, mask: Mask) -> None:
        self._inner = inner
        self._mask = mask

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self._inner.on_start(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        self._inner.on_end(_masked(span, self._mask))

    def shutdown(self) -> None:
        self._inner.shutdown()

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self._inner.force_flush(timeout_millis)


def _masked(span: ReadableSpan, mask: Mask) -> ReadableSpan:
    """All in one call, so that what one attribute declares is found in the others."""
    parts: list[ReadableSpan | Event] = [span, *span.events]
    shown = mask([span.status.description, [[p.name, _as_data(p.attributes)] for p in parts]])
    if not isinstance(shown, list):
        shown = [None, [[WITHHELD, []]] * len(parts)]
    description, named = shown
    (name, attributes), *events = [
        (name, _as_attributes(data, part.attributes))
        for (name, data), part in zip(named, parts, strict=True)
    ]
    return ReadableSpan(
        name,
        span.context,
        span.parent,
        span.resource,
        attributes,
        [Event(*new, old.timestamp) for new, old in zip(events, span.events, strict=True)],
        [Link(link.context) for link in span.links],
        span.kind,
        status=Status(span.status.status_code, description),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _as_data(attributes: Attributes) -> list[Any]:
    """Langfuse's own keys, such as `model.name`, are no fields of the application."""
    return [
        [_parsed(value)] if _is_langfuses(key) else {key: _parsed(value)}
        for key, value in (attributes or {}).items()
    ]


def _as_attributes(data: list[Any], before: Attributes) -> dict[str, Any]:
    attributes = {}
    for shown, (key, was) in zip(data, (before or {}).items(), strict=False):
        key, value = (key, shown[0]) if isinstance(shown, list) else next(iter(shown.items()))
        attributes[key] = value if _parsed(was) is was else json.dumps(value, ensure_ascii=False)
    return attributes


def _is_langfuses(key: str) -> bool:
    return key.startswith("langfuse.") and ".metadata." not in key


def _parsed(value: object) -> object:
    """An attribute cannot be an object, so objects come as JSON."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
