"""How the gateway reaches other servers: through which proxy, and trusting which certificates."""

import os
import ssl
from collections.abc import Callable
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from gateway.errors import SetupError
from gateway.text.hosts import is_loopback

_CONNECT_SECONDS = 30
_SCHEMES: tuple[str, ...] = ("http", "https")
_UNKNOWN_AUTHORITY, _OTHER_HOST = (2, 18, 19, 20, 21), (62, 64)  # OpenSSL's X509_V_ERR codes


def new_client() -> aiohttp.ClientSession:
    """No cookies are shared between callers, and no limit is set that a long stream would hit."""
    proxy_for = proxies()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        skip_auto_headers=("user-agent", "content-type"),
        max_line_size=1 << 16,
        max_field_size=1 << 16,
        middlewares=[_through(proxy_for)] if proxy_for else (),
    )


def proxies() -> Callable[[URL], URL | None] | None:
    """From an origin to its proxy, as the environment has them now; None if it names none.

    aiohttp's own `trust_env` would start a thread for each request, and send logins from `.netrc`.
    """
    named = getproxies_environment()
    by_scheme = {s: _proxy_url(s, url) for s, url in named.items() if s in _SCHEMES}

    @lru_cache(maxsize=256)
    def proxy_for(origin: URL) -> URL | None:
        host = origin.host or ""
        if origin.scheme == "http" and is_loopback(host):
            return None  # a local tool gets real values, which a proxy would see in the clear
        is_direct = proxy_bypass_environment(f"{host}:{origin.port}", named) or any(
            _is_within(host, entry) for entry in named.get("no", "").split(",")
        )
        return None if is_direct else by_scheme.get(origin.scheme)

    return proxy_for if by_scheme else None


def trusting(ca_file: str | None) -> ssl.SSLContext:
    """The system's authorities, with those of SSL_CERT_FILE and of the policy."""
    return _context(os.environ.get("SSL_CERT_FILE"), ca_file)


def tls_problem(error: aiohttp.ClientSSLError) -> str:
    """What is wrong with the other side, to follow its name in a message."""
    if not isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "failed the TLS handshake. Check that its URL's scheme and port are right"
    code = getattr(error.certificate_error, "verify_code", None)
    if code in _OTHER_HOST:
        return "has a certificate for another host. Use a name that the certificate lists"
    if code in _UNKNOWN_AUTHORITY:
        return "has a certificate that is not trusted. For a private CA, set `ca_file`"
    reason = getattr(error.certificate_error, "verify_message", "no reason given")
    return f"has a certificate that cannot be accepted ({reason})"


@lru_cache(maxsize=4)
def _context(from_environment: str | None, ca_file: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # The same on every Python. From 3.13 on, the default refuses a CA without `keyUsage`, which
    # is what `openssl req -x509` and many a company's proxy make.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    for source, path in (("SSL_CERT_FILE", from_environment), ("`ca_file`", ca_file)):
        try:
            if path:
                context.load_verify_locations(path)
        except OSError as error:
            problem = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else None
            raise SetupError(f"Cannot use {source} {path}: {problem or error.strerror}.") from None
    return context


def _through(proxy_for: Callable[[URL], URL | None]) -> aiohttp.ClientMiddlewareType:
    async def middleware(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.update_proxy(proxy_for(request.url.origin()), None, None)
        return await send(request)

    return middleware


def _proxy_url(scheme: str, written: str) -> URL:
    """The message leaves the value out, since it may hold a password."""
    try:
        url = URL(written.strip() if "://" in written else f"http://{written.strip()}")
    except ValueError:
        url = URL()
    if url.scheme not in _SCHEMES or not url.host:
        raise SetupError(
            f"{scheme.upper()}_PROXY is not the URL of an HTTP proxy. Write it as in"
            " `http://proxy.example.com:3128`."
        )
    return url


def _is_within(host: str, entry: str) -> bool:
    try:
        return ip_address(host) in ip_network(entry.strip().strip("[]"), strict=False)
    except ValueError:
        return entry.strip() == "*"
