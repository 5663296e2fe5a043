"""Credentials known by what stands before them: a label, an HTTP scheme, a URL's user name.

Source code is full of such labels, so the work here is telling a secret from a variable, a type or
a placeholder.
"""

import binascii
import re
from base64 import b64decode

from gateway.finding.detectors.rule import ACCENTED, RUN, Extent, Match, Rule, preceded_by

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|(?:_|\.)(?:pass|pw)|contraseña|senha|mot de passe"
    "|密码|密碼|口令|パスワード|비밀번호"
)
_KEY = (
    r"(?:api|access|secret|private|auth|account|licen[cs]e|encryption|signing|master|client|app"
    r"|subscription|admin|service|session)[ _.-]?key|secret|token|credentials?|secret_key_base"
    "|密钥|密鑰|秘钥|令牌"
)
_SUFFIX = r"(?:_?\d\d?|_(?:prod|production|dev|staging|test|live|value))?"
_LABEL = rf"(?:(?i:(?P<password>{_PASSWORD})|{_KEY})|[A-Z]_KEY)(?i:{_SUFFIX})"
_LINK = (
    r"(?:(?:[\"'`]\]?|\*\*)?[ \t]{0,12}(?P<sign>: ?\w{1,9} = |:=|=>|[:=]|：)(?:\*\* )?[ \t]{0,12}"
    r"|(?: (?:for|to|of|on)(?: [\w.@-]{1,24}){1,2})? (?i:is|was|to)(?: now)?:? "
    r"| ?(?:是|为|為|改为|改成|设为|设置为|は)(?::|：)? ?"
    r"|(?P<tag>>)|[\"'] value=| )"
)
_QUOTES = "\"'`"
_JOINS_A_QUOTE = r"[\w<@#$%^*!=(-]"
"""Escapes arrive decoded, so a quote that one of these follows is still part of the value."""

_QUOTED = re.compile(
    rf"[bru]?([{_QUOTES}])(?P<value>[^\n]{{0,256}}?)\1(?!{_JOINS_A_QUOTE})".encode()
)
_OPENING = re.compile(rf"(?:[bru]?[{_QUOTES}]|“|‘|「)?".encode())
_ENDS_A_VALUE = rf"[&;,][\w.-]{{1,32}}[=:]|</|[{_QUOTES}](?!\w)|’"
_BARE = re.compile(rf"(?:(?!{_ENDS_A_VALUE}){RUN})*+".encode())
_SAMPLE = 96
"""A value is judged by this many bytes, so that label upon label stays linear."""

_PLACEHOLDER = re.compile(
    rb"""
      \[\[p: | \[[\w ]+(?:\]|$) | .*\*\*\* | \S{0,3}\*+\S{0,4}$     # stand-ins
    | \$[{(] | \$[A-Za-z_]+$ | \$[A-Z_][A-Z0-9_]*$ | \$env: | [#]?\{ | < | %[(\w]\w*[)%] | %[sr]
    | .*(?:\.\.\.|\xe2\x80\xa6|\xe2\x80\xa2|\$\{|\{\{|\{\w*\})
    | (?i: .*(?:xxxx|placeholder|redacted|change.?me|[_ -]here$) | (?:your|insert|replace)[_ -] )
    | (?:https?|file):// | [~.]{0,2}/[a-z._-]+/ | arn:aws | !(?:Ref|Sub|vault|secret)
    """,
    re.VERBOSE,
)
_CODE = re.compile(
    rb"""
      [*&!@$-]{0,2}[A-Za-z_][\w.:?>-]*(?:[(\[]|<[A-Z]|<str)(?:[\w.]*(?:[)\]>(\[,="']|$)|[-*{$])
    | [(\[]
    | [$]?[A-Za-z_]+\d?(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)+!?$
    | [a-z]+\d{0,3}(?:_[a-z]+\d{0,3})*_(?:pass\w*|pwd?|key|token|secret)\d?$
    """,
    re.VERBOSE,
)
_NOT_SECRET = re.compile(
    rb"(?i)none|null|nil|true|false|undefined|unknown|string|bytes|text|number|integer|boolean"
    rb"|object|required|optional|hidden|empty|unset|missing|invalid|incorrect|expired|default"
    rb"|example|value|u?int\d+|(?:sha|aes|utf|base|argon|pbkdf|md)-?\d+\w{0,2}|\d+-[a-z]+"
    rb"|[a-z _-]*(?:pass(?:word|wd|phrase)?|pwd|secret)[a-z _:-]*|\W+"
)
_SENTENCE = re.compile(rb"[A-Z][a-z']*(?: \S+)+| .*|.* |(?:(?![!-~]).)+.*")
_WORDS = re.compile(rf"(?:[A-Za-z_'/-]|’|{ACCENTED})+[!?]*".encode())
_names_no_secret = preceded_by(
    r"(?i:(?:page|next|prev|continuation|pagination|cursor|sync|resume|idempotency|cancellation"
    r"|eos|bos|pad|unk|sep|stop|public|publishable|cache|primary|foreign|partition|sort|object"
    r"|s3|gpg|routing)[ _-]?)|(?:\b|_)(?:PUBLI|PUBLISHABL|CACH|PRIMAR|FOREIG|PARTITIO|SOR|OBJEC"
    r"|IDEMPOTENC|ROUTIN|GP)"
)


