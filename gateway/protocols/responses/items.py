"""Telling items apart: calls that the client runs, sealed reasoning, and references."""

from typing import NamedTuple

from gateway.core.shapes import at
from gateway.outbound.members import string_at
from gateway.text.exact_json import Json

Event = dict[str, Json]

SEALS = ("encrypted_content", "signature")
_OF_A_REFERENCE = {"type", "id", "status"}


class CallKind(NamedTuple):
    tool: str
    """Empty where the item names its tool."""
    members: tuple[str, ...]
    """Those of the item that hold its arguments."""
    raw: bool = False


CALLS = {
    "function_call": CallKind("", ("arguments",)),
    "custom_tool_call": CallKind("", ("input",), raw=True),
    "local_shell_call": CallKind("local_shell", ("action",)),
    "shell_call": CallKind("shell", ("action",)),
    "apply_patch_call": CallKind("apply_patch", ("operation",)),
    "computer_call": CallKind("computer", ("action", "actions")),
    "tool_search_call": CallKind("tool_search", ("arguments",)),
    "video_read_call": CallKind("video_read", ("file_id", "video_id"), raw=True),
}


def as_items(given: Json) -> list[Json]:
    """A request's `input`, which may be a user's message alone."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return given if isinstance(given, list) else []


def is_client_call(item: Json) -> bool:
    kind = string_at(item, "type")
    if kind in ("tool_search_call", "video_read_call"):
        return string_at(item, "execution") == "client"
    if kind == "shell_call":
        return not string_at(item, "environment", "type").startswith("container")
    return kind in CALLS


def tool_of(call: Json) -> str:
    return CALLS[call["type"]].tool or full_name(call, string_at(call, "namespace"))


def full_name(named: Json, namespace: str) -> str:
    name = string_at(named, "name")
    return f"{namespace}.{name}" if namespace else name


def call_id_of(item: Json) -> str:
    return string_at(item, "call_id") or string_at(item, "id")


def is_reasoning(item: Json) -> bool:
    return bool(at(item, "type") == "reasoning")


def references_in(*lists: Json) -> set[str]:
    """The ids by which the provider will look up the content of items."""
    return {
        item["id"]
        for items in lists
        if type(items) is list
        for item in items
        if type(item) is dict and type(item.get("id")) is str and is_reference(item)
    } - {""}


def is_reference(item: dict[str, Json]) -> bool:
    """Of an item that has an id."""
    kind = item.get("type")
    if kind == "reasoning":
        return not (item.get("encrypted_content") or item.get("content"))
    if kind == "item_reference" or (kind is None and not item.get("role")):
        return True
    for key, member in item.items():  # a generator costs more, for each item
        if member is not None and key not in _OF_A_REFERENCE:
            return False
    return True


def part_index(event: Event) -> int:
    """Which of its item's parts or commands an event is about."""
    number = event.get("content_index") or event.get("summary_index") or event.get("command_index")
    return number if type(number) is int and number > 0 else 0
