"""Anthropic Messages, with and without signed thinking."""

from functools import partial

import orjson

from benchmarks import chat
from benchmarks.chat import Message
from benchmarks.dialects import base
from benchmarks.dialects.base import Body, Dialect, named_event
from benchmarks.exchange import Protocol

_THOUGHT = "The customer wants help with an order, so I should look at what is known first. " * 4
_USAGE = {"input_tokens": 250, "output_tokens": 40}


def _request(thinking: bool, body: Body) -> Body:
    turns = [_turn(thinking, message, at) for at, message in enumerate(base.turns_of(body))]
    tools = [
        {"name": f["name"], "description": f.get("description"), "input_schema": f["parameters"]}
        for f in base.functions_of(body)
    ]
    options = base.unless_empty(system=base.system_of(body), tools=tools, stream=body.get("stream"))
    return {"messages": turns, **options}


def _turn(thinking: bool, message: Message, number: int) -> Body:
    if message["role"] == "tool":
        result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [{"type": "tool_result", **result}]}
    blocks = [{"type": "text", "text": message["content"]}] if message.get("content") else []
    for call in base.calls_of(message):
        given = orjson.loads(call["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": call["name"], "input": given})
    if thinking and message["role"] == "assistant":
        signature = f"{number:04}EsIDCkYICRgC" * 30
        blocks.insert(0, {"type": "thinking", "thinking": _THOUGHT, "signature": signature})
    return {"role": message["role"], "content": blocks}


def _history(seen: Body) -> list[Message]:
    return [
        base.said(
            "".join(block.get("text") or block.get("content") or "" for block in turn["content"]),
            [orjson.dumps(b["input"]).decode() for b in turn["content"] if "input" in b],
        )
        for turn in seen["messages"]
    ]


def _envelope(seen: Body) -> Body:
    own_id = f"msg_01{seen['max_tokens']}"
    return {"id": own_id, "type": "message", "model": seen["model"], "usage": _USAGE}


def _reply(thinking: bool, seen: Body, message: Message) -> Body:
    turn = _turn(thinking, message, len(seen["messages"]))
    return _envelope(seen) | turn | {"stop_reason": "end_turn"}


def _events(seen: Body, words: list[str]) -> list[bytes]:
    deltas = ({"type": "text_delta", "text": word} for word in words)
    return [
        named_event("message_start", message=_envelope(seen) | {"role": "assistant", "content": []})
        + named_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(named_event("content_block_delta", index=0, delta=delta) for delta in deltas),
        named_event("content_block_stop", index=0)
        + named_event("message_delta", delta={"stop_reason": "end_turn"}, usage=_USAGE)
        + named_event("message_stop"),
    ]


def _text_of(data: bytes) -> str:
    return str(orjson.loads(data).get("delta", {}).get("text", ""))


_HEADERS = chat.SDK_HEADERS | {"anthropic-version": "2023-06-01", "x-stainless-timeout": "600"}
_PROTOCOL = Protocol("/v1/messages", _HEADERS, base.ticket_of, _text_of)
MESSAGES, THINKING = (
    Dialect(
        _PROTOCOL,
        partial(_request, thinking),
        partial(_reply, thinking),
        _events,
        _history,
        numbered=lambda ticket: {"max_tokens": ticket},
    )
    for thinking in (False, True)
)
