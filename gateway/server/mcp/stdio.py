"""MCP servers that speak stdio. No two callers, sessions or connections share a child process."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from gateway.errors import Refusal
from gateway.protocols import mcp
from gateway.protocols.mcp.link import Link, no_session
from gateway.protocols.sse import Event
from gateway.server.exchange import Exchange
from gateway.server.mcp.child import Child, Inbox
from gateway.server.mcp.transport import Answer, Outbound
from gateway.text.exact_json import Json, dump

MOST_CHILDREN = 32


class Children:
    def __init__(self) -> None:
        self._by_owner: dict[tuple[object, ...], Child] = {}
        """The longest unused comes first."""
        self._ending: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def send(
        self, exchange: Exchange, link: Link, outbound: Outbound
    ) -> AsyncIterator[Answer]:
        """A connection's `initialize` is kept in the vault, so a new child can take it over."""
        session, server = link.context.session, link.context.policy.mcp_servers[link.server]
        opening = next((m for m in outbound.messages if mcp.method_of(m) == "initialize"), None)
        connection = secrets.token_hex(16) if opening else link.connection
        memo_id = session.memo_id("mcp stdio", link.server, connection)
        owner = (session.id, link.server, connection, server.command, *server.env.items())
        if not connection and outbound.method != "POST":
            raise Refusal("unsupported_endpoint", "Without a session, only POST is served.", 405)
        if connection and not opening and not session.recall(memo_id):
            raise no_session()
        if opening or outbound.method == "DELETE":
            session.remember(memo_id, opening or False)
            await exchange.commit(link.context)
        if outbound.method == "DELETE":
            self._end(owner)
            yield Answer(200)
            return
        child = self._by_owner.get(owner)
        if child is None or child.has_ended:
            self._make_room()
            handshake = None if opening else session.recall(memo_id)
            child = Child(server, link.context.policy.limits, handshake, is_shared=not connection)
        self._by_owner.pop(owner, None)
        self._by_owner[owner] = child
        with child.exchange(outbound.messages) as inbox:
            yield await _answer(inbox, outbound, connection if opening else "", child)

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


async def _answer(inbox: Inbox, outbound: Outbound, session: str, child: Child) -> Answer:
    """JSON where that will do, since clients take far larger bodies than events."""
    requests = sum(map(mcp.is_request, outbound.messages))
    if outbound.method == "POST" and not requests:
        return Answer(202)
    first = await inbox.next() if requests else None
    if requests == 1 and mcp.is_response(first):
        return Answer(200, session, dump([first] if outbound.body.lstrip()[:1] == b"[" else first))
    return Answer(200, session, events=_events(inbox, first, child.limits.keep_alive_seconds))


async def _events(inbox: Inbox, first: Json, quiet_seconds: float) -> AsyncGenerator[Event]:
    if first:
        yield Event(dump(first))
    while not inbox.is_done:
        try:
            yield Event(dump(await asyncio.wait_for(inbox.next(), quiet_seconds)))
        except TimeoutError:
            yield Event(None)
