"""A text made ready for looking up known values, whatever their letter case or spacing."""

import re
import string
from collections.abc import Collection, Iterator, KeysView, Sequence
from itertools import accumulate, compress, count

from gateway.core.values import UNSPACED
from gateway.text.automata import Search
from gateway.text.spans import ascii_shadow

# `+` is how a query string writes a space.
_ASCII_FOLDING = bytes.maketrans(
    string.ascii_uppercase.encode() + b"\n\r\t+", string.ascii_lowercase.encode() + b"    "
)
_OTHER_FOLDING = tuple(zip("\n\r\t+ς’！（），：；？", "    σ'!(),:;?", strict=True))
_NOT_ALNUM = bytes(code for code in range(256) if not bytes([code]).isalnum())
_FOLDED_WORDS = _ASCII_FOLDING.translate(bytes.maketrans(_NOT_ALNUM, b" " * len(_NOT_ALNUM)))
_INSIDE_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f]){{2}}").match
_DOMAIN = re.compile("@[a-z0-9]+")
_LETTER = "[\xc0-\u1fff\u2c00-\u2fff\u3040-\U0010ffff]"
"""Anything outside ASCII but the common punctuation."""
_OTHER_SCRIPT = re.compile(_LETTER * 2)
_PASSAGE = re.compile(f"{_LETTER * 2}(?:[^{_LETTER[1:]}{{0,64}}+{_LETTER}++)*+")
_ONLY_DIGITS = bytes(code if bytes([code]).isdigit() else 32 for code in range(256))
_NOT_DIGITS = bytes(code for code in range(256) if not bytes([code]).isdigit())
_GAP = "[ ()+./-]"
# Seven digits or more, with at least one gap between them.
_GROUPED = "(?:{})(?:{}{{0,2}}[0-9])*".format(
    "|".join(
        f"[0-9]{{{before},}}{_GAP}{{1,2}}[0-9](?:{_GAP}{{0,2}}[0-9]){{{6 - before}}}"
        for before in range(1, 7)
    ),
    _GAP,
).encode()
# With spaces, a longer number is a grouped one.
_IN_THOUSANDS = rb"\b[0-9]{1,3}(?:,[0-9]{3})+\b", rb"\b[0-9]{2,3} [0-9]{3}\b"
_find_grouped = Search(_GROUPED).all
_find_in_thousands = [Search(pattern).all for pattern in _IN_THOUSANDS]

DOTS_SIGN = r"[^\n](?:\.\.\.|…)".encode()
SIGNS = (b"[0-9]{7}", _GROUPED, b"|".join(_IN_THOUSANDS), DOTS_SIGN)
"""RE2 patterns. `Haystack.signs` has a bit for each that matches, in this order."""
LONG_NUMBER, GROUPED_NUMBER, THOUSANDS, DOTS = 1, 2, 4, 8
ANY_NUMBER = LONG_NUMBER | GROUPED_NUMBER | THOUSANDS

_LONG = 2000
_SECTION = 4000
_KEPT_AS_WORDS = 1 << 17
"""This much of a text is split only once. Its words take ten times the memory."""
_FEW = 8
"""Searching for this many words one by one is quicker than splitting the text."""

Anchors = Collection[str]
Number = tuple[int, int, bytes]


def fold(text: str) -> str:
    """The form in which values are compared. It is as long as the text, so offsets carry over."""
    if text.isascii():
        return text.encode().translate(_ASCII_FOLDING).decode()
    text = text.replace("İ", "i").lower()
    for written, meant in _OTHER_FOLDING:
        text = text.replace(written, meant)
    return text


def digits_of(text: str) -> str:
    return text.encode("ascii", "ignore").translate(None, _NOT_DIGITS).decode()


def words_of(text: str) -> list[bytes]:
    """Folded, if the text is that or is ASCII."""
    return text.encode("ascii", "replace").translate(_FOLDED_WORDS).split()


def pairs_of(folded: str) -> list[tuple[int, int]]:
    """Where two letters outside ASCII stand side by side, and the two as one number."""
    return [(pair.start(), _as_pairs(pair[0])[0]) for pair in _OTHER_SCRIPT.finditer(folded)]


