"""A stream that is one JSON array, which is what Gemini sends without `alt=sse`."""

import re
from collections.abc import Iterator

from gateway.errors import Refusal
from gateway.protocols.sse import Event, EventReader
from gateway.protocols.wellformed import cut_short

_STRING_BODY = rb'(?:[^"\\]++|\\.)*+'
_REST_OF_STRING = re.compile(_STRING_BODY, re.DOTALL)
_UP_TO_BRACE = re.compile(rb'(?:[^"{}]++|"' + _STRING_BODY + rb'")*+', re.DOTALL)
_BETWEEN_ITEMS = re.compile(rb"[\s,\[]*+")
_QUOTE, _OPEN, _END = b'"{]'


class ArrayReader(EventReader):
    """Gives each object as an event. It only finds their ends: the JSON parser checks the rest."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__(most_bytes)
        self._buffer = bytearray()
        self._position = 0
        self._depth = 0
        self._in_string = False
        self._closed = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        self._buffer += chunk
        while (self._depth or self._finds_start()) and self._finds_end():
            self._check(self._position)
            item = bytes(self._buffer[: self._position])
            del self._buffer[: self._position]
            yield Event(item)
        self._check(len(self._buffer))

    def end(self) -> Iterator[Event]:
        if not self._closed:
            raise cut_short()
        return iter(())

    def _finds_start(self) -> bool:
        buffer = self._buffer
        del buffer[: self._skip(_BETWEEN_ITEMS, 0)]
        if buffer and buffer[0] == _END and not self._closed:
            self._closed = True
            del buffer[0]
            return self._finds_start()
        if buffer and (self._closed or buffer[0] != _OPEN):
            raise Refusal("upstream_failed", "The upstream's stream is not an array of objects.")
        self._position = self._depth = 1 if buffer else 0
        return bool(buffer)

    def _finds_end(self) -> bool:
        buffer = self._buffer
        while self._depth:
            pattern = _REST_OF_STRING if self._in_string else _UP_TO_BRACE
            self._position = at = self._skip(pattern, self._position)
            if at == len(buffer) or (self._in_string and buffer[at] != _QUOTE):
                return False  # in the second case, the bytes end in the middle of an escape
            if buffer[at] == _QUOTE:
                self._in_string = not self._in_string
            else:
                self._depth += 1 if buffer[at] == _OPEN else -1
            self._position += 1
        return True

    def _skip(self, pattern: re.Pattern[bytes], start: int) -> int:
        match = pattern.match(self._buffer, start)
        assert match
        return match.end()
