"""Bracketed data: JSON, Python and JavaScript literals, reprs, and YAML's flow style.

One tolerant walk serves them all, because such text is often cut short or sits in prose.
"""

import re
from collections.abc import Iterator

from gateway.finding.fields.escapes import IN_QUOTES, Layer, unescape
from gateway.finding.fields.model import (
    DIFF_MARK,
    LINE_PREFIXES,
    MAX_LAYERS,
    MAX_PATH,
    STAND_IN,
    FieldValue,
    Leaf,
    Path,
    Reading,
    extended,
    leaf,
)
from gateway.text.literals import NUMBER
from gateway.work.deadline import checkpoint

LITERAL = re.compile(rf"{NUMBER}|[tT]rue|[fF]alse")
NULLS = frozenset(r"null None undefined nil NULL Null ~ nan NaN NaT <NA> \N ...".split())

DOUBLE_BODY = r'(?:[^"\\\n]++|\\.)*+'
SINGLE_BODY = r"(?:[^'\\\n]++|\\.|'')*+"
CLOSED_STRING = rf"""(?:"{DOUBLE_BODY}"|'{SINGLE_BODY}')"""
STRING = rf"""[bru]?(?:"(?P<double>{DOUBLE_BODY})"?|'(?P<single>{SINGLE_BODY})'?)"""
"""A string, perhaps cut short by the end of its line."""

_WORD = r"""[^\s,()\[\]{}"'](?:[^\s,()\[\]{}"']++|'(?=\w))*+"""
_NAME = r"[\w$][\w$.-]{0,100}+"
_MARGIN = "|".join([*(rf"{prefix}(?!\d)" for prefix in LINE_PREFIXES), DIFF_MARK, ">"])
_TOKEN = re.compile(
    rf"""[ \t\r]*+(?:
      (?P<prose>\n\r?\n(?=[^\W\d])|```)
    | (?P<margin>\n(?-x:{_MARGIN})) | (?P<newline>\n) | (?P<comma>,)
    | (?P<key>(?P<name>{CLOSED_STRING}|{_NAME}(?!:[^\s"'\[{{\d])(?!(?<=\d):\d))[ ]?(?::|=>?))
    | (?P<string>{STRING})
    | (?P<whole>{STAND_IN})
    | (?:datetime\.\w++|Decimal|Fraction)
      \((?P<arguments>\d(?:[^()\n]|\((?:[^()\n]|\([^()\n]*+\))*+\))*+)\)
    | <(?P<object>[^<>\n]++(?:<[^<>\n]*+>[^<>\n]*+)*+)>
    | (?P<open>(?:[A-Za-z_][\w.]{{0,100}}+)?\(|[\[{{]) | (?P<close>[)\]}}])
    | (?P<bare>{_WORD}(?:[ ](?!{_NAME}[:=]){_WORD})*+)
    | (?P<other>.|\Z))""",
    re.VERBOSE,
)
# pprint writes a long string as several, one to a line.
_NEXT_PIECE = re.compile(rf"\r?\n(?:{_MARGIN})? ++(?={CLOSED_STRING}(?:[,)}}]|\r?\n)){STRING}")
# Where a repr is shortened, a value may run into a later key: `{'a': 'abc...ey': 1}`.
_SHORTENED = re.compile(STRING)
_VALUES = frozenset({"string", "whole", "arguments", "object", "bare"})
_SCHEMA = re.compile(
    r"""\{(?:[^{}]{0,400}?[\s,])??["']?(?:(?:\$ref|anyOf|oneOf|allOf)["']?\s*:|type["']?\s*:\s*"""
    r"""\[?["']?(?:string|integer|number|boolean|array|object)\b)"""
)
SCHEMA_WORDS = re.compile(
    r"type|description|title|format|pattern|enum|default|examples?|required|properties|items"
    r"|nullable|const|\$?ref|(?:any|one|all)Of|(?:min|max|exclusive|additional|unique)\w+"
)
_MAY_OPEN_DATA = re.compile(r"""[\[{]|\((?<=[\w.]\()|["'] ?[:=]|[:=][^,(:=]*+\(""").search
"""A list, an object, a call, a quoted key, or a tuple after a key. A table seldom has any."""
_STEP = 64

