import json
from itertools import product

import pytest

from tests.support import chat
from tests.support.values import EMAIL, SECRET
from tests.support.workflow import call, converse, put, register

POLICY = """
classes:
  account: {mode: token}
nodes:
  extractor: {reads: [input], publish: [ticket], tools: [lookup]}
  agent: {reads: [input], tools: ['*']}
  stranger: {tools: ['*']}
tools:
  lookup: {bindings: {token: {state: input.entry}}}
  nested: {bindings: {auth.bearer: {state: input.keys.1}}}
  close: {bindings: {id: {state: global.ticket}}}
  peek: {bindings: {id: {state: extractor.ticket}}}
  fetch: {bindings: {auth: {state: input.entry, when: {url: {host: crm.example.test}}}}}
  pay: {bindings: {to: {classes: [account], token_only: true}}}
  send: {bindings: {to: {classes: [account], when: {mode: {equals: safe}}}}}
  get: {bindings: {url: {classes: [account], within: url, when: {url: {host: crm.example.test}}}}}
  profile: {result: {allow: [status, plan.name]}}
  whoami: {result: {fields: {.: account}}}
  orders: {result: {fields: {ref: account}}}
"""


@pytest.fixture
async def gateway(start):
    return await start(POLICY)


async def result_as_sent(gateway, tool, result, arguments=None, **options):
    turn = chat.assistant(None, (tool, arguments or {}))
    gateway.provider.answer = chat.answering(chat.assistant("ok"))
    reply = await converse(gateway, chat.user("go"), turn, chat.tool_result(result), **options)
    assert reply.status == 200
    return gateway.provider.last.json["messages"][-1]["content"]


@pytest.mark.parametrize(
    "written", [{}, {"token": "[hidden]"}, {"token": None}, {"token": [1]}, ""]
)
async def test_state_fills_whatever_the_model_wrote(gateway, written, stream):
    assert await put(gateway, {"entry": SECRET}) == {"entry": "[hidden]"}
    tools = [chat.tool("lookup", token={"type": "string"})]
    got = await call(gateway, "lookup", written, node="agent", stream=stream, tools=tools)
    assert got == {"token": SECRET}
    assert gateway.provider.last.json["tools"] == [chat.tool("lookup")]
    await result_as_sent(gateway, "lookup", "done", got)
    replayed = gateway.provider.last.json["messages"][-2]["tool_calls"][0]["function"]
    assert json.loads(replayed["arguments"]) == (written or {})


async def test_state_fills_each_item_of_a_list(gateway):
    await put(gateway, {"keys": ["other", SECRET]})
    written = {"auth": [{"row": 1}, {"row": 2, "bearer": "mine"}, 3]}
    got = await call(gateway, "nested", written, node="agent")
    assert got == {"auth": [{"row": 1, "bearer": SECRET}, {"row": 2, "bearer": SECRET}, 3]}
    await result_as_sent(gateway, "nested", "done", got)
    replayed = gateway.provider.last.json["messages"][-2]["tool_calls"][0]["function"]
    assert json.loads(replayed["arguments"]) == written


@pytest.mark.parametrize(
    ("value", "part"),
    [
        (SECRET, SECRET),
        ("Walrus", "Walrus"),
        (4821, "4821"),
        ("731", "731"),
        ({"user": "svc-refunds", "scopes": ["read-orders"]}, "read-orders"),
        ("Bearer " + SECRET, SECRET),
    ],
)
async def test_a_filled_value_does_not_come_back_in_an_echo(gateway, value, part):
    await put(gateway, {"entry": value})
    got = await call(gateway, "lookup", {}, node="agent")
    assert got == {"token": value}
    await gateway.restart()
    for echo in ({"you sent": value}, f"401: {part} is not valid"):
        assert part not in await result_as_sent(gateway, "lookup", echo, got)
    assert part not in gateway.provider.last.raw.decode()


async def test_a_value_that_a_later_policy_binds_is_hunted_too(start):
    gateway = await start()
    await put(gateway, {"entry": SECRET})
    gateway.policy = POLICY
    await gateway.restart()
    assert await call(gateway, "lookup", {}, node="agent") == {"token": SECRET}
    assert await result_as_sent(gateway, "lookup", f"bad {SECRET}") == "bad [hidden]"


