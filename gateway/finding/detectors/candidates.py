"""Reading what follows a label, and telling a secret from code or a placeholder."""

import re
from typing import NamedTuple

from gateway.finding.detectors.rule import RUN, Extent, Match, preceded_by

QUOTES = "\"'`"
JOINS_A_QUOTE = r"[\w<@#$%^*!=(-]"
"""Escapes arrive decoded, so a quote that one of these follows is still part of the value."""

_QUOTED = re.compile(rf"[bru]?([{QUOTES}])(?P<value>[^\n]{{0,256}}?)\1(?!{JOINS_A_QUOTE})".encode())
QUOTE = rf"(?:[bru]?[{QUOTES}]|“|‘|「)"
_OPENING = re.compile(QUOTE.encode())
_NEXT_SETTING = r"(?:&[a-z]|[&;,][A-Za-z_][A-Za-z_.-]{2,32}\d?)=|,[a-z_]{3,32}:"
_ENDS_A_VALUE = rf"{_NEXT_SETTING}|</|\)\]\(|[{QUOTES}](?!{JOINS_A_QUOTE})|’"
_BARE = re.compile(rf"(?:(?!{_ENDS_A_VALUE}){RUN})*+".encode())
_ELEMENT_TEXT = re.compile(rb"[!-;=?-~]++(?=</)")
# In a .env file nothing shares the line, so brackets and punctuation belong to the value.
_starts_env_line = preceded_by(r"(?:^|\n)(?:export )?[0-9A-Z_]+=")
_ENV_VALUE = re.compile(rb"[!#-&(-_a-~]{1,256}+(?=[\r\n])")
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
    rb"(?i)none|null|nil|true|false|undefined|unknown|string|bytes|text|number|integer|boolean"
    rb"|bool|object|required|optional|hidden|empty|unset|missing|invalid|incorrect|expired|default"
    rb"|example|value|u?int\d+|(?:sha|aes|utf|base|argon|pbkdf|md)-?\d+\w{0,2}|\d+-[a-z]+"
    rb"|(?:[a-z]+[ _-])?(?:pass(?:word|wd|phrase)?|pwd|secret):?|\W+"
    rb"|(?:(?:my|test|fake|dummy|mock|api|client|access|refresh|auth|secret|key|token)[_-]?)+"
)
_REST_OF_A_TOKEN = re.compile(rb"[0-9a-z]{12}\]\]")
_ENVIRONMENT_NAME = re.compile(rb"[0-9A-Z_]+=")


def looks_random(value: bytes) -> bool:
    if len(value) < 8 or b" " in value or not value.isascii():
        return False
    if re.search(rb"\d|\w[!@#$%^&*]+\w", value):
        return len(value) >= 16 if value.isdigit() else re.search(rb"[A-Za-z]", value) is not None
    return len(value) >= 16 and len(re.findall(rb"[a-z][A-Z](?![a-z]{2})", value)) >= 2


def _bare_value(data: bytes, start: int, limit: int) -> bytes:
    """The run at `start`, less the punctuation of the sentence or code around it."""
    found = _BARE.match(data, start, limit)
    value = found[0].rstrip(b".,;:") if found else b""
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
    """What follows a label, unless it is code or a placeholder."""
    data, start = label.string, label.end()
    if label.groupdict().get("tag"):
        return _whole(_ELEMENT_TEXT.match(data, start))
    if (
        label[0].endswith(b"=")
        and _starts_env_line(data, start)
        and (line := _ENV_VALUE.match(data, start))
    ):
        return None if _CALL.fullmatch(line[0]) else _whole(line)
    if closed := _QUOTED.match(data, start):
        found = Candidate(data, closed.start("value"), closed["value"], True, True)
    else:
        opening = _OPENING.match(data, start)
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
