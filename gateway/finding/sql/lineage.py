"""Tracing each column of a query's result to the fields that it is made of.

sqlglot parses the query. Its own `lineage` needs a schema to see through `*`, and there is none.
"""

import logging
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from gateway.finding.sql.columns import (
    NONE,
    WORD,
    Catalog,
    Column,
    Fields,
    all_fields,
    fields_named,
    in_doubt,
    union,
)
from gateway.text.languages import is_statement
from gateway.work.deadline import checkpoint

logging.getLogger("sqlglot").disabled = True  # its warnings quote the query

LONGEST_QUERY = 20_000
_MOST_STEPS = 20_000
_DIALECTS = ("postgres", "mysql", "tsql", "sqlite", "bigquery", "snowflake")
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Exists)
_GIVE_NO_VALUES = (
    *(exp.Create, exp.Drop, exp.Alter, exp.TruncateTable, exp.Describe, exp.Pragma, exp.Show),
    *(exp.Transaction, exp.Commit, exp.Rollback, exp.Use, exp.Set, exp.Semicolon),
)
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)

Relations = dict[str, list[Column]]
"""By name, in lower case: the common table expressions in force, or the sources of a select."""


class _Untraceable(Exception):
    pass


def trace(query: str, catalog: Catalog) -> list[list[Column]] | None:
    """The columns of each statement that gives rows, or None if they cannot all be traced."""
    tracer = _Tracer(catalog)
    try:
        statements = _parsed(query)
        traced = [tracer.of_statement(statement) for statement in statements]
    except (_Untraceable, RecursionError):
        return None
    # An earlier statement may have put a field into a view, a table or a variable.
    stores = (*_WRITES, exp.Create, exp.Set, exp.Alter)
    for at, statement in enumerate(statements):
        is_stored = isinstance(statement, stores) or statement.find(exp.Into)
        is_copied = statement.find(exp.Select, exp.AlterRename, exp.RenameColumn)
        if is_stored and is_copied and any(traced[at + 1 :]):
            return None
    return [columns for columns in traced if columns]


def _parsed(query: str) -> list[exp.Expr]:
    if len(query) > LONGEST_QUERY or "/*!" in query:
        raise _Untraceable
    for dialect in _DIALECTS:
        checkpoint()
        try:
            # The limit counts the nodes of each attempt too, so it also ends backtracking.
            parsed = sqlglot.parse(query, dialect, max_nodes=min(100 + len(query), 5000))
        except Exception:  # on odd input it raises more than its own errors
            continue
        if not any(isinstance(statement, exp.Command) for statement in parsed):
            return [statement for statement in parsed if statement]
    raise _Untraceable


