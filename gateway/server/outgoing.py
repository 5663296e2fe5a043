"""Between HTTP and the engine: a request's trip, and the headers that never pass either way."""

from typing import TypeVar

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy

from gateway.core.context import Context
from gateway.engine.rules import Guard
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.policy.model import Limits
from gateway.protocols.base import Protocol, Request
from gateway.server.body import parse_body, read_up_to
from gateway.server.identity import KEY_HEADERS

T = TypeVar("T", bound=Trip)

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
    # Parts of an AWS signature, which was made for the gateway's host and for other bytes.
    "x-amz-date x-amz-security-token x-amz-content-sha256".split(),
)


# Besides those of one hop: what would lead the client past the gateway, or describes other bytes.
_NOT_RELAYED = HOP_BY_HOP.union(
    "location alt-svc set-cookie strict-transport-security etag content-md5 content-digest"
    " access-control-allow-origin access-control-allow-credentials".split()
)


def passed_on(headers: CIMultiDictProxy[str], but: frozenset[str]) -> list[tuple[str, str]]:
    """Those that `Connection` names are for one hop too."""
    named = ",".join(headers.getall("connection", ())).lower().split(",")
    own = {name.strip() for name in named}
    return [pair for pair in headers.items() if (n := pair[0].lower()) not in but and n not in own]


def forwarded_headers(http: web.BaseRequest) -> list[tuple[str, str]]:
    return passed_on(http.headers, _NOT_FORWARDED)


def relayed_headers(answer: aiohttp.ClientResponse) -> CIMultiDict[str]:
    if 300 <= answer.status < 400:
        # An SDK that followed it would send the raw request straight to the provider.
        raise Refusal(
            "upstream_failed", "The upstream redirects. Give its final URL as `upstream`."
        )
    return CIMultiDict(passed_on(answer.headers, _NOT_RELAYED))


async def read_whole(answer: aiohttp.ClientResponse, limits: Limits) -> bytes:
    raw = await read_up_to(answer.content, limits.held_bytes)
    if raw is None:
        raise Refusal("upstream_failed", "The reply is too large to inspect (limits.held_bytes).")
    return raw


def start_trip(
    kind: type[T],
    guard: Guard,
    context: Context,
    protocol: Protocol,
    http: web.BaseRequest,
    path: str,
    raw: bytes,
) -> T:
    document = parse_body(raw) if raw and not raw.isspace() else None
    if document and not isinstance(document.value, dict):
        raise Refusal("unscannable_content", "The body must be a JSON object.")
    query = http.rel_url.raw_query_string
    parameters = list(http.query.items()) if query else []
    request = Request(http.method, path, parameters, document.value if document else {})
    return kind(guard, context, protocol, request, document, query, forwarded_headers(http))
