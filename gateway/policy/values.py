"""Reads a `values_file`: one value a line, or named columns of a CSV export."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from gateway.policy.model import loose_key

MAX_ROWS = 1_000_000
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t|"
_NOT_TEXT = "is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8)."


class BadValuesFile(Exception):
    """The message continues a sentence that starts with the file's name. It quotes no cell."""


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_values(path: Path, columns: tuple[str, ...]) -> tuple[str, ...]:
    """The distinct values, in the file's order, without the space around them."""
    if not columns and path.suffix.lower() in (".csv", ".tsv"):
        raise BadValuesFile(
            "is a table. Name its columns, as in `values_file: {path: FILE, columns: [email]}`, "
            "or call it .txt if it has one value a line and no header."
        )
    try:
        with path.open(encoding="utf-8-sig") as file:
            if "\0" in file.read(4096):
                raise BadValuesFile(_NOT_TEXT)
            file.seek(0)
            values = dict.fromkeys(_cells(file, columns) if columns else _lines(file))
    except UnicodeDecodeError:
        raise BadValuesFile(_NOT_TEXT) from None
    except OSError as error:
        raise BadValuesFile(
            f"cannot be read: {error.strerror}. The path starts at the policy's folder."
        ) from None
    values.pop("", None)
    if not values:
        raise BadValuesFile("holds no values. Fill it, or remove `values_file`.")
    return tuple(values)


def _too_long() -> BadValuesFile:
    return BadValuesFile(f"has over {MAX_ROWS:,} rows. Shorten it, or declare the field instead.")


def _lines(file: TextIO) -> Iterator[str]:
    lines = filter(None, map(str.strip, file))
    yield from islice(lines, MAX_ROWS)
    if next(lines, None):
        raise _too_long()


def _cells(file: TextIO, columns: tuple[str, ...]) -> Iterator[str]:
    header = _find_header(list(islice(file, HEADER_WITHIN_LINES)), columns)
    wanted = set(map(loose_key, columns))
    indexes = [at for at, name in enumerate(header.names) if loose_key(name) in wanted]
    file.seek(0)
    for count, row in enumerate(_rows(file, header)):
        if count == MAX_ROWS:
            raise _too_long()
        for at in indexes:
            yield row[at].strip()


def _rows(file: TextIO, header: _Header) -> Iterator[list[str]]:
    """The rows under the header that hold something, none narrower than the header."""
    width = len(header.names)
    reader = csv.reader(
        islice(file, header.line, None),
        # Nothing separates a lone column, so a comma in it is part of the value.
        delimiter=header.separator if width > 1 else "\0",
        skipinitialspace=True,
        strict=True,
    )
    done = 0
    try:
        for row in reader:
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise BadValuesFile(
                        f"has more cells on line {header.line + done + 1} than in its header. "
                        "Put double quotes around a cell that holds the separator."
                    )
                row += [""] * (width - len(row))
            if any(row) and row != header.names:
                yield row
            done = reader.line_num
    except csv.Error:
        raise BadValuesFile(
            f"has a stray or unclosed double quote in the row on line {header.line + done + 1}. "
            "Quote the whole cell, and double the quotes inside it."
        ) from None


def _find_header(lines: list[str], columns: tuple[str, ...]) -> _Header:
    """The line that names the columns. Of several, the widest: a title may be one of the names."""
    wanted = set(map(loose_key, columns))
    candidates = [
        _Header(number, separator, _split(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
    ]

    def fit(header: _Header) -> tuple[int, int]:
        return len(wanted & set(map(loose_key, header.names))), sum(map(bool, header.names))

    best = max(candidates, key=fit, default=_Header(0, ",", []))
    found = set(map(loose_key, best.names))
    if missing := [name for name in columns if loose_key(name) not in found]:
        raise BadValuesFile(
            f"has no column `{missing[0]}` in a header within its first {HEADER_WITHIN_LINES} "
            "lines. Check the name, and that a comma, semicolon, tab or bar separates the columns."
        )
    return best


def _split(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return next(cells, [])
