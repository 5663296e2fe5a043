"""The gateway as one request handler: routing, refusing and recording."""

import asyncio
import logging
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from gateway.engine.observing import Observer
from gateway.engine.rules import Guard
from gateway.engine.teams import Teams
from gateway.errors import Refusal
from gateway.observe.audit import AuditLog
from gateway.observe.metrics import Metrics
from gateway.observe.record import REQUEST_ID_HEADER, Record
from gateway.observe.telemetry import spans_if_asked
from gateway.protocols.base import Protocol
from gateway.protocols.routes import dialect_for, protocol_for
from gateway.protocols.transfers import Transfer
from gateway.server import upstream
from gateway.server.clouds import CloudCredentials
from gateway.server.exchange import Exchange, Service
from gateway.server.exposure import refuse_web_pages
from gateway.server.failures import as_refusal, refusal_response
from gateway.server.identity import TokenCheck, without_session_prefix
from gateway.server.limits import Claim, Load
from gateway.server.proxy import proxy
from gateway.server.services import own_services
from gateway.server.settings import Settings
from gateway.server.transfers import transfer
from gateway.text.hosts import is_loopback
from gateway.vault.pieces import Unfinished
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_PROBES = ("/", "/healthz", "/readyz", "/metrics")
_WELCOME = (
    "This is an LLM egress gateway. Point an SDK's base URL here.\n"
    "To see requests in a browser, start it with --inspect.\n"
)

log = logging.getLogger("gateway")


