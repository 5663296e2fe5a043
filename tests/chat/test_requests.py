"""Nothing sensitive reaches the provider, and nothing else changes."""

import base64
import gzip
import json
import zlib
from urllib.parse import quote

import brotli
import pytest

from gateway.protocols.notice import NOTICE
from gateway.server.body import zstd
from tests.support import chat
from tests.support.chat import assistant, tool, tool_result, user
from tests.support.harness import error_of
from tests.support.provider import TOKEN
from tests.support.values import AWKWARD, EMAIL, KEY, POLICY, SECRET

QUIET = POLICY + "notice: false\n"


def body(*messages, **more):
    return {"model": "m", "messages": list(messages), **more}


def last_text(provider):
    return provider.last.json["messages"][-1]["content"]


@pytest.mark.parametrize(
    "request_body",
    [
        *(
            body({"role": role, "content": f"KEY={SECRET}"})
            for role in ("system", "user", "assistant", "tool", "new")
        ),
        body(user([{"type": "future_result", "payload": {"rows": [SECRET]}}])),
        body(user([{"type": "file", "file": {"file_id": "f", "filename": f"{SECRET}.pdf"}}])),
        body(assistant(None, ("any", {"id": SECRET, "signature": [SECRET], SECRET: 1}))),
        body(assistant(None, ("any", f'{{"cut": "{SECRET}'))),
        body(assistant(None, ("any", f'{{"a": "{SECRET}", "a": 1}}'))),
        body(assistant("x") | {"reasoning_content": SECRET, "refusal": SECRET}),
        body(assistant("x") | {"function_call": {"name": "f", "arguments": f'["{SECRET}"]'}}),
        body(tools=[tool("t", a={"description": SECRET, "enum": [SECRET], "default": SECRET})]),
        body(tools=[tool("t", **{SECRET: {"type": "string"}})]),
        body(response_format={"type": "json_schema", "json_schema": {"schema": {"const": SECRET}}}),
        body(
            metadata={"a": SECRET, SECRET: "b"}, user=SECRET, stop=[SECRET], prompt_cache_key=SECRET
        ),
        body(prediction={"type": "content", "content": SECRET}, x_new={"deep": [[SECRET]]}),
        body(seed={"not a number": SECRET}, **{SECRET: 1}),
        {"messages": SECRET},
        {"messages": {"0": user(SECRET)}},
    ],
)
async def test_every_position_is_scanned(start, provider, request_body):
    gateway = await start(QUIET)
    sent = json.dumps(request_body).encode()
    assert (await gateway.post(sent)).status == 200
    assert provider.last.raw == sent.replace(
        SECRET.encode(), provider.last.token("secret").encode()
    )


async def test_query_and_headers_are_scanned(start, provider):
    gateway = await start(POLICY)
    headers = {"x-user": EMAIL, f"x-{SECRET}": "1", "x-gateway-session": "a", "x-gateway-node": "n"}
    path = f"/v1/chat/completions?api-version=1&who={quote(EMAIL)}&crmToken=only-here-77"
    await gateway.post(body(user("only-here-77")), path, headers=headers | {"x-plain": "kept"})
    seen = provider.last
    for part in ("example.test", SECRET, "only-here", "x-gateway"):
        assert part not in seen.everything
    assert (seen.headers["x-plain"], "api-version=1" in seen.path) == ("kept", True)
    assert seen.headers["authorization"] == "Bearer provider-key-of-the-tests"
    assert (await gateway.post(body(), f"/{SECRET}/chat/completions")).status == 400


@pytest.mark.parametrize("text", ["nothing", SECRET])
async def test_all_else_keeps_its_spelling(start, provider, text):
    gateway = await start(QUIET)
    sent = (
        '\n{ "model" : "m",\t"temperature":1.10, "seed":123456789012345678901234567890,\r\n'
        ' "messages": [ {"role":"system","content":"caf\\u00E9"} , {"role": "user", "content": [{"type":"text",'
        f' "x_new":1E2, "text":"\\u003cb\\u003e é \\/ {text}\\n","cache_control":{{"type":"ephemeral"}} }}]}} ] }} '
    ).encode()
    await gateway.post(sent)
    assert TOKEN.sub(SECRET, provider.last.raw.decode()).encode() == sent
    assert SECRET not in provider.everything


async def test_a_lone_surrogate_is_the_providers_business(start, provider):
    gateway = await start(QUIET)
    await gateway.post(body(user(f"\ud83d {EMAIL}"), tool_result({"crmToken": "cut-\ud83d"})))
    assert provider.last.json["messages"][0]["content"] == f"\ud83d {provider.last.token('email')}"
    await gateway.restart()
    assert (await gateway.post(body(user("hello")))).status == 200


async def test_numbers_and_keys_in_a_result(start, provider):
    gateway = await start(QUIET)
    result = {"phone": 12025550143, "owners": {SECRET: True}, "n": 4111111111111111, "at": 7}
    await gateway.chat(tool_result(result))
    seen = provider.last
    assert json.loads(last_text(provider)) == {
        "phone": seen.token("phone"), "owners": {seen.token("secret"): True}, "n": seen.token("card"), "at": 7,
    }  # fmt: skip


