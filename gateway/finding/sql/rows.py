"""Finding the protected cells of a result. What cannot be placed in a safe column is in doubt."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gateway.finding.fields import FieldValue, literals
from gateway.finding.fields.escapes import IN_QUOTES, Layer
from gateway.finding.fields.model import line_end
from gateway.finding.sql import printed
from gateway.finding.sql.columns import Fields, Results
from gateway.finding.sql.printed import Cell
from gateway.policy.model import loose_key
from gateway.work.deadline import checkpoint

Suspect = tuple[FieldValue, Fields]

_MOST_LAYERS, _DEEPEST = 4, 32
_OPENS_DATA = re.compile(
    r"(?m)^(?:[ \t\ufeff]*+|[\w ]{1,40}: *|INSERT INTO [^\n]{1,500}? (?=VALUES\())"
    r"(?=[\[{(]|[A-Z]\w{0,40}\()"
)
_ENDS_DATA = re.compile(r"[,; \t\r]*+(?:\n|\Z)")
_ERROR = re.compile(
    r"(?i)(?!\s*[\[{]|\(['\"\d])(?=.{0,60}?(?:error|exception|failed|traceback|ORA-|Msg \d+, ))"
    r"(?![^\n]*[|\t])"
    r"(?s:.{0,2000}?)(?:no such|syntax|not exist|n't exist|unknown column|invalid|ambiguous|sql"
    r"|psycopg|constraint|conver|incorrect|not found|denied|group by|timeout)"
)
_QUOTED_IN_ERROR = re.compile(
    r"""(?:: |value |entry |string )(\\*["'])(?P<value>[^\n]{1,500}?)\1"""
)
_HEADING = re.compile(r"[^\W\d][\w .()*-]{0,80}")
_HEADERS = frozenset("columns columnnames cols fields header headers meta".split())
_ENVELOPES = frozenset("result results rows data output content text stdout value".split())
_ABOUT = _HEADERS | frozenset(
    "schema metadata columnmetadata types description query sql statement command status success ok"
    " type count rowcount rowsaffected affectedrows truncated iserror exitcode index".split()
)


class _Group(NamedTuple):
    """A list, a tuple, or an object."""

    keys: list[str | None]
    items: list["_Group | Cell"]


def suspects_in(text: str, results: Results, layers: int = _MOST_LAYERS) -> Iterator[Suspect]:
    reader = _Reader(text, results, layers)
    lines: list[printed.Line] = []
    has_rows, done, read = False, 0, 0
    if _ERROR.match(text) and not _is_row(text, results):
        yield from _quoted_in_error(text, results, 0, len(text))
        return
    while opening := _OPENS_DATA.search(text, read):
        group, read = _group_at(text, opening.end())
        is_remark = read - opening.start() < 80 and printed.is_remark(text[opening.start() : read])
        if group and not is_remark and _ENDS_DATA.match(text, read):
            lines += printed.lines_of(text, done, opening.start())
            yield from reader.group(group)
            has_rows |= any(isinstance(item, _Group) for item in group.items)
            done = line_end(text, read)
        read = line_end(text, read)
    if not has_rows:  # otherwise the rest is prose around them
        yield from reader.lines(lines + printed.lines_of(text, done, len(text)))


def _is_row(text: str, results: Results) -> bool:
    """Whether what opens as an error is a table of them, with as many commas in each line."""
    widths = [line.count(",") + 1 for line in text[:2000].splitlines()[:2]]
    return len(widths) > 1 and widths[0] == widths[1] > 1 and widths[0] in results.widths


def _quoted_in_error(text: str, results: Results, start: int, end: int) -> Iterator[Suspect]:
    """A value that could not be converted. The model needs the rest, to mend its query."""
    for quoted in _QUOTED_IN_ERROR.finditer(text, start, end):
        if not results.is_heading(quoted["value"]):
            yield (
                FieldValue(*quoted.span("value"), "", quoted["value"], False, ""),
                results.anywhere,
            )


def _group_at(text: str, start: int) -> tuple[_Group | None, int]:
    """The bracketed data that opens there, and where it ends. It may be cut short."""
    top = _Group([], [])
    opened, key, quote, end = [top], None, '"', start
    for kind, token, _, depth in literals.walk(text, start):
        if kind == "prose":
            break
        end = token.end()
        if kind == "comma" and depth:
            continue
        if kind == "key":
            key = token["name"].strip("\"'")
        if token[0].lstrip().startswith("'") or token["open"] == "(":
            quote = "'"
        item: _Group | Cell = None
        if kind == "close":
            checkpoint()
            del opened[depth + 1 :]
        elif kind not in ("key", "comma", "newline", "margin", "other"):
            if kind == "open" and depth < _DEEPEST:
                item = _Group([], [])
            elif leaves := literals.token_leaf(kind, token, (), quote):
                item = leaves[0][1]
            opened[-1].keys.append(key)
            opened[-1].items.append(item)
            opened += [item] if isinstance(item, _Group) else []
            key = None
        if not depth:
            break
    return (top.items[0] if top.items and isinstance(top.items[0], _Group) else None), end


def _cells_in(item: _Group | Cell) -> Iterator[FieldValue]:
    if isinstance(item, _Group):
        for inner in item.items:
            yield from _cells_in(inner)
    elif item:
        yield item


def _name_in(item: _Group | Cell) -> str:
    """Of a column, which a driver may describe by an object or a tuple."""
    if isinstance(item, _Group) and "name" in item.keys:
        item = item.items[item.keys.index("name")]
    return next((cell.value for cell in _cells_in(item)), "")


class _Reader:
    def __init__(self, text: str, results: Results, layers: int) -> None:
        self._text = text
        self._results = results
        self._layers = layers
        self._header: tuple[str, ...] = ()

    def lines(self, lines: list[printed.Line]) -> Iterator[Suspect]:
        results = self._results
        if (pairs := printed.pairs_in(self._text, lines, results)) is not None:
            for name, cell in pairs:
                named = None if printed.is_remark(name) else results.named(name)
                yield from self._all(cell, results.anywhere if named is None else named)
        else:
            for number, row in enumerate(printed.rows_in(self._text, lines, results)):
                yield from self._row(row, is_first=not number)

    def group(self, group: _Group, *, number: int | None = None) -> Iterator[Suspect]:
        """`number` is its place in the list that holds it."""
        results, items = self._results, group.items
        if any(group.keys):
            yield from self._object(group, is_listed=number is not None)
        elif number is None and any(isinstance(item, _Group) for item in items):
            if not all(isinstance(item, _Group) for item in items) and len(items) in results.widths:
                yield from self._row(items, is_first=False)
            else:
                yield from self._list(items)
        elif number is None and results.widths == {1} and not results.is_open:
            yield from self._list(items)
        elif items and all(isinstance(item, _Group) and not any(item.keys) for item in items):
            # The rows of one statement among several, or a row of arrays.
            yield from self._all(group, results.anywhere)
        else:
            yield from self._row(items, is_first=not number)

    def _list(self, items: Sequence[_Group | Cell]) -> Iterator[Suspect]:
        for number, item in enumerate(items):
            if isinstance(item, _Group):
                yield from self.group(item, number=number)
            else:
                yield from self._row([item], is_first=False)

    def _row(self, row: Sequence[_Group | Cell], *, is_first: bool) -> Iterator[Suspect]:
        results = self._results
        if is_first and results.is_open and not self._header and self._is_header(row):
            self._header = tuple(map(_name_in, row))
            return
        for item, fields in zip(row, results.in_order(len(row), self._header), strict=True):
            if fields and not (isinstance(item, FieldValue) and results.is_heading(item.value)):
                yield from self._all(item, fields)

    def _is_header(self, row: Sequence[_Group | Cell]) -> bool:
        """Nothing in the query says what `*` stands for, so the row's own form has to."""
        names = [item.value for item in row if isinstance(item, FieldValue)]
        if len(names) < len(row) or not all(map(_HEADING.fullmatch, names)):
            return False
        results = self._results
        is_column = [
            results.is_heading(name) or name.endswith(("_id", "Id", "ID")) or results.is_field(name)
            for name in names
        ]
        joined = "".join(names)
        needed = 1 if joined.islower() or joined.isupper() else 2
        return sum(is_column) + ("id" in names) >= min(needed, len(names))

    def _object(self, group: _Group, *, is_listed: bool) -> Iterator[Suspect]:
        results = self._results
        members = [(key or "", item) for key, item in zip(group.keys, group.items, strict=True)]
        is_envelope = not is_listed or {"type", "text"} <= set(group.keys)
        holds_rows = False
        # As pandas writes a table: a list for each column.
        is_by_column = all(isinstance(item, _Group) and results.is_open for item in group.items)
        is_by_column = is_by_column and any(results.is_field(key) for key, _ in members)
        for key, item in members:
            if isinstance(item, _Group) and not results.is_heading(key):
                holds_rows |= loose_key(key) not in _ABOUT
                if loose_key(key) in _HEADERS:
                    self._header = tuple(map(_name_in, item.items))
        for at, (key, item) in enumerate(members):
            (named, loose, is_own), is_nested = results.of_key(key), isinstance(item, _Group)
            if loose in _ABOUT and is_envelope and (holds_rows or not is_own):
                continue
            if is_own and named:
                yield from self._all(item, named)
            elif loose == "error" and is_envelope:
                for cell in _cells_in(item):
                    yield from _quoted_in_error(self._text, results, cell.start, cell.end)
            elif is_envelope and loose in _ENVELOPES:
                yield from self._inside(item)
            elif results.is_field(key) or (
                named is not None and (is_own or is_by_column or not is_nested)
            ):
                yield from self._all(item, results.anywhere if named is None else named)
            elif is_nested and not is_own:
                yield from self._inside(item)
            elif is_listed or is_own:
                yield from self._all(item, results.in_order(len(members))[at])
            elif not holds_rows:
                yield from self._inside(item)

    def _inside(self, item: _Group | Cell) -> Iterator[Suspect]:
        if isinstance(item, _Group):
            yield from self.group(item)
        elif item and self._layers and (mark := self._text[item.start - 1]) in IN_QUOTES:
            layer = Layer(self._text, item.start, item.end, IN_QUOTES[mark])
            for cell, fields in suspects_in(layer.text, self._results, self._layers - 1):
                yield layer.lift(cell), fields
        else:
            yield from self._row([item], is_first=False)

    def _all(self, item: _Group | Cell, fields: Fields) -> Sequence[Suspect]:
        if isinstance(item, _Group):
            return [(cell, fields) for cell in _cells_in(item)] if fields else ()
        return [(item, fields)] if item and fields else ()
