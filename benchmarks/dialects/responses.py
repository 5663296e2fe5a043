"""OpenAI Responses. As the provider's do, its replies repeat the instructions and the tools."""

import orjson

from benchmarks import chat
from benchmarks.chat import Message
from benchmarks.dialects import base
from benchmarks.dialects.base import Body, Dialect
from benchmarks.exchange import Protocol

_USAGE = {"input_tokens": 250, "output_tokens": 40, "total_tokens": 290}


def _request(body: Body) -> Body:
    return base.unless_empty(
        input=[item for message in base.turns_of(body) for item in _items(message)],
        instructions=base.system_of(body),
        tools=[{"type": "function", **function} for function in base.functions_of(body)],
        stream=body.get("stream"),
    )


def _items(message: Message) -> list[Body]:
    text = message.get("content")
    if message["role"] == "tool":
        call_id = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call_id, "output": text}]
    if message["role"] == "user":
        return [{"role": "user", "content": text}]
    calls = [
        call | {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]}
        for call in base.calls_of(message)
    ]
    return [_message([_part(text)]), *calls] if text else calls


def _part(text: str) -> Body:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _message(parts: list[Body]) -> Body:
    return {"id": "msg_68af40337e58", "type": "message", "role": "assistant", "content": parts}


def _history(seen: Body) -> list[Message]:
    history: list[Message] = []
    is_models_turn = False
    for item in seen["input"]:
        if "arguments" not in item:
            text = item.get("content") or item.get("output") or ""
            history.append(base.said(text if isinstance(text, str) else text[0]["text"], []))
        elif is_models_turn:
            history[-1]["tool_calls"].append({"function": item})
        else:
            history.append(base.said("", [item["arguments"]]))
        is_models_turn = "arguments" in item or item.get("role") == "assistant"
    return history


def _response(seen: Body, output: list[Body]) -> Body:
    return {
        "id": f"resp_{seen['max_output_tokens']}",
        "object": "response",
        "created_at": 1760000000,
        "status": "completed" if output else "in_progress",
        "instructions": seen.get("instructions"),
        "model": seen["model"],
        "output": output,
        "store": True,
        "tools": seen.get("tools", []),
        "usage": _USAGE if output else None,
    }


def _reply(seen: Body, message: Message) -> Body:
    return _response(seen, _items(message))


def _events(seen: Body, words: list[str]) -> list[bytes]:
    text = "".join(words)
    item = _message([_part(text)])
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    script: list[tuple[str, Body]] = [
        ("created", {"response": _response(seen, [])}),
        ("in_progress", {"response": _response(seen, [])}),
        ("output_item.added", {"output_index": 0, "item": _message([])}),
        ("content_part.added", place | {"part": _part("")}),
        *(("output_text.delta", place | {"delta": word, "logprobs": []}) for word in words),
        ("output_text.done", place | {"text": text, "logprobs": []}),
        ("content_part.done", place | {"part": _part(text)}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": _response(seen, [item])}),
    ]
    events = [
        base.named_event(f"response.{kind}", sequence_number=number, **members)
        for number, (kind, members) in enumerate(script)
    ]
    return [b"".join(events[:4]), *events[4:-4], b"".join(events[-4:])]


def _text_of(data: bytes) -> str:
    return str(orjson.loads(data).get("delta", ""))


_PROTOCOL = Protocol("/v1/responses", chat.SDK_HEADERS, base.ticket_of, _text_of)
RESPONSES = Dialect(
    _PROTOCOL,
    _request,
    _reply,
    _events,
    _history,
    numbered=lambda ticket: {"max_output_tokens": ticket},
)
