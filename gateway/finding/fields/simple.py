"""A short cut for the commonest spellings, which mean the same whatever surrounds them."""

import re

from gateway.finding.fields.model import FieldValue
from gateway.text.literals import NUMBER

_ENDS = r"""(?=[,}]|\r?\n(?![^\n"']{0,220}+["']))"""
_PROPER_NAME = r"[A-Z\d]\w*+(?: [A-Z\d]\w*+){1,8}+"
# What comes before the key; what follows it, with the value as the group; a bare number's quote.
_FORMS = [
    (('"',), rf'": ?"([^"\\\n]++)"{_ENDS}', ""),
    (('"',), rf'": ?({NUMBER}){_ENDS}', '"'),
    (("'",), rf"': '([^'\\\n]++)'{_ENDS}", ""),
    (("'",), rf"': ({NUMBER}){_ENDS}", "'"),
    (('\\"',), r'\\": ?\\"([^"\\\n]++)\\"(?=[,}])', ""),
    ((" ", "("), r"='(\w[^'\\\n&]*+)'(?=[ ,)]|\Z)", ""),
    ((" ",), r"""="(\w[^"\\\n&<]*+)"(?= \w++=|/?>| />)""", ""),
    (("<",), r""">((?=[^<]{0,20}[\d@])\w[^<&"'\\\n]{0,200}+)(?<!\s)</""", ""),
    (("\n", "  ", "- "), r": ((?=[\w.+-]{0,40}[\d@])\w[\w@.+-]*+)(?<=\w)\r?\n(?=[ -]*+\w++: )", ""),
    (("\n", "  ", "- "), rf": ({_PROPER_NAME})\r?\n(?=[ -]*+\w++: )", ""),
]
_ANY_FORM = re.compile("|".join(after for _, after, _ in _FORMS))


def simple_value(text: str, start: int, end: int, cls: str) -> FieldValue | None:
    """The value of the key `text[start:end]`, if it needs no decoding and no context."""
    match = _ANY_FORM.match(text, end)
    if match is None:
        return None
    group = match.lastindex or 0
    before, _, quote = _FORMS[group - 1]
    if not text.endswith(before, 0, start):
        return None
    first, last = match.span(group)
    return FieldValue(first, last, cls, match[group], bool(quote), quote)
