"""Whether values stay data in a query, on whichever database runs it.

The gateway does not know the database, and they disagree on comments, quotes and escapes. So
sqlglot tokenizes the query as each would, with the values and with filler of the same length.
"""

import re
from bisect import bisect_right
from typing import TYPE_CHECKING, NamedTuple

from gateway.text.languages import is_statement
from gateway.text.offsets import undoing
from gateway.text.spans import Edit, splice
from gateway.work.deadline import checkpoint
from gateway.work.once import loaded_once

if TYPE_CHECKING:
    from sqlglot.tokens import Tokenizer

LONGEST_QUERY = 50_000
_DIALECTS = ("sqlite", "postgres", "mysql", "tsql", "bigquery", "snowflake", "clickhouse")
_DISPUTED = re.compile(r"""[\\"`\[#${‘’“”]|--|/[*/]|'''|\w'(?!')""")
"""Without any of these outside the values, one dialect speaks for all."""
_UNREAD = re.compile(r"/\*M?!|(?<![\w'])[Nn]?[Qq]'|\0")
"""What sqlglot does not read as a database does: MySQL's live comments and Oracle's `q'[...]'`."""
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|true|false")
_OPENS_STRING = re.compile(r"[NnEe]?'")
_OPENS_QUOTES = re.compile(r"""\w{0,2}&?["'`\[$]""")
_RUNS_A_STRING = re.compile(r"(?i)\b(?:exec(?:ute)?|immediate|sp_executesql)[\s(]*\Z")


class _Tokens(NamedTuple):
    spans: list[tuple[int, int]]
    is_whole: bool
    """If not, the database stops with an error after these."""


def stay_data(query: str, edits: list[Edit], *, any_quotes: bool = False) -> bool:
    """Whether each edit writes a number, or part of a string that it does not end.

    With `any_quotes`, a comment, a quoted name or a dollar-quoted string will do too.
    """
    written = splice(query, edits)
    if len(written) > LONGEST_QUERY:
        return False
    texts = [
        (start, end)
        for start, end, _ in undoing(edits, query)
        if not _NUMBER.fullmatch(written, start, end) or written.startswith("--", max(start - 1, 0))
    ]
    if not texts:
        return True
    if _UNREAD.search(written):
        return False
    filled = splice(written, [(start, end, "_" * (end - start)) for start, end in texts])
    unquoted = set() if any_quotes else set(texts)
    for dialect in _DIALECTS if _is_disputed(filled, written) else _DIALECTS[:1]:
        before, after = _tokens(filled, dialect), _tokens(written, dialect)
        # A value such as `'t Hooft` makes three quotes, which only BigQuery stumbles over.
        stumbles = dialect == "bigquery" and not after.is_whole
        if after != (_Tokens(before.spans[: len(after.spans)], False) if stumbles else before):
            return False
        for place in texts:
            token = _token_at(before, place[0])
            if token and not _OPENS_QUOTES.match(filled, token[0]):
                return False
            if token and _OPENS_STRING.match(filled, token[0]):
                if _is_code(filled, *token):
                    return False
                unquoted.discard(place)
    return not unquoted


def _is_disputed(filled: str, written: str) -> bool:
    outside_strings = re.sub(r"'[\w %@.,:+-]*'", "''", filled)
    return bool(_DISPUTED.search(outside_strings)) or "'''" in written or "\\" in written


def _is_code(query: str, start: int, end: int) -> bool:
    """A string that the database will run needs its quotes doubled again, or has none."""
    runs = _RUNS_A_STRING.search(query, max(start - 32, 0), start)
    opening = query[start : min(end, start + 1000)].partition("'")[2]
    return bool(runs) or is_statement(opening)


def _token_at(tokens: _Tokens, position: int) -> tuple[int, int] | None:
    """None in a comment, and after an error."""
    index = bisect_right(tokens.spans, position, key=lambda span: span[0]) - 1
    return tokens.spans[index] if index >= 0 and position < tokens.spans[index][1] else None


def _tokens(query: str, dialect: str) -> _Tokens:
    from sqlglot.errors import TokenError

    checkpoint()
    tokenizer, is_whole = _tokenizer(dialect)(dialect), True
    try:
        tokenizer.tokenize(query)
    except TokenError:
        is_whole = False
    spans: list[tuple[int, int]] = []
    for token in tokenizer.tokens:
        # To BigQuery, 'O''Neil' is two strings with nothing between them.
        is_joined = (
            spans and spans[-1][1] == token.start and query.startswith("''", token.start - 1)
        )
        spans.append((spans.pop()[0] if is_joined else token.start, token.end + 1))
    return _Tokens(spans, is_whole)


@loaded_once
def _tokenizer(dialect: str) -> type["Tokenizer"]:
    """One that also reads what follows `CALL` or `EXPLAIN`, which sqlglot takes as one string."""
    from sqlglot import Dialect

    return type("Tokenizer", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})
