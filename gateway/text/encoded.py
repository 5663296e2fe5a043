"""Base64, alone or as runs inside a text."""

import binascii
from collections.abc import Iterator

import re2

from gateway.text.spans import ascii_shadow

SHORTEST_RUN = 11
"""Characters: eight bytes, once decoded."""

_ANY = "[A-Za-z0-9+/_-]"
_PRINTABLE_QUARTET = f"[CDI-Za-f][AC-HQS-Xgi-nwy-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_ANY}"
_BOTH_CASES = "(?:[a-z][0-9+/]*[A-Z]|[A-Z][0-9+/]*[a-z])"
# Long words and identifiers are in the alphabet too. Encoded text shows itself by the letters that
# printable ASCII encodes to, or by a digit among both cases.
SIGN = (
    f"(?:{_PRINTABLE_QUARTET}){{2}}{_ANY}{{3}}|{_BOTH_CASES}{_ANY}*[0-9+]|[0-9+]{_ANY}*{_BOTH_CASES}"
).encode()
_RUN = re2.compile(f"{_ANY}*(?:{SIGN.decode()}){_ANY}*={{0,2}}".encode())
_STANDARD = bytes.maketrans(b"-_", b"+/")


def from_base64(text: str) -> bytes | None:
    """Decode either alphabet, padded or not, wrapped or not."""
    digits = ascii_shadow(text).translate(_STANDARD, b"\r\n ").rstrip(b"=")
    try:
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        return None


def encoded_runs(text: str) -> Iterator[tuple[int, int, str]]:
    """Each base64 run that may hold text, with what it decodes to."""
    for run in _RUN.finditer(ascii_shadow(text)):
        start, end = run.span()
        if end - start < SHORTEST_RUN:
            continue
        digits = run.group().translate(_STANDARD).rstrip(b"=")
        # A path or a prefix may be glued to the front, so the first quartet can start anywhere.
        readings = [_as_text(digits)]
        if "\ufffd" in readings[0]:
            readings += (_as_text(digits[skip:]) for skip in (1, 2, 3))
        yield start, end, "\0".join(readings)


def _as_text(digits: bytes) -> str:
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return binascii.a2b_base64(whole + b"==").decode("utf-8", "replace")
