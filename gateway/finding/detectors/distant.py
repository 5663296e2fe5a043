"""Passwords that take a whole line to recognise, or to find the end of."""

import re
from collections.abc import Iterator

from gateway.finding.detectors.candidates import (
    candidate_after,
    is_filler,
    is_generated,
    looks_chosen,
)
from gateway.finding.detectors.mentions import is_wording
from gateway.finding.detectors.nearby import if_chosen
from gateway.finding.detectors.quotes import CLOSING_QUOTE
from gateway.finding.detectors.rule import Match, distant_rule
from gateway.finding.detectors.secret_labels import (
    ANY_LABEL,
    DIRECTIVE,
    LABEL_GATE,
    PASSWORD_LABEL,
)
from gateway.text.automata import Extent
from gateway.text.encoded import from_base64

_RUN = r"[!#-&(-_a-~]"
_FUNCTION_WORDS = frozenset(
    b"the a an is are be must your to of not for or and if in at with used use by from as on this "
    b"that when will can no none str string optional required bytes default see der die das ist "
    b"le la de du el los het een".split()
)
_COMMAND = re.compile(
    rb"psql|pg_\w+|mysql\w*|mongo\w*|redis\S*|sshpass|docker|npm|npx|yarn|node|python\d?|make|go"
    rb"|bundle|rails|rake|java|cargo|sudo|bash|sh|ssh|restic|borg|createdb|dropdb|php|uv|pytest"
).fullmatch


def _several_words(match: Match) -> Extent | None:
    """A setting that takes its line, unless it is a description or a command's environment."""
    value = match["value"]
    words = value.split()
    is_variable = match["sign"] == b"="
    if is_filler(words[0]) or is_wording(value) or (is_variable and _COMMAND(words[1])):
        return None
    if any(word.lower() in _FUNCTION_WORDS for word in words):
        return match.span("value") if is_variable and match["name"].isupper() else None
    is_phrase = is_variable or (value.islower() and len(words) > 2) or looks_chosen(b"".join(words))
    return match.span("value") if is_phrase else None


_CLAUSE_END = re.compile("|".join("，。；、！？（）「」“”‘’…").encode())
_WORDS_AFTER_VALUE = re.compile(rb"[!-~]{4,}[\xe3-\xed][\x80-\xff]*").fullmatch


def _beyond_ascii(match: Match) -> Extent | None:
    """With a symbol, or in a script that has no spaces to show where a value ends."""
    start = match.start("value")
    value = _CLAUSE_END.split(match["value"])[0].rstrip(b".,;:)")
    if CLOSING_QUOTE.match(match.string, start - 1):
        return None
    text = value.decode(errors="replace")
    if len(text) < 6 or text.isascii() or _WORDS_AFTER_VALUE(value) or is_filler(value):
        return None
    # After a label in the same script, the sentence may simply go on.
    is_mixed = re.search(rb"\d\d|\d.*[A-Za-z]|[A-Za-z].*\d", value)
    is_setting = match["sign"] == b"=" and match["name"].isascii()
    if is_wording(value) or not (is_mixed or is_setting):
        return None
    return start, start + len(value)


def _unless_filler(match: Match) -> Extent | None:
    value = match["value"]
    return None if is_filler(value) or is_wording(value) else match.span("value")


def _whatever_follows(label: Match) -> Extent | None:
    found = candidate_after(label)
    is_secret = found and len(found.value) > 3 and found.value.lower() not in _FUNCTION_WORDS
    return found.extent() if found and is_secret else None


def _in_pgpass(match: Match) -> Extent | None:
    is_source = re.search(rb"\.(?:py|js|ts|go|rb|rs|c|h|cpp|java|log|txt|md)\Z", match["host"])
    is_numeric = re.fullmatch(rb"[\dA-Fa-f:.]*", match["names"])
    return None if is_source or is_numeric else _unless_filler(match)


_IN_BOTH_CASES = re.compile(rb"(?=.*[a-z])(?=.*[A-Z])").match
_NAMES_AN_ID = re.compile(rb"(?i).*(?:id|hash|sum|sha\d*|md5|tag|ref|rev|nonce)").fullmatch


def _after_account(match: Match) -> Extent | None:
    """An email address shows that the line is a login. After any other word, the value must."""
    account, value = match["account"], match["value"]
    if b"@" in account:
        return match.span("value") if looks_chosen(value) else None
    is_password = _IN_BOTH_CASES(value) and is_generated(value) and not _NAMES_AN_ID(account)
    return match.span("value") if is_password else None


_ENCODED_SETTING = re.compile(rb"""[\w"]: ?"?([0-9A-Za-z+/]{6,}+={0,2})(?=["\r\n]|\Z)""")


def _manifest(kind: Match) -> Extent:
    """Its `data` may come before its `kind`, or after."""
    data, at = kind.string, kind.start()
    end = data.find(b"\n---", at)
    return max(data.rfind(b"\n---", 0, at), 0), end if end >= 0 else len(data)


def _encoded_settings(data: bytes, start: int, end: int) -> Iterator[Extent]:
    for setting in _ENCODED_SETTING.finditer(data, start, end):
        content = from_base64(setting[1].decode()) if len(setting[1]) % 4 == 0 else None
        if content and re.fullmatch(rb"[\s -~]+", content):
            yield setting.span(1)


_STRING_ARGUMENT = re.compile(rb"""[,(] ?(["'])(?P<value>[^\s"']{6,128})\1(?= ?[,)])""")


