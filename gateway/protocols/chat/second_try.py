"""A second try in Chat Completions."""

from gateway.core.shapes import Arguments, at
from gateway.outbound.members import list_at, string_at
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.second_try import BETWEEN_TRIES, SecondTry
from gateway.text.exact_json import Json

_CALLS = ("tool_calls", "function_call")
_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
THOUGHTS = ("reasoning_details", "thinking_blocks")
_REPLAYED = (*_CALLS, *_TEXTS, *THOUGHTS, "extra_content")


class ChatSecondTry(SecondTry):
    def blocks_of(self, reply: Json) -> list[Json]:
        message = _message(reply)
        return [*list_at(message, "tool_calls"), *filter(None, [at(message, "function_call")])]

    def call_in(self, block: Json) -> Arguments | None:
        named = at(block, "function") or at(block, "custom") or block
        return Arguments(string_at(named, "name"), string_at(block, "id"))

    def error(self, block: Json, call: Arguments, words: str) -> Json:
        if at(block, "name") and not call.call_id:
            return {"role": "function", "name": call.tool, "content": words}
        return {"role": "tool", "tool_call_id": call.call_id, "content": words}

    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json:
        message, turn = _message(reply), {"role": "assistant", "content": None}
        turn |= {key: message[key] for key in _REPLAYED if message.get(key)}
        messages = [*list_at(sent, "messages"), turn, *errors]
        return sent | {"messages": messages} if len(reply["choices"]) == 1 else None

    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        earlier, later = _message(first), _message(second)
        if not isinstance(later, dict):
            return second
        texts = (key for key in (*_TEXTS, *THOUGHTS) if earlier.get(key))
        message = later | {key: _both(earlier[key], later.get(key)) for key in texts}
        own = behind_first_try(list_at(later, "annotations"), len(string_at(earlier, "content")))
        if annotations := list_at(earlier, "annotations") + own:
            message["annotations"] = annotations
        choice, *others = second["choices"]
        return second | {"choices": [choice | {"message": message}, *others]}


def _message(reply: Json) -> Json:
    return at(next(iter(list_at(reply, "choices")), None), "message")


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
