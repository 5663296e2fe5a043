"""Values that follow their name with no `:` or `=` right before them."""

import html
import re

from gateway.finding.fields.literals import read_value
from gateway.finding.fields.lookalikes import is_template, names_identifier
from gateway.finding.fields.markup import after_breaks
from gateway.finding.fields.model import Reading, leaf, looks_like_data

_OPENING_TAG = (
    r"<(?!input|select|textarea|button|option|[^<>]{0,200}\b(?:help|hint|err|invalid))"
    r"\w[^<>]{0,200}+>"
)
_IN_NEXT_ELEMENT = re.compile(
    r"(?:[:：] ?</(?!t[dh]>)\w{1,8}>|</(?:dt|key|label)>)"
    rf"(?:\s{{0,80}}+{_OPENING_TAG}){{1,3}}\s{{0,80}}+(?P<text>[^<\s{{*][^<]{{0,500}}(?<!\s))"
    r"\s*+<(?:/|br)"
)
_AFTER_BRACKET = re.compile(r"】[:：]? ?(?P<text>[^\s【，；。][^\r\n【，；。]*(?<!\s))")
_COMPARED = re.compile(r"""["`]? (?i:i?like (?=')|in (?=\('?\w[^,()\n]{0,200}+[,)])(?!\([a-z]))""")
_WHERE = re.compile(r"(?i)\bwhere\s")
_AFTER_FLAG = re.compile(
    r""" (?:(?=["'](?!\$))|(?P<text>(?=\S{0,40}[\d@])(?![\[$-])[^\s;|&<>)"'`]++(?!>)))"""
)
_BLOCK = re.compile(r" (?=\{\r?\n *+\w++(?: \{|: (?:\"[^\n]*\"|[-\w.]++))\r?\n)")

_LETTER = "A-Za-zÀ-ɏ'’-"
_WORD = (
    r"(?:[$#(]?[\w.@+/)*-]{0,60}\d[\w@+/)*-]*+(?:[.,]\w++)*+"
    rf"|[A-ZÀ-ÞĀ-Ž][{_LETTER}]++(?![.@]?\w|:))"
)
_WITHIN_NAME = r"(?:(?:[A-HJ-Z]\.?|I\.|v[ao]n|de[lnr]?|d[aiu]|l[ae]|bin|al) ){0,2}"
_CHINESE = r"(?!请|帮|麻烦|谢谢|多少|什么)[\u4e00-\u9fff]"
_IS = r" is | ?[是为] ?(?!\d\d?[位个到])"
_SAID = (
    rf"(?:{_IS})(?P<text>[\d*]{{5,}}+(?={_CHINESE})"
    rf"|(?:{_CHINESE}|{_WORD}){{1,80}}+(?:%s){{0,8}}+)"
)
_SAID_SHORT = re.compile(_SAID % f" {_WITHIN_NAME}{_WORD}", re.ASCII)
_SAID_LONG = re.compile(_SAID % f",? {_WITHIN_NAME}{_WORD}", re.ASCII)
"""An address goes on past a comma."""
_OWNER = re.compile(r"(?:\b(?i:my|his|her) |[我他她]的)\Z")
LABELLING = re.compile(rf"{_IS}|--\w")
"""What shows that a string of plain words may hold a value, and so is no key."""


def read_labelled(text: str, start: int, end: int) -> Reading | None:
    """After an HTML label, `【name】`, a flag, `LIKE`, `IN` or "is", or in a protobuf block."""
    before = text[max(0, start - 80) : start]
    if before.rstrip().endswith(">") and (element := _IN_NEXT_ELEMENT.match(text, end)):
        found = leaf(*element.span("text"), html.unescape(element["text"]))
        return Reading(found + after_breaks(text, element.end("text")), end)
    if before.endswith("【") and (bracketed := _AFTER_BRACKET.match(text, end)):
        return _reading(bracketed)
    if compared := _COMPARED.match(text, end):
        is_sql = compared[0].isupper() or _WHERE.search(text, max(0, start - 300), start)
        return _literal(text, compared.end(), "'") if is_sql else None
    if text.startswith("--", start) and (flag := _AFTER_FLAG.match(text, end)):
        return _reading(flag) if flag["text"] else _literal(text, flag.end(), "")
    if (block := _BLOCK.match(text, end)) and not before.rpartition("\n")[2].strip():
        found, end = read_value(text, block.end(), '"')
        return Reading([item for item in found if not text.startswith(" {", item[1].end)], end)
    if said := _SAID_LONG.match(text, end):
        said = (names_identifier(text[start:end]) and _SAID_SHORT.match(text, end)) or said
        if _OWNER.search(before) or (len(said["text"]) > 3 and looks_like_data(said["text"])):
            return _reading(said)
    return None


def _literal(text: str, start: int, quote: str) -> Reading:
    found, end = read_value(text, start, quote)
    return Reading([item for item in found if not is_template(item[1].value)], end)


def _reading(match: re.Match[str]) -> Reading:
    """It ends where it starts, since what was taken for the value may hold the next name."""
    return Reading(leaf(*match.span("text"), match["text"]), match.start())
