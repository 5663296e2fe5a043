"""Email and IP addresses."""

import re
from ipaddress import IPv6Address

from gateway.finding.detectors.rule import (
    ACCENTED,
    CONTEXT,
    NUMBER_START,
    Extent,
    Match,
    Rule,
    preceded_by,
)

_LETTER = rf"(?:[A-Za-z]|{ACCENTED})"
# Written as runs of ASCII between other letters, which `re` reads several times as fast.
_ATOM = rf"(?:\w|{ACCENTED})[\w.%+-]*(?:{ACCENTED}[\w.%+-]*)*"
_LABEL = rf"(?:[0-9A-Za-z-]|{ACCENTED})[0-9A-Za-z-]*(?:{ACCENTED}[0-9A-Za-z-]*)*"
_EMAIL = (
    rf"(?P<local>{_ATOM}(?:(?:'|’){_ATOM})*)"
    rf"@(?P<domain>(?:{_LABEL}\.)+(?P<top>xn--[0-9a-z-]+|{_LETTER}{{2,}}))"
)
_FILE_ENDINGS = frozenset(
    b"avif bmp css gif htm html ico jpeg jpg js json jsx mjs patch png scss service socket svg "
    b"tgz timer ts tsx txt webp whl yaml yml".split()
)
_NOT_A_DOMAIN = re.compile(rb"v?\d+\.(?:\d+|x)\b|self\.")
# Text taken from a web page may have lost the space in "with @app.route".
_DECORATOR = re.compile(
    rb"(?:the|an?|with|via|using|use|by|and|or|of|in)@[a-z_]+\.(?!com|org|net|edu|test)[a-z]{4,}"
)
_in_url_authority = preceded_by(r"://[^\s/?#,;|\"'<>\x80-\xff]*")


def _email(match: Match) -> Extent | None:
    data, (start, end) = match.string, match.span()
    local, domain, top = match.groups()
    if top.lower() in _FILE_ENDINGS and not re.search(rb"\.(?:com|org|net)\.", domain):
        return None
    if local in (b"git", b"hg") or _NOT_A_DOMAIN.match(domain):
        return None
    is_login = data.startswith((b":~", b":/"), end)  # A shell's prompt, or a target of scp.
    if is_login or _DECORATOR.fullmatch(data, start, end):
        return None
    if data.find(b"://", max(0, start - CONTEXT), start) >= 0 and _in_url_authority(data, start):
        return None
    if data[end : end + 1] == b"'" and data[start - 1 : start] != b"'":
        start += local.find(b"'") + 1  # That apostrophe opened a quotation, as in f'a@b.org'.
    return start, end


_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_after_version_cue = preceded_by(
    r"(?i:(?:version|\bver|\brelease|\bbuild|firmware|kernel|\bsection|\bclause|chapter|\boid|objectidentifier|§|版本号?)"
    r"(?: is)?[\s\"':=_.(]{0,6})|\w[=~<>]=|\b[A-Z][A-Za-z]*[a-z]/"
)


def _ipv4(match: Match) -> Extent | None:
    # Loopback, "this network", netmasks and broadcast point at nobody.
    if match["value"].startswith((b"127.", b"0.", b"255.")):
        return None
    return None if _after_version_cue(match.string, match.start("value")) else match.span("value")


_HEX = "[0-9A-Fa-f]"
_GROUP = _HEX + "{1,4}"
# A shortened address must start in a range that is in use, or `Face::add` would be one.
_IN_USE = rf"(?:[23]{_HEX}{{3}}|[Ff][C-Ec-e]{_HEX}{{2}}|64)"
_IPV6 = (
    rf"{_HEX}{{3,4}}(?::{_GROUP}){{7}}"
    rf"|{_IN_USE}(?::{_GROUP}){{0,6}}::(?:(?:{_GROUP}:){{0,5}}(?:{_IPV4}|{_GROUP}))?"
)
_SLICE = re.compile(rb"\d+::\d*")


def _ipv6(match: Match) -> Extent | None:
    if _SLICE.fullmatch(match["value"]):
        return None
    try:
        address = IPv6Address(match["value"].decode())
    except ValueError:
        return None
    if address.is_loopback or address.is_unspecified:
        return None
    return match.span("value")


RULES = (
    Rule("email", _EMAIL, _email, trigger=rf"@{_LABEL}\.", overlapping=False, mark=b"@"),
    Rule(
        "ip_address",
        rf"{NUMBER_START}(?P<value>{_IPV4})(?:\b|_)",
        _ipv4,
        # tcpdump writes a port as a fifth part.
        then=r"(?!\.\d{1,3}\b|\.\d+\.\d)",
        trigger=r"\d\.\d+\.\d+\.\d",
    ),
    Rule(
        "ip_address",
        rf"\b(?P<value>{_IPV6})",
        _ipv6,
        then=rf"(?!\w|:{_HEX}{{1,4}}:)",
        trigger=rf"{_HEX}::|(?::{_HEX}+){{7}}",
        overlapping=False,
    ),
)
