"""Replacing stretches of a text."""

from collections.abc import Iterable

Edit = tuple[int, int, str]
"""Replace `text[start:end]` with the string."""


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order and don't overlap."""
    pieces: list[str] = []
    position = 0
    for start, end, replacement in edits:
        pieces += (text[position:start], replacement)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)
