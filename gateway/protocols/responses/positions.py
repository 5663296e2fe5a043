"""Which item an event is about. Servers leave indexes and ids out, or use one for two items."""

from itertools import count

from gateway.core.shapes import at
from gateway.outbound.members import string_at
from gateway.protocols.responses.items import Event
from gateway.text.exact_json import Json

NO_ITEM = -1
_OF_AN_ITEM = tuple(
    f"response.{start}" for start in "output_ content_ refusal reasoning function_ custom_".split()
)


class Positions:
    def __init__(self) -> None:
        self.finished: dict[int, Json] = {}
        """Unscanned."""
        self._known: dict[int | str, int] = {}
        """By the index or the id that the server gave."""
        self._latest = NO_ITEM
        self._numbers = count()

    def of(self, event: Event) -> int:
        """A number of our own, in the order in which the items appear."""
        name = event.get("output_index")
        item = event.get("item")
        if type(name) is not int:
            name = (
                string_at(event, "item_id") or string_at(item, "id") or string_at(item, "call_id")
            )
        if name == "" and not event["type"].startswith(_OF_AN_ITEM):
            return NO_ITEM
        index = self._latest if name == "" else self._known.get(name, NO_ITEM)
        if index == NO_ITEM or (item and self._is_another(index, item)):
            index = self._latest = self._known[name] = next(self._numbers)
        if item:
            self._known[string_at(item, "id")] = index
            if event["type"] == "response.output_item.done":
                self.finished[index] = item
        return index

    def _is_another(self, index: int, item: Json) -> bool:
        earlier = self.finished.get(index)
        call_id = at(item, "call_id")
        return earlier is not None and (not call_id or call_id != at(earlier, "call_id"))
