"""Birth dates, identity and account numbers, a card's codes and postcodes: known by their label."""

import re
from collections.abc import Iterator
from functools import partial

from gateway.finding.dates import DATE
from gateway.finding.people.rule import CAPITAL, SMALL, Rule
from gateway.finding.people.streets import POSTCODE
from gateway.finding.people.tables import either, opening
from gateway.text.offsets import Span

_END = r"(?![0-9A-Za-z_@%]|[-./,:]\d)"
# A group after a space has a digit, or is a check letter or two, as in `QQ 12 34 56 C`.
_GROUPS = re.compile(
    r"(?:[A-Z]{1,4}[ -](?=\d))?[A-Za-z]{0,8}+\d[0-9A-Za-z]{0,40}+"
    r"(?:[-./][0-9A-Za-z]{1,20}+| (?:номер |№ ?)?\d[0-9A-Z]{0,20}+(?![a-z])"
    r"| (?!I\b|A [a-z])[A-Z]\b(?![-'’])){0,8}"
    rf"{_END}"
)
_WALLET = re.compile(rf"(?:0x[0-9a-fA-F]{{40}}|(?=[a-zA-Z]{{0,30}}\d)[0-9A-Za-z]{{26,100}}){_END}")
_NOT_AN_ID = re.compile(
    r"\d+[.,]\d\d?|(?:\d{1,3}\.){3}\d{1,3}|\d{4}-\d\d-\d\dT.*|(.)\1+|(?:19|20)\d\d-(?:19|20)\d\d"
    r"|[1-9]\d?0{4,}"  # a quantity
    r"|\d{3}-\d\d-\d{4}"  # which is the `ssn` class's to hide, or to let through
)
_CODE = re.compile(rf"\d{{3,8}}{_END}(?! \d)")
_SHORT = {
    "card": _CODE,
    "postcode": re.compile(POSTCODE),
    "id_ending": re.compile(rf"\d{{4}}{_END}"),
}
_LIVING = re.compile(r"(?<!\d)(?:19|20)\d\d|[昭平令]|^\d\d?[-/.]\w+[-/.]\d\d$|^\D*\d\d?\D*$")
_WORD_BEFORE = re.compile(
    r"(?<=[^0-9A-Za-z])(?!(?:ID|NO|NR|IS)\b)[^\W\d_]{1,10}\.?[ -](?:the )?\Z|[昭平令].\Z"
)
_NUMERAL = "[〇零一二三四五六七八九十]"
# Only a label shows that these are dates.
_LOOSE_DATE = re.compile(
    rf"(?:(?:19|20)\d\d(?:[01]\d[0-3]\d|\.? [01]?\d\.? [0-3]?\d)"
    r"|(?:[0-3]\d[0-3]\d|[0-3]?\d\.? [0-3]?\d\.? )(?:19|20)?\d\d"
    rf"|[SHR]\d\d?[./][01]?\d[./][0-3]?\d|{_NUMERAL}{{4}}年{_NUMERAL}{{1,2}}月(?:{_NUMERAL}{{1,3}}[日号])?"
    rf"){_END}"
)
_LONG_AGO = re.compile(r"\b(?:19\d|200)\d\b")
_LONGEST_DATE = 32


def value_end(kind: str, text: str, start: int) -> int:
    """Where a value of this kind ends, or `start` if none stands there."""
    if kind == "birth_date":
        if date := DATE.match(text, start):
            return date.end() if _LIVING.search(date[0]) else start
        return date.end() if (date := _LOOSE_DATE.match(text, start)) else start
    if kind in _SHORT:
        short = _SHORT[kind].match(text, start)
        return short.end() if short else start
    if kind == "bank_account" and (wallet := _WALLET.match(text, start)):
        return wallet.end()
    number = _GROUPS.match(text, start)
    if not number or len(number[0]) < 6 or sum(map(str.isdigit, number[0])) < 4:
        return start
    # A sort code is written like a date.
    is_date = DATE.fullmatch(number[0]) and (kind != "bank_account" or len(number[0]) > 8)
    return start if is_date or _NOT_AN_ID.fullmatch(number[0]) else number.end()


