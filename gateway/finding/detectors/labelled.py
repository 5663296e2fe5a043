"""Secrets known by their label, in configuration, data, code and prose."""

import re
from collections.abc import Callable

from gateway.finding.detectors.candidates import (
    JOINS_A_QUOTE,
    QUOTE,
    QUOTES,
    candidate_after,
    looks_random,
)
from gateway.finding.detectors.rule import ACCENTED, Match, Rule, preceded_by
from gateway.finding.detectors.secret_labels import KEY_LABEL, LABEL_GATE, PASSWORD, PASSWORD_LABEL
from gateway.text.automata import Extent

_ASSIGNED = (
    r"(?:[\"']?[,\s]\s{0,24}[\"']?[Vv]alue[\"']?: ?"
    r"|(?:[\"'`]\]?|\*\*)?[ \t]{0,12}(?P<sign>: ?\w{1,9} = |:=|=>|[:=]|：)(?:\*\* )?[ \t]{0,12}"
    r"|\] => |(?P<tag>>)|[\"'] value=)"
)
_SAID = (
    r"(?:(?: (?:for|to|of|on)(?: [\w.@-]{1,24}){1,2})? (?i:is|was|to)(?: now)?:? "
    r"| ?(?:是|为|為|改为|改成|设为|设置为|は)(?::|：)? ?)"
)
_APART = (
    r"(?::(?:\*\*)?(?: [|>]-?)? ?(?:\r?\n){1,2}(?:```\w{0,9}\r?\n)?[ \t]{0,16}"
    r"|(?P<argument>[\"'], ?))"
)
_BEFORE_QUOTED = (
    r"(?:(?:(?i:identified (?:with \w{1,24} )?by|with (?:login |encrypted )?password)|PASSWORD"
    r"|ConvertTo-SecureString) |set_?[Pp]assword\("
    r"|(?:\bauth ?= ?|BasicAuth|\.login)\([\"']?[\w.@+-]{1,40}[\"']?, ?)"
)
_LOOSE_LABEL = rf"(?:(?:{PASSWORD}) |(?i:\b(?:pass|pw)[\"']? ?[:=] ?)|密码|密碼|口令)"
_SENTENCE = re.compile(
    rb"""
      \s | .*\s$ | [\xe3-\xed][\x80-\xff]{0,14}$ | (?=.*[ ]).*(?i:password|passphrase)
    | (?=[A-Z].*[ ]).*\b(?i:the|an?|is|must|your|be|to|of|not|for|or|enter|at|in)\b
    """,
    re.VERBOSE,
)
_CONSTANT = re.compile(rb"[A-Z]+(?:_[A-Z]+)+")
_NAME = re.compile(rb"[a-z]+\d?(?:[_.-][a-z]+\d{0,3})+|[A-Z]+\d?(?:_[A-Z]+\d{0,3})+|.*[(=].*\W")
_WORDS = re.compile(rf"(?:[A-Za-z_'/-]|’|{ACCENTED})+[!?]*".encode())
_MIXED = re.compile(rb"(?=.*\d)(?=.*[A-Za-z])[\w!@#$%^&*+=-]+")
_AWS_SECRET = re.compile(rb"[0-9A-Za-z][0-9A-Za-z+/]{39}")
_starts_json_line = preceded_by(r'(?:": ?"|\n)[\w.-]*')
names_no_secret = preceded_by(
    r"(?i:(?:page|next|prev|continuation|pagination|cursor|sync|resume|idempotency|cancellation"
    r"|eos|bos|pad|unk|sep|stop|public|publishable|cache|primary|foreign|partition|sort|object"
    r"|s3|gpg|routing)[ _-]?)|(?:\b|_)(?:PUBLI|PUBLISHABL|CACH|PRIMAR|FOREIG|PARTITIO|SOR|OBJEC"
    r"|IDEMPOTENC|ROUTIN|GP)"
)


def _is_whole_setting(label: Match, word: bytes) -> bool:
    """A bare word may be a variable or prose, unless it is all that a setting says."""
    following = label.string[label.end() + len(word) : label.end() + len(word) + 1]
    if label[0].endswith(b"=") and not label[0].endswith(b" ="):
        return following in b"\r\n&;<\"'" or (label[0].isupper() and following == b" ")
    spelled_as_value = word.islower() or (word.istitle() and label[0].islower())
    plain = word.isalpha() and (spelled_as_value or label[0].isupper() or looks_random(word))
    is_alone = following in b"\r\n" or (
        following == b'"' and _starts_json_line(label.string, label.start())
    )
    return label["sign"] in (b":", "：".encode()) and plain and is_alone


def _assigned_password(label: Match) -> Extent | None:
    found = candidate_after(label)
    if not found or len(found.value) < 4:
        return None
    if found.quoted:
        secret = not _SENTENCE.match(found.value)
    else:
        secret = not _WORDS.fullmatch(found.value) or _is_whole_setting(label, found.value)
    return found.extent() if secret else None


