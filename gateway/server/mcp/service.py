"""The route of MCP servers."""

import asyncio
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from gateway.errors import Refusal
from gateway.protocols import base, mcp
from gateway.server import upstream
from gateway.server.exchange import Exchange
from gateway.server.exposure import check_origin
from gateway.server.mcp.relay import Relay
from gateway.server.mcp.stdio import Children
from gateway.server.mcp.transport import Answer, Outbound, over_http


class McpService:
    prefix = "/mcp/"
    dialect: base.Protocol = mcp.MCP

    def __init__(self) -> None:
        self._children = Children()
        self._listening: set[asyncio.Task[Any]] = set()

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        """Identify, bind, send, protect."""
        check_origin(exchange.http, exchange.guard.policy)
        identity, policy = exchange.identify(), exchange.guard.policy
        name = unquote(exchange.path.removeprefix(self.prefix).removesuffix("/"))
        if (server := policy.mcp_servers.get(name)) is None:
            raise Refusal("not_found", "The policy's `mcp_servers` has no server of this name.")
        if exchange.http.method not in ("POST", "GET", "DELETE"):
            raise Refusal("unsupported_endpoint", "MCP uses POST, GET and DELETE.", 405)
        exchange.is_durable = True
        relay = Relay(exchange, identity, name)
        link = await relay.link()
        outbound = await relay.outbound(link)
        if outbound.method == "POST" and not outbound.messages:
            return await relay.deliver(Answer(202))
        sending = (
            over_http(exchange, server, outbound)
            if server.url
            else self._children.send(exchange, link, outbound)
        )
        task = asyncio.current_task()
        if task and _only_listens(outbound):
            self._listening.add(task)
        try:
            async with asyncio.timeout(policy.limits.upstream_seconds) as limit, sending as answer:
                limit.reschedule(None)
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
        await self._children.close()


def _only_listens(outbound: Outbound) -> bool:
    methods = list(map(mcp.method_of, outbound.messages))
    return outbound.method == "GET" or methods == ["subscriptions/listen"]
