"""From an HTTP request to the engine's, without the headers that are never forwarded."""

from aiohttp import web
from multidict import CIMultiDictProxy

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
    # These would have the provider serve another method or path than the one that was inspected.
    "x-http-method-override x-http-method x-method-override x-original-url x-rewrite-url".split(),
)


def passed_on(headers: CIMultiDictProxy[str], but: frozenset[str]) -> list[tuple[str, str]]:
    """Those that `Connection` names are for one hop too."""
    named = ",".join(headers.getall("connection", ())).lower().split(",")
    own = {name.strip() for name in named}
    return [pair for pair in headers.items() if (n := pair[0].lower()) not in but and n not in own]


def start_trip(
    guard: Guard, context: Context, protocol: Protocol, http: web.BaseRequest, path: str, raw: bytes
) -> Trip:
    document = parse_body(raw) if raw and not raw.isspace() else None
    if document and not isinstance(document.value, dict):
        raise Refusal("unscannable_content", "The body must be a JSON object.")
    query = http.rel_url.raw_query_string
    parameters = list(http.query.items()) if query else []
    request = Request(http.method, path, parameters, document.value if document else {})
    headers = passed_on(http.headers, _NOT_FORWARDED)
    return Trip(guard, context, protocol, request, document, query, headers)
