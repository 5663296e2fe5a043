"""A sensitive stretch of text, and what becomes of stretches that overlap."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import pairwise
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.core.values import Value

OWN_SECRET = "gateway key"
"""The class of the gateway's own keys. No policy can name it, so nothing can restore one."""


class Origin(IntEnum):
    DETECTED = 0
    KNOWN = 1
    FIELD = 2


DETECTED, KNOWN, FIELD = Origin


class Hit(Struct, frozen=True, eq=False, gc=False):
    start: int
    end: int
    cls: str
    origin: Origin
    known: Value | None = None
    field: Any = None
    """Discovery's own note of how a field's value is spelled."""
    certain: bool = True
    """Only a credential that is certain can refuse a prompt."""
    spreads: bool = True
    """Whether what is learned from it is searched for elsewhere."""

    @property
    def span(self) -> tuple[int, int, str]:
        return self.start, self.end, self.cls


def is_secret(hit: Hit) -> bool:
    return hit.cls in ("credential", OWN_SECRET)


def label_of(cls: str) -> str:
    """The class as metrics and messages name it."""
    return "credential" if cls == OWN_SECRET else cls


def merged(hits: list[Hit], ranks: Mapping[str, object]) -> list[Hit]:
    """In order, with hits that overlap made one, so that no fragment of either is left."""

    def precedence(hit: Hit) -> tuple[object, ...]:
        is_field = hit.origin is FIELD
        return hit.cls == OWN_SECRET, is_field, ranks[hit.cls], hit.end - hit.start, hit.origin

    ordered = sorted(hits, key=attrgetter("start"))
    if not [first for first, second in pairwise(ordered) if first.end > second.start]:
        return ordered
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


def _widened(hit: Hit, start: int, end: int) -> Hit:
    is_same = hit.start == start and hit.end == end
    return hit if is_same else replace(hit, start=start, end=end, field=None)
