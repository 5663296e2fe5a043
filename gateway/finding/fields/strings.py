"""Which string, if any, a position lies in, when quotes may be unbalanced or mere apostrophes."""

import re
from typing import NamedTuple

from gateway.finding.fields.escapes import DOUBLED_QUOTES, ENTITIES, IN_QUOTES, PERCENT, Escaping
from gateway.finding.fields.literals import DOUBLE_BODY
from gateway.finding.fields.model import STAND_IN, line_end, skip

_SINGLE_BODY = r"(?:[^'\\\n]++|\\.)*+"
_BODIES = {'"': re.compile(DOUBLE_BODY), "'": re.compile(_SINGLE_BODY)}
_NO_OPENER = (
    r"""(?<=[\w\\])(?<!\b[bfru])"|(?<=[^\s:=,(\[{`：])(?<![\s:=,(\[{][bfru])(?<!^[bfru])'"""
)
_AFTER_CLOSER = re.compile(r"""(?<=")(?!\w)|(?<=')(?![\w@'-])""", re.ASCII)
_OUTSIDE = re.compile(
    rf"""(?:[^"'>]++|>(?:[^<>\n]*+</)?|{_NO_OPENER}"""
    rf"""|(?:"{DOUBLE_BODY}"|'{_SINGLE_BODY}')(?:{_AFTER_CLOSER.pattern}))*+""",
    re.ASCII,
)
_ESCAPE_BEFORE = re.compile(r"""\\(?:["']|n[^"'\\]*+)\Z""")
_DOUBLED_KEY_END = re.compile(r'""\s?:')
_DOUBLED_BODY = re.compile(r'(?:[^"]++|"")*+')
_ENTITY_KEY_END = re.compile(r"&(?:quot|#34|#39|#x27|apos|gt);")
_ENTITY_BODY = re.compile(r'[^<"]*+')
_ENCODED_KEY_END = re.compile(r"(?:%5[Cc])*+%(?:25)?2[27]")
_ENCODED_BODY = re.compile(rf'(?:{STAND_IN}|[^\s&#"<>\\])*+')


class Enclosure(NamedTuple):
    start: int
    end: int
    escaping: Escaping


class Strings:
    """Reads a text from left to right, so positions must not go back."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._outside = 0

    def around(self, start: int, end: int, floor: int) -> Enclosure | None:
        """The inside of the string that holds `text[start:end]`. It opens at `floor` or later."""
        text = self._text
        if _DOUBLED_KEY_END.match(text, end):
            cell = max(floor, text.rfind('"{', floor, start) + 1)
            return self._taken(cell, skip(_DOUBLED_BODY, text, end), DOUBLED_QUOTES)
        if _ENTITY_KEY_END.match(text, end):
            opening = max(floor - 1, *(text.rfind(mark, floor, start) for mark in '>"'))
            return self._taken(opening + 1, skip(_ENTITY_BODY, text, end), ENTITIES)
        string = self._quoted(start, floor) or self._cut_short(start, floor)
        if string is None and _ENCODED_KEY_END.match(text, end):
            opening = max(floor - 1, *(text.rfind(mark, floor, start) for mark in "= "))
            return self._taken(opening + 1, skip(_ENCODED_BODY, text, end), PERCENT)
        return string

    def _taken(self, start: int, end: int, escaping: Escaping) -> Enclosure:
        self._outside = end + 1
        return Enclosure(start, end, escaping)

    def _quoted(self, position: int, floor: int) -> Enclosure | None:
        text = self._text
        self._outside = max(self._outside, floor)
        while self._outside < position:
            outside = _OUTSIDE.match(text, self._outside, position)
            opening = self._outside = outside.end() if outside else position
            if opening == position:
                break
            mark = text[opening]
            end = skip(_BODIES[mark], text, opening + 1)
            if text.startswith(mark, end):
                real = _AFTER_CLOSER.match(text, end + 1) is not None
            else:
                real = text.find("\\", opening, end) >= 0
            if real and end > position:
                return self._taken(opening + 1, end, IN_QUOTES[mark])
            self._outside += 1
        return None

    def _cut_short(self, position: int, floor: int) -> Enclosure | None:
        """A string whose opening quote is missing gives itself away by its escapes."""
        text = self._text
        escape = _ESCAPE_BEFORE.search(text, max(floor, position - 80), position)
        if not escape:
            return None
        if escape[0] == "\\'":
            return self._taken(floor, line_end(text, position), IN_QUOTES["'"])
        return self._taken(floor, skip(_BODIES['"'], text, position), IN_QUOTES['"'])
