"""What every handler is given: one request, and the gateway as it stood when the request came."""

import asyncio
import time
from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeVar

import aiohttp
from aiohttp import web
from msgspec import Struct

from gateway.core.context import Scope
from gateway.engine.rules import Guard
from gateway.inbound.reply import ReplyGuard
from gateway.observe.record import Record
from gateway.protocols import base
from gateway.server import approval, owners
from gateway.server.identity import Identity, identify
from gateway.vault.vault import Vault
from gateway.workflow.state import State

P = ParamSpec("P")
T = TypeVar("T")

_BYTES_ON_LOOP = 128 << 10
_PDF_IN_BASE64 = b"JVBER"


class Exchange(Struct):
    http: web.BaseRequest
    path: str
    """Without the `/s/{id}` prefix, and still percent-encoded."""
    session_in_path: str | None
    guard: Guard
    vault: Vault
    client: aiohttp.ClientSession
    local: bool
    record: Record

    def identify(self, node: str | None = None) -> Identity:
        policy = self.guard.policy
        return identify(self.http, policy, self.session_in_path, node, local=self.local)

    async def open_scope(self, identity: Identity) -> Scope:
        session = await self.vault.session(identity.caller, identity.session)
        record = self.record
        record.caller = identity.client_name or self.vault.pseudonym(identity.caller)
        record.session = session.id[:6].hex()
        if identity.node in (self.guard.policy.nodes or ()):
            record.node = identity.node or ""
        scope = self.guard.scope(session, record.tally, identity.node)
        scope.read_state = State(scope.policy, scope.scanner, session, identity.node).fill
        return scope

    async def work_on(
        self, raw: bytes | None, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a step of the guard, off the event loop if it would keep other streams waiting.

        `raw` is what it works on, or None if there is no telling how much that is.
        """
        started = time.perf_counter()
        try:
            is_heavy = raw is None or len(raw) > _BYTES_ON_LOOP or _PDF_IN_BASE64 in raw
            if is_heavy or self.guard.scanner.names:
                return await asyncio.to_thread(step, *args, **kwargs)
            return step(*args, **kwargs)
        finally:
            self.record.overhead += time.perf_counter() - started

    async def commit(self, scope: Scope) -> None:
        if scope.session.unsaved or scope.session.due:
            started = time.perf_counter()
            await self.vault.commit(scope.session)
            self.record.overhead += time.perf_counter() - started

    async def settle(self, reply: ReplyGuard) -> None:
        """What must be done before anything that the reply guard let through is delivered."""
        scope, questions = reply.scope, []
        for decision in reply.decisions:
            if decision.approvals:
                about = scope, self.guard.cache, self.identify(), decision
                questions.append((decision, await self.work_on(None, approval.question, *about)))
        await self.commit(scope)
        if scope.stored_ids_made:
            await owners.claim(self.vault, scope, self.record.caller)
        if questions:
            await approval.require(self.client, scope.policy, questions, reply.decisions)


class Service(Protocol):
    """Routes that the gateway answers itself, all under one prefix."""

    prefix: str
    dialect: base.Protocol
    """Names the service in metrics, and shapes its refusals."""

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        """Sets `exchange.record.status`, unless it raises."""

    async def close(self) -> None: ...
