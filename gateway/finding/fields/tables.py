"""CSV, TSV and Markdown tables: declared columns, and rows that are a key and its value."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from gateway.finding.fields.cells import DELIMITERS, Cell, Row, column_leaves, read_row, whole_cells
from gateway.finding.fields.literals import NULLS
from gateway.finding.fields.lookalikes import COLUMN_TYPE, TYPE
from gateway.finding.fields.model import (
    Leaf,
    Reading,
    leaf,
    line_end,
    looks_like_data,
    skip,
    table_margin,
)
from gateway.work.deadline import checkpoint

_RULE = re.compile(r"[ >|+:│├-╏╞-╫]*+[-=─━═][-= |+:─-╿]*+\r?$", re.M)
_LABEL = re.compile(r"""(?:[^(){}\[\]="]|\([^()]*+\)|\[[^\[\]]*+\]){0,200}+""")
_PROSE = re.compile(r"^(?:and|or|then|please|I|We|SELECT|select|#|//) |^'|[.:!]$|(?:\S+ ){4}")
_CHINESE_PROSE = re.compile(r"[。！？请我你您]|：$")
_KEY_VALUE_HEADER = re.compile(r'(?im)^\W*\w+"?[,;\t|] ?"?values?"?\r?\n(?:[^\n]+\n)*\Z')
_SINGLE_VALUE = re.compile(r"(?!```|\(\d+ rows?\))[^\s:：=]+(?: [^\s:：=]+){0,4}(?<![.!?,;])")
_ENDS_QUOTED_CELL = re.compile(r'[^"\n]{0,200}+(?<=[\w)])"[,;\t]')
# PostgreSQL's dumps and TOON list the headings in brackets.
_BRACKETED_HEADER = re.compile(r"COPY \S++ \((?=.*\) FROM stdin;)|[ -]*+\w*+\[\d++\]\{(?=.*\}:)")
_HEADED_BORDER = re.compile(r"┌─++\w[^\n┌┐]*+┐")
_BORDER_AS_ROW = str.maketrans("┌┬┐─", "│││ ")
_WORD = re.compile(r"\w")
_MAX_STRAY_LINES = 3
_LONG_LINE = 5000
_WIDEST_PAIR = 4
"""In cells: a key, its value, and a border on each side."""
_ROWS_AT_ONCE = 200
_CODE = re.compile(r"\)\{|\};|=>")


def _label(cell: Cell) -> str:
    """A header cell without a byte order mark, a comment sign or words that introduce the table."""
    return cell.value.strip("\ufeff#+*:： \xa0\"'").rpartition(": ")[2]


def _leaf(cell: Cell, key: str) -> list[Leaf]:
    return [] if cell.value in NULLS else leaf(cell.start, cell.end, cell.value, (key,))


def _row_start(text: str, line_start: int) -> int:
    """A header starts on an earlier line if one of its cells holds a line break."""
    floor = max(0, line_start - 500)
    opening = (
        text.rfind('"', floor, line_start) if _ENDS_QUOTED_CELL.match(text, line_start) else -1
    )
    return line_start if opening < 0 else max(floor, text.rfind("\n", floor, opening) + 1)


def is_minified(text: str, line_start: int) -> bool:
    """A long line of code. Taken for a header, it would have a heading to judge at each comma."""
    opening = text[line_start : line_start + _LONG_LINE]
    is_long = len(opening) == _LONG_LINE and "\n" not in opening
    return is_long and len(_CODE.findall(opening)) > _LONG_LINE // 500


def with_plain_headers(text: str) -> str:
    """ClickHouse writes the headings into the top border. As a row, they keep their offsets."""
    return _HEADED_BORDER.sub(lambda border: border[0].translate(_BORDER_AS_ROW), text)


def read_table(text: str, line_start: int, is_declared: Callable[[str], bool]) -> Reading:
    """The table, if any, in which the line at `line_start` is the header or a key's row."""
    # A long last line, such as all of a JSON text, heads no rows. It can only be a pair.
    line = text[line_start:] if line_end(text, line_start) == len(text) else ""
    if len(line) > _LONG_LINE and _row_start(text, line_start) == line_start:
        line = line[skip(table_margin(text, line_start), line, 0) :]
        rows = (read_row(line, 0, mark, most=_WIDEST_PAIR + 1).cells for mark in DELIMITERS)
        keys = (_label(cell) for row in rows if 1 < len(row) <= _WIDEST_PAIR for cell in row)
        if not any(key and is_declared(key) for key in keys):
            return Reading([], len(text))
    return _Table(text, line_start, is_declared).read()


class _Table:
    def __init__(self, text: str, line_start: int, is_declared: Callable[[str], bool]) -> None:
        self._text = text
        last_line_end = line_end(text, line_start)
        self._line_start = line_start = _row_start(text, line_start)
        self._is_declared = is_declared
        self._margin = table_margin(text, line_start)
        start = skip(self._margin, text, line_start)
        line = text[start:last_line_end]
        marks = [mark for mark in DELIMITERS if any(one in line for one in mark)]
        rows = [(read_row(line, 0, mark), mark) for mark in marks] if marks != [","] else []
        rows.sort(key=lambda item: -len(item[0].cells))
        self._delimiter = next((mark for row, mark in rows if any(self._columns(row))), ",")
        self._bordered = line.lstrip("> ").startswith(("|", "│", "┃"))
        self._is_drawn = self._bordered or " | " in line
        self._header = read_row(text, start, self._delimiter)
        if opening := _BRACKETED_HEADER.match(line):
            labels = read_row(re.split("[)}]", line[opening.end() :])[0], 0, ",").cells
            self._delimiter = "\t" if opening[0][-1] == "(" else ","
            self._header = Row(labels, last_line_end + 1, spaced=False)

    def _columns(self, row: Row) -> Iterator[tuple[int, str]]:
        labels = enumerate(map(_label, row.cells))
        return ((index, label) for index, label in labels if label and self._is_declared(label))

    def _row_at(self, position: int) -> Row:
        start = skip(self._margin, self._text, position)
        return read_row(self._text, start, self._delimiter, self._bordered)

    def _is_rule(self, position: int) -> bool:
        return _RULE.match(self._text, skip(self._margin, self._text, position)) is not None

    def read(self) -> Reading:
        found, end = self._read()
        if self._is_drawn:
            # Only the first row may give the columns' types.
            first = dict(reversed(found)).values()
            types = {value for value in first if COLUMN_TYPE.fullmatch(value.value)}
            found = [item for item in found if item[1] not in types]
        return Reading(found, end)

    def _read(self) -> Reading:
        header = self._header
        cells = header.cells[1:-1] if self._bordered else header.cells
        may_head = len(header.cells) <= _WIDEST_PAIR or self._is_header()
        columns = dict(self._columns(header)) if may_head else {}
        if columns and len(header.cells) == 1:
            return self._single_column(columns[0])
        if columns and len(cells) == 2 and self._is_key_and_value(*cells):
            found = [] if TYPE.match(cells[1].value) else _leaf(cells[1], _label(cells[0]))
            return Reading(found, header.end)
        if columns and self._is_header():
            return self._body(columns)
        return Reading([], header.end)

    def _above(self, width: int) -> str:
        return self._text[max(0, self._line_start - width) : self._line_start]

    def _follows_row(self) -> bool:
        above = self._above(2000)[:-1].rpartition("\n")[2]
        return self._delimiter[0] in above or "-[ RECORD " in above

    def _is_in_body(self) -> bool:
        """Whether a drawn row has one as wide above it, with at most a rule between the two."""
        lines = self._above(4000)[:-1].split("\n")[-2:]
        above = lines[0] if _RULE.match(lines[-1]) else lines[-1]
        is_as_wide = len(read_row(above, 0, self._delimiter).cells) == len(self._header.cells)
        return self._is_drawn and is_as_wide and not _RULE.match(above)

    def _is_key_and_value(self, key: Cell, value: Cell) -> bool:
        if self._header.spaced or not self._is_declared(_label(key)):
            return False
        if self._is_drawn and not self._is_rule(self._header.end) and self._follows_row():
            return True
        if key.value.endswith((":", "：")) or (self._bordered and self._is_in_body()):
            return True
        above = self._above(2000)
        previous = read_row(above[:-1].rpartition("\n")[2], 0, self._delimiter).cells
        if len(previous) == 2 and self._is_declared(_label(previous[0])):
            return True
        if _KEY_VALUE_HEADER.search(above):
            return True
        # `address1` and `Q1 total` are labels for all their digits.
        is_label = re.fullmatch(r"[^\d@]+\d{0,2}[^\d@]*", value.value) and value.value[0] != "["
        below = self._text[self._header.end : self._header.end + 200].lstrip("| ")
        heads_data = looks_like_data(
            below.partition(self._delimiter[0])[0].partition("\n")[0].rstrip("12")
        )
        return looks_like_data(value.value) and not (is_label or heads_data)

    def _is_header(self) -> bool:
        header = self._header
        if self._is_rule(header.end):
            return True
        if self._is_in_body():
            return False
        if self._bordered:
            return not self._follows_row()
        values = [cell.value for cell in header.cells]
        quoted = [self._text[cell.start - 1 : cell.start] == '"' for cell in header.cells]
        if not all(q or _LABEL.fullmatch(v) for q, v in zip(quoted, values, strict=True)):
            return False
        # A list in a sentence or in source code has a space after each comma.
        prose = _CHINESE_PROSE if self._delimiter in "，；" else _PROSE
        return not header.spaced or all(value and not prose.search(value) for value in values)

    def _fits(self, row: Row, after_gap: bool) -> bool:
        header = self._header
        if len(row.cells) == 1 or (after_gap and row.spaced and not header.spaced):
            return False
        if len(row.cells) != len(header.cells):
            return not (after_gap or header.spaced or row.spaced)
        last = row.cells[-1].value
        is_sentence = " " in last and last.endswith((".", "?", "!", ":"))
        return not (header.spaced and (is_sentence or last.endswith(tuple("。？！："))))

    def _body(self, columns: dict[int, str]) -> Reading:
        text = self._text
        found: list[Leaf] = []
        position = end = self._header.end
        labels = [_label(cell) for cell in self._header.cells]
        after_gap, strays = False, 0
        while position < len(text) and strays <= _MAX_STRAY_LINES:
            while not (after_gap or self._header.spaced):
                if (plain := self._plain_rows(position, columns)).end == position:
                    break
                found += plain.leaves
                position = end = plain.end
            if position >= len(text) or text.startswith("```", position):
                break
            is_rule, row = self._is_rule(position), self._row_at(position)
            position = row.end
            is_blank = not any(cell.value for cell in row.cells)
            if is_rule or (is_blank and not (self._bordered and len(row.cells) == 1)):
                after_gap = after_gap or (not is_rule and len(row.cells) == 1 and bool(found))
            elif self._is_rule(row.end) and after_gap:
                break
            elif self._fits(row, after_gap) or self._is_cut_short(row, after_gap):
                if _label(row.cells[0]) != labels[0] or list(map(_label, row.cells)) != labels:
                    if after_gap and self._is_new_header(row):
                        break
                    for index, cell in enumerate(row.cells):
                        found += _leaf(cell, columns[index]) if index in columns else []
                after_gap, strays, end = False, 0, row.end
            else:
                after_gap, strays = True, strays + 1
        return Reading(found, end)

    def _plain_rows(self, position: int, columns: dict[int, str]) -> Reading:
        """The next rows that have the header's width and a line each, which most rows do.

        Only their declared cells are read. A row that may repeat the header ends the stretch.
        """
        checkpoint()
        text, delimiter, width = self._text, self._delimiter, len(self._header.cells)
        first, heading = next(iter(columns.items()))
        rows: list[tuple[list[int], list[str]]] = []
        while len(rows) < _ROWS_AT_ONCE and not text.startswith("```", position):
            start = skip(self._margin, text, position)
            end = line_end(text, start)
            parts = whole_cells(line := text[start:end], delimiter)
            if not 1 < len(parts) == width or heading in parts[first] or not _WORD.search(line):
                break
            rows.append((list(accumulate(map(len, parts), initial=start)), parts))
            position = end + 1
        found: list[Leaf] = []
        for index, key in columns.items() if rows else ():
            cells = [(offsets[index] + index, parts[index]) for offsets, parts in rows]
            found += column_leaves(text, cells, delimiter, (key,))
        return Reading(found, position)

    def _is_new_header(self, row: Row) -> bool:
        has_data = any(looks_like_data(cell.value.rstrip("12")) for cell in row.cells)
        return not has_data and any(self._columns(row))

    def _is_cut_short(self, row: Row, after_gap: bool) -> bool:
        value = row.cells[0].value
        is_alone = len(row.cells) == 1 and not after_gap and not self._header.spaced
        return is_alone and " " not in value and looks_like_data(value)

    def _single_column(self, key: str) -> Reading:
        """A lone word heads a column only at the top of a text, or above what is plainly data."""
        text = self._text
        found: list[Leaf] = []
        position = end = self._header.end
        above = self._above(200).rstrip()
        at_top = not above or above.rpartition("\n")[2].startswith("```")
        if text.startswith(" ", self._line_start) and self._is_rule(end):  # as psql prints it
            at_top = True
        elif text[self._line_start : end].startswith(("#", "*", "  ", "\t")):
            return Reading([], end)
        while position < len(text):
            row = self._row_at(position)
            cell, position = row.cells[0], row.end
            if not cell.value or _RULE.match(cell.value):
                continue
            is_quoted = text[cell.start - 1] == '"'
            if len(row.cells) > 1 or not (is_quoted or _SINGLE_VALUE.fullmatch(cell.value)):
                break
            if not (at_top or looks_like_data(cell.value)) or self._is_declared(cell.value):
                break
            found += _leaf(cell, key)
            end = position
        return Reading(found, end)
