"""Credentials known by their format: providers' keys, JWTs and private-key blocks."""

import re
from collections.abc import Iterator
from functools import partial

from gateway.finding.detectors.key_formats import FORMATS
from gateway.finding.detectors.rule import Match, Rule
from gateway.text.automata import Extent

_URL_SAFE = r"[\w-]"
_BASE64 = "[0-9A-Za-z+/=]"

_WEBHOOK = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
    r"|/IncomingWebhook/|open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/"
)
# `sk-your-api-key-goes-here`, `sk-learn-compatible-estimator`, `ghp_xxxxxxxx`
_EXAMPLE = re.compile(
    rb"[a-z]+(?:[_.-][a-z]{1,14}){3,}|[a-z]+[_-][A-Z]{1,14}(?:[_-][A-Z]{1,14}){2,}"
    rb"|.{2,14}?[xX]{8}[xX_-]*"
)


def _unless_an_example(match: Match) -> Extent | None:
    return None if _EXAMPLE.fullmatch(match["value"]) else match.span("value")


_KIND = r"[0-9A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?"
_HEADER = rf"----[- ]BEGIN {_KIND}[- ]----"
_FOOTER = rf"(?P<footer>----[- ]END {_KIND}[- ]----)"
_BETWEEN = r"(?:(?!----)[\s\S])"
_LINE = rf"{_BASE64}{{20,}}+"
# Lines may sit behind line numbers, diff marks or quotes, and the block may be cut short.
_BLOCK = re.compile(
    (
        rf"{_HEADER}(?:{_BETWEEN}{{0,160}}?{_LINE}(?:{_BETWEEN}{{1,32}}?{_LINE})*+"
        rf"|(?:\s{{1,32}}{_BASE64}{{4,19}}){{1,4}}(?=\s{{1,32}}----[- ]END))"
        rf"(?:{_BETWEEN}{{0,96}}{_FOOTER}|\r?\n{_BASE64}{{1,19}}(?![ \w]))?"
    ).encode()
)
_HEADERS = re.compile(_HEADER.encode())
_BLOCK_LOOK_AHEAD = 300
_UNQUOTED = re.compile(rb'[^"]+')
_HAS_LINE = re.compile(_LINE.encode()).search
_IS_LAST_LINE = re.compile(rf"\s*{_BASE64}{{2,}}\s*(?:{_FOOTER})?".encode()).fullmatch


def _private_key(match: Match) -> Extent | None:
    block = _BLOCK.match(match.string, match.start())
    return block.span() if block else None


def _string_by_string(data: bytes, start: int, end: int) -> Iterator[Extent]:
    """Of a block that is spread over several quoted strings, those that hold its lines."""
    if data.find(b'"', start, end) < 0:
        yield start, end
        return
    in_body = False
    for piece in _UNQUOTED.finditer(data, start, end):
        is_key = data.startswith(b'":', piece.end())
        if _HAS_LINE(piece[0]) or (in_body and not is_key and _IS_LAST_LINE(piece[0])):
            in_body = True
            yield piece.span()


def open_block(data: bytes, offset: int) -> int:
    """`offset`, or the start of a private-key block that reaches past it or may still grow."""
    if b"PRIVATE KEY" not in data:
        return offset
    for header in _HEADERS.finditer(data):
        block = _BLOCK.match(data, header.start())
        closed = block and block["footer"]
        if (block or header).end() + (0 if closed else _BLOCK_LOOK_AHEAD) > offset:
            return min(offset, header.start())
    return offset


OPEN_HEADER = r"----(?:[- ]BEGIN [0-9A-Z ]{0,42}| )"

_SLUG = re.compile(rb"[0-9a-z]{1,11}(?:[_.-][0-9a-z]{1,11})+")
"""As `sk-learn-0-24-py3-none-any`, which may be a name."""
_rule = partial(Rule, "credential", is_certain=lambda value: not _SLUG.fullmatch(value))


def _uncounted(pattern: str) -> str:
    """With no long run counted out, which is enough to pass over ordinary text."""
    return re.sub(r"\{\d\d+(?:,\d*)?\}", "+", rf"(?:\b|_)(?:{pattern})")


_ANY_FORMAT = _uncounted("|".join(FORMATS.values()))


def _known_format(pattern: str) -> Rule:
    """A rule to each, since one automaton for all would have to count in too many ways at once."""
    return _rule(
        rf"(?:\b|_)(?P<value>{pattern})",
        _unless_an_example,
        trigger=_uncounted(pattern),
        gate=_ANY_FORMAT,
        overlapping=False,
    )


RULES = (
    *map(_known_format, FORMATS.values()),
    _rule(rf"(?P<value>gwk_{_URL_SAFE}{{43}})"),
    _rule(
        rf"(?:\b|_)(?P<value>eyJ{_URL_SAFE}{{8,}}\.{_URL_SAFE}*\.{_URL_SAFE}+"
        rf"(?:\.{_URL_SAFE}{{16,}}){{0,2}}"
        rf"|eyJ{_URL_SAFE}{{8,}}\.eyJ{_URL_SAFE}{{8,}})",
        overlapping=False,
    ),
    _rule(
        rf"(?:\b|bot)(?P<value>\d{{8,10}}:AA{_URL_SAFE}{{33}})",  # Telegram
        trigger=r"\d:AA",
    ),
    _rule(
        r"(?:^|[^\w~.-])(?P<value>[\w~.-]{3}\dQ~[\w~.-]{31,34})",  # Microsoft Entra
        trigger=r"\dQ~",
    ),
    _rule(
        rf"(?:{_WEBHOOK})(?P<value>[\w/-]{{24,}})",
        overlapping=False,
    ),
    _rule(
        rf"{_HEADER}(?:-?[^-])*?{_BASE64}{{4}}",
        _private_key,
        trigger="PRIVATE KEY",
        overlapping=False,
        split=_string_by_string,
    ),
)