def _as_pairs(text: str) -> Sequence[int]:
    """The characters two at a time. Numbers are far quicker to make than strings."""
    even = text[: len(text) // 2 * 2]
    return memoryview(even.encode("utf-32-le", "surrogatepass")).cast("Q")


def first_domain(folded: str) -> tuple[int, str] | None:
    domain = _DOMAIN.search(folded)
    return (domain.start(), domain[0]) if domain else None


def spaced(folded: str) -> bytes:
    return b" %b " % folded.encode("ascii", "replace").translate(_FOLDED_WORDS)


class Haystack:
    """Each search gives the places of those anchors that occur, at any size of index."""

    __slots__ = ("_sections", "folded", "needs_single_spacing", "signs", "text")

    def __init__(self, text: str, signs: int) -> None:
        self.text = text
        self.signs = signs
        self.folded = fold(text)
        self.needs_single_spacing = False
        """A value stands here with more white space in it than it was learned with."""
        self._sections: list[tuple[int, bytes, list[bytes]]] = []

    def stands_alone(self, start: int, end: int) -> bool:
        """Whether both ends are word boundaries."""
        folded = self.folded
        return not ((start and _INSIDE_WORD(folded, start - 1)) or _INSIDE_WORD(folded, end - 1))

    def words(self, anchors: KeysView[bytes]) -> list[tuple[int, bytes]]:
        places, is_many = [], len(anchors) > _FEW
        for offset, text, kept in self._sections or self._cut_into_sections():
            words = kept or (text.split() if is_many else [])
            if not kept and offset < _KEPT_AS_WORDS:
                kept += words
            for word in anchors & words if is_many else [*anchors]:
                padded = b" %b " % word
                position = text.find(padded)
                while position >= 0:
                    places.append((offset + position, word))
                    position = text.find(padded, position + 1)
        return places

    def _cut_into_sections(self) -> list[tuple[int, bytes, list[bytes]]]:
        """Short ones, so that finding each word that a section has stays linear."""
        text, start = spaced(self.folded), 0
        while (end := text.find(b" ", start + _SECTION)) > 0:
            self._sections.append((start, text[start : end + 1], []))
            start = end
        self._sections.append((start, text[start:], []))
        return self._sections

    def domains(self, anchors: Anchors) -> list[tuple[int, str]]:
        return [(at.start(), at[0]) for at in _DOMAIN.finditer(self.folded) if at[0] in anchors]

    def pairs(self, anchors: Collection[int]) -> Iterator[tuple[int, int]]:
        for passage in _PASSAGE.finditer(self.folded):
            for shift in (0, 1):
                pairs = _as_pairs(passage[0][shift:])
                for index in compress(count(), map(anchors.__contains__, pairs)):
                    yield passage.start() + shift + 2 * index, pairs[index]

    def symbols(self, anchors: Anchors) -> Iterator[tuple[int, str]]:
        return compress(enumerate(self.folded), map(anchors.__contains__, self.folded))

    def numbers(self, wanted: KeysView[bytes], lengths: Collection[int]) -> list[Number]:
        """Each stretch of whole groups of digits that spells one of the wanted numbers."""
        shadow = ascii_shadow(self.folded)
        found: list[Number] = []
        if self.signs & LONG_NUMBER:
            for start, digits in self.words(wanted):
                found.append((start, start + len(digits), digits))
        if self.signs & GROUPED_NUMBER and (
            len(shadow) < _LONG or _may_spell(shadow, wanted, lengths)
        ):
            for start, end in _find_grouped(shadow):
                found += _stretches(shadow[start:end], start, wanted, lengths)
        for find in _find_in_thousands if self.signs & THOUSANDS else ():
            for start, end in find(shadow):
                if (digits := shadow[start:end].translate(None, b", ")) in wanted:
                    found.append((start, end, digits))
        return found


def _may_spell(shadow: bytes, wanted: KeysView[bytes], lengths: Collection[int]) -> bool:
    """Rules out a table full of dates and amounts without visiting each of them."""
    runs = set(shadow.translate(_ONLY_DIGITS, b" ()+./-").split())
    return any(
        not wanted.isdisjoint(
            run[start : start + length]
            for run in runs
            if len(run) >= length
            for start in range(len(run) - length + 1)
        )
        for length in lengths
    )


def _stretches(
    run: bytes, offset: int, wanted: Collection[bytes], lengths: Collection[int]
) -> list[Number]:
    run = run.translate(_ONLY_DIGITS)
    digits = run.replace(b" ", b"")
    if len(digits) <= min(lengths, default=len(digits)):  # no part of it is long enough
        is_wanted = len(digits) in lengths and digits in wanted
        return [(offset, offset + len(run), digits)] if is_wanted else []
    counts = set(accumulate(map(len, run.split()), initial=0))
    found = [
        (first, first + length)
        for length in lengths
        for first in counts
        if first + length in counts and digits[first : first + length] in wanted
    ]
    places = list(compress(count(offset), map((32).__ne__, run))) if found else []
    return [(places[first], places[end - 1] + 1, digits[first:end]) for first, end in found]
