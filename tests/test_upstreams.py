"""Which provider gets a request, at which URL, with which key, and over which connection."""

import asyncio
import base64
import datetime
import ipaddress
import json
import os
import ssl
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from gateway.errors import SetupError
from gateway.policy.load import parse_policy
from gateway.protocols.routes import protocol_for
from gateway.server.providers import choose, key_is_for
from tests.support.harness import API_KEY, error_of
from tests.support.provider import Provider, Reply

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
GEMINI = "/v1beta/models/gemini-3:generateContent"
ANTHROPIC_CLIENT = {"anthropic-version": "2023-06-01", "x-api-key": API_KEY}
GEMINI_CLIENT = {"x-goog-api-key": API_KEY}
# Every protocol has a mock, so that no request can fall through to a real provider.
TEAM = """
upstreams:
  - {url: URL/local/v1, models: ['llama*']}
  - {url: URL/anthropic/v1, protocols: [messages]}
  - {url: URL/google, protocols: [gemini]}
"""


@pytest.fixture(autouse=True)
def _direct(monkeypatch, provider):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    provider.answer = {}


@pytest.fixture
async def team(start, provider, aiohttp_raw_server):
    """The gateway of a team whose OpenAI is `provider`; the other vendors are at `team.others`."""
    others = Provider()
    others.answer = {}
    url = f"http://127.0.0.1:{(await aiohttp_raw_server(others.handle)).port}"
    gateway = await start(TEAM.replace("URL", url))
    gateway.others = others
    return gateway


async def test_each_vendor_gets_its_own_clients_and_their_keys(team, provider):
    await team.post({"model": "gpt-5"})
    assert provider.last.headers["authorization"] == f"Bearer {API_KEY}"
    await team.post({"model": "claude"}, MESSAGES, key=None, headers=ANTHROPIC_CLIENT)
    assert team.others.last.path == "/anthropic/v1/messages"
    assert team.others.last.headers["x-api-key"] == API_KEY
    await team.post({}, f"{GEMINI}?key={API_KEY}", key=None)
    assert team.others.last.path == f"/google{GEMINI}?key={API_KEY}"
    assert len(provider.seen) == 1


@pytest.mark.parametrize("path", [CHAT, MESSAGES])
async def test_an_upstream_picked_by_model_gets_no_key(team, path):
    headers = {"x-api-key": API_KEY, "api-key": API_KEY, "openai-organization": "org-ours"}
    got = await team.post({"model": "llama4"}, f"{path}?key={API_KEY}&a=1", headers=headers)
    assert (got.status, team.others.last.path) == (200, f"/local{path}?a=1")
    assert API_KEY not in team.others.everything
    assert "org-ours" not in team.others.everything
    team.others.answer = Reply({}, 401)
    assert "pass_key" in error_of(await team.post({"model": "llama4"}, path))["message"]


async def test_models_are_listed_by_the_vendor_of_the_dialect(team, provider):
    await team.request("GET", "/v1/models")
    await team.request("GET", "/v1beta/openai/models")
    await team.request("GET", "/v1/models/claude", headers=ANTHROPIC_CLIENT, key=None)
    await team.request("GET", "/v1/models", headers=GEMINI_CLIENT, key=None)
    await team.request("GET", f"/v1beta/models?key={API_KEY}", key=None)
    assert [seen.path for seen in provider.seen] == ["/v1/models", "/v1beta/openai/models"]
    assert [seen.path.partition("?")[0] for seen in team.others.seen] == [
        "/anthropic/v1/models/claude",
        "/google/models",
        "/google/v1beta/models",
    ]
    assert all(API_KEY in seen.everything for seen in team.others.seen)


async def test_an_unknown_route_is_refused_in_the_callers_dialect(start, provider):
    gateway = await start()

    async def refusal(path, headers=None):
        got = await gateway.post({}, path, headers=headers)
        assert got.status == 404
        return json.loads(got.body)

    assert (await refusal("/v1/skills", ANTHROPIC_CLIENT))["error"]["type"] == "not_found_error"
    assert (await refusal("/v1/complete"))["type"] == "error"
    assert (await refusal("/v1/corpora", GEMINI_CLIENT))["error"]["status"] == "NOT_FOUND"
    assert (await refusal("/v1beta/corpora"))["error"]["code"] == 404
    assert (await refusal("/v1/threads/t/messages"))["error"]["param"] is None
    assert (await refusal("/v1/agents/completions"))["error"]["param"] is None
    assert provider.seen == []


OPENAI, CLAUDE = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
LOCAL, CLOUD = "http://vllm.test/v1", "https://cloud.test/v1"
BY_MODEL = [{"url": OPENAI, "models": ["gpt*"]}, {"url": CLAUDE, "models": ["claude*"]}]
CLAUDE_KEY = "sk-ant-" + "fake"


