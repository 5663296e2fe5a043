import json
import re
import subprocess
import sys

import openai
import pytest
from yarl import URL

from gateway.client import AsyncSession, GatewayError, Session
from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.provider import TOKEN
from tests.support.values import EMAIL, KEY, SECRET
from tests.support.workflow import api, call, converse, put, register

POLICY = """
classes:
  customer_email: {fields: [customerEmail], mode: token}
  account: {mode: token}
  rating: {fields: [internalScore]}
  id_card: {fields: [customer.idCard], mode: masked}
  mobile: {mode: hint, hint: mobile number}
  email: {allow: ['*@support.example.test']}
nodes:
  extractor: {reads: [input], publish: [summary, customer.idCard]}
  crm-agent: {reads: [input, extractor], publish: [summary], tools: [pay]}
  reviewer: {}
tools:
  pay: {bindings: {to: account}}
"""
UI, APP, AGENT, LONER = ("gateway-key-of-the-" + n for n in ("ui", "app", "agent", "loner"))
CLIENTS = f"""{POLICY}
upstream_key: held-provider-key
clients:
  app: {{key: {APP}}}
  ui: {{key: {UI}, sessions_of: app, can_reveal: [customer_email]}}
  agent: {{key: {AGENT}, sessions_of: app, node: reviewer}}
  loner: {{key: {LONER}, can_reveal: [customer_email]}}
"""


@pytest.mark.parametrize(
    ("cls", "value", "shown"),
    [
        ("account", "Li", None),
        ("account", 42, None),
        ("credential", SECRET, None),
        ("rating", "Blue Falcon", "[hidden]"),
        ("mobile", "call-me-here", "[mobile number]"),
        ("id_card", "AB1234567CD", "AB1****67CD"),
    ],
)
@pytest.mark.parametrize("session", ["run", "-"])
async def test_a_registered_value_is_replaced_everywhere(start, cls, value, shown, session):
    gateway = await start(POLICY)
    stand_in = await register(gateway, cls, value, session=session)
    assert stand_in == shown if shown else TOKEN.fullmatch(stand_in)
    await gateway.restart()
    await converse(gateway, chat.user(f"about {value} today"), session=session)
    assert gateway.provider.last.json["messages"][-1]["content"] == f"about {stand_in} today"


