"""The gateway as one request handler: routing, refusing and recording."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from gateway.errors import Refusal
from gateway.guard.rules import Guard
from gateway.observe.audit import AuditLog
from gateway.observe.metrics import Metrics
from gateway.observe.record import Record
from gateway.protocols.routes import dialect_for, protocol_for
from gateway.server import upstream
from gateway.server.exchange import Exchange, Service
from gateway.server.failures import as_refusal, refusal_response
from gateway.server.identity import refuse_web_pages, without_session_prefix
from gateway.server.proxy import proxy
from gateway.server.services import own_services
from gateway.server.settings import Settings, is_loopback
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_PROBES = ("/healthz", "/readyz", "/metrics")


class Gateway:
    def __init__(self, settings: Settings, guard: Guard, vault: Vault, audit: AuditLog) -> None:
        self.settings = settings
        self.guard = guard
        self.vault = vault
        self.audit = audit
        self.metrics = Metrics()
        self.client = upstream.new_client()
        self.services: list[Service] = [*own_services()]
        self._local = is_loopback(settings.host)

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        path, session = without_session_prefix(http.rel_url.raw_path)
        if path in _PROBES and http.method in ("GET", "HEAD"):
            return await self._probe(path)
        record = Record()
        exchange = Exchange(
            http, path, session, self.guard, self.vault, self.client, self._local, record
        )
        protocol = protocol_for(http.method, path, http.headers)
        try:
            if self._local:
                refuse_web_pages(http)
            if http.headers.get("upgrade", "").lower() == "websocket":
                raise Refusal(
                    "unsupported_endpoint", "WebSockets are not inspected. Use HTTP.", 426
                )
            if service := next((s for s in self.services if path.startswith(s.prefix)), None):
                protocol = service.dialect
                record.protocol = protocol.name
                return await service.handle(exchange)
            if protocol is None or "/." in path or "%2e" in path.lower():
                raise _unsupported()
            record.protocol = protocol.name
            return await proxy(exchange, protocol)
        except Exception as error:
            refusal = as_refusal(error)
            response = refusal_response(refusal, protocol or dialect_for(path, http.headers))
            record.status, record.code = response.status, refusal.code
            return response
        finally:
            self.metrics.observe(record)
            self.audit.observe(record)

    async def close(self) -> None:
        for service in self.services:
            await service.close()
        await self.client.close()
        await self.vault.store.close()
        self.audit.close()

    async def _probe(self, path: str) -> web.Response:
        if path == "/metrics":
            return web.Response(
                body=self.metrics.exposition(), headers={"content-type": CONTENT_TYPE_LATEST}
            )
        if path == "/readyz":
            try:
                await self.vault.store.check()
            except StoreError:
                return web.Response(status=503, text="the vault is unavailable\n")
        return web.Response(text="ok\n")


def _unsupported() -> Refusal:
    return Refusal(
        "unsupported_endpoint",
        "The gateway does not inspect this method and path, so it does not pass them on. Check"
        " the base URL; for other endpoints, call the provider with nothing sensitive.",
    )
