"""Telling the model that its calls were withheld, and making one reply of its two tries."""

from gateway.core.shapes import at, list_at, string_at
from gateway.protocols.base import BETWEEN_TRIES, ErrorFor, added
from gateway.protocols.citations import with_offsets_moved
from gateway.text.exact_json import Json

_CALLS = ("tool_calls", "function_call")
_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
THOUGHTS = ("reasoning_details", "thinking_blocks")
_REPLAYED = (*_CALLS, *_TEXTS, *THOUGHTS, "extra_content")


def request(sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
    choices = list_at(reply, "choices")
    if len(choices) != 1:
        return None
    message = at(choices[0], "message")
    turn = {"role": "assistant", "content": None}
    turn |= {key: message[key] for key in _REPLAYED if at(message, key)}
    errors = []
    for call in list_at(message, "tool_calls"):
        call_id = string_at(call, "id")
        tool = string_at(call, "function", "name") or string_at(call, "custom", "name")
        errors.append(
            {"role": "tool", "tool_call_id": call_id, "content": error_for(tool, call_id)}
        )
    if tool := string_at(message, "function_call", "name"):
        errors.append({"role": "function", "name": tool, "content": error_for(tool, "")})
    return sent | {"messages": [*list_at(sent, "messages"), turn, *errors]}


def joined(first: Json, second: Json) -> Json:
    choices = list_at(second, "choices")
    later = at(choices[0], "message") if choices else None
    if not isinstance(later, dict):
        return second
    earlier = first["choices"][0]["message"]
    message = later | {
        key: _both(earlier[key], later.get(key)) for key in (*_TEXTS, *THOUGHTS) if earlier.get(key)
    }
    own = behind_first_try(list_at(later, "annotations"), len(string_at(earlier, "content")))
    if annotations := list_at(earlier, "annotations") + own:
        message["annotations"] = annotations
    usage = added(first.get("usage"), second.get("usage"))
    reply = second | {"choices": [choices[0] | {"message": message}, *choices[1:]]}
    return reply | {"usage": usage} if usage else reply


def behind_first_try(annotations: list[Json], length: int) -> list[Json]:
    """The second try's citations, once a text of this length stands ahead of its own."""
    ahead = [(-1, -1, " " * (length + len(BETWEEN_TRIES)))] if length else []
    moved: list[Json] = with_offsets_moved(annotations, ahead)
    return moved


def _both(earlier: Json, later: Json) -> Json:
    if not later:
        return earlier
    if isinstance(earlier, str) and isinstance(later, str):
        return earlier + BETWEEN_TRIES + later
    return _parts(earlier) + _parts(later)


def _parts(content: Json) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]
