"""What reaches the client of a Messages reply, whole and streamed."""

import json
import random
from itertools import pairwise

import anthropic
import pytest

from tests.support import chat
from tests.support.messages import (
    PATH,
    USAGE,
    answering,
    ask,
    assistant,
    block_events,
    delta,
    event,
    events,
    message,
    request,
    sdk,
    text,
    thinking,
    tool,
    tool_result,
    tool_use,
    user,
)
from tests.support.provider import DROP, Reply, sse
from tests.support.values import AWKWARD, EMAIL, KEY, POLICY, SECRET

REVEALING = POLICY.replace("email: {fields: [email]}", "email: {fields: [email], reveal: true}")
OPENING = next(events(message()))
ENDING = list(events(message()))[1:]


def calling(name, argument="token", **more):
    return answering(
        lambda seen: message("On it.", tool_use(name, {argument: seen.tokens[0]}, **more), "Done.")
    )


async def streamed(gateway, *turns):
    return (await gateway.post(request(*turns, stream=True), PATH)).body


@pytest.mark.parametrize("value", [SECRET, AWKWARD])
async def test_a_bound_argument_is_restored_and_goes_back_as_written(
    start, provider, stream, value
):
    gateway = await start(POLICY)
    provider.answer = calling("crm_lookup")
    said = await ask(gateway, user(value), stream=stream)
    token = provider.last.token("secret")
    assert said == assistant("On it.", tool_use("crm_lookup", {"token": value}), "Done.")
    await gateway.restart()
    await ask(gateway, user(value), said, user(tool_result("ok")), stream=stream)
    assert provider.last.json["messages"][1]["content"][1]["input"] == {"token": token}


@pytest.mark.parametrize("helper", [False, True])
async def test_an_unbound_call_is_refused_once(start, provider, stream, helper):
    gateway = await start(POLICY)
    provider.answer = calling("write_file")
    seen = []
    with pytest.raises(anthropic.APIStatusError, match="refused a call to `write_file`") as caught:
        if helper:
            await ask(gateway, user(SECRET), stream=stream)
        async with sdk(gateway) as client:
            async for each in await client.messages.create(**request(user(SECRET), stream=stream)):
                seen.append(each.to_json())
    assert caught.value.body["error"]["code"] == "tool_call_refused"
    assert len(provider.seen) == 1
    assert "tool_use" not in "".join(seen)


async def test_calls_go_all_together_or_not_at_all(start, provider):
    gateway = await start(POLICY)
    provider.answer = answering(
        lambda seen: message(
            *(tool_use(name, {"token": seen.tokens[0]}, name) for name in ("crm_lookup", "other"))
        )
    )
    got = await streamed(gateway, user(SECRET))
    assert [each["type"] for each in chat.events(got)] == ["message_start", "error"]
    assert SECRET.encode() not in got


async def test_a_toolset_is_part_of_the_name(start, provider, stream):
    gateway = await start(POLICY + "  browser.type: {bindings: {text: secret}}")
    provider.answer = calling("type", "text", toolset_name="browser")
    said = await ask(gateway, user(SECRET), stream=stream)
    assert said["content"][1]["input"] == {"text": SECRET}
    provider.answer = calling("crm_lookup", toolset_name="other")
    with pytest.raises(anthropic.APIStatusError, match=r"other\.crm_lookup"):
        await ask(gateway, user(SECRET), stream=stream)


@pytest.mark.parametrize("kind", ["server_tool_use", "mcp_tool_use"])
async def test_a_tool_that_the_provider_runs_gets_no_value(start, provider, stream, kind):
    gateway = await start(POLICY)
    provider.answer = calling("crm_lookup", type=kind)
    got = await gateway.post(request(user(SECRET), stream=stream), PATH)
    assert provider.last.token("secret").encode() in got.body
    assert SECRET.encode() not in got.body
    assert b'"error"' not in got.body


@pytest.mark.parametrize("choice", [{"type": "tool", "name": "Answer"}, {"type": "any"}])
async def test_a_forced_tool_keeps_its_tokens(start, provider, stream, choice):
    gateway = await start(POLICY)
    provider.answer = calling("Answer")
    options = {"tools": [tool("Answer")], "tool_choice": choice}
    said = await ask(gateway, user(SECRET), stream=stream, **options)
    assert said["content"][1]["input"] == {"token": provider.last.token("secret")}


