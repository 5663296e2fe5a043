"""What a text says once its escapes are undone, with the way back to where each part stood."""

import html
import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from urllib.parse import unquote

_INVISIBLE = (
    "\xad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e007f"
)
_DASHES = "\u2010-\u2013\u2212"
_SPACES = "\xa0\u2002-\u200a\u202f\u3000"
# Without the punctuation of ordinary Chinese, which would give every such text a second view.
_FULL_WIDTH = "\uff02-\uff07\uff0a\uff0b\uff0d-\uff19\uff1c-\uff1e\uff20-\uff5e"
_HEX = "[0-9a-fA-F]"
_COLOUR = r"\[[0-9;]{0,40}+[mK]"
"""What follows the escape character where a terminal's output is coloured."""
_PERCENT = "%(?:25){0,3}"
_NEXT_BYTE = rf"(?:\\++x[89ab]{_HEX})"
_UTF8_BYTES = rf"x[cd]{_HEX}{_NEXT_BYTE}|xe{_HEX}{_NEXT_BYTE}{{2}}|xf[0-4]{_NEXT_BYTE}{{3}}"
_CONTINUATION = f"(?:{_PERCENT}[89abAB]{_HEX})"

# Every branch starts from one character set, which lets `re` skip to the next candidate.
# A run of backslashes counts as one, so that one pass undoes any depth of nesting.
_PIECE = re.compile(
    rf"([\\%&\x1b{_INVISIBLE}{_DASHES}{_SPACES}{_FULL_WIDTH}](?:(?<=\x1b){_COLOUR}|"
    rf"(?<=\\)\\*+(?:(?:u001[bB]|x1[bB]|033){_COLOUR}"
    rf"|u[dD][89abAB]{_HEX}{{2}}\\++u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}"
    rf"|{_UTF8_BYTES}|x{_HEX}{{2}}|U000{_HEX}{{5}}|[nrt]|[\s!-$'-/:-@\[\]-`{{-~]|)"
    rf"|(?<=%)(?:25){{0,3}}(?:[0-7]{_HEX}|[cdCD]{_HEX}{_CONTINUATION}"
    rf"|[eE]{_HEX}{_CONTINUATION}{{2}}|[fF][0-4]{_CONTINUATION}{{3}})"
    rf"|(?<=&)(?:amp;){{0,3}}(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|[A-Za-z]{{2,10}});"
    r"|(?<![\\%&\x1b])))"
)
_IS_INVISIBLE = re.compile(f"[{_INVISIBLE}]").match
_IS_DASH = re.compile(f"[{_DASHES}]").match
_IS_WIDE = re.compile(f"[{_SPACES}{_FULL_WIDTH}]").match
_COLOURS = re.compile(f"(\x1b{_COLOUR})")
_ENDS_IN_COLOUR = re.compile(rf"{_COLOUR}\Z").search
_INSIDE_WORD = re.compile(r"(?<=\w)\w", re.ASCII).match
_SPACE_RUN = re.compile(r"([ \t\r\n]{2,})")
_FIRST_UNSPACED = "\u2e80"
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class View:
    """A text with backslash, percent and HTML escapes, odd widths and invisibles undone."""

    __slots__ = ("_offsets", "_pieces", "_raw_offsets", "_raw_pieces", "text")

    def __init__(self, raw_pieces: list[str], meaning: Callable[[str], str]) -> None:
        """`raw_pieces` alternates between plain stretches and single escapes."""
        self._raw_pieces = raw_pieces
        self._pieces = raw_pieces.copy()
        self._pieces[1::2] = map(meaning, raw_pieces[1::2])
        self._offsets: list[int] = []
        self._raw_offsets: list[int] = []
        self.text = "".join(self._pieces)

    @property
    def moves_a_boundary(self) -> bool:
        """Whether an escape stands for a letter or for nothing, and so joins the words round it."""
        meanings = map(_meaning, set(self._raw_pieces[1::2]))
        return any(not meant or (meant.isalnum() and meant < _FIRST_UNSPACED) for meant in meanings)

    @property
    def has_web_escapes(self) -> bool:
        return any(escape[0] in "%&" for escape in set(self._raw_pieces[1::2]))

    def colours_inside_words(self) -> set[int]:
        """The raw offset of each colour code that has a letter or a digit on both sides."""
        if "" not in self._pieces[1::2]:
            return set()
        offsets, raw_offsets = self._measured()
        return {
            raw_offsets[index]
            for index in range(1, len(self._pieces), 2)
            if _INSIDE_WORD(self.text, offsets[index]) and _ENDS_IN_COLOUR(self._raw_pieces[index])
        }

    def raw_span(self, start: int, end: int) -> tuple[int, int]:
        offsets, raw_offsets = self._measured()
        last = max(bisect_left(offsets, end) - 1, 0)
        raw_end = raw_offsets[last + 1] if last % 2 else raw_offsets[last] + end - offsets[last]
        return self.raw_offset(start), raw_end

    def raw_offset(self, offset: int) -> int:
        return _across(offset, *self._measured())

    def offset_of(self, raw_offset: int) -> int:
        return _across(raw_offset, *reversed(self._measured()))

    def _measured(self) -> tuple[list[int], list[int]]:
        if not self._offsets:
            self._raw_offsets = list(accumulate(map(len, self._raw_pieces), initial=0))
            self._offsets = list(accumulate(map(len, self._pieces), initial=0))
        return self._offsets, self._raw_offsets


def decoded(text: str) -> View | None:
    """The view of a text, or None if it reads just as it is written."""
    if text.isascii() and not ("\\" in text or "%" in text or "&" in text or "\x1b" in text):
        return None
    pieces = _PIECE.split(text)
    return View(pieces, _meaning) if len(pieces) > 1 else None


def single_spaced(text: str) -> View | None:
    """With each run of white space as one space, or None if it has no longer runs."""
    pieces = _SPACE_RUN.split(text)
    return View(pieces, lambda _: " ") if len(pieces) > 1 else None


def uncoloured(text: str) -> View | None:
    """Without a terminal's colours, or None if it has none."""
    pieces = _COLOURS.split(text) if "\x1b" in text else []
    return View(pieces, lambda _: "") if len(pieces) > 1 else None


def _across(offset: int, sources: list[int], targets: list[int]) -> int:
    piece = bisect_right(sources, offset) - 1
    return targets[piece] + (0 if piece % 2 else offset - sources[piece])


@lru_cache(maxsize=16384)
def _meaning(piece: str) -> str:
    meant = _unescaped(piece)
    if _IS_INVISIBLE(meant):
        return ""
    if _IS_DASH(meant):
        return "-"
    return unicodedata.normalize("NFKC", meant) if _IS_WIDE(meant) else meant


def _unescaped(piece: str) -> str:
    if _ENDS_IN_COLOUR(piece):
        return ""
    if piece[0] == "%":
        return unquote(re.sub(f"{_PERCENT}(?={_HEX}{{2}})", "%", piece))
    if piece[0] == "&":
        return html.unescape(re.sub(r"&(?:amp;)+(?=.)", "&", piece))
    if piece[0] != "\\":
        return piece
    escape = piece.lstrip("\\")
    if len(escape) <= 1:
        return _CONTROLS.get(escape, escape) or "\\"
    if escape[0] == "u":
        return str(json.loads('"' + re.sub(r"\\+", r"\\", piece) + '"'))
    if "\\" in escape:  # one character, as Python prints its bytes
        return bytes.fromhex(re.sub(r"[\\x]", "", escape)).decode("utf-8", "replace")
    return chr(int(escape[1:], 16))
