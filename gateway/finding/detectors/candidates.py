"""Reading what follows a label, and telling a secret from code or a placeholder."""

import re
from typing import NamedTuple

from gateway.finding.detectors.mentions import is_mention
from gateway.finding.detectors.quotes import CLOSING_QUOTE, LITERAL, ends_a_string
from gateway.finding.detectors.rule import RUN, Match, preceded_by
from gateway.text.automata import Extent

QUOTES = "\"'`"
JOINS_A_QUOTE = r"[\w<@#$%^*!=(-]"
"""Escapes arrive decoded, so a quote that one of these follows is still part of the value."""

# SQL, YAML and CSV write a quote inside a value twice.
_QUOTED = re.compile(
    rf"[bru]?([{QUOTES}])(?P<value>[^\n]{{0,256}}?)\1(?!{JOINS_A_QUOTE})"
    rf"(?!(?<!\1\1)\1{JOINS_A_QUOTE})".encode()
)
QUOTE = rf"(?:[bru]?[{QUOTES}]|“|‘|「)"
_OPENING = re.compile(QUOTE.encode())
_NEXT_SETTING = r"(?:&[a-z]|[&;,][A-Za-z_][A-Za-z_.-]{2,32}\d?)=|,[a-z_]{3,32}:"
_ENDS_A_VALUE = rf"{_NEXT_SETTING}|</|\)\]\(|[{QUOTES}](?!{JOINS_A_QUOTE})|’"
_BARE = re.compile(rf"(?:(?!{_ENDS_A_VALUE}){RUN})*+".encode())
_QUOTED_KEY = re.compile(rb"""["'][ \t]*:\s*\Z""")
_UNQUOTED_JSON = re.compile(rf"[\[{{]|(?P<literal>{LITERAL})(?=[,\]}}])".encode())
_ELEMENT_TEXT = re.compile(rb"[!-;=?-~]++(?=</)")
# In a .env file nothing shares the line, so brackets and punctuation belong to the value.
_starts_env_line = preceded_by(r"(?:^|[\n\t:+]|- )(?:export )?[0-9A-Z_]+=")
_starts_setting = preceded_by(r"(?:^|\n)[ \t-]*[a-z][\w.-]*(?:=|: | = )")
_in_brackets = preceded_by(r"[(\[{][^)\]}\n]*")
_in_expansion = preceded_by(r"\$\{[\w.-]+:")
_UNQUOTED_RUN = re.compile(rb"[!#-&(-_a-~]{1,256}+(?![!-~])")
_KINDS = re.compile(rb"[a-z]+|[A-Z]+|\d+|[^0-9A-Za-z]+")
_MARKED_UP = re.compile(rb"\[\[p:|\*\*\*|</\w+>|\$\{\w+\}")
_EXPANSION = re.compile(rb"\$\{[\w.]+:.*\}")
_CALL = re.compile(rb"[\w.]*[(\[](?:[\w.]*[)\]])?,?")
SAMPLE = 96
"""A value is judged by this many bytes, so that label upon label stays linear."""

