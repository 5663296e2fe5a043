"""What a caller must not be able to do with the gateway's credentials."""

import pytest

from gateway.errors import SetupError
from gateway.policy.load import parse_policy
from gateway.server.reload import checked
from gateway.server.settings import Settings
from tests.support import chat
from tests.support.provider import Reply

CLIENTS = "\nupstream_key: held-key\nclients: {app: {key: key-of-the-app}}"
ACCOUNT = (
    "OpenAI-Project OpenAI-Organization OpenAI_Project x-goog-user-project anthropic-workspace-id"
    " anthropic-user-profile-id chatgpt-account-id x-goog-iam-authority-selector X-HF-Bill-To"
).split()


def for_anyone(policy, folder):
    """The check of start-up. No socket is opened."""
    return checked(parse_policy(policy), Settings(data_dir=folder, host="0.0.0.0"))


@pytest.mark.parametrize(
    "policy",
    [
        "mcp_servers: {crm: {url: 'http://127.0.0.1:9', headers: {X-Pass: held}}}",
        "mcp_servers: {crm: {url: 'http://me:held@127.0.0.1:9'}}",
        "mcp_servers: {crm: {url: 'http://127.0.0.1:9/?api_key=held'}}",
        "mcp_servers: {crm: {url: 'http://127.0.0.1:9/s/held0Vx7kq2Lm9zTbHn4wq8/mcp'}}",
        "mcp_servers: {crm: {command: [server, --token, held]}}",
        "upstream: 'http://127.0.0.1:9/?key=held'",
        "upstreams: [{url: 'http://127.0.0.1:9', auth: aws}]",
    ],
)
def test_any_held_credential_needs_clients_off_loopback(tmp_path, policy):
    with pytest.raises(SetupError, match="loopback only") as refused:
        for_anyone(policy, tmp_path)
    assert "held" not in str(refused.value)
    for_anyone(policy + CLIENTS, tmp_path)


def test_a_server_that_anyone_could_call_anyway_does_not(tmp_path):
    policy = "mcp_servers: {crm: {url: 'http://127.0.0.1:9/v2/mcp?tools=all'}}"
    assert for_anyone(policy + "\nupstream: 'http://127.0.0.1:9?api-version=1'", tmp_path)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://rebound.example", "host": "rebound.example"}, 403),
        ({"host": "gateway.example"}, 200),
    ],
)
async def test_origin_is_checked_on_mcp_on_every_host(
    start, provider, monkeypatch, headers, status
):
    monkeypatch.setattr("gateway.server.app.is_loopback", lambda _: False)
    gateway = await start(f"mcp_servers: {{crm: {{url: '{provider.url}'}}}}")
    provider.answer = {"jsonrpc": "2.0", "id": 1, "result": {}}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert (await gateway.post(ping, "/mcp/crm", headers=headers)).status == status
    assert len(provider.seen) == (status == 200)


@pytest.mark.parametrize("policy", [CLIENTS, "upstream_key: held-key"])
async def test_a_caller_does_not_choose_the_account_of_a_held_key(start, provider, policy):
    path = "/v1/chat/completions?%24userProject=theirs&access_token=theirs&a=b"
    headers = dict.fromkeys(ACCOUNT, "theirs") | {"anthropic-beta": "new"}
    await (await start(policy)).post({}, path, headers=headers, key="key-of-the-app")
    assert "theirs" not in provider.everything
    assert (provider.last.path[-4:], provider.last.headers["anthropic-beta"]) == ("?a=b", "new")


async def test_with_its_own_key_or_by_the_policy_it_does(start, provider):
    headers = dict.fromkeys(ACCOUNT, "theirs")
    await (await start()).post({}, headers=headers)
    assert [provider.last.headers[name] for name in ACCOUNT] == list(headers.values())
    entry = f"{{url: '{provider.url}', key: held-key, pass_headers: OpenAI-Project}}"
    await (await start(f"upstreams: [{entry}]")).post({}, headers=headers)
    assert [name for name in ACCOUNT if name in provider.last.headers] == ["OpenAI-Project"]


async def test_no_header_turns_a_request_into_one_that_was_not_inspected(start, provider):
    headers = {"X-HTTP-Method-Override": "DELETE", "X-Original-URL": "/v1/files"}
    await (await start()).post({}, headers=headers)
    assert not [name for name in headers if name in provider.last.headers]


async def test_headers_named_in_connection_are_for_one_hop(start, provider):
    hop = {"Connection": "keep-alive, X-Hop", "x-hop": "1", "x-other": "2"}
    provider.answer = Reply({"choices": []}, headers=hop)
    reply = await (await start()).post({"messages": [chat.user("hi")]}, headers=hop)
    for headers in (provider.last.headers, reply.headers):
        assert ("x-hop" in headers, "x-other" in headers) == (False, True)


async def test_an_aws_signature_is_the_caller_of_its_key_id(start):
    gateway = await start(CLIENTS)
    for key_id, status in [("key-of-the-app", 200), ("AKIAOTHER", 401)]:
        scope = f"{key_id}/20270101/us-east-1/bedrock/aws4_request"
        signed = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=00"
        assert (await gateway.post({}, headers={"authorization": signed})).status == status
