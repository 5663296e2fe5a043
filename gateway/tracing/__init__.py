"""LangSmith and Langfuse clients whose traces hold stand-ins. Each SDK is loaded when asked for."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gateway.tracing.mask import WITHHELD, Mask, Protector

if TYPE_CHECKING:
    import langfuse
    import langsmith

__all__ = ["langfuse_client", "langsmith_client"]

_PAST_THE_ANONYMIZER = ("name", "tags", "events", "serialized")
_NO_TRACE = "0" * 32


def langsmith_client(session: Protector, **options: Any) -> "langsmith.Client":
    """`session` is a `gateway.client.Session` or the library's. `options` go to the SDK."""
    from langsmith import Client

    mask = Mask(session)

    def anonymizer(data: dict[str, Any]) -> dict[str, Any]:
        # Unless `error` comes back under that key, the SDK sends the error as it was.
        if isinstance(data, dict) and data.keys() == {"error"}:
            return {"error": mask(data["error"])}
        shown = mask(data)
        return shown if isinstance(shown, dict) else {"withheld": shown}

    def rest_of(runs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        return [_with_the_rest_masked(run, mask) for run in runs]

    # The anonymizer runs at once, so each step knows the values of those before it.
    return Client(
        anonymizer=anonymizer, process_buffered_run_ops=rest_of, run_ops_buffer_size=1, **options
    )


def langfuse_client(session: Protector, **options: Any) -> "langfuse.Langfuse":
    """As `langsmith_client`. It must be the process's first Langfuse client for its project."""
    from langfuse import Langfuse

    from gateway.tracing.provider import MaskingProvider

    # The SDK uploads files before it calls any hook, and has only this switch for it.
    os.environ["LANGFUSE_MEDIA_UPLOAD_ENABLED"] = "false"
    mask = Mask(session)
    rate = options.get("sample_rate", os.environ.get("LANGFUSE_SAMPLE_RATE"))
    provider = MaskingProvider(mask, 1 if rate is None else float(rate))
    # `mask` learns a step's input when the step begins. The provider covers all else when it ends.
    client = Langfuse(mask=lambda *, data, **_: mask(data), tracer_provider=provider, **options)
    # A span that never ends is never sent. It has no id where tracing is off.
    if not provider.is_used and client.start_observation(name="probe").trace_id != _NO_TRACE:
        raise RuntimeError(
            "Langfuse already has a client for this project, and would use that one unmasked."
            " Call langfuse_client once, before anything else uses Langfuse."
        )
    return client


def _with_the_rest_masked(run: dict[str, Any], mask: Mask) -> dict[str, Any]:
    extra = dict(run.get("extra") or {})
    metadata = {"metadata": extra.pop("metadata")} if "metadata" in extra else {}
    keys = [key for key in _PAST_THE_ANONYMIZER if run.get(key)]
    shown = mask([extra, *(run[key] for key in keys)])
    if not isinstance(shown, list):
        shown = [{}, *(WITHHELD if key == "name" else None for key in keys)]
    masked = run | dict(zip(keys, shown[1:], strict=True)) | {"extra": shown[0] | metadata}
    masked.pop("attachments", None)
    return masked
