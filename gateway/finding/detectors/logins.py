"""Credentials as HTTP carries them: bearer and basic values, and the password beside a user."""

import binascii
import re
from base64 import b64decode

from gateway.finding.detectors.candidates import SAMPLE, is_filler, is_opaque, looks_random
from gateway.finding.detectors.rule import ACCENTED, Extent, Match, Rule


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
    return match.span("value") if re.fullmatch(rb"[ -9;-~]*:[^\0-\x1f]*", pair) else None


def _beside_user(match: Match) -> Extent | None:
    value = match["value"][:SAMPLE]
    if re.match(rb"\d{2,5}[?#,;|<>]", value):  # A port, and an address later on.
        return None
    if b"[[p:" in match[0] and not re.search(rb"\]\]:(?!\[\[p:)", match[0]):
        return None
    return None if is_filler(value) else match.span("value")


_USER = r"(?:[^\s:/?#\"'<>\[\x80-\xff]{0,56}|\[\[p:[\w:]{1,48}\]\])"

# People paste passwords into URLs without escaping them, base64 with its slashes too.
_PASSWORD = rf"(?:[!#-&(-.0-~]|{ACCENTED})+|[A-Za-z][0-9A-Za-z+/=]{{15,}}"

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
        _beside_user,
        trigger=r"://[^\s/]*:\S+@",
        overlapping=False,
    ),
    Rule(
        "credential",
        r"\s(?:-u|--user) [\"']?[\w.@-]{1,48}:(?P<value>[!#-&(-~]*[A-Za-z][!#-&(-~]*)",
        _beside_user,
        overlapping=False,
    ),
)
