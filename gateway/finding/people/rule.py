"""A way of finding something: RE2 points at the few places worth a look, and Python judges them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from propcache.api import cached_property

from gateway.finding.people.tables import is_unspaced
from gateway.text.automata import Search
from gateway.text.offsets import Span
from gateway.work.deadline import checkpoint

# Pieces of patterns for UTF-8 bytes. Some take in more than they say, which Python then rules out.
CAPITAL = r"(?:[A-Z]|\xc3[\x80-\x9e]|[\xc4\xc5\xc8\xce][\x80-\xbf]|\xd0[\x80-\xaf])"
SMALL = r"(?:[a-z]|[\xc3-\xc8\xce-\xd2][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf])"
IDEOGRAPH = r"(?:[\xe3-\xe9][\x80-\xbf][\x80-\xbf])"
LETTER = rf"(?:[A-Z]|{SMALL}|{IDEOGRAPH})"

_BLOCK, _OVERLAP = 8192, 256
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass
class Rule:
    cls: str
    pattern: str
    read: Callable[[str, int, int], Iterable[Span]]
    """From a text and the extent of a match to the values there."""
    by_form: bool = False
    """Whether nothing but its form says that the value is somebody's."""

    @cached_property
    def _search(self) -> Search:
        return Search(self.pattern.encode(), megabytes=32)

    def find(self, text: str, block: "Block") -> Iterator[Span]:
        for start, end in block.extents(self._search):
            checkpoint()
            if _starts_word(text, start):
                yield from self.read(text, start, end)


class Block(NamedTuple):
    """A stretch of a text as UTF-8. Searching by blocks bounds how far RE2 reads for one match."""

    data: bytes
    offset: int
    is_ascii: bool

    @classmethod
    def of(cls, text: str, offset: int = 0) -> "Block":
        return cls(text.encode("utf-8", "surrogatepass"), offset, text.isascii())

    def extents(self, search: Search) -> Iterator[tuple[int, int]]:
        """Where a pattern matches, counted in the characters of the whole text."""
        data, count, is_ascii = self
        done = 0
        for start, end in search.all(data):
            if is_ascii:
                yield count + start, count + end
            else:
                first = count + _characters(data[done:start])
                done, count = end, first + _characters(data[start:end])
                yield first, count


def blocks(text: str) -> list[Block]:
    """They overlap, so that any cue and the start of its value are together in one."""
    if len(text) <= _BLOCK + _OVERLAP:
        return [Block.of(text)]
    found = []
    for cut in range(0, len(text) - _OVERLAP, _BLOCK):
        space = text.rfind(" ", max(0, cut - 60), cut)
        start = cut if space < 0 else space
        end = cut + _BLOCK + _OVERLAP
        found.append(Block.of(text[start : max(end, text.find(" ", end, end + 60))], start))
    return found


def _starts_word(text: str, start: int) -> bool:
    if not (start and text[start - 1].isalnum() and text[start].isalnum()):
        return True
    return bool(is_unspaced(text, start) or is_unspaced(text, start - 1))


def _characters(data: bytes) -> int:
    return len(data.translate(None, _CONTINUATION_BYTES))
