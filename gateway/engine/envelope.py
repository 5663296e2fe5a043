"""The path, query and headers of a request, which are protected together with its body."""

import re
from functools import lru_cache
from urllib.parse import unquote, urlencode

from gateway.core.cut import Layout, Members
from gateway.core.last_check import EXEMPT_HEADERS, EXEMPT_PARAMETERS
from gateway.core.shapes import DATA, NAME, Shape, Under
from gateway.errors import Refusal
from gateway.protocols.base import Protocol, Request
from gateway.protocols.routes import ROUTE_WORDS
from gateway.text.exact_json import Json, utf8

Headers = list[tuple[str, str]]

_IS_PROTOCOLS_OWN = re.compile(
    r"accept.*|user-agent|cache-control|(?:anthropic|openai)-(?:beta|dangerous-.*)"
    r"|x-stainless-.*|x-goog-api-client|x-server-timeout|traceparent"
    r"|amz-sdk-.*|x-amzn-(?:trace-id|bedrock-(?!request-metadata).*)",
    re.IGNORECASE,
).fullmatch


def _header(header: Json) -> Shape:
    """`X-Crm-Token` is the field `crmToken`."""
    return {name: Under(re.sub("(?i)^x-", "", name), DATA) for name in header}


LAYOUT = Layout("envelope", {"names": NAME, "headers": _header, "query": DATA})


class Envelope:
    def __init__(self, protocol: Protocol, request: Request, query: str, headers: Headers) -> None:
        self._parameters = [
            pair for pair in request.query if pair[0] not in protocol.own_parameters
        ]
        self._query = query if self._parameters == request.query else urlencode(self._parameters)
        self._headers = headers
        self._path = _steps_of(request.path)
        self._own: Headers = []
        self._others: Headers = []
        for header in headers:
            if header[0].lower() not in EXEMPT_HEADERS:
                (self._own if _IS_PROTOCOLS_OWN(header[0]) else self._others).append(header)
        # Structure, which no learned value changes. Neither a name nor a value has a line break.
        lines = [f"{name}: {value}" for name, value in self._own] + [n for n, _ in self._others]
        self.members: Members = {"names": [self._path, "\n".join(lines)]}
        if self._others:
            self.members["headers"] = [dict([header]) for header in self._others]
        if scanned := [dict([p]) for p in self._parameters if p[0] not in EXEMPT_PARAMETERS]:
            self.members["query"] = scanned

    def as_shown(self, shown: Members) -> tuple[str, Headers]:
        """The query and the headers to send."""
        if shown is self.members:
            return self._query, self._headers
        path, lines = shown["names"][0], shown["names"][1].split("\n")
        own, names = lines[: len(self._own)], lines[len(self._own) :]
        if path != self._path:
            raise Refusal(
                "unscannable_content", "The URL's path holds a sensitive value. Remove it."
            )
        if len(lines) != max(len(self._own) + len(self._others), 1):
            raise Refusal(
                "unscannable_content", "A sensitive value runs across headers. Remove it."
            )
        pairs = [(line.partition(": ")[0], line.partition(": ")[2]) for line in own]
        pairs += (
            (name, *h.values()) for name, h in zip(names, shown.get("headers", ()), strict=False)
        )
        headers = [header for header in self._headers if header[0].lower() in EXEMPT_HEADERS]
        # A stand-in is no valid name, so a header whose name held a value is left out.
        given = self._own + self._others
        headers += (new for old, new in zip(given, pairs, strict=False) if old[0] == new[0])
        if shown.get("query") == self.members.get("query"):
            return self._query, headers
        parameters = [pair for pair in self._parameters if pair[0] in EXEMPT_PARAMETERS]
        parameters += (pair for parameter in shown["query"] for pair in parameter.items())
        return urlencode([(utf8(name), utf8(value)) for name, value in parameters]), headers


@lru_cache(maxsize=256)
def _steps_of(path: str) -> str:
    """Without the routes' own words, so that listing a customer called Chat closes no route."""
    return "\n".join(step for step in unquote(path).split("/") if step not in ROUTE_WORDS)
