"""AWS's binary event stream: from bytes cut anywhere to events, and back.

A frame is its length, its headers' length, a CRC of those two, headers, a payload and a CRC of all.
botocore reads frames but cannot write them, and is not installed without `auth: aws`.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

from gateway.errors import Refusal
from gateway.protocols.sse import Event, EventReader
from gateway.protocols.wellformed import cut_short, malformed
from gateway.text.exact_json import dump

_PRELUDE = struct.Struct(">III")
_CRC = 4
_BYTES, _STRING = 6, 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
"""Of a header's value, by its type: true, false, four integers, a time and a UUID."""


class Failure(Event):
    """The provider's own error. Its name is the exception's."""


class FrameReader(EventReader):
    _last_head: tuple[bytes, dict[bytes, bytes]] = b"", {}
    """As it was written and as it reads. Nearly every frame repeats the one before."""

    def feed(self, chunk: bytes) -> Iterator[Event]:
        unfinished = self._unfinished
        unfinished += chunk
        while len(unfinished) >= _PRELUDE.size:
            size, header_size, check = _PRELUDE.unpack_from(unfinished)
            body_start = _PRELUDE.size + header_size
            if crc32(unfinished[:8]) != check or body_start + _CRC > size:
                raise _damaged()
            self._check(size)
            if len(unfinished) < size:
                return
            whole = bytes(unfinished[: size - _CRC])
            if crc32(whole) != int.from_bytes(unfinished[size - _CRC : size]):
                raise _damaged()
            del unfinished[:size]
            if (head := whole[_PRELUDE.size : body_start]) != self._last_head[0]:
                self._last_head = head, _headers(head)
            yield _event(self._last_head[1], whole[body_start:])

    def end(self) -> Iterator[Event]:
        if self._unfinished:
            raise cut_short()
        return iter(())


def event_frame(name: str, payload: bytes) -> bytes:
    return _frame(_head("event", name), payload)


def exception_frame(name: str, payload: bytes) -> bytes:
    return _frame(_head("exception", name), payload)


def _frame(head: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE.size + len(head) + len(payload) + _CRC, len(head))
    whole = sizes + crc32(sizes).to_bytes(_CRC) + head + payload
    return whole + crc32(whole).to_bytes(_CRC)


@lru_cache(maxsize=64)
def _head(kind: str, name: str) -> bytes:
    headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    return b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), _STRING, len(text)) + text.encode()
        for key, text in headers.items()
    )


def _headers(raw: bytes) -> dict[bytes, bytes]:
    headers, at = {}, 0
    try:
        while at < len(raw):
            name = raw[at + 1 : (at := at + 1 + raw[at])]
            kind, at = raw[at], at + 1
            if kind in (_BYTES, _STRING):
                size, at = int.from_bytes(raw[at : at + 2]), at + 2
            else:
                size = _FIXED_SIZES[kind]
            headers[name] = raw[at : (at := at + size)]
    except LookupError:
        raise _damaged() from None
    if at > len(raw):
        raise _damaged()
    return headers


def _event(headers: dict[bytes, bytes], payload: bytes) -> Event:
    match headers.get(b":message-type"):
        case b"event":
            return Event(payload, headers.get(b":event-type", b""))
        case b"exception":
            return Failure(payload or b"{}", headers.get(b":exception-type", b""))
        case b"error":
            words = (headers.get(name, b"") for name in (b":error-code", b":error-message"))
            return Failure(dump({"message": b": ".join(words).decode(errors="replace")}))
    raise malformed()


def _damaged() -> Refusal:
    message = "The upstream's reply is not an AWS event stream, or was damaged on the way."
    return Refusal("upstream_failed", message)
