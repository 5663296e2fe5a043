"""Who is calling, in which session, as which node."""

import hmac
import re
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from aiohttp import web
from msgspec import Struct

from gateway.errors import Refusal, SetupError
from gateway.policy.model import Client, Policy
from gateway.text.exact_json import utf8
from gateway.text.hosts import is_loopback

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
KEY_PARAMETER = "key"
DEFAULT_SESSION = "-"
_SESSION_PREFIX = re.compile(r"/s/([^/]+)(/.*)")
_LONGEST_SESSION_ID = 256


class Identity(Struct, frozen=True):
    caller: str
    """Holds a provider key. It is only ever hashed."""
    session: str | None
    node: str | None
    client_name: str | None = None
    client: Client | None = None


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
    if session is not None and not 0 < len(session) <= _LONGEST_SESSION_ID:
        raise Refusal("invalid_request", f"A session id has 1 to {_LONGEST_SESSION_ID} characters.")
    session = None if session == DEFAULT_SESSION else session
    node = _named_once(request, "X-Gateway-Node", node)
    keys = _keys(request)
    if policy.clients:
        return _as_client(policy, keys, session, node)
    if policy.single_user or (not keys and local):
        return Identity("local", session, node)
    if not keys:
        message = "A request without a key is served only by a gateway that listens on loopback."
        raise Refusal("unauthorized", message + " Send the provider's key.")
    return Identity("key:" + "\n".join(keys), session, node)


def key_headers(request: web.BaseRequest) -> list[tuple[str, str]]:
    headers, given = request.headers, []
    for name in filter(headers.__contains__, KEY_HEADERS):
        for value in headers.getall(name):
            given.append((name, value))
    return given


def refuse_web_pages(request: web.BaseRequest) -> None:
    """A page in the user's browser can reach loopback, directly or by pointing its name there."""
    host = request.headers.get("host", "localhost")
    origin = request.headers.get("origin")
    if not _is_local_name(host):
        raise Refusal("forbidden", "This gateway listens on loopback. Call it as localhost.")
    is_foreign = origin is not None and origin.partition("://")[2] != host
    if is_foreign or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Refusal("forbidden", "A web page may not use a gateway that listens on loopback.")


def check_exposure(policy: Policy, host: str) -> None:
    """Refuse to start where anyone on the network would share one user's values or provider key."""
    if is_loopback(host) or policy.clients:
        return
    holds_key = policy.upstream_key or any(upstream.key for upstream in policy.upstreams)
    if policy.single_user or holds_key:
        what = "`single_user`" if policy.single_user else "Holding a provider key without `clients`"
        raise SetupError(f"{what} works on loopback only. Add `clients`, or use --host 127.0.0.1.")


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
        keys.add(value[6:].strip() if value[:7].lower().strip() == "bearer" else value)
    if request.rel_url.raw_query_string:
        keys.update(request.query.getall(KEY_PARAMETER, ()))
    return sorted(keys - {""})


def _as_client(policy: Policy, keys: list[str], session: str | None, node: str | None) -> Identity:
    matches = [
        name
        for name, client in policy.clients.items()
        for key in keys
        if client.key and hmac.compare_digest(utf8(key), utf8(client.key))
    ]
    if len(matches) != 1:
        raise Refusal(
            "unauthorized", "Send the key of one of the gateway's `clients` as the API key."
        )
    name = matches[0]
    client = policy.clients[name]
    if client.node and node not in (None, client.node):
        raise Refusal("forbidden", f"This key is pinned to node {client.node}.")
    return Identity(
        f"client:{client.sessions_of or name}", session, client.node or node, name, client
    )


@lru_cache(maxsize=64)
def _is_local_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name.endswith(".localhost") or name == "host.docker.internal"
