"""The routes that are not a provider's."""

from gateway.server.exchange import Service
from gateway.server.mcp.service import McpService
from gateway.server.sessions import SessionApi


def own_services() -> list[Service]:
    return [
        SessionApi(),
        McpService(),
    ]
