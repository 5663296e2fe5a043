"""Reply text, streams, and what happens when either end goes away."""

import asyncio
import json

import openai
import pytest

from tests.support import chat
from tests.support.chat import assistant, chunk, tool_result, user
from tests.support.harness import arguments_of, error_of
from tests.support.provider import DROP, TOKEN, Reply, data, sse
from tests.support.values import EMAIL, KEY, POLICY, SECRET

ASK = {"model": "m", "messages": [user(SECRET)], "stream": True}
DONE = [chunk({}, "stop"), data("[DONE]")]
REVEALING = """
classes:
  name: {fields: [name], mode: token, reveal: true}
  email: {reveal: true}
  phone: {in_replies: allow}
"""


def joined(reply, key="content", index=0):
    choices = [c for event in chat.events(reply.body) for c in event.get("choices", ())]
    return "".join(c["delta"].get(key) or "" for c in choices if c["index"] == index)


def call_delta(arguments, **more):
    return chunk(
        {"tool_calls": [{"function": {"arguments": arguments} | more.pop("function", {}), **more}]}
    )


async def test_known_values_become_stand_ins_and_others_hints(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = chat.answering(assistant(f"{SECRET}, {KEY} and 415-555-0132. Zq7-"))
    got = await gateway.chat(user(SECRET), stream=stream)
    assert got["content"] == f"{provider.last.token('secret')}, [credential] and [phone]. Zq7-"
    assert (
        'gateway_leaks_blocked_total{action="hint",class="credential",direction="reply"} 1.0'
        in await gateway.metrics()
    )


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        (
            "Li",
            "Hi T. Call 415-555-0132 or a@example.test",
            "Hi Li. Call 415-555-0132 or a@example.test",
        ),
        (
            "Li",
            "[T](https://x.test/T) ![](<//x.test/ T>) T",
            "[Li](https://x.test/T) ![](<//x.test/ T>) Li",
        ),
        (
            "Li",
            'x.test/?q=T <img src="a > T"> T\n[1]: T',
            'x.test/?q=T <img src="a > T"> Li\n[1]: T',
        ),
        ("Li", "https://x.test/" + "很" * 300 + "T T", "https://x.test/" + "很" * 300 + "T Li"),
        ('A "B"\\', '{"u":"https://x.test","n":"T"}', '{"u":"https://x.test","n":"A \\"B\\"\\\\"}'),
        ('A "B"', 'He is "T".\n```json\n["T"]\n```', 'He is "A "B"".\n```json\n["A \\"B\\""]\n```'),
        (87, '{"n": "T", "m": "is T"}', '{"n": 87, "m": "is 87"}'),
    ],
)
async def test_reveal_and_its_way_back(start, provider, stream, name, written, expected):
    gateway = await start(REVEALING)
    provider.answer = chat.answering(lambda seen: assistant(written.replace("T", seen.tokens[0])))
    got = await gateway.chat(tool_result({"name": name}), stream=stream)
    (token,) = provider.last.tokens
    assert got["content"] == expected.replace("T", token)
    await gateway.chat(assistant(f"\n{got['content']} "))
    replayed = provider.last.json["messages"][-1]["content"]
    assert replayed.count(token) == written.count("T")


@pytest.mark.parametrize("content_type", ["text/event-stream", None])
async def test_a_value_split_anywhere_with_two_choices_interleaved(start, provider, content_type):
    gateway = await start(POLICY)
    text = f"it is {SECRET} ok"
    for offset in range(len(text)):
        pieces = [
            chunk({"content": part}, index=i)
            for part in (text[:offset], text[offset:])
            for i in (0, 1)
        ]
        provider.answer = sse([*pieces, chunk({}, "stop", 1), *DONE], content_type=content_type)
        got = await gateway.post(ASK)
        assert joined(got) == joined(got, index=1) == f"it is {provider.last.token('secret')} ok"


@pytest.mark.parametrize("text", ["The order ships today and more", "您的订单今天就会发出请放心"])
async def test_text_flows_before_the_reply_ends(start, provider, text):
    gateway = await start(POLICY)
    provider.answer = sse([*(chunk({"content": piece}) for piece in chat.cut(text, 2)), 30])
    received = ""
    async for piece in await gateway.openai.chat.completions.create(**ASK):
        received += piece.choices[0].delta.content
        if len(received) >= len(text) - 4:
            break
    assert text.startswith(received)


async def test_buffer_mode_releases_nothing_of_a_refused_reply(start, provider):
    gateway = await start(POLICY + "streaming: buffer")
    provider.answer = chat.answering(lambda seen: assistant("some words ", ("other", seen.tokens)))
    assert [list(event) for event in chat.events((await gateway.post(ASK)).body)] == [["error"]]
    provider.answer = chat.answering(assistant(f"say {SECRET}"))
    assert joined(await gateway.post(ASK)) == f"say {provider.last.token('secret')}"


