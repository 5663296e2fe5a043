"""Delivering a reply that may be a file, a recording, a stream of events or JSON."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from gateway.core.shapes import PLAIN
from gateway.engine.downloads import scanned_file
from gateway.protocols.storage import Storage
from gateway.server import proxy, upstream
from gateway.server.failures import as_refusal
from gateway.server.outgoing import read_whole, relayed_headers
from gateway.server.passing import without_own_keys
from gateway.server.question import Question
from gateway.server.transfers.errand import Errand

_RECORDINGS = ("audio/", "video/", "application/ogg", "application/octet-stream")
_LEAD_PAST_THE_GATEWAY = ("x-goog-upload-url", "x-goog-upload-control-url")


async def deliver(errand: Errand, answer: aiohttp.ClientResponse) -> web.StreamResponse:
    exchange, protocol = errand.exchange, errand.protocol
    is_download = isinstance(protocol, Storage)  # its type is whatever its uploader said
    is_speech = not is_download and answer.content_type.startswith(_RECORDINGS)
    if answer.ok and (errand.only_observes or (protocol.gives_file and is_speech)):
        return await relay(errand, answer, pieces_of(errand, answer))
    is_file = is_download or answer.content_type not in ("application/json", "text/event-stream")
    async with errand.patience() as deadline:
        if not (errand.only_observes or (answer.ok and protocol.gives_file and is_file)):
            return await proxy.deliver(Question(exchange, errand.trip, "", None), answer, deadline)
        raw = await read_whole(answer, errand.policy.limits)
    if errand.only_observes:
        return whole(errand, answer, without_own_keys(exchange, raw))
    scanned = await exchange.work_on(None, scanned_file, errand.trip.context, raw)
    await exchange.commit(errand.context)
    return whole(errand, answer, scanned)


def whole(errand: Errand, answer: aiohttp.ClientResponse, body: bytes) -> web.Response:
    headers = _headers(errand, answer)
    errand.exchange.record.status = answer.status
    return web.Response(status=answer.status, headers=headers, body=body)


async def pieces_of(errand: Errand, answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The last one is empty."""
    piece = None
    while piece != b"":
        async with errand.patience():
            piece = await answer.content.readany()
        yield piece


async def relay(
    errand: Errand, answer: aiohttp.ClientResponse, pieces: AsyncIterator[bytes]
) -> web.StreamResponse:
    exchange, record = errand.exchange, errand.exchange.record
    response = web.StreamResponse(status=answer.status, headers=_headers(errand, answer))
    first = await anext(pieces, b"")  # until then, a failure can still be an answer of its own
    with suppress(ConnectionResetError):  # the client has left
        await exchange.begin_stream(response)
        try:
            await _write(errand, response, first)
            async for piece in pieces:
                await _write(errand, response, piece)
        except ConnectionResetError:
            raise
        except Exception as error:
            # A file has no way to say that it failed, and half of one must not pass for the whole.
            is_upstreams = isinstance(error, aiohttp.ClientError | TimeoutError)
            refusal = upstream.failed(error) if is_upstreams else as_refusal(error)
            record.status, record.code = refusal.status, refusal.code
            if transport := exchange.http.transport:
                transport.abort()
            return response
        record.status = answer.status
        await response.write_eof()
    return response


async def _write(errand: Errand, response: web.StreamResponse, piece: bytes) -> None:
    async with asyncio.timeout(errand.policy.limits.client_seconds):
        await response.write(piece)


def _headers(errand: Errand, answer: aiohttp.ClientResponse) -> CIMultiDict[str]:
    headers = relayed_headers(answer)
    for name in _LEAD_PAST_THE_GATEWAY:
        headers.popall(name, None)
    if not errand.only_observes:
        headers.popall("x-goog-hash", None)
        if disposition := headers.get("content-disposition"):
            headers["content-disposition"] = errand.trip.reply.scan(disposition, PLAIN)
    return headers
