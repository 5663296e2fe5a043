"""A stream of numbered blocks. Text flows, other blocks go when whole, and calls wait for the end.

Whatever follows a held block waits behind it, and indexes are given out as blocks are sent, so the
client sees the provider's order with no gaps.
"""

import typing
from collections import deque

from gateway.core.shapes import Shape
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Protocol, Request, Stream
from gateway.text.exact_json import Json


class Block(typing.Protocol):
    index: int

    @property
    def is_call(self) -> bool: ...

    @property
    def is_stopped(self) -> bool: ...

    def whole(self) -> dict[str, Json]: ...


B = typing.TypeVar("B", bound=Block)


class BlockStream(Stream, typing.Generic[B]):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._waiting: deque[B] = deque()
        self._sent: list[Json] = []
        """The blocks that are done with, as the provider wrote them."""
        self._next_index = 0
        self._owed = b""
        """The end of the texts, which goes out ahead of the calls or of a second try."""
        self._earlier_usage: Json = None
        """Of a first try whose call was refused."""

    def resume(self) -> bytes:
        self._waiting = deque(block for block in self._waiting if not block.is_call)
        owed, self._owed = self._owed, b""
        return super().resume() + owed + self._release()

    def _release(self) -> bytes:
        """The whole blocks that wait behind no call."""
        out = []
        while self._waiting and self._waiting[0].is_stopped and not self._waiting[0].is_call:
            block = self._waiting.popleft()
            written = block.whole()
            out.append(self._send(block, written, self._scanned(written)))
        return b"".join(out)

    def _release_all(self, shape: Shape) -> bytes:
        """Once the reply has ended. Its calls are decided together, before any block is sent."""
        held = [(block, block.whole()) for block in self._waiting]
        calls = iter(self.guard.scan([w for block, w in held if block.is_call], shape))
        return self._owed + b"".join(
            self._send(block, written, next(calls) if block.is_call else self._scanned(written))
            for block, written in held
        )

    def _number(self, block: B) -> None:
        block.index = self._next_index
        self._next_index += 1

    def _scanned(self, written: Json) -> Json:
        """A block that is no call, as the client may have it."""
        raise NotImplementedError

    def _send(self, block: B, written: Json, scanned: Json) -> bytes:
        """The block's events, or none if the scan removed it."""
        raise NotImplementedError
