import pytest

from gateway.errors import SetupError
from gateway.policy.load import parse_policy
from gateway.server.exposure import check_exposure
from tests.support import chat
from tests.support.values import SECRET
from tests.support.workflow import api, call, converse, register

BOUND = """
classes: {account: {mode: token}}
tools: {pay: {bindings: {to: account}}}
"""
APP, PINNED, HELD = "gateway-key-of-the-app", "gateway-key-of-a-node", "held-provider-key"
CLIENTS = f"""{BOUND}
upstream_key: {HELD}
nodes: {{teller: {{tools: [pay]}}, reviewer: {{}}}}
clients:
  app: {{key: {APP}}}
  pinned: {{key: {PINNED}, node: reviewer, sessions_of: app}}
"""
HELLO = {"model": "m", "messages": [chat.user("hello")]}
CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {"authorization": f"bearer  {APP}"}),
        ("", {"x-api-key": APP}),
        ("", {"api-key": APP, "authorization": "Bearer unused"}),
        ("", {"x-goog-api-key": APP}),
        (f"?key={APP}", {}),
        (f"?%6Bey={APP}", {}),
    ],
)
async def test_a_client_key_is_swapped_for_the_providers(start, provider, query, headers):
    gateway = await start(CLIENTS)
    assert (await gateway.post(HELLO, CHAT + query, headers=headers, key=None)).status == 200
    assert HELD in provider.everything
    assert APP not in provider.everything
    assert gateway.audit()[-1]["caller"] == "app"


@pytest.mark.parametrize("key", [None, APP[:-1], APP + "x", APP.upper(), HELD, "clé"])
async def test_any_other_key_is_refused(start, provider, key):
    gateway = await start(CLIENTS)
    assert (await gateway.post(HELLO, key=key)).status == 401
    assert (await api(gateway, "DELETE", "", key=key))[0] == 401
    assert not provider.seen


async def test_two_clients_keys_at_once_are_refused(start):
    gateway = await start(CLIENTS)
    assert (await gateway.post(HELLO, key=APP, headers={"x-api-key": PINNED})).status == 401


async def test_the_gateways_own_keys_pass_in_neither_direction(start, provider):
    gateway = await start(CLIENTS)
    provider.answer = chat.answering(chat.assistant(f"the key is {HELD}"))
    reply = await converse(gateway, chat.user(f"try {PINNED}"), key=APP)
    assert PINNED not in provider.everything
    assert reply.status == 200
    assert HELD.encode() not in reply.body


async def test_a_pinned_key_cannot_borrow_another_nodes_tools(start):
    gateway = await start(CLIENTS)
    arguments = {"to": await register(gateway, "account", SECRET, key=APP)}
    assert await call(gateway, "pay", arguments, key=APP, node="teller") == {"to": SECRET}
    assert "of node reviewer" in await call(gateway, "pay", arguments, key=PINNED)
    assert (await converse(gateway, key=PINNED, node="teller")).status == 403


@pytest.mark.parametrize("single_user", [True, False])
async def test_single_user_keeps_sessions_across_keys(start, single_user):
    gateway = await start(f"{BOUND}single_user: {single_user}")
    token = await register(gateway, "account", SECRET, key="before-rotation")
    for key in ("after-rotation", None):
        got = await call(gateway, "pay", {"to": token}, key=key)
        assert (got == {"to": SECRET}) is single_user


@pytest.mark.parametrize(
    "headers",
    [{"x-gateway-session": "other"}, {"x-gateway-session": ""}],
)
async def test_a_request_names_one_session(start, provider, headers):
    gateway = await start()
    assert (await gateway.post(HELLO, f"/s/run{CHAT}", headers=headers)).status == 400
    assert (await api(gateway, "DELETE", "", headers=headers))[0] == 400
    assert (await gateway.request("DELETE", "/s/other/gateway/sessions/run")).status == 400
    assert not provider.seen


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://page.example.test"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "page.example.test"}, 403),
        ({"host": "127.0.0.1.example.test"}, 403),
        ({"host": "page.example.test", "origin": "http://page.example.test"}, 403),
        ({"host": "localhost:8787"}, 200),
        ({"host": "[::1]:8787"}, 200),
        ({"sec-fetch-mode": "cors"}, 200),
    ],
)
async def test_a_web_page_cannot_use_a_loopback_gateway(start, headers, status):
    gateway = await start()
    assert (await gateway.post(HELLO, headers=headers)).status == status
    assert (await api(gateway, "PUT", "/state", {}, headers=headers))[0] == status


@pytest.mark.parametrize(
    "policy",
    [
        f"upstream_key: {HELD}",
        "single_user: true",
        f"upstreams: [{{url: 'http://127.0.0.1:9', key: {HELD}}}]",
    ],
)
def test_what_is_for_one_user_starts_on_loopback_only(policy):
    for host in ("127.0.0.1", "::1", "localhost"):
        check_exposure(parse_policy(policy), host)
    for host in ("0.0.0.0", "::", "", "192.0.2.1"):
        check_exposure(parse_policy(CLIENTS), host)
        with pytest.raises(SetupError, match="loopback only"):
            check_exposure(parse_policy(policy), host)
