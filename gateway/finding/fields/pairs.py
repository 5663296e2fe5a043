"""`key: value` and `key=value`, in every notation that has pairs."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from gateway.finding.fields import lookalikes, unquoted
from gateway.finding.fields.literals import LITERAL, bare_leaf, read_value
from gateway.finding.fields.markup import after_breaks
from gateway.finding.fields.model import (
    LINE_PREFIXES,
    REMARK,
    STAND_IN,
    FieldValue,
    Reading,
    leaf,
    looks_like_data,
    skip,
    trimmed,
)
from gateway.finding.fields.outline import Block, read_quoted, without_comment

# Between a label and its colon: a remark, a row of dots, a vCard's parameters.
# A type in brackets is from a docstring.
_ASIDE = (
    rf"(?! \((?:{lookalikes.TYPE.pattern})){REMARK}| ?\.{{2,60}}+ ?"
    rf"|(?:;[A-Z-]{{2,20}}+=[\w,\"-]{{1,60}}+){{1,8}}+"
)
SEPARATOR = re.compile(
    rf"(?:(?:{_ASIDE})(?=\**[:：]))?(?P<closing>[*_`]{{0,3}}+(?:</\w{{1,8}}>)?[\"']?(?:\]|%5D)?)"
    r"(?P<padding>(?<=\")\s*+(?=:)|[ \t]{0,40}+)"
    r"(?P<sign>=>|:=|[:：](?!:|//)|=(?!=))(?:</(?:b|strong|em|i|span|label)>)?"
)
_GAP = re.compile(r"[ \t\u3000\xa0]*+(?:<(?:b|strong|em|i|code|span)(?: [^<>]{1,200}+)?>)?")
_SPACE = re.compile(r"\s*+")
_LEAD = (
    rf"(?:{'|'.join(LINE_PREFIXES)})?"
    r"(?:\d{1,3}[.)、]|(?:export|set|ENV) |[^\w{(\[,?&<]|_)*+"
)
_STARTS_LINE = re.compile(_LEAD)
_ANNOUNCING = "info|debug|warn|warning|error|found|got|up|invalid|unknown|missing"
_IDENTIFIER = re.compile(r"_|[a-z][A-Z]")
_LONGER_LABEL = re.compile(
    rf"{_LEAD}(?:(?:(?!(?i:{lookalikes.FUNCTION_WORDS}|{_ANNOUNCING}) )"
    r"[A-Za-z]+ ){1,2}|(?:(?![的是我])[\u4e00-\u9fff]){1,3})"
)
_QUOTE = re.compile(r"""[bru]?["']""")
_BRACKET = re.compile(
    rf"(?!{STAND_IN}|\([^()'\",\n]{{0,40}}\) ?-?\w|\[[^\[\]\n]{{0,200}}\]\("
    r"|.\w[^\n,:=)\]}]{0,200}+\n)[\[{(]"
    r"|<[^<>\n/]{1,200}>(?! ?\w+(?![\w=]))"
)
_ANY_BRACKET = re.compile(rf"(?!{STAND_IN})[\[{{]|{_BRACKET.pattern}")
_WRAPPED = re.compile(
    r"`([^`\n]++)`|\*\*([^*\n][^\n]{0,200}?)\*\*(?![\w*])|“([^“”\n]++)”|「([^「」\n]++)」"
)
_ALONE_BELOW = re.compile(
    r"\r?\n([^\s:：=]{1,200}+"
    r"|\d++ [A-Z][^\r\n:：=]{1,80}+(?:\r?\n[A-Z\d][^\r\n:：=]{1,40}+(?<![.?!,])){0,3})[ \t]*+\r?$",
    re.M,
)

