"""All of a request that the provider will get (body, query and headers), protected together."""

from functools import lru_cache
from operator import itemgetter
from urllib.parse import unquote, urlencode

from aiohttp import web
from msgspec import Struct

from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.protect import protect
from gateway.core.values import looks_common
from gateway.errors import Refusal
from gateway.protocols.base import Protocol, Request
from gateway.server.body import parse_body
from gateway.server.identity import KEY_HEADERS, KEY_PARAMETER
from gateway.text.exact_json import Json, utf8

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
# Ids and credentials that the provider issued, or that are meant for it.
_OPAQUE_HEADERS = frozenset(
    "openai-organization openai-project chatgpt-account-id x-codex-turn-state content-type"
    " anthropic-version ocp-apim-subscription-key x-goog-user-project"
    " x-stainless-runtime-version x-stainless-package-version".split()
)
_name_of, _value_of = itemgetter(0), itemgetter(1)
_BETWEEN = "\n\0\n"
_OPAQUE_PARAMETERS = frozenset({KEY_PARAMETER, "api-version", "alt", "beta", "client_version"})


class Outgoing(Struct, frozen=True):
    request: Request
    """As it came."""
    query: str
    headers: list[tuple[str, str]]
    """Without the key, which depends on the upstream."""
    body: bytes
    sent: dict[str, Json]
    """`body`, parsed."""


def protect_request(
    scope: Scope, cache: PartCache, protocol: Protocol, http: web.BaseRequest, path: str, raw: bytes
) -> Outgoing:
    document = parse_body(raw) if raw and not raw.isspace() else None
    if document and not isinstance(document.value, dict):
        raise Refusal("unscannable_content", "The body must be a JSON object.")
    query = http.rel_url.raw_query_string
    parameters = list(http.query.items()) if query else []
    request = Request(http.method, path, parameters, document.value if document else {})
    if query and any(name in protocol.own_parameters for name, _ in parameters):
        parameters = [pair for pair in parameters if pair[0] not in protocol.own_parameters]
        query = urlencode(parameters)
    opaque: list[tuple[str, str]] = []
    scanned: list[tuple[str, str]] = []
    for header in http.headers.items():
        name = header[0].lower()
        if name not in _NOT_FORWARDED:
            (opaque if name in _OPAQUE_HEADERS else scanned).append(header)
    # As two texts and not thirty, since a request id makes them new each time.
    envelope: Json = {
        "path": _scanned_steps(path),
        "header_names": _BETWEEN.join(map(_name_of, scanned)),
        "header_values": _BETWEEN.join(map(_value_of, scanned)),
        "query": [{name: value} for name, value in parameters if name not in _OPAQUE_PARAMETERS],
    }
    protocol.before(scope, request)
    protected, shown = protect(scope, cache, protocol.layout, request.body, envelope)
    if shown is not envelope:
        if shown["path"] != envelope["path"]:
            raise Refusal(
                "unscannable_content", "The URL's path holds a sensitive value. Remove it."
            )
        scanned = _as_shown(scanned, shown)
        if shown["query"] != envelope["query"]:
            kept = [pair for pair in parameters if pair[0] in _OPAQUE_PARAMETERS]
            pairs = kept + [pair for parameter in shown["query"] for pair in parameter.items()]
            query = urlencode([(utf8(name), utf8(value)) for name, value in pairs])
    if document is None:
        return Outgoing(request, query, opaque + scanned, raw, {})
    sent = protocol.after(scope, request, protected)
    return Outgoing(request, query, opaque + scanned, document.write(sent), sent)


@lru_cache(maxsize=256)
def _scanned_steps(path: str) -> list[str]:
    """A customer called Chat must not make the route unusable."""
    return [step for step in unquote(path).split("/") if not looks_common(step)]


def _as_shown(headers: list[tuple[str, str]], shown: Json) -> list[tuple[str, str]]:
    """A stand-in is no valid header name, so a header whose name held a value is left out."""
    names, values = shown["header_names"].split(_BETWEEN), shown["header_values"].split(_BETWEEN)
    if headers and not len(headers) == len(names) == len(values):
        raise Refusal("unscannable_content", "A sensitive value runs across headers. Remove it.")
    triples = zip(headers, names, values, strict=False)
    return [(name, value) for (name, _), shown_name, value in triples if name == shown_name]
