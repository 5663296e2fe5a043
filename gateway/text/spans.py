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
