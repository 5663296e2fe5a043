"""Moving a stream from the upstream to the client: keep-alives, stalls, and ending in an error."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import aiohttp
from aiohttp import web

from gateway.errors import Refusal
from gateway.inbound.verdict import CallRefused
from gateway.protocols.base import Stream
from gateway.server import upstream
from gateway.server.failures import as_refusal
from gateway.server.limits import buffering, work
from gateway.server.question import Question
from gateway.text.exact_json import BadJson

_LINGER_SECONDS = 0.5
_COUNTED_IN_STEPS_OF = 1024


class StreamRelay:
    def __init__(self, question: Question, stream: Stream, response: web.StreamResponse) -> None:
        self._question = question
        self._exchange = exchange = question.exchange
        self._stream = stream
        self._response = response
        self._limits = exchange.guard.policy.limits
        self._buffers = exchange.guard.policy.streaming == "buffer"
        self._ready: list[bytes] = []
        self._decided = self._counted = 0
        self._last_read = self._last_write = time.perf_counter()
        self._reading: aiohttp.StreamReader | None = None

    async def run(self, content: aiohttp.StreamReader, start: bytes) -> web.StreamResponse:
        response, record = self._response, self._exchange.record
        response.headers.setdefault("content-type", "text/event-stream")
        response.headers["x-accel-buffering"] = "no"
        with suppress(ConnectionResetError):  # the client has left
            await self._exchange.begin_stream(response)
            watcher = asyncio.create_task(self._watch())
            try:
                ending = await self._relay(content, start)
            finally:
                watcher.cancel()
            await response.write_eof(ending)
            if not record.code and not content.is_eof():
                await _linger(content)
        return response

    async def _relay(self, content: aiohttp.StreamReader, start: bytes) -> bytes:
        """Send all but the stream's last bytes, which are returned."""
        stream, record = self._stream, self._exchange.record
        try:
            try:
                await self._pump(content, start)
            except CallRefused as refused:
                if not refused.ask_again:
                    raise
                await self._second_try(refused)
            record.status = self._response.status
            return self._drain()
        except ConnectionResetError:
            raise
        except Exception as error:
            refusal = _garbled(error) if isinstance(error, BadJson) else as_refusal(error)
            record.status, refusal = refusal.status, record.refused(refusal)
            # What is ready may hold a token that the vault could not store.
            is_sendable = not self._buffers and not self._exchange.has_unsaved(stream.guard.context)
            return (self._drain() if is_sendable else b"") + stream.failure(refusal)

    async def _pump(self, content: aiohttp.StreamReader, chunk: bytes) -> None:
        stream, watch, first_byte = self._stream, self._question.watch, chunk[:1]
        while True:
            chunk = chunk or await self._read(content)
            if watch:
                await watch.chunk(chunk, first_byte)
            pieces = stream.feed(chunk) if chunk else stream.end()
            if not stream.is_quick(chunk):
                pieces = await work(partial(_made_ahead, pieces), len(chunk) + stream.held // 4)
            await self._take(pieces)
            if stream.done or not chunk:
                return
            chunk = b""
            if self._ready and not self._buffers:
                await self._response.write(self._drain())

    async def _second_try(self, refused: CallRefused) -> None:
        try:
            async with asyncio.timeout(self._limits.upstream_seconds):
                answer = await self._question.ask_again(refused, self._stream.written())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise upstream.failed(error) from None
        async with answer:
            await self._take([self._stream.resume()])
            await self._pump(answer.content, b"")

    async def _read(self, content: aiohttp.StreamReader) -> bytes:
        self._reading = content
        try:
            return await content.readany()
        except (aiohttp.ClientError, OSError) as error:
            raise upstream.failed(error) from None
        finally:
            self._reading = None

    async def _take(self, pieces: Iterable[bytes]) -> None:
        stream, reply = self._stream, self._stream.guard
        context = reply.context
        self._last_read = started = time.perf_counter()
        for piece in pieces:
            if (
                self._exchange.has_unsaved(context)
                or stream.request.notes.ids_made
                or len(reply.decisions) > self._decided
            ):
                self._decided = len(reply.decisions)
                self._exchange.record.overhead += time.perf_counter() - started
                await self._question.settle()
                started = time.perf_counter()
            if piece:
                self._ready.append(piece)
                if self._buffers:
                    stream.hold(len(piece))
        if stream.held - self._counted > _COUNTED_IN_STEPS_OF:
            buffering(stream.held - self._counted)
            self._counted = stream.held
        self._exchange.record.overhead += time.perf_counter() - started

    def _drain(self) -> bytes:
        ready = b"".join(self._ready)
        self._ready.clear()
        self._last_write = time.perf_counter()
        return ready

    async def _watch(self) -> None:
        """One timer for the whole stream: one for each event would cost as much as the scan."""
        interval, patience = self._limits.keep_alive_seconds, self._limits.upstream_seconds
        with suppress(ConnectionResetError):
            while True:
                due = min(self._last_write + interval, self._last_read + patience)
                await asyncio.sleep(max(due - time.perf_counter(), 0.001))
                now = time.perf_counter()
                if now >= self._last_read + patience:
                    self._last_read = now
                    if self._reading:  # waiting for an approval or for the client is no stall
                        self._reading.set_exception(TimeoutError())
                if now >= self._last_write + interval:
                    self._last_write = now
                    await self._response.write(self._stream.keep_alive())


def _made_ahead(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Do the work now, but raise what it raises only after the pieces that came before."""
    made: list[bytes] = []
    try:
        made += pieces
    except Exception as error:
        return chain(made, _raising(error))
    return iter(made)


def _raising(error: Exception) -> Iterator[bytes]:
    raise error
    yield


async def _linger(content: aiohttp.StreamReader) -> None:
    """The upstream's connection can be used again only once its reply has been read to the end."""
    with suppress(aiohttp.ClientError, OSError):
        async with asyncio.timeout(_LINGER_SECONDS):
            await content.readany()


def _garbled(problem: BadJson) -> Refusal:
    return Refusal("upstream_failed", f"An event from the upstream cannot be inspected: {problem}.")
