"""Cutting a printed result into rows of cells, whichever client printed it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from gateway.finding.fields import FieldValue
from gateway.finding.fields.escapes import ENTITIES
from gateway.finding.fields.literals import NULLS
from gateway.finding.fields.model import trimmed
from gateway.finding.sql.columns import Results
from gateway.work.deadline import checkpoint

Cell = FieldValue | None
"""None is an empty cell, or a null."""
Line = tuple[int, int]

_RULER = re.compile(r"[-=+|: ─-╿]++")
_DASHES = re.compile(r"[-=]+")
_RECORD = re.compile(r"-\[ RECORD \d+ \]|\*{3,} \d+\. row")
_BARS = "|│┃"
_DELIMITERS = ("[│┃┆]", r"\|", "\t", ",", ";", " {2,}")
_QUOTED = r'"(?:[^"]|"")*+"|' + r"'(?:[^']|'')*+'"
_LINE = re.compile(r'(?:(?<![^\n,;\t])"(?:[^"]|""){0,5000}+"(?![^\r\n,;\t])|[^\r\n])++')
_HTML_ROW = re.compile(r"(?is)<tr\b.*?(?:</tr>|\Z)")
_HTML_CELL = re.compile(r"(?is)<t[dh]\b[^<>]*+>(.*?)(?:</t[dh]>|\Z)")
_PAIR = re.compile(r"[ -]*+(?P<name>[^=:|\n]{1,200}?) *(?P<sign> =|:| \|)(?: +|\Z)")
_TYPES = re.compile(r"varchar|u?int\d+|double|float|date|boolean|timestamp.*|decimal\(.*|blob|json")

# What clients say around the rows is made of these words alone, so it cannot be a value.
_TELLING = "rows? results? records? query set time ok success(?:ful(?:ly)?)? columns? denied output"
_FILLING = (
    "affected are back changed completed data elapsed empty execut(?:ed|ion) fetched first"
    " in is limited matched more ms no of only permission returned s sec(?:onds)? selected showing"
    " found here shown sql the to total truncated warnings? was were with x"
)
_SAID = "|".join((_TELLING + " " + _FILLING).split())
_AMOUNT = (
    r"\d[\d.,]*+ ?(?=(?:of \d+ |more |total )?(?:rows?|results?|records?|col|warn|m?s\b|sec))"
    r"|(?:rows|affected|returned|records|results)\b:? ?\d{1,3}\b"
)
_REMARK = re.compile(rf"(?i)(?:{_AMOUNT}|\W|(?:{_SAID})\b)++")
_TELLS = re.compile(rf"(?i).*\b(?:{_TELLING.replace(' ', '|')})\b")
_FENCE_OR_TAG = re.compile(r"```\w*|</?[\w-]+>")


def lines_of(text: str, start: int, end: int) -> list[Line]:
    """A line break in a quoted cell ends no line."""
    return [line.span() for line in _LINE.finditer(text, start, end) if line[0].strip()]


def is_remark(line: str) -> bool:
    if len(line) >= 200:
        return False
    line = line.strip(" \ufeff")
    return bool((_REMARK.fullmatch(line) and _TELLS.match(line)) or _FENCE_OR_TAG.fullmatch(line))


def pairs_in(text: str, lines: list[Line], results: Results) -> list[tuple[str, Cell]] | None:
    """A result that has a line for each column of each row, with the column's name. Or None."""
    is_marked = any(_RECORD.match(text, *line) for line in lines)
    lines = [line for line in lines if not (_RECORD.match(text, *line) or _is_frame(text, line))]
    matches = [_PAIR.match(text, *line) for line in lines]
    if not (matches and (first := matches[0])):
        return None
    is_named = results.is_heading(first["name"]) or (results.is_open and all(matches))
    is_named |= len(lines) == 1 and is_remark(first["name"])  # `Result: 5`
    if not (is_marked or (is_named and first["sign"] != " |")):
        return None
    pairs, name = [], ""
    for (start, end), pair in zip(lines, matches, strict=True):
        if pair and (results.is_open or pair is first or results.is_heading(pair["name"])):
            name, start = pair["name"], pair.end()
        pairs.append((name, _cell(text, start, end)))
    return pairs