async def test_a_value_is_caught_ahead_of_its_field(start, provider):
    gateway = await start(QUIET)
    await gateway.chat(
        user("about crm-7Hq2Lx"), tool_result({"note": "crm-7Hq2Lx!", "crmToken": "crm-7Hq2Lx"})
    )
    assert "7Hq2Lx" not in provider.everything
    assert len(provider.last.tokens) == 1


async def test_tokens_are_stable_and_belong_to_one_session(start, provider):
    gateway = await start(QUIET)
    await gateway.chat(user(EMAIL))
    (token,) = provider.last.tokens
    await gateway.restart()
    await gateway.chat(user("other@example.test"), user(EMAIL), user(EMAIL))
    assert provider.last.tokens[1:] == [token]
    await gateway.post(body(user(EMAIL)), key="another-key")
    await gateway.post(body(user(EMAIL)), headers={"x-gateway-session": "one"})
    await gateway.post(body(user(EMAIL)), "/s/two/v1/chat/completions")
    await gateway.post(body(user(EMAIL)), "/s/one/v1/chat/completions")
    others = [seen.token("email") for seen in provider.seen[2:]]
    assert len({token, *others}) == 4
    assert (others[1], provider.last.path) == (others[3], "/v1/chat/completions")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"请发给{EMAIL}谢谢", "请发给T谢谢"),
        ("电话13800000000请回", "电话T请回"),
        (f"密钥{SECRET}在这里", "密钥T在这里"),
        (f"?p={quote(AWKWARD)}&x=1", "?p=T&x=1"),
        (json.dumps({"a": json.dumps({"b": AWKWARD})}), json.dumps({"a": json.dumps({"b": "T"})})),
        ("Basic " + base64.b64encode(f"me:{AWKWARD}".encode()).decode(), "Basic T"),
        (json.dumps(f"line\n{EMAIL}"), json.dumps("line\nT")),
        ("run the latest tests with Kx9!qz", "run the latest tests with T"),
        ("see build.py, disk-usage-report-generator, at=1760000000008", None),
    ],
)
async def test_what_is_replaced_in_text(start, provider, text, expected):
    gateway = await start(QUIET.replace("values: [", "values: [test, 'Kx9!qz', "))
    await gateway.chat(tool_result(text))
    assert TOKEN.sub("T", last_text(provider)) == (expected or text)


async def test_the_four_modes(start, provider):
    gateway = await start("""
        notice: false
        classes:
          rating: {fields: [internalScore]}
          mobile: {fields: [mobile], mode: hint, hint: mobile number}
          id_card: {fields: [customer.idCard], mode: masked}
          address: {fields: [address], mode: token}
        """)
    customer = {"idCard": "13812341234", "address": {"lines": ["1 Elm Row", ""], "flat": None}}
    await gateway.chat(
        tool_result({"internalScore": 87, "mobile": "abc-1", "customer": customer, "idCard": "x"})
    )
    once = last_text(provider)
    assert json.loads(TOKEN.sub("T", once)) == {
        "internalScore": "[hidden]",
        "mobile": "[mobile number]",
        "customer": {"idCard": "138****1234", "address": {"lines": ["T", ""], "flat": None}},
        "idCard": "x",
    }
    await gateway.chat(tool_result(once), user("abc-1 and 13812341234"))
    assert [m["content"] for m in provider.last.json["messages"]] == [
        once,
        "[mobile number] and 138****1234",
    ]


async def test_fields_leave_protocol_structure_alone(start, provider):
    gateway = await start(
        "{notice: false, classes: {c: {fields: [name, type, role, id, content, description]}}}"
    )
    offered = tool("greet", name={"type": "string", "description": "name: who to greet"})
    sent = body(
        user([{"type": "text", "text": "hi"}]), assistant(None, ("greet", {})), tools=[offered]
    )
    await gateway.post(sent | {"tool_choice": {"type": "function", "function": {"name": "greet"}}})
    assert "[hidden]" not in provider.everything


async def test_how_far_a_learned_value_reaches(start, provider):
    gateway = await start("{notice: false, classes: {name: {fields: [name], mode: token}}}")
    prose = "Li, White, white, none, Ada Lovelace"

    async def shown(*messages, session=None):
        headers = {"x-gateway-session": session} if session else {}
        await gateway.post(body(*messages, user(prose)), headers=headers)
        return TOKEN.sub("T", last_text(provider))

    record = tool_result({"name": ["Li", "White", "none", "Ada Lovelace"]})
    assert await shown() == prose
    assert await shown(record) == "Li, T, white, none, T"
    white = provider.last.tokens[1]
    assert await shown() == "Li, White, white, none, T"
    assert await shown(assistant(white)) == "Li, T, white, none, T"
    await shown(record, session="named")
    assert await shown(session="named") == "Li, T, white, none, T"
    assert await shown(session="other") == prose