def _among_arguments(call: Match) -> Extent | None:
    """A password comes after a user's name, so it is not the first argument."""
    later = _STRING_ARGUMENT.finditer(call.string, call.start("later"), call.end())
    return next((found.span("value") for found in later if looks_chosen(found["value"])), None)


_LINE_START = r"""(?:^|[\n"'\t])[ \t+-]{0,24}"""
_LINE_END = r"""(?:[ \t]*(?:[\r\n]|$)| +#|["'](?:[,\]}\r\n]|$))"""
_NAME = r"[\w.-]{1,48}"
_PLAIN_WORD = r"[\w!@$%^&*+?]{1,32}"
_UNBROKEN = r"[^\s\"'`]"
_LOGS_IN = r"(?i:connect(?:ion)?|login|auth(?:enticat[a-z]+)?|credentials?|bind_s|mysqli|pdo)\("
_BEFORE_PAIR = (
    r"""(?:(?i:user(?:pwd|_?info)?|auth|login|cred(?:ential)?s)["']? ?(?:[=,] ?|:[ "'])"""
    r"""|(?:btoa|ncode|Buffer\.from)\(b?|(?:echo|echo -n|printf|-u|\]:\d+|:587|:465)[ \t]+)["']?"""
)

RULES = (
    distant_rule(
        rf"{_LINE_START}(?:export )?(?P<name>[\w.-]{{0,48}}{PASSWORD_LABEL})(?P<sign>=|: | = )"
        rf"(?P<value>{_PLAIN_WORD}(?: {_PLAIN_WORD}){{1,11}})",
        _several_words,
        ahead=_LINE_END,
        trigger=rf"{PASSWORD_LABEL}(?:=|: | = )\S+ \S",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"(?P<name>{ANY_LABEL})[ \t]{{0,4}}[\"']?(?P<sign>[=:]|：| is )[ \t]{{0,4}}[\"']?"
        rf"(?P<value>{_RUN}{{0,64}}[\x80-\xff][^\s\"'`&<]{{0,128}})",
        _beyond_ascii,
        trigger=rf"{ANY_LABEL}[ \t\"']*(?:[=:]|：| is )[ \t\"']*{_RUN}*[\x80-\xff]",
        gate=LABEL_GATE,
    ),
    # A connection string's value runs to its semicolon, or lies in braces.
    *(
        distant_rule(
            rf"(?i:pwd|password)={value}", _unless_filler, ahead=end, trigger=sign, gate=LABEL_GATE
        )
        for value, end, sign in (
            (r"\{(?P<value>[^\n\"'{}]{0,64}[; ][^\n\"'{}]{1,64})", r"\}", r"(?i:pwd|password)=\{"),
            (
                r"(?P<value>[^\s\"';=]+(?: [^\s\"';=]+){1,6})",
                r";[\w ]+=",
                r"(?i:pwd|password)=\S+ ",
            ),
        )
    ),
    # .netrc, and settings that are a name and a value alone on their line.
    distant_rule(
        r"\b(?:machine\s+(?:\S+\.\S+\s+|\S+\s+login\s+\S+\s+)|default\s+login\s+\S+\s+)"
        r"(?:(?:login|account|port)\s+\S+\s+){0,3}password[ \t]+",
        _whatever_follows,
        trigger=r"\spassword[ \t]",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"(?:{_LINE_START}(?:{DIRECTIVE}|user(?:name)?[ \t]+\S+\s+password)"
        r"|(?:config(?:ure)?(?: set)?(?: --\w+)?|ENV|setx?|setenv) [\w./:@-]{0,64}"
        rf"(?:{PASSWORD_LABEL})|\b(?:password|secret) [05789])[ \t]{{1,24}}",
        _whatever_follows,
        ahead=rf"(?:{_UNBROKEN}+|\"[^\"\n]+\"|'[^'\n]+'){_LINE_END}",
        trigger=rf"(?:{PASSWORD_LABEL}|secret)[ \t]",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"{_LINE_START}(?P<host>[\w.-]{{1,128}}|\*):(?:\d{{4,5}}|\*):"
        rf"(?P<names>(?:{_NAME}|\*):(?:[\w.@-]{{1,48}}|\*)):(?P<value>{_UNBROKEN}{{4,128}})",
        _in_pgpass,
        ahead=rf"(?:{_LINE_END}|[\"'] >)",
        trigger=r":(?:\d{4,5}|\*):[\w.*-]+:[\w.@*-]+:",
    ),
    # Kubernetes keeps each value of a Secret in base64, under any name.
    distant_rule(r"""\bkind"?: ?"?Secret\b""", _manifest, split=_encoded_settings),
    # A user and a password in one value.
    distant_rule(
        rf"{_BEFORE_PAIR}[\w.@+-]{{1,48}}:(?P<value>{_UNBROKEN}{{6,128}})",
        if_chosen,
        trigger=rf"{_BEFORE_PAIR}[\w.@+-]+:",
    ),
    distant_rule(
        r"(?:^|\n)(?P<account>[a-z][\w.@+-]{1,63}):(?P<value>[\w!@#$%^&*+?-]{8,32})",
        _after_account,
        ahead=r"(?:[\r\n]|$)",
        trigger=r"(?:^|\n)[a-z][\w.@+-]+:[\w!@#$%^&*+?-]+(?:[\r\n]|$)",
    ),
    distant_rule(
        _LOGS_IN + r"[^\n,()]{1,128}(?P<later>,[^\n()]{1,200}\))",
        _among_arguments,
        trigger=_LOGS_IN,
    ),
)
