"""A text made ready for looking up known values, whatever their letter case or spacing."""

import re
import string
import sys
from collections.abc import Collection, Iterator, KeysView, Sequence
from typing import AnyStr

from gateway.core.values import UNSPACED
from gateway.text.exact_json import utf8
from gateway.work.deadline import checkpoint

WORD_OR_SYMBOL = re.compile(rf"[^\W_{UNSPACED}]+|\S")
"""What a value can start with."""

# `+` is how a query string writes a space.
_ASCII_FOLDING = bytes.maketrans(
    string.ascii_uppercase.encode() + b"\n\r\t+", string.ascii_lowercase.encode() + b"    "
)
_OTHER_FOLDING = tuple(zip("\n\r\t+ς’！（），：；？", "    σ'!(),:;?", strict=True))
_NOT_ALNUM = bytes(code for code in range(256) if not bytes([code]).isalnum())
_FOLDED_WORDS = _ASCII_FOLDING.translate(bytes.maketrans(_NOT_ALNUM, b" " * len(_NOT_ALNUM)))
_INSIDE_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f]){{2}}").match
DOMAIN = re.compile("@[a-z0-9]+")
_NO_LETTER = "[\0-\xbf\u2000-\u2bff\u3000-\u303f]"
_LETTER = f"[^{_NO_LETTER[1:]}"
"""Anything outside ASCII but the common punctuation."""
_OTHER_SCRIPT = re.compile(_LETTER * 2)
_PASSAGE = re.compile(f"{_LETTER * 2}(?:{_NO_LETTER}{{0,64}}+{_LETTER}++)*+")
_NOT_DIGITS = bytes(code for code in range(256) if not bytes([code]).isdigit())
_GAP = "[ ()+./-]"
# Seven digits or more, with at least one gap between them.
GROUPED = "(?:{})(?:{}{{0,2}}[0-9])*".format(
    "|".join(
        f"[0-9]{{{before},}}{_GAP}{{1,2}}[0-9](?:{_GAP}{{0,2}}[0-9]){{{6 - before}}}"
        for before in range(1, 7)
    ),
    _GAP,
).encode()
# With spaces, a longer number is a grouped one.
IN_THOUSANDS = rb"\b[0-9]{1,3}(?:,[0-9]{3})+\b", rb"\b[0-9]{2,3} [0-9]{3}\b"

DOTS_PREFILTER = r"[^\n](?:\.\.\.|…)".encode()
PREFILTERS = (b"[0-9]{7}", GROUPED, b"|".join(IN_THOUSANDS), DOTS_PREFILTER)
"""RE2 patterns. `Haystack.prefilter_bits` has a bit for each that matches, in this order."""
LONG_NUMBER, GROUPED_NUMBER, THOUSANDS, DOTS = 1, 2, 4, 8
ANY_NUMBER = LONG_NUMBER | GROUPED_NUMBER | THOUSANDS

_ASCII = bytes(range(128))
_ALL_PUNCTUATION = re.compile(rb"(?:\xe2\x80.)*+").fullmatch
_SHORT = 200
_SECTION = 4000
_KEPT_AS_WORDS = 1 << 17
"""This much of a text is split only once. Its words take ten times the memory."""
_FEW = 8
"""Searching for this many words one by one is quicker than splitting the text."""
_FEW_PAIRS = 24

Anchors = Collection[str]


def fold(text: str) -> str:
    """The form in which values are compared. It is as long as the text, so offsets carry over."""
    if text.isascii():
        return text.encode().translate(_ASCII_FOLDING).decode()
    if len(text) > _SHORT and _has_only_punctuation(data := utf8(text)):
        return data.translate(_ASCII_FOLDING).decode().replace("’", "'")
    text = text.replace("İ", "i").lower()
    for written, meant in _OTHER_FOLDING:
        text = text.replace(written, meant)
    return text


def _has_only_punctuation(data: bytes) -> bool:
    """Besides ASCII. English often does, and `str.lower` takes three times as long as bytes do."""
    return bool(_ALL_PUNCTUATION(data.translate(None, _ASCII)))


def digits_of(text: str) -> str:
    return text.encode("ascii", "ignore").translate(None, _NOT_DIGITS).decode()


def words_of(text: str) -> list[bytes]:
    """Folded, if the text is that or is ASCII."""
    return text.encode("ascii", "replace").translate(_FOLDED_WORDS).split()


