"""`key: value` and `key=value`: where the value ends, and when it is only prose or code."""

import html
import re
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from gateway.finding.fields.keys import normal
from gateway.finding.fields.literals import LITERAL, bare_leaf, read_value
from gateway.finding.fields.model import (
    LINE_PREFIXES,
    STAND_IN,
    Reading,
    leaf,
    looks_like_data,
    skip,
    trimmed,
)
from gateway.finding.fields.outline import Block, read_quoted, without_comment

SEPARATOR = re.compile(
    r"(?P<closing>[*_`]{0,3}+(?:</\w{1,8}>)?[\"']?\]?)(?P<padding>(?<=\")\s*+(?=:)|[ \t]{0,40}+)"
    r"(?P<sign>=>|:=|[:：](?!:|//)|=(?!=))(?:</(?:b|strong|em|i|span|label)>)?"
)
_GAP = re.compile(r"[ \t\u3000\xa0]*+")
_SPACE = re.compile(r"\s*+")
_LEAD = (
    rf"(?:{'|'.join(LINE_PREFIXES)})?"
    r"(?:\d{1,3}[.)、]|(?:export|set|ENV) |[^\w{(\[,?&<]|_)*+"
)
_STARTS_LINE = re.compile(_LEAD)
_FUNCTION_WORDS = (
    "a|an|the|my|your|his|her|their|our|its|this|that|with|for|by|to|of|and|or|is|are|was|as|at"
    "|in|on|from|but|so|if|please|which|has|have"
)
_LONGER_LABEL = re.compile(
    rf"{_LEAD}(?:(?:(?!(?i:{_FUNCTION_WORDS}|info|debug|warn|warning|error|found|got) )"
    r"[A-Za-z]+ ){1,2}|(?:(?![的是我])[\u4e00-\u9fff]){1,3})"
)
_SENTENCE = re.compile(
    r"(?i:i|we|you|it|they|this|that|there|please|if|so|can|could|what|once|just)"
    r"(?:['’]\w+)?,? [a-z]+ \w|[我请你您]\w{5}"
)

TYPE = re.compile(
    r"(?:(?:[Ss]tr(?:ing)?|int(?:eger)?|float|bool(?:ean)?|number|bytes|[Aa]ny|[A-Z]\w+Str"
    r"|list|dict|date(?:time)?|UUID|Decimal)(?:\[\])?[?!]?[ \t]*+(?:[,;)=|#}`\r\n]|(?<= )\(|- |//|\Z)"
    r"|(?:Optional|[Ll]ist|[Dd]ict|Union|Annotated|Mapped|Literal|Option|Array|[Tt]uple)[\[<])"
)
_TYPED_DEFAULT = re.compile(r"""[\w\[\]| ]{1,60} = (?=["'])""")
_TEMPLATE = re.compile(
    r"\$?\{\{? ?[A-Za-z_][\w.]*+(?:\[[^\]\n]{1,40}\]|![rs])? ?\}|%(?:\(\w+\))?[sdr]\b"
    r"|<(?i:your|insert|enter)[ _-]"
)
_EXPRESSION = re.compile(
    r"""(?:await|new|lambda|not) [\w.]++[(:]|(?:self|this)\.\w|f["']"""
    r"""|[a-z_][\w.]{0,100}+(?:\((?![\d ]+\))|\[["'\w])"""
)
_CALL = re.compile(r"[A-Za-z_][\w.]{0,100}+\(")
_CONSTRUCTOR = re.compile(
    r"(?:(?:\w+\.){0,5}(?!\w*(?:Field|Column)\()[A-Z]\w{0,60}+|(?:datetime|np)\.\w+"
    r"|(?:frozen)?set|array|deque|defaultdict)\("
)
_VARIABLE = re.compile(r"[$<]?(?:[A-Za-z_]\w{0,60}+\.){0,5}([A-Za-z_]{1,60}+)(?=[\s,;)}>]|\Z)")
_DOCSTRING = re.compile(r"(?:Args|Arguments|Parameters|Attributes):\r?\n(?:[^\n]+\n)*[ \t]+\Z")

_QUOTE = re.compile(r"""[bru]?["']""")
_BRACKET = re.compile(
    rf"(?!{STAND_IN}|\([^()'\",\n]{{0,40}}\) ?-?\w|\[[^\[\]\n]{{0,200}}\]\()[\[{{(]"
    r"|<[^<>\n/]{1,200}>(?! ?\w+(?![\w=]))"
)
_WRAPPED = re.compile(
    r"`([^`\n]++)`|\*\*([^*\n][^\n]{0,200}?)\*\*(?![\w*])|“([^“”\n]++)”|「([^「」\n]++)」"
)
_ALONE_BELOW = re.compile(r"\r?\n([^\s:：=]{1,200}+)[ \t]*+\r?$", re.M)

