"""Messages beside Chat on the same content: python -m benchmarks.messages [run's options]"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from benchmarks import chat
from benchmarks.chat import Message
from benchmarks.exchange import Conversation, Encode, Exchange, Protocol, Stream
from benchmarks.workloads import WORKLOADS, Source, Workload

_TICKET = re.compile(rb'"max_tokens": ?(\d+)')
_THOUGHT = "The customer wants help with an order, so I should look at what is known first. " * 4


def translated(workload: Workload, *, thinking: bool = False) -> Workload:
    """Chat's workload, with every request and reply rewritten as Messages."""

    def conversations(source: Source) -> Iterator[Conversation]:
        for conversation in workload.conversations(source):
            yield [_exchange(each, source.encode, thinking) for each in conversation]

    return replace(workload, conversations=conversations, protocol=MESSAGES)


def _exchange(given: Exchange, encode: Encode, thinking: bool) -> Exchange:
    body = orjson.loads(given.body)
    history = body["messages"]
    request = {
        "model": "claude-sonnet-4-6",
        "system": "".join(m["content"] for m in history if m["role"] == "system"),
        "messages": [
            _turn(message, number, thinking)
            for number, message in enumerate(history)
            if message["role"] != "system"
        ],
        "tools": [_tool(**tool["function"]) for tool in body.get("tools", ())],
        "stream": bool(body.get("stream")),
        "max_tokens": given.ticket,
    }
    answer = partial(_answer, given, len(history), thinking)
    return replace(given, body=encode(request), answer=answer)


def _tool(name: str, parameters: Any, description: str = "") -> Message:
    return {"name": name, "description": description, "input_schema": parameters}


def _turn(message: Message, number: int, thinking: bool) -> Message:
    if message["role"] == "tool":
        result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [{"type": "tool_result", **result}]}
    blocks = [{"type": "text", "text": message["content"]}] if message.get("content") else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], orjson.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    if thinking and message["role"] == "assistant":
        signature = f"{number:04}EsIDCkYICRgC" * 30
        blocks.insert(0, {"type": "thinking", "thinking": _THOUGHT, "signature": signature})
    return {"role": message["role"], "content": blocks}


def _as_chat(turn: Message) -> Message:
    """Enough of it for Chat's answer to find the stand-ins."""
    blocks = turn["content"]
    inputs = (orjson.dumps(block["input"]).decode() for block in blocks if "input" in block)
    return {
        "content": "".join(block.get("text") or block.get("content") or "" for block in blocks),
        "tool_calls": [{"function": {"arguments": arguments}} for arguments in inputs],
    }


def _answer(given: Exchange, number: int, thinking: bool, body: bytes) -> bytes | Stream:
    seen = [_as_chat(turn) for turn in orjson.loads(body)["messages"]]
    answer = given.answer(orjson.dumps({"messages": seen}))
    usage = {"input_tokens": 250, "output_tokens": 40}
    reply = {"id": f"msg_01{given.ticket:x}Tq", "type": "message", "model": "m", "usage": usage}
    if isinstance(answer, bytes):
        turn = _turn(orjson.loads(answer)["choices"][0]["message"], number, thinking)
        return orjson.dumps(reply | turn | {"stop_reason": "end_turn"})
    words = (chat.CHAT.text_of(event[6:].partition(b"\n")[0]) for event in answer.events[1:-1])
    deltas = ({"type": "text_delta", "text": word} for word in words)
    events = [
        _event("message_start", message=reply | {"role": "assistant", "content": []})
        + _event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(_event("content_block_delta", index=0, delta=delta) for delta in deltas),
        _event("content_block_stop", index=0)
        + _event("message_delta", delta={"stop_reason": "end_turn"}, usage=usage)
        + _event("message_stop"),
    ]
    return Stream(events, answer.seconds_apart)


def _event(kind: str, **members: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), orjson.dumps({"type": kind, **members}))


def _ticket_of(body: bytes) -> int:
    return int(_TICKET.findall(body, body.rfind(b'"max_tokens"'))[0])


def _text_of(data: bytes) -> str:
    return str(orjson.loads(data).get("delta", {}).get("text", ""))


MESSAGES = Protocol("/v1/messages", chat.SDK_HEADERS, _ticket_of, _text_of)


def main() -> None:
    for name in ("small", "agent", "large", "stream"):
        WORKLOADS[f"{name}-messages"] = translated(WORKLOADS[name])
    WORKLOADS["agent-thinking"] = translated(WORKLOADS["agent"], thinking=True)
    from benchmarks import run  # its options list the workloads that exist when it is imported

    run.main()


if __name__ == "__main__":
    main()
