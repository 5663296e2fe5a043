"""OpenAI's Responses as a provider writes them, whole and streamed."""

import json

from tests.support.chat import cut
from tests.support.provider import data, sse

PATH = "/v1/responses"
_ECHOED = ("instructions", "tools", "metadata", "background", "store", "previous_response_id")
_STREAMED_FIELD = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
    "mcp_call": ("mcp_call_arguments", "arguments"),
    "code_interpreter_call": ("code_interpreter_call_code", "code"),
}


def user(content):
    return {"role": "user", "content": content}


def tool_result(output, call_id="call_0"):
    text = output if isinstance(output, str) else json.dumps(output)
    return {"type": "function_call_output", "call_id": call_id, "output": text}


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "name": name, "parameters": parameters}


def message(text, **more):
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": [], **more}
    return {"type": "message", "role": "assistant", "content": [part]}


def reasoning(summary, **more):
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": summary}], **more}


def call(name, arguments, **more):
    """`arguments` is JSON, or the string to send."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"type": "function_call", "name": name, "arguments": text, **more}


def response(items, response_id="resp_1", request=None, **more):
    """Items get an id and a status, and calls the ids `call_0`, `call_1` and so on."""
    output, calls = [], 0
    for index, item in enumerate(items):
        output.append({"id": f"item_{response_id}_{index}", "status": "completed"} | item)
        if item["type"].endswith("_call"):
            output[-1].setdefault("call_id", f"call_{calls}")
            calls += 1
    return {
        "id": response_id,
        "object": "response",
        "created_at": 1760000000,
        "model": "m",
        "status": "completed",
        "error": None,
        "output": output,
        "usage": {"input_tokens": 9, "output_tokens": 3, "total_tokens": 12},
        **{key: request[key] for key in _ECHOED if key in (request or {})},
        **more,
    }


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def events_of(whole, size=3):
    """Every event of a response, not yet numbered. `size` may be a function that cuts a text."""
    pieces = size if callable(size) else lambda text: cut(text, size)
    opening = whole | {"status": "in_progress", "output": [], "usage": None}
    yield event("created", response=opening)
    yield event("in_progress", response=opening)
    for index, item in enumerate(whole["output"]):
        yield from _item_events(item, index, pieces)
    yield event(whole["status"], response=whole)


def frames(events):
    return [
        data(each | {"sequence_number": number}, each["type"]) for number, each in enumerate(events)
    ]


def answering(write, size=3):
    """A provider's answer: the items that `write` makes of the request, streamed if asked.

    The responses are `resp_1`, `resp_2` and so on.
    """
    made = []

    def answer(seen):
        items = write(seen) if callable(write) else write
        made.append(response(items, f"resp_{len(made) + 1}", seen.json))
        return sse(frames(events_of(made[-1], size))) if seen.json.get("stream") else made[-1]

    return answer


async def create(gateway, items, stream=False, **options):
    """The response, through the real SDK; if streamed, through its helper."""
    responses = gateway.openai.responses
    if not stream:
        return await responses.create(model="m", input=items, **options)
    async with responses.stream(model="m", input=items, **options) as events:
        return await events.get_final_response()


def replayed(got):
    """The output of an SDK's response, as the next request's input."""
    parsed = {"parsed_arguments": True, "content": {"__all__": {"parsed"}}}
    return [
        item.model_dump(exclude_unset=True, exclude=parsed, warnings=False) for item in got.output
    ]


def _item_events(item, index, pieces):
    where = {"output_index": index, "item_id": item["id"]}
    stem, field = _STREAMED_FIELD.get(item["type"], (None, None))
    commands = item["action"]["commands"] if item["type"] == "shell_call" else []
    opening = item | {key: [] for key in ("content", "summary") if key in item}
    opening |= {field: ""} if field else {}
    opening |= {"action": item["action"] | {"commands": []}} if commands else {}
    yield event("output_item.added", output_index=index, item=opening | {"status": "in_progress"})
    for number, part in enumerate(item.get("summary", ())):
        at = where | {"summary_index": number}
        yield from _part_events("reasoning_summary_part", part, at, pieces)
    for number, part in enumerate(item.get("content", ())):
        yield from _part_events("content_part", part, where | {"content_index": number}, pieces)
    for number, command in enumerate(commands):
        at = {"output_index": index, "command_index": number}
        yield event("shell_call_command.added", **at, command="")
        yield from (event("shell_call_command.delta", **at, delta=p) for p in pieces(command))
        yield event("shell_call_command.done", **at, command=command)
    if field:
        yield from (event(f"{stem}.delta", **where, delta=piece) for piece in pieces(item[field]))
        yield event(f"{stem}.done", **where, **{field: item[field]})
    yield event("output_item.done", output_index=index, item=item)


def _part_events(kind, part, where, pieces):
    stem = "reasoning_summary_text" if part["type"] == "summary_text" else part["type"]
    field = "refusal" if stem == "refusal" else "text"
    lists = {key: [] for key in ("annotations", "logprobs") if key in part}
    logprobs = {"logprobs": part["logprobs"]} if "logprobs" in part else {}
    yield event(f"{kind}.added", **where, part=part | {field: ""} | lists)
    for number, piece in enumerate(pieces(part[field])):
        own = {key: value[number : number + 1] for key, value in logprobs.items()}
        yield event(f"{stem}.delta", **where, delta=piece, **own)
    for number, annotation in enumerate(part.get("annotations", ())):
        added = {"annotation_index": number, "annotation": annotation}
        yield event("output_text.annotation.added", **where, **added)
    yield event(f"{stem}.done", **where, **{field: part[field]}, **logprobs)
    yield event(f"{kind}.done", **where, part=part)
