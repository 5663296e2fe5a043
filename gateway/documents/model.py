"""What the readers of all formats hand back."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from gateway.text.spans import Edit

MOST_CHARACTERS = 32 << 20
MOST_UNPACKED_BYTES = 256 << 20
MOST_PIXELS = 50_000_000
MOST_INNER_FILES = 200

Edits = list[Edit]
"""For one text: where each value starts and ends, and its stand-in."""


class Unreadable(Exception):
    """The message ends a sentence about the file, and quotes nothing of it."""


class Unread(NamedTuple):
    """A file, or a part of one, that nobody has looked into."""

    kind: Literal["media", "document"]
    reason: str
    is_spare: bool = False
    """The file says the same without it, and lacks it once it is rebuilt."""


class Reading(Struct):
    texts: list[str] = field(default_factory=list)
    wording: list[str] = field(default_factory=list)
    """Those of `texts` that are its pages, paragraphs and tables."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The pictures and other files inside."""
    spare: set[str] = field(default_factory=set)
    """Those of `files` that are left out when the file is rebuilt."""
    unread: list[Unread] = field(default_factory=list)
    has_residue: bool = False
    """It has bytes that no reader shows, so it is rebuilt even if no text changes."""
    layout: Any = None
    """What the format's writer needs to know of this reading."""


class Cover(NamedTuple):
    """A stand-in that was painted over a value, and the middle of its box in pixels."""

    stand_in: str
    x: int
    y: int


class Rebuilt(Struct):
    data: bytes
    pages: list[str] = field(default_factory=list)
    """The protected text of each page, if that is all that `data` holds."""
    covers: list[Cover] = field(default_factory=list)
    text: str = ""
    """What a picture now says."""
