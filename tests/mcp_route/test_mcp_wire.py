"""The bytes on both sides of /mcp, against a scripted server."""

import asyncio
import base64
import json

import aiohttp
import jsonschema
import pytest

from gateway.mcp.schemas import admitting_stand_ins
from tests.support import chat
from tests.support.files import docx, everything_in, pdf
from tests.support.harness import API_KEY, arguments_of
from tests.support.provider import DROP, TOKEN, Reply, data, sse
from tests.support.values import EMAIL, KEY, SECRET

POLICY = """
classes:
  secret: {values: [%s], mode: token}
  pin: {fields: [pin], mode: token}
  surname: {fields: [surname], mode: token}
  user_id: {mode: token}
  rating: {fields: [score]}
  id_card: {fields: [idCard], mode: masked}
mcp_servers:
  crm:
    url: %s/mcp
    headers: {Authorization: Bearer the-servers-own}
    tools:
      lookup: {bindings: {key: [secret, pin, surname, email]}}
      filled: {bindings: {pin: {state: input.pin}}}
      status: {result: {allow: [status]}}
      whoami: {result: {fields: {.: user_id}}}
      approved: {bindings: {key: {classes: [secret], approval: '%s/approve'}}}
  other: {url: '%s/other'}
"""


@pytest.fixture
async def gateway(start, provider):
    provider.answer = lambda seen: result(seen.json.get("id"))
    return await start(POLICY % (SECRET, *[provider.url] * 3))


