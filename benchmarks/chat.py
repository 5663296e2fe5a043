"""Chat Completions, as the openai SDK sends it and as the provider answers."""

import re
from typing import Any

import orjson

from benchmarks.exchange import Protocol

Message = dict[str, Any]

MODEL = "gpt-4.1"
SDK_HEADERS = {
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Connection": "keep-alive",
    "authorization": "Bearer benchmark-key",
    "accept": "application/json",
    "content-type": "application/json",
    "user-agent": "AsyncOpenAI/Python 3.77.0",
    "x-stainless-lang": "python",
    "x-stainless-package-version": "3.77.0",
    "x-stainless-os": "Linux",
    "x-stainless-arch": "x64",
    "x-stainless-runtime": "CPython",
    "x-stainless-runtime-version": "3.11.7",
    "x-stainless-async": "async:asyncio",
    "x-stainless-retry-count": "0",
    "x-stainless-read-timeout": "600",
}
_SEED = re.compile(rb'"seed": ?(\d+)')


def request(ticket: int, messages: list[Message], **options: Any) -> dict[str, Any]:
    return {"messages": messages, "model": MODEL, "seed": ticket, **options}


def call(call_id: str, tool: str, arguments: str) -> Message:
    function = {"name": tool, "arguments": arguments}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def completion(ticket: int, message: Message) -> bytes:
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
    usage = {"prompt_tokens": 250, "completion_tokens": 40, "total_tokens": 290}
    return orjson.dumps({**_envelope(ticket, "chat.completion", choice), "usage": usage})


def events(ticket: int, pieces: list[str]) -> list[bytes]:
    def chunk(delta: Message, finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return b"data: %s\n\n" % orjson.dumps(_envelope(ticket, "chat.completion.chunk", choice))

    return [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": piece}) for piece in pieces),
        chunk({}, "stop") + b"data: [DONE]\n\n",
    ]


def _envelope(ticket: int, kind: str, choice: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-Bq{ticket:x}r7TkWm2XcHd9LsVa4Ny",
        "object": kind,
        "created": 1760000000,
        "model": MODEL,
        "choices": [choice],
    }


def _ticket_of(body: bytes) -> int:
    return int(_SEED.findall(body, body.rfind(b'"seed"'))[0])


def _text_of(data: bytes) -> str:
    choices = orjson.loads(data).get("choices", []) if data.startswith(b"{") else []
    return "".join(choice["delta"].get("content") or "" for choice in choices)


CHAT = Protocol("/v1/chat/completions", SDK_HEADERS, _ticket_of, _text_of)
ANY_TEXT = Protocol(CHAT.path, SDK_HEADERS, _ticket_of, lambda _: "")
"""For replies that may hold a value, and so need not arrive as they were sent."""
