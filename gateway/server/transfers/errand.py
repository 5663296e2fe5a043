"""One client's request on these routes, and the trips to the provider that it takes."""

import asyncio
from contextlib import ExitStack
from typing import NamedTuple
from urllib.parse import parse_qsl

import aiohttp
from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.last_check import Cleared, unprotected
from gateway.engine.envelope import Headers
from gateway.engine.forms import Written
from gateway.engine.observing import WatchedTrip
from gateway.engine.retrieval import Index
from gateway.engine.spool import Parcel, Spool
from gateway.engine.trip import Trip
from gateway.protocols.base import Notes, Request
from gateway.protocols.storage import Storage
from gateway.protocols.transfers import Transfer
from gateway.server import owners, upstream
from gateway.server.exchange import Exchange
from gateway.server.identity import Identity
from gateway.server.index import align, open_index
from gateway.server.outgoing import forwarded_headers
from gateway.server.watch import Watch


class Body(NamedTuple):
    written: Written | None = None
    """None if the request has no body."""
    as_sent: bytes = b""
    """What goes where the policy only observes."""
    parcel: Parcel | None = None
    is_form: bool = False
    upload_id: str = ""
    """Of the batch that it holds."""


class Errand:
    context: Context
    trip: Trip
    """The latest. There is none where the policy only observes."""

    def __init__(
        self, exchange: Exchange, protocol: Transfer, identity: Identity, spools: ExitStack
    ) -> None:
        self.exchange = exchange
        self.protocol = protocol
        self.identity = identity
        self.spools = spools
        self.policy = exchange.guard.policy
        self.only_observes = exchange.rollout.only_observes
        self.watch: Watch | None = None
        self.index: Index | None = None

    async def open(self) -> None:
        exchange = self.exchange
        if self.only_observes or exchange.rollout.observed:
            self.watch = Watch(exchange, self.identity)
        if self.watch and self.only_observes:
            exchange.note_caller(self.identity)
            self.context = self.watch.context
            return
        self.context = await exchange.open_context(self.identity)
        self.index = await open_index(exchange, self.identity, self.protocol)

    def new_spool(self) -> Spool:
        return self.spools.enter_context(Spool())

    async def ask(
        self, body: Body, query: str | None = None, headers: Headers | None = None
    ) -> aiohttp.ClientResponse:
        """Without a `query` or `headers`, those of the client's request go."""
        exchange = self.exchange
        request, cleared = await self.clear(body, query, headers)
        exchange.record.sent = b"" if body.is_form or body.parcel else cleared.body
        about = exchange.client, exchange.clouds, self.policy, self.protocol, exchange.http, request
        seen_by = [self.context, *([self.watch.context] if self.watch else [])]
        exchange.note_upstream(self.protocol, self.protocol.model_of(request), *seen_by)
        async with self.patience():
            answer = await upstream.send(*about, cleared, parcel=body.parcel)
        exchange.record.upstream_status = answer.status
        return answer

    async def clear(
        self, body: Body, query: str | None = None, headers: Headers | None = None
    ) -> tuple[Request, Cleared]:
        """Protect a request, check whose the ids in it are, and store what its tokens need."""
        exchange, http, written = self.exchange, self.exchange.http, body.written
        query = http.rel_url.raw_query_string if query is None else query
        headers = forwarded_headers(http) if headers is None else headers
        protocol = self.protocol.for_forms if body.is_form else self.protocol
        parameters = parse_qsl(query, keep_blank_values=True)
        request = Request(http.method, exchange.path, parameters, written.value if written else {})
        if watch := self.watch:
            seen = request if self.only_observes else replace(request, notes=Notes())
            about = exchange.rollout.whole, watch.context, protocol, seen, written, query, headers
            await watch.follow(None, lambda: WatchedTrip(*about))
            if (body.is_form or body.parcel) and exchange.record.observation:
                exchange.record.observation.would_send = b""  # only JSON can be shown
        if self.only_observes:
            if self.policy.clients and watch and watch.failure:  # its ids were not all seen
                raise watch.failure
            headers += (
                ("content-encoding", e) for e in http.headers.getall("content-encoding", ())
            )
            cleared = unprotected(self.context, body.as_sent, exchange.path, query, headers)
        else:
            if written and written.content_type:
                headers = [header for header in headers if header[0].lower() != "content-type"]
                headers.append(("Content-Type", written.content_type))
            if self.index:
                await align(exchange, self.index, self.context, protocol, lambda: request.body)
            self.trip = await exchange.work_on(
                None, Trip, exchange.guard, self.context, protocol, request, written, query, headers
            )
            cleared = self.trip.cleared
        await self.check_owners(request.notes)
        if not self.only_observes:
            # The provider keeps the tokens, and no client will send their values again.
            exchange.is_durable = isinstance(protocol, Storage) and written is not None
            await exchange.commit(self.context)
            exchange.is_durable = False
        return request, cleared

    async def check_owners(self, notes: Notes) -> None:
        await owners.check(self.exchange.vault, notes, self.policy, self.exchange.record.caller)

    def patience(self) -> asyncio.Timeout:
        return asyncio.timeout(self.policy.limits.upstream_seconds)
