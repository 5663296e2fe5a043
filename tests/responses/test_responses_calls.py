import json

import openai
import pytest

from tests.support import chat
from tests.support import responses as r
from tests.support.harness import error_of
from tests.support.provider import DROP, sse
from tests.support.values import AWKWARD, POLICY, SECRET

ASK = [r.user(f"Look up {SECRET}")]
STREAMED = {"model": "m", "input": ASK, "stream": True}
BUILT_IN = f"""{POLICY}
  mcp__crm.lookup: {{bindings: {{token: secret}}}}
  run_sql: {{bindings: {{'**': secret}}}}
  local_shell: {{bindings: {{env.KEY: secret}}}}
  shell: {{bindings: {{commands: {{classes: [secret], within: shell}}}}}}
  apply_patch: {{bindings: {{diff: secret}}}}
  computer: {{bindings: {{text: secret}}}}
  tool_search: {{bindings: {{query: secret}}}}
  video_read: {{bindings: {{'**': secret}}}}
"""
CLIENT_CALLS = {
    "mcp__crm.lookup": r.call("lookup", {"token": "@"}, namespace="mcp__crm"),
    "run_sql": {"type": "custom_tool_call", "name": "run_sql", "input": "select '@'"},
    "local_shell": {
        "type": "local_shell_call",
        "action": {"type": "exec", "command": ["env"], "env": {"KEY": "@"}},
    },
    "shell": {"type": "shell_call", "action": {"commands": ["ls", "login @"]}},
    "apply_patch": {
        "type": "apply_patch_call",
        "operation": {"type": "create_file", "path": ".env", "diff": "+KEY=@"},
    },
    "computer": {"type": "computer_call", "actions": [{"type": "type", "text": "@"}]},
    "tool_search": {"type": "tool_search_call", "execution": "client", "arguments": {"query": "@"}},
    "video_read": {"type": "video_read_call", "execution": "client", "video_id": "@"},
}
PROVIDER_CALLS = [
    {"type": "mcp_call", "name": "crm_lookup", "arguments": '{"token":"@"}'},
    {"type": "mcp_approval_request", "name": "crm_lookup", "arguments": '{"token":"@"}'},
    {"type": "code_interpreter_call", "code": "print('@')"},
    {"type": "web_search_call", "action": {"type": "search", "query": "@"}},
    {"type": "tool_search_call", "execution": "server", "arguments": {"query": "@"}},
    {"type": "future_call", "name": "crm_lookup", "arguments": {"token": "@"}},
    CLIENT_CALLS["shell"] | {"environment": {"type": "container_reference", "container_id": "c"}},
]


def filled(item, text):
    return json.loads(json.dumps(item).replace("@", text))


def writing(*items):
    return r.answering(lambda seen: filled(items, seen.token("secret")))


def lookup(seen):
    return r.call("crm_lookup", {"token": seen.token("secret")})


