"""Credentials as HTTP carries them: bearer and basic values, and the password beside a user."""

import binascii
import re
from base64 import b64decode

from gateway.finding.detectors.candidates import (
    SAMPLE,
    is_filler,
    is_generated,
    is_opaque,
    looks_chosen,
    looks_random,
)
from gateway.finding.detectors.rule import ACCENTED, Match, Rule
from gateway.text.automata import Extent


def _bearer(match: Match) -> Extent | None:
    value = match["value"]
    # Outside a header, "bearer" and "token" are also words.
    in_header = match["header"] and not re.fullmatch(rb"[A-Z_]+|.{0,12}(?i:token|key)", value)
    if is_filler(value[:SAMPLE]) or not (in_header or looks_random(value)):
        return None
    return match.span("value")


def _opaque(match: Match) -> Extent | None:
    return match.span("value") if is_opaque(match["value"]) else None


def _basic(match: Match) -> Extent | None:
    try:
        pair = b64decode(match["value"].rstrip(b"=") + b"==")
    except binascii.Error:
        return None
    is_pair = not re.fullmatch(rb"[A-Z]?[a-z]+", match["value"]) and re.fullmatch(
        rb"[ -9;-~]*:[^\0-\x1f]*", pair
    )
    return match.span("value") if is_pair else None


def _beside_user(match: Match) -> Extent | None:
    value = match["value"][:SAMPLE]
    if re.match(rb"\d{2,5}[?#,;|<>]", value):  # A port, and an address later on.
        return None
    if b"[[p:" in match[0] and not re.search(rb"\]\]:(?!\[\[p:)", match[0]):
        return None
    return None if is_filler(value) else match.span("value")


def _in_url(match: Match) -> Extent | None:
    """With a slash in it, what seems a password may be a port and a path."""
    value = match["value"]
    if b"/" in value:
        first = value.partition(b"/")[0]
        is_web = match.string.endswith((b"http", b"https", b"ws", b"wss"), 0, match.start())
        is_port = is_filler(first) or (is_web and first.isdigit())
        if is_port or not (first or is_generated(value[1:])) or _PATH.fullmatch(value[:SAMPLE]):
            return None
    return _beside_user(match)


def _in_dsn(match: Match) -> Extent | None:
    """Before a bare host's name, this could also be `mailto:`, an image's tag or a package."""
    value = match["value"]
    is_secret = match["driver"] or is_generated(value) or (match["port"] and looks_chosen(value))
    return _beside_user(match) if is_secret and match["user"].lower() not in _SCHEMES else None


_PATH = re.compile(
    rb"(?:\d+|[a-z_.-]+|[A-Z_]+|[$<{].*?)/(?:[a-z_.:?=&/-]|[A-Z][a-z]{2}|\d++(?![A-Za-z]))*+"
)
_SCHEMES = (
    b"mailto",
    b"sip",
    b"sips",
    b"xmpp",
    b"acct",
    b"smtp",
    b"email",
    b"from",
    b"to",
    b"cid",
    b"jdbc",
)
_USER = r"(?:[^\s:/?#\"'<>\[\x80-\xff]{0,56}|\[\[p:[\w:]{1,48}\]\])"

# People paste passwords into URLs without escaping them, base64 with its slashes too.
_UNSLASHED = rf"(?:[!#-&(-.0-~]|{ACCENTED})"
_PASSWORD = rf"{_UNSLASHED}+|[!#-&(-.0-?A-~]*/[!#-&(-?A-~]*(?:@[!#-&(-.0-?A-~]+)*"
_DSN_PASSWORD = r"(?P<value>[!#-&*+.0-9?-Z^_a-z~-][!#-&*+.-:=?-Z^_a-z~-]{3,127})"

_CARRIER = (
    r"(?i:(?:cookie[\"']?: [\"']?[\w.-]{1,32}|sess(?:ion|id|ionid)?|(?:\b|_)(?:sid|auth|jwt)"
    r"|[?&](?:key|sig|x-amz-signature|x-goog-signature))=|authorization[\"']?: ?[\"']?)"
)
_PASSWORD_FLAG = (
    r"\b(?:(?:mysql|mariadb)\w{0,5} (?:[!-~]{1,24} ){0,4}?-p|(?:sshpass|login -u \S{1,32}) -p )"
)

RULES = (
    Rule(
        "credential",
        rf"{_CARRIER}(?P<value>[\w%+/.:~-]{{19,}}[\w+/-]=*)",
        _opaque,
        overlapping=False,
    ),
    Rule("credential", r"://(?P<value>[0-9A-Za-z]{32,128})@\w", _opaque),
    Rule(
        "credential",
        rf"{_PASSWORD_FLAG}[\"']?(?P<value>[!#-&(-_a-~]{{4,}})",
        _beside_user,
        overlapping=False,
    ),
    Rule(
        "credential",
        r"(?i:(?P<header>authorization[\"']?[:=] ?[\"']?(?:bearer|token|bot|api-?key|key))"
        r"|\bbearer)[ \t]{1,4}(?P<value>[\w~+/|.-]{5,}[\w~+/-]=*)",
        _bearer,
        overlapping=False,
    ),
    Rule(
        "credential",
        r"(?:\b(?i:basic) |\"auth\": ?\"|\b_auth=)(?P<value>[0-9A-Za-z+/]{6,}={0,2})",
        _basic,
        overlapping=False,
    ),
    Rule(
        "credential",
        rf"://{_USER}:(?P<value>{_PASSWORD})@[\w\[]",
        _in_url,
        trigger=r"://[^\s/]*:\S+@",
        overlapping=False,
    ),
    # Go's drivers, and others that leave the scheme out.
    Rule(
        "credential",
        rf"""(?:^|[\s"'`=(])(?P<user>[\w.-]{{1,32}}):{_DSN_PASSWORD}"""
        r"@(?:(?P<driver>(?:tcp6?|unix|cloudsql)?\(|/\w)|[\w.-]+(?P<port>:\d|/\w)?)",
        _in_dsn,
        trigger=r":[^\s/@]\S*@",
        overlapping=False,
        mark=b"@",
    ),
    # Oracle's.
    Rule(
        "credential",
        r"""(?:(?P<driver>:thin:|:oci8?:|\b(?i:conn(?:ect)?) )|^|[\s"'`=])(?P<user>\w{1,30})/"""
        r"(?P<value>[\w!#$%^&*+-]{4,64})@(?:(?P<port>//|[\w.-]+:\d|[A-Z]{2})|\w)",
        _in_dsn,
        trigger=r"\w/[\w!#$%^&*+-]+@",
        overlapping=False,
    ),
    Rule(
        "credential",
        r"(?P<value>\$(?:[156y]|2[aby]|apr1|argon2i?d?)\$[\w./=,$+]{20,}[\w./])",  # crypt(3)
        _opaque,
        overlapping=False,
    ),
    Rule(
        "credential",
        r"\s(?:-u|--user) [\"']?[\w.@-]{1,48}:(?P<value>[!#-&(-~]*[A-Za-z][!#-&(-~]*)",
        _beside_user,
        overlapping=False,
    ),
)