class Gateway:
    def __init__(
        self, settings: Settings, teams: Teams, vault: Vault, audit: AuditLog, run_dir: Path | None
    ) -> None:
        """`run_dir` is a private folder that the workers share, if there are several."""
        self.settings = settings
        self.teams = teams
        self._observer = Observer()
        self.vault = vault
        self.audit = audit
        self.metrics = Metrics(run_dir)
        self._spans = spans_if_asked()
        self.client = upstream.new_client()
        self.clouds = CloudCredentials()
        self._token_check = TokenCheck(self.client)
        self.services: list[Service] = [*own_services()]
        self.load = Load()
        self._uploads = Unfinished(vault)
        self.is_draining = False
        self._local = is_loopback(settings.host)
        self._inspector = None
        if settings.inspector_key:
            from gateway.server.inspector import Inspector

            self._inspector = Inspector(settings, run_dir, vault, self.load, lambda: self.teams)
            self.services.insert(0, self._inspector)
        vault.on_loss = self._note_loss

    @property
    def guard(self) -> Guard:
        """Of the deployment's own policy."""
        return self.teams.default.whole

    async def start(self) -> None:
        if self._inspector:
            await self._inspector.start()

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        record = Record(http.headers.get("traceparent", ""))
        answer = await self._handle(http, record)
        if not answer.prepared:
            answer.headers[REQUEST_ID_HEADER] = record.request_id
        return answer

    async def _handle(self, http: web.BaseRequest, record: Record) -> web.StreamResponse:
        path, session = without_session_prefix(http.rel_url.raw_path)
        if path in _PROBES and http.method in ("GET", "HEAD"):
            return await self._probe(http, path)
        exchange = Exchange(
            http,
            path,
            session,
            self.teams,
            self.teams.default,
            self._observer,
            self.vault,
            self.client,
            self._local,
            record,
            self.clouds,
            self._uploads,
        )
        service = self._service_for(path)
        route = http.method, path, http.headers, exchange.guard.policy.json_routes
        protocol = service.dialect if service else protocol_for(*route)
        record.protocol = protocol.name if protocol else record.protocol
        if self.audit.backlog:
            response = _refuse(exchange, protocol, _unaudited())
            self.metrics.observe(record)
            return response
        if self._inspector:
            self._inspector.begin(exchange)
        is_inspecting = service is not None and service is self._inspector
        try:
            answer = await self._answer(exchange, service, protocol)
        except Exception as error:
            answer = _refuse(exchange, protocol, as_refusal(error))
        except asyncio.CancelledError:  # the client has left
            if not is_inspecting:
                self.audit.observe(record)
                self._observe(exchange)
            raise
        if is_inspecting and record.status < 400:  # its page polls, which would fill the log
            return answer
        if not self.audit.observe(record) and not answer.prepared:
            answer = _refuse(exchange, protocol, _unaudited())
        self._observe(exchange)
        if self.is_draining:
            answer.force_close()
        return answer

    def measure(self) -> None:
        """Gauges are set now and then, and not by each request."""
        self.metrics.in_flight.set(self.load.requests)
        self.metrics.buffered.set(self.load.buffered)
        self.metrics.sessions.set(len(self.vault))
        self.metrics.unaudited.set(len(self.audit.backlog))

    async def close(self) -> None:
        for service in self.services:
            await service.close()
        self.clouds.close()
        self._token_check.close()
        await self.client.close()
        self.audit.close()
        if self._spans:
            await self._spans.close()

    async def _answer(
        self, exchange: Exchange, service: Service | None, protocol: Protocol | None
    ) -> web.StreamResponse:
        http, path, limits = exchange.http, exchange.path, exchange.guard.policy.limits
        if self._local:
            refuse_web_pages(http)
        if http.headers.get("upgrade", "").lower() == "websocket":
            raise Refusal("unsupported_endpoint", "WebSockets are not inspected. Use HTTP.", 426)
        with Claim(self.load, limits) as claim:
            if http.content.is_eof():
                claim.add(http.content.total_bytes)
            elif (announced := http.content_length or 0) <= limits.body_bytes:
                claim.expect(announced)
            await self._token_check.run(http, exchange.guard.policy)
            if service:
                return await service.handle(exchange)
            if protocol is None or "/." in path or "%2e" in path.lower():
                raise _unsupported()
            if isinstance(protocol, Transfer):
                return await transfer(exchange, protocol)
            return await proxy(exchange, protocol)

    def _service_for(self, path: str) -> Service | None:
        for service in self.services:
            if path.startswith(service.prefix):
                return service
        return None

    def _observe(self, exchange: Exchange) -> None:
        self.metrics.observe(exchange.record)
        if self._spans:
            self._spans.observe(exchange.record)
        if self._inspector:
            self._inspector.observe(exchange)

    def _note_loss(self, records: int) -> None:
        log.warning("The vault's store had lost %d records. They are stored again.", records)
        self.metrics.recovered.inc(records)

    async def _probe(self, http: web.BaseRequest, path: str) -> web.Response:
        if path == "/":
            if self._inspector:
                return web.Response(status=302, headers={"location": self._inspector.prefix})
            return web.Response(text=_WELCOME)
        if path == "/metrics":
            try:
                if self._local:
                    refuse_web_pages(http)
            except Refusal as refusal:
                return web.Response(status=refusal.status, text=f"{refusal.message}\n")
            self.measure()
            return web.Response(
                body=self.metrics.exposition(), headers={"content-type": CONTENT_TYPE_LATEST}
            )
        if path == "/readyz" and (reason := await self._why_not_ready()):
            return web.Response(status=503, text=f"{reason}\n")
        return web.Response(text="ok\n")

    async def _why_not_ready(self) -> str | None:
        if self.is_draining:
            return "the gateway is stopping"
        if self.audit.backlog:
            return "the audit log cannot be written"
        try:
            await self.vault.check()
        except StoreError as error:
            return f"the vault is unavailable: {error}"
        return None


def _refuse(exchange: Exchange, protocol: Protocol | None, refusal: Refusal) -> web.Response:
    dialect = protocol or dialect_for(exchange.path, exchange.http.headers)
    response = refusal_response(exchange.record.refused(refusal), dialect)
    exchange.record.status = response.status
    return response


def _unaudited() -> Refusal:
    message = "The gateway cannot write its audit log, so it passes nothing on. Try again."
    return Refusal("audit_unavailable", message)


def _unsupported() -> Refusal:
    return Refusal(
        "unsupported_endpoint",
        "The gateway does not inspect this method and path, so it does not pass them on. Check"
        " the base URL; another route of plain JSON can be named in the policy's `json_routes`.",
    )
