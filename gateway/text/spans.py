"""Stretches of text, and replacing them."""

from collections.abc import Iterable
from typing import NamedTuple

Edit = tuple[int, int, str]
"""Replace `text[start:end]` with the string."""


class Span(NamedTuple):
    """`text[start:end]` holds a value of the named class."""

    start: int
    end: int
    cls: str


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order and don't overlap."""
    pieces: list[str] = []
    position = 0
    for start, end, replacement in edits:
        pieces += (text[position:start], replacement)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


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
