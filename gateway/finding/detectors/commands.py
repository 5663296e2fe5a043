"""Passwords among a command's arguments, on a shell's line or in a list of strings."""

import re
from collections.abc import Iterator
from itertools import pairwise

from gateway.finding.detectors.candidates import is_filler, is_generated, looks_chosen
from gateway.finding.detectors.mentions import is_wording
from gateway.finding.detectors.quotes import CLOSING_QUOTE
from gateway.finding.detectors.rule import Match, distant_rule
from gateway.finding.detectors.secret_labels import KEY_LABEL, PASSWORD_LABEL
from gateway.text.automata import Extent

# What comes right before the password. A space stands for the gap between two arguments.
_FLAGS = {
    "(?:redis|valkey|keydb)-(?:cli|benchmark)": "-a |--pass |(?i:auth) ",
    "ldap[a-z]{3,7}": "-w ?",
    "(?:un)?zip|sqlcmd|bcp|[io]sql|mosquitto_[ps]ub|ipmitool|mssql-cli": "-P ?",
    "7z[arz]?|(?:un)?rar|mysql[a-z]{0,7}|mariadb[a-z-]{0,7}": "-p",
    "mongo[a-z]{0,7}|cqlsh|sshpass|login|cypher-shell|beeline|rabbitmqadmin|[Pp]s[Ee]xec": "-p ?",
    "rar": "-hp",
    "create secret": r"--from-literal[= ][\w.-]+=",
    "ssh-keygen": "-[NP] ",
    "openssl": "-k |pass:",
    "snmp[a-z]{3,8}": "-[cAX] ",
    "smbclient|rpcclient|lftp|curl|http": r"(?:-[uUa]|--(?:proxy-)?user|--auth)[ =]?[\w.@/-]+[%,:]",
    "[wx]freerdp3?|cmdkey|schtasks": "/(?:p|pass):|/[Rr][Pp] ",
    "security": "-[wpP] ",
    "mysqladmin|nmcli": "password ",
    "htpasswd": r"-[a-zA-Z]*n[a-zA-Z]* (?:-C \d+ )?[^ -]+ |-[a-zA-Z]*b[a-zA-Z]* [^ -]\S* \S+ ",
    "mosquitto_passwd": r"-b \S+ \S+ ",
    "rabbitmqctl": r"(?:add_user|change_password|authenticate_user) \S+ ",
    "net use": r"(?=[^\s\\]+ /(?i:user):)|/(?i:user):\S+ ",
    "wpa_passphrase|net user": r"^\S+ ",
    "sqlplus|rman|(?:exp|imp)dp|sqlldr": r"(?:userid=)?\w+/",
}
_BEFORE_PASSWORD = [
    (re.compile(program.encode()).fullmatch, re.compile(rf"(?<!\S)(?:{flag})(?=\S)".encode()))
    for program, flag in _FLAGS.items()
]
_PROGRAM = "|".join(_FLAGS)
_LONGEST_LINE = 1000
_MOST_ARGUMENTS = 24
_NEXT_ARGUMENT = re.compile(
    rb"""
      ["'],\s{0,24}["'](?P<listed>[^"'\n]*)(?=["'])
    | (?:[ \t]|\\\r?\n)++(?P<typed>(?:[^\s"'`|;&\\]|(?P<quote>["'])[^"'\n]*(?P=quote))++)
    """,
    re.VERBOSE,
)
_QUOTE = re.compile(rb"[\"']")
_ORDINARY = re.compile(rb"[-<\[$/].*|[A-Za-z]{0,5}|[A-Z_]+|\d{1,5}(?::\d+)?|[A-Za-z]+[.,:)]+")
"""Another flag, a file, a port, or a word of a sentence about the program."""


def _arguments(data: bytes, position: int) -> Iterator[Extent]:
    limit = position + _LONGEST_LINE
    for _ in range(_MOST_ARGUMENTS):
        if not (found := _NEXT_ARGUMENT.match(data, position, limit)):
            return
        position = found.end()
        start, end = found.span("listed" if found["typed"] is None else "typed")
        if (quote := _QUOTE.search(data, start, end)) and CLOSING_QUOTE.match(data, quote.start()):
            yield start, quote.start()  # The string that holds the command ends here.
            return
        yield start, end