@pytest.mark.parametrize(
    "ending",
    [[], [DROP], [b"data: {broken\n\n"], [b'data: {"choices":[{"del'], [data({"choices": 3})], [5]],
    ids=["closed", "dropped", "garbled", "cut", "misshapen", "stalled"],
)
async def test_a_broken_stream_ends_in_an_error_and_releases_nothing_held(start, provider, ending):
    gateway = await start(POLICY + "limits: {upstream_seconds: 0.3}")
    call = call_delta("{}", index=0, id="c", function={"name": "f"})
    provider.answer = sse([chunk({"content": "so Zq7-vault"}), call, *ending])
    got = await gateway.post(ASK)
    assert chat.events(got.body)[-1]["error"]["code"] in ("upstream_failed", "upstream_timeout")
    assert joined(got) == "so "
    assert not any(part in got.body for part in (b"tool_calls", b"[DONE]", b'"stop"'))


async def test_the_upstreams_own_errors_are_relayed_and_scanned(start, provider):
    gateway = await start(POLICY)
    error = {"error": {"message": f"bad {SECRET}", "code": "rate_limit"}}
    headers = {"retry-after": "7", "x-ratelimit-remaining-tokens": "0", "set-cookie": "a=b"}
    provider.answer = Reply(error, 429, headers=headers)
    got = await gateway.post(ASK)
    token = provider.last.token("secret")
    assert (got.status, error_of(got)) == (429, {"message": f"bad {token}", "code": "rate_limit"})
    assert [got.headers.get(name) for name in headers] == ["7", "0", None]
    provider.answer = Reply(f"<h1>{SECRET}</h1>".encode(), 502, "text/html")
    assert (await gateway.post(ASK)).body.decode() == f"<h1>{token}</h1>"
    provider.answer = sse([chunk({"content": "so Zq"}), data(error)])
    got = await gateway.post(ASK)
    assert (joined(got), chat.events(got.body)[-1]["error"]["message"]) == ("so ", f"bad {token}")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"<html>", content_type="text/html"),
        Reply(b"", 307, headers={"location": "/x"}),
        Reply([b"{", DROP]),
    ],
)
async def test_a_reply_that_cannot_be_inspected_is_not_relayed(start, provider, reply):
    gateway = await start(POLICY)
    provider.answer = reply
    got = await gateway.post(ASK | {"stream": False})
    assert (got.status, error_of(got)["code"], len(provider.seen)) == (502, "upstream_failed", 1)


async def test_logprobs_never_spell_out_what_was_replaced(start, provider):
    gateway = await start(POLICY)
    for text in ("all clear", SECRET):
        probs = [
            {"content": [{"token": p, "logprob": -0.5, "bytes": list(p.encode())}]}
            for p in chat.cut(text, 4)
        ]
        provider.answer = sse(
            [*(chunk({"content": p["content"][0]["token"]}, logprobs=p) for p in probs), *DONE]
        )
        choices = [event["choices"][0] for event in chat.events((await gateway.post(ASK)).body)]
        assert [c["logprobs"] for c in choices if c.get("logprobs")] == (
            [] if text == SECRET else probs
        )
        provider.answer = whole = chat.completion(assistant(text))
        whole["choices"][0]["logprobs"] = probs[0]
        got = json.loads((await gateway.post(ASK | {"stream": False})).body)
        assert got["choices"][0]["logprobs"] == (None if text == SECRET else probs[0])


async def test_citations_move_with_their_words(start, provider):
    gateway = await start(POLICY)
    text = f"{SECRET} source"
    cited = [{"type": "url_citation", "url_citation": {"start_index": 17, "end_index": 23}}]
    provider.answer = chat.completion(assistant(text) | {"annotations": cited})
    message = json.loads((await gateway.post(ASK)).body)["choices"][0]["message"]
    span = message["annotations"][0]["url_citation"]
    assert message["content"][span["start_index"] : span["end_index"]] == "source"
    provider.answer = sse([chunk({"annotations": cited}), chunk({"content": text}), *DONE])
    deltas = [event["choices"][0]["delta"] for event in chat.events((await gateway.post(ASK)).body)]
    assert [d["annotations"] for d in deltas if "annotations" in d] == [message["annotations"]]


