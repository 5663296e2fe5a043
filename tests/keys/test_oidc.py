"""Callers who bring a token from an issuer on loopback."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from gateway.errors import SetupError
from gateway.policy.load import parse_policy
from gateway.server import oidc, renewed
from tests.support import chat
from tests.support.harness import error_of
from tests.support.process import eventually
from tests.support.provider import Reply
from tests.support.values import EMAIL

POLICY = """
upstream_key: held-by-the-gateway
clients:
  billing: {oidc: {issuer: '%s', audience: gateway, subject: billing-*}}
  admins: {oidc: {issuer: '%s', audience: [gateway], subject: '*', claims: {groups: adm*, mfa: true}}}
  fixed: {key: a-fixed-key}
"""
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
}
SHARED_SECRET = b"s" * 32


class Issuer:
    def __init__(self, service):
        self.service, self.url, self.published = service, service.url, ["RS256"]
        service.answer = self.answer

    def answer(self, seen):
        if seen.path == "/.well-known/openid-configuration":
            return {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        keys = [
            jwt.get_algorithm_by_name(name).to_jwk(KEYS[name].public_key(), True) | {"kid": name}
            for name in self.published
        ]
        symmetric = jwt.get_algorithm_by_name("HS256").to_jwk(SHARED_SECRET, True)
        return {"keys": [{"kty": "future"}, 7, symmetric, *keys]}

    def token(self, algorithm="RS256", key=None, **claims):
        usual = {"iss": self.url, "aud": "gateway", "sub": "billing-1", "exp": time.time() + 60}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key or KEYS.get(algorithm), algorithm, {"kid": algorithm})


@pytest.fixture
def issuer(service):
    return Issuer(service)


@pytest.fixture
async def gateway(start, issuer):
    return await start(POLICY % (issuer.url, issuer.url))


async def says(gateway, key, **options):
    return await gateway.post({"messages": [chat.user(EMAIL)]}, key=key, **options)


async def test_a_new_token_is_the_same_caller_and_is_never_passed_on(gateway, issuer, provider):
    tokens = [issuer.token(jti="1"), issuer.token(jti="2", aud=["other", "gateway"])]
    tokens.append(issuer.token(sub="ann", groups=["staff", "admin"], mfa=True))
    await says(gateway, tokens[0])
    await says(gateway, None, headers={"x-api-key": tokens[1]})
    await says(gateway, tokens[2])
    await says(gateway, "a-fixed-key")
    assert [line["caller"] for line in gateway.audit()] == ["billing", "billing", "admins", "fixed"]
    first, second, *others = [seen.token("email") for seen in provider.seen]
    assert first == second not in others
    assert provider.last.headers["authorization"] == "Bearer held-by-the-gateway"
    assert not [t for t in tokens if t in provider.everything + json.dumps(gateway.audit())]
    assert len(issuer.service.seen) == 2


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": None}, "`exp`"),
        ({"sub": None}, "`sub`"),
        ({"aud": None}, "`aud`"),
        ({"nbf": 2**33}, "not valid yet"),
        ({"aud": "gateway-2"}, "fit none"),
        ({"aud": {"gateway": 1}}, "fit none"),
        ({"sub": "Billing-1"}, "fit none"),
        ({"sub": "ann", "groups": "admin", "mfa": False}, "fit none"),
        ({"iss": "http://127.0.0.1:9"}, "issuer"),
        ({"algorithm": "ES256"}, "not signed"),
        ({"algorithm": "none"}, "not signed"),
        ({"algorithm": "HS256", "key": SHARED_SECRET}, "not signed"),
        ({"key": rsa.generate_private_key(65537, 2048)}, "not signed"),
    ],
)
async def test_any_other_token_is_refused(gateway, issuer, provider, changes, why):
    for path in ("/v1/chat/completions", "/gateway/sessions/run/values"):
        reply = await says(gateway, issuer.token(**changes), path=path)
        assert (reply.status, provider.seen) == (401, [])
        assert why in error_of(reply)["message"]


@pytest.mark.parametrize("key", ["eyJhbGci.x.y", "eyJ9.e30.", "no token", None])
async def test_what_is_no_token_is_refused(gateway, key):
    assert (await says(gateway, key)).status == 401


async def test_a_token_that_was_accepted_still_expires(gateway, issuer, monkeypatch):
    token = issuer.token()
    assert (await says(gateway, token)).status == 200
    monkeypatch.setattr(oidc, "CLOCK_SKEW_SECONDS", -120)
    assert (await says(gateway, token)).status == 401


async def test_the_issuers_keys_rotate(gateway, issuer):
    old = issuer.token()
    assert (await says(gateway, old)).status == 200
    issuer.published = ["ES256"]
    assert (await says(gateway, issuer.token("ES256"))).status == 200
    assert (await says(gateway, old)).status == 401


async def test_unknown_keys_do_not_flood_the_issuer(gateway, issuer, monkeypatch):
    monkeypatch.setattr(renewed, "PAUSE_SECONDS", 0.3)
    await asyncio.gather(*(says(gateway, issuer.token("ES256", jti=f"{n}")) for n in range(30)))
    assert len(issuer.service.seen) <= 6


async def hanging(_):
    await asyncio.sleep(30)


@pytest.mark.parametrize(
    "outage",
    [Reply({}, 500), Reply(b"<html>"), Reply({}, 302, headers={"location": "/"}), hanging,
     {"issuer": "another"}, lambda seen: {"issuer": f"http://{seen.headers['host']}", "jwks_uri": "file:///k"}],
)  # fmt: skip
async def test_an_outage_is_an_error_at_first_and_is_ridden_out_later(
    gateway, issuer, provider, monkeypatch, caplog, outage
):
    monkeypatch.setattr(renewed, "FETCH_SECONDS", 0.3)
    issuer.service.answer = outage
    reply = await says(gateway, issuer.token())
    assert (reply.status, error_of(reply)["code"], provider.seen) == (503, "issuer_unavailable", [])
    assert (await says(gateway, "a-fixed-key")).status == 200
    monkeypatch.setattr(renewed, "FETCH_SECONDS", 1)
    issuer.service.answer = issuer.answer
    assert (await says(gateway, issuer.token())).status == 200
    monkeypatch.setattr(renewed, "RENEW_SECONDS", 0)
    issuer.service.answer = outage
    caplog.clear()
    await says(gateway, issuer.token())
    await eventually(lambda: "Cannot get the keys" in caplog.text)
    assert (await says(gateway, issuer.token())).status == 200


@pytest.mark.parametrize(
    ("client", "problem"),
    [
        ("{}", "needs `key` or `oidc`"),
        ("{oidc: {issuer: 'http://a.example', audience: a, subject: b}}", "https"),
        ("{oidc: {issuer: 'https://a.example', audience: a}}", "needs `subject`"),
        ("{oidc: {issuer: 'https://a.example', audience: [], subject: b}}", "at least one"),
    ],
)
def test_a_rule_that_would_let_strangers_in_does_not_load(client, problem):
    with pytest.raises(SetupError, match=problem):
        parse_policy(f"upstream_key: k\nclients: {{app: {client}}}")
