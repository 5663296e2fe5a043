"""What the client gets of Gemini's replies, in all three forms."""

import json
import random

import pytest
from google.genai import errors

from gateway.errors import Refusal
from gateway.protocols.gemini.array import ArrayReader
from tests.support import gemini
from tests.support.gemini import ARRAY, SSE, WHOLE, call, chunk, model, parts_in, tool_result, user
from tests.support.provider import DROP, Reply, sse
from tests.support.values import EMAIL, KEY, POLICY, SECRET

ASK = {"contents": [user(SECRET), tool_result({"name": "Lí"})]}
REVEALING = POLICY.replace(
    "classes:", "classes:\n  name: {fields: [name], mode: token, reveal: true}"
)
every_form = pytest.mark.parametrize("path", [WHOLE, SSE, ARRAY])
both_streams = pytest.mark.parametrize("path", [SSE, ARRAY])


@pytest.fixture
async def gateway(start, provider):
    """It knows the tokens `secret` and `name`."""
    gateway = await start(REVEALING + "limits: {keep_alive_seconds: 0.02}")
    provider.answer = gemini.whole(model("ok"))
    await gateway.post(ASK, WHOLE)
    gateway.secret, gateway.name = map(provider.last.token, ("secret", "name"))
    return gateway


def cut_at_random(rng, whole, most):
    cuts = sorted(rng.sample(range(1, len(whole)), min(most, len(whole) - 1)))
    return [whole[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


@both_streams
async def test_any_cutting_gives_the_unstreamed_result(gateway, provider, path):
    words = [
        SECRET,
        EMAIL,
        KEY,
        gateway.secret,
        gateway.name,
        "Zq7-",
        "您好",
        '"}]\\',
        "[[p:",
        "ok",
    ]
    others = [
        call("crm_lookup", {"token": gateway.secret}, thoughtSignature="c2ln"),
        {"executableCode": {"code": f"print('{SECRET}', '{gateway.name}')"}},
    ]
    for rng in map(random.Random, range(60)):
        texts = [rng.choice(" \n").join(rng.choices(words, k=5)) + "\n\n" for _ in range(2)]
        parts = [{"text": texts[0], "thought": True}, {"text": texts[1]}]
        parts += [*rng.sample(others, rng.randint(1, 2)), {"text": " ".join(rng.sample(words, 2))}]
        provider.answer = gemini.whole(model(*parts))
        expected = parts_in((await gateway.post(ASK, WHOLE)).body)
        pieces = []
        for part in parts:
            cut = cut_at_random(rng, part["text"], rng.randint(0, 30)) if "text" in part else ()
            pieces += [part | {"text": text} for text in cut] or [part]
        *groups, last = cut_at_random(rng, pieces, rng.randint(0, 60))
        reply = gemini.streamed(path, [*(chunk(*g) for g in groups), gemini.whole(model(*last))])
        reply.body = cut_at_random(rng, b"".join(reply.body), 30)
        provider.answer = reply
        got = await gateway.post(ASK, path)
        assert parts_in(got.body) == expected
        assert SECRET not in json.dumps([p for p in expected if "functionCall" not in p])


def test_the_array_is_split_wherever_its_bytes_are_cut():
    objects = [{"a": ['}"\\', {"b": "é]"}]}, {}, {"\\": "{"}]
    raw = b"".join(gemini.as_array(objects))
    for size in range(1, len(raw)):
        reader = ArrayReader(100)
        events = [e for n in range(0, len(raw), size) for e in reader.feed(raw[n : n + size])]
        assert [json.loads(event.data) for event in (*events, *reader.end())] == objects


@pytest.mark.parametrize("raw", [b"[1]", b"[{}] {}", b"[{},", b'[{"a":"' + b"x" * 200])
def test_an_array_that_is_wrong_cut_or_too_large_is_refused(raw):
    reader = ArrayReader(100)
    with pytest.raises(Refusal):
        list(reader.feed(raw))
        reader.end()


async def test_two_candidates_interleaved(gateway, provider):
    halves = [chunk(text, index=n) for text in (SECRET[:7], SECRET[7:]) for n in (0, 1)]
    endings = [chunk("", index=n, finishReason="STOP") for n in (0, 1)]
    provider.answer = gemini.streamed(SSE, halves + endings)
    got = await gateway.post(ASK, SSE)
    assert parts_in(got.body, 0) == parts_in(got.body, 1) == [{"text": gateway.secret}]


async def test_a_value_split_around_a_thought_a_signature_or_an_early_finish(gateway, provider):
    between = [{"text": "hm", "thought": True}, {"text": "", "thoughtSignature": "c2ln"}]
    chunks = [chunk(SECRET[:7], finishReason="STOP"), chunk(*between)]
    provider.answer = gemini.streamed(SSE, [*chunks, gemini.whole(model(SECRET[7:]))])
    parts = parts_in((await gateway.post(ASK, SSE)).body)
    assert "".join(p["text"] for p in parts if not p.get("thought")) == gateway.secret


@every_form
async def test_signatures_stay_on_their_parts(gateway, provider, path):
    def parts(token, thought):
        return [
            *({"text": t, "thought": True, "thoughtSignature": KEY} for t in thought),
            call("crm_lookup", {"token": token}, thoughtSignature="Y2FsbA=="),
            call("crm_lookup", {"token": token, "page": 2}),
            {"text": "Both asked", "thoughtSignature": "dGV4dA=="},
        ]

    thought = f"{gateway.name} may be a@example.test"
    provider.answer = gemini.answering(model(*parts(gateway.secret, [SECRET, thought])))
    got = parts_in((await gateway.post(ASK, path)).body)
    assert got == parts(SECRET, [thought])
    await gateway.post({"contents": [model(*got)]}, path)
    assert provider.last.json["contents"] == [model(*parts(gateway.secret, [thought]))]


async def test_a_value_that_ends_in_a_signed_thought(gateway, provider):
    first, second = ({"text": text, "thought": True} for text in (SECRET[:7], SECRET[7:]))
    provider.answer = gemini.answering(model(first, second | {"thoughtSignature": "c2ln"}, "ok"))
    parts = parts_in((await gateway.post(ASK, SSE)).body)
    assert parts == [{"text": gateway.secret, "thought": True}, {"text": "ok"}]


@every_form
async def test_the_providers_own_tools_get_no_value(gateway, provider, path):
    parts = [
        {"toolCall": {"toolType": "crm_lookup", "args": {"token": gateway.secret}}},
        {"executableCode": {"code": gateway.name}},
    ]
    provider.answer = gemini.answering(model(*parts))
    assert parts_in((await gateway.post(ASK, path)).body) == parts


@every_form
async def test_one_refused_call_withholds_all(gateway, provider, path):
    calls = [call(name, {"token": gateway.secret}) for name in ("crm_lookup", "send")]
    provider.answer = gemini.answering(model("On it, then ", *calls))
    got = await gateway.post(ASK, path)
    last = gemini.chunks_in(got.body)[-1]
    assert list(last) == ["error"]
    assert last["error"]["details"][0]["reason"] == "tool_call_refused"
    assert b"functionCall" not in got.body


def partial(*arguments):
    pieces = [{"name": "crm_lookup"}, *({"partialArgs": [argument]} for argument in arguments)]
    opening, *rest = ({"functionCall": piece | {"willContinue": True}} for piece in pieces)
    return [opening | {"thoughtSignature": "c2ln"}, *rest, {"functionCall": {}}]


async def test_partial_arguments_are_put_together(gateway, provider):
    parts = partial(
        {"jsonPath": "$.token", "stringValue": gateway.secret[:9], "willContinue": True},
        {"jsonPath": "$.token", "stringValue": gateway.secret[9:]},
        {"jsonPath": "$.a[0]['b\\'.c']", "numberValue": 0},
        {"jsonPath": "$.a[1]", "boolValue": False},
        {"jsonPath": "$.z", "nullValue": "NULL_VALUE"},
    )
    provider.answer = gemini.answering(model(*parts, *parts))
    args = {"token": SECRET, "a": [{"b'.c": 0}, False], "z": None}
    whole = call("crm_lookup", args, thoughtSignature="c2ln")
    assert parts_in((await gateway.post(ASK, SSE)).body) == [whole, whole]


@pytest.mark.parametrize(
    "parts",
    [
        partial({"jsonPath": "$.a", "stringValue": "cut"})[:-1],
        partial({"jsonPath": "$.a[999999999]", "boolValue": True}),
        partial({"jsonPath": "a", "boolValue": True}),
    ],
)
async def test_partial_arguments_that_make_no_call(gateway, provider, parts):
    provider.answer = gemini.answering(model(*parts))
    (only,) = gemini.chunks_in((await gateway.post(ASK, SSE)).body)
    assert only["error"]["code"] == 502


@every_form
async def test_sources_stay_on_their_words(gateway, provider, path):
    def sources(text, *quotes):
        starts = [len(text[: text.index(quote)].encode()) for quote in quotes]
        spans = [
            {"startIndex": start, "endIndex": start + len(quote.encode())}
            for start, quote in zip(starts, quotes, strict=True)
        ]
        supports = [{"segment": s | {"text": q}} for s, q in zip(spans, quotes, strict=True)]
        return {
            "groundingMetadata": {"groundingSupports": supports},
            "citationMetadata": {"citationSources": spans},
        }

    text = f"您好 {gateway.name}, it is {SECRET}. Très bien."
    written = sources(text, gateway.name, f"is {SECRET[:9]}", "Très bien.")
    provider.answer = gemini.answering(model({"text": "hm. ", "thought": True}, text), **written)
    last = gemini.candidates_in((await gateway.post(ASK, path)).body)[-1]
    text = f"您好 Lí, it is {gateway.secret}. Très bien."
    assert {key: last[key] for key in written} == sources(
        text, "Lí", f"is {gateway.secret}", "Très bien."
    )


@every_form
@pytest.mark.parametrize(("text", "kept"), [("all is well", True), (SECRET, False)])
async def test_logprobs_never_spell_out_a_value(gateway, provider, path, text, kept):
    logprobs = {"chosenCandidates": [{"token": text[:5]}, {"token": text[5:]}]}
    provider.answer = gemini.answering(model(text), logprobsResult=logprobs)
    last = gemini.candidates_in((await gateway.post(ASK, path)).body)[-1]
    assert last["logprobsResult"] == (logprobs if kept else None)


@both_streams
@pytest.mark.parametrize("mode", ["holdback", "buffer"])
@pytest.mark.parametrize("ending", [[], [DROP], [b"]"]])
async def test_a_cut_stream_ends_in_an_error(start, provider, path, mode, ending):
    gateway = await start(POLICY + f"streaming: {mode}")
    provider.answer = gemini.streamed(path, [chunk(call("f", {})), chunk("it is Zq7-va")])
    provider.answer.body[2:] = ending
    got = await gateway.post(ASK, path)
    assert [list(each) for each in gemini.chunks_in(got.body)] == [["error"]]


@pytest.mark.parametrize("bare", [False, True])
async def test_the_upstreams_own_error_is_scanned_and_raised(gateway, provider, bare):
    error = {"error": {"code": 429, "message": f"no {SECRET}", "status": "RESOURCE_EXHAUSTED"}}
    provider.answer = gemini.streamed(SSE, [chunk(call("f", {})), {"responseId": "r"} | error])
    if bare:
        provider.answer.body[-1] = json.dumps(error, indent=2).encode() + b"\n"
    async with gemini.client(gateway.url) as sdk:
        with pytest.raises(errors.ClientError) as raised:
            await anext(await sdk.models.generate_content_stream(model="m", contents=SECRET))
    assert (raised.value.code, raised.value.message) == (429, f"no {gateway.secret}")


@both_streams
async def test_a_blocked_prompt_is_a_whole_reply(gateway, provider, path):
    blocked = [{"promptFeedback": {"blockReason": "SAFETY"}}]
    provider.answer = gemini.streamed(path, blocked)
    assert gemini.chunks_in((await gateway.post(ASK, path)).body) == blocked


async def test_keep_alives_in_an_array(gateway, provider):
    first, *rest = gemini.as_array(gemini.chunks(model(call("f", {}), "ok")))
    provider.answer = Reply([first, 0.1, *rest])
    got = await gateway.post(ASK, ARRAY)
    assert got.body.startswith(b"\n")
    assert parts_in(got.body) == [call("f", {}), {"text": "ok"}]


async def test_a_chat_survives_keep_alives_and_replays_no_revealed_value(gateway, provider):
    first, *rest = gemini.as_events(gemini.chunks(model(f"Hello {gateway.name}, and welcome.")))
    provider.answer = sse([first, 0.1, b": ping\n\n", *rest])
    async with gemini.client(gateway.url) as sdk:
        chat = sdk.chats.create(model="m")
        texts = [piece.text async for piece in await chat.send_message_stream("hi")]
        provider.answer = gemini.whole(model("ok"))
        await chat.send_message("more")
    assert len(texts) > 2
    assert "".join(texts) == "Hello Lí, and welcome."
    replayed = [part["text"] for turn in provider.last.json["contents"] for part in turn["parts"]]
    assert "".join(replayed) == f"hiHello {gateway.name}, and welcome.more"


@every_form
async def test_sources_of_a_second_try_count_the_first(gateway, provider, path):
    first = gemini.answering(model("Déjà vu.", call("crm_lookup", {"token": gateway.secret[:-3]})))
    segment = {"endIndex": len(gateway.name), "text": gateway.name}
    sources = {"groundingSupports": [{"segment": segment}]}
    second = gemini.answering(model(f"{gateway.name} it is."), groundingMetadata=sources)
    provider.answer = lambda seen: (second if len(seen.json["contents"]) > 2 else first)(seen)
    got = await gateway.post(ASK, path)
    assert parts_in(got.body) == [{"text": "Déjà vu.\n\nLí it is."}]
    (support,) = gemini.candidates_in(got.body)[-1]["groundingMetadata"]["groundingSupports"]
    assert support["segment"] == {"startIndex": 12, "endIndex": 15, "text": "Lí"}


async def test_the_sdk_does_not_resume_past_a_refused_call(gateway, provider):
    refused = chunk("On it. ", call("send", {"to": gateway.secret}), continuationToken="c2ln")
    provider.answer = gemini.streamed(SSE, [refused, gemini.whole(model(""))])
    provider.seen.clear()
    async with gemini.client(gateway.url) as sdk:
        with pytest.raises(errors.ClientError, match="tool_call_refused"):
            async for _ in await sdk.models.generate_content_stream(model="m", contents="hi"):
                pass
    assert len(provider.seen) == 1


async def test_an_unspecified_finish_is_no_finish(start, provider):
    gateway = await start()
    going_on = gemini.chunk({"text": "So far"}, finishReason="FINISH_REASON_UNSPECIFIED")
    provider.answer = gemini.streamed(gemini.SSE, [going_on])
    assert b"upstream_failed" in (await gateway.post({}, gemini.SSE)).body

    ended = gemini.as_events([going_on, gemini.whole(gemini.model(", so good."))])
    provider.answer = sse([*ended, b"data: [DONE]\n\n"])
    got = await gateway.post({}, gemini.SSE)
    assert gemini.parts_in(got.body) == [{"text": "So far, so good."}]
    assert gemini.candidates_in(got.body)[-1]["finishReason"] == "STOP"
