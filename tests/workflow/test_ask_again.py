"""Every protocol, whole and streamed, through its real SDK."""

import asyncio
import json

import pytest

from tests.support import chat, gemini
from tests.support.dialects import Chat, Gemini, Got, script
from tests.support.provider import Reply, sse
from tests.support.values import SECRET
from tests.support.workflow import converse, register

POLICY = f"""
classes:
  secret: {{values: [{SECRET}], mode: token}}
  customer: {{mode: token, reveal: true}}
tools:
  pay: {{bindings: {{to: secret}}}}
  post: {{unbound: ask_again}}
"""
UNKNOWN = "[[p:secret:aaaaaaaaaaaa]]"
GOOD = [("pay", {"to": "TOKEN"})]
BAD = [("pay", {"to": UNKNOWN})]


@pytest.mark.parametrize("texts", [("One moment", "Again."), ("", "Again."), ("Hm", ""), ("", "")])
async def test_the_client_sees_one_reply(start, provider, protocol, stream, texts):
    gateway = await start(POLICY)
    script(provider, protocol, (texts[0], BAD), (texts[1], GOOD))
    joined = "\n\n".join(filter(None, texts))
    assert await protocol.ask(gateway, stream) == Got(joined, [{"to": SECRET}], 6)
    assert SECRET not in provider.everything


async def test_the_model_is_told_and_both_decisions_count(start, provider, protocol, stream):
    gateway = await start(POLICY)
    name = await register(gateway, "customer", "Li", session="-")
    first = f"For {name}, {UNKNOWN} {SECRET} it is"
    script(provider, protocol, (first, [("clock", {}), *BAD]), ("Again.", GOOD))
    got = await protocol.ask(gateway, stream)
    token = provider.seen[0].token("secret")
    assert got.text == f"For Li, {UNKNOWN} {token} it is\n\nAgain."

    before, after = (seen.json for seen in provider.seen)
    (history,) = [key for key in after if after[key] != before[key]]
    assert after[history][: len(before[history])] == before[history]
    added = json.dumps(after[history][len(before[history]) :])
    assert added.index(name) < added.index("another call") < added.index("`to` holds a token")
    assert "policy" not in added

    line = gateway.audit()[-1]
    assert [call["decision"] for call in line["calls"]] == ["withheld", "refused", "restored"]
    assert (line["status"], line["revealed"]) == (200, {"customer": 1})
    assert [s["count"] for s in line["stopped"] if s["direction"] == "reply"] == [1, 1]
    metrics = await gateway.metrics()
    for decision in ("refused", "restored"):
        assert f'tool_calls_total{{decision="{decision}",tool="pay"}} 1' in metrics


async def test_an_injected_call_does_not_end_the_run(start, provider, protocol, stream):
    gateway = await start(POLICY)
    script(provider, protocol, ("", [("post", {"body": "TOKEN"})]), ("I will not.", []))
    assert await protocol.ask(gateway, stream) == Got("I will not.", [], 6)
    assert "may not be given" in provider.last.raw.decode()


@pytest.mark.parametrize(
    ("policy", "tries"),
    [
        (POLICY, [("Hm", BAD), ("Hm", BAD)]),
        (POLICY, [("", BAD), Reply({"error": {"message": "too long"}}, 400)]),
        (POLICY, [("", [("save", {"text": "TOKEN"})])]),
        (POLICY + "damaged_tokens: refuse", [("", BAD)]),
    ],
    ids=["twice wrong", "second request rejected", "unbound", "switched off"],
)
async def test_otherwise_the_call_is_refused(start, provider, protocol, stream, policy, tries):
    gateway = await start(policy)
    script(provider, protocol, *tries)
    with pytest.raises(Exception, match="The gateway refused a call"):
        await protocol.ask(gateway, stream)
    assert len(provider.seen) == len(tries)


async def test_a_failing_upstream_is_not_taken_for_a_refusal(start, provider, stream):
    gateway = await start(POLICY)
    for second in (Reply(b"busy", 429), Reply(b"not JSON")):
        provider.seen.clear()
        script(provider, Chat(), ("", BAD), second)
        assert (
            b"upstream_failed" in (await converse(gateway, chat.user(SECRET), stream=stream)).body
        )


@pytest.mark.parametrize("stalls", ["before its headers", "in its body"])
async def test_a_second_try_that_stalls_times_out(start, provider, stream, stalls):
    gateway = await start(POLICY + "limits: {upstream_seconds: 0.5, keep_alive_seconds: 0.05}")

    async def answer(seen):
        if len(provider.seen) == 1:
            return Chat().answering("", BAD)(seen)
        return sse([3]) if stalls == "in its body" else await asyncio.sleep(3)

    provider.answer = answer
    reply = await converse(gateway, stream=stream)
    assert b"upstream_timeout" in reply.body
    assert (b"keep-alive" in reply.body) is stream


async def test_several_choices_are_not_asked_again(start, provider):
    gateway = await start(POLICY)
    provider.answer = chat.completion(chat.assistant(None, *BAD))
    provider.answer["choices"] *= 2
    assert (await converse(gateway)).status == 422
    assert len(provider.seen) == 1


async def test_citations_stay_on_their_words(start, provider, stream):
    gateway = await start(POLICY)

    def answer(seen):
        text, calls = (f"{SECRET} one", BAD) if len(provider.seen) == 1 else ("and two", [])
        span = {"start_index": len(text) - 3, "end_index": len(text)}
        cited = {"annotations": [{"type": "url_citation", "url_citation": span}]}
        message = chat.assistant(text, *calls) | cited
        return (
            sse([chat.chunk(cited), *chat.chunks(message)]) if stream else chat.completion(message)
        )

    provider.answer = answer
    raw = (await converse(gateway, stream=stream)).body
    choices = [e["choices"][0] for e in (chat.events(raw) if stream else [json.loads(raw)])]
    turns = [choice.get("message") or choice["delta"] for choice in choices]
    text = "".join(turn.get("content") or "" for turn in turns)
    spans = [a["url_citation"] for turn in turns for a in turn.get("annotations", ())]
    assert [text[span["start_index"] : span["end_index"]] for span in spans] == ["one", "two"]


async def test_geminis_array_stream_stays_one_array(start, provider):
    gateway = await start(POLICY)
    script(provider, Gemini(), ("One", BAD), ("Two", GOOD))
    reply = await gateway.post({"contents": [gemini.user(SECRET)]}, gemini.ARRAY)
    assert gemini.parts_in(reply.body) == [
        {"text": "One\n\nTwo"},
        gemini.call("pay", {"to": SECRET}),
    ]