_LABEL = r"""[*"']{0,2}[^\W\d][\w.-]{0,40}+(?: [^\W\d][\w-]{0,20}+){0,2}[*"']{0,2}"""
_NEXT_PAIR = (
    rf"(?:[,;|，；、][ ]?|[ ][|/-][ ]|\t|[ ][ ]){_LABEL}(?::[ *\d]|：|=[^=\s])"
    r"|[ &][^\W\d][\w.-]{0,40}+(?:=[^=\s]|：)|</\w|<br|\]\]>"
)
_GROUP = rf"{STAND_IN}|\([^()\n]{{0,100}}+\)|\[[^\[\]\n]{{0,100}}+\]|（[^（）\n]{{0,100}}+）"
_TO_LINE_END = re.compile(rf"(?:[^\W_]++|(?!{_NEXT_PAIR})[^\r\n])*+")
_CLAUSE_END = (
    r"[)\]}）。！？，；`]|[,;] [a-z]|[,;] I\b| \||[ ][^\W\d][\w.-]{0,40}+:[ ]"
    r"|(?:(?<=[^\s.]{5})|(?<=[\d\]])|(?<=\.\w\w)|(?<=\.\w{3}))[.!?](?!\S)"
)
_TO_CLAUSE_END = re.compile(rf"(?:[^\W_]++|{_GROUP}|(?!{_NEXT_PAIR}|{_CLAUSE_END})[^\r\n])*+")
_TO_SPACE = re.compile(rf"""(?:{_GROUP}|(?!{_NEXT_PAIR}|[,;.](?!\S))[^\s)\]}}"`，。；])*+""")
_TO_AMPERSAND = re.compile(rf"""(?:{STAND_IN}|[^\s&#"<>)`])*+""")
_ONE_WORD = re.compile(
    rf"(?:{STAND_IN}|[^\s@]{{1,64}}@[\w-]+(?:\.[\w-]+)++)(?=[ .][^@\r\n]{{0,200}}+(?!@))"
    rf"(?! ?[A-Z\d])|[^\s\d]{{0,40}}+\d\S{{0,60}}+(?= (?:(?:{_FUNCTION_WORDS}) |[\w-]+: ))"
)
_LITERAL_END = re.compile(r"[ \t]*+(?:[,)\]}]|\r?\n[^\w\n]*[)\]}])")
_BARE_END = re.compile(r"(?![\w@:/+-]|\.\w| [\d(])")
_REPR = re.compile(r"\w=(?:'|None\b|True\b|False\b|\[)|\w\(\w+=")
_IN_TAG = re.compile(r"<[\w:.-]+\s[^<>]*\Z")


class Pair(NamedTuple):
    """A key and the separator after it."""

    text: str
    line_start: int
    start: int
    key: str
    quote: str
    separator: re.Match[str]

    def preceding(self, width: int) -> str:
        return self.text[max(0, self.start - width) : self.start]


def read_pair(pair: Pair) -> Reading | None:
    """The value that follows a key, unless this is no pair after all."""
    text, separator = pair.text, pair.separator
    before = text[max(pair.line_start, pair.start - 300) : pair.start]
    is_colon = separator["sign"] in ":："
    starts_line = _STARTS_LINE.fullmatch(before) is not None
    start = separator.end()
    if (bold := before[-2:]) in ("**", "__") and not separator["closing"]:
        start += 2 * text.startswith(bold, start)
    start = skip(_GAP, text, start)

    if is_colon and not pair.quote and not starts_line and not before.endswith("[[p:"):
        in_prose = before.rstrip(" *_`")[-1:].isalpha()
        if _LONGER_LABEL.fullmatch(before.rstrip("*_`")) and not _QUOTE.match(text, start):
            return None
        if in_prose and _SENTENCE.match(text, start):
            return None
    if before.endswith("[[p:"):
        return None
    if is_colon and starts_line:
        if _DOCSTRING.search(pair.preceding(600)):
            return None
        block = None if pair.quote and _is_json_below(text, start) else Block(text, pair.line_start)
        reading = block.read(start) if block else None
        if reading and reading.end > start:
            return reading
    if pair.quote:
        start = skip(_SPACE, text, start)
    elif is_colon and (below := _ALONE_BELOW.match(text, start)) and looks_like_data(below[1]):
        return Reading(leaf(*below.span(1), below[1]), below.end())
    elif not is_colon and start > separator.end() and not separator["padding"]:
        if re.match(r"[\w.-]+=", text[start : start + 60]):
            return None  # An empty value, then the next pair.
    return _read_value(pair, start, before, starts_line)


def _is_json_below(text: str, start: int) -> bool:
    return text.startswith(("{", "[", '"'), skip(_SPACE, text, start))


