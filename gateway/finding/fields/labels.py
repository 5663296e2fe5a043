"""Values that follow their name with no `:` or `=` right before them."""

import html
import re

from gateway.finding.fields.literals import read_value
from gateway.finding.fields.model import Reading, leaf, looks_like_data

_OPENING_TAG = r"<(?!input|select|textarea|button|option)\w[^<>]{0,200}+>"
_IN_NEXT_ELEMENT = re.compile(
    r"(?:[:：] ?</(?!t[dh]>)\w{1,8}>|</(?:dt|key|label)>)"
    rf"(?:\s{{0,80}}+{_OPENING_TAG}){{1,3}}\s{{0,80}}+(?P<text>[^<\s{{*][^<]{{0,500}}(?<!\s))\s*+</"
)
_AFTER_BRACKET = re.compile(r"】[:：]? ?(?P<text>[^\s【，；。][^\r\n【，；。]*(?<!\s))")
_BEFORE_STRING = re.compile(r"""["`]? (?i:i?like (?=')|in (?=\('\w))""")
_AFTER_FLAG = re.compile(r""" (?:(?=["'])|(?P<text>(?=\S{0,40}[\d@])[^\s\[<$-]\S*+))""")
_WORD = (
    r"(?:[$#(]?[\w.@+/)*-]{0,60}\d[\w@+/)*-]*+(?:[.,]\w++)*+|[A-Z][A-Za-zÀ-ɏ'’-]++(?![.@]?\w|:))"
)
_SAID = re.compile(
    rf"(?: is | ?[是为] ?)(?P<text>(?:[\u4e00-\u9fff]|{_WORD}){{1,80}}+(?:,? {_WORD}){{0,8}}+)",
    re.ASCII,
)
_OWNER = re.compile(r"(?:\b(?i:my|his|her) |[我他她]的)\Z")


def read_labelled(text: str, start: int, end: int) -> Reading | None:
    """After an HTML label, `【name】`, a command's flag, SQL's `LIKE` or `IN`, or the word "is"."""
    before = text[max(0, start - 80) : start]
    if before.rstrip().endswith(">") and (element := _IN_NEXT_ELEMENT.match(text, end)):
        return _reading(element, html.unescape(element["text"]))
    if before.endswith("【") and (bracketed := _AFTER_BRACKET.match(text, end)):
        return _reading(bracketed, bracketed["text"])
    if compared := _BEFORE_STRING.match(text, end):
        return read_value(text, compared.end(), "'")
    if text.startswith("--", start) and (flag := _AFTER_FLAG.match(text, end)):
        return _reading(flag, flag["text"]) if flag["text"] else read_value(text, flag.end(), "")
    if said := _SAID.match(text, end):
        value = said["text"]
        if _OWNER.search(before) or (len(value) > 3 and looks_like_data(value)):
            return _reading(said, value)
    return None


def _reading(match: re.Match[str], value: str) -> Reading:
    """It ends where it starts, since what was taken for the value may hold the next name."""
    return Reading(leaf(*match.span("text"), value), match.start())