@pytest.mark.parametrize(
    ("upstreams", "path", "model", "key", "host", "passed"),
    [
        ([], MESSAGES, "claude", "k", "api.anthropic.com", True),
        ([], CHAT, "claude", CLAUDE_KEY, "api.openai.com", False),
        (BY_MODEL, CHAT, "gpt-5", "k", "api.openai.com", True),
        (BY_MODEL, MESSAGES, "claude", "k", "api.anthropic.com", True),
        (BY_MODEL, CHAT, "claude", "k", "api.anthropic.com", False),
        (BY_MODEL, CHAT, "claude", CLAUDE_KEY, "api.anthropic.com", True),
        ([*BY_MODEL, {"url": LOCAL}], CHAT, "llama", "k", "vllm.test", False),
        ([{"url": LOCAL, "protocols": ["embeddings"]}, {"url": OPENAI}],
         "/v1/embeddings", "e5", "k", "vllm.test", False),
        ([{"url": LOCAL, "protocols": ["embeddings"]}, {"url": CLOUD}],
         "/v1/embeddings", "e5", "k", "vllm.test", False),
        ([{"url": CLOUD, "models": ["gpt*"], "pass_key": True}, {"url": LOCAL}],
         CHAT, "gpt-5", "k", "cloud.test", True),
        ([{"url": CLOUD, "models": ["gpt*"], "pass_key": True}, {"url": LOCAL}],
         CHAT, "llama", "k", "vllm.test", False),
        ([{"url": CLOUD, "models": ["big*"], "pass_key": True}, {"url": OPENAI}],
         CHAT, "gpt-5", "k", "api.openai.com", True),
        ([BY_MODEL[1], {"url": LOCAL}], CHAT, "llama", CLAUDE_KEY, "vllm.test", False),
        ([{"url": LOCAL}], MESSAGES, "claude", CLAUDE_KEY, "vllm.test", True),
        ([{"url": OPENAI}], GEMINI, "gemini-3", "ya29." + "fake", "api.openai.com", False),
        ([{"url": LOCAL, "protocols": ["embeddings"], "pass_key": False}, {"url": CLOUD}],
         CHAT, "big", "k", "cloud.test", True),
        ([{"url": LOCAL, "protocols": ["embeddings"], "key": "held"}, {"url": CLOUD}],
         CHAT, "big", "k", "cloud.test", True),
        ([{"url": LOCAL, "pass_key": False}], CHAT, "llama", "k", "vllm.test", False),
    ],
)  # fmt: skip
def test_where_a_key_may_go(upstreams, path, model, key, host, passed, tmp_path):
    """Only the choice is made here: nothing is sent to these hosts."""
    policy = parse_policy(json.dumps({"upstreams": upstreams}), folder=tmp_path)
    choice = choose(policy, protocol_for("POST", path, {}), model)
    assert (choice.host, key_is_for(choice, [key])) == (host, passed)


@pytest.mark.parametrize("step", ["..", "%2e%2E", "x%2F..%2F..", "."])
async def test_a_path_that_resolves_to_another_route_is_refused(start, provider, step):
    gateway = await start()
    for route in ("models", "responses"):
        url = URL(f"{gateway.url}/v1/{route}/{step}/input_items", encoded=True)
        async with gateway.http.get(url) as got:
            assert got.status == 404
    assert provider.seen == []


async def test_a_held_key_is_a_bearer_token_at_a_path_like_groqs(start, provider):
    gateway = await start("upstream_key: held")
    await gateway.post({}, "/openai/v1/chat/completions")
    assert provider.last.headers["authorization"] == "Bearer held"


async def test_a_request_that_no_upstream_takes_is_refused(start, provider):
    gateway = await start(f"upstreams: [{{url: '{provider.url}', models: [a]}}]", upstream=None)
    assert error_of(await gateway.post({"model": "b"}))["code"] == "unsupported_endpoint"
    assert provider.seen == []


@pytest.mark.parametrize(
    ("base", "path", "expected"),
    [
        ("/", MESSAGES + "?beta=true", MESSAGES + "?beta=true"),
        ("/anthropic/v1/", MESSAGES, "/anthropic/v1/messages"),
        ("/v1beta", GEMINI, GEMINI),
        ("/google/v1beta", GEMINI, "/google" + GEMINI),
        ("/v1beta", GEMINI.replace("v1beta", "v1"), GEMINI),
        ("/v1beta/openai", CHAT, "/v1beta/openai/chat/completions"),
        ("/v1beta/openai", "/v1beta/openai/chat/completions", "/v1beta/openai/chat/completions"),
        (
            "/base?api-version=1",
            "/chat/completions?a=b",
            "/base/chat/completions?api-version=1&a=b",
        ),
    ],
)
async def test_paths(start, provider, base, path, expected):
    gateway = await start(upstream=provider.url + base)
    await gateway.post({}, path)
    assert provider.last.path == expected