Step = tuple[str, re.Match[str], Path, int]
"""A token's kind, the token, the keys that lead to it, and how many brackets are open after it."""


def walk(text: str, start: int = 0) -> Iterator[Step]:
    outer: list[Path] = []
    path: Path = ()
    key: str | None = None
    for number, token in enumerate(_TOKEN.finditer(text, start)):
        if not number % _STEP:
            checkpoint()
        kind = token.lastgroup or "other"
        if kind == "key":
            name = token["name"]
            key = unescape(name[1:-1]) if name[0] in "\"'" else name
        elif kind in _VALUES:
            yield kind, token, extended(path, key), len(outer)
            key = None
            continue
        elif kind == "open":
            outer.append(path)
            path, key = extended(path, key), None
        elif kind == "close":
            path, key = outer.pop() if outer else (), None
        elif kind in ("comma", "prose"):
            key = None
        yield kind, token, path, len(outer)


def string_leaf(token: re.Match[str], path: Path = ()) -> list[Leaf]:
    """The leaf for a match of `STRING`."""
    if token["double"] is not None:
        return leaf(*token.span("double"), unescape(token["double"]), path)
    spelled = token["single"]
    if "\\'" not in spelled:
        spelled = spelled.replace("''", "'")  # YAML and SQL double the quote.
    return leaf(*token.span("single"), unescape(spelled), path)


def bare_leaf(start: int, spelled: str, quote: str, path: Path = ()) -> list[Leaf]:
    """The leaf for an unquoted value. `quote` is empty in notations whose values have no type."""
    end = start + len(spelled)
    if quote and LITERAL.fullmatch(spelled):
        value = spelled.lower() if spelled[0] in "TF" else spelled
        return [(path, FieldValue(start, end, "", value, True, quote))]
    return [] if spelled in NULLS else leaf(start, end, spelled, path)


def token_leaf(kind: str, token: re.Match[str], path: Path, quote: str) -> list[Leaf]:
    if kind not in _VALUES:
        return []
    if kind == "string":
        return string_leaf(token, path)
    return bare_leaf(token.start(kind), token[kind], quote if kind == "bare" else "", path)


def _quote_after(key: re.Match[str], quote: str) -> str:
    """The quote that suits the notation, as far as a key gives it away."""
    mark = key["key"][0]
    if mark in "\"'":
        return mark
    return "'" if key["key"][-1] == "=" else quote


def read_value(text: str, start: int, quote: str) -> Reading:
    """Each leaf of the one value that begins at `start`, unless that value is a JSON Schema."""
    found: list[Leaf] = []
    end = start
    for kind, token, path, depth in walk(text, start):
        if kind == "prose":
            break
        if kind == "key" and not depth and (shortened := _SHORTENED.match(text, start)):
            return Reading(string_leaf(shortened), shortened.end())
        end = token.end()
        if kind == "key":
            quote = _quote_after(token, quote)
        found += token_leaf(kind, token, path, quote)
        if not depth:
            break
    while text[start : start + 1] in ("'", '"') and (piece := _NEXT_PIECE.match(text, end)):
        found += string_leaf(piece)
        end = piece.end()
    if _SCHEMA.match(text, start, end) and is_schema(found):
        return Reading([], end)
    return Reading(found, end)


def is_schema(found: list[Leaf]) -> bool:
    return all(path and SCHEMA_WORDS.fullmatch(path[0]) for path, _ in found)


