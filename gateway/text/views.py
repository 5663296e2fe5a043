"""What a text says once its escapes are undone, with the way back to where each part stood."""

import html
import json
import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from urllib.parse import unquote

from gateway.text.spans import splice
from gateway.work.deadline import checkpoint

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
_AFTER_FIRST = (
    rf"(?:(?<=\x1b){_COLOUR}|"
    rf"(?<=\\)\\*+(?:(?:u001[bB]|x1[bB]|033){_COLOUR}"
    rf"|u[dD][89abAB]{_HEX}{{2}}\\++u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}"
    rf"|{_UTF8_BYTES}|x{_HEX}{{2}}|U000{_HEX}{{5}}|[nrt]|[\s!-$'-/:-@\[\]-`{{-~]|)"
    rf"|(?<=%)(?:25){{0,3}}(?:[0-7]{_HEX}|[cdCD]{_HEX}{_CONTINUATION}"
    rf"|[eE]{_HEX}{_CONTINUATION}{{2}}|[fF][0-4]{_CONTINUATION}{{3}})"
    rf"|(?<=&)(?:amp;){{0,3}}(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|[A-Za-z]{{2,10}});"
    r"|(?<![\\%&\x1b]))"
)
_ODD = f"{_INVISIBLE}{_DASHES}{_SPACES}{_FULL_WIDTH}"
_FIRSTS = "\\%&\x1b"
_HAS_ODD = re.compile(f"[{_ODD}]").search
# Before this, a text can be cut without cutting an escape or a run of white space.
_CUT = re.compile(
    r"(?<!\\)(?:(?<!\s)\s|[^\s0-9A-Za-z\\%#;\[]|%(?!(?:25)*+[89abAB])|\\++(?!x[89ab]|u[dD][c-fC-F]))"
)
SECTION = 1 << 15
_ASCII = bytes(range(128))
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

    __slots__ = ("_escapes", "_offsets", "_raw", "_raw_offsets", "text")

    def __init__(
        self, raw: str, sections: Iterable[list[str]], meaning: Callable[[str], str]
    ) -> None:
        """Each section alternates between plain stretches and single escapes."""
        self._raw = raw
        self._escapes: set[str] = set()
        # Where each piece starts. The odd ones are the escapes.
        self._offsets, self._raw_offsets = array("q", [0]), array("q", [0])
        texts = []
        for pieces in sections:
            _extend(self._raw_offsets, pieces)
            self._escapes.update(escapes := pieces[1::2])
            pieces[1::2] = map(meaning, escapes)
            _extend(self._offsets, pieces)
            texts.append("".join(pieces))
        self.text = "".join(texts)

    @property
    def has_escapes(self) -> bool:
        return bool(self._escapes)

    @property
    def moves_a_boundary(self) -> bool:
        """Whether an escape stands for a letter or for nothing, and so joins the words round it."""
        meanings = map(_meaning, self._escapes)
        return any(not meant or (meant.isalnum() and meant < _FIRST_UNSPACED) for meant in meanings)

    @property
    def has_web_escapes(self) -> bool:
        return any(escape[0] in "%&" for escape in self._escapes)

    def beneath(self) -> "View | None":
        """The view of this one's text, where escapes hid others, as those of JSON in a URL."""
        if {"\\", "%", "&"}.isdisjoint(map(_meaning, self._escapes)):
            return None
        view = decoded(self.text)
        return view if view and view.text != self.text else None

    def colours_inside_words(self) -> set[int]:
        """The raw offset of each colour code that has a letter or a digit on both sides."""
        if not (colours := set(filter(_ENDS_IN_COLOUR, self._escapes))):
            return set()
        offsets, raw_offsets = self._offsets, self._raw_offsets
        return {
            raw_offsets[index]
            for index in range(1, len(offsets) - 1, 2)
            if _INSIDE_WORD(self.text, offsets[index])
            and self._raw[raw_offsets[index] : raw_offsets[index + 1]] in colours
        }

    def raw_apart(self) -> str:
        """The raw text with NULs over each escape that means nothing, so that it parts words."""
        if all(map(_meaning, self._escapes)):
            return self._raw
        offsets, raw_offsets = self._offsets, self._raw_offsets
        empty = (n for n in range(1, len(offsets) - 1, 2) if offsets[n] == offsets[n + 1])
        extents = ((raw_offsets[n], raw_offsets[n + 1]) for n in empty)
        return splice(self._raw, ((start, end, "\0" * (end - start)) for start, end in extents))

    def raw_span(self, start: int, end: int) -> tuple[int, int]:
        offsets, raw_offsets = self._offsets, self._raw_offsets
        last = max(bisect_left(offsets, end) - 1, 0)
        raw_end = raw_offsets[last + 1] if last % 2 else raw_offsets[last] + end - offsets[last]
        return self.raw_offset(start), raw_end

    def raw_offset(self, offset: int) -> int:
        return _across(offset, self._offsets, self._raw_offsets)

    def offset_of(self, raw_offset: int) -> int:
        return _across(raw_offset, self._raw_offsets, self._offsets)


def decoded(text: str) -> View | None:
    """The view of a text, or None if it reads just as it is written."""
    if not text.isascii() and _may_have_odd(text):
        return _view(text, _escapes(_FIRSTS, _ODD), _meaning)
    if "\\" in text or "%" in text or "&" in text or "\x1b" in text:
        only, *more = [first for first in _FIRSTS if first in text]
        return _view(text, _escapes(_FIRSTS if more else only), _meaning)
    return None


def single_spaced(text: str) -> View | None:
    """With each run of white space as one space, or None if it has no longer runs."""
    return _view(text, _SPACE_RUN, lambda _: " ")


def uncoloured(text: str) -> View | None:
    """Without a terminal's colours, or None if it has none."""
    return _view(text, _COLOURS, lambda _: "") if "\x1b" in text else None


@cache
def _escapes(firsts: str, odd: str = "") -> re.Pattern[str]:
    """`re` skips to a single first character several times as fast as to one of a set."""
    return re.compile(f"([{re.escape(firsts)}{odd}]{_AFTER_FIRST})")


def _may_have_odd(text: str) -> bool:
    """A quick no for English with a few curly quotes. Searching all of it takes twice as long."""
    data = text.encode("utf-8", "ignore")
    return len(data) > 1.5 * len(text) or bool(_HAS_ODD(data.translate(None, _ASCII).decode()))


def _view(text: str, escape: re.Pattern[str], meaning: Callable[[str], str]) -> View | None:
    if len(text) <= SECTION:
        pieces = escape.split(text)
        return View(text, [pieces], meaning) if len(pieces) > 1 else None
    view = View(text, map(escape.split, _sections(text)), meaning)
    return view if view.has_escapes else None


def _sections(text: str) -> Iterator[str]:
    """A long text is split a little at a time, since its pieces take far more memory than it."""
    start = 0
    while cut := _CUT.search(text, start + SECTION):
        yield text[start : cut.start()]
        start = cut.start()
        checkpoint()
    yield text[start:]


def _extend(offsets: "array[int]", pieces: list[str]) -> None:
    """The first piece goes on from the last of the section before."""
    ends = accumulate(map(len, pieces), initial=offsets.pop() if len(offsets) > 1 else 0)
    next(ends)
    offsets.extend(ends)


def _across(offset: int, sources: "array[int]", targets: "array[int]") -> int:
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
