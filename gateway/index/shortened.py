"""Finding the two ends of a value whose middle is left out, as validation errors print it."""

import re
from collections.abc import Iterator
from typing import Any

from gateway.index.directory import Directory
from gateway.index.haystack import WORD_OR_SYMBOL, Haystack
from gateway.work.deadline import checkpoint

LONGEST_HEAD = 80
SHORTEST_HEAD = 4
"""Characters of a shortened value that stand before its dots."""
OPENING = 3
"""The index knows this much of how each key starts."""
_FEW = 24

_THREE_DOTS = re.compile(r"\.\.\.(?:(?<=\w\.\.\.)|(?=[^\s)\].]))")
"""Not the dots of source code, which have no word before them and nothing attached after."""
_ELLIPSIS = re.compile(f"{_THREE_DOTS.pattern}|…")


def before_dots(folded: str, reach: int = LONGEST_HEAD) -> Iterator[tuple[int, int, int]]:
    """For each ellipsis: where a head may start at the earliest, and the ellipsis's two ends."""
    floor = 0
    for dots in (_ELLIPSIS if "…" in folded else _THREE_DOTS).finditer(folded):
        checkpoint()
        yield max(floor, dots.start() - reach), dots.start(), dots.end()
        floor = dots.end()


def shortened_in(
    hay: Haystack, keys: Directory[Any], openings: set[str], longest: int
) -> Iterator[tuple[int, int, str]]:
    """Each shortened value, with the key that it is short for."""
    folded, reach = hay.folded, min(LONGEST_HEAD, longest)
    if len(openings) <= _FEW and not any(o in folded for o in [*openings] if len(o) == OPENING):
        return

    completions: dict[str, tuple[list[str], str]] = {}
    for first, dots, after in before_dots(folded, reach):
        for word in WORD_OR_SYMBOL.finditer(folded, first, max(dots - SHORTEST_HEAD + 1, 0)):
            start = word.start()
            if folded[start : start + OPENING] not in openings:
                continue
            if (begun := folded[start:dots]) not in completions:
                completions[begun] = _completions(begun, keys)
            found, endings = completions[begun]
            if not found or not hay.stands_alone(start, after):
                continue
            tail, index = _longest_ending(endings, folded[after : after + LONGEST_HEAD])
            head = dots - start
            if len(found[index]) > head and head + tail >= (8 if tail >= 3 else 12):
                yield start, after + tail, found[index]
                break


def _completions(head: str, keys: Directory[Any]) -> tuple[list[str], str]:
    """The keys that start with it, and a line with the end of each."""
    found = keys.starting_with(head) if keys.any_starts_with(head) else []
    return found, "".join([key[len(head) :][-LONGEST_HEAD:] + "\n" for key in found])


def may_be_shortened(begun: str, keys: Directory[Any]) -> bool:
    """Whether more text could make `begun` a shortened value."""
    dots = _ELLIPSIS.search(begun, SHORTEST_HEAD)
    if dots is None:
        return False
    return any(begun[dots.end() :] in key for key in keys.starting_with(begun[: dots.start()]))


def _longest_ending(lines: str, after: str) -> tuple[int, int]:
    """How much of the start of `after` ends one of the lines, and which line that is."""
    longest = 0, -1
    for size in range(1, len(after) + 1):
        if after[:size] not in lines:
            break
        if (at := lines.rfind(after[:size] + "\n")) >= 0:
            longest = size, lines.count("\n", 0, at)
    return longest
