"""Holding a stream's calls, and all that follows the first of them, until the reply ends.

Clients place and replay items in the order in which they arrive, so none may overtake a call.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gateway.core.shapes import at
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.responses import shapes
from gateway.protocols.responses.items import CALLS, Event, call_id_of, is_client_call, part_index
from gateway.text.exact_json import Json

# By the stem of an event's type: the call that it belongs to, and its member for the whole text.
_STREAMED = {
    "response.function_call_arguments": ("function_call", "arguments"),
    "response.custom_tool_call_input": ("custom_tool_call", "input"),
    "response.shell_call_command": ("shell_call", "command"),
}


@dataclass(slots=True)
class _Call:
    """Servers differ in which copies they fill, so the last one that isn't empty counts."""

    item: dict[str, Json]
    pieces: dict[int, list[str]] = field(default_factory=dict)
    """By `command_index`; a call with one text has it under 0."""
    has_deltas: bool = False
    decided: Json = None

    def take_item(self, item: dict[str, Json]) -> None:
        self.item = self.whole() | {
            k: v for k, v in item.items() if _is_filled(v) or k not in self.item
        }
        self.pieces = {}

    def whole(self) -> dict[str, Json]:
        if not self.pieces:
            return self.item
        texts = ["".join(self.pieces[index]) for index in sorted(self.pieces)]
        if self.item["type"] != "shell_call":
            return self.item | {CALLS[self.item["type"]].members[0]: texts[0]}
        action = self.item.get("action")
        return self.item | {
            "action": (action if isinstance(action, dict) else {}) | {"commands": texts}
        }


class HeldCalls:
    def __init__(self) -> None:
        self.events: list[tuple[Event, int]] = []
        """Each with its item's index. Without a call's deltas but the first of each text."""
        self._calls: dict[int, _Call] = {}
        self._flowing: set[int] = set()
        self._with_delta: set[tuple[int, int]] = set()

    def take(self, event: Event, index: int) -> bool:
        """Hold the event if it must wait, and say so."""
        stem, _, step = event["type"].rpartition(".")
        item = event.get("item")
        if isinstance(item, dict) and (index in self._calls or is_client_call(item)):
            self._calls.setdefault(index, _Call(item)).take_item(item)
        elif stem in _STREAMED and (
            stem != "response.shell_call_command" or index not in self._flowing
        ):
            if not self._take_text(event, index, stem, step):
                return True
        elif not self._calls or index in self._flowing or index < 0:
            self._flowing.add(index)
            return False
        self.events.append((event, index))
        return True

    def is_call(self, index: int) -> bool:
        return index in self._calls

    def completed(self, output: list[Json]) -> list[Json]:
        """The last event's items, with each call as complete as any of its copies was."""
        by_id = {call_id_of(call.item): call for call in self._calls.values()}
        items = []
        for index, item in enumerate(output):
            call = by_id.get(call_id_of(item)) or by_id.get(string_at(item, "id"))
            call = call or (self._calls.get(index) if "" in by_id else None)
            if call and at(item, "type") == call.item["type"]:
                call.take_item(item)
                item = call.item
            items.append(item)
        return items

    def whole(self) -> dict[int, Json]:
        return {index: call.whole() for index, call in self._calls.items()}

    def decide(self, guard: ReplyGuard, output: list[Json]) -> None:
        """All at once, with those that only the last event shows."""
        calls = [*self.whole().values(), *filter(is_client_call, output)]
        decided = guard.scan(calls, shapes.ITEM)
        for call, item in zip(self._calls.values(), decided, strict=False):
            call.decided = item

    def rewritten(self, guard: ReplyGuard, event: Event, index: int) -> Iterator[Event]:
        """A held event of a call, with the call as it was decided. Nothing for other events."""
        call = self._calls[index]
        stem, _, step = event["type"].rpartition(".")
        if isinstance(event.get("item"), dict):
            new = {"item": _opening(call, event["item"]) if step == "added" else call.decided}
        elif stem in _STREAMED:
            number = part_index(event)
            texts = _texts_of(call.decided)
            is_blank = number >= len(texts) or (step == "added" and call.has_deltas)
            new = {
                "delta" if step == "delta" else _STREAMED[stem][1]: ""
                if is_blank
                else texts[number]
            }
        else:
            return
        rest = {key: None if key in new else value for key, value in event.items()}
        yield guard.scan(rest, shapes.EVENT) | new

    def _take_text(self, event: Event, index: int, stem: str, step: str) -> bool:
        """Whether the event itself is to be kept."""
        kind, member = _STREAMED[stem]
        named = {"type": kind, "id": event.get("item_id"), "name": event.get("name")}
        call = self._calls.setdefault(index, _Call({k: v for k, v in named.items() if v}))
        number = part_index(event)
        if step != "delta":
            if text := string_at(event, member):
                call.pieces[number] = [text]
            return True
        call.pieces.setdefault(number, []).append(string_at(event, "delta"))
        call.has_deltas = True
        is_first = (index, number) not in self._with_delta
        self._with_delta.add((index, number))
        return is_first


def _is_filled(value: Json) -> bool:
    return bool(value) and at(value, "commands") != []


def _texts_of(item: Json) -> list[Json]:
    return list_at(item, "action", "commands") or [item.get("arguments") or item.get("input") or ""]


def _opening(call: _Call, given: dict[str, Json]) -> Json:
    """The item as it is announced: without its arguments, unless they came with it and only so."""
    opening = {key: call.decided.get(key) for key in given}
    if "status" in given:
        opening["status"] = given["status"]
    for member in ("arguments", "input", "action", "actions", "operation"):
        if member in given and (call.has_deltas or not _is_filled(given[member])):
            opening[member] = _blank(opening[member], given[member])
    return opening


def _blank(decided: Json, given: Json) -> Json:
    if isinstance(decided, dict) and "commands" in decided:
        return decided | {"commands": []}
    return type(given)() if isinstance(given, str | list | dict) else None
