"""One HTTP exchange with an MCP client: its messages on their way out, and the answers back."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from aiohttp import web
from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.protect import too_deep
from gateway.errors import Refusal
from gateway.mcp import messages
from gateway.mcp.guard import NO_CALL, Call, McpGuard
from gateway.mcp.http import SESSION_HEADER, Answer, Outbound
from gateway.mcp.messages import id_of, is_request, is_response, method_of
from gateway.mcp.schemas import mirrored_headers
from gateway.mcp.watch import McpWatch
from gateway.outbound.members import string_at
from gateway.protocols.sse import Event, frame
from gateway.protocols.wellformed import cut_short
from gateway.server import upstream
from gateway.server.body import parse_body, read_body
from gateway.server.exchange import Exchange
from gateway.server.failures import as_refusal
from gateway.server.identity import Identity
from gateway.text.exact_json import Json, TooDeep, dump

_FORWARDED = ("accept", "mcp-protocol-version", "traceparent")
_STREAM_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
_KEEP_ALIVE = b": keep-alive\n\n"


class Relay:
    def __init__(self, exchange: Exchange, identity: Identity, context: Context) -> None:
        rollout, watch = exchange.rollout, None
        if rollout.observed:
            who = identity.caller, identity.session, identity.node
            watched, observation = exchange.observer.context(rollout, *who, context.mcp_server)
            watch, exchange.record.observation = McpWatch(watched, observation), observation
        last_check = exchange.guard.last_check
        self.guard = McpGuard(context, last_check, watch, only_watches=rollout.only_observes)
        self._exchange = exchange
        self._identity = identity
        self._is_batch = False
        self._waiting: dict[str, Json] = {}
        """The requests that have had no response yet, by id."""
        self._calls: dict[str, Call] = {}
        self._refusals: list[bytes] = []
        self._stream_name = ""
        """Part of each event id, by which a resumed stream finds its `_calls` again."""

    @property
    def only_listens(self) -> bool:
        """Such a stream may be silent for ever, and ends when the client leaves."""
        methods = list(map(method_of, self._waiting.values()))
        is_get = self._exchange.http.method == "GET"
        return (is_get and not self._calls) or methods == ["subscriptions/listen"]

    async def outbound(self) -> Outbound:
        http, guard = self._exchange.http, self.guard
        headers = {name: http.headers[name] for name in _FORWARDED if name in http.headers}
        if (shown := http.headers.get(SESSION_HEADER)) is not None:
            headers[SESSION_HEADER] = guard.connection = guard.verified(shown)
        if http.method == "GET" and (shown := http.headers.get("last-event-id")):
            self._stream_name, _, headers["last-event-id"] = guard.verified(shown).partition(".")
            calls = guard.recall("stream", self._stream_name) or {}
            self._calls = {request_id: Call(*call) for request_id, call in calls.items()}
        if http.method != "POST":
            return Outbound(http.method, headers, [], b"")
        raw = await read_body(http, guard.context.policy.limits)
        document = await self._exchange.work_on(raw, parse_body, raw)
        self._is_batch = isinstance(document.value, list)
        await self._open_catalog()
        written = messages.from_client(document.value)
        sent = [new for message in written if (new := await self._bound(message, raw))]
        body = document.write(sent if self._is_batch or not sent else sent[0])
        if sent and not self._is_batch:
            schema = guard.schema_of(string_at(sent[0], "params", "name"))
            headers |= mirrored_headers(http.headers, schema, written[0], sent[0])
        return Outbound("POST", headers | {"content-type": "application/json"}, sent, body)

    async def deliver(self, answer: Answer) -> web.StreamResponse:
        headers = {"cache-control": "no-store"}
        if answer.retry_after:
            headers["retry-after"] = answer.retry_after
        if answer.session:
            self.guard.connection = answer.session
            headers[SESSION_HEADER] = self.guard.signed(answer.session)
        if answer.events:
            response = web.StreamResponse(headers=headers | _STREAM_HEADERS)
            await self._stream(response, answer.events)
            return response
        status, body = answer.status, b""  # an acknowledgement, which servers word as they like
        if self._waiting or status >= 400:
            body = await self._protected(answer.body, status, self._refusals)
        elif self._refusals:
            status, body = 200, _joined(self._refusals, self._is_batch)
        self._exchange.record.status = status
        return web.Response(
            status=status, headers=headers, body=body, content_type="application/json"
        )

    async def _bound(self, message: Json, raw: bytes) -> Json:
        """The message to send, or None if it is refused."""
        exchange, guard = self._exchange, self.guard
        try:
            sent, call, reply = await exchange.work_on(raw, guard.to_server, message)
            if reply:
                await exchange.settle(reply)
        except (TooDeep, RecursionError):
            raise too_deep() from None
        except Refusal as refusal:
            if not is_request(message):
                raise
            self._refusals.append(self._instead_of(message, refusal))
            return None
        if is_request(message):
            self._waiting[id_of(message)], self._calls[id_of(message)] = message, call
        return sent

    async def _stream(self, response: web.StreamResponse, events: AsyncGenerator[Event]) -> None:
        record, limits = self._exchange.record, self.guard.context.policy.limits
        patience = None if self.only_listens else limits.upstream_seconds
        if not self._waiting:  # it is the client who ends this one
            record.status = 200
        await self._exchange.begin_stream(response)
        keeping_alive = asyncio.create_task(_keep_alive(response, limits.keep_alive_seconds))
        try:
            await response.write(b"".join(map(frame, self._refusals)))
            async with aclosing(events):
                while event := await _next_within(patience, events):
                    await response.write(await self._framed(event))
            if self._waiting and not self._stream_name:
                raise cut_short()
            record.status = 200
        except Exception as error:
            is_cut, is_late = isinstance(error, ConnectionError), isinstance(error, TimeoutError)
            refusal = upstream.failed(error) if is_cut or is_late else as_refusal(error)
            record.status, refusal = refusal.status, record.refused(refusal)
            for request in () if is_cut and self._stream_name else self._waiting.values():
                with suppress(ConnectionError):
                    await response.write(frame(dump(messages.error_for(request["id"], refusal))))
        finally:
            keeping_alive.cancel()

    async def _framed(self, event: Event) -> bytes:
        raw = (event.data or b"").strip() if event.name in (b"", b"message") else b""
        head = b"retry: %b\n" % event.retry if event.retry.isdigit() else b""
        if event.id and not self._stream_name:
            self._stream_name = secrets.token_hex(8)
            if calls := {key: list(call) for key, call in self._calls.items()}:
                self.guard.remember("stream", self._stream_name, content=calls)
                await self._exchange.commit(self.guard.context)
        if event.id:
            issued = f"{self._stream_name}.{event.id.decode(errors='replace')}"
            head += f"id: {self.guard.signed(issued)}\n".encode()
        data = await self._protected(raw, 200, []) if raw else b""
        return head + (frame(data, b"message") if data or event.id else _KEEP_ALIVE)

    async def _protected(self, raw: bytes, status: int, first: list[bytes]) -> bytes:
        """The sessions are read again, to know what they have learned meanwhile."""
        exchange, guard = self._exchange, self.guard
        guard.context = await exchange.open_context(self._identity, guard.server)
        await self._open_catalog()
        body, answered = await exchange.work_on(raw, self._protect_all, raw, status, first)
        exchange.is_durable = bool(exchange.record.tally.stopped)  # the client has only tokens
        await exchange.commit(guard.context)
        await exchange.commit(replace(guard.context, session=guard.catalog))
        self._waiting = {key: asked for key, asked in self._waiting.items() if key not in answered}
        exchange.record.sent = body
        return body

    def _protect_all(self, raw: bytes, status: int, first: list[bytes]) -> tuple[bytes, set[str]]:
        document = messages.from_server(raw, status)
        is_batch, given = isinstance(document.value, list), messages.messages_in(document.value)
        # With no call to go by, there is no telling which tool's rules apply to a response.
        given = [each for each in given if self._calls or status >= 400 or not is_response(each)]
        shown = [self._protect(message, dump if is_batch else document.write) for message in given]
        body = _joined(first + list(filter(None, shown)), is_batch or bool(first))
        return body, {id_of(message) for message in given if is_response(message)}

    def _protect(self, message: Json, write: Callable[[Json], bytes]) -> bytes:
        """One that cannot be inspected becomes a refusal, or nothing."""
        call = self._calls.get(id_of(message)) if is_response(message) else None
        if call is None:  # a lone request owns all that comes on its stream, whatever the id
            calls = list(self._calls.values()) or [NO_CALL]
            if "result" in message and len(calls) > 1:
                return b""
            call = calls[0]._replace(given=[each for call in calls for each in call.given])
        try:
            return self.guard.to_client(message, call, write)
        except Refusal as refusal:
            instead = self._instead_of(self._waiting.get(id_of(message), message), refusal)
            return instead if is_response(message) else b""

    def _instead_of(self, request: Json, refusal: Refusal) -> bytes:
        if refusal.status >= 500:
            raise refusal
        return dump(messages.refusal_of(request, self._exchange.record.refused(refusal)))

    async def _open_catalog(self) -> None:
        own, vault = self.guard.context.session, self._exchange.vault
        self.guard.catalog = await vault.session(self._identity.caller, None) if own.named else own


async def _next_within(seconds: float | None, events: AsyncGenerator[Event]) -> Event | None:
    async with asyncio.timeout(seconds):
        return await anext(events, None)


async def _keep_alive(response: web.StreamResponse, seconds: float) -> None:
    with suppress(ConnectionError):
        while True:
            await asyncio.sleep(seconds)
            await response.write(_KEEP_ALIVE)


def _joined(bodies: list[bytes], is_batch: bool) -> bytes:
    return b"[%b]" % b",".join(bodies) if is_batch else b"".join(bodies)