class Brackets:
    """The keys of the brackets that are open at a position. Positions must not go back."""

    def __init__(self, text: str) -> None:
        self._steps = walk(text)
        self._path: Path = ()
        self._end = 0
        self.outer_type: Path = ()
        """`Customer` in `Customer(name=…)`, which is the parent where no key is."""

    def at(self, position: int) -> Path:
        while self._end <= position and (step := next(self._steps, None)):
            kind, token, self._path, depth = step
            if not depth:
                self.outer_type = ()
            elif kind == "open" and not self._path and token["open"][0].isupper():
                self.outer_type = (token["open"][:-1],)
            self._end = token.end()
        return self._path


def bare_numbers(text: str, layers: int = MAX_LAYERS) -> list[tuple[int, int, str]]:
    """Each number that stands unquoted in JSON or a Python literal, and the quote that it needs."""
    if not _MAY_OPEN_DATA(text):
        return []
    found = []
    quote = '"'
    previous = ""
    in_data = [False]
    for kind, token, _, _ in walk(text):
        if kind == "key":
            quote = _quote_after(token, quote)
            in_data[-1] |= token["key"][0] in "\"'"
        elif kind == "open":
            in_data.append(in_data[-1] or token["open"] != "(" or previous == "key")
        elif kind == "close" and len(in_data) > 1:
            in_data.pop()
        elif kind == "prose":
            in_data = [False]
        elif kind == "string" and layers:
            found += _numbers_in_string(text, token, layers - 1)
        elif kind == "bare" and in_data[-1] and previous in ("key", "open", "comma"):
            number = re.fullmatch(NUMBER, token["bare"])
            found += [(*token.span("bare"), quote)] if number else []
        if kind not in ("newline", "margin"):
            previous = kind
    return found


def _numbers_in_string(text: str, token: re.Match[str], layers: int) -> list[tuple[int, int, str]]:
    group, mark = ("single", "'") if token["double"] is None else ("double", '"')
    if "{" not in token[group] and "[" not in token[group]:
        return []
    layer = Layer(text, *token.span(group), IN_QUOTES[mark])
    return [
        (layer.offset(start), layer.offset(end), IN_QUOTES[mark].spell_quote(quote))
        for start, end, quote in bare_numbers(layer.text, layers)
    ]


_MAY_FOLLOW = {
    "start": {"key", "open", "value"},
    "key": {"open", "value"},
    "open": {"key", "open", "value", "close"},
    "comma": {"key", "open", "value", "close"},
    "value": {"comma", "close", "key"},
    "close": {"comma", "close", "key"},
}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def _is_whole(kind: str, token: re.Match[str]) -> bool:
    if kind == "string":
        return token.end() > max(token.end("double"), token.end("single"))
    return kind != "bare" or token[kind] in NULLS or bool(LITERAL.fullmatch(token[kind]))


def leaves(text: str) -> list[Leaf] | None:
    """Every leaf of a text that is one complete literal or repr and nothing else; or None."""
    found: list[Leaf] = []
    closers: list[str] = []
    quote = '"'
    previous = "start"
    pairs_at_top = False
    for kind, token, path, _ in walk(text, int(text.startswith("\ufeff"))):
        if not token[0].strip():
            continue
        role = "value" if kind in _VALUES else kind
        if role not in _MAY_FOLLOW[previous] or len(path) >= MAX_PATH:
            return None
        if role == "key":
            # Only Pydantic writes pairs with no brackets around them and no commas between.
            pydantic = not closers and token["key"][-1] == "="
            pairs_at_top |= pydantic and previous == "start"
            if not (previous in ("open", "comma") or (pydantic and pairs_at_top)):
                return None
            quote = _quote_after(token, quote)
        elif role == "open":
            closers.append(_CLOSERS[token["open"][-1]])
        elif role == "value":
            if not _is_whole(kind, token):
                return None
            found += token_leaf(kind, token, path, quote)
        elif not closers or (role == "close" and closers.pop() != token["close"]):
            return None
        previous = role
    return found if previous in ("value", "close") and not closers else None
