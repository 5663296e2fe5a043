"""Server-sent events: from bytes cut anywhere to events, and back."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from gateway.errors import Refusal

_ONE_EVENT = re.compile(rb"(?:event: ([\w.-]++)\r?\n)?data: (.*+)\n\r?\n").fullmatch
"""As nearly every piece of a stream comes. A dot is several times quicker than a set."""
_BOM = b"\xef\xbb\xbf"


class Event(Struct):
    data: bytes | None
    """None for a comment, or for an event that has only other fields."""
    name: bytes = b""
    id: bytes | None = None
    comment: bytes = b""
    retry: bytes = b""


class EventReader:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._unfinished = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterable[Event]:
        if not self._unfinished and len(chunk) <= self._most_bytes and (one := _ONE_EVENT(chunk)):
            name, data = one[1] or b"", one[2].removesuffix(b"\r")
            if b"\r" not in data:
                self._after_cr = False
                return (Event(data, name),)
        return self._cut(chunk)

    def _cut(self, chunk: bytes) -> Iterator[Event]:
        if self._after_cr or b"\r" in chunk:
            chunk = self._with_plain_newlines(chunk)
        unfinished = self._unfinished
        if unfinished:
            ends_event = b"\n\n" in unfinished[-1:] + chunk
            unfinished += chunk
            self._check(len(unfinished) - (len(chunk) if ends_event else 0))
            if not ends_event:
                return
            chunk = bytes(unfinished)
            unfinished.clear()
        *blocks, rest = chunk.split(b"\n\n")
        unfinished += rest
        for block in blocks:
            self._check(len(block))
            if block.startswith(b"data: ") and b"\n" not in block:
                yield Event(block[6:])
            elif block.strip():
                yield _parse(block)

    def end(self) -> Iterator[Event]:
        """Some servers leave out the last blank line."""
        return self._cut(b"\n\n\n")

    def _with_plain_newlines(self, chunk: bytes) -> bytes:
        whole = chunk.removeprefix(b"\n") if self._after_cr else chunk
        if chunk:
            self._after_cr = chunk.endswith(b"\r")
        return whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _check(self, size: int) -> None:
        if size > self._most_bytes:
            message = (
                f"An event from upstream is over {self._most_bytes} bytes (limits.event_bytes)."
            )
            raise Refusal("upstream_failed", message)


def frame(data: bytes, name: bytes = b"") -> bytes:
    head = b"event: " + name + b"\ndata: " if name else b"data: "
    return head + data.replace(b"\n", b"\ndata: ") + b"\n\n"


def _parse(block: bytes) -> Event:
    if block.lstrip().startswith(b"{"):
        return Event(block)  # Gemini sends its errors bare
    fields: dict[bytes, bytes] = {}
    data = []
    for line in filter(None, block.removeprefix(_BOM).split(b"\n")):
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        else:
            fields[name] = value.removeprefix(b" ")
    joined = b"\n".join(data) if data else None
    name, comment, retry = (fields.get(key, b"") for key in (b"event", b"", b"retry"))
    return Event(joined, name, fields.get(b"id"), comment, retry)
