"""Anthropic Messages as a provider writes them, whole and streamed, and the SDK that reads them."""

import json
from contextlib import asynccontextmanager

import anthropic

from tests.support.chat import cut
from tests.support.harness import API_KEY
from tests.support.provider import data, sse

PATH = "/v1/messages"
USAGE = {"input_tokens": 9, "output_tokens": 3}


def request(*messages, **options):
    return {"model": "m", "max_tokens": 99, "messages": list(messages), **options}


def user(*content):
    return _turn("user", content)


def assistant(*content):
    return _turn("assistant", content)


def text(words, **more):
    return {"type": "text", "text": words, **more}


def thinking(words, signature="c2lnbmVk"):
    return {"type": "thinking", "thinking": words, "signature": signature}


def tool_use(name, arguments, call_id="toolu_0", **more):
    """In a stream, `arguments` may be the string to send."""
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments, **more}


def tool_result(content, call_id="toolu_0"):
    content = json.dumps(content) if isinstance(content, dict) else content
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "input_schema": schema}


def message(*content, **more):
    """A whole reply. A string stands for a text block."""
    blocks = assistant(*content)["content"]
    calls = any(block["type"] == "tool_use" for block in blocks)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": USAGE,
        **more,
    }


def event(kind, **members):
    return data({"type": kind, **members}, kind)


def delta(index, kind, **members):
    return event("content_block_delta", index=index, delta={"type": kind, **members})


def block_events(index, block, size=3, **stop):
    """`size` is a length, or a function that cuts a string into pieces."""
    pieces = size if callable(size) else lambda whole: cut(whole, size)
    opening, deltas = {}, []
    if block["type"] == "text":
        opening = {"text": ""} | ({"citations": []} if block.get("citations") else {})
        deltas = [delta(index, "citations_delta", citation=c) for c in block.get("citations") or ()]
        deltas += [delta(index, "text_delta", text=piece) for piece in pieces(block["text"])]
    elif block["type"] == "thinking":
        opening = {"thinking": "", "signature": ""}
        deltas = [delta(index, "thinking_delta", thinking=p) for p in pieces(block["thinking"])]
        deltas.append(delta(index, "signature_delta", signature=block["signature"]))
    elif "input" in block:
        opening, given = {"input": {}}, block["input"]
        written = given if isinstance(given, str) else json.dumps(given) if given else ""
        deltas = [delta(index, "input_json_delta", partial_json=p) for p in ["", *pieces(written)]]
    yield event("content_block_start", index=index, content_block=block | opening)
    yield from deltas
    yield event("content_block_stop", index=index, **stop)


def events(reply, size=3):
    """A whole reply as a stream."""
    ending = {key: value for key, value in reply.items() if key.startswith("stop_")}
    yield event("message_start", message=reply | dict.fromkeys(ending) | {"content": []})
    for index, block in enumerate(reply["content"]):
        yield from block_events(index, block, size)
    yield event("message_delta", delta=ending, usage=reply["usage"])
    yield event("message_stop")


def answering(write, size=3):
    """A provider's answer: the `message` that `write` makes of the request, streamed if asked."""

    def answer(seen):
        reply = write(seen) if callable(write) else write
        is_streamed = seen.json.get("stream") and isinstance(reply, dict)
        return sse(events(reply, size)) if is_streamed else reply

    return answer


@asynccontextmanager
async def sdk(gateway):
    async with anthropic.AsyncAnthropic(base_url=gateway.url, api_key=API_KEY) as client:
        yield client


async def ask(gateway, *messages, stream=False, **options):
    """The assistant's turn, through the real SDK, in the form in which it is replayed."""
    async with sdk(gateway) as client:
        if stream:
            async with client.messages.stream(**request(*messages, **options)) as helper:
                reply = await helper.get_final_message()
        else:
            reply = await client.messages.create(**request(*messages, **options))
    return assistant(*(block.to_dict(exclude_none=True) for block in reply.content))


def _turn(role, content):
    blocks = [text(block) if isinstance(block, str) else block for block in content]
    return {"role": role, "content": blocks}
