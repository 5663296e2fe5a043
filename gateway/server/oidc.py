"""Which of the policy's clients an OIDC token belongs to. PyJWT does the checking."""

import time
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any

import aiohttp
import jwt

from gateway.errors import Refusal
from gateway.outbound.members import list_at, string_at
from gateway.policy.checks import is_safe_to_fetch_keys_from
from gateway.policy.model import Oidc, Policy
from gateway.server import network
from gateway.server.renewed import Renewed, Unavailable
from gateway.text.exact_json import BadJson, Json, dump, parse

CLOCK_SKEW_SECONDS = 30
KEYS_KEPT_SECONDS = 12 * 3600
"""How long an issuer's keys are used while it cannot be reached."""
_LONGEST_DOCUMENT = 1 << 20
_ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA".split()

Claims = dict[str, Any]
Keys = tuple[jwt.PyJWK, ...]


class Issuers:
    """The signing keys of the issuers that the policy names. No token can name another."""

    def __init__(self, client: aiohttp.ClientSession) -> None:
        self._client = client
        self._keys: dict[tuple[str, str | None], Renewed[Keys]] = {}

    async def client_of(self, token: str, policy: Policy) -> str:
        """The first client that the token fits."""
        issuer, key_id = _origin_of(token)
        rules = {n: c.oidc for n, c in policy.clients.items() if c.oidc and c.oidc.issuer == issuer}
        if not rules:
            raise _refused("comes from an issuer that none of the gateway's `clients` names")
        source = issuer, policy.ca_file
        if source not in self._keys:
            self._keys[source] = Renewed(f"the keys of {issuer}", partial(self._fetch, *source))
        try:
            claims = _verified(token, key_id, await self._keys[source].get())
            claims = claims or _verified(token, key_id, await self._keys[source].get(newer=True))
        except Unavailable as reason:
            message = f"The gateway cannot get the keys of {issuer} to check the token ({reason})."
            raise Refusal("issuer_unavailable", f"{message} Try again.") from None
        if not claims:
            raise _refused("is not signed by any of its issuer's keys")
        if float(claims["exp"]) + CLOCK_SKEW_SECONDS < time.time():  # `_verified` remembers
            raise _refused("has expired")
        for name, rule in rules.items():
            if _fits(claims, rule):
                return name
        raise _refused("has an audience, subject or claims that fit none of the `clients`")

    def close(self) -> None:
        for keys in self._keys.values():
            keys.close()

    async def _fetch(self, issuer: str, ca_file: str | None) -> tuple[Keys, float]:
        about = await self._get(f"{issuer.rstrip('/')}/.well-known/openid-configuration", ca_file)
        if string_at(about, "issuer") != issuer:
            raise Unavailable("its discovery document names another issuer")
        if not is_safe_to_fetch_keys_from(url := string_at(about, "jwks_uri")):
            raise Unavailable("its `jwks_uri` is not an https URL")
        keys = []
        for entry in list_at(await self._get(url, ca_file), "keys"):
            with suppress(jwt.PyJWTError, AttributeError):  # a kind of key that is not for us
                key = jwt.PyJWK.from_json(dump(entry).decode())
                if key.algorithm_name in _ALGORITHMS and key.public_key_use in (None, "sig"):
                    keys.append(key)
        return tuple(keys), KEYS_KEPT_SECONDS

    async def _get(self, url: str, ca_file: str | None) -> Json:
        trust = network.trusting(ca_file)
        try:
            async with self._client.get(url, ssl=trust, allow_redirects=False) as answer:
                if answer.status != 200:
                    raise Unavailable(f"it answers with status {answer.status}")
                raw = bytearray()
                while len(raw) <= _LONGEST_DOCUMENT and (chunk := await answer.content.readany()):
                    raw += chunk
            return parse(bytes(raw))
        except aiohttp.ClientSSLError as error:
            raise Unavailable(f"it {network.tls_problem(error)}") from None
        except aiohttp.ClientError:
            raise Unavailable("it cannot be reached") from None
        except BadJson:
            raise Unavailable("its answer is not JSON of under 1 MiB") from None


@lru_cache(maxsize=256)
def _origin_of(token: str) -> tuple[str, str]:
    """The issuer and key that the token claims. Nothing is verified yet."""
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError):
        raise _refused("is not a well-formed JWT") from None
    return string_at(parts["payload"], "iss"), string_at(parts["header"], "kid")


@lru_cache(maxsize=256)
def _verified(token: str, key_id: str, keys: Keys) -> Claims | None:
    for key in keys:
        if key_id and key.key_id not in (None, key_id):
            continue
        try:
            # The key decides the algorithm, never the token. `_fits` checks the audience.
            return jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "aud", "sub"], "verify_aud": False},
            )
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            continue
        except jwt.ExpiredSignatureError:
            raise _refused("has expired") from None
        except jwt.ImmatureSignatureError:
            raise _refused("is not valid yet. Check the clocks") from None
        except jwt.PyJWTError:
            raise _refused("needs well-formed `exp`, `aud` and `sub` claims") from None
    return None


def _fits(claims: Claims, rule: Oidc) -> bool:
    patterns = [("sub", rule.subject), *rule.claims.items()]
    return not set(_texts(claims["aud"])).isdisjoint(rule.audience) and all(
        any(fnmatchcase(text, glob) for text in _texts(claims.get(name)) for glob in globs)
        for name, globs in patterns
    )


def _texts(claim: Any) -> list[str]:
    items = claim if isinstance(claim, list) else [claim]
    scalars = [item for item in items if isinstance(item, str | int)]
    return [item if isinstance(item, str) else dump(item).decode() for item in scalars]


def _refused(why: str) -> Refusal:
    return Refusal("unauthorized", f"The token {why}.")