def _passwords(data: bytes, start: int, end: int) -> Iterator[Extent]:
    """In the arguments of the program at `data[start:end]`."""
    program, arguments = data[start:end], list(_arguments(data, end))
    # One word for each argument, whatever its quotes and spaces, with every byte in its place.
    words = [re.sub(rb"[\s\"']", b"\0", data[a:b]).lstrip(b"\0") for a, b in arguments]
    line = b" ".join(words)
    for is_program, flag in _BEFORE_PASSWORD:
        for found in flag.finditer(line) if is_program(program) else ():
            index = line.count(b" ", 0, found.end())
            rest = line[found.end() :].partition(b" ")[0]
            last = arguments[index][1]
            first = last - len(rest.lstrip(b"\0"))
            value = data[first:last].rstrip(b"\"'")
            if found[0].endswith(b"/"):
                value = value.rpartition(b"@")[0] or value
            is_word = value.isalpha() and value.islower() and not found[0].startswith(b"-")
            if not (is_word or _ORDINARY.fullmatch(value) or _is_stand_in(value)):
                yield from _between_quotes(data, first, first + len(value))


def _between_quotes(data: bytes, start: int, end: int) -> Iterator[Extent]:
    cuts = [start - 1, *(quote.start() for quote in _QUOTE.finditer(data, start, end)), end]
    return ((before + 1, after) for before, after in pairwise(cuts) if after > before + 1)


def _is_stand_in(value: bytes) -> bool:
    return is_filler(value) or is_wording(value)


def _after_any_flag(match: Match) -> Extent | None:
    """The program is unknown, so the value itself must leave little doubt."""
    return match.span("value") if is_generated(match["value"]) else None


def _after_named_flag(match: Match) -> Extent | None:
    value, is_password = match["value"], match["password"]
    is_listed = is_password and b"," in match["gap"] and not _ORDINARY.fullmatch(value)
    is_secret = looks_chosen(value) or (is_listed and not _is_stand_in(value))
    return match.span("value") if is_secret else None


def _piped(match: Match) -> Extent | None:
    start, end = match.span("value")
    if match["accounts"]:
        start += match["value"].find(b":") + 1
    return None if end - start < 4 or _is_stand_in(match.string[start:end]) else (start, end)


_ARGUMENT = r"(?P<value>[^\s\"'`;|&<>$-][^\s\"'`;|]{3,127})"
_GAP = r"""(?P<gap>["'], ?\s{0,24}["']|["']?\r?\n[ \t]{0,24}- ["']?| ["']?)"""
_TYPED = r"""["']?(?P<value>[^\s"'|][^\n"'|]{2,126}[^\s"'|])["']?"""
_ASKS = r"--password-stdin|--stdin|--with-token|--passphrase-fd|sudo -k?S|kinit"

RULES = (
    distant_rule(
        rf"\b(?P<value>{_PROGRAM})",
        ahead=r"""(?:["'],| [^\n]{0,200}[-/:]| \S+ \S)""",
        split=_passwords,
        trigger=rf"\b(?:{_PROGRAM})(?:[\"'],| )",
    ),
    distant_rule(
        rf"""[ "']-[pPw]{_GAP}{_ARGUMENT}""", _after_any_flag, trigger=r"""[ "']-[pPw][ "']"""
    ),
    distant_rule(
        rf"""[ "']--?(?:[a-z]{{1,16}}[-.]?){{0,3}}?(?:(?P<password>{PASSWORD_LABEL}|pass|pw)"""
        rf"|{KEY_LABEL}|key|auth){_GAP}{_ARGUMENT}",
        _after_named_flag,
        trigger=r"""[ "']--?[\w.-]*(?i:p(?:ass|w)[a-z]*|key|token|secret|auth)[ "'\r\n]""",
    ),
    distant_rule(
        rf"""\b(?:echo(?: -[ne]{{1,2}})?|printf(?: ["']%s\s?["'])?) {_TYPED} ?\|"""
        rf"[^\n|]{{0,120}}?(?:(?P<accounts>chpasswd)|{_ASKS})",
        _piped,
        trigger=f"chpasswd|{_ASKS}",
    ),
    distant_rule(
        rf"(?:(?P<accounts>chpasswd)|{_ASKS})[^\n|<]{{0,80}}<<(?:< ?|-? ?'?EOF'?\r?\n){_TYPED}",
        _piped,
        trigger=f"chpasswd|{_ASKS}",
    ),
)
