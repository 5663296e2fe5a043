"""MCP servers that speak stdio. No two callers, sessions or connections share a child process."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from gateway.errors import Refusal
from gateway.mcp.child import Child, Inbox
from gateway.mcp.guard import McpGuard, no_session
from gateway.mcp.http import Answer, Outbound
from gateway.mcp.messages import is_request, is_response, method_of
from gateway.protocols.sse import Event
from gateway.server.exchange import Exchange
from gateway.text.exact_json import Json, dump

MOST_CHILDREN = 32


class StdioServers:
    def __init__(self) -> None:
        self._by_owner: dict[tuple[object, ...], Child] = {}
        """The longest unused comes first."""
        self._ending: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def send(
        self, exchange: Exchange, guard: McpGuard, outbound: Outbound
    ) -> AsyncIterator[Answer]:
        session, policy, name = guard.context.session, guard.context.policy, guard.server
        server = policy.mcp_servers[name]
        opening = next((m for m in outbound.messages if method_of(m) == "initialize"), None)
        connection = secrets.token_hex(16) if opening else guard.connection
        handshake = guard.recall("handshake", connection)  # with which a new child takes over
        owner = (session.id, name, connection, server.command, *server.env.items())
        if not connection and outbound.method != "POST":
            raise Refusal("unsupported_endpoint", "Without a session, only POST is served.", 405)
        if connection and not opening and not handshake:
            raise no_session()
        if opening or outbound.method == "DELETE":
            guard.remember("handshake", connection, content=opening or False)
            await exchange.commit(guard.context)
        if outbound.method == "DELETE":
            self._end(owner)
            yield Answer(200)
            return
        child = self._by_owner.get(owner)
        if child is None or child.has_ended:
            self._make_room()
            child = Child(server, policy.limits, handshake, is_shared=not connection)
        self._by_owner.pop(owner, None)
        self._by_owner[owner] = child
        with child.exchange(outbound.messages) as inbox:
            yield await _answer(inbox, outbound, connection if opening else "")

    async def close(self) -> None:
        for owner in list(self._by_owner):
            self._end(owner)
        await asyncio.gather(*self._ending)

    def _make_room(self) -> None:
        for dead in [key for key, child in self._by_owner.items() if child.has_ended]:
            self._end(dead)
        if len(self._by_owner) < MOST_CHILDREN:
            return
        idle = next((key for key, child in self._by_owner.items() if child.is_idle), None)
        if idle is None or len(self._ending) >= MOST_CHILDREN:
            message = f"All {MOST_CHILDREN} stdio MCP servers of this worker are busy. Try again."
            raise Refusal("overloaded", message)
        self._end(idle)

    def _end(self, owner: tuple[object, ...]) -> None:
        if child := self._by_owner.pop(owner, None):
            task = child.end()
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)


async def _answer(inbox: Inbox, outbound: Outbound, session: str) -> Answer:
    """JSON where that will do, since clients take far larger bodies than events."""
    requests = sum(map(is_request, outbound.messages))
    if outbound.method == "POST" and not requests:
        return Answer(202)
    first = await anext(aiter(inbox)) if requests else None
    if requests == 1 and is_response(first):
        return Answer(200, session, dump([first] if outbound.body.lstrip()[:1] == b"[" else first))
    return Answer(200, session, events=_events(inbox, first))


async def _events(inbox: Inbox, first: Json) -> AsyncGenerator[Event]:
    if first:
        yield Event(dump(first))
    async for message in inbox:
        yield Event(dump(message))