_PHP_NESTING = re.compile(r"(?:Array|\S++ Object)\r?\n")
_KEYWORD_ARGUMENT = re.compile(r"(?<==)[a-z_]\w{0,60}+(?=[,)])")
_MORE_WORDS = re.compile(r" [A-Z][\w ]{0,80}+(?:\r?\n|\Z)")
_LAST_WORDS = re.compile(r"(?: (?!if |or |and |for )\w[\w.'-]*+){1,20}+\r?$", re.M)
_AFTER_PAIR = re.compile(r"\w=\S{1,80} \Z")
_ARGUMENT = re.compile(r"[\w.]{1,200}+ ?[,)}]")
_NEXT_KEY = re.compile(r"[\w.-]{1,60}+=[^=\s]")
_LITERAL_END = re.compile(r"[ \t]*+(?:[,)\]}]|\r?\n[^\w\n]*[)\]}])")
_BARE_END = re.compile(r"[ \t]*+(?:[,;)\]}>\r\n`]|\Z)|\.(?!\w)| \w++=| ++(?://|#)")
_REPR = re.compile(r"\w=(?:'|None\b|True\b|False\b|\[)|\w\(\w+=")
_IN_TAG = re.compile(r"""<[\w:.-]++(?:\s++[\w:.-]++=(?:"[^"]*+"|'[^']*+'))*+\s++(?:\w++:)?\Z""")
_ATTRIBUTE = re.compile(r""""([^"<]*+)"|'([^'<]*+)'""")


class Pair(NamedTuple):
    """A key, with the quote that it stands in if any, and the separator after it."""

    text: str
    line_start: int
    start: int
    key: str
    quote: str
    separator: re.Match[str]


