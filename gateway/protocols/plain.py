"""Routes of plain JSON: reranking, and any other that the policy names under `json_routes`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from gateway.core.cut import Layout
from gateway.core.shapes import DATA, NAME, TEXT
from gateway.outbound.members import keywords, opaque
from gateway.protocols.base import Protocol, Request, route
from gateway.protocols.transfers import Transfer, anything

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class _Rerank(Protocol):
    """As Cohere, Jina, Voyage and vLLM have it."""

    name = "rerank"
    layout = Layout(
        name,
        {
            **opaque("model"),
            **keywords("top_n top_k return_documents truncation max_tokens_per_doc"),
            "query": TEXT,
            ...: anything,
        },
    )
    reply_shape = opaque("id model object")


class Named(Transfer):
    name = "custom"
    layout = Layout(name, {"model": NAME, ...: anything})
    reply_shape = DATA

    def asks_for_stream(self, request: Request) -> bool:
        return False


def is_named(method: str, path: str, json_routes: Iterable[str]) -> bool:
    return method in _METHODS and any(_pattern(each).fullmatch(path) for each in json_routes)


@lru_cache(maxsize=256)
def _pattern(named: str) -> re.Pattern[str]:
    """A star stays within one step, however the slash is spelled."""
    step = r"(?:(?!%2[Ff]|%5[Cc])[^/\\])*"
    return re.compile(f"/{step.join(map(re.escape, named.strip('/').split('*')))}/?")


ROUTES = [route("POST", "/rerank(?:ing)?", _Rerank())]
