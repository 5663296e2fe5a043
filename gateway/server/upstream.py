"""Choosing the provider for a request, and calling it."""

import ssl
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote, urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

from gateway.errors import Refusal
from gateway.policy.model import Policy, Upstream
from gateway.protocols.base import Protocol
from gateway.server.identity import KEY_HEADERS, KEY_PARAMETER
from gateway.server.outgoing import Outgoing

_CONNECT_SECONDS = 30


def new_client() -> aiohttp.ClientSession:
    """No cookies are shared between callers, and no limit is set that a long stream would hit."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        skip_auto_headers=("user-agent", "content-type"),
        max_line_size=1 << 16,
        max_field_size=1 << 16,
    )


def choose(policy: Policy, protocol: Protocol, model: str) -> Upstream:
    for upstream in policy.upstreams:
        fits_protocol = not upstream.protocols or protocol.name in upstream.protocols
        if fits_protocol and (
            not upstream.models or any(fnmatchcase(model, m) for m in upstream.models)
        ):
            return upstream
    if policy.upstreams and not policy.upstream:
        raise Refusal(
            "unsupported_endpoint", "None of the policy's `upstreams` takes this request."
        )
    return _sole(policy.upstream or protocol.official_url, policy.upstream_key)


async def send(
    client: aiohttp.ClientSession,
    policy: Policy,
    protocol: Protocol,
    http: web.BaseRequest,
    outgoing: Outgoing,
) -> aiohttp.ClientResponse:
    request = outgoing.request
    upstream = choose(policy, protocol, protocol.model_of(request))
    query, headers = outgoing.query, outgoing.headers
    given = [(name, value) for name in KEY_HEADERS for value in http.headers.getall(name, ())]
    if upstream.key or policy.clients:
        query = "&".join(
            p for p in query.split("&") if unquote(p.partition("=")[0]) != KEY_PARAMETER
        )
        name = given[0][0] if given else protocol.key_header
        key = f"Bearer {upstream.key}" if name == "authorization" else upstream.key
        given = [(name, key)] if upstream.key and key else []
    return await client.request(
        request.method,
        _url(upstream.url, request.path, query),
        headers=headers + given,
        data=outgoing.body or None,
        allow_redirects=False,
        ssl=_trusting(policy.ca_file) if policy.ca_file else True,
    )


def failed(error: Exception) -> Refusal:
    """The error's own text is left out: it may quote the URL's key or the upstream's bytes."""
    if isinstance(error, TimeoutError):
        return Refusal("upstream_timeout", "The upstream did not answer in time. Try again.")
    if isinstance(error, aiohttp.ClientSSLError):
        what = "has a certificate that is not trusted. For a private CA, set `ca_file`"
    elif isinstance(error, aiohttp.ClientConnectorError):
        what = "cannot be reached. Check its URL"
    else:
        what = "broke off its reply. Try again"
    return Refusal("upstream_failed", f"The upstream {what}.")


@lru_cache(maxsize=16)
def _sole(url: str, key: str | None) -> Upstream:
    return Upstream(url=url, key=key)


@lru_cache(maxsize=4)
def _trusting(ca_file: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(ca_file)
    return context


def _url(base: str, path: str, query: str) -> URL:
    """The upstream's path takes the place of a leading `/v1`, or else goes in front."""
    parts = urlsplit(base)
    if prefix := parts.path.rstrip("/"):
        path = prefix + (path[3:] if path.startswith("/v1/") else path)
    query = "&".join(filter(None, (parts.query, query)))
    return URL(f"{parts.scheme}://{parts.netloc}{path}{'?' if query else ''}{query}", encoded=True)