async def test_a_credential_in_the_prompt_is_refused_without_ending_the_conversation(
    start, provider
):
    gateway = await start(POLICY)
    for _ in range(2):
        refused = await gateway.post(body(user("hi"), user(f"use {KEY}")))
        assert (refused.status, error_of(refused)["code"]) == (400, "credential_in_prompt")
    assert refused.headers["x-should-retry"] == "false"
    assert "messages[1]" in error_of(refused)["message"]
    assert provider.seen == []
    await gateway.chat(user(f"use {KEY}"), user("hello"))
    await gateway.chat(user(f"now it is known: {KEY}"))
    await gateway.chat(user(json.dumps({"crmToken": KEY + "x"})))
    assert KEY not in provider.everything


async def test_the_gateways_own_key_is_never_a_token(start, provider):
    gateway = await start("")
    key = (gateway.data_dir / "master.key").read_text()
    await gateway.chat(tool_result(f"$ cat master.key\n{key}"))
    assert last_text(provider) == "$ cat master.key\n[hidden]\n"


async def test_signed_reasoning_is_whole_or_left_out(start, provider):
    gateway = await start(QUIET)
    clean, dirty = (
        {"type": "reasoning.text", "text": text, "signature": KEY} for text in ("fine", SECRET)
    )
    await gateway.post(body(assistant("a") | {"reasoning_details": [clean, dirty]}))
    assert provider.last.json["messages"][0]["reasoning_details"] == [clean]


async def test_the_notice(start, provider):
    gateway = await start(POLICY)
    await gateway.chat(user("plain"))
    await gateway.chat(user(EMAIL))
    await gateway.chat({"role": "system", "content": "Be kind."}, user("plain"), tools=[tool("t")])
    await gateway.chat(*provider.last.json["messages"], tools=[tool("t")])
    firsts = [seen.json["messages"][0]["content"] for seen in provider.seen]
    assert firsts == ["plain", NOTICE, f"Be kind.\n\n{NOTICE}", f"Be kind.\n\n{NOTICE}"]


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
    ],
)
async def test_compressed_bodies(start, provider, encoding, compress):
    gateway = await start(POLICY + "limits: {body_bytes: 100000}")
    packed = compress(json.dumps(body(user(SECRET))).encode())
    bodies = (packed, packed[:-6], compress(b" " * 10_000_000))
    replies = [await gateway.post(each, headers={"content-encoding": encoding}) for each in bodies]
    replies.append(await gateway.post(packed, headers={"content-encoding": "xyz"}))
    assert [reply.status for reply in replies] == [200, 400, 413, 415]
    (seen,) = provider.seen
    assert last_text(provider) == seen.token("secret")
    assert "content-encoding" not in seen.headers


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        (f'{{"messages": "{SECRET}'.encode(), 400),
        (f'{{"user": "{SECRET}", "user": "x"}}'.encode(), 400),
        (f'{{"a": "\\u0022\\u0022", "user": "{SECRET}", "user": 1}}'.encode(), 400),
        (f'["{SECRET}"]'.encode(), 400),
        (b'{"user": "\xff"}', 400),
        (json.dumps(body(user(SECRET))).encode("utf-16"), 400),
        (b'{"a":' + b"[" * 200 + b"]" * 200 + b"}", 413),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", 413),
    ],
    ids=range(8),
)
async def test_what_cannot_be_inspected_is_refused(start, provider, raw, status):
    gateway = await start(POLICY)
    refused = await gateway.post(raw)
    assert (refused.status, provider.seen) == (status, [])
    assert SECRET.encode() not in refused.body
    assert (await gateway.post(b'{"a":' + b"[" * 199 + b"]" * 199 + b"}")).status == 200


async def test_a_large_result_is_scanned_to_its_end(start, provider):
    gateway = await start(POLICY)
    rows = [{"email": f"user{number}@example.test"} for number in range(20_000)]
    await gateway.post(body(tool_result(rows), user("A" * 4_000_000 + f" {SECRET}")))
    assert len(provider.last.tokens) == 20_001
    assert b"example.test" not in provider.last.raw


async def test_earlier_turns_go_out_unchanged(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = chat.answering(
        lambda seen: assistant(
            "Looking.", ("crm_lookup", f'{{ "token":"{seen.token("secret")}", "n": 1.10}}')
        )
    )
    history = [user(f"{EMAIL} has {SECRET}")]
    for _ in range(3):
        history += [await gateway.chat(*history, stream=stream), tool_result(f"bad token {SECRET}")]
    first, second, third = (seen.json["messages"] for seen in provider.seen)
    assert (second[: len(first)], third[: len(second)]) == (first, second)
    assert (
        second[2]["tool_calls"][0]["function"]["arguments"]
        == f'{{ "token":"{provider.last.token("secret")}", "n": 1.10}}'
    )


async def test_a_key_or_a_heading_is_a_cue(start, provider):
    gateway = await start("")
    arguments = {"password": "Xk9mPq2vL", "phone": "020 7946 0958", "order": "020 7946 0111"}
    table = "name,phone,password\nAnn,020 7946 0222,Yk8mPq2vZ\n"
    await gateway.chat(assistant(None, ("save", arguments)), tool_result(table))
    for value in ("Xk9mPq2vL", "0958", "0222", "Yk8mPq2vZ"):
        assert value not in provider.everything
    assert "020 7946 0111" in provider.everything
