"""Protected fields in the result of a query, whose column names the model may have chosen."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gateway.finding.fields import FieldValue
from gateway.finding.sql.columns import WORD, Catalog, Column, Results, in_doubt, union
from gateway.finding.sql.rows import suspects_in
from gateway.text.languages import holds_a_file, language_named, language_of, opens_as_statement

_CLIENT = re.compile(r"\b(?:sqlite3?|psql|mysql|mariadb|duckdb|sqlcmd|clickhouse|bq|snowsql)\b")
_HERE_DOCUMENT = re.compile(r"""<<-? ?["']?(\w+)["']?[^\n]*+\n(.*?)\n\s*\1\b""", re.DOTALL)
_LONGEST_COMMAND = 50_000
_MOST_TABLES = 20
# No parser knows a token or a driver's `%s`, and neither matters to where a column comes from.
_PLACEHOLDER = re.compile(r"\[\[p:\w+:\w+\]\]|%(?:\(\w+\))?s\b|\A\s*```(?:sql)?|```\s*\Z")


def queries_in(arguments: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The SQL among a call's texts, each of which comes with its key."""
    found: list[str] = []
    for key, text in arguments:
        if holds_a_file(key):
            continue
        language = language_of(text, key)
        if language == "sql" or (language_named(key) == "code" and opens_as_statement(text)):
            found.append(text)
        elif language == "shell" and _CLIENT.search(text):
            found += filter(opens_as_statement, _words_of(text[:_LONGEST_COMMAND]))
    return tuple(filter(opens_as_statement, found))


def _words_of(command: str) -> list[str]:
    documents = [found[2] for found in _HERE_DOCUMENT.finditer(command)]
    try:
        words = shlex.split(_HERE_DOCUMENT.sub("", command))
    except ValueError:
        words = []
    return [re.sub(r"(?m)^[.\\]\w.*|^--\w+=", "", word) for word in documents + words]


def results_of(queries: Iterable[str], catalog: Catalog) -> Results | None:
    """None if the queries can give nothing that is protected."""
    query = _PLACEHOLDER.sub(lambda found: " " if "`" in found[0] else "0", "\n;".join(queries))
    words = set(WORD.findall(query))
    words |= set(re.findall(r"""["`\[](\w[\w -]{0,80})["`\]]""", query))
    tables = ["", *filter(catalog.of_table, sorted(words))][:_MOST_TABLES]
    mentioned = union(catalog.of_column(table, word) for table in tables for word in words)
    possible = in_doubt(mentioned) | union(map(catalog.of_table, words))
    if not possible:
        return None
    from gateway.finding.sql.lineage import Untraceable, trace

    try:
        statements = trace(query, catalog)
    except Untraceable:
        statements = [[Column("", possible, frozenset(tables))]]
    results = Results(query, statements, mentioned, catalog)
    return results if results.anywhere or results.is_open else None


def values_in(text: str, results: Results, ranks: Mapping[str, Any]) -> Iterator[FieldValue]:
    """A value that is made of several fields gets the class that ranks highest."""
    for cell, fields in suspects_in(text, results):
        if classes := [f.cls for f in fields if f.is_sure or f.has_form(cell.value)]:
            yield cell._replace(cls=max(classes, key=ranks.__getitem__))