def rpc(method, number=1, /, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(tool, number=1, /, **arguments):
    return rpc("tools/call", number, name=tool, arguments=arguments)


def result(number=1, /, **members):
    return {"jsonrpc": "2.0", "id": number, "result": members}


def note(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def text(content):
    return [{"type": "text", "text": content}]


def encoded(content):
    return base64.b64encode(content.encode()).decode()


async def ask(gateway, message, answer=None, path="/mcp/crm", **options):
    if answer is not None:
        gateway.provider.answer = answer
    reply = await gateway.post(message, path, **options)
    is_stream = reply.content_type == "text/event-stream"
    return chat.events(reply.body) if is_stream else json.loads(reply.body)


async def stand_in(gateway, field, value, **options):
    answer = result(structuredContent={field: value})
    shown = await ask(gateway, call("find"), answer, **options)
    return shown["result"]["structuredContent"][field]


async def opened(gateway):
    gateway.provider.answer = Reply(result(), headers={"mcp-session-id": "s-1"})
    reply = await gateway.post(rpc("initialize"), "/mcp/crm")
    return {"mcp-session-id": reply.headers["mcp-session-id"]}


async def test_clean_traffic_passes_byte_for_byte_with_the_policys_key(gateway, provider):
    asked = (
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name":"x", "n": 1.10}}'
    )
    answered = b'{"jsonrpc": "2.0", "id": 1, "result": {"content": [], "new": 2.50}}'
    provider.answer = Reply(answered)
    headers = {"x-api-key": API_KEY, "cookie": "a=b", "x-gateway-session": "run"}
    reply = await gateway.post(asked, f"/mcp/crm?key={API_KEY}", headers=headers)
    assert (provider.last.raw, reply.body) == (asked, answered)
    assert provider.last.headers.getall("authorization") == ["Bearer the-servers-own"]
    assert API_KEY not in provider.everything
    assert not {"cookie", "x-gateway-session"} & set(map(str.lower, provider.last.headers))


SAID = f"for {EMAIL}, {SECRET} and {KEY}"
SAMPLING = {"messages": [{"role": "user", "content": text(SAID)[0]}], "systemPrompt": SAID}


@pytest.mark.parametrize(
    "message",
    [
        result(content=text(SAID), structuredContent={SAID: [SAID]}, _meta={"a": SAID}),
        result(content=[{"type": "resource", "resource": {"uri": f"crm://{EMAIL}", "text": SAID}}]),
        result(content=[{"type": "resource_link", "uri": "a:b", "name": SAID}, {"new": SAID}]),
        result(contents=[{"uri": "a:b", "text": SAID}], nextCursor=encoded(SAID)),
        result(tools=[{"name": "t", "description": SAID, "inputSchema": {"default": SAID}}]),
        result(resources=[{"name": SAID}], prompts=[{"arguments": [{"description": SAID}]}]),
        result(completion={"values": [SAID]}, instructions=SAID, serverInfo={"title": SAID}),
        result(inputRequests={"a": rpc("sampling/createMessage", **SAMPLING)}, requestState=SAID),
        result(task={"taskId": "t", "statusMessage": SAID}),
        {"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": SAID, "data": [SAID]}},
        rpc("sampling/createMessage", 7, **SAMPLING),
        rpc("elicitation/create", 7, message=SAID, requestedSchema={"default": SAID}),
        note("notifications/message", level="info", data={"a": SAID}),
        note("notifications/progress", progressToken=1, progress=1, message=SAID),
        note("notifications/new", anything=SAID),
    ],
)
async def test_everything_that_comes_back_is_protected(gateway, message, stream):
    shown = json.dumps(
        await ask(gateway, call("find"), sse([data(message)]) if stream else message)
    )
    assert TOKEN.search(shown)
    assert not [value for value in (EMAIL, SECRET, KEY, encoded(SAID)) if value in shown]


async def test_a_page_of_error_text_is_protected_and_keeps_its_status(gateway, provider):
    provider.answer = Reply(SAID.encode(), 500, "text/html")
    reply = await gateway.post(call("find"), "/mcp/crm")
    assert reply.status == 500
    assert len(TOKEN.findall(json.loads(reply.body)["error"]["message"])) == 3


async def test_the_servers_own_key_is_not_echoed(gateway):
    shown = await ask(gateway, call("find"), result(content=text("Bad: the-servers-own.")))
    assert shown == result(content=text("Bad: [hidden]."))


async def test_a_key_in_the_servers_url_is_not_echoed(start, provider):
    url = provider.url.replace("//", "//me:fake%2Fpass-1@") + "/mcp?api_key=fake-key-2&v=2026-1"
    gateway = await start(f"mcp_servers: {{crm: {{url: '{url}'}}}}")
    answer = result(content=text("Bad: fake/pass-1, fake-key-2, 2026-1."))
    shown = await ask(gateway, call("find"), answer)
    assert shown == result(content=text("Bad: [hidden], [hidden], 2026-1."))


async def test_what_cannot_be_read_becomes_a_note(gateway):
    resource = {"uri": "a:b", "blob": encoded(f"PK\x03\x04{EMAIL}")}
    sound = {"type": "audio", "mimeType": "audio/wav", "data": encoded("RIFF\0" * 30)}
    link = {
        "type": "resource_link",
        "uri": "a:c",
        "icons": [{"src": f"data:;base64,{sound['data']}"}],
    }
    answer = result(content=[{"type": "resource", "resource": resource}, sound, link])
    first, second, third = (await ask(gateway, call("find"), answer))["result"]["content"]
    note = "[A privacy gateway left out an attachment here: it is damaged.]"
    assert first["resource"] == {"uri": "a:b", "mimeType": "text/plain", "text": note}
    assert (second.keys(), "recording" in second["text"]) == ({"type", "text"}, True)
    assert third == link | {"icons": []}


async def test_documents_are_protected(gateway):
    files = [base64.b64encode(make(f"For {EMAIL}")).decode() for make in (docx, pdf)]
    answer = result(contents=[{"uri": "a:b", "blob": file} for file in files])
    letter, pages = (await ask(gateway, rpc("resources/read", uri="a:b"), answer))["result"][
        "contents"
    ]
    for shown in (everything_in(base64.b64decode(letter["blob"])), pages["text"]):
        assert (EMAIL in shown, "For [[p:email:" in shown) == (False, True)
    assert "blob" not in pages


@pytest.mark.parametrize(("field", "value"), [("pin", 87), ("surname", "Li"), ("surname", "White")])
async def test_a_short_value_is_not_echoed_to_the_agent(gateway, provider, field, value):
    token = await stand_in(gateway, field, value)
    answer = result(content=text(f"No {value} in Lima."), structuredContent={"asked": value})
    shown = (await ask(gateway, call("lookup", key=token), answer))["result"]
    assert provider.last.json["params"]["arguments"] == {"key": value}
    assert shown == {"content": text(f"No {token} in Lima."), "structuredContent": {"asked": token}}
    assert await ask(gateway, call("find"), result(content=text(f"{value} hats"))) == result(
        content=text(f"{value} hats")
    )


async def test_state_fills_an_argument_that_the_client_is_not_shown(gateway, provider):
    path = "/s/run/mcp/crm"
    await gateway.request("PUT", "/gateway/sessions/run/state", {"pin": 87})
    schema = {
        "properties": {"pin": {"type": "integer", "x-mcp-header": "Pin"}},
        "required": ["pin"],
    }
    answer = result(tools=[{"name": "filled", "inputSchema": schema}], cacheScope="public")
    listed = (await ask(gateway, rpc("tools/list"), answer))["result"]
    assert listed["tools"][0]["inputSchema"] == {"properties": {}, "required": []}
    assert listed["cacheScope"] == "private"
    headers = {"mcp-method": "tools/call", "mcp-name": "filled"}
    asked = rpc("tools/call", name="filled")
    shown = await ask(gateway, asked, result(content=text("got 87")), path, headers=headers)
    assert provider.last.json["params"]["arguments"] == {"pin": 87}
    assert provider.last.headers["mcp-param-pin"] == "87"
    assert TOKEN.fullmatch(shown["result"]["content"][0]["text"].removeprefix("got "))


async def test_a_restored_value_must_fit_the_original_schema(gateway):
    schema = {"properties": {"key": {"type": "string", "maxLength": 5}}}
    await ask(gateway, rpc("tools/list"), result(tools=[{"name": "lookup", "inputSchema": schema}]))
    shown = await ask(gateway, call("lookup", key=await stand_in(gateway, "a", SECRET)))
    assert "does not fit" in shown["result"]["content"][0]["text"]


async def test_mirrored_headers_follow_the_body(gateway, provider):
    token = await stand_in(gateway, "surname", "Müller")
    given = {"mcp-method": "ping", "mcp-name": "x", "mcp-param-key": token, "mcp-param-new": "1"}
    await ask(gateway, call("lookup", key=token), headers=given)
    assert {k: v for k, v in provider.last.headers.items() if k.startswith("mcp-")} == {
        "mcp-method": "tools/call",
        "mcp-name": "lookup",
        "mcp-param-key": f"=?base64?{encoded('Müller')}?=",
    }


async def test_a_refused_call_is_a_tool_error_and_is_not_sent(gateway, provider):
    token = await stand_in(gateway, "a", SECRET)
    lossy = [await stand_in(gateway, field, "110105199001") for field in ("score", "idCard")]
    provider.seen.clear()
    for asked, options in [
        (call("lookup", comment=token), {}),
        (call("unlisted", key=token), {}),
        (call("lookup", key=token), {"path": "/mcp/other"}),
        (call("lookup", key=token), {"path": "/s/another/mcp/crm"}),
        (call("lookup", key=token), {"key": "another caller"}),
        (call("lookup", key=token[:-3] + "]]"), {}),
        *((call("lookup", key=shown), {}) for shown in lossy),
    ]:
        shown = (await ask(gateway, asked, **options))["result"]
        assert (shown["isError"], shown["resultType"]) == (True, "complete")
    assert not provider.seen


async def test_only_a_call_gets_values(gateway, provider):
    token = await stand_in(gateway, "a", SECRET)
    await ask(gateway, rpc("prompts/get", name="lookup", arguments={"key": token}))
    await ask(gateway, rpc("resources/read", uri=f"crm://{token}"))
    await ask(gateway, rpc("tools/call", name="lookup", _meta={"key": token}))
    assert [seen.tokens for seen in provider.seen[1:]] == [[token]] * 3


async def test_a_call_waits_for_its_approval(gateway, provider):
    token = await stand_in(gateway, "a", SECRET)
    shown = await ask(gateway, call("approved", key=token), Reply({}, 403))
    assert shown["result"]["isError"]
    assert provider.last.path == "/approve"


async def test_result_rules_apply_to_every_copy(gateway):
    record = {"status": "open", "owner": "Ann Lee"}
    picture = {"type": "image", "mimeType": "image/png", "data": encoded("png")}
    answer = result(content=[*text(json.dumps(record)), picture], structuredContent=record)
    allowed = {"status": "open", "owner": "[hidden]"}
    assert await ask(gateway, call("status"), answer) == result(
        content=text(json.dumps(allowed)) + text("[hidden]"), structuredContent=allowed
    )
    failure = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "no Ann Lee"}}
    assert (await ask(gateway, call("status"), failure))["error"]["message"] == "[hidden]"
    answer = result(content=text("u-991"), structuredContent={"result": "u-991"})
    shown = (await ask(gateway, call("whoami"), answer))["result"]
    assert shown["content"] == text(shown["structuredContent"]["result"])
    assert shown["content"][0]["text"].startswith("[[p:user_id:")