def _looks_random(value: bytes) -> bool:
    if len(value) < 8 or b" " in value or not value.isascii():
        return False
    if re.search(rb"\d", value):
        return len(value) >= 16 or re.search(rb"[A-Za-z]", value) is not None
    return len(value) >= 16 and len(re.findall(rb"[A-Z]{2}|[A-Z][a-z][A-Z]", value)) >= 3


def _bare_value(data: bytes, start: int, limit: int) -> bytes:
    found = _BARE.match(data, start, limit)
    value = found[0].rstrip(b".,;:") if found else b""
    for opening, closing in (b"()", b"[]", b"{}"):
        if opening not in value:
            value = value.rstrip(bytes([closing]) + b".,;")
    return value


def _is_password(match: Match, value: bytes, quoted: bool) -> bool:
    if quoted:
        return len(value) >= 4 and not _SENTENCE.fullmatch(value)
    if not _WORDS.fullmatch(value):
        return len(value) >= (4 if match["sign"] else 6) and not value.startswith(b"-")
    # A word may be a variable or prose, unless it is all that a line of configuration says.
    end = match.start("first") + len(value)
    following = match.string[end : end + 1]
    setting = match[0][: match.start("first") - match.start()]
    if len(value) < 4:
        return False
    if match["tag"] or (match["sign"] == b"=" and b" " not in setting):
        return following in b"\r\n&;<\"'" or setting.isupper()
    is_word = value.isalpha() and (value.islower() or setting.isupper())
    return match["sign"] in (b":", "：".encode()) and is_word and following in b"\r\n"


def _labelled(match: Match) -> Extent | None:
    data, start = match.string, match.start("first")
    if quoted := _QUOTED.match(data, start):
        start, value = quoted.start("value"), quoted["value"]
    else:
        opening = _OPENING.match(data, start)
        start = opening.end() if opening else start
        value = _bare_value(data, start, start + _SAMPLE)
        if _CODE.match(value):
            return None
    if _PLACEHOLDER.match(value) or _NOT_SECRET.fullmatch(value):
        return None
    if match["password"]:
        secret = _is_password(match, value, quoted=start > match.start("first"))
    else:
        secret = _looks_random(value) and not _names_no_secret(data, match.start())
    if not secret or not _is_linked(match, value):
        return None
    return start, start + len(value if quoted else _bare_value(data, start, len(data)))


def _is_linked(match: Match, value: bytes) -> bool:
    """After nothing but a space, as in `--password x` or `token x`, the value must stand out."""
    if match["link"] != b" " or match.string.endswith(b"--", 0, match.start()):
        return True
    mixed = re.fullmatch(rb"(?=.*\d)(?=.*[A-Za-z])[\w!@#$%^&*+=-]+", value) is not None
    if match["password"]:
        return mixed or (value.isdigit() and not match["password"].isascii())
    return mixed and len(value) >= 20


def _bearer(match: Match) -> Extent | None:
    value = match["value"]
    if _PLACEHOLDER.match(value[:_SAMPLE]) or not _looks_random(value):
        return None
    return match.span("value")


def _basic(match: Match) -> Extent | None:
    try:
        pair = b64decode(match["value"].rstrip(b"=") + b"==")
    except binascii.Error:
        return None
    return match.span("value") if re.fullmatch(rb"[ -9;-~]*:[^\0-\x1f]*", pair) else None


def _beside_user(match: Match) -> Extent | None:
    value = match["value"][:_SAMPLE]
    if b"[[p:" in match[0] and not re.search(rb"\]\]:(?!\[\[p:)", match[0]):
        return None
    return (
        None if _PLACEHOLDER.match(value) or _NOT_SECRET.fullmatch(value) else match.span("value")
    )


_USER = r"(?:[^\s:/?#\"'<>\[\x80-\xff]{0,56}|\[\[p:[\w:]{1,48}\]\])"

RULES = (
    Rule(
        "credential",
        # After a bare space only a value with a digit can be a secret, which spares most prose.
        rf"{_LABEL}(?P<link>{_LINK})(?P<first>[!-~]|“|‘|「|{ACCENTED})",
        _labelled,
        overlapping=False,
    ),
    Rule(
        "credential",
        r"(?i:\bbearer|authorization[\"']?[:=] ?[\"']?(?:token|bot|api-?key|key))[ \t]{1,4}"
        r"(?P<value>[\w~+/|.-]{7,}[\w~+/-]=*)",
        _bearer,
        overlapping=False,
    ),
    Rule(
        "credential",
        r"\b(?i:basic) (?P<value>[0-9A-Za-z+/]{6,}={0,2})",
        _basic,
        overlapping=False,
    ),
    Rule(
        "credential",
        rf"://{_USER}:(?P<value>(?:[!#-&(-.0-;=?-~]|{ACCENTED})+)@[\w\[]",
        _beside_user,
        trigger=r"://[^\s/]*:[^\s/]+@",
        overlapping=False,
    ),
    Rule(
        "credential",
        r"\s(?:-u|--user) [\"']?[\w.@-]{1,48}:(?P<value>[!#-&(-~]*[A-Za-z][!#-&(-~]*)",
        _beside_user,
        overlapping=False,
    ),
)

OPEN_QUOTE = (
    rf"{_LABEL}{_LINK}[bru]?(?:"
    + "|".join(rf"{quote}(?:[^{quote}\n]|{quote}+{_JOINS_A_QUOTE})*" for quote in _QUOTES)
    + ")"
)