class PairReader:
    def __init__(self, pair: Pair, is_variable: Callable[[str], bool]) -> None:
        self._pair = pair
        self._is_variable = is_variable
        self._text = pair.text
        self._before = pair.text[max(pair.line_start, pair.start - 300) : pair.start]
        self._is_colon = pair.separator["sign"] in ":："
        self._is_padded = bool(pair.separator["padding"])
        self._starts_line = _STARTS_LINE.fullmatch(self._before) is not None
        start = pair.separator.end()
        if (bold := self._before[-2:]) in ("**", "__") and not pair.separator["closing"]:
            start += 2 * pair.text.startswith(bold, start)
        elif bold.endswith("*") and pair.text.startswith("* ", start):
            start += 1
        self._start = skip(_GAP, pair.text, start)
        self._has_gap = self._start > start

    def read(self) -> Reading | None:
        """The value that follows the key, unless this is no pair after all."""
        text, pair, start = self._text, self._pair, self._start
        is_subscript = pair.separator["closing"] == "]" and self._is_padded
        if is_subscript and pair.separator["sign"] == "=>":  # PHP's `print_r`
            return None if _PHP_NESTING.match(text, start) else self._unquoted(start)
        if self._before.endswith("[[p:") or is_subscript or self._is_prose():
            return None
        if "|" in self._before and text.startswith("|", start):
            return None  # The label fills a cell of a table.
        if self._is_colon and self._starts_line and not self._is_json():
            reading = Block(text, pair.line_start).read(start)
            if reading and reading.end > start:
                return reading
        if pair.quote:
            return self._value(skip(_SPACE, text, start))
        if self._is_colon and (below := _ALONE_BELOW.match(text, start)):
            return (
                Reading(leaf(*below.span(1), below[1]), below.end())
                if looks_like_data(below[1])
                else None
            )
        if (
            not self._is_colon
            and self._has_gap
            and not self._is_padded
            and _NEXT_KEY.match(text, start)
        ):
            return None
        return self._value(start)

    def _preceding(self, width: int) -> str:
        return self._text[max(0, self._pair.start - width) : self._pair.start]

    def _is_json(self) -> bool:
        following = skip(_SPACE, self._text, self._start)
        return bool(self._pair.quote) and self._text.startswith(("{", "[", '"'), following)

    def _is_prose(self) -> bool:
        """Whether the name only ends a longer label, or introduces a sentence or code."""
        text, pair, start = self._text, self._pair, self._start
        if not self._is_colon:
            return False
        if pair.quote:
            return self._before.rstrip("\"'").endswith(("== ", "!= ", "case ", " ? "))
        if lookalikes.is_annotation(text, pair.start, start):
            return True
        if self._starts_line:
            if self._before.isspace() and lookalikes.is_documented_argument(
                text, pair.start, start
            ):
                return True
        elif _LONGER_LABEL.fullmatch(self._before.rstrip("*_`")):
            # A label that is written with spaces doesn't end in `snake_case`.
            return not (_IDENTIFIER.search(pair.key) or _QUOTE.match(text, start))
        follows_word = self._before.rstrip(" *_`")[-1:].isalpha()
        return lookalikes.is_sentence(text, start, pair.key, follows_word)

    def _value(self, start: int) -> Reading | None:
        text, pair = self._text, self._pair
        if _QUOTE.match(text, start):
            return self._string(start)
        if lookalikes.TYPE.match(text, start):
            default = lookalikes.TYPED_DEFAULT.match(text, start)
            return read_value(text, default.end(), "") if default else None
        if lookalikes.TEMPLATE.match(text, start):
            return None
        if self._is_environment() and not text.startswith(('{"', '["', "$"), start):
            return self._unquoted(start)
        in_statement = bool(pair.quote) or (self._is_padded and not self._is_colon)
        if self._is_code(start, in_statement):
            return None
        bracket = _ANY_BRACKET if pair.quote else _BRACKET
        if bracket.match(text, start) or lookalikes.CONSTRUCTOR.match(text, start):
            reading = self._bracketed(start, in_statement)
            # Words after the bracket show that the value only began like a literal.
            if pair.quote or not self._fills_line(reading.end):
                return reading
        if wrapped := _WRAPPED.match(text, start):
            group = wrapped.lastindex or 0
            return Reading(leaf(*wrapped.span(group), wrapped[group]), wrapped.end())
        literal = LITERAL.match(text, start)
        if (
            literal
            and _BARE_END.match(text, literal.end())
            and (quote := self._quote(literal.end()))
        ):
            return Reading(bare_leaf(start, literal[0], quote), literal.end())
        return self._unquoted(start)

    def _fills_line(self, end: int) -> bool:
        return self._starts_line and _LAST_WORDS.match(self._text, end) is not None

    def _is_environment(self) -> bool:
        key, separator = self._pair.key, self._pair.separator
        return self._starts_line and key.isupper() and separator[0] == "="

    def _is_code(self, start: int, in_statement: bool) -> bool:
        text, key = self._text, self._pair.key
        if (argument := _KEYWORD_ARGUMENT.match(text, start)) and self._is_variable(argument[0]):
            return True
        in_call = in_statement or _ARGUMENT.match(text, start) is not None
        in_body = in_statement and (
            not self._starts_line
            or (self._before.endswith("    ") and lookalikes.is_in_source(text, start))
        )
        return (
            lookalikes.is_code(text, start, key, in_statement)
            or lookalikes.is_variable(text, start, key, in_call, in_body)
            or lookalikes.is_operand(text, start, self._before)
        )

    def _string(self, start: int) -> Reading:
        text = self._text
        attribute = None if self._is_colon else _ATTRIBUTE.match(text, start)
        if attribute and _IN_TAG.search(self._preceding(2000)):
            group = attribute.lastindex or 0
            found, end = (
                leaf(*attribute.span(group), html.unescape(attribute[group])),
                attribute.end(),
            )
        elif self._starts_line or text.startswith(('"""', "'''"), start):
            found, end = read_quoted(text, start)
            if self._is_colon and not self._pair.quote and _MORE_WORDS.match(text, end):
                return self._unquoted(start)
        else:
            found, end = read_value(text, start, "")
        return Reading([item for item in found if not lookalikes.is_template(item[1].value)], end)

    def _bracketed(self, start: int, in_statement: bool) -> Reading:
        text = self._text
        found, end = read_value(text, start, self._pair.quote or ('"' if self._is_colon else "'"))
        if in_statement:
            # Here a bare word is a variable.
            found = [item for item in found if item[1].literal or _is_spelled_out(text, item[1])]
        return Reading(found, end)

    def _quote(self, end: int) -> str:
        """The quote for a number's stand-in, if the notation around the pair is a typed one."""
        text, pair = self._text, self._pair
        if pair.quote:
            return pair.quote
        if not self._is_colon:
            around = self._before + text[pair.start : end + 200].partition("\n")[0]
            in_call = _LITERAL_END.match(text, end) and not self._before.strip()
            in_query = self._before.endswith(("?", "&"))
            return "'" if not in_query and (in_call or _REPR.search(around)) else ""
        in_object = self._preceding(200).rstrip().endswith(("{", ",")) and "{" in self._preceding(
            2000
        )
        return '"' if in_object and _LITERAL_END.match(text, end) else ""

    def _extent(self) -> re.Pattern[str]:
        if self._is_colon:
            if self._starts_line:
                return unquoted.AFTER_ENTRY if self._has_gap else unquoted.AFTER_FIRST_PAIR
            return unquoted.IN_CLAUSE
        if self._before.endswith(("?", "&", "&amp;", "%5B")):
            return unquoted.IN_QUERY
        if self._starts_line:
            is_setting = self._is_environment() or self._is_padded
            return unquoted.AFTER_VARIABLE if is_setting else unquoted.AFTER_FIRST_PAIR
        in_list = self._is_padded or self._before.endswith(("(", "{", "[", ", "))
        if in_list:
            return unquoted.IN_CLAUSE
        is_between = _AFTER_PAIR.search(self._before[-90:]) and unquoted.BETWEEN_PAIRS.match(
            self._text, self._start
        )
        return unquoted.BETWEEN_PAIRS if is_between else unquoted.IN_LOG

    def _unquoted(self, start: int) -> Reading:
        text, extent = self._text, self._extent()
        is_short = lookalikes.names_identifier(self._pair.key)
        is_second = is_short and self._before.endswith(" and ")
        if is_second and (answer := unquoted.SECOND_ANSWER.match(text, start)):
            return Reading(leaf(*answer.span(1), answer[1]), answer.end())
        word = (unquoted.WHOLE_IDENTIFIER if is_short else unquoted.WHOLE_WORD).match(text, start)
        if word and extent is unquoted.BETWEEN_PAIRS:
            extent = unquoted.IN_LOG
        match = extent.match(text, start, word.end() if word else len(text))
        stop = match.end() if match else start
        if extent is unquoted.IN_QUERY or (not self._is_colon and text.startswith("&", stop)):
            return _query_value(text, start, stop)
        start, end = trimmed(text, start, stop)
        end = without_comment(text, start, end)
        if extent is not unquoted.AFTER_VARIABLE and text.endswith(tuple(",;，；。"), start, end):
            end -= 1
        if self._is_colon and self._starts_line and start < end and text[stop : stop + 1] in "\r\n":
            return Block(text, self._pair.line_start).plain(start, end)
        more = [] if is_short else after_breaks(text, end)
        return Reading(bare_leaf(start, text[start:end], "") + more, stop)


def _is_spelled_out(text: str, found: FieldValue) -> bool:
    is_quoted = text[found.start - 1] in "\"'<"
    return is_quoted or (looks_like_data(found.value) and not found.value.isidentifier())


def _query_value(text: str, start: int, end: int) -> Reading:
    spelled = text[start:end]
    # A plus that was typed into a phone number or an address is no space.
    decode = unquote if spelled.startswith("+") or "@" in spelled else unquote_plus
    return Reading(leaf(start, end, decode(spelled)), end)
