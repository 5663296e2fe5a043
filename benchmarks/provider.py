"""A scripted provider on loopback. It keeps what it saw, to be checked once the clock stops."""

import asyncio
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from time import perf_counter

from aiohttp import web

from benchmarks.exchange import Exchange, Protocol, Stream, Timed
from gateway.demo.provider import on_loopback


@dataclass
class Visit:
    """One exchange, from the provider's side."""

    exchange: Exchange
    seen: bytes = b""
    events: Timed = field(default_factory=list)


class Provider:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.visits: dict[int, Visit] = {}

    def expect(self, exchanges: Iterable[Exchange]) -> None:
        self.visits = {exchange.ticket: Visit(exchange) for exchange in exchanges}

    def listening(self) -> AbstractAsyncContextManager[str]:
        app = web.Application(client_max_size=128 << 20)
        app.router.add_post("/{path:.*}", self._answer)
        return on_loopback(web.AppRunner(app, access_log=None, shutdown_timeout=1))

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        visit = self.visits[self.protocol.ticket_of(body)]
        visit.seen += body
        reply = visit.exchange.answer(body)
        if isinstance(reply, Stream):
            return await _drip(request, reply, visit)
        return web.Response(body=reply, content_type="application/json")


async def _drip(request: web.Request, reply: Stream, visit: Visit) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    # Real streams are out of step. In step, a proxy would handle many events on one wake-up.
    due = perf_counter() + reply.seconds_apart * (visit.exchange.ticket % 20) / 20
    for event in reply.events:
        await asyncio.sleep(due - perf_counter())
        visit.events.append((perf_counter(), event))
        await response.write(event)
        due += reply.seconds_apart
    await response.write_eof()
    return response
