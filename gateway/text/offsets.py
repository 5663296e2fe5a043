"""Spans, and where they stand: beside one another, once a text is edited, and in its bytes."""

from collections.abc import Iterable, Sequence
from operator import attrgetter, le
from typing import Any, NamedTuple

from gateway.text.spans import Edit


class Span(NamedTuple):
    """`text[start:end]` holds a value of the named class."""

    start: int
    end: int
    cls: str


def is_apart(spans: Sequence[Any]) -> bool:
    """Whether the `end` of each comes no later than the `start` of the next."""
    return all(map(le, map(attrgetter("end"), spans), map(attrgetter("start"), spans[1:])))


def undoing(edits: Iterable[Edit], text: str) -> list[Edit]:
    """The edits that turn `splice(text, edits)` back into `text`."""
    undo = []
    shift = 0
    for start, end, replacement in edits:
        undo.append((start + shift, start + shift + len(replacement), text[start:end]))
        shift += len(replacement) - (end - start)
    return undo


def moved(offset: int, edits: Iterable[Edit]) -> int:
    """Where an offset lies once the edits are made. One inside an edit goes to its end."""
    shift = 0
    for start, end, replacement in edits:
        if offset <= start:
            break
        if offset < end:
            return start + shift + len(replacement)
        shift += len(replacement) - (end - start)
    return offset + shift


def ascii_shadow(text: str) -> bytes:
    """One byte for each character, `?` where it isn't ASCII, so that offsets carry over."""
    return text.encode("ascii", "replace")
