"""Base64, alone or as runs inside a text."""

import binascii
import re
from collections.abc import Iterator

from gateway.text.automata import Search
from gateway.text.offsets import ascii_shadow
from gateway.work.deadline import checkpoint

SHORTEST_RUN = 11
"""Characters: eight bytes, once decoded."""

_ANY = "[A-Za-z0-9+/_-]"
_PRINTABLE_QUARTET = f"[CDI-Za-f][AC-HQS-Xgi-nwy-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_ANY}"
_BOTH_CASES = "(?:[a-z][0-9+/]*[A-Z]|[A-Z][0-9+/]*[a-z])"
# Long words and identifiers are in the alphabet too. Encoded text shows itself by the letters that
# printable ASCII encodes to, or by a digit among both cases.
PREFILTER = (
    f"(?:{_PRINTABLE_QUARTET}){{2}}{_ANY}{{3}}|{_BOTH_CASES}{_ANY}*[0-9+]|[0-9+]{_ANY}*{_BOTH_CASES}"
).encode()
_WRAPPED = "(?:[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{12})?\r?\n)"
_RUN = Search(f"(?:{_WRAPPED}+|{_ANY}*(?:{PREFILTER.decode()})){_ANY}*={{0,2}}".encode())
_WRAPPED_AT_END = Search(f"{_WRAPPED}+$".encode())
_LETTERS = (rb"[\t\n\r -~]", rb"[\xc2-\xdf][\x80-\xbf]", rb"[\xe0-\xf4][\x80-\xbf]{2,3}")
"""Of one byte, of two, and of more."""
_ANY_LETTERS = b"(?:%b)*" % b"|".join(_LETTERS)
_IS_TEXT = re.compile(_ANY_LETTERS + b"+").fullmatch
_SHORTEST_TEXT = 8
"""Bytes. Binary data is full of shorter stretches that read as text."""
_SHORT = 1000
_SECTION = 1 << 18
_STANDARD = bytes.maketrans(b"-_", b"+/")


def _letters(size: int) -> bytes:
    """A pattern for letters that take at least this many bytes."""
    if size <= 0:
        return b""
    ways = [letter + _letters(size - width) for width, letter in enumerate(_LETTERS, 1)]
    return b"(?:%b)" % b"|".join(ways)


_TEXT = Search(_letters(_SHORTEST_TEXT) + _ANY_LETTERS)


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
        checkpoint()
        if end - start < SHORTEST_RUN:
            continue
        digits = shadow[start:end].translate(_STANDARD, b"\r\n").rstrip(b"=")
        whole = _decode(digits)
        if len(whole) < _SHORTEST_TEXT:
            continue
        texts = [whole] if len(whole) < _SHORT and _IS_TEXT(whole) else _texts_in(whole)
        if texts != [whole]:
            # A path or a prefix may be glued to the front, so a quartet can start anywhere.
            for skip in (1, 2, 3):
                texts += _texts_in(_decode(digits[skip:]))
        if texts:
            yield start, end, b"\0".join(texts).decode(errors="replace")


def wrapped_from(text: str) -> int:
    """Where the lines start of a wrapped run that may go on, or the text's length."""
    start, _ = _WRAPPED_AT_END.first(ascii_shadow(text))
    return start if start >= 0 else len(text)


def _texts_in(data: bytes) -> list[bytes]:
    return [data[start:end] for start, end in _TEXT.all(data)]


def _decode(digits: bytes) -> bytes:
    if len(digits) > _SECTION:  # one call for all of it would keep other threads waiting
        starts = range(0, len(digits), _SECTION)
        return b"".join([_decode(digits[start : start + _SECTION]) for start in starts])
    return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
