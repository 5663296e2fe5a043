"""The path of a request to a model and back."""

import asyncio

import aiohttp
from aiohttp import web
from msgspec.structs import replace

from gateway.engine.trip import Trip
from gateway.inbound.verdict import CallRefused
from gateway.protocols.base import Protocol
from gateway.server import owners, upstream
from gateway.server.body import read_body
from gateway.server.exchange import Exchange
from gateway.server.index import align, members_of, open_index
from gateway.server.outgoing import read_whole, relayed_headers, start_trip
from gateway.server.passing import pass_through
from gateway.server.question import Question
from gateway.server.streaming import StreamRelay
from gateway.server.watch import Watch
from gateway.text.exact_json import parse


async def proxy(exchange: Exchange, protocol: Protocol) -> web.StreamResponse:
    """Identify, parse, protect, send, scan, bind. The caller records."""
    identity = exchange.identify()
    if exchange.rollout.only_observes:
        return await pass_through(exchange, protocol, identity)
    http, guard = exchange.http, exchange.guard
    raw = await read_body(http, guard.policy.limits)
    if watch := Watch(exchange, identity) if exchange.rollout.observed else None:
        await watch.request(protocol, raw)
    context = await exchange.open_context(identity)
    if watch and watch.trip:  # it knows the values of this conversation too
        context = replace(context, observer=watch.trip.context)
    if index := await open_index(exchange, identity, protocol):
        await align(exchange, index, context, protocol, lambda: members_of(raw))
    trip = await exchange.work_on(
        raw, start_trip, Trip, guard, context, protocol, http, exchange.path, raw
    )
    stored_model = await owners.check(
        exchange.vault, trip.request.notes, guard.policy, exchange.record.caller
    )
    exchange.is_durable_if_stored = bool(trip.request.notes.ids_used)
    question = Question(exchange, trip, stored_model, watch)
    try:
        async with asyncio.timeout(guard.policy.limits.upstream_seconds) as deadline:
            async with await question.ask(trip.cleared) as answer:
                return await deliver(question, answer, deadline)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise upstream.failed(error) from None


async def deliver(
    question: Question, answer: aiohttp.ClientResponse, deadline: asyncio.Timeout
) -> web.StreamResponse:
    exchange, trip = question.exchange, question.trip
    headers = relayed_headers(answer)
    is_sse = "text/event-stream" in headers.get("content-type", "").lower()
    start = b""
    if answer.ok and (is_sse or trip.protocol.asks_for_stream(trip.request)):
        while not is_sse and not start and not answer.content.at_eof():
            start = (await answer.content.readany()).lstrip()
        if stream := trip.stream(start[:1]):
            deadline.reschedule(None)
            response = web.StreamResponse(status=answer.status, headers=headers)
            return await StreamRelay(question, stream, response).run(answer.content, start)
    raw = start + await read_whole(answer, exchange.guard.policy.limits)
    if not answer.ok:
        raw = exchange.clouds.hidden_in(raw)
    if answer.status == 400 and (repaired := await exchange.work_on(None, trip.repaired, raw)):
        async with await question.ask(repaired) as second:
            return await deliver(question, second, deadline)
    deadline.reschedule(None)
    if question.watch:
        await question.watch.reply(raw, answer.ok)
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
                second = await read_whole(answer, exchange.guard.policy.limits)
        body = await exchange.work_on(None, trip.scanned_with_second_try, raw, second)
    await question.settle()
    return body
