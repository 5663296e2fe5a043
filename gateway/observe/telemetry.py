"""Whether the standard `OTEL_*` variables ask for spans. If not, none of the SDK is loaded."""

import logging
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.observe.spans import Spans

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")

log = logging.getLogger("gateway")


def spans_if_asked() -> "Spans | None":
    """A cluster may set these variables for all its programs, so a fault here stops nothing."""
    if not (exporters := _exporters()):
        return None
    try:
        from gateway.observe.spans import Spans

        return Spans(exporters)
    except ImportError as error:
        log.warning(
            "No spans are sent: %s is missing. Install the `otel` extra, which has OTLP over HTTP.",
            error.name,
        )
    except Exception as error:  # its text may quote the collector's key
        log.warning("No spans are sent: an OTEL_* variable is wrong (%s).", type(error).__name__)
    return None


def _exporters() -> list[str]:
    def setting(name: str) -> str:
        return os.environ.get(name, "").strip().lower()

    named = setting("OTEL_TRACES_EXPORTER") or "otlp" * any(map(setting, _ENDPOINTS))
    exporters = named.replace(",", " ").split()
    return [] if setting("OTEL_SDK_DISABLED") == "true" or "none" in exporters else exporters
