"""Cutting the lines of a CSV, TSV or Markdown table into cells."""

import re
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from gateway.finding.fields.literals import NULLS
from gateway.finding.fields.model import FieldValue, Leaf, Path, line_end, trimmed
from gateway.work.deadline import checkpoint

DELIMITERS = ("|", "│┃┆", "\t", ";", ",", "；", "，")
_CELLS = {
    delimiter: re.compile(
        rf' *+"(?P<quoted>(?:[^"]++|"")*+)(?:" *+(?:\r(?=\n))?(?=[{delimiter}\r\n]|\Z)|\Z)'
        rf"|(?:[^{delimiter}\\\n]++|\\\||\\)*+"
    )
    for delimiter in DELIMITERS
}
_WHOLE_CELLS = {
    delimiter: re.compile(rf'("(?:[^"]++|"")*+"|[^{delimiter}"\\]*+)[{delimiter}]|(?s:.+)').findall
    for delimiter in DELIMITERS
}
"""Those of one line, each with a delimiter after it. The first that is not whole takes the rest."""
_EMPHASIS = re.compile(r"\*\*([^*].*)\*\*|`([^`]++)`")


class Cell(Struct, frozen=True, gc=False):
    start: int
    end: int
    value: str


class Row(NamedTuple):
    cells: list[Cell]
    end: int
    spaced: bool
    """Whether every delimiter is full-width or has a space after it, as in a sentence."""


def _cell(text: str, match: re.Match[str], delimiter: str) -> Cell:
    if match["quoted"] is not None:
        return Cell(*match.span("quoted"), match["quoted"].replace('""', '"'))
    return _bare_cell(text, *match.span(), delimiter)


def _bare_cell(text: str, start: int, end: int, delimiter: str) -> Cell:
    start, end = trimmed(text, start, end)
    if delimiter != "|":
        return Cell(start, end, text[start:end])
    if emphasis := _EMPHASIS.fullmatch(text, start, end):
        start, end = emphasis.span(emphasis.lastindex or 0)
    return Cell(start, end, text[start:end].replace("\\|", "|"))


def read_row(
    text: str, position: int, delimiter: str, bordered: bool = False, most: float = inf
) -> Row:
    cells: list[Cell] = []
    spaced = True
    # In Markdown a quote is only a character, so it never carries a cell past its line.
    limit = line_end(text, position) if bordered else len(text)
    while len(cells) < most and (match := _CELLS[delimiter].match(text, position, limit)):
        checkpoint()
        cells.append(_cell(text, match, delimiter))
        position = match.end() + 1
        if not text.startswith(tuple(delimiter), match.end()):
            break
        spaced = spaced and text[position : position + 1] in " \r\n"
    spaced = delimiter in "，；" or (spaced and delimiter in ",;")
    return Row(cells, position, spaced and len(cells) > 1)


def column_leaves(
    text: str, cells: list[tuple[int, str]], delimiter: str, path: Path
) -> Iterator[Leaf]:
    """From where each cell starts, and all that is written in it."""
    for start, written in cells:
        if not (value := written.strip()):
            continue
        start += written.find(value)
        end = start + len(value)
        if value[0] == '"':
            start, end, value = start + 1, end - 1, value[1:-1].replace('""', '"')
        elif value[0] in "*`":
            start, end, value = astuple(_bare_cell(text, start, end, delimiter))
        if value and value not in NULLS:
            yield path, FieldValue(start, end, "", value, False, "")


def whole_cells(line: str, delimiter: str) -> list[str]:
    """As they are written. None at all if a quote or a backslash leaves the cuts in doubt."""
    line = line.removesuffix("\r")
    if not ('"' in line or "\\" in line or len(delimiter) > 1):
        return line.split(delimiter)
    cells: list[str] = _WHOLE_CELLS[delimiter](line + delimiter[0])
    return cells if sum(map(len, cells)) + len(cells) == len(line) + 1 else []
