"""One HTTP exchange with an MCP client: its messages on their way out, and the answers back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from aiohttp import web
from msgspec.structs import replace

from gateway.core.protect import too_deep
from gateway.core.shapes import at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.protocols import mcp
from gateway.protocols.mcp import bodies
from gateway.protocols.mcp.link import Call, Link
from gateway.protocols.mcp.schemas import PARAM_HEADER, header_value, mirrored_headers
from gateway.protocols.sse import Event, frame
from gateway.protocols.wellformed import cut_short
from gateway.server.body import parse_body, read_body
from gateway.server.exchange import Exchange
from gateway.server.failures import as_refusal
from gateway.server.identity import Identity
from gateway.server.mcp.transport import SESSION_HEADER, Answer, Outbound
from gateway.text.exact_json import Json, TooDeep, dump

_FORWARDED = ("accept", "mcp-protocol-version", "traceparent")
_STREAM_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}


class Relay:
    def __init__(self, exchange: Exchange, identity: Identity, server: str) -> None:
        self._exchange = exchange
        self._identity = identity
        self._server = server
        self._connection = ""
        self._is_batch = False
        self._waiting: dict[str, Json] = {}
        """The requests that have had no response yet, by id."""
        self._calls: dict[str, Call] = {}
        self._refused: list[Json] = []

    async def link(self) -> Link:
        """Made again for each answer, to know what the session has learned meanwhile."""
        exchange, identity = self._exchange, self._identity
        context = await exchange.open_context(identity, self._server)
        catalog = context.session
        if catalog.named:
            catalog = await exchange.vault.session(identity.caller, None)
        return Link(context, self._server, catalog, self._connection)

    async def outbound(self, link: Link) -> Outbound:
        http = self._exchange.http
        headers = {name: http.headers[name] for name in _FORWARDED if name in http.headers}
        for name in (SESSION_HEADER, "last-event-id"):
            if name in http.headers:
                headers[name] = link.verified(http.headers[name])
        link.connection = self._connection = headers.get(SESSION_HEADER, "")
        if http.method != "POST":
            return Outbound(http.method, headers, [], b"")
        raw = await read_body(http, link.context.policy.limits)
        document = await self._exchange.work_on(raw, parse_body, raw)
        self._is_batch = isinstance(document.value, list)
        written = bodies.checked(mcp.messages_in(document.value))
        sent = [new for message in written if (new := await self._bound(link, message, raw))]
        body = document.write(sent if self._is_batch or not sent else sent[0])
        if sent and not self._is_batch:
            headers |= self._mirrored(link, written[0], sent[0])
        return Outbound("POST", headers | {"content-type": "application/json"}, sent, body)

    async def deliver(self, answer: Answer) -> web.StreamResponse:
        self._connection = answer.session or self._connection
        link = await self.link()
        headers = {"cache-control": "no-store"}
        if answer.session:
            headers[SESSION_HEADER] = link.signed(answer.session)
        if answer.events:
            response = web.StreamResponse(headers=headers | _STREAM_HEADERS)
            await self._stream(response, answer.events)
            return response
        status = answer.status
        if self._waiting or status >= 400:
            body = await self._protected(link, answer.body, status, self._refused)
        elif self._refused:
            status, body = 200, dump(self._refused if self._is_batch else self._refused[0])
        else:
            body = b""  # an acknowledgement, which servers word as they like
        self._exchange.record.status = status
        return web.Response(
            status=status, headers=headers, body=body, content_type="application/json"
        )

    async def _bound(self, link: Link, message: Json, raw: bytes) -> Json:
        """The message to send, or None if it is refused."""
        exchange = self._exchange
        try:
            sent, call, guard = await exchange.work_on(raw, link.to_server, message)
            await exchange.settle(guard or ReplyGuard(link.context))
        except (TooDeep, RecursionError):
            raise too_deep() from None
        except Refusal as refusal:
            if refusal.status >= 500 or not mcp.is_request(message):
                raise
            exchange.record.code = refusal.code
            self._refused.append(mcp.refusal_of(message, refusal))
            return None
        if mcp.is_request(message):
            self._waiting[mcp.id_of(message)] = message
            self._calls[mcp.id_of(message)] = call
        return sent

    def _mirrored(self, link: Link, written: Json, sent: Json) -> dict[str, str]:
        """The headers that repeat parts of the body. They are written from it, never passed on."""
        given = {name.lower(): value for name, value in self._exchange.http.headers.items()}
        name = next(filter(None, (at(sent, "params", k) for k in ("name", "uri", "taskId"))), "")
        repeated = {"mcp-method": mcp.method_of(sent), "mcp-name": name}
        headers = {key: header_value(value) for key, value in repeated.items() if key in given}
        if mcp.method_of(sent) == "tools/call" and headers:
            headers |= mirrored_headers(
                {key: value for key, value in given.items() if key.startswith(PARAM_HEADER)},
                link.schema_of(f"{self._server}/{name}"),
                at(written, "params", "arguments"),
                at(sent, "params", "arguments"),
            )
        return headers

    async def _stream(self, response: web.StreamResponse, events: AsyncGenerator[Event]) -> None:
        record = self._exchange.record
        record.streamed, is_resumable = True, False
        if not self._waiting:  # a stream for the server's own messages ends when the client leaves
            record.status = 200
        await response.prepare(self._exchange.http)
        owed = b"".join(frame(dump(message)) for message in self._refused)
        try:
            await response.write(owed)
            async with aclosing(events):
                async for event in events:
                    is_resumable |= bool(event.id)
                    await response.write(await self._framed(event))
            if self._waiting and not is_resumable:
                raise cut_short()
            record.status = 200
        except Exception as error:
            is_cut = isinstance(error, ConnectionError)
            refusal = cut_short() if is_cut else as_refusal(error)
            record.status, record.code = refusal.status, refusal.code
            for request in () if is_cut and is_resumable else self._waiting.values():
                failure = mcp.MCP.error_body(refusal) | {"id": request["id"]}
                with suppress(ConnectionError):
                    await response.write(frame(dump(failure)))

    async def _framed(self, event: Event) -> bytes:
        raw = (event.data or b"").strip() if event.name in (b"", b"message") else b""
        if not (raw or event.id or event.retry.isdigit()):
            return b": keep-alive\n\n"
        link = await self.link()
        head = b"retry: %b\n" % event.retry if event.retry.isdigit() else b""
        if event.id:
            head += f"id: {link.signed(event.id.decode(errors='replace'))}\n".encode()
        data = await self._protected(link, raw, 200, []) if raw else b""
        return head + frame(data, b"message") if data or event.id else head + b"\n"

    async def _protected(self, link: Link, raw: bytes, status: int, own: list[Json]) -> bytes:
        exchange = self._exchange
        waiting = self._waiting.copy()
        try:
            body = await exchange.work_on(raw, self._protect_all, link, raw, status, own)
            await exchange.commit(link.context)
            await exchange.commit(replace(link.context, session=link.catalog))
        except Exception:
            self._waiting = waiting
            raise
        exchange.record.sent = body
        return body

    def _protect_all(self, link: Link, raw: bytes, status: int, own: list[Json]) -> bytes:
        document = bodies.answer_in(raw, status)
        shown = [new for m in mcp.messages_in(document.value) if (new := self._protect(link, m))]
        if isinstance(document.value, list) or own:
            return document.write(own + shown)
        return document.write(shown[0]) if shown else b""

    def _protect(self, link: Link, message: Json) -> Json:
        """The message to deliver. One that cannot be inspected becomes a refusal, or None."""
        request, call = None, self._calls.get(mcp.id_of(message))
        if mcp.is_response(message):
            request = self._waiting.pop(mcp.id_of(message), None)
        if request is None and self._calls:
            # A lone request owns all that comes on its stream, whatever the id.
            echoes = [echo for each in self._calls.values() for echo in each.echoes]
            call = Call(next(iter(self._calls.values())).tool, echoes)
        try:
            return link.to_client(message, call)
        except Refusal as refusal:
            if refusal.status >= 500:
                raise
            self._exchange.record.code = refusal.code
            return mcp.refusal_of(request or message, refusal) if mcp.is_response(message) else None