def _said_password(label: Match) -> Extent | None:
    found = candidate_after(label)
    if not found or len(found.value) < 4 or _SENTENCE.match(found.value):
        return None
    is_prose = _WORDS.fullmatch(found.value) and not (found.quoted or looks_random(found.value))
    return None if is_prose else found.extent()


def _adjacent_password(label: Match) -> Extent | None:
    """After a label as loose as `--password x` or `pass: x`, the value must stand out."""
    found = candidate_after(label)
    if not found or len(found.value) < 6:
        return None
    flag = label.string.endswith(b"--", 0, label.start()) and not found.value.startswith(b"-")
    in_chinese = not label[0].isascii() and found.value.isdigit()
    if in_chinese or _MIXED.fullmatch(found.value) or (flag and found.quoted):
        return found.extent()
    return found.extent() if flag and not _WORDS.fullmatch(found.value) else None


def _quoted_password(label: Match) -> Extent | None:
    found = candidate_after(label)
    is_secret = found and found.closed and len(found.value) >= 4
    return found.extent() if found and is_secret and not _SENTENCE.match(found.value) else None


def _distant_secret(label: Match) -> Extent | None:
    """On a line of its own, or as the next argument of a call, only a random value counts."""
    found = candidate_after(label)
    if not found or not looks_random(found.value) or _NAME.fullmatch(found.value):
        return None
    start, end = found.extent()
    following = label.string[end : end + 2]
    is_alone = following in (b"')", b'")') if label["argument"] else following[:1] in b"\r\n"
    return (start, end) if is_alone and not names_no_secret(label.string, label.start()) else None


def _key(label: Match) -> Extent | None:
    found = candidate_after(label)
    if not found or not looks_random(found.value):
        return None
    stands_out = _MIXED.fullmatch(found.value) or _AWS_SECRET.fullmatch(found.value)
    if label["space"] and (len(found.value) < 20 or not stands_out):
        return None
    return None if names_no_secret(label.string, label.start()) else found.extent()


def _worded_key(label: Match) -> Extent | None:
    """Under a label that leaves no doubt, a key that someone made up from words counts too."""
    found = candidate_after(label)
    if not found or len(found.value) < 10 or not _WORDS.fullmatch(found.value):
        return None
    if _CONSTANT.fullmatch(found.value) or not (
        found.quoted or _is_whole_setting(label, found.value)
    ):
        return None
    return found.extent()


def _after(
    label: str, confirm: Callable[[Match], Extent | None], ahead: str, gate: str = LABEL_GATE
) -> Rule:
    """`ahead` lets RE2 pass over most labels that no secret follows."""
    return Rule("credential", label, confirm, ahead=ahead, gate=gate, overlapping=False)


_QUOTED_OR_ODD = rf"(?:{QUOTE}|(?:[!-~]|{ACCENTED}){{0,32}}(?:[\d!@#$%^&*+]|[a-z][A-Z]))"
_RANDOM = rf"""{QUOTE}?[^\s"']{{0,32}}(?:[\d!@#$%^&*]|[A-Z][a-z]?(?:[A-Z]|[^\w\s"'][!-~]))"""

RULES = (
    _after(PASSWORD_LABEL + _ASSIGNED, _assigned_password, rf"(?:{QUOTE}|\S{{4}})"),
    _after(PASSWORD_LABEL + _SAID, _said_password, _QUOTED_OR_ODD),
    _after(_BEFORE_QUOTED, _quoted_password, "[\"']", gate=""),
    _after(
        rf"(?:{PASSWORD_LABEL}|{KEY_LABEL}){_APART}",
        _distant_secret,
        _RANDOM,
    ),
    _after(_LOOSE_LABEL, _adjacent_password, _QUOTED_OR_ODD),
    _after(
        rf"{KEY_LABEL}(?:{_ASSIGNED}|{_SAID}|(?P<space> {{1,24}}))",
        _key,
        _RANDOM,
    ),
    _after(
        rf"(?:(?i:secret(?:_?key)?|api[_-]?key)|_TOKEN){_ASSIGNED}",
        _worded_key,
        rf"{QUOTE}?[A-Za-z_-]{{10}}",
    ),
)

OPEN_QUOTE = (
    rf"(?:(?:{PASSWORD_LABEL}|{KEY_LABEL})(?:{_ASSIGNED}|{_SAID}| +)|{_LOOSE_LABEL}"
    + f"|{_BEFORE_QUOTED})"
    + "[bru]?(?:"
    + "|".join(rf"{quote}(?:[^{quote}\n]|{quote}+{JOINS_A_QUOTE})*" for quote in QUOTES)
    + ")"
)
