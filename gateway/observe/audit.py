"""One JSON line for each request: which classes were stopped, and which went to which argument."""

import errno
import fcntl
import logging
import os
from collections import Counter, deque
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from gateway.core.tally import CallRecord, Tally
from gateway.errors import SetupError
from gateway.observe.record import Record
from gateway.text.exact_json import Json, dump

FILE_NAME = "audit.jsonl"
ROTATED_FILES = 9
_POLICY_NOTE = "served-policy"
_STDOUT = 1
_MOST_APART = 100
_MOST_LISTED = 1000
"""Calls and their arguments together."""

log = logging.getLogger("gateway")


def note_policy(data_dir: Path, source: str | None) -> None:
    """Beside the log, so that `gateway suggest` knows which policy its lines are about."""
    named = os.path.abspath(source) if source and os.path.isfile(source) else source or ""
    with suppress(OSError):
        (data_dir / _POLICY_NOTE).touch(0o600)
        (data_dir / _POLICY_NOTE).write_text(named, "utf-8", "surrogateescape")


def served_policy(data_dir: Path) -> str | None:
    with suppress(OSError):
        return (data_dir / _POLICY_NOTE).read_text("utf-8", "surrogateescape") or None
    return None


def summary(record: Record) -> dict[str, Json]:
    line = {
        "time": datetime.fromtimestamp(record.started, UTC),
        "request_id": record.request_id,
        "trace_id": record.trace_id,
        "protocol": record.protocol,
        "model": record.model or None,
        "upstream": record.upstream or None,
        "status": record.status,
        "code": record.code or None,
        "caller": record.caller,
        "session": record.session,
        "node": record.node or None,
        "streamed": record.streamed,
        "overhead_ms": int(record.overhead * 1e6) / 1000,
        "enforced": not record.observation,
    } | _counts(record.tally, "stopped")
    if observation := record.observation:
        line["observed"] = _counts(observation.tally, "found") | {"refusals": observation.refusals}
    return line


def listed_calls(calls: list[CallRecord]) -> list[tuple[CallRecord, int]]:
    """A batch's results may hold thousands. Those that are alike then stand once, with a count."""
    if len(calls) <= _MOST_APART:
        return [(call, 1) for call in calls]
    alike = Counter((c.tool, c.rule, c.decision, c.reason, tuple(c.flows)) for c in calls)
    counted = [(CallRecord(*key[:-1], list(key[-1])), count) for key, count in alike.items()]
    counted.sort(key=lambda each: (each[0].decision != "refused", -each[1]))
    sizes = accumulate(1 + len(call.flows) for call, _ in counted)
    return counted[: sum(size <= _MOST_LISTED for size in sizes)]


def _counts(tally: Tally, values: str) -> dict[str, Json]:
    calls = listed_calls(tally.calls)
    left_out = len(tally.calls) - sum(count for _, count in calls)
    return {
        values: [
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
                    | ({"within": within} if within else {})
                    for path, cls, outcome, within in call.flows
                ],
            }
            | ({"count": count} if count > 1 else {})
            for call, count in calls
        ],
    } | ({"calls_left_out": left_out} if left_out else {})


class AuditLog:
    """Each line is one append, so the lines of several workers never mix."""

    def __init__(self, path: Path | None, most_bytes: int) -> None:
        """Without a path, lines go to standard output."""
        self._path = path
        self._most_bytes = most_bytes
        self.backlog: deque[Record] = deque()
        """What could not be written yet. No request is taken on while there is any."""
        self._is_torn = self._is_deleted = False
        try:
            self._file = _open(path) if path else os.dup(_STDOUT)
        except OSError as error:
            raise SetupError(f"Cannot write the audit log {path}: {error.strerror}.") from None

    def observe(self, record: Record) -> bool:
        """Whether the record is written. If not, it will be once that is possible."""
        self.backlog.append(record)
        try:
            self._flush()
        except OSError as error:
            if len(self.backlog) == 1:
                log.error("Refusing requests: cannot write the audit log: %s.", error.strerror)
        return not self.backlog

    def tend(self) -> None:
        """Rotate a full file, follow one that was moved, and write what is waiting."""
        if self._path:
            with suppress(OSError):  # the open file serves until the next try
                self._rotate(self._path)
            self._is_deleted = not os.fstat(self._file).st_nlink
        if self.backlog:
            with suppress(OSError):
                self._flush()
                log.info("The audit log can be written again.")

    def close(self) -> None:
        self.tend()
        os.close(self._file)

    def _flush(self) -> None:
        if self._is_deleted:
            raise OSError(errno.ENOENT, "it was deleted, and cannot be made again")
        while self.backlog:
            line = dump(summary(self.backlog[0])) + b"\n"
            if self._is_torn:
                line = b"\n" + line
            while line:
                line = line[os.write(self._file, line) :]
                self._is_torn = bool(line)
            self.backlog.popleft()

    def _rotate(self, path: Path) -> None:
        if os.fstat(self._file).st_size >= self._most_bytes:
            # The lock is on the full file. Whoever gets it later finds that file moved.
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                if self._is_at(path):
                    _shift(path)
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)
        if not self._is_at(path):
            moved, self._file, self._is_torn = self._file, _open(path), False
            os.close(moved)

    def _is_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file), path.stat())
        except FileNotFoundError:
            return False


def _open(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def _shift(path: Path) -> None:
    for number in range(ROTATED_FILES, 0, -1):
        with suppress(FileNotFoundError):
            os.replace(f"{path}.{number - 1}" if number > 1 else path, f"{path}.{number}")
