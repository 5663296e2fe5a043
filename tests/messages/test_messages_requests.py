"""What reaches the provider of a Messages request."""

import base64
import json

import anthropic
import pytest

from gateway.protocols.notice import NOTICE
from tests.support.harness import error_of
from tests.support.messages import (
    PATH,
    answering,
    ask,
    assistant,
    message,
    request,
    sdk,
    text,
    tool,
    tool_result,
    tool_use,
    user,
)
from tests.support.values import EMAIL, KEY, POLICY, SECRET

CACHED = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


@pytest.fixture(autouse=True)
def _answer(provider):
    provider.answer = answering(message("ok"))


def document(source, **more):
    return {"type": "document", "source": source, **more}


def plain(data):
    return {"type": "text", "media_type": "text/plain", "data": data}


def server_result(kind, content):
    return {"type": f"{kind}_tool_result", "tool_use_id": "srvtoolu_0", "content": content}


BLOCKS = [
    document(plain(SECRET)),
    document(plain("x"), title=SECRET, context=SECRET),
    document({"type": "content", "content": SECRET}),
    document({"type": "content", "content": [text(SECRET)]}),
    document({"type": "url", "url": "https://example.test/"}, title=SECRET),
    {"type": "search_result", "source": SECRET, "title": SECRET, "content": [text(SECRET)]},
    text("x", citations=[{"type": "char_location", "cited_text": SECRET}]),
    tool_result(SECRET),
    tool_result([text(SECRET), document(plain(SECRET))]),
    tool_result([{"type": "browser_state", "tabs": [{"tab_id": "1", "title": SECRET}]}]),
    tool_use("t", {"id": SECRET, "signature": SECRET, "data": SECRET, SECRET: 1}),
    tool_use("t", {"q": SECRET}, type="server_tool_use"),
    tool_use("t", {"q": SECRET}, type="mcp_tool_use", server_name="s"),
    server_result("mcp", SECRET),
    server_result("web_search", [{"type": "web_search_result", "title": SECRET}]),
    server_result("bash_code_execution", {"type": "result", "stdout": SECRET}),
    {"type": "compaction", "content": SECRET, "encrypted_content": "AAAA"},
    {"type": "thinking", "thinking": SECRET, "signature": ""},
    {"type": "tool_addition", "tool": {"definition": tool("t", a={"description": SECRET})}},
    {"type": "mcp_tool_listing", "tools": [tool("t", a={"enum": [SECRET]})]},
    {"type": "future_result", "payload": {"rows": [SECRET]}},
]


@pytest.mark.parametrize("path", [PATH + "?beta=true", PATH + "/count_tokens"])
@pytest.mark.parametrize("role", ["user", "assistant", "system"])
async def test_a_request_differs_only_at_the_value(start, provider, role, path):
    gateway = await start(POLICY + "notice: false")
    body = request(
        {"role": role, "content": [block | CACHED | {"x_new": 1} for block in BLOCKS]},
        {"role": role, "content": SECRET},
        system=[text(SECRET, **CACHED)],
        tools=[tool("t") | {"description": SECRET, "input_examples": [{"a": SECRET}]}],
        stop_sequences=[SECRET],
        metadata={"user_id": json.dumps({"who": SECRET})},
        output_config={"format": {"type": "json_schema", "schema": {"title": SECRET}}},
        context_management={"edits": [{"type": "compact_20260112", "instructions": SECRET}]},
    )
    await gateway.post(body, path)
    assert provider.last.path == path
    expected = json.dumps(body).replace(SECRET, provider.last.token("secret"))
    assert provider.last.raw.decode() == expected


async def test_what_is_meant_for_the_provider_is_left_alone(start, provider):
    gateway = await start(POLICY + "notice: false\nattachments: {media: allow}")
    picture = base64.b64encode(b"\x89PNG" * 60).decode() + "AKIA" + "Q7" * 8
    image = {"type": "base64", "media_type": "image/png", "data": picture}
    found = [{"type": "web_search_result", "encrypted_content": KEY}]
    body = request(
        user({"type": "image", "source": image}),
        assistant({"type": "redacted_thinking", "data": KEY}, server_result("web_search", found)),
        mcp_servers=[{"type": "url", "url": "https://m.test", "authorization_token": KEY}],
        resumption={"type": "enabled", "token": KEY},
        fallback_credit_token=KEY,
    )
    await gateway.post(body, PATH)
    assert provider.last.raw == json.dumps(body).encode()


@pytest.mark.parametrize("version", ["2.1.76.a3f", "2.1.76.123"])
async def test_claude_code_keeps_its_attribution_and_cache_marks(start, provider, version):
    gateway = await start(POLICY)
    attribution = f"x-anthropic-billing-header: cc_version={version}; cc_entrypoint=cli; cch=9f2c1;"
    system = [text(attribution), text("You are Claude Code.", **CACHED)]
    ids = {
        "device_id": "5e0c7a9b31d4f862" * 4,
        "session_id": "0b6f1d3c-52aa-4e19-9c07-7d41e8b2a6f5",
    }
    metadata = {"user_id": json.dumps(ids)}
    await ask(gateway, user("hi"), system=system, tools=[tool("t")], metadata=metadata)
    assert provider.last.json["system"] == [*system, text(NOTICE)]
    assert provider.last.json["metadata"] == metadata


