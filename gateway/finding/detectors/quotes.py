"""Telling the quote that ends a string of JSON or Python from one that belongs to a value.

Escapes arrive decoded and a stream keeps little of what came before, so quotes cannot be counted.
A closing quote is known by what follows it: only punctuation and literals, up to the next string.
"""

import re

LITERAL = r"(?:-?\d[\d.eE+-]{0,32}+|[Tt]rue|[Ff]alse|null|None)"
_GLUE = rf"(?:[ \t,:\[\]{{}})]|{LITERAL})"
_LINE_END = r"[\r\n]|\Z"
_AFTER_GLUE = rf"""{_LINE_END}|(?<=[ \t,:\[{{])["']|(?<=[\]}})] )"""
CLOSING_QUOTE = re.compile(
    rf"""["'][ \t]{{0,32}}+(?:{_LINE_END}|(?=[,:\]}})])"""
    rf"(?:{_GLUE}{{96}}|{_GLUE}{{0,96}}+(?:{_AFTER_GLUE})))".encode()
)


def ends_a_string(data: bytes, start: int, end: int) -> bool:
    """Whether a closing quote lies in `data[start:end]`."""
    quotes = (start + quote.start() for quote in re.finditer(b"[\"']", data[start:end]))
    return any(CLOSING_QUOTE.match(data, quote) for quote in quotes)