@pytest.mark.parametrize(
    ("path", "more", "header", "value"),
    [
        (CHAT, "", "authorization", "Bearer held"),
        (MESSAGES, "", "x-api-key", "held"),
        (GEMINI, "", "x-goog-api-key", "held"),
        ("/openai/deployments/d/chat/completions", "", "api-key", "held"),
        (MESSAGES, ", key_header: authorization", "authorization", "Bearer held"),
    ],
)
async def test_a_held_key_goes_in_the_protocols_header(start, provider, path, more, header, value):
    gateway = await start(f"upstreams: [{{url: '{provider.url}', key: held{more}}}]")
    await gateway.post({}, f"{path}?key={API_KEY}", headers={"x-api-key": API_KEY})
    assert [(k.lower(), v) for k, v in provider.last.headers.items() if "held" in v] == [
        (header, value)
    ]
    assert API_KEY not in provider.everything


@pytest.mark.parametrize("url", ["localhost:1", "ftp://127.0.0.1", "http://a:b@127.0.0.1:1"])
async def test_a_bad_upstream_stops_start_up(start, url):
    with pytest.raises(SetupError, match="URL"):
        await start(upstream=url)


@pytest.fixture
async def private(provider, aiohttp_raw_server, tmp_path):
    """The mock provider behind a certificate that nobody trusts yet."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, ca_file, key_file = serialization.Encoding.PEM, tmp_path / "ca.pem", tmp_path / "key.pem"
    ca_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ca_file, key_file)
    server = await aiohttp_raw_server(provider.handle, ssl=context)
    return SimpleNamespace(url=f"https://127.0.0.1:{server.port}", port=server.port, ca=ca_file)


async def test_a_private_authority(start, private, monkeypatch):
    untrusting = await start(upstream=private.url)
    assert "ca_file" in error_of(await untrusting.post({}))["message"]
    assert (await (await start("ca_file: ca.pem", upstream=private.url)).post({})).status == 200
    monkeypatch.setenv("SSL_CERT_FILE", str(private.ca))
    assert (await (await start(upstream=private.url)).post({})).status == 200


@pytest.mark.parametrize("content", [None, "not a certificate"])
async def test_a_bad_authority_stops_start_up(start, tmp_path, monkeypatch, content):
    if content:
        (tmp_path / "bad.pem").write_text(content)
    with pytest.raises(SetupError, match=r"bad\.pem"):
        await start("ca_file: bad.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "bad.pem"))
    with pytest.raises(SetupError, match="SSL_CERT_FILE"):
        await start()


@pytest.fixture
async def tunnels(private, monkeypatch):
    """What was asked of an HTTPS_PROXY that leads only to the mock provider."""
    asked = []

    async def pipe(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", private.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    with closing(await asyncio.start_server(tunnel, "127.0.0.1")) as server:
        port = server.sockets[0].getsockname()[1]
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pw@127.0.0.1:{port}")
        yield asked


async def test_https_proxy(tunnels, private, start, provider, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    gateway = await start("ca_file: ca.pem", upstream=private.url)
    assert [(await gateway.post({}, key=None)).status for _ in range(2)] == [200, 200]
    (asked,) = tunnels
    assert asked.startswith(f"CONNECT 127.0.0.1:{private.port} ")
    assert base64.b64encode(b"me:pw").decode() in asked
    assert "authorization" not in provider.everything.lower()


@pytest.mark.parametrize("entry", ["127.0.0.1", "example.test, 127.0.0.0/8", "*"])
async def test_no_proxy(tunnels, private, start, monkeypatch, entry):
    monkeypatch.setenv("NO_PROXY", entry)
    gateway = await start("ca_file: ca.pem", upstream=private.url)
    assert ((await gateway.post({})).status, tunnels) == (200, [])


async def test_plain_http_to_loopback_is_direct(start, provider, monkeypatch, aiohttp_raw_server):
    proxy = Provider()
    server = await aiohttp_raw_server(proxy.handle)
    monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{server.port}")
    await (await start()).post({})
    assert (len(provider.seen), proxy.seen) == (1, [])


async def test_a_proxy_of_another_kind_stops_start_up(start, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://me:hush@127.0.0.1:1")
    with pytest.raises(SetupError, match="HTTPS_PROXY") as caught:
        await start()
    assert "hush" not in str(caught.value)