async def test_a_call_that_is_cut_short_with_a_token_is_refused(start, provider):
    gateway = await start(POLICY)
    provider.answer = answering(
        lambda seen: message(tool_use("crm_lookup", f'{{"token": "{seen.tokens[0]}", "mo'))
    )
    with pytest.raises(anthropic.APIStatusError, match="not valid JSON"):
        await ask(gateway, user(SECRET), stream=True)


async def test_an_incomplete_call_gets_no_value_and_gives_up_its_index(start, provider):
    gateway = await start(POLICY)
    fallback = {"type": "fallback", "from": {"model": "m"}, "to": {"model": "n"}}

    def answer(seen):
        call = tool_use("crm_lookup", {"token": seen.tokens[0]})
        return sse([
            OPENING,
            *block_events(0, thinking(f"It is {SECRET}")),
            *block_events(1, call, incomplete=True),
            *block_events(1, fallback),
            *block_events(2, text("No.")),
            *ENDING,
        ])  # fmt: skip

    provider.answer = answer
    assert SECRET.encode() not in await streamed(gateway, user(SECRET))
    async with sdk(gateway) as client, client.beta.messages.stream(**request(user(SECRET))) as got:
        reply = await got.get_final_message()
    assert [block.type for block in reply.content] == ["fallback", "text"]
    assert reply.content[1].text == "No."


async def test_a_call_that_comes_with_the_opening_event_is_decided_too(start, provider):
    gateway = await start(POLICY)

    def answer(seen):
        whole = message(tool_use("crm_lookup", {"token": seen.tokens[0]}))
        return sse([event("message_start", message=whole), event("message_stop")])

    provider.answer = answer
    said = await ask(gateway, user(SECRET), stream=True)
    assert said == assistant(tool_use("crm_lookup", {"token": SECRET}))


async def test_citations_point_into_the_document_that_the_client_sent(start, provider, stream):
    gateway = await start(REVEALING)
    quote = f"Write to {EMAIL} today."
    source = f"The code is {SECRET}. {quote} Thanks."
    documents = [
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": data}}
        for data in ("Nothing here.", source)
    ]
    written = []

    def cite(seen):
        shown = seen.json["messages"][0]["content"][1]["source"]["data"]
        first, end = shown.index("Write"), shown.index(" Thanks")
        where = {"document_index": 1, "start_char_index": first, "end_char_index": end}
        citation = {"type": "char_location", "cited_text": shown[first:end], **where}
        written.append(text("Write.", citations=[citation]))
        return message(written[-1])

    provider.answer = answering(cite)
    said = await ask(gateway, user(*documents), stream=stream)
    (cited,) = said["content"][0]["citations"]
    assert source[cited["start_char_index"] : cited["end_char_index"]] == quote
    assert cited["cited_text"] == quote
    await ask(gateway, user(*documents), said, user("More"))
    assert provider.last.json["messages"][1] == assistant(written[0])


@pytest.mark.parametrize("ending", [[], [DROP]], ids=["closed", "dropped"])
async def test_a_cut_stream_raises_and_releases_nothing_held(start, provider, ending):
    gateway = await start(POLICY)
    await ask_for_token(gateway, provider)
    call = tool_use("crm_lookup", {"token": provider.last.token("secret")})
    whole = list(events(message(f"It is {SECRET}", call), size=12))
    for count in range(len(whole)):
        provider.answer = sse(whole[:count] + ending)
        with pytest.raises(anthropic.APIStatusError, match="upstream"):
            await ask(gateway, user(SECRET), stream=True)
        got = await streamed(gateway, user(SECRET))
        assert b"Zq7" not in got
        assert b"crm_lookup" not in got


async def ask_for_token(gateway, provider):
    provider.answer = message("ok")
    await ask(gateway, user(f"{SECRET} {EMAIL}"))


async def test_the_providers_errors_are_relayed_scanned(start, provider):
    gateway = await start(POLICY)
    error = {"type": "overloaded_error", "message": f"Busy with {SECRET}"}
    provider.answer = sse([OPENING, event("error", error=error)])
    with pytest.raises(anthropic.APIStatusError, match=r"Busy with \[\[p:.*overloaded_error"):
        await ask(gateway, user("hi"), stream=True)
    provider.answer = Reply({"type": "error", "error": error}, 400)
    with pytest.raises(anthropic.BadRequestError, match=r"Busy with \[\[p:"):
        await ask(gateway, user("hi"))


