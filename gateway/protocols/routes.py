"""Every route that is inspected. There is no route for the rest."""

from collections.abc import Mapping
from functools import lru_cache

from gateway.protocols import chat
from gateway.protocols.base import MODELS, Protocol, route

_ROUTES = [*chat.ROUTES, route("GET", r"/models(?:/[\w.:@/-]+)?", MODELS)]


def protocol_for(method: str, path: str, headers: Mapping[str, str]) -> Protocol | None:
    return _routed(method, path)


def dialect_for(path: str, headers: Mapping[str, str]) -> Protocol:
    """Whose error shape a request gets when no route takes it."""
    return MODELS


@lru_cache(maxsize=256)
def _routed(method: str, path: str) -> Protocol | None:
    return next((r.protocol for r in _ROUTES if r.method == method and r.ending.search(path)), None)
