"""The route of MCP servers: Streamable HTTP towards the client, and HTTP or stdio beyond."""

import asyncio
from typing import Any
from urllib.parse import unquote, urlsplit

from aiohttp import web

from gateway.errors import Refusal
from gateway.mcp import http
from gateway.mcp.messages import Dialect
from gateway.mcp.relay import Relay
from gateway.mcp.stdio import StdioServers
from gateway.protocols.base import Protocol
from gateway.server import upstream
from gateway.server.exchange import Exchange
from gateway.server.exposure import check_origin


class McpRoute:
    prefix = "/mcp/"
    dialect: Protocol = Dialect()

    def __init__(self) -> None:
        self._stdio = StdioServers()
        self._listening: set[asyncio.Task[Any]] = set()

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        """Identify, bind, send, protect."""
        policy = exchange.guard.policy
        check_origin(exchange.http, policy)
        identity = exchange.identify()
        name = unquote(exchange.path.removeprefix(self.prefix).removesuffix("/"))
        if (server := policy.mcp_servers.get(name)) is None:
            raise Refusal("not_found", "The policy's `mcp_servers` has no server of this name.")
        if exchange.http.method not in ("POST", "GET", "DELETE"):
            raise Refusal("unsupported_endpoint", "MCP uses POST, GET and DELETE.", 405)
        relay = Relay(exchange, identity, await exchange.open_context(identity, name))
        outbound = await relay.outbound()
        if outbound.method == "POST" and not outbound.messages:
            return await relay.deliver(http.Answer(202))
        exchange.record.upstream = urlsplit(server.url or "").hostname or ""
        send = http.send if server.url else self._stdio.send
        if (task := asyncio.current_task()) and relay.only_listens:
            self._listening.add(task)
        try:
            async with (
                asyncio.timeout(policy.limits.upstream_seconds) as deadline,
                send(exchange, relay.guard, outbound) as answer,
            ):
                deadline.reschedule(None)
                return await relay.deliver(answer)
        except TimeoutError as error:
            raise upstream.failed(error) from None
        finally:
            self._listening.discard(task)

    def stop_listening(self) -> None:
        """Streams that wait for news never end by themselves. Their clients open them again."""
        for task in self._listening:
            task.cancel()

    async def close(self) -> None:
        await self._stdio.close()
