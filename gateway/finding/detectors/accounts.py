"""Payment cards and IBANs."""

import re
from collections.abc import Iterator
from functools import cache, partial

from gateway.finding.detectors.rule import (
    LONG_NUMBER,
    NUMBER_END,
    NUMBER_START,
    Match,
    Rule,
    cued,
    digits_of,
)
from gateway.text.automata import Extent

_ISSUED = re.compile(
    rb"""
      4\d{15}(?:\d{3})?                                     # Visa
    | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}  # Mastercard
    | 3[47]\d{13}                                           # American Express
    | 3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?                    # Diners Club
    | 35(?:2[89]|[3-8]\d)\d{12,15}                          # JCB
    | (?:6011|64[4-9]\d|65\d\d)\d{12}(?:\d{3})?             # Discover
    | 62\d{14,17} | 81\d{14}                                # UnionPay
    | 220[0-4]\d{12}                                        # Mir
    | (?:60\d\d|82\d\d|508\d)\d{12}                         # RuPay
    | (?:50(?:18|20|38)|5893|63(?:04|9\d)|67(?:59|6[1-3]))\d{12,15}  # Maestro
    """,
    re.VERBOSE,
)
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_DIGITS = re.compile(rb"\d+")
_FOUR_GROUPS = re.compile(rb"\d{4}(?: \d{4}){3}")
_GROUPED_LENGTH = len("0000 0000 0000 0000")

_FIRST_GROUP = r"(?:2[2-7]|[3-6]\d|8[12])\d\d"
_GROUPS = "|".join(
    (
        *(rf"(?:{gap}\d{{4}}){{3}}(?:{gap}\d{{3}})?" for gap in ("-", r"\.")),
        *(rf"{gap}\d{{6}}{gap}\d{{4,5}}" for gap in ("  ?", "-", r"\.")),
    )
)
_CARD_CUE = r"card|\bcc|\bpan|visa|amex|maestro|卡|カード"


def _passes_luhn(digits: bytes) -> bool:
    total = sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED))
    return (total - ord("0") * len(digits)) % 10 == 0


def _is_card(written: bytes) -> bool:
    digits = digits_of(written)
    return _ISSUED.fullmatch(digits) is not None and _passes_luhn(digits)


def _in_table(data: bytes, start: int, end: int) -> bool:
    """In a long row of four-digit numbers, some four in a row pass for a card by chance."""
    before = data[max(0, start - 1 - _GROUPED_LENGTH) : max(0, start - 1)]
    after = data[end + 1 : end + 1 + _GROUPED_LENGTH]
    sides = ((before, data[start - 1 : start]), (after, data[end : end + 1]))
    beside = [side for side, gap in sides if gap == b" " and _FOUR_GROUPS.fullmatch(side)]
    return len(beside) == len(sides) and not any(map(_is_card, beside))


def _card(match: Match) -> Extent | None:
    return _card_at(match.string, *match.span("value"))


def _cards_in_row(data: bytes, start: int, end: int) -> Iterator[Extent]:
    """A card may start at any group of a row. Only the last group may have three digits."""
    groups = [group.span() for group in _DIGITS.finditer(data, start, end)]
    digits = digits_of(data[start:end])
    last = len(digits) // 4 - 4
    for index in range(last):
        window = digits[4 * index : 4 * index + 16]
        if _ISSUED.fullmatch(window) and _passes_luhn(window):
            extent = groups[index][0], groups[index + 3][1]
            if not _in_table(data, *extent):
                yield extent
    if card := _card_at(data, groups[last][0], end):
        yield card


def _card_at(data: bytes, start: int, end: int) -> Extent | None:
    value = data[start:end]
    if _is_card(value):
        return None if _in_table(data, start, end) else (start, end)
    # A last group of three may be the security code.
    if not value[-4:].isdigit() and _is_card(value[:-4]):
        return start, end - 4
    return None


def _cued_card(match: Match) -> Extent | None:
    digits = digits_of(match["value"])
    return match.span("value") if _passes_luhn(digits) and digits.strip(b"0") else None


@cache
def _iban_shape(country: str) -> re.Pattern[bytes] | None:
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")
    if not layout:
        return None
    length = sum(map(int, re.findall(r"\d+", layout)))
    return re.compile(rb"\w{4}(?:[ -]?[0-9A-Za-z]){%d}(?![0-9A-Za-z])" % length)


def _iban(match: Match) -> Extent | None:
    from stdnum import iban

    shape = _iban_shape(match[0][:2].decode().upper())
    # The country fixes the length, so a word after the last group is left alone.
    whole = shape and shape.match(match.string, match.start(), match.end() + 1)
    return whole.span() if whole and iban.is_valid(whole[0].decode(), False) else None


_card_rule = partial(Rule, "card", gate=LONG_NUMBER)

RULES = (
    _card_rule(
        rf"{NUMBER_START}(?P<value>{_FIRST_GROUP}(?:\d{{10,15}}|{_GROUPS}))(?:\b|_)",
        _card,
        then=r"(?:(?<=_)|(?!\.\d))",
    ),
    _card_rule(
        rf"{NUMBER_START}(?P<value>{_FIRST_GROUP}(?:  ?\d{{4}}){{3,}}(?:  ?\d{{3}})?)",
        then=r"(?!\.\d)",
        ahead=r"(?:\b|_)",
        overlapping=False,
        split=_cards_in_row,
    ),
    _card_rule(
        cued(_CARD_CUE) + r"(?P<value>\d{12,19}|\d{4}(?:[ -]\d{4}){2,3}(?:[ -]\d{1,3})?)\b",
        _cued_card,
        then=NUMBER_END,
    ),
    Rule(
        "iban",
        r"\b[A-Za-z]{2}\d\d(?: ?[0-9A-Za-z]{11,30}"
        r"|(?:[ -][0-9A-Za-z]{4}){2,7}[ -][0-9A-Za-z]{1,4})\b",
        _iban,
    ),
)

OPEN_IBAN = r"\b[A-Za-z]{2}\d\d(?:[ -][0-9A-Za-z]{4}){0,7} "
