import json
import random

import pytest

from gateway.protocols.notice import NOTICE
from tests.support import chat
from tests.support import responses as r
from tests.support.provider import sse
from tests.support.values import AWKWARD, EMAIL, KEY, POLICY, SECRET

REVEALING = POLICY.replace("{fields: [email]}", "{fields: [email], reveal: true}")
STREAMED = {"model": "m", "input": "hi", "stream": True}


def copies_of_texts(events):
    """For each text of a stream: its deltas joined, and each later copy of it."""
    copies = {}
    for event in events:
        key = event.get("output_index"), event.get("content_index", event.get("summary_index", 0))
        holder = event.get("part", event)
        if event["type"].endswith(".delta"):
            copies.setdefault(key, [""])[0] += event["delta"]
        elif event["type"].endswith(".done") and "item" not in event:
            members = ("text", "refusal", "arguments", "code", "input")
            copies.setdefault(key, [""]).extend(holder[m] for m in members if m in holder)
    return copies


@pytest.mark.parametrize("seed", range(4))
async def test_any_cutting_gives_the_unstreamed_result(start, provider, seed):
    gateway, rng = await start(REVEALING), random.Random(seed)
    ask = {"input": f"{EMAIL} {SECRET}"}
    provider.answer = r.response([])
    await gateway.post(ask, r.PATH)
    tokens = provider.last.token("email"), provider.last.token("secret")
    words = [
        *tokens,
        SECRET,
        AWKWARD,
        KEY,
        EMAIL,
        "Zq7-",
        "请发给",
        "😀",
        "415-555-0132",
        "ok",
        "\n",
    ]

    def text():
        return "".join(rng.choice(words) + rng.choice(["", " ", ". "]) for _ in range(6))

    def cut(whole, most=9):
        ends = sorted(rng.sample(range(1, len(whole)), rng.randrange(len(whole) // most + 1)))
        return [whole[a:b] for a, b in zip([0, *ends], [*ends, len(whole)], strict=True)]

    for _ in range(12):
        refusal = r.message("") | {"content": [{"type": "refusal", "refusal": text()}]}
        items = [r.reasoning(text()), r.message(text()), r.message(text()), refusal]
        items += [{"type": "code_interpreter_call", "code": text()}]
        items += [r.call("crm_lookup", {"token": tokens[1]})]
        rng.shuffle(items)
        provider.answer = whole = r.response(items)
        want = json.loads((await gateway.post(ask, r.PATH)).body)
        frames = r.frames(r.events_of(whole, lambda piece: cut(piece, 2)))
        provider.answer = sse(cut(b"".join(frames), 200))
        got = (await gateway.post(ask | {"stream": True}, r.PATH)).body
        events = chat.events(got)
        assert events[-1]["response"] == want
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        assert done == want["output"]
        for (index, _), copies in copies_of_texts(events).items():
            assert len(set(copies)) == 1
            assert json.dumps(copies[0]) in json.dumps(want["output"][index])


async def test_revealed_text_goes_back_as_its_token(start, provider, stream):
    gateway = await start(REVEALING)
    provider.answer = r.answering(lambda seen: [r.message(f"Sent to {seen.token('email')}.")])
    got = await r.create(gateway, EMAIL, stream)
    assert got.output_text == f"Sent to {EMAIL}."
    await r.create(gateway, [r.user(EMAIL), *r.replayed(got), r.user("thanks")])
    assert EMAIL not in provider.everything


async def test_citations_stay_on_their_words_and_logprobs_go(start, provider, stream):
    text = f"Key {SECRET} is in the manual."
    span = {"start_index": text.index("manual"), "end_index": len(text) - 1}
    citation = {"type": "url_citation", "url": "https://a.test", "title": SECRET, **span}
    logprobs = [{"token": piece, "logprob": 0, "top_logprobs": []} for piece in chat.cut(text, 3)]
    provider.answer = r.answering([r.message(text, annotations=[citation], logprobs=logprobs)])
    got = await (await start(POLICY)).post(STREAMED | {"stream": stream}, r.PATH)
    events = chat.events(got.body) or [{"response": json.loads(got.body)}]
    part = events[-1]["response"]["output"][0]["content"][0]
    [moved] = part["annotations"]
    assert part["text"][moved["start_index"] : moved["end_index"]] == "manual"
    assert [e["annotation"] for e in events if "annotation" in e] == [moved] * stream
    assert b'logprob"' not in got.body
    assert b"Zq7" not in got.body


@pytest.mark.parametrize(
    "event_with",
    [
        lambda piece: r.event("future.delta", output_index=0, delta=piece),
        lambda piece: r.event("future.chunk", payload={"rows": [piece]}),
        lambda piece: r.event("audio.transcript.delta", delta=piece),
        lambda piece: r.event("shell_call_output_content.delta", delta={"stdout": piece}),
    ],
)
async def test_a_value_split_over_other_events_does_not_leak(start, provider, event_with):
    created, _, completed = r.events_of(r.response([]))
    pieces = map(event_with, chat.cut(f"it is {SECRET} too", 4))
    provider.answer = sse(r.frames([created, *pieces, completed]))
    got = await (await start(POLICY)).post(STREAMED, r.PATH)
    assert b"[[p:secret:" in got.body
    assert not any(part in got.body for part in (b"Zq", b"vau", b"KfL"))


@pytest.mark.parametrize("opening", ["response.output_item.added", "response.content_part.added"])
async def test_a_text_that_begins_in_its_announcement_does_not_leak(start, provider, opening):
    events = list(r.events_of(r.response([r.message(f"so {SECRET}")]), lambda text: [text[10:]]))
    part = r.message(f"so {SECRET}"[:10])["content"][0]
    for event in events:
        if event["type"] == opening:
            event.update(
                {"part": part} if "part" in event else {"item": event["item"] | {"content": [part]}}
            )
    provider.answer = sse(r.frames(events))
    got = await (await start(POLICY)).post(STREAMED, r.PATH)
    assert b"Zq7" not in got.body
    assert b"KfLm" not in got.body


async def test_text_flows_before_the_reply_ends(start, provider):
    frames = r.frames(r.events_of(r.response([r.message("Hello there, my good friend.")]), 14))
    provider.answer = sse([*frames[:5], 20])
    async with (await start(POLICY)).openai.responses.stream(model="m", input="hi") as events:
        async for event in events:
            if event.type == "response.output_text.delta":
                break
    assert event.delta.startswith("Hello")


@pytest.mark.parametrize("instructions", [None, f"Use {SECRET}."])
async def test_the_notice_is_sent_but_not_echoed(start, provider, stream, instructions):
    gateway = await start(POLICY)
    provider.answer = r.answering([r.message("ok")])
    body = STREAMED | {"stream": stream, "instructions": instructions, "tools": [r.tool("f")]}
    got = await gateway.post(body, r.PATH)
    assert provider.last.json["instructions"].endswith(NOTICE)
    assert b"Copy it exactly" not in got.body
    assert SECRET.encode() not in got.body
    assert 'direction="reply"' not in await gateway.metrics()


async def test_every_part_of_a_request_is_protected(start, provider):
    gateway = await start(POLICY + "attachments: {media: allow}")
    provider.answer = r.response([])
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "AAAA" * 50}
    mcp = {"type": "mcp", "authorization": KEY, "server_description": SECRET}
    variables = {"crmToken": "abc", "phone": {"type": "input_text", "text": "def"}, "photo": image}
    items = [
        {"type": "future_item", "payload": {"rows": [SECRET]}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stderr": SECRET}]},
        {"type": "mcp_approval_response", "reason": SECRET},
        r.user([image, {"type": "input_text", "text": SECRET}]),
    ]
    body = {"input": items, "tools": [mcp], "metadata": {"note": SECRET}, "instructions": SECRET}
    for path in ("", "/compact", "/input_tokens"):
        await gateway.post(body | {"prompt": {"id": "p", "variables": variables}}, r.PATH + path)
        sent = provider.last.json
        assert sent["tools"][0]["authorization"] == KEY
        assert sent["prompt"]["variables"].pop("photo") == sent["input"][3]["content"][0] == image
        assert json.dumps(sent["prompt"]).count("[[p:") == 2
    assert SECRET not in provider.everything


async def test_sealed_reasoning_passes_whole_or_is_left_out(start, provider):
    gateway = await start(POLICY)
    provider.answer = r.response([])
    clean = r.reasoning("Think.", id="rs_1", encrypted_content=KEY)
    tainted = r.reasoning(f"Use {SECRET}.", id="rs_2", encrypted_content="gAAAA")
    first, second = (r.call("f", {}, id=f"fc_{n}", call_id=f"c{n}") for n in (1, 2))
    search = {"type": "web_search_call", "id": "ws_1"}
    results = r.tool_result("ok", "c1"), r.tool_result("ok", "c2")
    items = [r.user("hi"), clean, first, results[0], tainted, search, second, results[1]]
    await gateway.post({"input": items}, r.PATH)
    del second["id"]
    assert provider.last.json["input"] == [*items[:4], second, results[1]]


@pytest.mark.parametrize(
    "body",
    [
        {"input": [r.tool_result("") | {"output": [{"type": "error", "detail": f"No {EMAIL}"}]}]},
        {"input": [r.tool_result("") | {"output": [{"type": EMAIL}]}]},
        {"input": [{"type": "future", "status": f"Sent to {EMAIL}", "created_by": EMAIL}]},
        {"tools": [r.tool("f") | {"headers": {"from": EMAIL}, "authorization": EMAIL}]},
    ],
)
async def test_a_key_is_opaque_only_where_the_protocol_has_it(start, provider, body):
    gateway = await start()
    provider.answer = r.response([])
    assert (await gateway.post(body, r.PATH)).status == 200
    assert EMAIL not in provider.everything


async def test_an_unknown_item_gets_no_value_whatever_its_role(start, provider):
    gateway = await start("classes: {email: {reveal: true}}")
    provider.answer = r.answering(
        lambda seen: [r.message(seen.token("email")) | {"type": "future"}]
    )
    got = await gateway.post({"input": EMAIL}, r.PATH)
    assert provider.last.token("email").encode() in got.body
    assert EMAIL.encode() not in got.body


async def test_an_ending_without_its_response_is_no_ending(start, provider):
    gateway = await start()
    provider.answer = sse(r.frames([next(r.events_of(r.response([]))), r.event("completed")]))
    got = await gateway.post({"input": "hi", "stream": True}, r.PATH)
    assert b"response.completed" not in got.body
    assert b"upstream_failed" in got.body