def _read_value(pair: Pair, start: int, before: str, starts_line: bool) -> Reading | None:
    text, sign = pair.text, pair.separator["sign"]
    if TYPE.match(text, start):
        default = _TYPED_DEFAULT.match(text, start)
        return read_value(text, default.end(), "") if default else None
    if _TEMPLATE.match(text, start):
        return None
    if _QUOTE.match(text, start):
        return _read_string(pair, start, starts_line)
    if _is_code(pair, start):
        return None
    if _BRACKET.match(text, start) or _CONSTRUCTOR.match(text, start):
        return read_value(text, start, pair.quote or ("'" if sign == "=" else '"'))
    if wrapped := _WRAPPED.match(text, start):
        group = wrapped.lastindex or 0
        return Reading(leaf(*wrapped.span(group), wrapped[group]), wrapped.end())
    literal = LITERAL.match(text, start)
    if literal and _BARE_END.match(text, literal.end()):
        if quote := _quote_for_literal(pair, literal.end(), before):
            return Reading(bare_leaf(start, literal[0], quote), literal.end())
    return _read_bare(pair, start, before, starts_line)


def _read_string(pair: Pair, start: int, starts_line: bool) -> Reading:
    text = pair.text
    may_span_lines = starts_line or text.startswith(('"""', "'''"), start)
    found, end = read_quoted(text, start) if may_span_lines else read_value(text, start, "")
    if found and "&" in found[0][1].value and _IN_TAG.search(pair.preceding(1000)):
        found = [(path, value._replace(value=html.unescape(value.value))) for path, value in found]
    return Reading([item for item in found if not _is_template(item[1].value)], end)


def _is_template(value: str) -> bool:
    template = _TEMPLATE.match(value)
    return template is not None and value[template.end() :] in ("", "}")


def _is_code(pair: Pair, start: int) -> bool:
    text = pair.text
    assigns = pair.separator["sign"] in ("=", ":=") and bool(pair.separator["padding"])
    if assigns and _CALL.match(text, start):
        return not re.match(r"""[\w.]+\(["'][^"'\n]+["']\)""", text[start : start + 300]) or (
            not _CONSTRUCTOR.match(text, start)
        )
    if _EXPRESSION.match(text, start):
        return not _CONSTRUCTOR.match(text, start)
    variable = _VARIABLE.match(text, start)
    if not variable:
        return False
    name = normal(pair.key.rpartition(".")[2])
    if normal(variable[1]) == name or pair.key.startswith(("self.", "this.")):
        return True
    # `new_email` is a variable, but `mypassword` may be a password.
    return variable[1].lower().endswith(f"_{name}") and (assigns or bool(pair.quote))


def _quote_for_literal(pair: Pair, end: int, before: str) -> str:
    """The quote for a number's stand-in, if the notation around the pair is a typed one."""
    text = pair.text
    if pair.quote:
        return pair.quote
    if pair.separator["sign"] == "=":
        around = before + text[pair.start : end + 200].partition("\n")[0]
        in_call = _LITERAL_END.match(text, end) and not before.strip()
        is_query = before.endswith(("?", "&"))
        return "'" if not is_query and (in_call or _REPR.search(around)) else ""
    previous = pair.preceding(200).rstrip()
    in_object = previous.endswith(("{", ",")) and "{" in pair.preceding(2000)
    return '"' if in_object and _LITERAL_END.match(text, end) else ""


def _read_bare(pair: Pair, start: int, before: str, starts_line: bool) -> Reading:
    text, separator = pair.text, pair.separator
    is_equals = separator["sign"] == "="
    if is_equals and before.endswith(("?", "&", "&amp;")):
        return _query_value(text, start, skip(_TO_AMPERSAND, text, start))
    if starts_line:
        extent = _TO_LINE_END
    elif is_equals and not separator["padding"] and not before.endswith(("(", "{", "[", ", ")):
        extent = _TO_SPACE
    else:
        extent = _TO_CLAUSE_END
    word = _ONE_WORD.match(text, start) if extent is not _TO_SPACE else None
    if word and starts_line and not is_equals and not re.search(r"[@\[]", word[0]):
        word = word if re.match(r" [\w-]+: ", text[word.end() : word.end() + 60]) else None
    match = extent.match(text, start, word.end() if word else len(text))
    stop = match.end() if match else start
    if is_equals and text.startswith("&", stop):
        return _query_value(text, start, stop)
    end = without_comment(text, *trimmed(text, start, stop))
    if start < end and text[end - 1] in ",;，；。" and not is_equals:
        end -= 1
    elif starts_line and not is_equals and start < end and text[stop : stop + 1] in "\r\n":
        return Block(text, pair.line_start).plain(start, end)
    return Reading(bare_leaf(start, text[start:end].strip(), ""), stop)


def _query_value(text: str, start: int, end: int) -> Reading:
    spelled = text[start:end]
    # A plus that was typed into a phone number or an address is no space.
    decode = unquote if spelled.startswith("+") or "@" in spelled else unquote_plus
    return Reading(leaf(start, end, decode(spelled)), end)
