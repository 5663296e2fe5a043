"""Who is calling, in which session, as which node."""

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from msgspec import Struct

from gateway.engine.callers import (
    LONGEST_SESSION_ID,
    caller_of_client,
    caller_of_keys,
    clients_with,
)
from gateway.errors import Refusal
from gateway.policy.model import Client, Policy

if TYPE_CHECKING:
    from gateway.server.oidc import Issuers

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
KEY_PARAMETER = "key"
DEFAULT_SESSION = "-"
_SESSION_PREFIX = re.compile(r"/s/([^/]+)(/.*)")
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*", re.ASCII)
_AWS_KEY_ID = re.compile(r"AWS4-[\w-]+ Credential=([^,\s]+)(?:/[^/,\s]+){3}/aws4_request")
_TOKENS_CLIENT = web.RequestKey("client", str)


class Identity(Struct, frozen=True):
    caller: str
    """Holds a provider key. It is only ever hashed."""
    session: str | None
    node: str | None
    client_name: str | None = None
    client: Client | None = None


class TokenCheck:
    """The step before `identify` that may have to wait for an issuer."""

    def __init__(self, client: aiohttp.ClientSession) -> None:
        self._client = client
        self._issuers: Issuers | None = None

    async def run(self, request: web.BaseRequest, policy: Policy) -> None:
        """A token is judged once, so a request that outlasts its token still ends well."""
        if not any(client.oidc for client in policy.clients.values()):
            return
        keys = _keys(request)
        tokens = list(filter(_JWT.fullmatch, keys))
        if len(tokens) == 1 and not clients_with(keys, policy):
            from gateway.server.oidc import Issuers

            self._issuers = self._issuers or Issuers(self._client)
            request[_TOKENS_CLIENT] = await self._issuers.client_of(tokens[0], policy)

    def close(self) -> None:
        if self._issuers:
            self._issuers.close()


def without_session_prefix(path: str) -> tuple[str, str | None]:
    prefixed = _SESSION_PREFIX.fullmatch(path)
    return (prefixed[2], session_named(prefixed[1])) if prefixed else (path, None)


def session_named(step: str) -> str:
    """Decoded as a header is, so that two ids that are not UTF-8 stay two sessions."""
    return unquote(step, errors="surrogateescape")


def identify(
    request: web.BaseRequest, policy: Policy, session: str | None, node: str | None, *, local: bool
) -> Identity:
    """`session` and `node` are those that the URL names. `local`: we listen on loopback only."""
    session = _named_once(request, "X-Gateway-Session", session)
    if session is not None and not 0 < len(session) <= LONGEST_SESSION_ID:
        raise Refusal("invalid_request", f"A session id has 1 to {LONGEST_SESSION_ID} characters.")
    session = None if session == DEFAULT_SESSION else session
    node = _named_once(request, "X-Gateway-Node", node)
    keys = _keys(request)
    if policy.clients:
        by_token = request.get(_TOKENS_CLIENT)
        names = [by_token] if by_token else clients_with(keys, policy)
        return _as_client(policy, names, session, node)
    if not (keys or local or policy.single_user):
        message = "A request without a key is served only by a gateway that listens on loopback."
        raise Refusal("unauthorized", message + " Send the provider's key.")
    return Identity(caller_of_keys(policy, keys), session, node)


def key_headers(request: web.BaseRequest) -> list[tuple[str, str]]:
    headers, given = request.headers, []
    for name in filter(headers.__contains__, KEY_HEADERS):
        for value in headers.getall(name):
            given.append((name, value))
    return given


def _named_once(request: web.BaseRequest, header: str, in_url: str | None) -> str | None:
    name = in_url
    for given in request.headers.getall(header, ()):
        if name not in (None, given):
            raise Refusal("invalid_request", f"{header} disagrees with the URL, or with itself.")
        name = given
    return name


def _keys(request: web.BaseRequest) -> list[str]:
    """All of them count, since there is no telling which one the provider will check."""
    keys = set()
    for _, value in key_headers(request):
        if value[:7].lower().strip() == "bearer":
            keys.add(value[6:].strip())
        else:  # of an AWS signature, only the key's id is the same in the next request
            keys.add(signed[1] if (signed := _AWS_KEY_ID.match(value)) else value)
    if request.rel_url.raw_query_string:
        keys.update(request.query.getall(KEY_PARAMETER, ()))
    return sorted(keys - {""})


def _as_client(policy: Policy, names: list[str], session: str | None, node: str | None) -> Identity:
    if len(names) != 1:
        message = "Send the key of one of the gateway's `clients`, or its token, as the API key."
        raise Refusal("unauthorized", message)
    name = names[0]
    client = policy.clients[name]
    if client.node and node not in (None, client.node):
        raise Refusal("forbidden", f"This key is pinned to node {client.node}.")
    return Identity(caller_of_client(policy, name), session, client.node or node, name, client)