def _after_label(kind: str, text: str, start: int, end: int) -> Iterator[Span]:
    first = end - 1
    while text[first - 1].isascii() and text[first - 1].isalnum() and first > start:
        first -= 1
    # The match ends at the value's first digit. A word before that may be the value's too.
    before = _WORD_BEFORE.search(text, max(start + 1, first - 16), first)
    for place in (before.start(), first, end - 1) if before else (first, end - 1):
        if (last := value_end(kind, text, place)) > place:
            yield Span(place, last, kind)
            return


def _date_before_label(text: str, start: int, end: int) -> Iterator[Span]:
    for date in DATE.finditer(text, max(0, start - _LONGEST_DATE), end):
        if date.start() <= start < date.end() and _LIVING.search(date[0]):
            yield Span(*date.span(), "birth_date")


def date_after_name(text: str, end: int) -> Iterator[Span]:
    """`Ann Lee, 17 June 1965`. A recent date is more likely when she wrote or signed."""
    date = DATE.match(text, end + 2) if text.startswith(", ", end) else None
    if date and _LONG_AGO.search(date[0]):
        yield Span(*date.span(), "birth_date")


def _date_in_numerals(text: str, start: int, end: int) -> Iterator[Span]:
    if date := _LOOSE_DATE.match(text, end - 1):
        yield Span(*date.span(), "birth_date")


_SIGNS = r"(?:[ \t*:=#.?()-]|：|（|）)"
_LINK = rf"(?:{_SIGNS}|{either('cues.link')},?|_|'s)*(?:\r?\n[ \t]*| [\"'`])?"
_WORD = rf" (?:[A-Z']|{SMALL})+"
_ASIDE = (
    rf"(?:(?: (?i:number))?(?: \([A-Za-z/. -]+\)"
    rf"| {either('cues.of')}{_WORD}(?:{_WORD})?(?:{_WORD})? {either('cues.copula')} ))?"
)
"""As in `passport (UK) is` and `date of birth of my son is`."""
_LETTERS = r"(?:[A-Z]+[ -])?[A-Za-z]*"
_TOWN = rf"{CAPITAL}{SMALL}+(?:(?:,? |-){CAPITAL}{SMALL}+)*(?: \([A-Z]+\))?"
_PLACE = rf"(?: (?:in |a |à |em |en |te |в )?{_TOWN})?,?"
_MONTH = rf"(?:(?:[A-Z]|{SMALL})+\.? (?:the )?|昭和|平成|令和|[SHR])?"
_LEADS = {
    "birth_date": rf"{_ASIDE}{_PLACE}{_LINK}{_MONTH}",
    "identity_number": _ASIDE + _LINK + _LETTERS,
    "bank_account": _ASIDE + _LINK + _LETTERS,
    "account": "(?::| |: | #)",
    "id_ending": _LINK,
    "card": _LINK,
    "postcode": rf"{_LINK}[A-Z]?[A-Z]?",
}
RULES = [
    Rule(kind, rf"{opening(f'labels.{kind}', gap='[ _-]?')}{lead}\d", partial(_after_label, kind))
    for kind, lead in _LEADS.items()
]
_BIRTH = either("labels.birth_date")
RULES += (
    Rule(
        "birth_date",
        rf"\d+(?:日|月)?(?:(?: (?:in|te) {_TOWN})? ?{either('cues.after_birth_date')}"
        rf"| {either('cues.is_my')} {_BIRTH}| \({_BIRTH}\))",
        _date_before_label,
    ),
    Rule("birth_date", rf"{_BIRTH}(?:：|:|是|为| )*(?:一|二)", _date_in_numerals),
)
