"""Moving hits from a view to its text, and settling those that lie in something else."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, pairwise
from operator import attrgetter

from msgspec.structs import replace

from gateway.core.hits import FIELD, OWN_SECRET, Hit
from gateway.core.values import TO_SEARCH
from gateway.text.views import View

_BETWEEN_CELLS = re.compile(r"((?<! ) *+(?:\t|(?<!\\)\\++t)(?:[ \t]|\\++t)*+)")
_BREAKS_LINE = re.compile(r"[\n\r]|\\[nr]").search


def unviewed(view: View, hits: list[Hit]) -> list[Hit]:
    """From hits in a view to hits in its text."""
    spans = (view.raw_span(hit.start, hit.end) for hit in hits)
    return [replace(h, start=start, end=end) for h, (start, end) in zip(hits, spans, strict=True)]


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
            yield replace(hit, start=first, end=start + len(piece.rstrip()), field=None)
        start, index = resume, index + 1


def in_cells(text: str, hits: list[Hit]) -> list[Hit]:
    """A tab counts as a known value's space. It also parts cells, so each piece gets a hit."""
    if "\t" not in text and "\\t" not in text:
        return hits
    return [piece for hit in hits for piece in (_cells_of(hit, text) if hit.known else (hit,))]


def _cells_of(hit: Hit, text: str) -> Iterator[Hit]:
    assert hit.known
    pieces = _BETWEEN_CELLS.split(written := text[hit.start : hit.end])
    is_own = len(pieces) == 1 or _BETWEEN_CELLS.search(hit.known.text(TO_SEARCH))
    if is_own or _BREAKS_LINE(written):  # after a line break, it is an indent
        yield hit
        return
    ends = accumulate(map(len, pieces), initial=hit.start)
    for start, end in list(pairwise(ends))[::2]:
        if start < end:
            yield replace(hit, start=start, end=end, field=None)


def outside(
    hits: list[Hit], learned: Collection[Hit], takes_over: Callable[[str, str], bool]
) -> list[Hit]:
    """The hits, less those that lie within a learned value and would not change its stand-in."""
    ordered = sorted(learned, key=attrgetter("start"))
    starts = [hit.start for hit in ordered]

    def is_left_to_another(hit: Hit) -> bool:
        place = bisect_right(starts, hit.start)
        if not place or (outer := ordered[place - 1]).end < hit.end:
            return False
        return (
            hit.cls != OWN_SECRET if outer.origin is FIELD else not takes_over(hit.cls, outer.cls)
        )

    return [hit for hit in hits if not is_left_to_another(hit)]