# In order: stand-ins, shell variables, templates, examples, names of settings, and references.
_PLACEHOLDER = re.compile(
    rb"""
      \[\[p: | \[[\w ]+\]?$ | .*\*\*\* | .{0,3}\*\*.{0,4}$
    | \$[{(](?:[\w.:/ {-]*[})]?$|[A-Z_]{3}) | \$[A-Za-z_]+$ | \$[A-Z_][A-Z0-9_]*$ | \$env:
    | [#]?\{(?:[\w.\[\]() %-]*(?:![rs])?\}|[A-Za-z_.(\[%]*)$ | \{\{[\w .$-]*(?:[}|(\[]|$)
    | %\w+%$ | %(?:\(\w+\))?[sr]$ | .*\$\{\w+\} | .*\{[a-z_]{3,}\}
    | <[\w .:/%=-]+>?$ | .*(?:\.\.\.|\xe2\x80\xa6|\xe2\x80\xa2)
    | (?i: .*(?:xxxx|placeholder|redacted|change.?me|[_ -]here$) | (?:your|insert|replace)[_ -] )
    | (?:[0-9A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)$ | [a-z_]*(?:access|api)_key$
    | (?:https?|file):// | [~.]{0,2}/[a-z._-]+(?:/|$) | arn:aws | !(?:Ref|Sub|vault|secret)
    """,
    re.VERBOSE,
)
_EXPRESSION = re.compile(
    rb"""
      (?: [*&!@$]{0,2}[A-Za-z_](?:[\w.]|::|->|\?\.)*(?:[(\[]|<(?=[A-Z]|str)) | [(\[] )
      (?! [^"']*(?:[#%^@]|[!?]\w) )
      (?: [\w.:*$-]*(?:[)\]>](?:$|[.,;:()\[\]>])|[(\["'{]|[a-z]=) | (?:[A-Za-z_][\w.,]*)?$ )
    """,
    re.VERBOSE,
)
_VARIABLE = re.compile(
    rb"""
      [$]?[A-Za-z_]+\d?(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)*(?:[?!]?\.|::|->)[A-Za-z_]+!?
    | (?:[A-Za-z]+\d{0,3}[_.])+(?i:pass(?:w[a-z]+)?|pwd?|key|token|secret)\d?
    | [a-z]+(?:Pass(?:w[a-z]+)?|Pwd) | pass(?:word|phrase)_[a-z_]+
    | [\w.]+(?:(?:Private|Secret|Api)Key|Token|Credentials)[A-Za-z]*
    """,
    re.VERBOSE,
)
_NOT_SECRET = re.compile(
    rb"(?i)%s:%s|string\?|none|null|nil|true|false|undefined|unknown|string|bytes|text|number|integer|boolean"
    rb"|bool|object|required|optional|hidden|empty|unset|missing|invalid|incorrect|expired|default"
    rb"|example|value|u?int\d+|(?:sha|aes|utf|base|argon|pbkdf|md)-?\d+\w{0,2}|\d+-[a-z]+"
    rb"|(?:[a-z]+[ _-])?(?:pass(?:word|wd|phrase)?|pwd|secret):?"
    rb"|[^\w\x80-\xff]+|-?\d(?:\.\d+)?e[+-]\d+"
    rb"|(?:(?:my|test|fake|dummy|mock|api|client|access|refresh|auth|secret|key|token)[_-]?)+"
)
_TERM = re.compile(
    rb"(?i)sha-?\d|md5|pbkdf|argon|base\d\d|utf-?\d|aes-?\d|rfc|cve-|oauth|x\.?509|25519|pkcs|ipv\d"
    rb"|int\d|win32|latin-?1|^\d+(?:st|nd|rd|th|bits?|bytes?|[a-z]{1,2})$|^0x|^v?\d+[.-]\d"
)
_COMPOUND = re.compile(rb"[-#`]*\w+(?:(?:[_./=,-]|::?)+(?:[A-Za-z]+\d{0,2}|\d{1,3}))+|[A-Z]+-\d+")
_IS_CODE = re.compile(rb"[(\[{=:/]\w*[a-z]{4}|a-z|A-Z|0-9|^[A-Za-z]+(?:[_.-][A-Za-z]+)+$").search
_ADDRESS = re.compile(rb"\w+://|[~.]{0,2}/|[\w.+-]+@[\w-]+\.[a-z]{2}|[\w.-]+:\d+(?:/|$)|-")
_REST_OF_A_TOKEN = re.compile(rb"[0-9a-z]{12}\]\]")
_ENVIRONMENT_NAME = re.compile(rb"[0-9A-Z_]+=")


def looks_random(value: bytes) -> bool:
    if len(value) < 8 or b" " in value or not value.isascii():
        return False
    if re.search(rb"\d|\w[!@#$%^&*]+\w", value) or is_scrambled(value):
        return len(value) >= 16 if value.isdigit() else re.search(rb"[A-Za-z]", value) is not None
    return len(value) >= 16 and len(re.findall(rb"[a-z][A-Z](?![a-z]{2})", value)) >= 2


def is_scrambled(value: bytes) -> bool:
    """Whether letter cases, digits and signs alternate as a generator's do, and no code's."""
    if len(value) < 10 or value.islower() or value.isupper() or _MARKED_UP.search(value):
        return False
    return 2 * len(_KINDS.findall(value)) > len(value) + 1 and value.lower() != value


def is_generated(value: bytes) -> bool:
    """Whether it is random enough to be taken for a secret on a weak cue."""
    if not looks_chosen(value) or _IS_CODE(value):
        return False
    return is_scrambled(value) or (value.isalnum() and len(re.findall(rb"\d+", value)) > 2)