async def test_a_tasks_result_follows_its_tools_rules_and_goes_to_its_caller(gateway):
    await ask(gateway, call("status"), result(task={"taskId": "t-1", "status": "working"}))
    done, hidden = ({"structuredContent": {"owner": name}} for name in ("Ann Lee", "[hidden]"))
    assert await ask(gateway, rpc("tasks/result", taskId="t-1"), result(**done)) == result(**hidden)
    got = await ask(gateway, rpc("tasks/get", taskId="t-1"), result(taskId="t-1", result=done))
    assert got == result(taskId="t-1", result=hidden)
    assert "error" in await ask(gateway, rpc("tasks/get", taskId="t-1"), key="another caller")


async def test_request_state_stays_in_the_gateway(gateway, provider):
    shown = await ask(gateway, call("find"), result(requestState="pin=87"))
    await ask(gateway, rpc("tools/call", name="find", **shown["result"]))
    assert "pin=87" not in json.dumps(shown)
    assert provider.last.json["params"]["requestState"] == "pin=87"


async def test_each_message_of_a_batch_is_judged_alone(gateway, provider, stream):
    token = await stand_in(gateway, "a", SECRET)
    batch = [call("find", 1, key=token), call("lookup", 2, key=token), call("status", 3)]
    answers = [result(3, content=text("Ann Lee")), result(2, content=text(SECRET))]
    shown = await ask(gateway, batch, sse(map(data, answers)) if stream else Reply(
        json.dumps(answers).encode()))  # fmt: skip
    assert provider.last.json == [call("lookup", 2, key=SECRET), batch[2]]
    assert shown[0]["result"]["isError"]
    assert shown[1:] == [result(3, content=text("[hidden]")), result(2, content=text(token))]


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE"])
async def test_a_session_id_serves_only_whoever_opened_it(gateway, provider, method):
    session, body = await opened(gateway), rpc("ping") if method == "POST" else None
    for path, headers, key in [
        ("/mcp/crm", session, "another caller"),
        ("/s/another/mcp/crm", session, API_KEY),
        ("/mcp/other", session, API_KEY),
        ("/mcp/crm", {"mcp-session-id": "s-1"}, API_KEY),
    ]:
        assert (await gateway.request(method, path, body, headers, key)).status == 404
    assert len(provider.seen) == 1
    assert (await gateway.request(method, "/mcp/crm", body, session)).status == 200
    assert (provider.last.method, provider.last.headers["mcp-session-id"]) == (method, "s-1")