def rows_in(text: str, lines: list[Line], results: Results) -> list[list[Cell]]:
    if lines and (rows := _html_rows(text, lines[0][0], lines[-1][1])):
        return _without_index(rows, results)
    rulers = [line for line in lines if _is_ruler(text, line)]
    lines = [line for line in lines if not _is_frame(text, line)]
    is_drawn = bool(rulers and re.search(r"[^-=─ ]", text[slice(*rulers[0])]))
    if rulers and not is_drawn:
        cuts = [run.start() - rulers[0][0] for run in _DASHES.finditer(text, *rulers[0])]
        if len(cuts) > 1:
            return [_aligned(text, line, cuts) for line in lines]
    if is_drawn and (barred := [ln for ln in lines if re.search(f"[{_BARS}]", text[slice(*ln)])]):
        lines = barred  # the rest is prose around a drawn table
    lines = [_unframed(text, line) for line in lines]
    rows = _split(text, lines, _delimiter(text, lines[:50], results))
    return _without_index([row for row in rows if not _is_types(row)], results)


def _is_ruler(text: str, line: Line) -> bool:
    return bool(_RULER.fullmatch(text, *line) and re.search(r"[-=─━═]", text[slice(*line)]))


def _is_frame(text: str, line: Line) -> bool:
    return _is_ruler(text, line) or is_remark(text[slice(*line)])


def _is_types(row: list[Cell]) -> bool:
    return all(cell and _TYPES.fullmatch(cell.value) for cell in row)


def _unframed(text: str, line: Line) -> Line:
    start, end = trimmed(text, *line)
    is_framed = end - start > 1 and text[start] in _BARS and text[end - 1] in _BARS
    return (start + 1, end - 1) if is_framed and text[start + 1] == " " else line


def _delimiter(text: str, sample: list[Line], results: Results) -> str:
    """The one that most often gives as many cells as the query has columns."""

    def fitting(delimiter: str) -> int:
        widths = map(len, _without_index(_split(text, sample, delimiter), results))
        if results.is_open:  # the header or the first row, and then the rows that are as wide
            first = next(widths, 0)
            return (first > 1) * (1 + sum(w == first for w in widths))
        return sum(width in results.widths and width > 1 for width in widths)

    if results.widths == {1} and not results.is_open:
        return "\0"
    # Values hold spaces and commas, but seldom a bar.
    drawn = next((each for each in _DELIMITERS[:3] if fitting(each)), None)
    best = drawn or max(_DELIMITERS, key=fitting)
    return best if fitting(best) else r"[|\t]"


def _split(text: str, lines: list[Line], delimiter: str) -> list[list[Cell]]:
    cell = re.compile(rf"(?s)((?:{_QUOTED})(?={delimiter}|\Z)|.*?)(?:(?P<more>{delimiter})|\Z)")
    rows = []
    for start, end in lines:
        checkpoint()
        if delimiter.startswith(" "):
            start, end = trimmed(text, start, end)
        row: list[Cell] = []
        for found in cell.finditer(text, start, end):
            row.append(_cell(text, *found.span(1)))
            if not found["more"]:
                break
        rows.append(row)
    return rows


def _aligned(text: str, line: Line, cuts: list[int]) -> list[Cell]:
    """By the runs of a ruler. Where a value runs over a cut, the line is one cell, in doubt."""
    start, end = line
    inner = [min(start + cut, end) for cut in cuts[1:]]
    if any(at < end and not text[at - 1].isspace() for at in inner):
        return [_cell(text, start, end)]
    return [_cell(text, *span) for span in pairwise([start, *inner, end])]


def _html_rows(text: str, start: int, end: int) -> list[list[Cell]]:
    def cells(row: re.Match[str]) -> Iterator[Cell]:
        for found in _HTML_CELL.finditer(text, *row.span()):
            cell = _cell(text, *found.span(1))
            yield cell and replace(cell, value=ENTITIES.decode(cell.value))

    return list(filter(None, (list(cells(row)) for row in _HTML_ROW.finditer(text, start, end))))


def _without_index(rows: list[list[Cell]], results: Results) -> list[list[Cell]]:
    """pandas numbers the rows, in a column of its own."""
    if len(rows) < 2 or (not results.is_open and len(rows[1]) - 1 not in results.widths):
        return rows
    if not all(row[0] and row[0].value == str(at) for at, row in enumerate(rows[1:])):
        return rows
    header = rows[0] if rows[0][0] else rows[0][1:]
    return [header, *(row[1:] for row in rows[1:])] if len(header) < len(rows[1]) else rows


def _cell(text: str, start: int, end: int) -> Cell:
    start, end = trimmed(text, start, end)
    value = text[start:end]
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        start, end, value = start + 1, end - 1, value[1:-1].replace(value[0] * 2, value[0])
    return FieldValue(start, end, "", value, False, "") if value and value not in NULLS else None