def looks_chosen(value: bytes) -> bool:
    """Whether it mixes letters and digits as a password does, and no name, path or term."""
    if not looks_random(value):
        return False
    if is_filler(value) or _ADDRESS.match(value) or _EXPRESSION.match(value):
        return False
    return is_scrambled(value) or not (_TERM.search(value) or _COMPOUND.fullmatch(value))


def is_opaque(value: bytes) -> bool:
    """Whether it has a long random stretch, which no name, path or UUID has."""
    return any(map(looks_random, re.findall(rb"[0-9A-Za-z]{13,}", value[:SAMPLE])))


def _bare_value(data: bytes, start: int, limit: int) -> bytes:
    found = _BARE.match(data, start, limit)
    return _unpunctuated(found[0]) if found else b""


def _unpunctuated(run: bytes) -> bytes:
    """A run less the punctuation of the sentence or code around it."""
    value = run.rstrip(b".,;:")
    for opening, closing in (b"()", b"[]", b"{}"):
        if opening not in value:
            value = value.rstrip(bytes([closing]) + b".,;")
    return value


class Candidate(NamedTuple):
    data: bytes
    start: int
    value: bytes
    """All of a closed quotation, else a sample."""
    quoted: bool
    closed: bool

    def extent(self) -> Extent:
        whole = self.value if self.closed else _bare_value(self.data, self.start, len(self.data))
        return self.start, self.start + len(whole)


def candidate_after(label: Match) -> Candidate | None:
    """What follows a label, unless it is code, a placeholder or a mention."""
    found = _read_after(label)
    if found and label[0].endswith(b":") and _in_expansion(label.string, found.start):
        return None  # `${NAME:-fallback}` is read as a whole.
    return None if not found or is_mention(label, found.value[:SAMPLE]) else found


def _read_after(label: Match) -> Candidate | None:
    data, start = label.string, label.end()
    if label.groupdict().get("tag"):
        text = _ELEMENT_TEXT.match(data, start)
        if not (text and ends_a_string(data, *text.span())):
            return _whole(text)
    if (unquoted := _UNQUOTED_JSON.match(data, start)) and _QUOTED_KEY.search(label[0]):
        value = unquoted["literal"]
        return (
            Candidate(data, start, value, False, True) if value and not is_filler(value) else None
        )
    if label[0].endswith(b"=>") and _starts_env_line(data, start - 1):
        return _whole(_UNQUOTED_RUN.match(data, start - 1))
    if label[0].endswith((b"=", b" ")) and (run := _UNQUOTED_RUN.match(data, start)):
        ends_line = data[run.end() : run.end() + 1] in b"\r\n"
        is_variable = ends_line and label[0].endswith(b"=") and _starts_env_line(data, start)
        if is_scrambled(run[0]) and not _EXPANSION.fullmatch(run[0]):
            if is_variable or (ends_line and _starts_setting(data, start)):
                return Candidate(data, start, run[0], True, True)
            if label[0].endswith(b" "):
                in_brackets = _in_brackets(data, start)
                value = _unpunctuated(run[0]) if in_brackets else run[0].rstrip(b".,;:")
                return Candidate(data, start, value, True, True)
        if is_variable:
            return None if _CALL.fullmatch(run[0]) else _whole(run)
    return _quoted_or_bare(label)


def _quoted_or_bare(label: Match) -> Candidate | None:
    data, start = label.string, label.end()
    opening = _OPENING.match(data, start)
    if opening and CLOSING_QUOTE.match(data, opening.end() - 1):
        return None  # The label ends a string, as in `"Password: ", "id"`.
    closed = opening and _QUOTED.match(data, start)
    if closed and not ends_a_string(data, *closed.span("value")):
        found = Candidate(data, closed.start("value"), closed["value"], True, True)
    else:
        start = opening.end() if opening else start
        value = _bare_value(data, start, start + SAMPLE)
        if _EXPRESSION.match(value) or _REST_OF_A_TOKEN.match(data, start):
            return None
        if not opening and _VARIABLE.fullmatch(value) and not _ENVIRONMENT_NAME.fullmatch(label[0]):
            return None
        found = Candidate(data, start, value, bool(opening), False)
    return None if is_filler(found.value) else found


def _whole(value: Match | None) -> Candidate | None:
    """A value that its notation delimits, as quotes would."""
    if not value or is_filler(value[0]):
        return None
    return Candidate(value.string, value.start(), value[0], True, True)


def is_filler(value: bytes) -> bool:
    return bool(_NOT_SECRET.fullmatch(value) or _PLACEHOLDER.match(value))
