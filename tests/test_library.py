"""The engine in the caller's own process."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

import gateway
from gateway.client import AsyncSession
from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.needs import ROOT
from tests.support.values import EMAIL, SECRET

POLICY = """
classes:
  secret: {fields: [crmToken, pin], mode: token}
  nickname: {fields: [nickname], mode: token, reveal: true}
  rating: {fields: [rating]}
tools:
  crm_lookup: {bindings: {token: secret, email: email}}
  orders: {result: {allow: [status]}}
  pay: {bindings: {token: {classes: secret, approval: 'http://127.0.0.1:9/ask'}}}
"""
RECORD = {"crmToken": SECRET, "pin": 482133, "nickname": "Zuzu", "rating": 87, "total": 1.5}


@pytest.fixture
def opened(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return lambda: gateway.Gateway(tmp_path / "policy.yaml", data_dir=tmp_path / "data")


@pytest.fixture
def session(opened):
    with opened() as library:
        yield library.session("run-17")


def test_values_go_only_where_the_policy_binds_them(session):
    shown = session.protect(RECORD)
    assert (shown["rating"], shown["total"]) == ("[hidden]", 1.5)
    assert session.protect(f"It is {SECRET}.") == f"It is {shown['crmToken']}."
    assert session.bind("crm_lookup", {"token": shown["pin"], "n": 0.1}) == {
        "token": 482133,
        "n": 0.1,
    }
    assert session.bind("crm_lookup", json.dumps({"token": shown["crmToken"]})) == json.dumps(
        {"token": SECRET}
    )
    assert session.reveal(f"{shown['nickname']} {shown['pin']}") == f"Zuzu {shown['pin']}"


@pytest.mark.parametrize(
    ("tool", "key", "why"),
    [
        ("search", "crmToken", "no binding"),
        ("crm_lookup", "rating", "no way back"),
        ("pay", "crmToken", "approval"),
    ],
)
def test_a_call_is_refused(session, tool, key, why):
    with pytest.raises(gateway.CallRefused, match=why) as refused:
        session.bind(tool, {"token": session.protect(RECORD)[key]})
    assert SECRET not in str(refused.value)


def test_a_tools_result_follows_its_rules_and_gives_no_echo_away(session):
    assert session.protect({"status": "open", "note": "x"}, tool="orders") == {
        "status": "open",
        "note": "[hidden]",
    }
    assert session.protect([{"status": "open", "note": "x"}], tool="orders") == [
        {"status": "open", "note": "[hidden]"}
    ]
    session.bind("crm_lookup", {"token": session.protect(RECORD)["crmToken"]})
    assert SECRET not in session.protect(f"no such key: id{SECRET}x")


def test_what_is_not_json_is_refused(session):
    with pytest.raises(gateway.Refusal, match="not JSON"):
        session.protect({"born": date(1984, 5, 3)})


def test_tokens_outlive_the_process_and_no_file_shows_a_value(opened, tmp_path):
    with opened() as library:
        token = library.session("a").protect(EMAIL)
    with pytest.raises(gateway.SetupError, match="closed"):
        library.session("a").protect(EMAIL)
    with opened() as library:
        assert library.session("a").bind("crm_lookup", {"email": token}) == {"email": EMAIL}
        with pytest.raises(gateway.CallRefused, match="unknown"):
            library.session("b").bind("crm_lookup", {"email": token})
    assert not any(EMAIL.encode() in path.read_bytes() for path in (tmp_path / "data").iterdir())


def test_threads_share_a_session(session):
    addresses = [f"user{number}@example.test" for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        tokens = list(pool.map(session.protect, addresses))
    assert [session.bind("crm_lookup", {"email": token})["email"] for token in tokens] == addresses


async def test_the_library_the_session_api_and_the_model_see_the_same_tokens(
    start, provider, opened, tmp_path
):
    server = await start(POLICY, data_dir=tmp_path / "data")
    remote = await AsyncSession("run", url=server.url, api_key=API_KEY).protect(RECORD)
    await server.post(
        {"messages": [chat.assistant(None, ("find", {})), chat.tool_result(RECORD)]},
        path="/s/run/v1/chat/completions",
    )
    with await asyncio.to_thread(opened) as library:
        assert library.session("run", api_key=API_KEY).protect(RECORD) == remote
    assert json.loads(provider.last.json["messages"][-1]["content"]) == remote
    assert SECRET not in json.dumps([remote, server.audit()]) + await server.metrics()


def test_the_example_runs_and_loads_no_aiohttp():
    code = "import runpy, sys; runpy.run_path('examples/with_library.py', run_name='__main__'); print('aiohttp' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    shown, bound, refused, has_aiohttp = ran.stdout.splitlines()
    assert "alice@" not in shown and "alice@example.com" in bound and "refused" in refused
    assert has_aiohttp == "False"


def test_a_clients_key_brings_its_own_policy(tmp_path):
    (tmp_path / "own.yaml").write_text("classes: {ticket: {fields: [ticketRef]}}")
    (tmp_path / "policy.yaml").write_text(
        "upstream_key: provider-key-1234\nclients: {a: {key: support-key-1, policy: own.yaml}}"
    )
    with gateway.Gateway(tmp_path / "policy.yaml", data_dir=tmp_path / "data") as library:
        session = library.session("run", api_key="support-key-1")
        assert session.protect({"ticketRef": "T-88Qz-1"}) == {"ticketRef": "[hidden]"}
