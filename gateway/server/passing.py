"""The path of a request that is only observed: its bytes go as they came, and so do the reply's."""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp import web

from gateway.core.last_check import unprotected
from gateway.protocols.base import Protocol, Request
from gateway.server import owners, upstream
from gateway.server.body import decoded_body, read_as_sent
from gateway.server.exchange import Exchange
from gateway.server.identity import Identity
from gateway.server.outgoing import forwarded_headers, read_whole, relayed_headers
from gateway.server.watch import Watch


async def pass_through(
    exchange: Exchange, protocol: Protocol, identity: Identity
) -> web.StreamResponse:
    http, policy, watch = exchange.http, exchange.guard.policy, Watch(exchange, identity)
    exchange.note_caller(identity)
    as_sent = await read_as_sent(http, policy.limits)
    await watch.request(protocol, await decoded_body(http, as_sent, policy.limits))
    request = (
        watch.trip.request
        if watch.trip
        else Request(http.method, exchange.path, [*http.query.items()], {})
    )
    stored_model = ""
    if policy.clients:  # they share the provider's key, so whose an id is must still be checked
        if watch.failure:
            raise watch.failure
        stored_model = await owners.check(
            exchange.vault, request.notes, policy, exchange.record.caller
        )
    headers = forwarded_headers(http) + [
        ("content-encoding", e) for e in http.headers.getall("content-encoding", ())
    ]
    cleared = unprotected(
        watch.context, as_sent, exchange.path, http.rel_url.raw_query_string, headers
    )
    exchange.note_upstream(protocol, protocol.model_of(request) or stored_model, watch.context)
    try:
        async with asyncio.timeout(policy.limits.upstream_seconds) as deadline:
            about = exchange.client, exchange.clouds, policy, protocol, http, request
            async with await upstream.send(*about, cleared, stored_model) as answer:
                exchange.record.upstream_status = answer.status
                return await _relay(
                    exchange, watch, answer, deadline, protocol.asks_for_stream(request)
                )
    except (aiohttp.ClientError, TimeoutError) as error:
        raise upstream.failed(error) from None


async def _relay(
    exchange: Exchange,
    watch: Watch,
    answer: aiohttp.ClientResponse,
    deadline: asyncio.Timeout,
    is_asked_to_stream: bool,
) -> web.StreamResponse:
    record, headers = exchange.record, relayed_headers(answer)
    is_sse = "text/event-stream" in headers.get("content-type", "").lower()
    start = (
        await answer.content.readany() if answer.ok and is_asked_to_stream and not is_sse else b""
    )
    first_byte = start.lstrip()[:1]
    if not (answer.ok and (is_sse or (is_asked_to_stream and first_byte != b"{"))):
        raw = start + await read_whole(answer, exchange.guard.policy.limits)
        await watch.reply(raw, answer.ok)
        await _claim_ids(exchange, watch)
        record.status = answer.status
        body = raw if answer.ok else without_own_keys(exchange, raw)
        return web.Response(status=answer.status, headers=headers, body=body)
    response = web.StreamResponse(status=answer.status, headers=headers)
    response.headers["x-accel-buffering"] = "no"
    deadline.reschedule(None)
    patience = exchange.guard.policy.limits.upstream_seconds
    with suppress(ConnectionResetError):  # the client has left
        await exchange.begin_stream(response)
        try:
            while chunk := start or await _read(answer.content, patience):
                start = b""
                await watch.chunk(chunk, first_byte)
                await _claim_ids(exchange, watch)
                record.status = answer.status  # an SDK hangs up at the last event
                await response.write(chunk)
            await watch.chunk(b"", first_byte)
        except (aiohttp.ClientPayloadError, aiohttp.ServerConnectionError, TimeoutError):
            # The client must see the reply break off, as it would have without the gateway.
            record.status, record.code = 502, "upstream_failed"
            if transport := exchange.http.transport:
                transport.abort()
            return response
        await response.write_eof()
    return response


async def _read(content: aiohttp.StreamReader, patience: float) -> bytes:
    async with asyncio.timeout(patience):  # `wait_for` would make a task for each event
        return await content.readany()


async def _claim_ids(exchange: Exchange, watch: Watch) -> None:
    policy = exchange.guard.policy
    if policy.clients and watch.trip and (notes := watch.trip.request.notes).ids_made:
        await owners.claim(
            exchange.vault, notes, policy, exchange.vault.expiry(), exchange.record.caller
        )


def without_own_keys(exchange: Exchange, error: bytes) -> bytes:
    """A provider may quote the gateway's key, which the client would never have had."""
    for key in exchange.guard.policy.held_keys:
        error = error.replace(key.encode(), b"[hidden]") if len(key) >= 8 else error
    return exchange.clouds.hidden_in(error)
