"""A text made ready for looking up known values, whatever their letter case or spacing."""

import re
import string
from collections.abc import Collection, Iterator
from itertools import accumulate, compress, count
from operator import add

import re2

from gateway.finding.values import UNSPACED
from gateway.text.exact_json import utf8
from gateway.text.spans import ascii_shadow

# `+` is how a query string writes a space.
_ASCII_FOLDING = bytes.maketrans(
    string.ascii_uppercase.encode() + b"\n\r\t+", string.ascii_lowercase.encode() + b"    "
)
_OTHER_FOLDING = tuple(zip("\n\r\t+ς’！（），：；？", "    σ'!(),:;?", strict=True))
_NOT_ALNUM = bytes(code for code in range(256) if not bytes([code]).isalnum())
_ONLY_WORDS = bytes.maketrans(_NOT_ALNUM, b" " * len(_NOT_ALNUM))
_IS_SPACED_LETTER = re.compile(rf"[^\W_{UNSPACED}]|[\u0300-\u036f]").match
_DOMAIN = re.compile("@[a-z0-9]+")
_OTHER_SCRIPT = re.compile(r"[^\x00-\xbf\u2000-\u2bff\u3000-\u303f]{2,}")
_DIGIT_GROUP = re.compile("[0-9]+")
_NUMBERS = re2.compile(rb"[0-9](?:[ ()./-]{0,2}[0-9]){6,}")
_THOUSANDS = re2.compile(rb"\b[0-9]{1,3}(?:,[0-9]{3})+\b")
_FEW = 8
"""Searching for this many words one by one is quicker than splitting the text."""

Anchors = Collection[str]


def fold(text: str) -> str:
    """The form in which values are compared. It is as long as the text, so offsets carry over."""
    if text.isascii():
        return text.encode().translate(_ASCII_FOLDING).decode()
    text = text.replace("İ", "i").lower()
    for written, meant in _OTHER_FOLDING:
        text = text.replace(written, meant)
    return text


def skeleton(folded: str) -> bytes:
    """Only the ASCII letters and digits."""
    return ascii_shadow(folded).translate(None, _NOT_ALNUM)


def fingerprint(text: str) -> bytes:
    """Holds the `needle` of every value that can be found in the text."""
    folded = fold(text)
    return skeleton(folded) if folded.isascii() else skeleton(folded) + utf8(folded)


def needle(key: str) -> bytes:
    pair = None if key.isascii() else first_pair(key)
    return utf8(pair[1]) if pair else skeleton(key)


def words_of(folded: str) -> list[bytes]:
    return _spaced(folded).split()


def first_pair(folded: str) -> tuple[int, str] | None:
    """The first two neighbouring letters outside ASCII, and where they are."""
    run = _OTHER_SCRIPT.search(folded)
    return (run.start(), run[0][:2]) if run else None


def first_domain(folded: str) -> tuple[int, str] | None:
    domain = _DOMAIN.search(folded)
    return (domain.start(), domain[0]) if domain else None


def _spaced(folded: str) -> bytes:
    return b" " + ascii_shadow(folded).translate(_ONLY_WORDS) + b" "


class Haystack:
    """Each search yields the places of those anchors that occur, at any size of index."""

    __slots__ = ("_spaced", "_words", "folded", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)
        self._spaced = b""
        self._words: list[bytes] = []

    def is_boundary(self, position: int) -> bool:
        folded = self.folded
        return not (
            position
            and _IS_SPACED_LETTER(folded, position)
            and _IS_SPACED_LETTER(folded, position - 1)
        )

    def words(self, anchors: dict[bytes, object]) -> Iterator[tuple[int, bytes]]:
        spaced = self._spaced = self._spaced or _spaced(self.folded)
        if len(anchors) <= _FEW:
            present = set(anchors)
        else:
            self._words = self._words or spaced.split()
            present = set(filter(anchors.__contains__, self._words))
        if len(present) > _FEW:
            pieces = spaced[1:].split(b" ")
            starts = map(add, accumulate(map(len, pieces), initial=0), count())
            yield from compress(
                zip(starts, pieces, strict=False), map(present.__contains__, pieces)
            )
            return
        for word in present:
            padded = b" " + word + b" "
            position = spaced.find(padded)
            while position >= 0:
                yield position, word
                position = spaced.find(padded, position + 1)

    def domains(self, anchors: Anchors) -> Iterator[tuple[int, str]]:
        for domain in _DOMAIN.finditer(self.folded):
            if domain[0] in anchors:
                yield domain.start(), domain[0]

    def pairs(self, anchors: Anchors) -> Iterator[tuple[int, str]]:
        folded = self.folded
        pairs = list(map(add, folded, folded[1:]))
        return compress(enumerate(pairs), map(anchors.__contains__, pairs))

    def symbols(self, anchors: Anchors) -> Iterator[tuple[int, str]]:
        return compress(enumerate(self.folded), map(anchors.__contains__, self.folded))

    def numbers(self, lengths: Collection[int]) -> Iterator[tuple[int, int, str]]:
        """The digits of each stretch of whole groups that has one of the lengths."""
        shadow = ascii_shadow(self.folded)
        for run in _NUMBERS.finditer(shadow):
            yield from self._stretches(run.start(), run.end(), lengths)
        if b"," in shadow:
            for run in _THOUSANDS.finditer(shadow):
                yield *run.span(), run.group().replace(b",", b"").decode()

    def _stretches(
        self, start: int, end: int, lengths: Collection[int]
    ) -> Iterator[tuple[int, int, str]]:
        written = self.folded[start:end]
        if written.isdigit():
            yield start, end, written
            return
        groups = list(_DIGIT_GROUP.finditer(self.folded, start, end))
        digits = "".join([group[0] for group in groups])
        counts = list(accumulate([len(group[0]) for group in groups], initial=0))
        ending_at = dict(zip(counts[1:], groups, strict=True))
        for length in lengths:
            for before, first in zip(counts, groups, strict=False):
                if last := ending_at.get(before + length):
                    yield first.start(), last.end(), digits[before : before + length]
