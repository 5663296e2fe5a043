"""Texts that are put together from a file's scattered strings, and the way back for their edits."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from gateway.documents.model import MOST_CHARACTERS, Edits, Unreadable
from gateway.text.spans import splice

_NEEDS_QUOTES = re.compile(r'["\t\r\n\\,;|，；]')
_HAS_NOTATION = re.compile(r'["\n]')
_PRINTABLE = re.compile(rb"[ -~]{6,}|(?:[ -~]\0){6,}")
_LABEL = re.compile(r"[^\d@]+")
_DATA = re.compile(r"^(?:(?:\D*+\d){5}|(?=\S{8,}$)\D*\d)|@")
_LONGEST_LABEL = _LONGEST_FORM = 60


class Slot:
    """One string of the file. It may be shown in several passages, and takes edits from all."""

    __slots__ = ("edits", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.edits: Edits = []

    def merged_edits(self) -> Edits:
        """Where edits overlap, the first one's stand-in replaces all that they cover."""
        if len(self.edits) == 1:
            return self.edits
        merged: Edits = []
        for start, end, new in sorted(self.edits, key=lambda edit: (edit[0], not edit[2])):
            if merged and start < merged[-1][1]:
                first, last, kept = merged[-1]
                merged[-1] = (first, max(last, end), kept or new)
            else:
                merged.append((start, end, new))
        return merged

    def edited(self) -> str:
        return splice(self.text, self.merged_edits())

    def edited_as_name(self) -> str:
        """For where brackets and colons are not allowed. A token's last word is its id."""
        edits = [(start, end, last_word(new)) for start, end, new in self.merged_edits()]
        return splice(self.text, edits)


Run = Sequence[Slot | str]
"""Slots, and the separators and labels between them, which no edit changes."""


def last_word(stand_in: str) -> str:
    words = re.findall(r"[^\W_]+", stand_in)
    return words[-1] if words else "x" * bool(stand_in)


def text_of(run: Run) -> str:
    return run[0].text if len(run) == 1 and isinstance(run[0], Slot) else "".join(_strings(run))


def _strings(pieces: Sequence["_Piece"]) -> list[str]:
    return [piece if isinstance(piece, str) else piece.text for piece in pieces]


def joined(runs: Iterable[Run], separator: str) -> Run:
    return [piece for run in runs for piece in (separator, *run)][1:]


def printable_strings(data: bytes) -> str:
    """What can be read in bytes of an unknown format, as ASCII or UTF-16."""
    return b"\n".join(_PRINTABLE.findall(data)).replace(b"\0", b"").decode()


class _Part:
    """A stretch of a slot."""

    __slots__ = ("offset", "slot", "text")

    def __init__(self, slot: Slot, start: int, end: int) -> None:
        self.slot, self.offset, self.text = slot, start, slot.text[start:end]


_Piece = Slot | _Part | str


class Passages:
    """The texts of one file. Reading the same file again gives the same ones in the same order."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.wording: list[str] = []
        self._pieces: list[Sequence[_Piece]] = []
        self._alone: dict[tuple[str, str], Slot] = {}
        self._room = MOST_CHARACTERS

    def add(self, pieces: Sequence[_Piece], is_wording: bool = False) -> None:
        strings = _strings(pieces)
        self._spend(sum(map(len, strings)))
        if (text := "".join(strings)).strip():
            self.texts.append(text)
            self._pieces.append(pieces)
            self.wording += [text] * is_wording

    def alone(self, text: str, label: str = "") -> Slot:
        """A string that is a text by itself. Equal ones share a slot."""
        if (label, text) not in self._alone:
            slot = self._alone[label, text] = Slot(text)
            self.add_labelled(label, [slot])
        return self._alone[label, text]

    def add_labelled(self, label: str, run: Run) -> None:
        quote = "" if _NEEDS_QUOTES.search(text_of(run)) else '"'
        self.add([f"{label}: {quote}", *run, quote] if label else run)

    def add_split(self, slot: Slot, codes: re.Pattern[str]) -> None:
        """A string in which codes stand between the words."""
        self.add(list(_around(slot, codes, "\n")))

    def add_table(self, rows: Sequence[dict[int, Run]], is_wording: bool = False) -> None:
        """As tab-separated values, so that headings are fields. A row has its cells by column."""
        columns = sorted({column for row in rows for column in row})
        self.add(self._grid(rows, columns), is_wording)
        block: list[dict[int, Run]] = []
        for row in (*rows, {}):
            if row:
                block.append(row)
                continue
            # Keys and their values may stand above or below a wider table.
            if len(columns) > 2 and len(used := {column for row in block for column in row}) == 2:
                self.add(self._grid(block, sorted(used)))
            block = []

    def _grid(self, rows: Sequence[dict[int, Run]], columns: list[int]) -> list[_Piece]:
        if len(rows) * len(columns) > self._room:
            self._spend(len(rows) * len(columns))
        pieces: list[_Piece] = []
        may_be_form = len(rows) <= _LONGEST_FORM and len(columns) > 2
        for row in rows:
            before = ""
            for column in columns:
                if run := row.get(column):
                    text = text_of(run)
                    needs_quotes = not text.isalnum() and _NEEDS_QUOTES.search(text)
                    pieces += _quoted(run) if needs_quotes else run
                    # Neither a form's label nor a notation within the cell is seen in a table.
                    if before.endswith((":", "：")):
                        self.add([before, " ", *run])
                    elif may_be_form and _LABEL.fullmatch(before) and _DATA.search(text):
                        self.add([before, ": ", *run])
                    elif ":" in text[:-1] or (needs_quotes and _HAS_NOTATION.search(text)):
                        self.add(run)
                    before = text.rstrip() if len(text) < _LONGEST_LABEL else ""
                pieces.append("\t")
            pieces[-1:] = "\n"
        return pieces

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise Unreadable(f"it holds more than {MOST_CHARACTERS >> 20} million characters")

    def apply(self, edits: Sequence[Edits]) -> None:
        """Hand each edit to the slots that it covers. The first of them gets the stand-in."""
        for pieces, its_edits in zip(self._pieces, edits, strict=True):
            if not its_edits:
                continue
            starts = list(accumulate(map(len, _strings(pieces)), initial=0))
            for start, end, new in its_edits:
                index = bisect_right(starts, start) - 1
                while starts[index] < end:
                    piece, at = pieces[index], starts[index]
                    index += 1
                    if isinstance(piece, str) or not piece.text:
                        continue
                    slot, shift = (
                        (piece, 0) if isinstance(piece, Slot) else (piece.slot, piece.offset)
                    )
                    first, last = max(start, at) - at, min(end, starts[index]) - at
                    slot.edits.append((first + shift, last + shift, new))
                    new = ""


_QUOTE = re.compile('(?=")')


def _quoted(run: Run) -> Iterator[_Piece]:
    yield '"'
    for piece in run:
        if isinstance(piece, str):
            yield piece.replace('"', '""')
        else:
            yield from _around(piece, _QUOTE, '"')
    yield '"'


def _around(slot: Slot, pattern: re.Pattern[str], instead: str) -> Iterator[_Piece]:
    position = 0
    for match in pattern.finditer(slot.text):
        yield from (_Part(slot, position, match.start()), instead)
        position = match.end()
    yield _Part(slot, position, len(slot.text))