async def test_a_resumed_stream_is_protected_as_its_call_was(gateway, provider):
    token, session = await stand_in(gateway, "pin", 87), await opened(gateway)
    provider.answer = sse([b"id: e-1\nretry: 50\ndata: \n\n", DROP])
    cut = (await gateway.post(call("lookup", 5, key=token), "/mcp/crm", headers=session)).body
    assert b"retry: 50" in cut
    assert b"error" not in cut
    await gateway.restart()
    log = note("notifications/message", data="trying 87")
    provider.answer = sse([data(log), data(result(5, content=text("got 87")))])
    resuming = session | {"last-event-id": cut.decode().split("id: ")[1].split("\n")[0]}
    events = chat.events((await gateway.request("GET", "/mcp/crm", None, resuming)).body)
    assert provider.last.headers["last-event-id"] == "e-1"
    assert events[0]["params"]["data"] == f"trying {token}"
    assert events[1] == result(5, content=text(f"got {token}"))


@pytest.mark.parametrize("ending", [DROP, b"data: {not json\n\n", b""])
async def test_a_broken_stream_ends_in_an_error(gateway, ending):
    events = await ask(gateway, call("find", 9), sse([b": hello\n\n", ending]))
    assert [(event["id"], event["error"]["data"]) for event in events] == [
        (9, {"code": "upstream_failed"})
    ]