@pytest.mark.parametrize(
    ("given", "sent"), [({}, NOTICE), ({"system": "Be brief."}, f"Be brief.\n\n{NOTICE}")]
)
async def test_counting_sees_the_notice_too(start, provider, given, sent):
    gateway = await start(POLICY)
    provider.answer = {"input_tokens": 41}
    async with sdk(gateway) as client:
        count = await client.messages.count_tokens(model="m", messages=[user(EMAIL)], **given)
    assert count.input_tokens == 41
    assert provider.last.json["system"] == sent
    assert EMAIL not in provider.everything


async def test_a_credential_is_refused_in_a_prompt_but_not_in_a_result(start, provider):
    gateway = await start()
    with pytest.raises(anthropic.BadRequestError) as caught:
        await ask(gateway, user(f"use {KEY}"))
    assert caught.value.body["type"] == "error"
    assert caught.value.body["error"]["type"] == "invalid_request_error"
    assert caught.value.body["error"]["code"] == "credential_in_prompt"
    await ask(gateway, user(tool_result([text(f"KEY={KEY}")]), document(plain(KEY)), "go on"))
    assert len(provider.seen) == 1
    assert KEY not in provider.everything


async def test_a_result_rule_finds_its_tool_by_the_call(start, provider):
    gateway = await start("tools: {crm.get: {result: {allow: [status]}}}")
    result = json.dumps({"status": "gold", "owner": "Quentin"})
    for content in (result, [text(result)]):
        call = tool_use("get", {}, toolset_name="crm")
        await ask(gateway, user("hi"), assistant(call), user(tool_result(content)))
        assert "gold" in provider.last.everything
    assert "Quentin" not in provider.everything


async def test_strict_schemas_make_room_for_a_token(start, provider):
    gateway = await start(
        "classes: {email: {reveal: true}}\ntools: {mail: {bindings: {to: email}}}"
    )
    address = {"type": "string", "format": "email"}
    mail = tool("mail", to=address, cc=address) | {"strict": True}
    answer = {"format": {"type": "json_schema", "schema": tool("", to=address)["input_schema"]}}
    await ask(gateway, user(EMAIL), tools=[mail], output_config=answer)
    sent = provider.last.json
    assert sent["tools"][0]["input_schema"]["properties"]["to"] != address
    assert sent["tools"][0]["input_schema"]["properties"]["cc"] == address
    assert sent["output_config"]["format"]["schema"]["properties"]["to"] != address


def continuing(reply_id="msg_1"):
    return {"type": "continue", "previous_message_id": reply_id}


async def test_a_thread_keeps_its_conversation_and_its_notice(start, provider, stream):
    gateway = await start("classes: {surname: {fields: [surname], mode: token}}")
    options = {"system": "Be brief.", "stream": stream}
    first = request(user('{"surname": "White"}'), thread={"type": "create"}, **options)
    await gateway.post(first, PATH)
    token, system = provider.last.token("surname"), provider.last.json["system"]
    await gateway.restart()
    await gateway.post(request(user("Ask White"), thread=continuing(), **options), PATH)
    assert provider.last.json["messages"] == [user(f"Ask {token}")]
    await gateway.post(request(user("Thanks"), thread=continuing(), **options), PATH)
    assert provider.last.json["system"] == system
    await gateway.post(request(user("Thanks"), thread=continuing()), PATH)
    assert "system" not in provider.last.json


async def test_one_client_cannot_continue_the_thread_of_another(start, provider):
    clients = "clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}"
    gateway = await start(f"upstream_key: held\n{clients}")
    await gateway.post(request(user("hi"), thread={"type": "create"}), PATH, key="key-of-client-a")
    more = request(user("and?"), thread=continuing())
    assert error_of(await gateway.post(more, PATH, key="key-of-client-b"))["code"] == "not_found"
    assert (await gateway.post(more, PATH, key="key-of-client-a")).status == 200
    assert len(provider.seen) == 2


@pytest.mark.parametrize(
    "odd",
    [
        {"messages": "hi", "system": 3, "tools": {}, "tool_choice": "any", "thread": []},
        {"messages": [None, 1, [SECRET], {"role": "assistant"}, {"content": {"a": SECRET}}]},
        {"messages": [assistant(None, [], {"type": []}, {"type": "thinking", "signature": 1})]},
    ],
)
async def test_the_provider_judges_what_is_valid(start, provider, odd):
    gateway = await start(POLICY)
    assert (await gateway.post(odd, PATH)).status == 200
    assert SECRET not in provider.everything
