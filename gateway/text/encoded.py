"""Base64, alone or as runs inside a text."""

import binascii
import re
from collections.abc import Iterator

from gateway.text.automata import Search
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
_WRAPPED = "(?:[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{12})?\r?\n)"
_RUN = Search(f"(?:{_WRAPPED}+|{_ANY}*(?:{SIGN.decode()})){_ANY}*={{0,2}}".encode())
_WRAPPED_AT_END = Search(f"{_WRAPPED}+$".encode())
_LETTER = rb"[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2,3}"
_TEXT = re.compile(rb"(?=[\t\n\r -~\x80-\xf4]{8})(?:%s){3,}+" % _LETTER)
_STANDARD = bytes.maketrans(b"-_", b"+/")


def from_base64(text: str) -> bytes | None:
    """Decode either alphabet, padded or not, wrapped or not."""
    digits = ascii_shadow(text).translate(_STANDARD, b"\r\n ").rstrip(b"=")
    try:
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        return None


def encoded_runs(text: str) -> Iterator[tuple[int, int, str]]:
    """Each base64 run that holds text, with that text."""
    shadow = ascii_shadow(text)
    for start, end in _RUN.all(shadow):
        if end - start < SHORTEST_RUN:
            continue
        digits = shadow[start:end].translate(_STANDARD, b"\r\n").rstrip(b"=")
        texts = _TEXT.findall(whole := _decode(digits))
        if texts != [whole]:
            # A path or a prefix may be glued to the front, so a quartet can start anywhere.
            texts += _TEXT.findall(b"\0".join([_decode(digits[skip:]) for skip in (1, 2, 3)]))
        if texts:
            yield start, end, b"\0".join(texts).decode(errors="replace")


def wrapped_from(text: str) -> int:
    """Where the lines start of a wrapped run that may go on, or the text's length."""
    start, _ = _WRAPPED_AT_END.first(ascii_shadow(text))
    return start if start >= 0 else len(text)


def _decode(digits: bytes) -> bytes:
    return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
