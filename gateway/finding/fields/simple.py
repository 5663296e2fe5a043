"""A short cut for the commonest spellings, which mean the same whatever surrounds them."""

import re
from typing import NamedTuple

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
_ANY_FORM = re.compile("|".join(f"{form.sign}({form.value})(?={form.after})" for form in _FORMS))


def form_at(text: str, start: int, end: int) -> tuple[Form, int, int] | None:
    """The form of the pair whose key is `text[start:end]`, and where its value is."""
    if match := _ANY_FORM.match(text, end):
        group = match.lastindex or 0
        if text.endswith((form := _FORMS[group - 1]).before, 0, start):
            return form, match.start(group), match.end(group)
    return None


def simple_value(text: str, start: int, end: int, cls: str) -> FieldValue | None:
    """The value of the key `text[start:end]`, if it needs no decoding and no context."""
    if not (found := form_at(text, start, end)):
        return None
    form, first, last = found
    return FieldValue(first, last, cls, text[first:last], bool(form.quote), form.quote)