def first_pair(folded: str) -> tuple[int, int] | None:
    """Where two letters outside ASCII stand side by side, and the two as one number."""
    pair = _OTHER_SCRIPT.search(folded)
    return (pair.start(), _as_pairs(pair[0])[0]) if pair else None


def _as_pairs(text: str) -> Sequence[int]:
    """The characters two at a time. Numbers are far quicker to make than strings."""
    even = text[: len(text) // 2 * 2]
    return memoryview(even.encode("utf-32-le", "surrogatepass")).cast("Q")


def _pairs_in(text: str, wanted: KeysView[int]) -> set[int]:
    found: set[int] = set()
    for passage in _PASSAGE.findall(text):
        found.update(wanted & _as_pairs(passage), wanted & _as_pairs(passage[1:]))
    return found


def places_of(part: AnyStr, text: AnyStr, apart: int = 1) -> Iterator[int]:
    position = -apart
    while (position := text.find(part, position + apart)) >= 0:
        yield position


def spaced(folded: str) -> bytes:
    return b" %b " % folded.encode("ascii", "replace").translate(_FOLDED_WORDS)


class Haystack:
    """Each search gives, in order, the places of those anchors that occur, at any size of index."""

    def __init__(self, text: str, prefilter_bits: int, *, for_phrases: bool = False) -> None:
        self.text = text
        self.prefilter_bits = prefilter_bits
        self.folded = fold(text)
        self.for_phrases = for_phrases
        """Only values with a space in them need be found."""
        self.needs_single_spacing = False
        """A value stands here with more white space in it than it was learned with."""
        self._has_wide_spaces: bool | None = None
        self._sections: list[tuple[int, bytes, list[bytes]]] = []

    @property
    def has_wide_spaces(self) -> bool:
        if self._has_wide_spaces is None:
            self._has_wide_spaces = "  " in self.folded
        return self._has_wide_spaces

    def stands_alone(self, start: int, end: int) -> bool:
        """Whether both ends are word boundaries."""
        folded = self.folded
        return not ((start and _INSIDE_WORD(folded, start - 1)) or _INSIDE_WORD(folded, end - 1))

    def words(self, anchors: KeysView[bytes]) -> Iterator[tuple[int, bytes]]:
        if len(anchors) <= _FEW and not any(word.decode() in self.folded for word in [*anchors]):
            return
        for offset, text, kept in self._sections or self._cut_into_sections():
            checkpoint()
            if len(anchors) <= _FEW:
                places = [(at, w) for w in [*anchors] for at in places_of(b" %b " % w, text)]
                yield from ((offset + at, word) for at, word in sorted(places))
                continue
            words, at = kept or text.split(), -1
            if not kept and offset < _KEPT_AS_WORDS:
                kept += words
            for word in filter(anchors.__contains__, words):
                yield offset + (at := text.find(b" %b " % word, at + 1)), word

    def _cut_into_sections(self) -> list[tuple[int, bytes, list[bytes]]]:
        """Short ones, so that the words of one take little memory."""
        text, start = spaced(self.folded), 0
        while (end := text.find(b" ", start + _SECTION)) > 0:
            self._sections.append((start, text[start : end + 1], []))
            start = end
        self._sections.append((start, text[start:], []))
        return self._sections

    def domains(self, anchors: Anchors) -> Iterator[tuple[int, str]]:
        return ((at.start(), at[0]) for at in DOMAIN.finditer(self.folded) if at[0] in anchors)

    def pairs(self, anchors: KeysView[int]) -> Iterator[tuple[int, int]]:
        for offset, section in self._stretches():
            if section.isascii():
                continue
            places = []
            for pair in [*anchors] if len(anchors) <= _FEW_PAIRS else _pairs_in(section, anchors):
                letters = pair.to_bytes(8, sys.byteorder).decode("utf-32-le", "surrogatepass")
                places += [(offset + at, pair) for at in places_of(letters, section)]
            yield from sorted(places)

    def symbols(self, anchors: KeysView[str]) -> Iterator[tuple[int, str]]:
        for offset, section in self._stretches():
            if found := anchors & section:
                yield from (place for place in enumerate(section, offset) if place[1] in found)

    def _stretches(self) -> Iterator[tuple[int, str]]:
        """Each has the first character of the next, so that no pair is cut."""
        for offset in range(0, len(self.folded), _SECTION):
            checkpoint()
            yield offset, self.folded[offset : offset + _SECTION + 1]
