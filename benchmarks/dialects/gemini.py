"""Gemini. google-genai writes JSON with spaces, and escapes all that is not ASCII."""

import json

import orjson

from benchmarks.chat import Message
from benchmarks.dialects import base
from benchmarks.dialects.base import Body, Dialect
from benchmarks.exchange import ENCODINGS, Protocol

_MODEL = "/v1/models/gemini-2.5-flash"
_CLIENT = "google-genai-sdk/3.12.0 gl-python/3.11.7"
_HEADERS = {
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Connection": "keep-alive",
    "Content-Type": "application/json",
    "x-goog-api-key": "benchmark-key",
    "user-agent": _CLIENT,
    "x-goog-api-client": _CLIENT,
}


def _request(body: Body) -> Body:
    turns, system = base.turns_of(body), base.system_of(body)
    tools = {call["id"]: call["name"] for message in turns for call in base.calls_of(message)}
    declarations = [
        {
            "description": function.get("description"),
            "name": function["name"],
            "parameters_json_schema": function["parameters"],
        }
        for function in base.functions_of(body)
    ]
    return base.unless_empty(
        contents=[_content(message, tools) for message in turns],
        systemInstruction=system and {"parts": [{"text": system}], "role": "user"},
        tools=declarations and [{"functionDeclarations": declarations}],
    )


def _content(message: Message, tools: dict[str, str]) -> Body:
    text = message.get("content")
    if message["role"] == "tool":
        result = {"name": tools[message["tool_call_id"]], "response": {"result": text}}
        return {"parts": [{"functionResponse": result}], "role": "user"}
    parts: list[Body] = [{"text": text}] if text else []
    for call in base.calls_of(message):
        parts.append(
            {"functionCall": {"args": json.loads(call["arguments"]), "name": call["name"]}}
        )
    return {"parts": parts, "role": "user" if message["role"] == "user" else "model"}


def _history(seen: Body) -> list[Message]:
    return [_as_chat(content["parts"]) for content in seen["contents"]]


def _as_chat(parts: list[Body]) -> Message:
    results = (p["functionResponse"]["response"] for p in parts if "functionResponse" in p)
    texts = [part.get("text", "") for part in parts] + [r["result"] or "" for r in results]
    calls = (part["functionCall"] for part in parts if "functionCall" in part)
    return base.said("".join(texts), [orjson.dumps(call["args"]).decode() for call in calls])


def _chunk(seen: Body, message: Message, **ending: str) -> Body:
    return {
        "candidates": [{"content": _content(message, {}), "index": 0, **ending}],
        "usageMetadata": {"promptTokenCount": 250, "totalTokenCount": 290},
        "modelVersion": "gemini-2.5-flash",
        "responseId": f"r7TkWm{seen['generationConfig']['seed']}",
    }


def _reply(seen: Body, message: Message) -> Body:
    return _chunk(seen, message, finishReason="STOP")


def _events(seen: Body, words: list[str]) -> list[bytes]:
    *pieces, last = ({"role": "assistant", "content": word} for word in words)
    chunks = [*(_chunk(seen, piece) for piece in pieces), _reply(seen, last)]
    return [b"data: %s\r\n\r\n" % json.dumps(chunk).encode() for chunk in chunks]


def _text_of(data: bytes) -> str:
    contents = (each.get("content", {}) for each in orjson.loads(data).get("candidates", ()))
    return "".join(part.get("text", "") for each in contents for part in each.get("parts", ()))


GEMINI = Dialect(
    Protocol(f"{_MODEL}:generateContent", _HEADERS, base.ticket_of, _text_of),
    _request,
    _reply,
    _events,
    _history,
    stream_path=f"{_MODEL}:streamGenerateContent?alt=sse",
    encode=ENCODINGS["spaced"],
    numbered=lambda ticket: {"generationConfig": {"seed": ticket}},
)
