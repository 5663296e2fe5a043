"""One JSON line for each request: which classes were stopped, and which went to which argument."""

import os
from datetime import UTC, datetime
from pathlib import Path

import orjson

from gateway.errors import SetupError
from gateway.observe.record import Record
from gateway.text.exact_json import Json

FILE_NAME = "audit.jsonl"


def summary(record: Record) -> dict[str, Json]:
    tally = record.tally
    return {
        "time": datetime.fromtimestamp(record.started, UTC),
        "protocol": record.protocol,
        "status": record.status,
        "code": record.code or None,
        "caller": record.caller,
        "session": record.session,
        "node": record.node or None,
        "streamed": record.streamed,
        "overhead_ms": round(record.overhead * 1000, 3),
        "stopped": [
            {"direction": direction, "class": cls, "action": action, "count": count}
            for (direction, cls, action), count in tally.stopped.items()
        ],
        "revealed": tally.revealed,
        "uninspected": tally.uninspected,
        "calls": [
            {
                "tool": call.tool,
                "decision": call.decision,
                "reason": call.reason or None,
                "arguments": [
                    {"path": path, "class": cls or None, "outcome": outcome}
                    for path, cls, outcome in call.flows
                ],
            }
            for call in tally.calls
        ],
    }


class AuditLog:
    def __init__(self, path: Path) -> None:
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError as error:
            raise SetupError(f"Cannot write the audit log {path}: {error.strerror}.") from None

    def observe(self, record: Record) -> None:
        os.write(self._file, orjson.dumps(summary(record), option=orjson.OPT_APPEND_NEWLINE))

    def close(self) -> None:
        os.close(self._file)
