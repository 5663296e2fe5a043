"""Editing a history in ways that the provider accepts.

It rejects an item that has an id but has lost the reasoning before it, and reasoning that has lost
the item after it.
"""

from gateway.guard.shapes import at, list_at, string_at
from gateway.protocols.base import ErrorFor, added
from gateway.protocols.responses.items import call_id_of, is_client_call, tool_of
from gateway.text.exact_json import Json


def as_items(given: Json) -> list[Json]:
    """A request's `input`, which may be a user's message alone."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return given if isinstance(given, list) else []


def without_ties_to_lost_reasoning(given: list[Json], kept: list[Json]) -> list[Json]:
    """`kept` is `given`, protected, and short of some reasoning items."""
    items: list[Json] = []
    remaining, is_orphan = kept[::-1], False
    for original in given:
        if at(original, "type") == "reasoning":
            is_orphan = not remaining or _seal_of(remaining[-1]) != _seal_of(original)
            items += [] if is_orphan else [remaining.pop()]
            continue
        item = remaining.pop()
        is_orphan = is_orphan and at(item, "role") != "user"
        is_call = string_at(item, "type").endswith("_call")
        if not is_orphan or not (is_call or at(item, "role") == "assistant"):
            items.append(item)
        elif not is_call or "call_id" in item:  # any other call is nothing without its id
            items.append({key: value for key, value in item.items() if key != "id"})
    return items


def asking_again(sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
    output = list_at(reply, "output")
    errors = [
        _error_output(call, error_for(tool_of(call), call_id_of(call)))
        for call in filter(is_client_call, output)
    ]
    # A conversation has stored the first try already, and a fetched response has no request.
    if (
        None in errors
        or not sent.get("input")
        or sent.get("conversation")
        or sent.get("background")
    ):
        return None
    return sent | {"input": [*as_items(sent["input"]), *output, *errors]}


def joined(first: Json, second: Json) -> Json:
    kept: list[Json] = []
    leads_to_call = False
    for item in reversed(list_at(first, "output")):
        leads_to_call = is_client_call(item) or (leads_to_call and at(item, "type") == "reasoning")
        kept += [] if leads_to_call else [item]
    return second | {
        "output": kept[::-1] + list_at(second, "output"),
        "usage": added(at(first, "usage"), at(second, "usage")),
    }


def _seal_of(item: Json) -> list[Json]:
    return [at(item, key) for key in ("type", "id", "encrypted_content", "signature")]


def _error_output(call: Json, error: str) -> Json:
    """None for a tool whose result has no room for words."""
    output = {"type": call["type"] + "_output", "call_id": call_id_of(call), "output": error}
    match call["type"]:
        case "function_call" | "custom_tool_call" | "local_shell_call":
            return output
        case "apply_patch_call":
            return output | {"status": "failed"}
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 1}
            return output | {"output": [{"stdout": "", "stderr": error, "outcome": outcome}]}
    return None
