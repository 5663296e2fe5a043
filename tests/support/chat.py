"""Chat Completions as a provider writes them, whole and streamed."""

import json

from tests.support.provider import data, sse

ENVELOPE = {"id": "chatcmpl-1", "created": 1760000000, "model": "m"}


def user(content):
    return {"role": "user", "content": content}


def tool_result(content, call_id="call_0"):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def tool(name, /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def assistant(content=None, *calls):
    """Each call is a tool's name and its arguments, as JSON or as the string to send."""
    message = {"role": "assistant", "content": content}
    for index, (name, arguments) in enumerate(calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": f"call_{index}", "type": "function"}
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": text}}
        )
    return message


def completion(message):
    choice = {"index": 0, "message": message, "finish_reason": _finish(message)}
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
    return ENVELOPE | {"object": "chat.completion", "choices": [choice], "usage": usage}


def chunk(delta, finish=None, index=0, **more):
    choice = {"index": index, "delta": delta, "finish_reason": finish, **more}
    return data(ENVELOPE | {"object": "chat.completion.chunk", "choices": [choice]})


def cut(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def chunks(message, size=3):
    yield chunk({"role": "assistant"})
    for piece in cut(message.get("content") or "", size):
        yield chunk({"content": piece})
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk({"tool_calls": [opening]})
        for piece in cut(call["function"]["arguments"], size):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, _finish(message))
    yield data("[DONE]")


def answering(write, size=3):
    """A provider's answer: the message that `write` makes of the request, streamed if asked."""

    def answer(seen):
        message = write(seen) if callable(write) else write
        return sse(chunks(message, size)) if seen.json.get("stream") else completion(message)

    return answer


def events(raw):
    lines = raw.decode().replace("\r\n", "\n").split("\n")
    return [
        json.loads(line[5:])
        for line in lines
        if line[5:].lstrip().startswith("{") and line.startswith("data:")
    ]


def _finish(message):
    return "tool_calls" if message.get("tool_calls") else "stop"
