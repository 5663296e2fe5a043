"""The routes that are not a provider's."""

from gateway.server.exchange import Service


def own_services() -> list[Service]:
    return []
