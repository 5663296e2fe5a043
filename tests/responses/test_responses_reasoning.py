"""Encrypted or signed reasoning reaches the client as it was written, or not at all."""

import pytest

from tests.support import chat
from tests.support import responses as r
from tests.support.provider import DROP, sse
from tests.support.values import KEY, POLICY, SECRET

SEALS = [{"encrypted_content": "gAAAA"}, {"signature": "c2ln"}]
STREAMED = {"input": "hi", "stream": True}


def sealed_only_at_the_end(events):
    for event in events:
        if event["type"] == "response.output_item.added":
            event["item"].pop("encrypted_content", None)
        yield event


@pytest.mark.parametrize("seal", SEALS)
@pytest.mark.parametrize("value", [SECRET, KEY])
async def test_it_is_left_out_and_the_conversation_goes_on(start, provider, stream, seal, value):
    gateway = await start(POLICY)
    searched = {"type": "web_search_call", "action": {"type": "search", "query": "q"}}
    clean = r.reasoning("Then call.", **seal)
    provider.answer = r.answering(
        [
            r.reasoning(f"Use {value} here.", **seal),
            r.message("So."),
            searched,
            clean,
            r.call("f", {}),
        ]
    )
    got = await r.create(gateway, [r.user("hi")], stream)
    assert [item.id[-1] for item in got.output] == ["1", "2", "3", "4"]
    assert got.output_text == "So."

    await gateway.restart()
    history = r.replayed(got)
    del history[1]["call_id"]
    await r.create(gateway, [r.user("hi"), *history, r.tool_result("ok", "call_1")])
    said, thought, called = provider.last.json["input"][1:-1]
    assert "id" not in said
    assert [thought, called] == history[2:]


async def test_a_reference_to_what_it_led_to_brings_a_reference_to_it(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = r.answering([r.reasoning(SECRET, **SEALS[0]), r.message("So.")])
    (said,) = (await r.create(gateway, [r.user("hi")], stream)).output
    await r.create(gateway, [{"type": "item_reference", "id": said.id}, r.user("And?")])
    assert [item.get("id") for item in provider.last.json["input"]] == [
        "item_resp_1_0",
        said.id,
        None,
    ]


async def test_what_the_model_made_up_passes_unedited_both_ways(start, provider, stream):
    gateway = await start(POLICY)
    words = "An address such as kim.lee@made-up.org would do."
    provider.answer = r.answering([r.reasoning(words, **SEALS[0]), r.message("So.")])
    got = await r.create(gateway, [r.user("hi")], stream)
    assert got.output[0].summary[0].text == words
    events = chat.events((await gateway.post(STREAMED, r.PATH)).body)
    assert "".join(e["delta"] for e in events if "summary_text.delta" in e["type"]) == words
    await r.create(gateway, [r.user("hi"), *r.replayed(got), r.user("And?")])
    assert provider.last.json["input"][1:3] == r.replayed(got)


async def test_no_event_of_it_goes_though_its_seal_comes_last(start, provider):
    gateway = await start(POLICY)
    whole = r.response([r.reasoning(f"Ponder {SECRET}", **SEALS[0]), r.message("So.")])
    provider.answer = sse(r.frames(sealed_only_at_the_end(r.events_of(whole))))
    got = await gateway.post(STREAMED, r.PATH)
    assert b"reasoning" not in got.body
    assert {event.get("output_index", 0) for event in chat.events(got.body)} == {0}


async def test_deltas_that_differ_from_the_item_count_too(start, provider):
    gateway = await start(POLICY)
    whole = r.response([r.reasoning("Ponder", **SEALS[0])])
    provider.answer = sse(r.frames(r.events_of(whole, lambda _: chat.cut(SECRET, 3))))
    assert b"reasoning" not in (await gateway.post(STREAMED, r.PATH)).body


async def test_text_flows_past_reasoning_that_is_ended_late(start, provider):
    gateway = await start(POLICY)
    whole = r.response([r.reasoning(f"Use {SECRET}.", **SEALS[0]), r.message("So it is.")])
    events = list(sealed_only_at_the_end(r.events_of(whole)))
    ends = [event for event in events if event["type"] == "response.output_item.done"]
    early = [event for event in events[:-1] if event not in ends]
    provider.answer = sse([*r.frames(early), DROP])
    assert b"So it is." in (await gateway.post(STREAMED, r.PATH)).body

    provider.answer = sse(r.frames([*early, *ends, events[-1]]))
    thought, _ = (await r.create(gateway, "hi", stream=True)).output
    assert "[[p:secret:" in thought.summary[0].text
    assert thought.encrypted_content is None


async def test_stored_reasoning_is_not_edited_either(start, provider):
    gateway = await start(POLICY)
    thought = r.reasoning(SECRET, id="rs_1", **SEALS[0])
    provider.answer = {"object": "list", "data": [thought]}
    assert (await gateway.openai.conversations.items.list("conv_1")).data == []
    provider.answer = thought
    assert (await gateway.request("GET", "/v1/conversations/conv_1/items/rs_1")).status == 404
