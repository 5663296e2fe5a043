"""Some servers leave out the arguments of a call that has none. State still fills them."""

import json

import pytest

from tests.support import chat, messages, responses
from tests.support.provider import data, sse
from tests.support.values import SECRET
from tests.support.workflow import call, put

POLICY = "tools: {lookup: {bindings: {token: {state: input.entry}}}}"


def in_chat(name, blank):
    call = {"id": "c", "type": "function", "function": {"name": name} | blank("arguments")}
    message = {"role": "assistant", "tool_calls": [call]}
    delta = {"tool_calls": [call | {"index": 0}]}
    events = [chat.chunk(delta), chat.chunk({}, "tool_calls"), data("[DONE]")]
    return "/v1/chat/completions", {"messages": []}, chat.completion(message), events


def in_responses(name, blank):
    whole = responses.response([{"type": "function_call", "name": name} | blank("arguments")])
    item = {"output_index": 0, "item": whole["output"][0]}
    events = [
        responses.event("output_item.added", **item),
        responses.event("output_item.done", **item),
        responses.event("completed", response=whole),
    ]
    return responses.PATH, {"input": "go"}, whole, responses.frames(events)


def in_messages(name, blank):
    block = {"type": "tool_use", "id": "c", "name": name} | blank("input")
    events = [
        messages.event("message_start", message=messages.message()),
        messages.event("content_block_start", index=0, content_block=block),
        messages.event("content_block_stop", index=0),
        messages.event("message_stop"),
    ]
    return messages.PATH, messages.request(), messages.message(block), events


@pytest.fixture(params=[in_chat, in_responses, in_messages])
def exchange(request):
    return request.param


@pytest.mark.parametrize("blank", [lambda key: {}, lambda key: {key: None}], ids=["absent", "null"])
async def test_it_is_filled_or_refused(start, provider, stream, exchange, blank):
    gateway = await start(POLICY)
    await put(gateway, {"entry": SECRET})

    async def ask(tool, session):
        path, request, whole, events = exchange(tool, blank)
        provider.answer = sse(events) if stream else whole
        reply = await gateway.post(request | {"stream": stream}, f"/s/{session}{path}")
        return reply.body.decode(), whole

    filled, _ = await ask("lookup", "run")
    assert f'"token":"{SECRET}"' in filled.replace("\\", "").replace(" ", "")
    refused, _ = await ask("lookup", "other")
    assert "it is filled from state" in refused
    untouched, whole = await ask("unlisted", "run")
    assert SECRET not in untouched
    assert stream or json.loads(untouched) == whole


async def test_null_in_a_string_is_filled_too(start):
    gateway = await start(POLICY)
    await put(gateway, {"entry": SECRET})
    assert await call(gateway, "lookup", "null") == {"token": SECRET}
