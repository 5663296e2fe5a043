"""Tables that have no delimiter: columns aligned with spaces, HTML, and lists of rows."""

import html
import re
from collections.abc import Callable, Iterator

from gateway.finding.fields.literals import CLOSED_STRING, NULLS, token_leaf, walk
from gateway.finding.fields.lookalikes import COLUMN_TYPE, TYPE
from gateway.finding.fields.model import (
    Leaf,
    Reading,
    leaf,
    line_end,
    looks_like_data,
    skip,
    table_margin,
    trimmed,
)
from gateway.text.automata import Extent

IsDeclared = Callable[[str], bool]
GridReader = Callable[[str, int, int, IsDeclared], Reading]
"""Takes the text, a position in it, and the offset before which all has been read."""

_CHUNK = re.compile(r"\S++(?: \S++)*+")
_WORD = re.compile(r"\S++")
_HEADINGS = re.compile(
    r" *+(?:(?:[^\W\d]|[#%.])[\w./%-]*+(?<![a-z]{3}\.)(?:\(\w++\))? *+){1,100}+\r?"
)
_RULE = re.compile(r" *+[-=─]{2}[-=─ ]*+\r?")
# A separator, a column's type, or a description in a manual.
_NO_VALUE = re.compile(
    rf"[-=:#|│]++(?!\S)|<none>|(?:{COLUMN_TYPE.pattern})(?![^\s,])|(?:the|an?) |(?:[a-z]+ ){{3}}"
)
_INDEXED_ROW = re.compile(r"(\S++(?: \S++)*+)  ++(?:-?\d|NaN)")
_NEXT_ROW_OF_DATA = re.compile(
    r""",\s*+\[\s*+["']?(?:[A-Z](?![a-z]*+[-_A-Z])|[^\0-\x7f]|[\d\[*]|\S{1,64}@)"""
)
_MAX_LINE = 2000


def _is_key_and_value(key: str, value: str) -> bool:
    """Whether two cells are a pair. Two headings would be written in the same letter case."""
    styles = [(cell.islower(), cell.isupper()) for cell in (key, value)]
    return styles[0] != styles[1] or looks_like_data(value.rstrip("12"))


def is_listed_pair(key: str, value: str, text: str, end: int) -> bool:
    """The same for a list that ends at `end`. A key is spelled as in code, and so is the next."""
    if looks_like_data(value.rstrip("12")):
        return True
    is_other = value in ("ASC", "DESC") or _NEXT_ROW_OF_DATA.match(text, end)
    return key[:1].islower() and not (value[:1].islower() or is_other)


def _cell(text: str, start: int, end: int, key: str) -> list[Leaf]:
    value = text[start:end]
    return [] if value in NULLS or value in ("-", "<none>") else leaf(start, end, value, (key,))


def _extents(pattern: re.Pattern[str], line: str) -> list[Extent]:
    return [match.span() for match in pattern.finditer(line)]


