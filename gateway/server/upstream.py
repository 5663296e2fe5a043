"""Calling the provider: the URL, and the key that goes with the request."""

import asyncio
import hashlib
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from functools import lru_cache
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

from gateway.core.last_check import Cleared
from gateway.engine.spool import Parcel
from gateway.errors import Refusal, SetupError
from gateway.policy.checks import url_problems
from gateway.policy.model import Policy
from gateway.protocols.base import Protocol, Request
from gateway.server import network
from gateway.server.accounts import without_account
from gateway.server.clouds import CloudCredentials
from gateway.server.identity import KEY_PARAMETER, key_headers
from gateway.server.network import new_client
from gateway.server.providers import Choice, choose, key_is_for

__all__ = ["check", "failed", "new_client", "send", "trust"]

_AZURE = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_AZURE_PATH = re.compile("/openai/(?!v1/)")  # Groq has `/openai/v1/` too, and wants a bearer token
_VERSION = re.compile(r"/v\d+(?:(?:alpha|beta)\d*)?(?=/|\Z)")


def check(policy: Policy) -> None:
    """Stop at start-up for what would otherwise fail every request."""
    if any(url_problems(policy.upstream, ("upstream",))):
        raise SetupError(
            "--upstream is not a URL. Write it whole, as in `https://api.example.com/v1`."
        )
    for url in (policy.upstream or "", *(upstream.url for upstream in policy.upstreams)):
        if "@" in urlsplit(url).netloc:
            raise SetupError("An upstream's URL holds a login. Give its key as `upstream_key`.")
    network.proxies()
    trust(policy)


def trust(policy: Policy) -> ssl.SSLContext:
    return network.trusting(policy.ca_file)


async def send(
    client: aiohttp.ClientSession,
    clouds: CloudCredentials,
    policy: Policy,
    protocol: Protocol,
    http: web.BaseRequest,
    request: Request,
    cleared: Cleared,
    stored_model: str = "",
    parcel: Parcel | None = None,
) -> aiohttp.ClientResponse:
    """`stored_model` made what the request fetches or continues. A `parcel` goes in its body."""
    choice = choose(policy, protocol, protocol.model_of(request) or stored_model)
    given = key_headers(http)
    if choice.upstream.pass_key is None and not choice.upstream.holds_credential:
        _refuse_a_signature(given)
    keys = [value.rpartition(" ")[2] for _, value in given]
    if request.query:
        keys += [value for name, value in request.query if name == KEY_PARAMETER]
    is_theirs = key_is_for(choice, keys)
    query, headers = cleared.query, cleared.headers
    if choice.upstream.holds_credential or policy.clients or not is_theirs:
        headers, query = without_account(choice.upstream, headers, query)
        given = _held_key(choice, protocol, cleared.path)
    # A query may hold a key, so only a URL without one is kept.
    url = (_url if query else _kept_url)(choice.upstream.url, cleared.path, query)
    if auth := choice.upstream.auth:
        if parcel and auth == "aws":  # botocore signs this in place of the body
            digest = hashlib.sha256()
            async for piece in _in_turns(parcel.within(cleared)):
                digest.update(piece)
            headers = [*headers, ("X-Amz-Content-SHA256", digest.hexdigest())]
        given = await clouds.headers_for(auth, request.method, url, headers, cleared.body)
    if parcel:
        headers = [*headers, ("Content-Length", str(parcel.size_within(cleared)))]
    answer = await client.request(
        request.method,
        url,
        headers=headers + given,
        data=_in_turns(parcel.within(cleared)) if parcel else cleared.body or None,
        allow_redirects=False,
        ssl=trust(policy) if url.scheme == "https" else True,
    )
    if answer.status == 401 and keys and not is_theirs and not given:
        answer.close()
        raise Refusal(
            "unauthorized",
            f"The upstream at {choice.host} wants a key, and yours does not seem to be for it, so"
            " it was not sent. Give its entry in `upstreams` a `key`, or `pass_key: true`.",
        )
    return answer


async def _in_turns(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)


def failed(error: Exception) -> Refusal:
    """The error's own text is left out: it may quote the URL's key or the upstream's bytes."""
    if isinstance(error, TimeoutError):
        return Refusal("upstream_timeout", "The upstream did not answer in time. Try again.")
    if isinstance(error, aiohttp.ClientSSLError):
        what = network.tls_problem(error)
    elif isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        what = "cannot be reached through the proxy. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
    elif isinstance(error, aiohttp.ClientConnectorError):
        what = "cannot be reached. Check its URL"
    else:
        what = "broke off its reply. Try again"
    return Refusal("upstream_failed", f"The upstream {what}.")


def _refuse_a_signature(given: list[tuple[str, str]]) -> None:
    if any(value.startswith("AWS4-") for _, value in given):
        raise Refusal(
            "unauthorized",
            "Your AWS signature covers the gateway's host and the unprotected body, so AWS would"
            " reject it. Set `auth: aws` on this entry of `upstreams`, and the gateway signs.",
        )


def _held_key(choice: Choice, protocol: Protocol, path: str) -> list[tuple[str, str]]:
    key, name = choice.upstream.key, choice.upstream.key_header or protocol.key_header
    if not key:
        return []
    is_azure = choice.host.endswith(_AZURE) or _AZURE_PATH.match(path)
    if name == "authorization" and is_azure and not choice.upstream.key_header:
        name = "api-key"
    return [(name, f"Bearer {key}" if name == "authorization" else key)]


def _url(base: str, path: str, query: str) -> URL:
    origin, prefix, own_query = _parts(base)
    query = "&".join(filter(None, (own_query, query)))
    return URL(f"{origin}{_under(prefix, path)}{'?' if query else ''}{query}", encoded=True)


_kept_url = lru_cache(maxsize=64)(_url)


@lru_cache(maxsize=64)
def _parts(base: str) -> tuple[str, str, str]:
    url = URL(base)
    return str(url.origin()), url.raw_path.rstrip("/"), url.raw_query_string


def _under(prefix: str, path: str) -> str:
    """The upstream's path takes the place of a leading version, or else goes in front."""
    version = _VERSION.match(path)
    if not prefix or not version:
        return prefix + path
    if version[0] == "/v1":
        return prefix + path[version.end() :]
    if not _VERSION.search(prefix):
        return prefix + path
    return path if path.startswith(prefix + "/") else prefix + path[version.end() :]
