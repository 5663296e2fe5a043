"""What stands under a secret's label and is no secret: a form's wording, a rule, a reference."""

import re

from gateway.finding.detectors.rule import Match, preceded_by
from gateway.finding.detectors.secret_labels import PASSWORD_WORD

_NAMES_A_PASSWORD = re.compile(f"(?i:{PASSWORD_WORD}|parola|clave)".encode()).search
_NAMES_A_KEY = re.compile(rb"(?i)token|secret|cred(?:ential)?s|key").search
_WORDING = re.compile(rb"[A-Za-z\x80-\xff _./:#@\[\]'()?,-]+[!*]?|[^\d]* [^\d]*").fullmatch
# People do choose `supersecretpassword` and `my-secret-key`.
_MADE_UP = re.compile(
    rb"(?i)(?:my|super|very|top|secret|secure|strong|admin|root|not|some|this)[^ /]+"
).fullmatch
_INSTRUCTION = re.compile(
    "请|請|输入|輸入|不能|必须|至少|错误|字符|位|入力|ください|文字|です|ます|입력|니다|세요|。|，|、|：".encode()
).search
_COMPLAINT = re.compile(
    r"(?i)\b(?:too (?:short|long|weak)|required|invalid|incorrect|characters|zeichen|caract"
    r"|caratteri|tekens|erforderlich|ungültig|obligato|requis|inválid|verplicht)|символ".encode()
).search
_NOTATION = re.compile(
    rb"""
      (?:[\^~]|[<>]=?|[=~]=|~>)[ ]?v?\d+(?:\.[\dx*]+)+(?:[ ,|-].*)?     # a range of versions
    | v?\d{1,3}\.\d{1,3}\.[\dx]{1,3}(?:-[a-z]+[.\d]*)? | (?:workspace|npm|file|link):[*^~@./a-z].*
    | (?:required|nullable|sometimes|optional|omitempty|string|bail|confirmed|(?:min|max)[:=]\d+)
      (?:[|,][a-z_]+(?:[:=].*)?)*                                       # rules of validation
    | \[\^?\S*(?:a-z|A-Z|0-9)\S*\].* | /?\^[(\[.\\].*[$+*})]/?[gimu]*  # a regular expression
    | [a-z]*(?:[#.][a-z][\w-]*)*\[[a-z-]+[*^$~]?=.*\]? | //[a-z*]+\[.*  # selectors
    | [a-z]*[#.][a-z]+(?:(?:[-_]+|[ ]>?[ ]?[#.]?)[a-z]+)+ | [#.](?:pass|pwd?)
    | \$?(?:op|ref|vault|secretsmanager|ssm|keyring|sops|env|secret|ref\+\w+):[a-z/][\w./#:-]*
    | X-[A-Z][a-z]+(?:-[A-Z][A-Za-z]+)+ | (?:fa|mdi|bi|icon)-[a-z-]+    # a header, an icon
    | (?i:n?varchar2?|char|string)\(\d+\)
    """,
    re.VERBOSE,
).fullmatch
_LOWER_CASE_NAME = re.compile(rb"[a-z]+\d?(?:[_./-](?:[a-z]+\d?|\d))+").fullmatch
_PATH_OF_NAMES = re.compile(rb"[@#.]{0,2}[A-Za-z_-]+(?:/[A-Za-z_-]+)+|[#.][A-Za-z_-]+").fullmatch
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_LAST_NAME = re.compile(rb"[A-Za-z_.-]{0,24}\Z").search
_after_an_action = preceded_by(
    r"(?i:(?:forgot(?:ten)?|reset|change|show|hide|enter|confirm|repeat|retype|invalid|wrong"
    r"|incorrect|update|label|placeholder|error)[_. -]?(?:(?:your|new)[_ -]?)?)"
)


def is_wording(value: bytes) -> bool:
    """Whether it speaks of a password, in any language, or tells the reader what to do."""
    if not value.isascii() and (_INSTRUCTION(value) or _is_foreign_phrase(value)):
        return True
    if b" " in value and _COMPLAINT(value):
        return True
    return bool(_NAMES_A_PASSWORD(value) and _WORDING(value) and not _MADE_UP(value))


def _is_foreign_phrase(value: bytes) -> bool:
    """In another script, only an unbroken run of small letters or ideographs may be a password."""
    if re.search(rb"[0-9A-Za-z]", value):
        return False
    text = value.decode(errors="replace")
    return not (text.isalpha() and (text.islower() or text >= "\u3040"))


def is_mention(label: Match, value: bytes) -> bool:
    """Whether what follows `label` refers to the secret, or describes it."""
    if _NOTATION(value) or is_wording(value):
        return True
    if _NAMES_A_KEY(value) and not _MADE_UP(value):
        is_name = _LOWER_CASE_NAME(value) and not _NAMES_A_PASSWORD(label[0])
        if is_name or _PATH_OF_NAMES(value):
            return True
    if not _WORDING(value):
        return False
    return _after_an_action(label.string, label.start()) or _repeats_its_name(label, value)


def _repeats_its_name(label: Match, value: bytes) -> bool:
    """As in `REFRESH_TOKEN = "refreshToken"`."""
    before = _LAST_NAME(label.string[max(0, label.start() - 24) : label.start()])
    name = ((before[0] if before else b"") + label[0]).translate(None, _NOT_LETTERS).lower()
    letters = value.translate(None, _NOT_LETTERS).lower()
    return len(letters) > 7 and name.endswith(letters)
