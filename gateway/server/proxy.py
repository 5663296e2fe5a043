"""The path of a request to a model and back."""

import asyncio

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from gateway.core.context import Scope
from gateway.core.shapes import PLAIN
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import CallRefused
from gateway.protocols.base import ERROR_REPLY, Protocol, Request
from gateway.server import owners, upstream
from gateway.server.ask_again import Question, forget_text
from gateway.server.body import read_body, read_up_to
from gateway.server.exchange import Exchange
from gateway.server.outgoing import HOP_BY_HOP, protect_request
from gateway.server.streaming import StreamRelay
from gateway.text.exact_json import BadJson, Document, Json, dump, parse, utf8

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
    scope = await exchange.open_scope(identity)
    outgoing = await exchange.work_on(
        raw, protect_request, scope, guard.cache, protocol, http, exchange.path, raw
    )
    stored_model = await owners.check(exchange.vault, scope, exchange.record.caller)
    await exchange.commit(scope)
    question = Question(exchange, protocol, outgoing, stored_model)
    try:
        async with asyncio.timeout(guard.policy.limits.upstream_seconds) as deadline:
            async with await question.ask() as answer:
                return await _deliver(question, ReplyGuard(scope), answer, deadline)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise upstream.failed(error) from None


async def _deliver(
    question: Question, reply: ReplyGuard, answer: aiohttp.ClientResponse, deadline: asyncio.Timeout
) -> web.StreamResponse:
    exchange, protocol, request = question.exchange, question.protocol, question.outgoing.request
    if 300 <= answer.status < 400:
        # An SDK that followed it would send the raw request straight to the provider.
        raise Refusal(
            "upstream_failed", "The upstream redirects. Give its final URL as `upstream`."
        )
    headers = CIMultiDict(
        [pair for pair in answer.headers.items() if pair[0].lower() not in _NOT_RELAYED]
    )
    is_sse = "text/event-stream" in headers.get("content-type", "").lower()
    start = b""
    if answer.ok and (is_sse or protocol.asks_for_stream(request)):
        while not is_sse and not start and not answer.content.at_eof():
            start = (await answer.content.readany()).lstrip()
        if stream := protocol.stream(reply, request, start[:1]):
            deadline.reschedule(None)
            response = web.StreamResponse(status=answer.status, headers=headers)
            return await StreamRelay(question, stream, response).run(answer.content, start)
    raw = start + await _read_whole(exchange, answer)
    if answer.status == 400 and (mended := question.mended(reply.scope, raw)):
        await exchange.commit(reply.scope)
        async with await mended.ask() as second:
            return await _deliver(mended, reply, second, deadline)
    deadline.reschedule(None)
    body = await _released(question, reply, raw, answer.ok)
    exchange.record.status = answer.status
    return web.Response(status=answer.status, headers=headers, body=body)


async def _released(question: Question, reply: ReplyGuard, raw: bytes, ok: bool) -> bytes:
    """An unstreamed reply as the client may have it."""
    exchange, protocol, request = question.exchange, question.protocol, question.outgoing.request
    try:
        body = await exchange.work_on(raw, _scanned, protocol, request, reply, raw, ok)
    except CallRefused as refused:
        if not refused.ask_again:
            raise
        raw = await _with_second_try(question, reply.scope, refused, parse(raw))
        reply = ReplyGuard(reply.scope)
        body = await exchange.work_on(raw, _scanned, protocol, request, reply, raw, ok)
    await exchange.settle(reply)
    return body


async def _read_whole(exchange: Exchange, answer: aiohttp.ClientResponse) -> bytes:
    raw = await read_up_to(answer.content, exchange.guard.policy.limits.held_bytes)
    if raw is None:
        raise Refusal("upstream_failed", "The reply is too large to inspect (limits.held_bytes).")
    return raw


async def _with_second_try(
    question: Question, scope: Scope, refused: CallRefused, first: Json
) -> bytes:
    """Both tries as one reply, not yet scanned."""
    exchange = question.exchange
    forget_text(exchange.record.tally)
    async with asyncio.timeout(exchange.guard.policy.limits.upstream_seconds):
        async with await question.ask_again(scope, refused, first) as answer:
            raw = await _read_whole(exchange, answer)
    try:
        return dump(question.protocol.joined(first, parse(raw)))
    except BadJson as problem:
        raise _uninspectable(problem) from None


def _uninspectable(problem: BadJson) -> Refusal:
    return Refusal("upstream_failed", f"The upstream's reply cannot be inspected: {problem}.")


def _scanned(
    protocol: Protocol, request: Request, reply: ReplyGuard, raw: bytes, ok: bool
) -> bytes:
    if ok and protocol.holds_no_text(raw):
        return raw
    try:
        document = Document(raw)
        value = document.value
        return document.write(
            protocol.reply(reply, request, value) if ok else reply.scan(value, ERROR_REPLY)
        )
    except BadJson as problem:
        if ok and raw.strip():
            raise _uninspectable(problem) from None
    text = raw.decode(errors="replace")
    scanned = reply.scan(text, PLAIN)
    return raw if scanned is text else utf8(scanned)
