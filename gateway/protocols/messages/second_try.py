"""Telling the model that its calls were withheld, and making one reply of its two tries."""

from gateway.core.shapes import at, list_at, string_at
from gateway.protocols.base import ErrorFor, added
from gateway.protocols.messages.shapes import tool_name
from gateway.text.exact_json import Json


def request(sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
    content = list_at(reply, "content")
    calls = list(filter(_is_call, content))
    if any(at(call, "caller", "tool_id") for call in calls):  # a program would read the error
        return None
    if not all(isinstance(call.get("input"), dict) for call in calls):
        return None
    errors = {"role": "user", "content": [_failed(call, error_for) for call in calls]}
    if at(sent, "thread", "type") == "continue":  # a reply can be continued only once
        thread = sent["thread"] | {"previous_message_id": string_at(reply, "id")}
        return sent | {"thread": thread, "messages": [errors]}
    turns = [{"role": "assistant", "content": content}, errors]
    return sent | {"messages": list_at(sent, "messages") + turns}


def joined(first: Json, second: Json) -> Json:
    if not isinstance(second, dict):
        return second
    said = [block for block in list_at(first, "content") if not _is_call(block)]
    usage = added(at(first, "usage"), second.get("usage"))
    return second | {"content": said + list_at(second, "content"), "usage": usage}


def _is_call(block: Json) -> bool:
    return bool(at(block, "type") == "tool_use")


def _failed(call: dict[str, Json], error_for: ErrorFor) -> Json:
    call_id = string_at(call, "id")
    toolset = {"toolset_name": call["toolset_name"]} if call.get("toolset_name") else {}
    error = error_for(tool_name(call), call_id)
    result = {"type": "tool_result", "tool_use_id": call_id, "is_error": True, "content": error}
    return result | toolset