class _Aligned:
    """What pandas, tabulate and kubectl print, if the line at `line_start` is part of that."""

    def __init__(self, text: str, line_start: int, is_declared: IsDeclared) -> None:
        self._text = text
        self._is_declared = is_declared
        self._margin = table_margin(text, line_start)
        self._lines = self._lines_from(line_start)
        above = text[max(0, line_start - _MAX_LINE) : line_start][:-1].rpartition("\n")[2]
        self._above = above[skip(self._margin, above, 0) :]

    def _lines_from(self, position: int) -> Iterator[tuple[int, str]]:
        while position < len(self._text):
            start, end = skip(self._margin, self._text, position), line_end(self._text, position)
            line, position = self._text[start:end], end + 1
            if not _RULE.fullmatch(line):
                yield start, line

    def read(self) -> Reading:
        start, line = next(self._lines, (0, ""))
        chunks = _extents(_CHUNK, line[:_MAX_LINE])
        cells = [line[a:b] for a, b in chunks]
        above = [] if _RULE.fullmatch(self._above) else _extents(_CHUNK, self._above)
        is_first = len(above) < 2 or len(above) < len(chunks)
        if len(cells) == 2 and self._is_declared(cells[0]):
            if TYPE.match(cells[1]) or _NO_VALUE.match(cells[1]):
                return Reading([], start)
            if not is_first or (_is_key_and_value(*cells) and not self._is_declared(cells[1])):
                found = _cell(self._text, start + chunks[1][0], start + chunks[1][1], cells[0])
                # Indented, such a line is from a help text or from source code.
                return Reading([] if chunks[0][0] else found, start + len(line))
        if len(cells) == 1 and not chunks[0][0] and self._is_declared(cells[0]):
            return self._index(start + len(line), cells[0])
        if not (is_first and _HEADINGS.fullmatch(line)):
            return Reading([], start)
        if (ruled := self._by_rule(start, line)).leaves:
            return ruled
        # pandas leaves only one space before a heading that is wider than its values.
        words = _extents(_WORD, line)
        readings = [Reading([], start)]
        for headings in (chunks,) if words == chunks else (words, chunks):
            labels = enumerate(line[a:b] for a, b in headings)
            if columns := {index: key for index, key in labels if self._is_declared(key)}:
                readings.append(self._body(headings, columns, start, line))
        return max(readings, key=lambda reading: (reading.end, len(reading.leaves)))

    def _index(self, end: int, key: str) -> Reading:
        """pandas names its index on a line of its own, as after `groupby`."""
        found: list[Leaf] = []
        for start, line in self._lines:
            if not (row := _INDEXED_ROW.match(line)):
                break
            found += _cell(self._text, start, start + row.end(1), key)
            end = start + len(line)
        return Reading(found, end)

    def _by_rule(self, start: int, header: str) -> Reading:
        """sqlcmd and SQL*Plus leave one space between cells, and underline each column."""
        text, below = self._text, start + len(header) + 1
        rule = text[below : line_end(text, below)]
        cells = _extents(_WORD, rule) if _RULE.fullmatch(rule) and "  " not in rule else []
        if len(cells) < 2:
            return Reading([], start)
        columns = {(a, b): key for a, b in cells if self._is_declared(key := header[a:b].strip())}
        found: list[Leaf] = []
        for start, line in self._lines_from(below):
            if not line.strip() or any(line[b : b + 1].strip() for _, b in cells[:-1]):
                break
            for (a, b), key in columns.items():
                b = len(line) if b == cells[-1][1] else min(b, len(line))
                found += _cell(text, *trimmed(text, start + min(a, b), start + b), key)
        return Reading(found, start)

    def _body(
        self, headings: list[Extent], columns: dict[int, str], top: int, header: str
    ) -> Reading:
        found: list[Leaf] = []
        end, after_gap = 0, False
        for start, line in self._lines_from(top + len(header) + 1):
            chunks = _extents(_CHUNK, line)
            if not chunks or (not end and len(chunks) == 1 and chunks[0][1] < headings[0][0]):
                after_gap = bool(end)  # pandas gives the index's name a line of its own.
                continue
            if not _is_row(line, chunks, headings, header):
                break
            if after_gap and (len(chunks) < len(headings) or _HEADINGS.fullmatch(line)):
                break
            for index, key in columns.items():
                a, b = _under(line, chunks, headings, index)
                found += _cell(self._text, start + a, start + b, key)
            end, after_gap = start + len(line), False
        return Reading(found, end)


def read_aligned(text: str, line_start: int, _: int, is_declared: IsDeclared) -> Reading:
    if text.find("  ", line_start, line_end(text, line_end(text, line_start) + 1)) < 0:
        return Reading([], line_start)
    return _Aligned(text, line_start, is_declared).read()


def _is_row(line: str, chunks: list[Extent], headings: list[Extent], header: str) -> bool:
    ends = {word.end() for word in _WORD.finditer(line)}
    if len(headings) == 1:
        return len(chunks) == 2 and line[0].isdigit() and chunks[1][1] == headings[0][1]
    if len(_extents(_CHUNK, header)) == len(headings) and len(chunks) > 1:
        return any(a == chunks[0][0] or b in ends for a, b in headings)
    # With single spaces between cells, only a flush right edge tells a table from other text.
    is_padded = (
        len(chunks) > 1 or (chunks and chunks[0][0] != headings[0][0]) or "  " in header.strip()
    )
    is_flush = all(b in ends for _, b in headings) and max(ends) == headings[-1][1]
    return bool(is_padded and is_flush)


