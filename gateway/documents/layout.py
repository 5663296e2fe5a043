"""Lines and tables, from strings that have only a position: on a PDF's page or in a picture."""

import re
from itertools import pairwise
from typing import NamedTuple

from gateway.documents.passages import Passages, Run, Slot, joined

_MOST_STRAY_ROWS = 4
_MOST_COLUMNS = 60
_MOST_GUESSES = 4
_HEADING = re.compile(r"[^\d@]{1,40}(?<![:：])\d?")


class Box(NamedTuple):
    text: str
    left: float
    right: float


Row = list[Box]
Placed = list[tuple[Box, Slot]]


class Layout:
    """Adds rows as lines, and again as tables wherever their boxes stand in columns."""

    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._open_headings: Row = []
        """Of a table that reached the end of the page before."""

    def add_page(self, rows: list[Row]) -> list[list[Slot]]:
        placed = [[(box, Slot(box.text)) for box in row] for row in rows]
        slots = [[slot for _, slot in row] for row in placed]
        lines = (joined(([one] for one in row), "   ") for row in slots)
        self._passages.add(joined(lines, "\n"), is_wording=True)
        for line in slots:
            for label, value in pairwise(line if len(line) > 2 else ()):
                if label.text.endswith((":", "：")):
                    self._passages.add([label.text, " ", value])
        above, self._open_headings = self._open_headings, []
        first_headings = next(filter(_may_head, rows), [])
        if above and [box.text for box in above] != [box.text for box in first_headings]:
            self._add_table(above, placed)
        end = guesses = 0
        for index, row in enumerate(rows):
            if not 1 < len(row) <= _MOST_COLUMNS:
                continue
            # What looked like a row of one table may be the headings of the next.
            is_new = _may_head(row) and not _may_head(rows[index - 1]) and guesses < _MOST_GUESSES
            if index >= end or is_new:
                guesses += index < end
                end = max(end, index + 1 + self._add_table(row, placed[index + 1 :], slots[index]))
        return slots

    def _add_table(self, headings: Row, below: list[Placed], top: list[Slot] | None = None) -> int:
        """Gives the number of rows that it reaches down."""
        table: list[dict[int, Run]] = [dict(enumerate([one] for one in top or ()))]
        table[0] = table[0] or {column: [box.text] for column, box in enumerate(headings)}
        length = 0
        for index, row in enumerate(below):
            if index - length > _MOST_STRAY_ROWS:
                break
            under = ((_column_of(box, headings), slot) for box, slot in row)
            cells: dict[int, Run] = {column: [slot] for column, slot in under if column is not None}
            if len(row) > max(len(cells) + 1, len(headings)):
                break
            if len(cells) > 1:
                table.append(cells)
                length = index + 1
        if length:
            self._passages.add_table(table)
            if len(below) - length <= _MOST_STRAY_ROWS and _may_head(headings):
                self._open_headings = self._open_headings or headings
        return length


def edited_lines(slots: list[list[Slot]]) -> str:
    return "\n".join("\t".join(slot.edited() for slot in row) for row in slots)


def _may_head(row: Row) -> bool:
    return len(row) > 1 and all(_HEADING.fullmatch(box.text) for box in row)


def _column_of(box: Box, headings: Row) -> int | None:
    """The heading that the box overlaps most, or else the nearest, if it is near."""
    overlaps = [min(box.right, each.right) - max(box.left, each.left) for each in headings]
    best = max(overlaps)
    column = overlaps.index(best)
    return column if best > (headings[column].left - headings[column].right) / 2 else None
