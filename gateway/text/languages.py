"""Telling a query, a command, code or a URL from prose and files, by its key and its form."""

import re
from functools import lru_cache
from typing import Literal

Language = Literal["sql", "shell", "code", "url"]
"""`code` is any other language with quoted strings: a script, GraphQL, Cypher, a search."""

_BY_LAST_WORD: dict[str, Language] = {
    **dict.fromkeys("sql where stmt ddl".split(), "sql"),
    **dict.fromkeys("command commands cmd cmdline commandline shell bash sh".split(), "shell"),
    **dict.fromkeys("url uri href".split(), "url"),
    **dict.fromkeys(
        "code script js javascript python expression expr query queries q filter filters condition"
        " statement statements clause cypher graphql gql jql kql soql cql sparql xpath".split(),
        "code",
    ),
}
# What is written to a file, or searched for in one, is not run.
_HOLDS_A_FILE = re.compile(
    r"(?:file_?)?contents?|file_?text|insert_?text|(?:old|new)_?(?:str|string|text|source)"
    r"|patch|diff|pattern|regex",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_HEAD = 4000
_LEAD_IN = re.compile(r"(?:[\s(;\ufeff]|```(?:sql)?|(?:--|#|//)[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_STATEMENT = re.compile(
    r"""select\b|(?:insert|replace|upsert|merge)\s+(?:or\s+\w+\s+|ignore\s+)?into\b|delete\s+from\b
    |update\s+(?:\S+\s+){1,5}?set\b|with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\)\s*)?as\b[a-z\s]*\(
    |(?:create|alter|drop|truncate)\s+(?:\w+\s+){0,3}?(?:table|view|index|user|role|function
    |procedure|trigger)\b|(?:explain|begin|start\s+transaction|pragma|declare|use|set)\b.*?
    (?:\bselect\b|;)|call\s+[\w.]+\(|exec(?:ute)?\b|do\s+\$|values\s*\(""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_NOT_PROSE = re.compile(
    r"""\b(?:where|set|on|having|and)\s[\s(]*(?:not\s+)?[\w."`\[\]()]{1,80}\s*
    (?:[=<>]|!=|\s(?:not\s+)?(?:i?like\s+['"\[]|in\s*\())
    |\bvalues\s*\(|\bselect\s+(?:distinct\s+)?(?:[*']|[\w.]+\(|[\w.]+\s*,\s*[\w.]+\s*(?:,|from\b))
    |\w\(\s*'|=\s*'
    |\Aselect\s+[\w.]+(?:\s*,\s*[\w.]+|\s+as\s+\w+)*+\s+from\s+[\w.]*\w\s*(?:;|\Z|limit\b|order\b)
    |\Aselect\s+[\w.]+(?:\s*,\s*[\w.]+)*+\s+as\s+\w+\s*(?:,|from\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_CAPITALS = re.compile(r"[A-Z]{4,}\s(?![A-Za-z ]*[.:!?]\s)")
_CONDITION = re.compile(r"""(?i)[\s(]*[\w./"]+(?:\s*(?:=|<>|!=)\s*|\s+(?:eq|ne|i?like)\s+)'""")
_COMMAND = re.compile(
    r"""\s*(?:\#!\S*/(?:env\ )?(?:ba|z)?sh\b|(?:sudo\ )?(?:
    (?:curl|wget|grep|rg|sed|awk|psql|mysql|sqlite3|ssh|kubectl|jq|printf|bash|sh|xargs)\ \S
    |(?:echo|git|docker|aws|gcloud|az|find|cat|ls|rm|mv|cp|mail|python3?|node)
    \ (?:['"]|(?:[^\n]{0,200}?\ )?(?:--?[a-z]|[|>]))))""",
    re.VERBOSE,
)
_URL = re.compile(r"\s*https?://\S+\s*")


def language_named(key: str) -> Language | None:
    """What an argument of this name usually holds."""
    words = [word.lower() for word in _WORD.findall(key)]
    if "sql" in words and not {"params", "parameters", "args", "values"} & set(words):
        return "sql"
    return _BY_LAST_WORD.get(words[-1]) if words else None


@lru_cache(maxsize=1)
def language_of(text: str, key: str) -> Language | None:
    """None for prose, data and files."""
    if _HOLDS_A_FILE.fullmatch(key):
        return None
    named = language_named(key)
    if named == "sql" or is_statement(text) or (named == "code" and _CONDITION.match(text)):
        return "sql"
    if named == "shell" or _COMMAND.match(text, 0, _HEAD):
        return "shell"
    return "url" if _URL.fullmatch(text) else named


def is_statement(text: str) -> bool:
    """Whether a text opens as SQL does, and not as `Select a day from the list` does."""
    head = _head_of(text)
    return bool(_STATEMENT.match(head) and (_CAPITALS.match(head) or _NOT_PROSE.search(head)))


def opens_as_statement(text: str) -> bool:
    return _STATEMENT.match(_head_of(text)) is not None


def _head_of(text: str) -> str:
    lead_in = _LEAD_IN.match(text)
    start = lead_in.end() if lead_in else 0
    return text[start : start + _HEAD]
