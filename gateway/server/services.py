"""The routes that are not a provider's."""

from gateway.mcp.route import McpRoute
from gateway.server.exchange import Service
from gateway.server.sessions import SessionApi


def own_services() -> list[Service]:
    return [
        SessionApi(),
        McpRoute(),
    ]
