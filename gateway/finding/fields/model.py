"""What the readers of every notation share."""

from typing import NamedTuple

Path = tuple[str, ...]

MAX_PATH = 64
"""Only the innermost keys of a path are kept, so that deep nesting costs linear time."""

MAX_LAYERS = 12
"""How many strings within strings are opened. The last has 2,047 backslashes to a quote."""

STAND_IN = (
    r"\[\[p:\w+:\w+\]\]"
    r"""|\[(?!(?:[-+\d.eE]+|true|True|false|False|null|None)\])[^\s\[\]{}()<>,"'@\\]"""
    r"""(?:[^\[\]{}(),"'@\\\n]|(?<=\w)'(?=\w)){0,80}\]"""
)
"""A token or a hint. Unquoted, either looks like a list."""

LINE_PREFIX = (
    r"(?:[\w./\\-]{1,200}?[:-]\d+[:-]|[\w./\\-]{1,200}\.[a-z]{1,5}:(?=[^\r\n])"
    r"| {0,8}\d{1,7}(?::(?!\d)|[\t→]| ?[|│]|-(?!\d))|\+|-(?=[^\s\d.]|\s\s)|>|\ufeff)"
)
"""What grep, diff, a file viewer or a quoted mail puts in front of a line."""


class FieldValue(NamedTuple):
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
