"""Protected fields in the result of a query, whose column names the model may have chosen."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from gateway.core.tree import Leaf
from gateway.finding.fields import FieldFinder, FieldValue
from gateway.finding.sql.columns import WORD, Catalog, Column, Results, in_doubt, union
from gateway.finding.sql.rows import suspects_in
from gateway.policy.model import Policy
from gateway.text.languages import language_of, opens_as_statement
from gateway.work.once import loaded_once

_MAY_GIVE_ROWS = re.compile(r"(?i)select|returning|from|exec|call|table")
_CLIENT = re.compile(r"\b(?:sqlite3?|psql|mysql|mariadb|duckdb|sqlcmd|clickhouse|bq|snowsql)\b")
_HERE_DOCUMENT = re.compile(r"""<<-? ?["']?(\w+)["']?[^\n]*+\n(.*?)\n\s*\1\b""", re.DOTALL)
_LONGEST_COMMAND = 50_000
_MOST_TABLES = 20
# No parser knows a token or a driver's `%s`, and neither matters to where a column comes from.
_PLACEHOLDER = re.compile(r"\[\[p:\w+:\w+\]\]|%(?:\(\w+\))?s\b|\A\s*```(?:sql)?|```\s*\Z")


def queries_in(arguments: Iterable[Leaf]) -> tuple[str, ...]:
    """The SQL among a call's arguments."""
    found: list[str] = []
    for leaf in arguments:
        text = leaf.value
        if leaf.is_key or not isinstance(text, str) or not _MAY_GIVE_ROWS.search(text):
            continue
        key = leaf.keys[-1] if leaf.keys else ""
        language = language_of(text, key)
        if language == "sql" or (language == "code" and opens_as_statement(text)):
            found.append(text)
        elif language == "shell" and _CLIENT.search(text):
            found += filter(opens_as_statement, _words_of(text[:_LONGEST_COMMAND]))
    return tuple(found)


def _words_of(command: str) -> list[str]:
    documents = [found[2] for found in _HERE_DOCUMENT.finditer(command)]
    try:
        words = shlex.split(_HERE_DOCUMENT.sub("", command))
    except ValueError:
        words = []
    return [re.sub(r"(?m)^[.\\]\w.*|^--\w+=", "", word) for word in documents + words]


def _results_of(queries: Iterable[str], catalog: Catalog) -> Results | None:
    """None if the queries can give nothing that is protected."""
    query = _PLACEHOLDER.sub(lambda found: " " if "`" in found[0] else "0", "\n;".join(queries))
    words = set(WORD.findall(query))
    words |= set(re.findall(r"""["`\[](\w[\w -]{0,80})["`\]]""", query))
    tables = ["", *filter(catalog.of_table, sorted(words))][:_MOST_TABLES]
    mentioned = union(catalog.of_column(table, word) for table in tables for word in words)
    possible = in_doubt(mentioned) | union(map(catalog.of_table, words))
    if not possible:
        return None
    statements = _tracer()(query, catalog)
    if statements is None:
        statements = [[Column("", possible, frozenset(tables))]]
    results = Results(query, statements, mentioned, catalog)
    return results if results.anywhere or results.is_open else None


@loaded_once
def _tracer() -> Callable[[str, Catalog], list[list[Column]] | None]:
    from gateway.finding.sql.lineage import trace  # sqlglot is slow to import

    return trace


@loaded_once
def _catalog_type() -> Callable[..., Catalog]:
    from gateway.finding.sql.catalog import PolicyCatalog  # so are the labels of people

    return PolicyCatalog


class ResultReader:
    """Finds the protected values in the answer to some queries."""

    def __init__(
        self,
        queries: Iterable[str],
        policy: Policy,
        more_fields: Iterable[tuple[str, str]],
        finders: Sequence[FieldFinder],
    ) -> None:
        """`finders` know the fields of the policy's classes, and `more_fields`."""
        declared = [(field, cls) for cls, rule in policy.classes.items() for field in rule.fields]
        catalog = _catalog_type()([*more_fields, *declared], finders, policy.classes)
        self._results = _results_of(queries, catalog)
        self._ranks = policy.ranks

    def values_in(self, text: str) -> Iterator[FieldValue]:
        """A value that is made of several fields gets the class that ranks highest."""
        for cell, fields in suspects_in(text, self._results) if self._results else ():
            if classes := [f.cls for f in fields if f.is_sure or f.has_form(cell.value)]:
                yield replace(cell, cls=max(classes, key=self._ranks.__getitem__))