async def test_calls_without_indexes_and_with_signatures(start, provider):
    gateway = await start(POLICY)
    signed = {"google": {"thought_signature": KEY}}

    def answer(seen):
        arguments = json.dumps({"token": seen.token("secret")})
        return sse([
            call_delta(arguments[:20], id="a", function={"name": "crm_lookup"}, extra_content=signed),
            call_delta(arguments[20:]),
            call_delta("{}", id="b", function={"name": "other"}),
            chunk({}, "stop"),
        ])  # fmt: skip

    provider.answer = answer
    got = await gateway.chat(user(SECRET), stream=True)
    assert (arguments_of(got), arguments_of(got, 1)) == ({"token": SECRET}, {})
    calls = chat.events((await gateway.post(ASK)).body)[0]["choices"][0]["delta"]["tool_calls"]
    assert calls[0]["extra_content"] == signed


async def test_signed_reasoning_in_a_reply(start, provider):
    gateway = await start(POLICY)
    for text, kept in ((f"try {EMAIL}", True), (f"it is {SECRET}", False)):
        block = {"type": "reasoning.text", "index": 0}
        pieces = [block | {"text": part} for part in chat.cut(text, 9)] + [
            block | {"signature": "s"}
        ]
        provider.answer = sse(
            [
                *(chunk({"reasoning_details": [p], "reasoning": p.get("text")}) for p in pieces),
                *DONE,
            ]
        )
        got = await gateway.post(ASK)
        deltas = [event["choices"][0]["delta"] for event in chat.events(got.body)]
        assert [p for d in deltas for p in d.get("reasoning_details", ())] == (
            pieces if kept else []
        )
        assert TOKEN.sub("T", joined(got, "reasoning")) in ("try [email]", "it is T")
        replayed = assistant("a") | {
            "reasoning_details": [block | {"text": text, "signature": "s"}]
        }
        await gateway.post(ASK | {"messages": [replayed]})
        assert bool(provider.last.json["messages"][-1]["reasoning_details"]) == kept


async def test_the_client_is_kept_alive_while_a_call_is_held(start, provider):
    gateway = await start(POLICY + "limits: {keep_alive_seconds: 0.05}")
    drips = [piece for _ in range(15) for piece in (call_delta(" ", index=0), 0.02)]
    provider.answer = sse([b": PING\n\n", call_delta("{}", index=0, id="c"), *drips, *DONE])
    got = (await gateway.post(ASK)).body
    assert got.startswith(b": PING\n\n: keep-alive\n\n")


async def test_a_large_event_and_many_streams(start, provider):
    gateway = await start(POLICY)
    provider.answer = sse([chunk({"content": "word " * 400_000}), *DONE])
    assert len(joined(await gateway.post(ASK))) == 2_000_000
    everyone = asyncio.Barrier(150)

    async def answer(seen):
        await everyone.wait()
        return sse([chunk({"content": "hi"}), *DONE])

    provider.answer = answer
    assert {
        joined(got) for got in await asyncio.gather(*(gateway.post(ASK) for _ in range(150)))
    } == {"hi"}


@pytest.mark.parametrize(
    "pieces", [None, [chunk({"content": "a b"})], [call_delta("{", index=0)], [b"{"]]
)
async def test_a_client_that_leaves_cancels_the_upstream_request(start, provider, pieces):
    gateway = await start(POLICY)
    arrived = asyncio.Event()

    async def answer(seen):
        arrived.set()
        await asyncio.sleep(0 if pieces else 30)
        return Reply([*pieces, 30], content_type=None)

    provider.answer = answer
    request = asyncio.create_task(gateway.post(ASK))
    await arrived.wait()
    await asyncio.sleep(0.05)
    request.cancel()
    await asyncio.wait_for(provider.abandoned.wait(), 10)
    assert [line["status"] for line in gateway.audit()] == [499]


async def test_routes(start, provider):
    gateway = await start(POLICY, upstream=provider.url + "/openai/v1")
    provider.answer = {"object": "list", "data": [{"id": "m", "object": "model", "created": 1}]}
    assert [model.id async for model in await gateway.openai.models.list()] == ["m"]
    await gateway.post({}, "/deployments/d/chat/completions?api-version=1")
    assert [seen.path for seen in provider.seen] == [
        "/openai/v1/models",
        "/openai/v1/deployments/d/chat/completions?api-version=1",
    ]
    with pytest.raises(openai.NotFoundError, match="does not inspect"):
        await gateway.openai.containers.files.create("cntr_1", file=SECRET.encode())
    assert (
        await gateway.request("GET", "/v1/responses", headers={"upgrade": "websocket"})
    ).status == 426
    assert (await gateway.request("GET", "/v1/chat/completions")).status == 404
    assert len(provider.seen) == 2
    assert [(await gateway.request("GET", path)).status for path in ("/healthz", "/readyz")] == [
        200,
        200,
    ]
