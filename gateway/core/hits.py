"""A sensitive stretch of text, and what becomes of stretches that overlap."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from enum import IntEnum
from operator import itemgetter
from typing import NamedTuple

from gateway.core.values import Value
from gateway.finding.fields import FieldValue
from gateway.text.views import View

OWN_SECRET = "gateway key"
"""The class of the gateway's own keys. No policy can name it, so nothing can restore one."""


class Origin(IntEnum):
    DETECTED = 0
    KNOWN = 1
    FIELD = 2


DETECTED, KNOWN, FIELD = Origin
"""An enum's attributes are slow to read."""
_start_of = itemgetter(0)


class Hit(NamedTuple):
    start: int
    end: int
    cls: str
    origin: Origin
    known: Value | None = None
    field: FieldValue | None = None


def is_secret(hit: Hit) -> bool:
    return hit.cls in ("credential", OWN_SECRET)


def merged(hits: list[Hit], ranks: Mapping[str, object]) -> list[Hit]:
    """In order, with hits that overlap made one, so that no fragment of either is left."""
    ordered, end = sorted(hits, key=_start_of), 0
    for hit in ordered:
        if hit.start < end:
            return _joined(ordered, ranks)
        end = hit.end
    return ordered


def _joined(ordered: list[Hit], ranks: Mapping[str, object]) -> list[Hit]:
    def precedence(hit: Hit) -> tuple[object, ...]:
        is_field = hit.origin is FIELD
        return hit.cls == OWN_SECRET, is_field, ranks[hit.cls], hit.end - hit.start, hit.origin

    best, *rest = ordered
    start, end = best.start, best.end
    whole = []
    for hit in rest:
        if hit.start >= end:
            whole.append(_widened(best, start, end))
            best, start = hit, hit.start
        elif precedence(hit) > precedence(best):
            best = hit
        end = max(end, hit.end)
    return [*whole, _widened(best, start, end)]


def unviewed(view: View, hits: list[Hit]) -> list[Hit]:
    """From hits in a view to hits in its text."""
    return [Hit(*view.raw_span(hit.start, hit.end), hit.cls, hit.origin, hit.known) for hit in hits]


def around(hit: Hit, text: str, kept: list[tuple[int, int]], ends: list[int]) -> Iterator[Hit]:
    """What is left of a hit outside the `kept` spans, which are in order and end at `ends`."""
    index = bisect_right(ends, hit.start)
    if index == len(kept) or kept[index][0] >= hit.end:
        yield hit
        return
    if hit.known and hit.start <= kept[index][0] and kept[index][1] <= hit.end:
        yield hit  # a value that happens to hold something like a stand-in
        return
    start = hit.start
    while start < hit.end:
        end, resume = kept[index] if index < len(kept) else (hit.end, hit.end)
        piece = text[start : min(end, hit.end)]
        if any(map(str.isalnum, piece)):
            first = start + len(piece) - len(piece.lstrip())
            yield hit._replace(start=first, end=start + len(piece.rstrip()), field=None)
        start, index = resume, index + 1


def _widened(hit: Hit, start: int, end: int) -> Hit:
    return hit if hit[:2] == (start, end) else Hit(start, end, hit.cls, hit.origin, hit.known)