def _under(line: str, chunks: list[Extent], headings: list[Extent], index: int) -> Extent:
    """The cell under a heading. Wide characters shift a row, and then its cells are counted."""
    left, right = headings[index]
    under = [(a, b) for a, b in chunks if a < right and b > left]
    is_aligned = under and (under[0][0] == left or under[-1][1] == right)
    has_every_cell = len(chunks) == len(headings) + (headings[0][0] >= chunks[0][1])
    if has_every_cell and not is_aligned:
        return chunks[index - len(headings)]
    if not under:
        return 0, 0
    start, end = under[0][0], under[-1][1]
    if has_every_cell:
        return start, end
    if index and start < (previous := headings[index - 1][1]):
        start = max(start, line.find(" ", previous, left))
    if index + 1 < len(headings) and end > (following := headings[index + 1][0]):
        end = gap if (gap := line.rfind(" ", right, following)) > 0 else end
    return trimmed(line, start, end)


_HTML_PART = re.compile(r"(?i)<(/?)(table|tr|td|th)\b[^<>]*+>")
_HTML_TEXT = re.compile(r">\s*+([^<]*[^<\s])")
IN_HTML_CELL = re.compile(r"(?i):?\s{0,80}+(?:</\w{1,8}>){0,3}?</t[dh]>")


def _html_rows(text: str, position: int) -> Iterator[list[tuple[bool, list[Extent]]]]:
    """For each cell, whether it is a heading, and the pieces of text between its tags."""
    row: list[tuple[bool, list[Extent]]] = []
    opening = None
    for tag in _HTML_PART.finditer(text, position):
        name = tag[2].lower()
        if opening:
            pieces = _HTML_TEXT.finditer(text, opening.end() - 1, tag.start())
            row.append((opening[2].lower() == "th", [piece.span(1) for piece in pieces]))
        opening = tag if name in ("td", "th") and not tag[1] else None
        if row and name in ("tr", "table"):
            yield row
            row = []
        if name == "table" and tag[1]:
            return
    if opening:
        pieces = _HTML_TEXT.finditer(text, opening.end() - 1)
        row.append((False, [piece.span(1) for piece in pieces]))
    yield row


def read_html(text: str, position: int, floor: int, is_declared: IsDeclared) -> Reading:
    """The rest of the HTML table in which the cell at `position` is a heading or a key."""
    start = max(floor, text.rfind("<tr", floor, position), text.rfind("<TR", floor, position))
    before = text[max(0, start - 200) : start].lower()
    is_first = before.rfind("<table") >= before.rfind("</tr")
    found: list[Leaf] = []
    columns: dict[int, str] = {}
    end = position
    for row in _html_rows(text, start):
        labels = [" ".join(text[a:b] for a, b in pieces).rstrip(":：") for _, pieces in row]
        is_pair = len(row) == 2 and not row[1][0] and not columns and is_declared(labels[0])
        is_pair = is_pair and (row[0][0] or not is_first or _is_key_and_value(*labels))
        if not is_pair and (is_first or all(is_heading for is_heading, _ in row)):
            columns = {index: key for index, key in enumerate(labels) if is_declared(key)}
        else:
            keys = {1: labels[0]} if is_pair and not TYPE.match(labels[1]) else columns
            cells = [(keys[n], pieces) for n, (_, pieces) in enumerate(row) if n in keys]
            for key, (a, b) in ((key, piece) for key, pieces in cells for piece in pieces):
                value = html.unescape(text[a:b]).strip()
                found += [] if value in NULLS else leaf(a, b, value, (key,))
        end, is_first = max([end, *(b for _, pieces in row for _, b in pieces)]), False
    return Reading(found, end)


