"""Which upstream gets a request, and whether it is the provider that the client's key is for."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from gateway.errors import Refusal
from gateway.policy.model import Policy, Upstream
from gateway.protocols.base import Protocol
from gateway.protocols.routes import protocols_of_vendor

_KEY_PREFIXES = {
    "api.openai.com": ("sk-proj-", "sk-svcacct-", "sk-admin-"),
    "api.anthropic.com": ("sk-ant-",),
    "generativelanguage.googleapis.com": ("AIza", "AQ.", "ya29."),
    "openrouter.ai": ("sk-or-",),
    "api.groq.com": ("gsk_",),
    "api.x.ai": ("xai-",),
}
_ISSUERS = {prefix: host for host, prefixes in _KEY_PREFIXES.items() for prefix in prefixes}
_PREFIX = re.compile("|".join(map(re.escape, _ISSUERS)))
_GOOGLE_CLOUD = ".googleapis.com"
"""Vertex takes the same kinds of key as Gemini's own host."""


class Choice(NamedTuple):
    upstream: Upstream
    host: str
    is_clients_provider: bool
    """Going by the policy alone. `key_is_for` also looks at the key."""
    listed_hosts: frozenset[str]


def choose(policy: Policy, protocol: Protocol, model: str) -> Choice:
    return _choose(policy.upstreams, policy.upstream, policy.upstream_key, protocol, model[:256])


def key_is_for(choice: Choice, keys: Iterable[str]) -> bool:
    """A key that names its vendor settles it: at a known vendor, or if the policy lists its own."""
    issuers = {_ISSUERS[prefix[0]] for prefix in map(_PREFIX.match, keys) if prefix}
    if issuers and choice.upstream.pass_key is None:
        is_elsewhere = issuers <= choice.listed_hosts and not choice.host.endswith(_GOOGLE_CLOUD)
        if choice.host in _KEY_PREFIXES or is_elsewhere:
            return issuers == {choice.host}
    return choice.is_clients_provider


@lru_cache(maxsize=512)
def _choose(
    listed: tuple[Upstream, ...], url: str | None, key: str | None, protocol: Protocol, model: str
) -> Choice:
    if url or (protocol.official_url and not listed):
        listed = (*listed, Upstream(url=url or protocol.official_url, key=key))
    family = protocols_of_vendor(protocol)
    if protocol.name not in family and any(protocol.name in each.protocols for each in listed):
        family.append(protocol.name)
    home = _home_of(listed, family, protocol.official_url)
    names = [protocol.name] if protocol.name in family else family
    able = [upstream for upstream in listed if _takes(upstream, names)]
    if (
        protocol.name not in family
    ):  # models, files and the like: the vendor's own, before a catch-all
        fitting = sorted(able, key=lambda u: (not _names(u, model), u not in home, bool(u.models)))
    elif model:
        fitting = [upstream for upstream in able if not upstream.models or _names(upstream, model)]
    else:  # such as fetching a stored response
        fitting = sorted(able, key=lambda upstream: (upstream not in home, bool(upstream.models)))
    if not fitting:
        raise Refusal(
            "unsupported_endpoint",
            f"None of the policy's `upstreams` takes this model over {protocol.name}. Add one that"
            " does, or an `upstream` for all the rest.",
        )
    chosen = fitting[0]
    hosts = frozenset(_origin(upstream.url)[0] for upstream in listed)
    return Choice(chosen, _origin(chosen.url)[0], chosen in home, hosts)


def _home_of(listed: tuple[Upstream, ...], family: list[str], official_url: str) -> list[Upstream]:
    """The upstreams that a client of one vendor's API must mean its key for. In doubt, none."""
    able = [u for u in listed if _takes(u, family) and u.pass_key is not False]
    named = [u for u in able if u.pass_key or _origin(u.url) == _origin(official_url)]
    if named:
        return named
    defaults = [next((u for u in listed if _takes(u, [p]) and not u.models), None) for p in family]
    # One that is never sent the client's key leaves no doubt about the others.
    takers = [u for u in defaults if u and u.pass_key is not False and not u.holds_credential]
    origins = {_origin(u.url) for u in takers}
    origins = origins or {_origin(u.url) for u in defaults if u}
    return [u for u in able if {_origin(u.url)} == origins and (u in defaults or not u.models)]


def _takes(upstream: Upstream, protocols: list[str]) -> bool:
    return not upstream.protocols or any(name in upstream.protocols for name in protocols)


def _names(upstream: Upstream, model: str) -> bool:
    return bool(model) and any(fnmatchcase(model, pattern) for pattern in upstream.models)


def _origin(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    return parts.hostname or "", None if parts.port == 443 else parts.port