async def test_a_filled_value_keeps_its_class_and_a_flag_is_not_hunted(gateway):
    view = await put(gateway, {"entry": EMAIL, "keys": [0, True], "urgent": True})
    assert view["entry"].startswith("[[p:email:")
    assert (view["keys"], view["urgent"]) == ([0, True], True)
    assert await call(gateway, "nested", {}, node="agent") == {"auth": {"bearer": True}}


@pytest.mark.parametrize(
    ("tool", "options", "says"),
    [
        ("lookup", {"node": "stranger"}, "`reads`"),
        ("lookup", {"node": "nobody"}, "names none"),
        ("lookup", {}, "names none"),
        ("lookup", {"node": "agent", "session": "-"}, "named session"),
        ("lookup", {"node": "agent", "session": "other"}, "nothing there"),
        ("lookup", {"node": "agent", "key": "another-key"}, "nothing there"),
        ("nested", {"node": "agent"}, "nothing there"),
        ("close", {"node": "extractor"}, "not among the `tools`"),
        ("peek", {"node": "agent"}, "`reads`"),
    ],
)
async def test_a_state_binding_refuses(gateway, tool, options, says):
    await put(gateway, {"entry": SECRET, "keys": ["only-one"]})
    await put(gateway, {"ticket": "T-1009"}, "extractor")
    assert says in await call(gateway, tool, {}, **options)
    assert await call(gateway, "close", {}, node="stranger") == {"id": "T-1009"}


async def test_a_stand_in_in_state_is_neither_delivered_nor_restored(gateway):
    token = await register(gateway, "account", SECRET)
    for stand_in in (token, f"Bearer {token}", "[hidden]"):
        await put(gateway, {"entry": stand_in})
        assert "holds a stand-in" in await call(gateway, "lookup", {}, node="agent")


async def test_a_real_value_must_fit_the_original_schema(gateway):
    await put(gateway, {"entry": SECRET})
    tools = [chat.tool("lookup", token={"type": "integer"})]
    refusal = await call(gateway, "lookup", {}, node="agent", tools=tools)
    assert "schema" in refusal
    assert SECRET not in refusal


async def test_token_only(gateway):
    token = await register(gateway, "account", SECRET)
    assert await call(gateway, "pay", {"to": [token]}, node="agent") == {"to": [SECRET]}
    other = await register(gateway, "email", EMAIL)
    for written in ("made-up", f"{token},x", token * 2, 7, SECRET, [token, "x"], other):
        assert isinstance(await call(gateway, "pay", {"to": written}, node="agent"), str), written


async def test_when_on_a_host(gateway):
    await put(gateway, {"entry": SECRET})
    for url in ("https://crm.example.test/a?b", "HTTP://CRM.example.test:8443"):
        assert (await call(gateway, "fetch", {"url": url}, node="agent"))["auth"] == SECRET
    for url in (
        "https://crm.example.test.other.test/",
        "https://crm.example.test@other.test/",
        "https://other.test\\@crm.example.test/",
        "https://other.test/#crm.example.test",
        "https://crm.example.test\n.other.test",
        "//crm.example.test",
        ["https://crm.example.test", "https://other.test"],
        {"href": "https://crm.example.test"},
        "",
        None,
    ):
        assert "`when`" in await call(gateway, "fetch", {"url": url}, node="agent"), url


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": ["https://crm.example.test", {"next": "https://other.test"}]},
        {"url": "https://crm.example.test", "URL": "https://other.test"},
    ],
    ids=["an object beside it", "a key that Go's decoder takes for the same"],
)
async def test_when_allows_no_second_reading(gateway, arguments):
    await put(gateway, {"entry": SECRET})
    assert "`when`" in await call(gateway, "fetch", arguments, node="agent")


