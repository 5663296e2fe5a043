"""A second try in Responses."""

from gateway.core.context import Context
from gateway.core.memos import Memo
from gateway.core.shapes import Arguments
from gateway.outbound.members import list_at, string_at
from gateway.protocols.responses.items import (
    as_items,
    call_id_of,
    is_client_call,
    is_reasoning,
    tool_of,
)
from gateway.protocols.second_try import SecondTry
from gateway.text.exact_json import Json

_CONTINUED, _WITHDRAWN = Memo[str]("continued"), Memo[bool]("withdrawn")


class ResponsesSecondTry(SecondTry):
    def blocks_of(self, reply: Json) -> list[Json]:
        return list_at(reply, "output")

    def call_in(self, block: Json) -> Arguments | None:
        return Arguments(tool_of(block), call_id_of(block)) if is_client_call(block) else None

    def error(self, block: Json, call: Arguments, words: str) -> Json:
        output = {"type": block["type"] + "_output", "call_id": call.call_id, "output": words}
        match block["type"]:
            case "function_call" | "custom_tool_call" | "local_shell_call":
                return output
            case "apply_patch_call":
                return output | {"status": "failed"}
            case "shell_call":
                outcome = {"type": "exit", "exit_code": 1}
                return output | {"output": [{"stdout": "", "stderr": words, "outcome": outcome}]}
        return None

    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json:
        # A conversation has stored the first try already, and a fetched response has no request.
        if not sent.get("input") or sent.get("conversation") or sent.get("background"):
            return None
        return sent | {"input": [*as_items(sent["input"]), *reply["output"], *errors]}

    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        kept: list[Json] = []
        leads_to_call = False
        for item in reversed(self.blocks_of(first)):
            leads_to_call = is_client_call(item) or (leads_to_call and is_reasoning(item))
            kept += [] if leads_to_call else [item]
        return second | {"output": kept[::-1] + self.blocks_of(second)}


def note_withdrawn(context: Context, first: Json, joined: Json) -> None:
    """The client of a stream has had the first try's id, and the reasoning behind its calls."""
    session = context.session
    _CONTINUED.remember(session, string_at(first, "id"), content=string_at(joined, "id"))
    kept = {"", *(string_at(item, "id") for item in list_at(joined, "output"))}
    for item in list_at(first, "output"):
        if is_reasoning(item) and string_at(item, "id") not in kept:
            _WITHDRAWN.remember(session, item["id"], content=True)


def past_first_tries(context: Context, body: dict[str, Json]) -> dict[str, Json]:
    """The request without what `note_withdrawn` was told of, which the provider would reject."""
    session = context.session
    items = list_at(body, "input")
    kept = [
        item
        for item in items
        if type(item) is not dict
        or item.get("type") not in ("reasoning", "item_reference")
        or not _WITHDRAWN.recall(session, string_at(item, "id"))
    ]
    if len(kept) < len(items):
        body = body | {"input": kept}
    previous = string_at(body, "previous_response_id")
    real_id = previous and _CONTINUED.recall(session, previous)
    return body | {"previous_response_id": real_id} if real_id else body
