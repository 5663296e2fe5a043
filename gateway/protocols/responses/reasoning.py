"""Leaving out encrypted or signed reasoning in a way that the provider accepts.

It rejects an item that has an id but has lost the reasoning before it, so that id goes too.
"""

from collections.abc import Callable

from gateway.core.interfaces import Session
from gateway.core.memos import Memo
from gateway.core.shapes import at
from gateway.outbound.members import string_at
from gateway.protocols.responses.items import SEALS, is_reasoning, is_reference
from gateway.text.exact_json import Json

_AFTER_WITHHELD = Memo[Json]("after withheld")
_ANY = ""
"""In place of an item's id: some reasoning was withheld in this session."""


def note_withheld(
    session: Session, written: list[Json], is_withheld: Callable[[Json], bool]
) -> None:
    """The client will replay the items that such reasoning led to, with nothing ahead of them."""
    lost = ""
    for item in written:
        if is_reasoning(item):
            lost = string_at(item, "id") if is_withheld(item) else ""
        elif at(item, "role") == "user":
            lost = ""
        elif lost:
            _AFTER_WITHHELD.remember(session, _ANY, content=True)
            _AFTER_WITHHELD.remember(session, string_at(item, "id") or _ANY, content=lost)


def acceptable(session: Session, given: list[Json], kept: list[Json]) -> list[Json]:
    """`kept` is `given`, protected. It is returned itself if nothing has lost its reasoning."""
    if len(kept) < len(given):
        kept = _past_left_out(given, kept)
    return _past_withheld(session, kept) if _AFTER_WITHHELD.recall(session, _ANY) else kept


def _past_left_out(given: list[Json], kept: list[Json]) -> list[Json]:
    items: list[Json] = []
    remaining, is_orphan = kept[::-1], False
    for original in given:
        if is_reasoning(original):
            is_orphan = not remaining or _seal_of(remaining[-1]) != _seal_of(original)
            items += [] if is_orphan else [remaining.pop()]
        else:
            item = remaining.pop()
            is_orphan = is_orphan and at(item, "role") != "user"
            items += _untied(item) if is_orphan else [item]
    return items


def _past_withheld(session: Session, kept: list[Json]) -> list[Json]:
    items: list[Json] = []
    present: set[str] = set()
    for item in kept:
        item_id = string_at(item, "id")
        present.add(item_id)
        lost = item_id and _AFTER_WITHHELD.recall(session, item_id)
        if not lost or lost in present:
            items.append(item)
        elif is_reference(item):  # the provider stores this item, and so its reasoning too
            items += ({"type": "item_reference", "id": lost}, item)
            present.add(lost)
        else:
            items += _untied(item)
    return items


def _untied(item: Json) -> list[Json]:
    is_call = string_at(item, "type").endswith("_call")
    if not is_call and at(item, "role") != "assistant":
        return [item]
    if is_call and "call_id" not in item:
        return []  # a call that the provider ran is nothing without its id
    return [{key: value for key, value in item.items() if key != "id"}]


def _seal_of(item: Json) -> list[Json]:
    return [at(item, key) for key in ("type", "id", *SEALS)]
