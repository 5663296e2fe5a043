"""The columns of a query's result, and which protected fields each may hold."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from gateway.policy.model import loose_key


class Field(NamedTuple):
    cls: str
    has_form: Callable[[str], object]
    """Whether a value of unknown origin might be of this field."""
    is_sure: bool = True


Fields = frozenset[Field]
NONE: Fields = frozenset()


class Catalog(Protocol):
    """All that is known of a database whose schema the gateway never sees."""

    def of_column(self, table: str, column: str) -> Fields: ...

    def of_table(self, table: str) -> Fields:
        """Those that a table of this name may have."""


class Column(NamedTuple):
    name: str
    """Empty where the database makes one up."""
    fields: Fields = NONE
    tables: frozenset[str] | None = None
    """If set, this stands for any number of columns: all those of the tables, as `*` does."""


WORD = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"\b\d")
_EXPRESSION = re.compile(r"[A-Za-z_]\(|[A-Za-z_]{3} ?[*/+<>|]")
_MADE_UP_HEADING = re.compile(r"\?column\?|\(No column name\)|f\d+_|_col\d+|_c\d+|count_star\(\)")


def union(sets: Iterable[Fields]) -> Fields:
    return NONE.union(*sets)


def in_doubt(fields: Fields) -> Fields:
    return frozenset(field._replace(is_sure=False) for field in fields)


def fields_named(columns: Iterable[Column], name: str, catalog: Catalog) -> Fields | None:
    """None if no column can have that name."""
    found = [
        column.fields | union(catalog.of_column(table, name) for table in column.tables or ())
        for column in columns
        if column.tables is not None or loose_key(column.name) == loose_key(name)
    ]
    return union(found) if found else None


def all_fields(columns: Iterable[Column], catalog: Catalog) -> Fields:
    return union(c.fields | union(map(catalog.of_table, c.tables or ())) for c in columns)


class Results:
    """What the statements of one call give. A row may belong to any of them."""

    def __init__(
        self, query: str, statements: list[list[Column]], mentioned: Fields, catalog: Catalog
    ) -> None:
        self._statements = statements
        self._columns = [column for columns in statements for column in columns]
        self._catalog = catalog
        self.is_open = any(column.tables is not None for column in self._columns)
        """Some of the columns are known only once the result names them."""
        self._tables = {""}.union(*(column.tables or () for column in self._columns))
        self.widths = {len(columns) for columns in statements}
        self._behind_stars = in_doubt(mentioned) if self.is_open else NONE
        self.anywhere = in_doubt(all_fields(self._columns, catalog)) | self._behind_stars
        code = re.sub(r"'[^']*'", "", query)
        self._words = {form for w in WORD.findall(query) for form in (w, w.lower(), w.upper())}
        self._code = {form for w in WORD.findall(code) for form in (w, w.lower(), w.upper())}
        self.named = cache(self._named)
        self.in_order = cache(self._in_order)
        self.of_key = cache(lambda key: (self.named(key), loose_key(key), self.is_heading(key)))

    def is_heading(self, cell: str) -> bool:
        """Whether a cell only repeats a name or an expression of the query."""
        known = self._words if "(" in cell else self._code
        if (first := WORD.search(cell)) and first[0] in known:
            has_number = _NUMBER.search(cell) and not _EXPRESSION.search(cell)
            if known.issuperset(WORD.findall(cell)) and not has_number:
                return True
        return bool(_MADE_UP_HEADING.fullmatch(cell))

    def is_field(self, name: str) -> bool:
        """Whether a column of this name is protected in one of the tables."""
        return any(self._catalog.of_column(table, name) for table in self._tables)

    def _named(self, name: str) -> Fields | None:
        found = fields_named(self._columns, name, self._catalog)
        if self.is_open and not WORD.fullmatch(name) and self.is_heading(name):
            return (found or NONE) | union(c.fields for c in self._columns if not c.name)
        return found

    def _in_order(self, width: int, header: tuple[str, ...] = ()) -> list[Fields]:
        """For each cell of a row."""
        fitting = [s for s in self._statements if len(s) == width or _stars_in(s)]
        each = [self._placed(columns, width, header) for columns in fitting or self._statements]
        return [union(fields) for fields in zip(*each, strict=True)]

    def _placed(self, columns: list[Column], width: int, header: Sequence[str]) -> list[Fields]:
        if stars := _stars_in(columns):
            before, between = columns[: stars[0]], columns[stars[0] : stars[-1] + 1]
            after = columns[stars[-1] + 1 :]
            if len(before) + len(after) >= width:
                return [self.anywhere] * width
            unnamed = in_doubt(all_fields(between, self._catalog)) | self._behind_stars
            middle = range(len(before), width - len(after))
            named = [self.named(header[at]) if len(header) == width else None for at in middle]
            return [
                *(column.fields for column in before),
                *(unnamed if fields is None else fields for fields in named),
                *(column.fields for column in after),
            ]
        if width == len(columns):
            return [column.fields for column in columns]
        # A value held the delimiter or a line break, so a cell may be of a neighbouring column.
        extra, missing = max(width - len(columns), 0), max(len(columns) - width, 0)
        near = (columns[max(at - extra, 0) : at + missing + 1] for at in range(width))
        return [in_doubt(union(column.fields for column in each)) for each in near]


def _stars_in(columns: list[Column]) -> list[int]:
    return [at for at, column in enumerate(columns) if column.tables is not None]
