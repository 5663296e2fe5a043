"""Values that a secret's name stands apart from: in a name and value pair, or as a fallback."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gateway.finding.detectors import Gated
from gateway.finding.detectors.quotes import CLOSING_QUOTE
from gateway.finding.detectors.secret_labels import ANY_LABEL, LABEL_GATE
from gateway.text.automata import Search
from gateway.text.offsets import ascii_shadow

_LABEL = rf"(?:{ANY_LABEL}|(?i:authorization))"
_NAME_KEY = r"(?:(?i:name|key|variable|field|label|header|path|\bid)|\b[kn])"
_PAIRED = rf"""{_NAME_KEY}(?:["']? ?(?::|=>?) *["']?|>)[\w./: -]*{_LABEL}["'<, \r\n]"""
_HEADS_A_BLOCK = rf"""{_LABEL}["']?(?::? ?\{{|:[ \t]*\r?\n)"""
_FALLS_BACK = (
    r"""(?:\|\||\?\?=?|\?:|[)\]] or|\| ?default\(?|\bdefault(?:_value)? ?[=(]|\) \{"""
    r"""|\.(?:orElse|getOrElse|unwrap_or)\() ?["']"""
)
_LOOKED_UP = (
    rf"""(?i:get|env|fetch|config|property|default|setting)\w*\(["'][\w.:/-]*{_LABEL}["'], ?["']"""
)
_EXPANDED = rf"\$\{{[\w.-]*{_LABEL}(?::[-=]?|[-=])|{_LABEL}[\"']?(?:=|: )[\"']?\$\{{[\w.-]+:[-=]?"
_WITH_FALLBACK = rf"{_LABEL}\b[^\n;]*?{_FALLS_BACK}|{_LABEL} or [\"']"

_BEFORE_A_VALUE = (
    rf"""(?:(?i:value|default|val|data|content)|\bv)["']? *[:=]|<\w*(?i:value|string)[ >]|["']>"""
    rf"""|{_FALLS_BACK}| or ["']|["'], ?["']|\$\{{"""
)
_WHOLE_LABEL = rf"{_LABEL}\b"
PREFILTERS = [Gated(each.encode(), LABEL_GATE.encode()) for each in (_BEFORE_A_VALUE, _WHOLE_LABEL)]
"""Both match every text in which `named_values` can find something."""

_RECORDS = Search(f"{_PAIRED}|{_HEADS_A_BLOCK}".encode())
_FALLBACKS = Search(f"{_LOOKED_UP}|{_EXPANDED}|{_WITH_FALLBACK}".encode())
_LABELS = Search(_WHOLE_LABEL.encode())
_REACH = 400
_LONGEST_EXPRESSION = 140
_VALUE_KEY = re.compile(
    rb"""(?:(?i:value|default|\bval|\bdata|\bcontent)|\bv)["']?[ ]{0,16}(?::|=>?)[ ]{0,16}
       | <(?i:\w*value|string)(?:[ ][^<>]{0,64})?> | (?<=["'])>(?=[^\s<])""",
    re.VERBOSE,
)
_VALUE = re.compile(
    rb"""(["'])(?P<quoted>[^"'\n]{4,512})\1 | (?P<bare>[^\s"'<{\[|>][^\s"'<,}]{3,512}+)(?![ ]\w)""",
    re.VERBOSE,
)
_BETWEEN_RECORDS = re.compile(
    rb"""[{}] | \n[ \t]*(?:-[ ]|\r?\n) | /> | <(?:key|input|meta|param)\b
       | </(?!\w*(?i:name|key|value|type)>)
       | (?i:\b(?:name|key))(?:["']?[ ]?[:=]|>(?=\w))""",
    re.VERBOSE,
)
_NEXT_LINE = re.compile(rb"\n([ \t]*)\S")
_LITERAL = re.compile(rb"""(?<=["'])[^"'\n]{4,512}(?=["'])|(?<!["'])[^\s"'{}$]{4,512}(?=\})""")


class Named(NamedTuple):
    name: str
    start: int
    end: int


def named_values(text: str) -> Iterator[Named]:
    """Candidates only: whether one is a secret under that name is for the detectors to say."""
    data = ascii_shadow(text)
    for start, end in _RECORDS.all(data):
        if value := _value_after(data, start, end) or _value_before(data, start):
            yield Named(_name_in(data, start, end), *value)
    for start, end in _FALLBACKS.all(data):
        literal = _LITERAL.match(data, end)
        if literal and end - start < _LONGEST_EXPRESSION and not CLOSING_QUOTE.match(data, end - 1):
            yield Named(_name_in(data, start, end), *literal.span())


def _name_in(data: bytes, start: int, end: int) -> str:
    """Up to the end of the label, with the words before it, which may rule a secret out."""
    end = start + _LABELS.first(data[start:end])[1]
    return re.split(r"[^\w. -]", data[max(0, end - 48) : end].decode())[-1]


def _value_after(data: bytes, start: int, end: int) -> tuple[int, int] | None:
    is_block = data[start:end].rstrip().endswith((b":", b"{"))
    position = end if is_block and data[end - 1] == ord("{") else end - 1
    key = _VALUE_KEY.search(data, position, end + _REACH)
    if not key or _BETWEEN_RECORDS.search(data, position, key.start()):
        return None
    if is_block and position < end and not _is_indented_under(data, start, key.start()):
        return None
    return _value_at(data, key.end())


def _value_before(data: bytes, start: int) -> tuple[int, int] | None:
    keys = list(_VALUE_KEY.finditer(data, max(0, start - _REACH), start))
    value = _value_at(data, keys[-1].end()) if keys else None
    is_name = re.match(_NAME_KEY.encode(), data[start : start + 8])
    return (
        value if value and is_name and not _BETWEEN_RECORDS.search(data, value[1], start) else None
    )


def _value_at(data: bytes, position: int) -> tuple[int, int] | None:
    value = _VALUE.match(data, position)
    if not value or CLOSING_QUOTE.match(data, position):
        return None
    return value.span("quoted" if value["quoted"] else "bare")


def _is_indented_under(data: bytes, heading: int, position: int) -> bool:
    line = data[max(0, heading - _REACH) : heading].rpartition(b"\n")[2]
    depth = len(line) - len(line.lstrip())
    return all(len(below[1]) > depth for below in _NEXT_LINE.finditer(data, heading, position + 1))
