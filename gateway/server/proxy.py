"""The path of a request to a model and back."""

import asyncio

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from gateway.errors import Refusal
from gateway.inbound.verdict import CallRefused
from gateway.protocols.base import Protocol
from gateway.server import owners, upstream
from gateway.server.body import read_body, read_up_to
from gateway.server.exchange import Exchange
from gateway.server.outgoing import HOP_BY_HOP, passed_on, start_trip
from gateway.server.question import Question
from gateway.server.streaming import StreamRelay
from gateway.text.exact_json import parse

# Besides those of one hop: what would lead the client past the gateway, or describes other bytes.
_NOT_RELAYED = HOP_BY_HOP.union(
    "location alt-svc set-cookie strict-transport-security etag content-md5 content-digest"
    " access-control-allow-origin access-control-allow-credentials".split()
)


async def proxy(exchange: Exchange, protocol: Protocol) -> web.StreamResponse:
    """Identify, parse, protect, send, scan, bind. The caller records."""
    http, guard = exchange.http, exchange.guard
    identity = exchange.identify()
    raw = await read_body(http, guard.policy.limits)
    context = await exchange.open_context(identity)
    trip = await exchange.work_on(
        raw, start_trip, guard, context, protocol, http, exchange.path, raw
    )
    stored_model = await owners.check(
        exchange.vault, trip.request.notes, guard.policy, exchange.record.caller
    )
    exchange.is_durable_if_stored = bool(trip.request.notes.ids_used)
    question = Question(exchange, trip, stored_model)
    try:
        async with asyncio.timeout(guard.policy.limits.upstream_seconds) as deadline:
            async with await question.ask(trip.cleared) as answer:
                return await _deliver(question, answer, deadline)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise upstream.failed(error) from None


async def _deliver(
    question: Question, answer: aiohttp.ClientResponse, deadline: asyncio.Timeout
) -> web.StreamResponse:
    exchange, trip = question.exchange, question.trip
    if 300 <= answer.status < 400:
        # An SDK that followed it would send the raw request straight to the provider.
        raise Refusal(
            "upstream_failed", "The upstream redirects. Give its final URL as `upstream`."
        )
    headers = CIMultiDict(passed_on(answer.headers, _NOT_RELAYED))
    is_sse = "text/event-stream" in headers.get("content-type", "").lower()
    start = b""
    if answer.ok and (is_sse or trip.protocol.asks_for_stream(trip.request)):
        while not is_sse and not start and not answer.content.at_eof():
            start = (await answer.content.readany()).lstrip()
        if stream := trip.stream(start[:1]):
            deadline.reschedule(None)
            response = web.StreamResponse(status=answer.status, headers=headers)
            return await StreamRelay(question, stream, response).run(answer.content, start)
    raw = start + await _read_whole(exchange, answer)
    if not answer.ok:
        raw = exchange.clouds.hidden_in(raw)
    if answer.status == 400 and (repaired := await exchange.work_on(None, trip.repaired, raw)):
        async with await question.ask(repaired) as second:
            return await _deliver(question, second, deadline)
    deadline.reschedule(None)
    body = await _released(question, raw, answer.ok)
    exchange.record.status = answer.status
    return web.Response(status=answer.status, headers=headers, body=body)


async def _released(question: Question, raw: bytes, ok: bool) -> bytes:
    """An unstreamed reply as the client may have it."""
    exchange, trip = question.exchange, question.trip
    try:
        body = await exchange.work_on(raw, trip.scanned, raw, ok)
    except CallRefused as refused:
        if not refused.ask_again:
            raise
        async with asyncio.timeout(exchange.guard.policy.limits.upstream_seconds):
            async with await question.ask_again(refused, parse(raw)) as answer:
                second = await _read_whole(exchange, answer)
        body = await exchange.work_on(None, trip.scanned_with_second_try, raw, second)
    await question.settle()
    return body


async def _read_whole(exchange: Exchange, answer: aiohttp.ClientResponse) -> bytes:
    raw = await read_up_to(answer.content, exchange.guard.policy.limits.held_bytes)
    if raw is None:
        raise Refusal("upstream_failed", "The reply is too large to inspect (limits.held_bytes).")
    return raw
