"""From an HTTP request to the engine's, without the headers that are never forwarded."""

from aiohttp import web

from gateway.core.context import Context
from gateway.engine.rules import Guard
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.protocols.base import Protocol, Request
from gateway.server.body import parse_body
from gateway.server.identity import KEY_HEADERS

HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer"
    " transfer-encoding upgrade content-length content-encoding".split()
)
_NOT_FORWARDED = HOP_BY_HOP.union(
    KEY_HEADERS,
    "host expect accept-encoding cookie origin referer forwarded via x-real-ip x-forwarded-for"
    " x-forwarded-host x-forwarded-proto x-forwarded-port content-md5 content-digest"
    " x-gateway-session x-gateway-node".split(),
)


def start_trip(
    guard: Guard, context: Context, protocol: Protocol, http: web.BaseRequest, path: str, raw: bytes
) -> Trip:
    document = parse_body(raw) if raw and not raw.isspace() else None
    if document and not isinstance(document.value, dict):
        raise Refusal("unscannable_content", "The body must be a JSON object.")
    query = http.rel_url.raw_query_string
    parameters = list(http.query.items()) if query else []
    request = Request(http.method, path, parameters, document.value if document else {})
    headers = [header for header in http.headers.items() if header[0].lower() not in _NOT_FORWARDED]
    return Trip(guard, context, protocol, request, document, query, headers)
