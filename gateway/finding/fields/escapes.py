"""Layers of escaping: taking one off, and carrying what was found back through it."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus

from msgspec.structs import replace

from gateway.finding.fields.model import FieldValue

_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}


class Escaping(NamedTuple):
    pattern: re.Pattern[str]
    meaning: Callable[[str], str]
    spell_quote: Callable[[str], str]

    def decode(self, spelled: str) -> str:
        return self.pattern.sub(lambda match: self.meaning(match[0]), spelled)


def _backslashed(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if len(escape) == 12:
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be")
    return chr(int(escape[2:], 16))


_BACKSLASH = re.compile(
    r"""\\(?:[nrtbf\\/"'`]|u[dD][89abAB]H{2}\\u[dD][c-fC-F]H{2}|uH{4}|xH{2}"""
    r"|U00(?:0H|10)H{4})".replace("H", "[0-9a-fA-F]")
)


def _inside(mark: str) -> Escaping:
    return Escaping(
        _BACKSLASH,
        _backslashed,
        lambda quote: quote.replace("\\", "\\\\").replace(mark, "\\" + mark),
    )


IN_QUOTES = {mark: _inside(mark) for mark in "\"'"}
DOUBLED_QUOTES = Escaping(re.compile('""'), lambda _: '"', lambda quote: quote.replace('"', '""'))
ENTITIES = Escaping(re.compile(r"&#?\w{1,32};"), html.unescape, html.escape)
PERCENT = Escaping(
    re.compile(r"(?i)\+|%[0-9a-f]{2}(?:%[89ab][0-9a-f]){0,3}"), unquote_plus, quote_plus
)


def unescape(spelled: str) -> str:
    """What the inside of a JSON, Python or JavaScript string means."""
    return IN_QUOTES['"'].decode(spelled) if "\\" in spelled else spelled


class Layer:
    """`outer[start:end]` with one layer of escaping taken off."""

    def __init__(self, outer: str, start: int, end: int, escaping: Escaping) -> None:
        self._escaping = escaping
        # Pairs of offsets from which the two texts run in step until the next escape.
        self._inner = [0]
        self._outer = [start]
        pieces: list[str] = []
        for match in escaping.pattern.finditer(outer, start, end):
            plain, meaning = outer[self._outer[-1] : match.start()], escaping.meaning(match[0])
            pieces += (plain, meaning)
            self._inner.append(self._inner[-1] + len(plain) + len(meaning))
            self._outer.append(match.end())
        self.text = "".join(pieces) + outer[self._outer[-1] : end]

    def offset(self, inner: int) -> int:
        index = bisect_right(self._inner, inner) - 1
        return self._outer[index] + inner - self._inner[index]

    def lift(self, found: FieldValue) -> FieldValue:
        """The same value as the outer text spells it."""
        start, end = self.offset(found.start), self.offset(found.end)
        quote = found.quote and self._escaping.spell_quote(found.quote)
        return replace(found, start=start, end=end, quote=quote)
