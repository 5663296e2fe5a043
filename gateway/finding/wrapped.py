"""Text as mail, calendars, contact cards and directories wrap it: folded, or quoted-printable."""

import re
from quopri import decodestring

from gateway.text.views import View

_BYTE = "=[0-9A-F]{2}"
# Only these formats fold. Anywhere else, a line that starts with a space is merely indented.
_FOLDS = r"BEGIN:V[A-Z]{4}|(?:^|\n|\")(?:dn::? |(?:DESCRIPTION|ATTENDEE|ORGANIZER)[:;])"
_PRINTABLE = r"(?i:quoted-printable)|=[C-E][0-9A-F]=[89AB][0-9A-F]|=3D[\"']"
_SOFT_BREAK = r"[^=\s]=\r?\n"
_FOLDED_HEADER = r"(?:^|\n)(?:Subject|To|Cc|From): "

SIGN = f"{_FOLDED_HEADER}|{_FOLDS}|{_PRINTABLE}|{_SOFT_BREAK}".encode()
"""An RE2 pattern that matches every text that `unwrapped` changes."""

# An encoder fills a line before it breaks it. Base64 ends in `=` too, but has no spaces.
_IS_PRINTABLE = re.compile(
    rf"{_PRINTABLE}|(?m:^(?=\S{{0,72}} \S)[^\n]{{71,74}}[^=\s]=\r?\n\S)"
).search
_ESCAPE = rf"=\r?\n|=[C-F][0-9A-F](?:(?:=\r?\n)?=[89AB][0-9A-F]){{1,3}}|{_BYTE}"
_WRAPPINGS = (
    (re.compile(_FOLDS).search, r"\r?\n[ \t]"),
    (re.compile(rf"{_FOLDED_HEADER}.*\n[ \t]").search, r"\r?\n(?=[ \t])"),  # It keeps its space.
    (_IS_PRINTABLE, _ESCAPE),
)


def unwrapped(text: str) -> View | None:
    """The view of a text with its lines rejoined and its `=XX` undone, if it has any."""
    pieces = [piece for applies, piece in _WRAPPINGS if applies(text)]
    parts = re.split(f"({'|'.join(pieces)})", text) if pieces else []
    return View(text, [parts], _meaning) if len(parts) > 1 else None


def _meaning(piece: str) -> str:
    raw = decodestring(piece.encode()) if piece[0] == "=" else b""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")