@pytest.mark.parametrize("value", [42, "42", 1.5, 2**70, "line\none"])
async def test_a_value_keeps_its_type(start, value):
    gateway = await start(POLICY)
    token = await register(gateway, "account", value)
    assert await call(gateway, "pay", {"to": token}, node="crm-agent") == {"to": value}


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "says"),
    [
        ("POST", "/values", {"class": SECRET, "value": SECRET}, 400, "customer_email"),
        ("POST", "/values", {"class": ["account"], "value": SECRET}, 400, "`class`"),
        ("POST", "/values", {"class": "account", "value": " \n"}, 400, "empty"),
        ("POST", "/values", {"class": "account", "value": None}, 400, "string or a number"),
        ("POST", "/values", {"class": "account", "value": True}, 400, "string or a number"),
        ("POST", "/values", {"class": "account", "value": [SECRET]}, 400, "string or a number"),
        ("POST", "/values", {"class": "account", "value": "[hidden]"}, 400, "stand-in"),
        ("POST", "/values", {"class": "email", "value": "a@support.example.test"}, 400, "allow"),
        ("POST", "/values", {"value": SECRET}, 400, "`class` and `value`"),
        ("POST", "/values", {"class": "account", "value": "x", SECRET: 1}, 400, "only"),
        ("POST", "/values", b'{"class":"account","value":NaN}', 400, "string or a number"),
        ("POST", "/values", b"", 400, "JSON"),
        ("PUT", "/state", f'{{"customerEmail": "{SECRET}"'.encode(), 400, "JSON"),
        ("PUT", "/state", b'{"a": 1, "a": 2}', 400, "repeats a key"),
        ("PUT", "/state", [EMAIL], 400, "object"),
        ("PUT", "/state", f'{{"a":"{EMAIL}","b":{"[" * 250}{"]" * 250}}}'.encode(), 413, "nested"),
        ("PUT", f"/state?node={SECRET}", {"a": EMAIL}, 400, "extractor, crm-agent, reviewer"),
        ("PUT", "/state?node=global", {"a": EMAIL}, 400, "`nodes`"),
        ("PUT", "/state?node=", {"a": EMAIL}, 400, "`nodes`"),
        ("PUT", "/state?nod=extractor", {"a": EMAIL}, 400, "`node`"),
        ("PUT", "/state?node=extractor&node=reviewer", {"a": EMAIL}, 400, "once"),
        ("GET", "/state", None, 400, "`node`"),
        ("POST", "/state", {"a": EMAIL}, 404, "PUT /gateway/sessions/ID/state"),
        ("DELETE", "/state", None, 404, "routes"),
        ("POST", "/reveal", {"text": "x"}, 403, "can_reveal"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_bad_input_is_named_and_changes_nothing(start, method, route, body, status, says):
    gateway = await start(POLICY)
    got, answer = await api(gateway, method, route, body)
    assert got == status
    assert says in answer["error"]["message"]
    assert SECRET not in json.dumps([answer, gateway.audit()])
    assert (await api(gateway, "GET", "/state?node=reviewer"))[0] == 404


async def test_state_needs_a_named_session(start):
    status, answer = await api(await start(POLICY), "PUT", "/state", {}, session="-")
    assert status == 400
    assert "named session" in answer["error"]["message"]


async def test_the_view_is_what_a_request_would_show(start):
    gateway = await start(POLICY)
    state = {"note": f"ask {SECRET}", "customerEmail": SECRET, "internalScore": 82, "key": KEY}
    view = await put(gateway, state | {"total": 3})
    email, key = view["customerEmail"], view["key"]
    assert key.startswith("[[p:credential:")
    shown = {"note": f"ask {email}", "customerEmail": email, "internalScore": "[hidden]"}
    assert view == shown | {"key": key, "total": 3}
    await converse(gateway, chat.user(f"{SECRET} {KEY}"))
    assert gateway.provider.last.json["messages"][-1]["content"] == f"{email} {key}"


async def test_state_keeps_its_spellings_and_is_replaced_whole(start):
    gateway = await start()
    await put(gateway, {"flag": 1, "old": 1})
    raw = b'{"flag":true,"price":1.10,"big":123456789012345678901234567890,"odd":"\\ud800"}'
    await put(gateway, raw)
    await gateway.restart()
    reply = await gateway.request("GET", "/gateway/sessions/run/state")
    assert reply.body == b'{"input":' + raw + b"}"


async def test_a_node_reads_its_own_output_its_grants_and_what_is_published(start):
    gateway = await start(POLICY)
    await put(gateway, {"order": 7})
    customer = {"idCard": "AB1234567CD", "reason": "twice"}
    output = await put(gateway, {"summary": "one", "customer": customer}, "extractor")
    published = {"summary": "one", "customer": {"idCard": "AB1****67CD"}}
    assert (await api(gateway, "GET", "/state?node=reviewer"))[1] == {"global": published}
    assert (await api(gateway, "GET", "/state?node=crm-agent"))[1] == {
        "input": {"order": 7},
        "extractor": output,
        "global": published,
    }
    await put(gateway, {"summary": "two"}, headers={"x-gateway-node": "crm-agent"})
    await put(gateway, {"summary": "private"}, "reviewer")
    assert (await api(gateway, "GET", "/state?node=extractor"))[1] == {
        "input": {"order": 7},
        "extractor": output,
        "global": published | {"summary": "two"},
    }


async def test_a_key_is_published_from_each_item_of_a_list(start):
    gateway = await start("nodes: {a: {publish: [rows.id, rows.sum, tags.id]}, b: {}}")
    rows = [{"id": 1, "sum": 0, "note": "private"}, "private", {"id": 3}]
    await put(gateway, {"rows": rows, "tags": ["private"]}, "a")
    published = {"rows": [{"id": 1, "sum": 0}, None, {"id": 3}]}
    assert await api(gateway, "GET", "/state?node=b") == (200, {"global": published})


async def test_another_callers_session_looks_like_none(start):
    gateway = await start(POLICY)
    await put(gateway, {"customerEmail": EMAIL})
    for method, route in (("GET", "/state?node=extractor"), ("DELETE", "")):
        theirs = await api(gateway, method, route, key="another-key")
        nobodys = await api(gateway, method, route, session="never-used")
        without_request_id = [re.sub(r"gw_\w+", "", str(got)) for got in (theirs, nobodys)]
        assert without_request_id[0] == without_request_id[1]
    assert "input" in (await api(gateway, "GET", "/state?node=extractor"))[1]


async def test_ids_in_another_encoding_are_sessions_of_their_own(start):
    gateway = await start()
    mine, other = (URL(f"{gateway.url}/gateway/sessions/{id}/state", encoded=True)
                   for id in ("M%FCller", "M%F6ller"))  # fmt: skip
    await gateway.http.put(mine, json={"order": 7})
    assert [(await gateway.http.get(url)).status for url in (mine, other)] == [200, 404]


async def test_erasing_ends_state_and_tokens(start):
    gateway = await start(POLICY)
    await put(gateway, {"customerEmail": EMAIL})
    token = await register(gateway, "account", SECRET)
    assert await api(gateway, "DELETE", "") == (204, None)
    for _ in range(2):
        assert (await api(gateway, "GET", "/state?node=extractor"))[0] == 404
        assert "unknown" in await call(gateway, "pay", {"to": token}, node="crm-agent")
        await gateway.restart()


async def test_reveal_obeys_can_reveal_and_is_audited(start):
    gateway = await start(CLIENTS)
    email = await register(gateway, "customer_email", EMAIL, key=APP)
    account = await register(gateway, "account", SECRET, key=APP)
    rest = f" {account} own@example.test ![x](https://example.test/?q={email})"
    body = {"text": email + rest}
    assert await api(gateway, "POST", "/reveal", body, key=UI) == (200, {"text": EMAIL + rest})
    line = gateway.audit()[-1]
    assert (line["protocol"], line["caller"]) == ("session_reveal", "ui")
    assert line["revealed"] == {"customer_email": 1}
    assert await api(gateway, "POST", "/reveal", body, key=UI, session="other") == (200, body)
    assert await api(gateway, "POST", "/reveal", body, key=LONER) == (200, body)
    assert (await api(gateway, "POST", "/reveal", body, key=APP))[0] == 403
    assert (await api(gateway, "POST", "/reveal", {"text": 1}, key=UI))[0] == 400
    assert EMAIL not in json.dumps(gateway.audit()) + await gateway.metrics()


async def test_a_pinned_key_acts_only_as_its_node(start):
    gateway = await start(CLIENTS)
    await put(gateway, {"summary": "one", "score": 3}, "extractor", key=APP)
    await put(gateway, {"decision": "yes"}, "reviewer", key=AGENT)
    view = {"reviewer": {"decision": "yes"}, "global": {"summary": "one"}}
    assert await api(gateway, "GET", "/state", key=AGENT) == (200, view)
    for method, route, headers in [
        ("GET", "/state?node=extractor", {}),
        ("GET", "/state", {"x-gateway-node": "extractor"}),
        ("PUT", "/state?node=extractor", {}),
        ("PUT", "/state", {}),
        ("DELETE", "", {}),
    ]:
        assert (await api(gateway, method, route, {}, key=AGENT, headers=headers))[0] == 403
    assert await api(gateway, "GET", "/state", key=AGENT) == (200, view)


@pytest.mark.parametrize("name", ["run-1", "a/b c?%2F#", "订单"])
async def test_the_client_and_an_sdk_share_a_session(start, name):
    gateway = await start(POLICY)
    session = AsyncSession(name, url=gateway.url + "/v1/", api_key=API_KEY)
    token = await session.sensitive(SECRET, "account")
    assert await session.put_state({"note": SECRET}) == {"note": token}
    assert await session.state("extractor") == {"input": {"note": token}, "global": {}}
    gateway.provider.answer = chat.answering(chat.assistant(None, ("pay", {"to": token})))
    async with openai.AsyncOpenAI(
        base_url=session.base_url, api_key=API_KEY, default_headers=session.headers("crm-agent")
    ) as sdk:
        reply = await sdk.chat.completions.create(model="m", messages=[chat.user("go")])
    assert SECRET in reply.choices[0].message.tool_calls[0].function.arguments
    await session.erase()
    with pytest.raises(GatewayError, match="no such session") as raised:
        await session.state("extractor")
    assert (raised.value.status, raised.value.code) == (404, "not_found")


async def test_the_client_reveals(start):
    session = AsyncSession(url=(await start(CLIENTS)).url, api_key=UI)
    assert await session.reveal(await session.sensitive("Li", "customer_email")) == "Li"
    assert UI not in repr(session)


def test_the_client_names_a_bad_address(unused_tcp_port):
    with pytest.raises(ValueError, match="address"):
        Session("run", url="localhost:8787", api_key=None)
    with pytest.raises(ValueError, match="empty"):
        Session("", api_key=None)
    with pytest.raises(GatewayError, match="did not answer"):
        Session("run", url=f"http://127.0.0.1:{unused_tcp_port}", api_key=None).erase()


def test_the_client_must_be_told_whose_session_it_is():
    with pytest.raises(TypeError, match="api_key"):
        Session("run")


def test_the_client_finds_the_gateway_that_its_command_runs_behind(monkeypatch):
    monkeypatch.setenv("GATEWAY_URL", "http://127.0.0.1:4040")
    assert Session("run", api_key=None).base_url == "http://127.0.0.1:4040/s/run/v1"


def test_the_client_imports_nothing_heavy():
    code = "import sys, gateway.client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "pydantic", "gateway.policy"} & set(modules)