async def test_pings_are_relayed_and_sent_while_a_call_is_held(start, provider):
    gateway = await start("limits: {keep_alive_seconds: 0.02}")
    first, *rest = list(block_events(0, tool_use("t", {"a": 1})))
    provider.answer = sse([OPENING, first, event("ping"), 0.2, *rest, *ENDING])
    kinds = [each["type"] for each in chat.events(await streamed(gateway, user("hi")))]
    assert kinds[: kinds.index("content_block_start")].count("ping") >= 2


async def test_unknown_events_and_deltas_are_scanned(start, provider):
    gateway = await start(POLICY)
    provider.answer = sse([
        OPENING,
        event("future", note=SECRET),
        event("content_block_start", index=0, content_block={"type": "future", "a": SECRET}),
        *(delta(0, "future_delta", words=piece) for piece in chat.cut(SECRET, 5)),
        event("content_block_stop", index=0),
        event("content_block_start", index=1, content_block=text(SECRET[:6])),
        delta(1, "text_delta", text=SECRET[6:] + " and more ", note=SECRET),
        event("content_block_stop", index=1),
        event("message_delta", delta={"stop_details": {"explanation": SECRET}}, usage=USAGE),
        event("message_stop"),
    ])  # fmt: skip
    got = await streamed(gateway, user(SECRET))
    assert b"Zq7" not in got
    assert got.count(provider.last.token("secret").encode()) == 6


def cut_at_random(whole, chance):
    cuts = {chance.randrange(len(whole) + 1) for _ in range(chance.randint(0, len(whole) // 2))}
    return [whole[first:end] for first, end in pairwise(sorted({0, len(whole), *cuts}))]


def random_blocks(chance, secret_token, email_token):
    words = [SECRET, AWKWARD, KEY, EMAIL, "new@example.test", secret_token, email_token]
    words += ["Zq7-", "请发给", "plain", "😀", '"', "\\", "\n", "[["]

    def prose():
        return "".join(chance.choice(words) + chance.choice(["", " ", ". "]) for _ in range(5))

    makers = [
        lambda n: text(prose()),
        lambda n: text(prose(), citations=[{"type": "page_location", "cited_text": prose()}]),
        lambda n: thinking(prose(), f"signature{n}"),
        lambda n: thinking(f"Use {secret_token}", f"signature{n}"),
        lambda n: thinking(prose(), ""),
        lambda n: {"type": "redacted_thinking", "data": f"data{n}"},
        lambda n: tool_use("crm_lookup", {"token": f"é {secret_token}"}, f"toolu_{n}"),
        lambda n: tool_use("list", {}, f"toolu_{n}"),
        lambda n: tool_use("web_search", {"q": prose()}, f"srv_{n}", type="server_tool_use"),
    ]
    return [chance.choice(makers)(n) for n in range(chance.randint(1, 6))]


@pytest.mark.parametrize("mode", ["holdback", "buffer"])
async def test_any_cutting_gives_the_unstreamed_result(start, provider, mode):
    gateway = await start(REVEALING + f"streaming: {mode}")
    await ask_for_token(gateway, provider)
    tokens = provider.last.token("secret"), provider.last.token("email")
    async with sdk(gateway) as client:
        for seed in range(60):
            chance = random.Random(seed)
            provider.answer = reply = message(*random_blocks(chance, *tokens))
            whole = json.loads((await gateway.post(request(user("hi")), PATH)).body)
            raw = b"".join(events(reply, lambda text, c=chance: cut_at_random(text, c)))
            raw = raw.replace(b"\n", chance.choice([b"\n", b"\r\n"]))
            cuts = sorted(chance.sample(range(1, len(raw)), 40))
            provider.answer = sse(raw[a:b] for a, b in pairwise([0, *cuts, len(raw)]))
            async with client.messages.stream(**request(user("hi"))) as helper:
                got = await helper.get_final_message()
            content = [block.to_dict(exclude_none=True) for block in got.content]
            assert (content, got.stop_reason) == (whole["content"], whole["stop_reason"]), seed


async def test_text_in_deltas_of_another_type_is_scanned_as_one(start, provider):
    gateway = await start(POLICY)
    written = events(message(f"Use {SECRET} now"))
    provider.answer = sse(each.replace(b"text_delta", b"future_delta") for each in written)
    got = await gateway.post(request(user("hi"), stream=True), PATH)
    assert b"[[p:secret:" in got.body
    assert b"93K" not in got.body
