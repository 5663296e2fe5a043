"""Who can reach the gateway without being one of its `clients`, and what they must not get."""

from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from gateway.errors import Refusal, SetupError
from gateway.policy.credentials import keys_in, keys_of
from gateway.policy.model import McpServer, Policy
from gateway.text.hosts import is_loopback


def check_exposure(policy: Policy, host: str) -> None:
    """Refuse to start where anyone on the network would share one user's values or credentials."""
    if is_loopback(host) or policy.clients:
        return
    urls = [policy.upstream or "", *(upstream.url for upstream in policy.upstreams)]
    holds_key = policy.upstream_key or any(each.holds_credential for each in policy.upstreams)
    servers = [name for name, server in policy.mcp_servers.items() if _acts_as_us(server)]
    if policy.single_user:
        what = "`single_user`"
    elif holds_key or any(map(keys_in, urls)):
        what = "Holding a provider key without `clients`"
    elif servers:
        what = f"Without `clients`, the MCP server `{servers[0]}`, which any caller would use with"
        what += " the gateway's credentials,"
    else:
        return
    raise SetupError(f"{what} works on loopback only. Add `clients`, or use --host 127.0.0.1.")


def refuse_web_pages(request: web.BaseRequest) -> None:
    """A page in the user's browser can reach loopback, directly or by pointing its name there."""
    if not _is_local_name(request.headers.get("host", "localhost")):
        raise Refusal("forbidden", "This gateway listens on loopback. Call it as localhost.")
    if _is_from_another_site(request):
        raise Refusal("forbidden", "A web page may not use a gateway that listens on loopback.")


def check_origin(request: web.BaseRequest, policy: Policy) -> None:
    """On any host. A page that points its own name at us looks like ours, but has no key."""
    could_be_ours = policy.clients or _is_local_name(request.headers.get("host", ""))
    if _is_from_another_site(request) or ("origin" in request.headers and not could_be_ours):
        raise Refusal("forbidden", "A web page may not use the gateway's MCP servers.")


def _acts_as_us(server: McpServer) -> bool:
    """A command runs as the gateway's user, with whatever that user's files let it do."""
    return bool(server.command or server.headers or keys_of(server))


def _is_from_another_site(request: web.BaseRequest) -> bool:
    host = request.headers.get("host", "localhost")
    is_foreign = any(o.partition("://")[2] != host for o in request.headers.getall("origin", ()))
    return is_foreign or request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


@lru_cache(maxsize=64)
def _is_local_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name.endswith(".localhost") or name == "host.docker.internal"
