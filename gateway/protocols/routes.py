"""Every route that is inspected. There is no route for the rest."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from urllib.parse import unquote

from gateway.core.cut import Layout
from gateway.errors import Refusal
from gateway.outbound.json_shapes import SETTINGS
from gateway.protocols import (
    bedrock,
    chat,
    completions,
    embeddings,
    gemini,
    media,
    messages,
    moderations,
    plain,
    responses,
    storage,
)
from gateway.protocols.base import Protocol, Request, Route, route
from gateway.text.exact_json import Json


class _Models(Protocol):
    """Every vendor lists its models at the same path, each in its own dialect."""

    name = "models"
    layout = Layout(name, {})
    reply_shape = SETTINGS

    def __init__(self, dialect: Protocol) -> None:
        self._dialect = dialect
        self.official_url = dialect.official_url
        self.key_header = dialect.key_header

    def model_of(self, request: Request) -> str:
        return unquote(request.path.partition("/models/")[2])

    def error_body(self, refusal: Refusal) -> Json:
        return self._dialect.error_body(refusal)


_OPENAI, _ANTHROPIC, _GOOGLE = map(_Models, (Protocol(), messages.MESSAGES, gemini.GEMINI))
_AMAZON = _Models(bedrock.CONVERSE)
_ROUTES = [
    *chat.ROUTES,
    *responses.ROUTES,
    *messages.ROUTES,
    *gemini.ROUTES,
    *bedrock.ROUTES,
    *completions.ROUTES,
    *embeddings.ROUTES,
    *moderations.ROUTES,
    route("GET", r"/models(?:/[\w.:@/-]+)?", _OPENAI),
]
# These go where the vendor's other requests go. Each vendor has its own at much the same paths.
_BESIDE: dict[Protocol, list[Route]] = {
    _OPENAI: [*media.ROUTES, *plain.ROUTES, *storage.OF_OPENAI],
    _ANTHROPIC: [*plain.ROUTES, *storage.OF_ANTHROPIC],
    _GOOGLE: storage.OF_GEMINI,
    _AMAZON: [],
}
_NAMED = {dialect: plain.Named(dialect) for dialect in _BESIDE}
ROUTE_WORDS = frozenset(
    re.findall(r"[a-z_]{3,}", " ".join(r.ending.pattern for r in chain(_ROUTES, *_BESIDE.values())))
    + "v1 v1beta v1beta1 api openai deployments projects locations publishers google".split()
    + "converse-stream invoke-with-response-stream count-tokens".split()
)
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|\Z)")
_GEMINI_PATH = re.compile(
    r"\A/v1(?:alpha|beta)\d*/(?!openai/)|/cachedContents\b|/upload/v\d"
    r"|/models/[^/]+:[a-z]+[A-Z]\w+\Z"
)
_BEDROCK_PATH = re.compile(r"/(?:model/|guardrail|async-invoke)")
_ANTHROPIC_PATH = re.compile(r"/v1/(?:messages|complete)(?:/|\Z)")


def protocol_for(
    method: str, path: str, headers: Mapping[str, str], json_routes: Sequence[str] = ()
) -> Protocol | None:
    """`json_routes` are the other paths that the policy names."""
    protocol = _routed(method, path)
    if protocol is None and not _DOT_SEGMENT.search(unquote(path)):
        dialect = dialect_for(path, headers)
        named = _NAMED[dialect] if plain.is_named(method, path, json_routes) else None
        return _first(_BESIDE[dialect], method, path) or named
    if protocol is _OPENAI:
        return dialect_for(path, headers)
    return responses.for_client(protocol, headers)


def dialect_for(path: str, headers: Mapping[str, str]) -> Protocol:
    """Whose models a request means, and whose error shape it gets when no route takes it."""
    if _BEDROCK_PATH.match(path):
        return _AMAZON
    if "anthropic-version" in headers or _ANTHROPIC_PATH.search(path):
        return _ANTHROPIC
    if "x-goog-api-key" in headers or _GEMINI_PATH.search(path):
        return _GOOGLE
    return _ANTHROPIC if "x-api-key" in headers and "authorization" not in headers else _OPENAI


def protocols_of_vendor(protocol: Protocol) -> list[str]:
    """The names that `upstreams` has for the protocols that share this one's key."""
    names = (r.protocol.name for r in _ROUTES if r.protocol.official_url == protocol.official_url)
    return [name for name in dict.fromkeys(names) if name != _Models.name]


@lru_cache(maxsize=256)
def _routed(method: str, path: str) -> Protocol | None:
    if _DOT_SEGMENT.search(unquote(path)):
        return None  # the provider would resolve it to a route that was not matched here
    return _first(_ROUTES, method, path)


def _first(routes: list[Route], method: str, path: str) -> Protocol | None:
    return next((r.protocol for r in routes if r.method == method and r.ending.search(path)), None)