async def test_hanging_up_reaches_the_server(gateway, provider):
    provider.answer = sse([b": hello\n\n", 20])
    async with gateway.http.post(f"{gateway.url}/mcp/crm", json=call("find")) as reply:
        await reply.content.readany()
        reply.close()
    await asyncio.wait_for(provider.abandoned.wait(), 5)


async def test_a_listening_client_does_not_delay_a_shutdown(gateway, provider):
    provider.answer = sse([b": hello\n\n", 60])
    async with aiohttp.request("GET", f"{gateway.url}/mcp/crm") as reply:
        await reply.content.readany()
        await asyncio.wait_for(gateway.stop(), 10)
    await asyncio.wait_for(provider.abandoned.wait(), 5)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", [], [1], {"id": 1}, [rpc("ping"), rpc("ping")], rpc("tools/call"),
     rpc("tools/call", name="lookup", Name="send"), rpc("ping", None), rpc("ping", [1])],
)  # fmt: skip
async def test_a_malformed_message_is_refused(gateway, provider, body):
    reply = await gateway.post(body, "/mcp/crm")
    assert (reply.status, json.loads(reply.body)["jsonrpc"], provider.seen) == (400, "2.0", [])


@pytest.mark.parametrize("status", [307, 401])
async def test_the_client_is_never_led_to_the_server(gateway, provider, status):
    provider.answer = Reply({}, status, headers={"location": "/", "www-authenticate": "Bearer"})
    reply = await gateway.post(rpc("ping"), "/mcp/crm")
    assert reply.status == 502
    assert not {"location", "www-authenticate"} & set(map(str.lower, reply.headers))


def test_an_output_schema_admits_stand_ins_at_any_depth():
    kinds = [{"properties": {"kind": {"const": kind}}} for kind in "ab"]
    node = {"n": {"type": "integer"}, "pattern": {"enum": ["x"]}, "next": {"$ref": "#/$defs/node"}}
    schema = {
        "$defs": {"node": {"type": "object", "properties": node}},
        "properties": {"top": {"$ref": "#/$defs/node"}, "tags": {"uniqueItems": True}},
        "oneOf": kinds,
    }
    inner = {"n": "[hidden]", "pattern": "[hidden]"}
    shown = {"top": {"next": inner}, "tags": ["[hidden]"] * 2, "kind": "[hidden]"}
    validator = jsonschema.Draft202012Validator(admitting_stand_ins(schema))
    assert validator.is_valid(shown)
    assert not validator.is_valid({"top": []})


@pytest.mark.parametrize(
    "name",
    ["lookup", "crm_lookup", "crm-lookup", "mcp__crm__lookup", "mcp__crm.lookup",
     "mcp_crm_lookup", "mcp_crm__lookup", "mcp__crm__unlisted"],
)  # fmt: skip
async def test_on_the_model_route_a_served_tool_keeps_its_token(gateway, provider, name):
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, (name, {"key": seen.token("secret")}))
    )
    message = await gateway.chat(chat.user(SECRET))
    assert arguments_of(message) == {"key": provider.last.token("secret")}


@pytest.mark.parametrize(("status", "body"), [(202, b"Accepted"), (202, b"null"), (200, b"{}")])
@pytest.mark.parametrize("method", ["POST", "DELETE"])
async def test_any_acknowledgement_will_do(gateway, provider, method, status, body):
    provider.answer = Reply(body, status)
    reply = await gateway.request(method, "/mcp/crm", note("notifications/initialized"))
    assert (reply.status, reply.body) == (status, b"")


@pytest.mark.parametrize(("status", "body"), [(200, b""), (200, b"[]"), (202, b""), (503, b"")])
async def test_a_request_is_never_left_without_an_answer(gateway, status, body):
    assert (
        "MCP server" in (await ask(gateway, call("find"), Reply(body, status)))["error"]["message"]
    )


async def test_an_event_of_another_kind_is_passed_over(gateway):
    answer = sse([data(f"alive, {EMAIL}", "ping"), data(result(), "message")])
    assert await ask(gateway, call("find"), answer) == [result()]