async def test_restores_and_replays_as_the_model_wrote(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = r.answering(lambda seen: [r.message("One moment."), lookup(seen)])
    ask = [r.user(f"Look up {AWKWARD}")]
    got = await r.create(gateway, ask, stream)
    first = provider.last
    assert json.loads(got.output[1].arguments) == {"token": AWKWARD}
    await r.create(gateway, [*ask, *r.replayed(got), r.tool_result({"crmToken": "abc"})], stream)
    sent = provider.last.json["input"]
    assert sent[0] == first.json["input"][0]
    assert sent[2]["arguments"] == lookup(first)["arguments"]
    assert "abc" not in sent[3]["output"]


@pytest.mark.parametrize("tool", CLIENT_CALLS)
async def test_each_kind_of_call_is_bound_or_refused(start, provider, stream, tool):
    provider.answer = writing(item := CLIENT_CALLS[tool])
    gateway = await start(BUILT_IN)
    got = r.replayed(await r.create(gateway, ASK, stream))
    assert got[0].items() >= filled(item, SECRET).items()
    assert [call["decision"] for call in gateway.audit()[-1]["calls"]] == ["restored"]
    raw = await gateway.post(STREAMED | {"input": ASK + got}, r.PATH)
    assert b"[[p:" not in raw.body
    assert SECRET not in provider.everything

    with pytest.raises(openai.APIError, match=f"refused a call to `{tool}`"):
        await r.create(await start(POLICY), ASK, stream)


async def test_a_namespace_is_part_of_the_name(start, provider, stream):
    provider.answer = writing(r.call("crm_lookup", {"token": "@"}, namespace="other"))
    with pytest.raises(openai.APIError, match=r"other\.crm_lookup"):
        await r.create(await start(BUILT_IN), ASK, stream)
    assert len(provider.seen) == 1


async def test_what_the_provider_runs_never_gets_a_value(start, provider, stream):
    provider.answer = writing(*PROVIDER_CALLS)
    got = await (await start(BUILT_IN)).post(STREAMED | {"stream": stream}, r.PATH)
    whole = chat.events(got.body)[-1]["response"] if stream else json.loads(got.body)
    token = provider.last.token("secret")
    assert whole["output"] == r.response(filled(PROVIDER_CALLS, token))["output"]
    assert SECRET.encode() not in got.body


@pytest.mark.parametrize("copies", ["deltas", "done", "item", "completed", "all"])
async def test_every_copy_of_a_call_is_the_same(start, provider, copies):
    def answer(seen):
        events = []
        for event in r.events_of(r.response([lookup(seen)])):
            event = json.loads(json.dumps(event))
            kind = event["type"]
            holder = {
                "response.function_call_arguments.done": ("done", event),
                "response.output_item.done": ("item", event.get("item")),
                "response.completed": ("completed", (event.get("response") or {}).get("output")),
            }.get(kind)
            if holder and copies not in (holder[0], "all"):
                (holder[1][0] if holder[0] == "completed" else holder[1])["arguments"] = ""
            if not kind.endswith(".delta") or copies in ("deltas", "all"):
                events.append(event)
        return sse(r.frames(events))

    provider.answer = answer
    gateway = await start(POLICY)
    events = chat.events((await gateway.post(STREAMED, r.PATH)).body)
    want = json.dumps({"token": SECRET})
    *_, done, item, completed = events
    assert done["arguments"] == item["item"]["arguments"] == want
    assert completed["response"]["output"] == [item["item"]]
    deltas = "".join(event.get("delta", "") for event in events)
    assert deltas == (want if copies in ("deltas", "all") else "")
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert len(gateway.audit()[-1]["calls"]) == 1


@pytest.mark.parametrize("mode", ["holdback", "buffer"])
async def test_one_refused_call_withholds_all(start, provider, mode):
    calls = r.call("crm_lookup", {"token": "@"}), r.call("write_file", {"text": "@"})
    provider.answer = writing(r.message("On it."), *calls)
    got = await (await start(f"{POLICY}streaming: {mode}")).post(STREAMED, r.PATH)
    *before, error, failed = chat.events(got.body)
    assert b"function_call" not in got.body
    assert bool(before) == (mode == "holdback")
    assert error["type"] == "error"
    assert error["message"] == error["error"]["message"] == failed["response"]["error"]["message"]
    assert (failed["response"]["id"], failed["response"]["error"]["code"]) == (
        "resp_1",
        "invalid_prompt",
    )


@pytest.mark.parametrize(("headers", "status"), [({}, 422), ({"originator": "codex_exec"}, 400)])
async def test_codex_gets_a_status_that_it_does_not_retry(start, provider, headers, status):
    provider.answer = writing(r.call("write_file", {"text": "@"}))
    got = await (await start(POLICY)).post({"input": ASK}, r.PATH, headers=headers)
    assert (got.status, error_of(got)["code"]) == (status, "tool_call_refused")


@pytest.mark.parametrize(
    ("headers", "beat"), [({}, b": keep-alive"), ({"user-agent": "codex_cli_rs/1"}, b"keepalive")]
)
async def test_a_held_call_keeps_the_client_alive(start, provider, headers, beat):
    *frames, last = r.frames(r.events_of(r.response([r.call("f", {})])))
    provider.answer = sse([*frames, 0.3, last])
    gateway = await start("limits: {keep_alive_seconds: 0.05}")
    got = await gateway.post(STREAMED, r.PATH, headers=headers)
    assert got.body.index(beat) < got.body.index(b"function_call")


@pytest.mark.parametrize("ending", [[], [DROP], [b"data: [DONE]\n\n"]])
async def test_a_cut_stream_raises_and_releases_nothing(start, provider, ending):
    def answer(seen):
        whole = r.response([r.message("Hello there."), lookup(seen)])
        return sse(r.frames(r.events_of(whole))[:-1] + ending)

    provider.answer = answer
    gateway, got = await start(POLICY), []
    with pytest.raises(openai.APIError, match="upstream"):
        async for event in await gateway.openai.responses.create(**STREAMED):
            got.append(event.to_json())
    assert "Hello there." in got[-1]
    assert "function_call" not in "".join(got)


async def test_a_failed_response_delivers_no_call_and_no_half_value(start, provider):
    def answer(seen):
        half = r.message(f"It is {SECRET[:-2]}") | {"status": "incomplete"}
        whole = r.response([half, lookup(seen)], status="failed", error={"message": SECRET})
        events = [e for e in r.events_of(whole) if not e["type"].endswith(".done")]
        return sse(r.frames(events))

    provider.answer = answer
    got = await (await start(POLICY)).post(STREAMED, r.PATH)
    assert chat.events(got.body)[-1]["type"] == "response.failed"
    assert b"function_call" not in got.body
    assert b"Zq7" not in got.body


@pytest.mark.parametrize("holder", ["tools", "additional_tools", "tool_search_output"])
async def test_a_strict_schema_admits_a_token_and_the_type_comes_back(
    start, provider, stream, holder
):
    gateway = await start(
        "classes: {account: {fields: [account], mode: token}}\n"
        "tools: {bank.pay: {bindings: {to: account}}}"
    )
    pay = r.tool("pay", to={"type": "integer"}) | {"strict": True}
    tools = [{"type": "namespace", "name": "bank", "description": "", "tools": [pay]}]
    provider.answer = r.answering(
        lambda seen: [r.call("pay", {"to": seen.token("account")}, namespace="bank")]
    )
    items = [r.user("account: 12345678")]
    if holder == "tools":
        got = await r.create(gateway, items, stream, tools=tools)
    else:
        got = await r.create(gateway, [{"type": holder, "tools": tools}, *items], stream)
    sent = provider.last.json if holder == "tools" else provider.last.json["input"][0]
    assert "string" in json.dumps(sent["tools"][0]["tools"][0]["parameters"])
    assert json.loads(got.output[0].arguments) == {"to": 12345678}


@pytest.mark.parametrize("where", [{}, {"output_index": 0}], ids=["no index", "one index"])
async def test_items_that_come_only_as_done_are_kept_apart(start, provider, where):
    def answer(seen):
        items = [lookup(seen) | {"call_id": "a"}, r.message("And"), r.call("f", {}, call_id="b")]
        done = [r.event("output_item.done", item=item, **where) for item in items]
        return sse(r.frames([*done, r.event("completed", response={"id": "resp_1"})]))

    provider.answer = answer
    *events, _ = chat.events((await (await start(POLICY)).post(STREAMED, r.PATH)).body)
    assert [event["item"] for event in events] == [
        r.call("crm_lookup", {"token": SECRET}, call_id="a"),
        r.message("And"),
        r.call("f", {}, call_id="b"),
    ]


async def test_raw_input_that_is_cut_short_gets_no_value(start, provider, stream):
    gateway = await start("tools: {patch: {bindings: {'**': email}}}")
    cut = {"type": "custom_tool_call", "name": "patch", "status": "incomplete"}
    provider.answer = r.answering(lambda seen: [cut | {"input": f"+ {seen.token('email')} an"}])
    got = await gateway.post({"input": "pat@example.test", "stream": stream}, r.PATH)
    assert b"tool_call_refused" in got.body
    provider.answer = r.answering([cut | {"input": "+ an"}])
    assert (
        b'"+ an"'
        in (await gateway.post({"input": "pat@example.test", "stream": stream}, r.PATH)).body
    )
