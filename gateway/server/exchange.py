"""What every handler is given: one request, and the gateway as it stood when the request came."""

import time
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, Protocol, TypeVar

import aiohttp
from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from gateway.core.context import Context
from gateway.engine.observing import Observer
from gateway.engine.rules import Guard
from gateway.engine.teams import Rollout, Teams
from gateway.inbound.reply import ReplyGuard
from gateway.observe.model_names import safe_model
from gateway.observe.record import REQUEST_ID_HEADER, Record
from gateway.protocols import base
from gateway.server import approval, owners
from gateway.server.clouds import CloudCredentials
from gateway.server.identity import Identity, identify
from gateway.server.limits import work, working_for
from gateway.server.providers import choose
from gateway.vault.pieces import Unfinished
from gateway.vault.session import Session
from gateway.vault.vault import Vault

P = ParamSpec("P")
T = TypeVar("T")


class Exchange(Struct):
    http: web.BaseRequest
    path: str
    """Without the `/s/{id}` prefix, and still percent-encoded."""
    session_in_path: str | None
    teams: Teams
    rollout: Rollout
    """The deployment's, and once the caller is identified, that client's."""
    observer: Observer
    vault: Vault
    client: aiohttp.ClientSession
    local: bool
    record: Record
    clouds: CloudCredentials
    uploads: Unfinished
    identity: Identity | None = None
    is_durable: bool = False
    """Whether commits wait for the disk, because no client will send these values again."""
    is_durable_if_stored: bool = False
    """The request taught a value, or continues a history that only the provider has."""

    @property
    def guard(self) -> Guard:
        return self.rollout.enforced

    def identify(self, node: str | None = None) -> Identity:
        policy = self.guard.policy
        return self.act_as(
            identify(self.http, policy, self.session_in_path, node, local=self.local)
        )

    def act_as(self, identity: Identity) -> Identity:
        working_for(identity.caller)
        self.identity = identity
        self.record.client = identity.client_name or ""
        self.rollout = self.teams.of(identity.client_name)
        return identity

    async def open_context(self, identity: Identity, mcp_server: str | None = None) -> Context:
        session = await self.vault.session(identity.caller, identity.session)
        self.note_caller(identity)
        context = self.guard.context(session, self.record.tally, identity.node, mcp_server)
        if self.rollout.observed:  # no name that is recorded may hold an observed value either
            who = identity.caller, identity.session, identity.node, mcp_server
            return replace(context, observer=self.observer.context(self.rollout, *who)[0])
        return context

    def note_caller(self, identity: Identity) -> None:
        record = self.record
        record.caller = identity.client_name or self.vault.pseudonym(identity.caller)
        record.session = self.vault.session_id(identity.caller, identity.session)[:6].hex()
        if identity.node in (self.guard.policy.nodes or ()):
            record.node = identity.node or ""

    def note_upstream(self, protocol: base.Protocol, model: str, *contexts: Context) -> None:
        """The contexts know the values that the model's name must not hold."""
        self.record.model = safe_model(model, *contexts)
        self.record.upstream = choose(self.guard.policy, protocol, model).host

    async def begin_stream(self, response: web.StreamResponse) -> None:
        self.record.streamed = True
        response.headers[REQUEST_ID_HEADER] = self.record.request_id
        await response.prepare(self.http)

    async def work_on(
        self, raw: bytes | None, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a step of the guard, within the request's limits and without holding up others.

        `raw` is what it works on, or None if there is no telling how much that is.
        """
        started = time.perf_counter()
        try:
            return await work(partial(step, *args, **kwargs), None if raw is None else len(raw))
        finally:
            self.record.overhead += time.perf_counter() - started

    def timed(self, step: Callable[[], T]) -> T:
        """Run a step that is too short to be worth scheduling."""
        started = time.perf_counter()
        try:
            return step()
        finally:
            self.record.overhead += time.perf_counter() - started

    async def commit(self, context: Context) -> None:
        if (session := stored(context)).unsaved or session.due or self.is_durable:
            started = time.perf_counter()
            self.is_durable_if_stored |= any(record[0] == "value" for record in session.unsaved)
            await self.vault.commit(session, durable=self.is_durable)
            self.record.overhead += time.perf_counter() - started

    def has_unsaved(self, context: Context) -> bool:
        return bool(stored(context).unsaved)

    async def settle(self, reply: ReplyGuard, notes: base.Notes | None = None) -> None:
        """What must be done before anything that the reply guard let through is delivered."""
        context, questions = reply.context, []
        for call in reply.decisions:
            if call.decision.approvals:
                about = context, self.identify(), call
                questions.append((call, await self.work_on(None, approval.question, *about)))
        if notes and notes.ids_made:
            self.is_durable |= self.is_durable_if_stored
            await owners.claim(
                self.vault, notes, context.policy, stored(context).expiry(), self.record.caller
            )
        await self.commit(context)
        if questions:
            await approval.require(self.client, context.policy, questions, reply.decisions)


def stored(context: Context) -> Session:
    """The vault's side of a session, which the core does not see."""
    assert isinstance(context.session, Session)
    return context.session


class Service(Protocol):
    """Routes that the gateway answers itself, all under one prefix."""

    prefix: str
    dialect: base.Protocol
    """Names the service in metrics, and shapes its refusals."""

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        """Sets `exchange.record.status`, unless it raises."""

    async def close(self) -> None: ...