_BOUND_BELOW = r"\([^\n]{1,2000}+\n\[parameters: \[?"
"""SQLAlchemy's errors give the values under the statement."""
_ROWS = r"""["']?(?i:rows|data|values|results?|records)["']?: ?\[\s*+(?=[\[(])"""
_BEFORE_ROWS = (
    rf"""[\s}}]*+,?\s*+(?:["']\w++["']: ?(?:\w++|{CLOSED_STRING}|\[[^\[\]]*+\]),\s*+){{0,3}}?"""
    + _ROWS
)
_ROWS_START = re.compile(_ROWS)
_COLUMNS = r"""(?i:columns|cols|fields|headers|rowType|schema|meta)["']: ?"""
_COLUMNS_KEY = re.compile(rf"{_COLUMNS}\Z")
_LISTED_HEADINGS = re.compile(
    rf"""(?P<headings>[\[(](?:\s*+(?:{CLOSED_STRING}|`?\w++`?),?)++\s*+[\])])(?:,\s*+(?=[\[(])"""
    rf"|(?P<named>\s++(?i:values)\s*+(?:{_BOUND_BELOW})?(?=\()|{_BEFORE_ROWS}))?"
)
_DESCRIBED_HEADINGS = re.compile(
    rf"(?P<headings>\[(?:\s*+\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}},?)++\s*+\])"
    rf"(?P<named>{_BEFORE_ROWS})?"
)
_DESCRIBED_START = re.compile(rf"{_COLUMNS}(?=\[\s*+\{{)")
_DESCRIBED_NAME = re.compile(rf"""["'](?:[Nn]ame|column_name)["']: ?({CLOSED_STRING})""")
_NAME_KEY = re.compile(r"""[Nn]ame["']: ?["']\Z""")
_IN_ONE_OBJECT = re.compile(r"(?:[^{}]++|\{[^{}]*+\})*+")
_TITLE_ROWS = re.compile(rf"\[\s*+(?:\[\s*+{CLOSED_STRING}?\s*+\],\s*+)*+\Z")
_PARAMETER = re.compile(r"\s*+(?:[?%$:@{]|[A-Za-z_](?!['\"]))")
_HEADING = re.compile(rf"{CLOSED_STRING}|\w++")


def _described_headings(text: str, position: int, floor: int) -> re.Match[str] | None:
    """`"columns": [{"name": "zip", "type": "text"}]`, if `position` lies in such a list."""
    if not _NAME_KEY.search(text, max(0, position - 10), position):
        return None
    starts = list(_DESCRIBED_START.finditer(text, max(floor, position - 4000), position))
    return _DESCRIBED_HEADINGS.match(text, starts[-1].end()) if starts else None


def read_listed(text: str, position: int, floor: int, is_declared: IsDeclared) -> Reading:
    """Rows as lists beside a list of headings, as from a spreadsheet's API or in SQL's INSERT."""
    start = max(text.rfind(bracket, floor, position) for bracket in "[(")
    header = _LISTED_HEADINGS.match(text, start) if start >= 0 else None
    if not (header := header or _described_headings(text, position, floor)):
        return Reading([], position)
    heading = _HEADING if header.re is _LISTED_HEADINGS else _DESCRIBED_NAME
    labels = [label.strip("\"'") for label in heading.findall(header["headings"])]
    columns = {index: key for index, key in enumerate(labels) if is_declared(key)}
    quote = '"' if text[position - 1] == '"' and header[0][0] == "[" else "'"
    if header["named"]:
        return _rows(text, header.end(), columns, quote)
    if key := _COLUMNS_KEY.search(text, max(0, header.start() - 12), header.start()):
        return Reading(_rows_above(text, key, columns, quote), header.end("headings"))
    has_rows = header.end() > header.end("headings") and text[position - 1] in "\"'"
    if not (has_rows and _TITLE_ROWS.search(text, max(0, start - 300), start)):
        return Reading([], position)
    is_pair = len(labels) == 2 and is_listed_pair(
        labels[0], labels[1], text, header.end("headings")
    )
    return Reading([], position) if is_pair else _rows(text, header.end(), columns, quote)


def _rows_above(text: str, key: re.Match[str], columns: dict[int, str], quote: str) -> list[Leaf]:
    """The rows that stand before the key of their headings, in the same object."""
    starts = list(_ROWS_START.finditer(text, text.rfind(key[0], 0, key.start()) + 1, key.start()))
    found, end = _rows(text, starts[-1].end(), columns, quote) if starts else ([], key.start())
    return found if _IN_ONE_OBJECT.fullmatch(text, end, key.start()) else []


def _rows(text: str, start: int, columns: dict[int, str], quote: str) -> Reading:
    found: list[Leaf] = []
    index, end = -1, start
    for kind, token, _, depth in walk(text, start):
        ends_row = kind == "close" and index >= 0
        if kind == "prose" or not (depth or ends_row or kind in ("comma", "newline", "margin")):
            break
        if index < 0 and kind == "open" and token["open"] != text[start]:
            break
        end = token.end()
        if not depth:
            index = -1
        elif depth == 1 and (kind == "comma" or index < 0):
            index += 1
        elif index in columns and not _PARAMETER.match(token[0]):
            found += token_leaf(kind, token, (columns[index],), quote)
    return Reading(found, end)