class _Tracer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._steps = 0

    def of_statement(self, statement: exp.Expr) -> list[Column]:
        if isinstance(statement, _GIVE_NO_VALUES):
            return []
        if not isinstance(statement, _WRITES):
            return self._of_query(statement, {}, {})
        if not (returning := statement.args.get("returning")):
            return []
        if statement.find(exp.Select) or statement.args.get("from_"):
            raise _Untraceable
        tables = frozenset(table.name for table in statement.find_all(exp.Table))
        return self._projected(returning.expressions, {}, {"": [Column("", tables=tables)]}, {})

    def _of_query(self, query: exp.Expr, ctes: Relations, outer: Relations) -> list[Column]:
        self._step()
        ctes = self._with_ctes(query, ctes, outer)
        if query.args.get("pivots") or query.args.get("by_name"):
            raise _Untraceable
        if isinstance(query, exp.Subquery | exp.Paren):
            return self._of_query(query.this, ctes, outer)
        if isinstance(query, exp.SetOperation):
            left, right = (self._of_query(q, ctes, outer) for q in (query.this, query.expression))
            return self._stacked(left, right) if isinstance(query, exp.Union) else left
        if isinstance(query, exp.Values):
            return [Column("", self._fields(query, ctes, outer), frozenset())]
        if not isinstance(query, exp.Select):
            raise _Untraceable
        sources: Relations = {}
        for number, source in enumerate(_sources_of(query)):
            name = source.alias_or_name.lower() or str(number)
            columns = self._of_source(source, ctes, outer | sources)
            sources[name] = sources.get(name, []) + self._renamed(columns, source)
        return self._projected(query.expressions, ctes, sources, outer)

    def _with_ctes(self, query: exp.Expr, ctes: Relations, outer: Relations) -> Relations:
        for cte in query.ctes if isinstance(query, exp.Query) else ():
            name, before = cte.alias.lower(), ctes
            columns = self._renamed(self._of_query(cte.this, ctes, outer), cte)
            # Each round of a recursion can move a field into another column.
            while _recurs(cte) and before.get(name) != columns:
                before = ctes | {name: columns}
                again = self._renamed(self._of_query(cte.this, before, outer), cte)
                columns = self._stacked(columns, again)
            ctes = ctes | {name: columns}
        return ctes

    def _of_source(self, source: exp.Expr, ctes: Relations, outer: Relations) -> list[Column]:
        if source.args.get("pivots"):
            raise _Untraceable
        if isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier):
            table = [Column("", tables=frozenset([source.name]))]
            return table if source.db else ctes.get(source.name.lower(), table)
        if isinstance(source, exp.Subquery):
            return self._of_query(source, ctes, outer)
        if isinstance(source, exp.Lateral) and isinstance(source.this, exp.Subquery):
            return self._of_query(source.this, ctes, outer)
        # A function such as `unnest`, whose columns are made of its arguments.
        return [Column("", self._fields(source, ctes, outer), frozenset([""]))]

    def _renamed(self, columns: list[Column], holder: exp.Expr) -> list[Column]:
        """As by `AS t(a, b)`."""
        names = holder.alias_column_names
        if names and any(column.tables is not None for column in columns):
            fields = union(c.fields for c in columns) | in_doubt(all_fields(columns, self._catalog))
            return [Column("", fields, frozenset([""]))]
        renamed = [c._replace(name=name) for c, name in zip(columns, names, strict=False)]
        return renamed + columns[len(renamed) :]

    def _stacked(self, top: list[Column], below: list[Column]) -> list[Column]:
        """A union's columns have the names of its first query."""
        if [column.tables for column in top] == [column.tables for column in below]:
            return [a._replace(fields=a.fields | b.fields) for a, b in zip(top, below, strict=True)]
        more = in_doubt(all_fields(below, self._catalog))
        return [column._replace(fields=column.fields | more) for column in top]

    def _projected(
        self, expressions: list[exp.Expr], ctes: Relations, sources: Relations, outer: Relations
    ) -> list[Column]:
        columns: list[Column] = []
        for each in expressions:
            if isinstance(each, exp.Star | exp.Column) and each.is_star:
                columns += self._starred(each, sources)
            else:  # some databases let an expression use an alias to its left
                fields = self._fields(each, ctes, outer | sources | {" ": columns})
                columns.append(Column(each.output_name if _is_named(each) else "", fields))
        if len(columns) > _MOST_STEPS // 20:
            raise _Untraceable
        return columns

    def _starred(self, star: exp.Expr, sources: Relations) -> list[Column]:
        table = star.text("table").lower()
        options = (star.this if isinstance(star, exp.Column) else star).args
        if any(options.values()) or (table and table not in sources):
            raise _Untraceable  # `* EXCEPT (…)`, `* REPLACE (…)`, or the members of a struct
        select = star.parent_select
        joins = select.args.get("joins") or () if select and not table else ()
        if any(join.args.get("using") or join.method for join in joins):
            # The shared columns come once, and first, so only names can be trusted.
            every = [column for columns in sources.values() for column in columns]
            return [Column("", tables=frozenset()), *every, Column("", tables=frozenset())]
        return sources[table] if table else [c for columns in sources.values() for c in columns]

    def _fields(self, expression: exp.Expr, ctes: Relations, sources: Relations) -> Fields:
        found = NONE
        waiting = [expression]
        while waiting:
            self._step()
            node = waiting.pop()
            if isinstance(node, exp.Columns):
                raise _Untraceable
            if isinstance(node, exp.Query):
                found |= all_fields(self._of_query(node, ctes, sources), self._catalog)
            elif isinstance(node, exp.Column | exp.Star):
                found |= self._of_reference(node, sources)
            elif isinstance(node, exp.Window | exp.Filter | exp.Order | exp.Alias):
                waiting.append(node.this)  # what only orders or picks rows is not in the value
            elif isinstance(node, exp.Literal | exp.JSONPathKey | exp.Identifier):
                found |= self._of_member(node)
            elif node and not _is_count(node):
                waiting += node.iter_expressions()
        return found

    def _of_reference(self, node: exp.Expr, sources: Relations) -> Fields:
        table, name = node.text("table").lower(), node.name
        visible = [sources[table]] if table in sources else list(sources.values())
        self._step(sum(map(len, visible)) // 20)
        if node.is_star:
            return union(all_fields(columns, self._catalog) for columns in visible)
        named = [fields_named(columns, name, self._catalog) for columns in visible]
        found = union(filter(None, named))
        if table and table not in sources:  # a member of a struct
            members = (fields_named(columns, table, self._catalog) for columns in visible)
            found |= union(filter(None, members))
        if all(fields is None for fields in named):
            found |= self._catalog.of_column(table, name)
        whole_row = () if table else sources.get(name.lower(), ())
        return found | all_fields(whole_row, self._catalog)

    def _of_member(self, node: exp.Expr) -> Fields:
        """The key in `data->>'salary'` or `(data).salary`."""
        if is_statement(node.name):
            raise _Untraceable  # a function that runs a query
        is_key = isinstance(node.parent, exp.Bracket | exp.Dot | exp.JSONPath | exp.JSONBExtract)
        is_key |= isinstance(node.parent, exp.JSONBExtractScalar) or node.name.startswith("$.")
        words = WORD.findall(node.name) if is_key else ()
        return union(self._catalog.of_column("", word) for word in words)

    def _step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > _MOST_STEPS:
            raise _Untraceable


def _sources_of(select: exp.Select) -> Iterator[exp.Expr]:
    for clause in (select.args.get("from_"), *(select.args.get("joins") or ())):
        if clause:
            yield clause.this
            yield from (join.this for join in clause.this.args.get("joins") or ())
    yield from select.args.get("laterals") or ()


def _recurs(cte: exp.CTE) -> bool:
    return any(table.name.lower() == cte.alias.lower() for table in cte.find_all(exp.Table))


def _is_named(expression: exp.Expr) -> bool:
    return isinstance(expression, exp.Alias | exp.Column)


def _is_count(node: exp.Expr) -> bool:
    """`count(…)`, or a sum of ones that is written in its place."""
    if isinstance(node, exp.Sum) and isinstance(node.this, exp.Case):
        results = [
            *(each.args["true"] for each in node.this.args["ifs"]),
            node.this.args.get("default"),
        ]
        return all(result is None or result.sql() in ("0", "1", "NULL") for result in results)
    return isinstance(node, _COUNTS)