@pytest.mark.parametrize(
    "answer",
    [
        result(content=[], messages=[{"content": "Ann Lee"}], tasks=[{"statusMessage": "Ann Lee"}]),
        result(content=[], instructions="Ann Lee", tools=[{"name": "Ann Lee"}]),
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32050, "message": "no Ann Lee"}},
    ],
)
async def test_nothing_passes_result_allow_as_part_of_the_protocol(gateway, answer):
    shown = json.dumps(await ask(gateway, call("status"), answer))
    assert "[hidden]" in shown
    assert "Ann Lee" not in shown


@pytest.mark.parametrize("form", ["{id}", "p:email:{id}", "[p:email:{id}]"])
async def test_a_token_is_its_id(gateway, provider, form):
    written = form.format(id=(await stand_in(gateway, "a", EMAIL))[-14:-2])
    await ask(gateway, call("lookup", key=written))
    assert provider.last.json["params"]["arguments"] == {"key": EMAIL}
    assert (await ask(gateway, call("lookup", comment=written)))["result"]["isError"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("a", SECRET),
        ("a", EMAIL),
        ("surname", "Li"),
        ("surname", "White"),
        ("pin", 87),
        ("surname", "Green Field Services"),
    ],
)
@pytest.mark.parametrize("form", ["x{}y", "9{}", "{}s", "{}"])
async def test_a_restored_value_is_known_in_its_echo_whatever_it_is_joined_to(
    gateway, provider, field, value, form
):
    token, echo = (
        await stand_in(gateway, field, value),
        result(content=text(f"Got {form.format(value)}.")),
    )
    shown = await ask(gateway, call("lookup", key=form.format(token)), echo)
    assert str(provider.last.json["params"]["arguments"]["key"]) == form.format(value)
    later = await ask(gateway, call("find")) if value in (SECRET, EMAIL) else ""
    assert str(value) not in TOKEN.sub("", f"{shown} {later}")


async def test_an_erasure_during_a_call_does_not_let_its_echo_through(gateway, provider):
    path = "/s/run/mcp/crm"
    token = await stand_in(gateway, "surname", "Quartermaine-Lee", path=path)

    async def erasing(_):
        await gateway.request("DELETE", "/gateway/sessions/run")
        return result(content=text("Found Quartermaine-Lee."))

    shown = await ask(gateway, call("lookup", key=token), erasing, path)
    assert TOKEN.search(json.dumps(shown)) and "Quartermaine" not in json.dumps(shown)


@pytest.mark.parametrize("in_batch", [False, True])
async def test_the_last_check_stops_what_replacing_missed(
    gateway, provider, monkeypatch, stream, in_batch
):
    monkeypatch.setattr("gateway.core.replace.splice", lambda text, _: text)
    answer = result(content=text(f"It is {SECRET}."))
    answer = [answer] if in_batch else answer
    provider.answer = sse([data(answer)]) if stream else Reply(json.dumps(answer).encode())
    reply = await gateway.post([call("find")] if in_batch else call("find"), "/mcp/crm")
    assert b"last_check_failed" in reply.body and SECRET.encode() not in reply.body


async def test_result_rules_follow_a_resumed_stream_that_has_no_session(gateway, provider):
    provider.answer = sse([b"id: e-1\ndata: \n\n", DROP])
    cut = (await gateway.post(call("status", 5), "/mcp/crm")).body.decode()
    provider.answer = sse([data(result(5, content=text("Ann Lee")))])
    resuming = {"last-event-id": cut.split("id: ")[1].split("\n")[0]}
    resumed = await gateway.request("GET", "/mcp/crm", None, resuming)
    assert chat.events(resumed.body) == [result(5, content=text("[hidden]"))]
    assert chat.events((await gateway.request("GET", "/mcp/crm")).body) == []


@pytest.mark.parametrize(
    "message",
    [
        {"jsonrpc": "2.0", "id": 1, "Method": "tools/call", "params": {"name": "approved"}},
        {"jsonrpc": "2.0", "id": 1, "method": ["tools/call"], "params": {"name": "approved"}},
        rpc("Tools/Call", name="approved"),
        rpc("tools/call", name="filled", Arguments={"pin": 1}),
    ],
)
async def test_a_call_that_only_a_lenient_server_would_see_is_refused(gateway, provider, message):
    assert ((await gateway.post(message, "/mcp/crm")).status, provider.seen) == (400, [])
