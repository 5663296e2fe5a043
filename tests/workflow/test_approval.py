import asyncio
import json

import pytest

from tests.support import chat
from tests.support.dialects import script
from tests.support.provider import DROP, Provider, Reply
from tests.support.values import EMAIL, KEY, SECRET
from tests.support.workflow import call, converse, put, register

YES, NO = {"approved": True}, {"approved": False}
STATE = "pass-from-state-7"


@pytest.fixture
async def approver(aiohttp_raw_server):
    mock = Provider()
    mock.answer = YES
    mock.server = await aiohttp_raw_server(mock.handle)
    mock.url = f"http://127.0.0.1:{mock.server.port}"
    return mock


@pytest.fixture
async def gateway(start, approver):
    gateway = await start(f"""
limits: {{approval_seconds: 1.5, keep_alive_seconds: 0.05}}
classes:
  account: {{mode: token, reveal: true}}
tools:
  pay:
    unbound: keep
    bindings:
      to: {{classes: [account], approval: '{approver.url}/pay'}}
  login:
    bindings:
      auth: {{state: input.pass, approval: '{approver.url}/login'}}
""")
    gateway.token = await register(gateway, "account", SECRET)
    await put(gateway, {"pass": STATE})
    return gateway


def decisions(gateway):
    return [(call["decision"], call["reason"]) for call in gateway.audit()[-1]["calls"]]


async def test_a_yes_releases_the_call(gateway, approver, stream):
    got = await call(gateway, "pay", {"to": gateway.token, "sum": 5}, stream=stream)
    assert got == {"to": SECRET, "sum": 5}
    (asked,) = approver.seen
    assert "authorization" not in asked.headers
    assert asked.json == {
        "tool": "pay",
        "call_id": "call_0",
        "arguments": {"to": gateway.token, "sum": 5},
        "releases": [{"path": "to", "class": "account"}],
        "client": None,
        "session": "run",
        "node": None,
    }
    assert decisions(gateway) == [("restored", "approved")]


async def test_the_endpoint_gets_no_raw_value_and_no_state(gateway, approver):
    await call(gateway, "pay", {"to": SECRET, "note": f"{EMAIL} {KEY} {STATE}", EMAIL: 1})
    assert approver.last.json["arguments"]["to"] == gateway.token
    assert await call(gateway, "login", {"auth": "a guess"}) == {"auth": STATE}
    assert approver.last.json["arguments"] == {}
    token = await register(gateway, "account", SECRET, session=EMAIL)
    await call(gateway, "pay", {"to": token}, session=EMAIL)
    assert len(approver.seen) == 3
    assert not any(value in approver.everything for value in (SECRET, EMAIL, KEY, STATE))


async def test_anything_but_a_plain_yes_is_a_no(gateway, approver, stream):
    for answer in (
        NO,
        {},
        {"approved": "true"},
        {"approved": 1},
        Reply(b"true"),
        Reply(b""),
        Reply(b"<html>"),
        Reply(b'{"approved": false, "approved": true}'),
        YES | {"padding": "x" * 70_000},
        Reply(YES, 202),
        Reply(YES, 500),
        Reply(YES, 307, headers={"location": "/elsewhere"}),
        Reply([b'{"approved": true}', DROP]),
    ):
        approver.answer, approver.seen = answer, []
        assert "`approval`" in await call(gateway, "pay", {"to": gateway.token}, stream=stream)
        assert len(approver.seen) == 1
    await approver.server.close()
    assert "`approval`" in await call(gateway, "pay", {"to": gateway.token}, stream=stream)
    assert decisions(gateway) == [("refused", "approval_failed")]


async def test_silence_is_a_no_and_the_client_is_kept_alive(gateway, approver, provider):
    approver.answer = lambda _: asyncio.sleep(2, YES)
    provider.answer = chat.answering(chat.assistant(None, ("pay", {"to": gateway.token})))
    reply = await converse(gateway, stream=True)
    assert b": keep-alive" in reply.body
    assert SECRET.encode() not in reply.body
    assert decisions(gateway) == [("refused", "approval_timeout")]


async def test_one_no_withholds_every_call(gateway, approver, provider, stream):
    approver.answer = lambda seen: YES if seen.path == "/pay" else NO
    calls = ("pay", {"to": gateway.token}), ("clock", {}), ("login", {})
    provider.answer = chat.answering(chat.assistant(None, *calls))
    reply = await converse(gateway, stream=stream)
    assert b"said no" in reply.body
    assert not any(word.encode() in reply.body for word in (SECRET, STATE, "clock"))
    assert [decision for decision, _ in decisions(gateway)] == ["withheld", "withheld", "refused"]
    assert '"restored"' not in json.dumps(gateway.audit()[-1])


async def test_nobody_is_asked_about_a_call_that_releases_nothing(gateway, approver):
    assert await call(gateway, "pay", {"to": "the shop"}) == {"to": "the shop"}
    assert not approver.seen


async def test_every_protocol_asks_once_and_obeys(start, approver, provider, protocol, stream):
    url = approver.url.replace("//", "//gateway:made-up@")
    gateway = await start(f"""
classes: {{secret: {{values: [{SECRET}], mode: token}}}}
tools: {{pay: {{bindings: {{to: {{classes: [secret], approval: '{url}'}}}}}}}}
""")
    damaged, good = (("", [("pay", {"to": to})]) for to in ("[[p:secret:abc]]", "TOKEN"))
    script(provider, protocol, damaged, good, good)
    assert (await protocol.ask(gateway, stream)).calls == [{"to": SECRET}]
    (asked,) = approver.seen
    assert asked.json["arguments"] == {"to": provider.last.token("secret")}
    assert asked.headers["authorization"].startswith("Basic ")
    approver.answer = NO
    with pytest.raises(Exception, match="said no"):
        await protocol.ask(gateway, stream)
