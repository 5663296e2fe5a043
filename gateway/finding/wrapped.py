"""Values under a wrapping that a stream cannot undo: folded lines, quoted-printable, base64."""

import re
from collections.abc import Iterator
from quopri import decodestring

from msgspec.structs import replace

from gateway.core.hits import Hit
from gateway.core.interfaces import Reading
from gateway.finding.fields import FieldValue
from gateway.text.automata import Search
from gateway.text.encoded import from_base64
from gateway.text.offsets import ascii_shadow
from gateway.text.views import View

# Calendars, contact cards and LDIF. Anywhere else, a line that starts with a space is indented.
_FOLDS = r"BEGIN:V[A-Z]{4}|(?:^|\n|\")(?:dn::? |(?:DESCRIPTION|ATTENDEE|ORGANIZER)[:;])"
_MAIL_HEADER = r"(?:^|\n|\")(?:Subject|To|Cc|From): "
_PRINTABLE = r"(?i:quoted-printable)|=[C-E][0-9A-F]=[89AB][0-9A-F]|=3D[\"']"

PREFILTER = rf"{_FOLDS}|{_MAIL_HEADER}|{_PRINTABLE}|[^=\s]=\r?\n".encode()
"""An RE2 pattern that matches every text that `unwrapped` changes."""

# An encoder fills a line before it breaks it. Base64 ends in `=` too, but has no spaces.
_SOFT_BREAK = r"(?m:^(?=\S{0,72} \S)[^\n]{71,74}[^=\s]=\r?\n\S)"
_WRAPPINGS = (
    (re.compile(_FOLDS).search, r"\r?\n[ \t]"),
    (re.compile(rf"{_MAIL_HEADER}.{{0,998}}\n[ \t]").search, r"\r?\n(?=[ \t])"),  # The space stays.
    (
        re.compile(f"{_PRINTABLE}|{_SOFT_BREAK}").search,
        r"=\r?\n|=[C-F][0-9A-F](?:(?:=\r?\n)?=[89AB][0-9A-F]){1,3}|=[0-9A-F]{2}",
    ),
)


class Wrapped(Reading, kw_only=True):
    """A reading together with that of its text unwrapped."""

    inner: Reading
    unwrapping: View

    def outward(self, hits: list[Hit]) -> list[Hit]:
        """From hits in `inner` to hits in the text. Each stands for its value unwrapped."""
        moved = []
        for hit in hits:
            start, end = self.unwrapping.raw_span(hit.start, hit.end)
            value = self.inner.text[hit.start : hit.end]
            is_whole = value == self.plain[start:end]
            if self.view:
                start, end = self.view.raw_span(start, end)
            field = None if is_whole else FieldValue(start, end, hit.cls, value, False, "")
            moved.append(replace(hit, start=start, end=end, field=field))
        return moved

    def add_inner_hits(self) -> None:
        """They replace what they overlap, such as the `3Ddana@example.org` of `to=3Ddana@…`."""
        inner = self.outward(self.inner.detected)
        taken = bytearray(len(self.text))
        for hit in inner:
            taken[hit.start : hit.end] = b"\1" * (hit.end - hit.start)
        self.detected = inner + [hit for hit in self.detected if not _is_taken(hit, taken)]


def _is_taken(hit: Hit, taken: bytearray) -> bool:
    """Whether all of it is, but for the two digits of an escape that it was taken to start with."""
    return bool(taken[hit.end - 1]) and taken.find(0, hit.start + 2, hit.end) < 0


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


_DIGIT = "[A-Za-z0-9+/_-]"
# What three printable ASCII characters encode to, and what the first byte of any other does.
_ASCII = f"[CDI-Za-f][AC-HQS-Xgi-nwy-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_DIGIT}"
_RUN = Search(
    (
        rf"(?:^|[^A-Za-z0-9+/_-])(?:(?:{_ASCII}){{2}}|[w-z0-7]{_DIGIT}{{19}})"
        rf"(?:{_DIGIT}{{40}}{_DIGIT}*\r?\n *)*{_DIGIT}{{4}}{_DIGIT}*={{0,2}}"
    ).encode()
)
_FIRST_DIGIT = re.compile(_DIGIT)
_CONTROL = re.compile("[\0-\b\x0e-\x1f]")


def base64_texts(text: str) -> Iterator[tuple[int, int, str]]:
    """Each run of base64 that is text from end to end. Binary data has stretches that would pass
    for an address, so it is not read."""
    for start, end in _RUN.all(ascii_shadow(text)):
        start += not _FIRST_DIGIT.match(text, start)
        # After a full line, the next may be the rest of the run or the document's next word.
        for last in dict.fromkeys((end, start + len(text[start:end].rsplit("\n", 1)[0].rstrip()))):
            if content := _decoded(text[start:last]):
                yield start, last, content
                break


def _decoded(run: str) -> str | None:
    try:
        content = (from_base64(run) or b"\0").decode()
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(content) else content
