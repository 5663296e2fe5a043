"""Holding a streamed reasoning item until it is whole: only then is it known to be sealed or not.

A sealed one passes as it was written or not at all. Any other goes on, to be scanned as text.
"""

from gateway.core.shapes import OPAQUE, REMOVE
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import string_at
from gateway.outbound.roles import Signed
from gateway.protocols.responses import shapes
from gateway.protocols.responses.items import SEALS, Event, is_reasoning, part_index
from gateway.protocols.responses.positions import NO_ITEM
from gateway.protocols.responses.reasoning import note_withheld
from gateway.protocols.signed import is_sealed
from gateway.text.exact_json import Json

Placed = tuple[Event, int]
"""An event, and its item's index."""

_COPIES = Signed(shapes.EVENT | {"item": shapes.REASONING, "delta": OPAQUE})


class Admitted(Event):
    """An event of sealed reasoning that may pass, and must not be edited."""


class Thoughts:
    def __init__(self, guard: ReplyGuard) -> None:
        self._guard = guard
        self._held: list[Placed] = []
        """The open item's events, and any that came behind them."""
        self._item: Json = None
        self._seen: set[int] = set()
        self._gaps: dict[int, Json] = {}
        """The `output_index` of each item that was left out."""
        self._left_out: set[str] = set()
        self._sent_as_text: set[str] = set()

    def take(self, event: Event, index: int) -> list[Placed]:
        """The events that may go on now."""
        item = event.get("item")
        if self._held:
            return self._hold(event, index)
        if index not in self._seen and (
            (item and is_reasoning(item)) or event["type"].startswith("response.reasoning")
        ):
            self._seen.add(index)
            self._item = {"type": "reasoning", "id": event.get("item_id")}
            return self._hold(event, index)
        if index in self._gaps:
            return []
        if item and type(event) is not Admitted:
            event["item"] = self._as_text(item)
        return [(self._closing_gaps(event) if self._gaps else event, index)]

    def finish(self, output: list[Json]) -> list[Placed]:
        """All that is still held when the last event comes, whose `output` this is."""
        by_id = {string_at(item, "id"): item for item in output if is_reasoning(item)}
        released = []
        while self._held:
            self._item = by_id.get(string_at(self._item, "id"), self._item)
            released += self._settle()
        return released

    def delivered(self, output: list[Json]) -> list[Json]:
        """The last event's items, as the stream has shown them."""
        if self._left_out:
            note_withheld(self._guard.context.session, output, self._is_left_out)
        return [
            self._as_text(item) if string_at(item, "id") in self._sent_as_text else item
            for item in output
            if not self._is_left_out(item)
        ]

    def restart(self) -> None:
        """A second try counts its items from the start."""
        self._seen, self._gaps = set(), {}

    def _hold(self, event: Event, index: int) -> list[Placed]:
        self._held.append((event, index))
        if index != self._held[0][1]:
            # Some servers end no item until the reply ends, and their text should still flow.
            return [] if index == NO_ITEM or is_sealed(self._item, SEALS) else self._settle()
        if is_reasoning(event.get("item")):
            self._item = event["item"]
        return self._settle() if event["type"] == "response.output_item.done" else []

    def _settle(self) -> list[Placed]:
        held, self._held = self._held, []
        own = held[0][1]
        events = [event for event, index in held if index == own]
        if not is_sealed(self._item, SEALS):
            self._sent_as_text.add(string_at(self._item, "id"))
        elif self._admits(events):
            held = [(Admitted(event) if index == own else event, index) for event, index in held]
        else:
            self._left_out.add(string_at(self._item, "id"))
            self._gaps[own] = events[0].get("output_index")
        return [placed for event, index in held for placed in self.take(event, index)]

    def _admits(self, events: list[Event]) -> bool:
        """Every copy counts, for nothing says that they agree."""
        texts: dict[tuple[str, int], list[str]] = {}
        for event in events:
            texts.setdefault((event["type"], part_index(event)), []).append(
                string_at(event, "delta")
            )
        joined = ["".join(pieces) for pieces in texts.values()]
        return self._guard.scan([self._item, *events, *joined], _COPIES) is not REMOVE

    def _is_left_out(self, item: Json) -> bool:
        return is_reasoning(item) and string_at(item, "id") in self._left_out

    def _as_text(self, item: Json) -> Json:
        """A seal that comes after its text has gone is dropped, unless nothing is found there."""
        if is_reasoning(item) and is_sealed(item, SEALS):
            scans = (self._guard.scan(item, shape) for shape in (shapes.REASONING, shapes.ITEM))
            if any(scanned is not item for scanned in scans):
                return {key: value for key, value in item.items() if key not in SEALS}
        return item

    def _closing_gaps(self, event: Event) -> Event:
        if type(place := event.get("output_index")) is int:
            event["output_index"] -= sum(type(g) is int and g < place for g in self._gaps.values())
        return event