async def test_when_on_equality_and_on_the_argument_itself(gateway):
    token = await register(gateway, "account", "a&b/c d")
    assert (await call(gateway, "send", {"to": token, "mode": "safe"}, node="agent"))["to"] != token
    for rest in ({"mode": "Safe"}, {}, {"mode": ["safe", "loud"]}):
        assert "`when`" in await call(gateway, "send", {"to": token} | rest, node="agent")
    got = await call(gateway, "get", {"url": f"https://crm.example.test/?q={token}"}, node="agent")
    assert got == {"url": "https://crm.example.test/?q=a%26b%2Fc%20d"}
    for url in (f"https://other.test/{token}", f"https://{token}.crm.example.test/"):
        assert "`when`" in await call(gateway, "get", {"url": url}, node="agent")


async def test_result_allow_hides_every_other_leaf(gateway):
    result = {"status": "ok", "age": 41, "plan": [{"name": "gold", "owner": "Quill"}], "vip": True}
    assert json.loads(await result_as_sent(gateway, "profile", result)) == {
        "status": "ok",
        "age": "[hidden]",
        "plan": [{"name": "gold", "owner": "[hidden]"}],
        "vip": "[hidden]",
    }
    assert EMAIL not in await result_as_sent(gateway, "profile", {"status": f"sent to {EMAIL}"})


@pytest.mark.parametrize(
    "result",
    [
        "Quill is active",
        '{"status": "ok", "owner": "Quill',
        '{"status": "ok"} owner: Quill',
        'Quill: {"status": "ok"}',
        "{'status': 'ok', 'owner': Person(Quill)}",
        '{"status": "ok", /* Quill */ "a": 1}',
        '["Quill"]',
        '{"inner": {"status": "Quill"}}',
    ],
)
async def test_result_allow_hides_what_it_cannot_place(gateway, result):
    assert "Quill" not in await result_as_sent(gateway, "profile", result)


async def test_result_fields_hold_for_one_tool(gateway):
    token = await result_as_sent(gateway, "whoami", "mia_li_3668")
    assert await call(gateway, "pay", {"to": token}, node="agent") == {"to": "mia_li_3668"}
    assert "R-20417" not in await result_as_sent(gateway, "orders", {"ref": "R-20417"})
    assert "R-99120" in await result_as_sent(gateway, "other", {"ref": "R-99120"})


@pytest.mark.parametrize("form", ["%s\r\n", '"%s"', ' ["%s", null]', "{'id': '%s'}"])
async def test_a_whole_result_is_its_value_however_it_is_wrapped(gateway, form):
    shown = await result_as_sent(gateway, "whoami", form % "mia_li_3668")
    assert shown == form % await register(gateway, "account", "mia_li_3668")


MATRIX = """
upstream_key: held-provider-key
damaged_tokens: refuse
clients:
  a: {key: gateway-key-of-caller-a}
  b: {key: gateway-key-of-caller-b}
classes:
  account: {mode: token}
  pin: {mode: token}
  rating: {}
nodes:
  teller: {tools: [pay]}
  mailer: {tools: [mail, note]}
tools:
  pay: {bindings: {to: [account, email], auth: pin}}
  mail: {bindings: {to: email}}
"""
VALUES = {"account": "acct-55012", "pin": "pin-77310", "email": EMAIL, "rating": "grade-aa9"}
ALLOWED = {
    ("account", "pay", "to", "teller", "one", "a"),
    ("email", "pay", "to", "teller", "one", "a"),
    ("pin", "pay", "auth", "teller", "one", "a"),
    ("email", "mail", "to", "mailer", "one", "a"),
}


async def test_exactly_the_allowed_pairs_are_restored(start, stream):
    gateway = await start(MATRIX)
    stand_ins = {
        cls: await register(gateway, cls, value, session="one", key="gateway-key-of-caller-a")
        for cls, value in VALUES.items()
    }
    restored = set()
    for case in product(
        VALUES,
        ("pay", "mail", "note"),
        ("to", "auth"),
        ("teller", "mailer", "nobody", None),
        ("one", "two", "-"),
        "ab",
    ):
        cls, tool, argument, node, session, caller = case
        where = {"node": node, "session": session, "key": f"gateway-key-of-caller-{caller}"}
        got = await call(gateway, tool, {argument: stand_ins[cls]}, stream=stream, **where)
        if any(value in str(got) for value in VALUES.values()):
            assert got == {argument: VALUES[cls]}
            restored.add(case)
        else:
            assert isinstance(got, str) or cls == "rating", case
    assert restored == ALLOWED
