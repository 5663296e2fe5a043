"""A short cut for the commonest spellings, which mean the same whatever surrounds them."""

import re
from typing import NamedTuple

from gateway.finding.fields.literals import NULLS
from gateway.finding.fields.lookalikes import TYPE
from gateway.finding.fields.model import FieldValue
from gateway.text.literals import NUMBER


class Form(NamedTuple):
    before: tuple[str, ...]
    """What stands before the key."""
    sign: str
    """A pattern for what stands between the key and its value. The next two are patterns too."""
    value: str
    after: str
    quote: str = ""
    """What the stand-in of a bare number needs."""


_ENDS = r"""(?:[,}]|\r?\n(?![^\n"']{0,220}+["']))"""
_NEXT_ENTRY = r"\r?\n[ -]*+\w++: "
_PROPER_NAME = r"[A-Z\d]\w*+(?: [A-Z\d]\w*+){1,8}+"
_INDENTS = ("\n", "  ", "- ")
_FORMS = [
    Form(('"',), '": ?"', r'[^"\\\n]++', f'"{_ENDS}'),
    Form(('"',), '": ?', NUMBER, _ENDS, '"'),
    Form(("'",), "': '", r"[^'\\\n]++", f"'{_ENDS}"),
    Form(("'",), "': ", NUMBER, _ENDS, "'"),
    Form(('\\"',), r'\\": ?\\"', r'[^"\\\n]++', r'\\"[,}]'),
    Form((" ", "("), "='", r"\w[^'\\\n&]*+", r"'(?:[ ,)]|\Z)"),
    Form((" ",), '="', r'\w[^"\\\n&<]*+', r'"(?: \w++=|/?>| />)'),
    Form(("<",), ">", r"""(?=[^<]{0,20}[\d@])\w[^<&"'\\\n]{0,200}+(?<!\s)""", "</"),
    Form(_INDENTS, ": ", r"(?=[\w.+-]{0,40}[\d@])\w[\w@.+-]*+(?<=\w)", _NEXT_ENTRY),
    Form(_INDENTS, ": ", _PROPER_NAME, _NEXT_ENTRY),
]
# These rest on more than the marks next to the key, which is checked once for a whole column.
_ENTRY_BELOW = r"(?:\r?\n){1,2}[ -]*+\w[\w ]{0,40}+:\s"
_NO_VALUE = "|".join(map(re.escape, sorted(NULLS)))
_ESCAPED = r"""(?:[^"\\\n]++|\\u(?!00[0-7])[0-9a-fA-F]{4}|\\/)++"""
NULL = Form(('"',), '": ?', 'null|""', _ENDS)
ESCAPED = Form(('"',), '": ?"', _ESCAPED, f'"{_ENDS}')
ELEMENT = Form(("<",), ">", rf"""(?!(?:{_NO_VALUE})<)\w[^<&"'\\\n]{{0,200}}+(?<!\s)""", "</")
WORD = Form(_INDENTS, ": ", rf"(?!{TYPE.pattern}|Null\b)[A-Z][a-z]++", _ENTRY_BELOW)
_COLUMN_FORMS = [
    *(NULL, ESCAPED, ELEMENT, WORD),
    *(Form(_INDENTS, f": {mark}", rf"\w[^{mark}\\\n]*+", mark + _ENTRY_BELOW) for mark in "'\""),
    *(
        Form(("{", " "), f": ?{mark}", rf"\w[^{mark}\\\n]*+", rf"{mark}(?:,| ?\}})")
        for mark in "'\""
    ),
]


class Forms:
    def __init__(self, forms: list[Form]) -> None:
        self._forms = forms
        self._any = re.compile("|".join(f"{f.sign}({f.value})(?={f.after})" for f in forms))

    def at(self, text: str, start: int, end: int) -> tuple[Form, int, int] | None:
        """The form of the pair whose key is `text[start:end]`, and where its value is."""
        if match := self._any.match(text, end):
            group = match.lastindex or 0
            if text.endswith((form := self._forms[group - 1]).before, 0, start):
                return form, match.start(group), match.end(group)
        return None


ANYWHERE, IN_COLUMNS = Forms(_FORMS), Forms(_COLUMN_FORMS)


def simple_value(text: str, start: int, end: int, cls: str) -> FieldValue | None:
    """The value of the key `text[start:end]`, if it needs no decoding and no context."""
    if not (found := ANYWHERE.at(text, start, end)):
        return None
    form, first, last = found
    return FieldValue(first, last, cls, text[first:last], bool(form.quote), form.quote)
