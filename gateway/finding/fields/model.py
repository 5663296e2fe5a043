"""What the readers of every notation share."""

import re
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

Path = tuple[str, ...]

MAX_PATH = 64
"""Only the innermost keys of a path are kept, so that deep nesting costs linear time."""

MAX_LAYERS = 12
"""How many strings within strings are opened. The last has 2,047 backslashes to a quote."""

STAND_IN = (
    r"\[\[p:\w+:\w+\]\]"
    r"""|\[(?!(?:[-+\d.eE]+|true|True|false|False|null|None)\s*+\])[^\s\[\]{}()<>,"'@\\]"""
    r"""(?:[^\[\]{}(),"'@\\\n]|(?<=\w)'(?=\w)){0,80}\]"""
)
"""A token or a hint. Unquoted, either looks like a list."""

REMARK = r"(?: \(| ?（)[^()（）\n]{1,30}+[)）]"
"""After a label or a heading, as in `Salary (USD)`."""

LINE_PREFIXES = (
    r"[\w./\\-]{0,200}?[A-Za-z][:-]\d{1,7}[:-]",
    r"[\w./\\-]{1,200}\.[a-z]{1,5}:(?=\S|\s\s)",
    r" {0,8}\d{1,7}(?:[:\t→-]| ?[|│])",
)
"""What grep or a file viewer puts in front of a line."""

DIFF_MARK = r"\+(?=[^\d])|-(?=[^\s\d.]|\s\s|\s-\s)"

_MARGINS = [re.compile(f"(?:{prefix})?") for prefix in LINE_PREFIXES]
_NO_MARGIN = re.compile("\ufeff?")
_DIFF_MARKS = re.compile(r"[-+ ]?")
_HUNK = re.compile(r"@@[^\n]*+\n(?:[-+ ][^\n]*+\n)*+\Z")
_DATA = re.compile(rf"[\d@]|\*\*\*|{STAND_IN}")


class FieldValue(Struct, frozen=True, order=True, gc=False):
    """`text[start:end]` spells `value`, inside its quotes if it has any.

    A `literal` is a bare number or boolean, and `value` is then its JSON. Its stand-in needs
    `quote` on both sides for the text to stay valid.
    """

    start: int
    end: int
    cls: str
    value: str
    literal: bool
    quote: str


START, END = attrgetter("start"), attrgetter("end")


Leaf = tuple[Path, FieldValue]
"""A value with no class yet, and the keys that lead to it."""


class Reading(NamedTuple):
    """The leaves under one key, and where the text that holds them ends."""

    leaves: list[Leaf]
    end: int


def leaf(start: int, end: int, value: str, path: Path = ()) -> list[Leaf]:
    """One textual leaf, or none if it is empty."""
    return [(path, FieldValue(start, end, "", value, False, ""))] if value else []


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The same stretch without the white space around it."""
    rest = text[start:end].lstrip()
    start = end - len(rest)
    return start, start + len(rest.rstrip())


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def extended(path: Path, key: str | None) -> Path:
    return path if key is None else (*path[1 - MAX_PATH :], key)


def margin_like(text: str, line_start: int) -> re.Pattern[str]:
    """The kind of prefix that a line has. Its neighbours are read with the same kind only."""
    for margin in _MARGINS:
        if skip(margin, text, line_start) > line_start:
            return margin
    return _NO_MARGIN


def table_margin(text: str, line_start: int) -> re.Pattern[str]:
    """The same for a table, whose rows may also be the lines of a diff."""
    if text.startswith("+", line_start) or _HUNK.search(
        text, max(0, line_start - 2000), line_start
    ):
        return _DIFF_MARKS
    return margin_like(text, line_start)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def looks_like_data(spelled: str) -> bool:
    """Whether this can hardly be a label or a word of a sentence."""
    return _DATA.search(spelled) is not None
