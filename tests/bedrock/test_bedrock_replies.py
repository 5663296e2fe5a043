import asyncio
import json

import anthropic
import pytest
from botocore.exceptions import ClientError, EventStreamError

from gateway.protocols.notice import NOTICE
from tests.conformance.adapters import Answer
from tests.conformance.clouds import AnthropicBedrock, Converse
from tests.support import bedrock, messages
from tests.support.bedrock import ask, converse, event, reasoning, tool_result, tool_use, user
from tests.support.values import EMAIL, SECRET

DECLARING = user(tool_result({"json": {"crmToken": SECRET}}))
on_both_apis = pytest.mark.parametrize(
    "api", [Converse(), AnthropicBedrock()], ids=["converse", "invoke"]
)


async def answer_of(api, gateway, stream=True, answer=None):
    answer = answer or Answer()
    await api.ask(gateway.url, [api.result({"crmToken": SECRET})], [], stream, answer)
    return answer


@pytest.mark.parametrize("size", [1, 7])
async def test_every_kind_of_block_is_the_same_streamed_or_whole(gateway, provider, size):
    def write(seen):
        cited = {
            "title": "T",
            "sourceContent": [{"text": SECRET}],
            "location": {"web": {"url": "u"}},
        }
        return bedrock.reply(
            reasoning("Let me see."),
            {"reasoningContent": {"redactedContent": "c2VhbGVk"}},
            {"reasoningContent": {"reasoningText": {"text": f"Unsigned {SECRET}"}}},
            {"citationsContent": {"content": [{"text": f"Is {SECRET}"}], "citations": [cited]}},
            tool_use("search", {"q": seen.tokens[0]}, "t1", type="server_tool_use"),
            tool_result({"text": f"Found {SECRET}"}, call_id="t1"),
            tool_use("crm_lookup", {"token": seen.tokens[0]}),
            {"citationsContent": {"content": [{"text": f"Or {SECRET}"}], "citations": [cited]}},
            tool_use("clock", {}, "t2"),
            f"After {SECRET}.",
            trace={"guardrail": {"modelOutput": [SECRET]}},
        )

    provider.answer = bedrock.answering(write, size)
    whole = await converse(gateway.url, DECLARING)
    del whole["ResponseMetadata"]
    assert await converse(gateway.url, DECLARING, stream=True) == whole
    blocks = whole["output"]["message"]["content"]
    assert len(blocks) == 10 and blocks[6]["toolUse"]["input"] == {"token": SECRET}
    assert repr(whole).count(SECRET) == 1


async def test_signed_reasoning_with_a_value_is_left_out_both_ways(gateway, provider, stream):
    provider.answer = bedrock.answering(bedrock.reply(reasoning(f"It is {SECRET}"), "ok"))
    assert await ask(gateway, DECLARING, stream=stream) == bedrock.assistant("ok")
    await ask(gateway, user("Hi"), bedrock.assistant(reasoning(SECRET, "b3RoZXI=")), user("And?"))
    assert provider.last.json["messages"] == [user("Hi"), user("And?")]


async def test_reasoning_is_replayed_until_the_history_under_it_changes(gateway, provider, stream):
    def write(seen):
        call = tool_use("crm_lookup", {"token": seen.token("secret")})
        return bedrock.reply("First.", reasoning("Hm."), call, reasoning("So.", "bW9yZQ=="))

    provider.answer = bedrock.answering(write)
    opening = user("Is crm-late-9Xq4 valid?", *DECLARING["content"])
    said = await ask(gateway, opening, stream=stream)
    provider.answer = bedrock.reply("ok")
    marked = opening | {"content": [*opening["content"], {"cachePoint": {"type": "default"}}]}
    await ask(gateway, marked, said, user(tool_result({"text": "fine"})))
    assert provider.last.raw.count(b"reasoningText") == 2
    await ask(gateway, opening, said, user(tool_result({"json": {"crmToken": "crm-late-9Xq4"}})))
    assert [[*block] for block in provider.last.json["messages"][1]["content"]] == [
        ["text"],
        ["toolUse"],
    ]


async def test_reasoning_that_the_provider_rejects_is_dropped(gateway, provider):
    refusal = bedrock.error(
        "ValidationException", "The block is bound to a different conversation."
    )
    provider.answer = lambda seen: refusal if b"reasoningText" in seen.raw else bedrock.reply("ok")
    history = DECLARING, bedrock.assistant(reasoning("Older."), "Hi"), user("And?")
    for requests in (2, 3):
        assert await ask(gateway, *history) == bedrock.assistant("ok")
        assert len(provider.seen) == requests


async def test_a_citation_stays_on_its_words(gateway, provider, stream):
    text = f"Write to {EMAIL}. Refunds take a week."

    def cited_in(body):
        source = body["messages"][0]["content"][0]["document"]["source"]["text"]
        span = {"documentIndex": 0, "start": source.index("Refunds"), "end": len(source)}
        citations = [{"location": {"documentChar": span}}]
        return {"citationsContent": {"content": [{"text": "A week."}], "citations": citations}}

    provider.answer = bedrock.answering(lambda seen: bedrock.reply(cited_in(seen.json)))
    opening = user({"document": {"name": "terms", "source": {"text": text}}})
    said = await ask(gateway, opening, stream=stream)
    assert said["content"] == [cited_in({"messages": [opening]})]
    await ask(gateway, opening, said, user("Thanks."))
    assert provider.last.json["messages"][1]["content"] == [cited_in(provider.last.json)]


