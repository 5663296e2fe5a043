"""Email and IP addresses."""

import re
from ipaddress import IPv6Address

from gateway.finding.detectors.rule import (
    ACCENTED,
    CONTEXT,
    NUMBER_START,
    Match,
    Rule,
    preceded_by,
)
from gateway.text.automata import Extent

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
    b"tgz timer ts tsx txt webp whl yaml yml conf log mount pdf slice target toml xml".split()
)
_NOT_A_DOMAIN = re.compile(rb"v?\d+\.(?:\d+|x)\b|(?:self|this|np|jnp|torch)\.(?!com|org|net)")
_SSH_DOMAINS = frozenset(b"openssh.com libssh.org ssh.com lysator.liu.se".split())
_SSH_EXTENSION = re.compile(rb".*[\d-]|zlib|none|eow|ping|keepalive|hostkeys|fsync|f?statvfs")
_KOTLIN_LABELS = (b"this", b"super", b"return", b"break", b"continue")
_ATTRIBUTE = re.compile(
    rb"weights?|bias|shape|values|mean|sum|std|transpose|reshape|matrix|grad|real|imag|conj|float"
    rb"|kernel|double|inv|inverse|[a-z]+[A-Z][a-z]\w*"
)
_MORE_CODE = re.compile(rb"\(\)?|\[[\d:.-]|_[a-z(]")
_USUAL_TOP = re.compile(rb"(?i)[a-z]{2}|com|org|net|edu|gov|info|biz|test|example|local|internal")
# Text taken from a web page may have lost the space in "with @app.route".
_DECORATOR = re.compile(
    rb"(?:the|an?|with|via|using|use|by|and|or|of|in)@[a-z_]+\.(?!com|org|net|edu|test)[a-z]{4,}"
)
_in_url_authority = preceded_by(r"://[^\s/?#,;|\"'<>\x80-\xff]*")


def _is_code(match: Match) -> bool:
    """As `weights@x.mean()`, a product of matrices, or Kotlin's `this@Outer.name`."""
    local, domain, top = match.groups()
    if local in _KOTLIN_LABELS and not (domain.islower() and _USUAL_TOP.fullmatch(top)):
        return True
    goes_on = _MORE_CODE.match(match.string, match.end())
    if _USUAL_TOP.fullmatch(top):
        return bool(goes_on and goes_on[0] == b"()")
    return bool(goes_on or _ATTRIBUTE.fullmatch(top))


def _is_domain(domain: bytes, top: bytes) -> bool:
    is_file = top.lower() in _FILE_ENDINGS and not re.search(rb"\.(?:com|org|net)\.", domain)
    return not (is_file or _NOT_A_DOMAIN.match(domain))


def _email(match: Match) -> Extent | None:
    data, (start, end) = match.string, match.span()
    local, domain, top = match.groups()
    if local in (b"git", b"hg") or not _is_domain(domain, top):
        return None
    if domain in _SSH_DOMAINS and _SSH_EXTENSION.match(local):
        return None
    if top not in (b"com", b"org", b"net") and (_is_code(match) or _DECORATOR.fullmatch(match[0])):
        return None
    if data[end : end + 2] in (b":~", b":/"):  # A shell's prompt, or a target of scp.
        return None
    before = data[start - CONTEXT if start > CONTEXT else 0 : start]
    if b"://" in before and _in_url_authority(data, start):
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


# These may also stand before an address, so they count only for a number that is like a version.
_after_package = preceded_by(
    r"[A-Za-z]\w*[-_][A-Za-z]\w*[-_]|[\w.-]/[\w.-]*[A-Za-z][\w.-]*[:@]"
    r"|(?:image: |FROM |pull )[\w.-]+:"
    r"|(?:~>|~=|[<>]=) ?|\^|(?:^|\n)#+ \[|(?i:(?:up|down)grad|\bbump)\w* (?:\S+ ){0,4}"
)
_after_weak_version_cue = preceded_by(
    r"\bv |\btag: [\"']?|[A-Za-z]\w*[-_]"
    r"|\w\.[\w-]+:[a-z][\w-]*:|~|\((?:<<|>>) |(?:^|\n)[ \t]*(?:#+|=+|//) "
    r"|(?:^|\n) *[\w+-]+ \((?:= |\d:)?|(?:^|\n)(?:types|opencv|nvidia|python)-[\w-]+ +"
    r"|(?i:install|collecting|setting up|unpacking|\brequire|\bpatch|changelog|\brelease|\bpackage"
    r"|\bplugin|\bdriver|\bsdk|\brfc|version|\bsection|\biso\b"
    r"|(?:fixes|changes|broken) (?:in|since)|prior to|[_\s(]oid)[^\n]{0,28}"
    r"|(?:described|defined|specified|discussed|explained) in "
    r"|\d-\d*\.\d+ "  # a path in SVG
)
_starts_line = preceded_by(r"\n[ \t]*|\">|</a>")
_after_name = preceded_by(r"""[A-Z]\w+ |[a-z]/|-[a-z]+": ?["']""")
_after_network_cue = preceded_by(
    r"(?:(?i:(?:\b|_)(?:ip|host|node|server|peer|client|addr|dns|gateway|route|connect|proxy|ssh"
    r"|ping|nat|src|dst|remote|tcp|udp|allow|deny|block|vpn|forwarded|on\b|at\b)|://)"
    r"|[a-z](?:I[Pp]|Addr|Host))[^\n]{0,24}|\d\.\d+\.\d+-"
)
_VERSION_SUFFIX = re.compile(
    rb"[-+~.](?:alpha|beta|rc\d|dev\d|post\d|cp\d|py\d|alpine|slim|SNAPSHOT|RELEASE|Final|dfsg"
    rb"|\d+(?:ubuntu|[+~.](?:deb|el|fc))|jar\b|tar\.|tgz|whl|gem\b|nupkg|dist-info|x86|amd64)"
)


def _is_version(data: bytes, start: int, end: int) -> bool:
    if _after_version_cue(data, start) or _VERSION_SUFFIX.match(data, end):
        return True
    major, minor, *rest = map(int, data[start:end].split(b"."))
    has_port_or_mask = re.match(rb"[:/]\d", data[end : end + 2])
    if major > 40 or minor > 40 or has_port_or_mask or _after_network_cue(data, start):
        return False
    if _after_package(data, start):
        return True
    if major == 10:  # Most likely a private network's.
        return False
    if data.startswith(b".", end) and _starts_line(data, start):  # A section's number.
        return True
    return _after_weak_version_cue(data, start) or (0 in rest and _after_name(data, start))


def _ipv4(match: Match) -> Extent | None:
    # Loopback, "this network", netmasks and broadcast point at nobody.
    if match["value"].startswith((b"127.", b"0.", b"255.")):
        return None
    return None if _is_version(match.string, *match.span("value")) else match.span("value")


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
    if address.is_loopback or address.is_unspecified or match["value"].lower().startswith(b"ffff:"):
        return None
    return match.span("value")


RULES = (
    Rule(
        "email",
        _EMAIL,
        _email,
        trigger=rf"@{_LABEL}\.",
        overlapping=False,
        mark=b"@",
        ends_of_words=b'",;<>|\t\n',
    ),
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
