"""Lines and tables, from strings that have only a position: on a PDF's page or in a picture."""

from typing import NamedTuple

from gateway.documents.passages import Passages, Run, Slot, joined

_MOST_STRAY_ROWS = 3
_MOST_COLUMNS = 60


class Box(NamedTuple):
    text: str
    left: float
    right: float


Row = list[Box]


def add_rows(passages: Passages, rows: list[Row]) -> list[list[Slot]]:
    """Add the rows as lines, and again as tables wherever their boxes stand in columns."""
    slots = [[Slot(box.text) for box in row] for row in rows]
    passages.add(as_lines(slots))
    start = 0
    while start < len(rows):
        table, end = _table_under(start, rows, slots)
        if len(table) > 1:
            passages.add_table(table)
        start = end
    return slots


def as_lines(slots: list[list[Slot]]) -> Run:
    return joined((joined(([slot] for slot in row), "   ") for row in slots), "\n")


def edited_lines(slots: list[list[Slot]]) -> str:
    return "\n".join("\t".join(slot.edited() for slot in row) for row in slots)


def _table_under(
    start: int, rows: list[Row], slots: list[list[Slot]]
) -> tuple[list[dict[int, Run]], int]:
    """The rows whose boxes stand under those of the row at `start`, and where they end."""
    headings, end = rows[start], start + 1
    if not 1 < len(headings) <= _MOST_COLUMNS:
        return [], end
    table: list[dict[int, Run]] = [{column: [slot] for column, slot in enumerate(slots[start])}]
    for index in range(start + 1, len(rows)):
        if index - end > _MOST_STRAY_ROWS:
            break
        under = [
            (column, slot)
            for box, slot in zip(rows[index], slots[index], strict=True)
            if (column := _column_of(box, headings)) is not None
        ]
        cells: dict[int, Run] = {column: [slot] for column, slot in under}
        # A row that is much wider than the first is the heading of another table.
        if len(rows[index]) > len(cells) + 1 and len(rows[index]) > len(headings):
            break
        if len(cells) > 1:
            table.append(cells)
            end = index + 1
    return table, end


def _column_of(box: Box, headings: Row) -> int | None:
    """The heading that the box overlaps most, or else the nearest, if it is near."""
    overlaps = [min(box.right, each.right) - max(box.left, each.left) for each in headings]
    best = max(overlaps)
    column = overlaps.index(best)
    return column if best > (headings[column].left - headings[column].right) / 2 else None