@on_both_apis
async def test_the_model_is_asked_again_after_a_refused_call(signing, provider, api, stream):
    def answer(seen):
        text, tool = (
            ("First.", "write_file") if seen is provider.seen[0] else ("Second.", "crm_lookup")
        )
        calls = [(tool, {"token": seen.token("secret")})]
        return api.streamed(api.events(text, calls, 3)) if stream else api.whole(text, calls)

    gateway = await signing("  write_file: {unbound: ask_again}")
    provider.answer = answer
    got = await answer_of(api, gateway, stream)
    assert (got.text, got.arguments) == ("First.Second.", [{"token": SECRET}])
    assert api.arguments_in(provider.last.json) == [{"token": provider.last.token("secret")}]
    assert "write_file" not in got.received and SECRET not in provider.everything
    assert got.received.count("messageStart") <= 1
    assert api.__class__ is not Converse or not stream or "'outputTokens': 6" in got.received


@on_both_apis
async def test_the_providers_error_in_a_stream_is_scanned_and_ends_it(gateway, provider, api):
    begun = api.events("Just words", [("crm_lookup", {})], 20)[: -api.closing]
    throttled = event("throttlingException", "exception", message=f"Slow down, {SECRET}")
    provider.answer, got = api.streamed([*begun, throttled]), Answer()
    with pytest.raises((EventStreamError, anthropic.APIStatusError)) as raised:
        await answer_of(api, gateway, answer=got)
    assert "throttlingException" in str(raised.value)
    assert f"Slow down, {provider.last.token('secret')}" in str(raised.value)
    assert "words" in got.received and "crm_lookup" not in got.received


async def test_the_providers_error_keeps_its_class(gateway, provider, stream):
    provider.answer = bedrock.error("ThrottlingException", "Slow down.", 429)
    with pytest.raises(bedrock.client(gateway.url).exceptions.ThrottlingException, match="Slow"):
        await ask(gateway, user("Hi"), stream=stream)


@pytest.mark.parametrize(
    "piece",
    [
        f"data: {SECRET}\n\n".encode(),
        event("contentBlockDelta", delta={"text": SECRET}),
        event("contentBlockDelta", contentBlockIndex=0, delta={"text": [SECRET]}),
        event("contentBlockDelta", contentBlockIndex=0, delta={"toolUse": {"input": SECRET}}),
    ],
    ids=["not framed", "no index", "no text", "no start"],
)
async def test_an_event_of_the_wrong_form_ends_the_stream(gateway, provider, piece):
    provider.answer, received = bedrock.streamed([piece, *bedrock.events(bedrock.reply())]), []
    with pytest.raises(ClientError, match=r"modelStreamErrorException.*upstream"):
        await ask(gateway, DECLARING, stream=True, received=received)
    assert received == []


async def test_what_is_new_in_a_stream_is_scanned_whole(gateway, provider):
    halves = SECRET[:6], SECRET[6:]
    start, *ending = bedrock.events(bedrock.reply())
    deltas = [event("contentBlockDelta", contentBlockIndex=0, delta={"song": h}) for h in halves]
    provider.answer = bedrock.streamed([start, event("news", of=SECRET), *deltas, *ending])
    reply = await gateway.post({"messages": [DECLARING]}, bedrock.PATH + "-stream")
    assert reply.body.count(provider.last.token("secret").encode()) == 2
    assert not any(half.encode() in reply.body for half in halves)


@on_both_apis
async def test_the_sdks_pass_over_keep_alives(signing, provider, api):
    gateway = await signing("limits: {keep_alive_seconds: 0.02}")
    first, *rest = api.events("Hello there", [], 3)
    provider.answer = api.streamed([first, 0.2, *rest])
    assert (await answer_of(api, gateway)).text == "Hello there"
    assert b"keepAlive" in (await raw_reply(api, gateway)).body


async def raw_reply(api, gateway):
    body = {"anthropic_version": "v", "messages": [api.result({"crmToken": SECRET})]}
    path = "converse-stream" if isinstance(api, Converse) else "invoke-with-response-stream"
    return await gateway.post(body, f"/model/m/{path}")


@on_both_apis
async def test_observing_passes_the_bytes_and_sees_the_call(signing, provider, api):
    gateway = await signing("enforce: false")
    raw = b"".join(api.events(f"It is {SECRET}", [("write_file", {"content": SECRET})], 4))
    provider.answer = api.streamed(raw[at : at + 97] for at in range(0, len(raw), 97))
    reply = await raw_reply(api, gateway)
    assert (reply.body, reply.content_type) == (raw, provider.answer.content_type)
    assert SECRET in provider.last.everything and NOTICE not in provider.last.everything
    line = json.dumps(gateway.audit()[-1])
    assert "write_file" in line and "secret" in line and SECRET not in line


async def test_boto3_streams_anthropics_events(gateway, provider):
    events = messages.events(messages.message(f"It is {SECRET}"))
    provider.answer = bedrock.streamed(map(bedrock.chunk, events))
    body = {"anthropic_version": "v", "messages": [messages.user(f"crmToken: {SECRET}")]}

    def texts():
        invoke = bedrock.client(gateway.url).invoke_model_with_response_stream
        for each in invoke(modelId="m", body=json.dumps(body))["body"]:
            yield json.loads(each["chunk"]["bytes"]).get("delta", {}).get("text", "")

    assert await asyncio.to_thread("".join, texts()) == f"It is {provider.last.token('secret')}"
