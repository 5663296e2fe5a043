"""Phone numbers: international, North American and Chinese forms alone, others beside a cue."""

import re
from collections.abc import Callable
from functools import cache, partial
from math import inf
from typing import NamedTuple

from gateway.finding.detectors.rule import (
    GAP,
    LONG_NUMBER,
    NUMBER_END,
    NUMBER_START,
    Match,
    Rule,
    digits_of,
    preceded_by,
)
from gateway.text.automata import Extent
from gateway.work.once import loaded_once

_EXTENSION = r"(?:(?:x|ext\.?)\d{1,6})?"
_ANY_FORM = r"[+(]{0,2}\d(?:(?:[ ./-]|\)[ .-]?| ?\()?\d){6,14}"
_WHOLE = r"(?![0-9A-Za-z]|[.:-]\d)"
_DIGIT_GROUP = re.compile(rb"\d+")
_UNIX_TIME = re.compile(rb"1[5-9]\d{8}(?:\d{3})?")
_SIGNED = re.compile(rb"\+ \d+(?:-\d{5,})?$|\+ ?\d+\.\d+$|\+(?:19|20)\d\d-\d\d-\d\d\b")
"""A sum, a decimal or a date that has a plus before it."""
_NOT_A_PHONE = re.compile(
    rb"""
      (?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d\b(?![./-]\d)    # dates
    | [0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d\b
    | (?:19|20)\d\d-(?:19|20)\d\d$                          # a range of years
    | [+]?\d+\.\d{1,2}$ | \d\.\d+$                          # decimals
    | [1-9]\d{0,2}(?:[ .]?000){2,}$                         # round amounts
    """,
    re.VERBOSE,
)


class _Plan(NamedTuple):
    lengths: frozenset[int]
    numbers: re.Pattern[bytes]


@cache
def _numbering_plan(country_code: int) -> _Plan | None:
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata

    regions = [
        metadata.general_desc
        for region in COUNTRY_CODE_TO_REGION_CODE.get(country_code, ())
        if (metadata := PhoneMetadata.metadata_for_region_or_calling_code(country_code, region))
        and metadata.general_desc
    ]
    if not regions:
        return None
    lengths = frozenset(length for region in regions for length in region.possible_length)
    numbers = "|".join(str(region.national_number_pattern) for region in regions)
    return _Plan(lengths, re.compile(numbers.encode()))


def _plausibility(written: bytes) -> int:
    """2 if a country gives out such numbers, 1 if it has numbers that long, else 0."""
    digits = digits_of(written.replace(b"(0)", b""))
    for size in (1, 2, 3):
        if plan := _numbering_plan(int(digits[:size])):
            national = digits[size:]
            if plan.numbers.fullmatch(national) or plan.numbers.fullmatch(national.lstrip(b"0")):
                return 2
            return int(len(national) in plan.lengths)
    return 0


def _international(match: Match) -> Extent | None:
    (start, end), number = match.span("value"), match["number"]
    groups = [group.end() for group in _DIGIT_GROUP.finditer(number)]
    if _SIGNED.match(number):
        return None
    # Whatever number comes next is not part of it, so try each place where it could end.
    cuts = [cut for cut in groups if len(digits_of(number[:cut])) >= 8]
    plausibility, cut = max(((_plausibility(number[:cut]), cut) for cut in cuts), default=(0, 0))
    if plausibility < (2 if len(groups) == 1 else 1):
        return None
    return start, end if cut == len(number) else start + cut


_after_number = preceded_by(r"(?:^|\s)[\d.]*\d ")
_after_id_cue = preceded_by(
    r"(?:(?i:\b(?:order|invoice|tracking|serial|ticket|ref|sku|isbn|run|job)s?"
    r"|(?:\b|_)(?:id|ts|time|timestamp|size|bytes|total|count|used|free|memory))|[a-z]I[Dd]|单号|订单|编号|流水号)"
    rf"(?i:[ _]?(?:number|no|is|号))?(?:{GAP}|/){{0,6}}"
)


def _unless_an_id(match: Match) -> Extent | None:
    return None if _after_id_cue(match.string, match.start("value")) else match.span("value")


def _unless_in_a_table(match: Match) -> Extent | None:
    return None if _after_number(match.string, match.start("value")) else _unless_an_id(match)


def _beside_cue(match: Match) -> Extent | None:
    (start, end), value = match.span("value"), match["value"]
    first = value.split(b" ")[0]
    if len(digits_of(first)) >= 10:  # Complete, so what follows the space is something else.
        value, end = first, start + len(first)
    if _NOT_A_PHONE.match(value.lstrip(b"(")):
        return None
    if not match.groupdict().get("label") and _UNIX_TIME.fullmatch(value):
        return None
    return start + (value.startswith(b"(") and b")" not in value), end


def _national(match: Match) -> Extent | None:
    """With no cue, only a trunk prefix and the grouping show that it is a phone number."""
    data, value = match.string, match["value"]
    digits = digits_of(value)
    if not 10 <= len(digits) <= 12 or len(set(digits)) < 4 or _NOT_A_PHONE.match(value):
        return None
    pairs = [int(group) for group in _DIGIT_GROUP.findall(value)]
    is_counting = len(pairs) > 3 and pairs == sorted(pairs) and pairs[-1] < 32
    is_in_row = _after_hex(data, match.start("value")) or _BEFORE_HEX(data, match.end("value"))
    if is_counting or is_in_row or not any(plan(digits) for plan in _national_plans()):
        return None
    return _unless_in_a_table(match)


_after_hex = preceded_by(r"\b[0-9A-Fa-f]{2}[ :-]|[0-9A-Fa-f]{4}:? +|[/_#=]")
_BEFORE_HEX = re.compile(rb" (?:[A-Fa-f]\d|[A-F]{2})\b").match
_TRUNK_REGIONS = "GB IE FR DE AT CH NL BE IT SE AU NZ JP KR IN ZA TR"


@loaded_once
def _national_plans() -> list[Callable[[bytes], object]]:
    from phonenumbers import PhoneMetadata

    regions = filter(None, map(PhoneMetadata.metadata_for_region, _TRUNK_REGIONS.split()))
    kinds = (kind for region in regions for kind in (region.fixed_line, region.mobile) if kind)
    return [
        re.compile(f"0?(?:{kind.national_number_pattern})".encode()).fullmatch for kind in kinds
    ]


def _without_plus(match: Match) -> Extent | None:
    """With its country's code, as messaging APIs write a sender."""
    is_valid = _plausibility(match["value"].removeprefix(b"00")) == 2
    return match.span("value") if is_valid else None


def _further_in_list(match: Match) -> Extent | None:
    value = match["value"]
    return None if value.isdigit() and not value.startswith(b"0") else _beside_cue(match)


_NOUN = (
    "phones?|telephone|cellphone|mobile|tel|cell|fax|whatsapp|msisdn|landline|hotline|mob"
    "|telefon[eo]?|telefonnummer|teléfono|téléphone|tél|celular|móvil|handy"
    "|contact[ _]?(?:number|no)|callback number|telefoon(?:nummer)?|mobiel|gsm|portable|cellulare"
    "|(?:ruf|handy|mobil|fax)nummer|mobil|festnetz|durchwahl|telemóvel|telefonu|tlf|tfno|puhelin"
)
_LABEL = (
    rf"(?:(?:\b|_)(?i:{_NOUN})\d?|[a-z]{{2}}(?:Phone|Mobile|Tel|Fax)|\b(?i:desk|office|contact|ph):"
    "|电话|電話|手机|手機|座机|传真|热线|联系方式|致电|拨打|携帯|전화|휴대폰|연락처|連絡先"
    "|(?:Т|т)ел(?:ефон(?:а|у)?)?|(?:М|м)об(?:ильный)?)"
)
_FILLER = (
    "(?i:numbers?|num|no|nr|e164|is|was|at|on|to|me|us|now|home|work"
    "|ist|lautet|est|le|es|el|é|è|il|nummer|numéro|número|numero|fixe|fijo|privat"
    "|号码|號碼|号|號|番号|是|为|は|번호|는)"
)
_VERB = (
    r"\b(?i:(?:call|ring|dial|text|reach|contact|answer|phone|messag)(?:e|s|es|ed|ing|able)?|sms)"
    r"(?: (?i:me|us|him|her|them|back)){0,2}(?i:(?: [a-z]+){0,3} (?:at|on|to|from))?:? "
    r"|\b(?i:(?:my|his|her|their|our) (?:new )?number(?: is|:)) "
    r"|\b(?i:ruf|anruf|erreich|appel|rappel|joign|joindre|contact|ll(?:a|á)m|lig[au]|chiam|bel\b"
    r"|bereik)[^\s\d]{0,10}(?: [^\s\d]{1,12}){0,3} (?i:unter|au|al|para|no|allo|op|via):? "
    r"|(?i:\b(?:mein|mon|mi|meu|mio|mijn)e? (?:n(?:u|ú)m(?:e|é)ro|nummer) (?:ist?|est?|é|è)) "
    "|(?:звони|номеру|ой номер)[^\\d\\n]{0,24} "
)
_TRAILING_CUE = r"[ -]\(?(?i:phone|mobile|cell|fax|tel|office|home|work)\b"
_CUE = rf"(?:(?P<label>{_LABEL})(?:{GAP}{{0,3}}{_FILLER}){{0,4}}{GAP}{{0,16}}?|{_VERB})"
_AND = "(?:, or|,| or| and| /) "
_LISTED = rf"[\d+(][\d ().-]{{6,18}}{_AND}"
_CODE_START = r"(?:^|[^0-9A-Za-z.-]|(?:^|[^0-9])\.|(?:^|[^0-9A-Z])-)"

_rule = partial(Rule, "phone", is_number=True, gate=LONG_NUMBER)

RULES = (
    _rule(
        r"(?:^|[^0-9A-Za-z+])(?P<value>(?P<number>(?:\+ ?|\(\+|\+\()[1-9]"
        rf"(?:(?:[ .-]| ?/ ?|\)[ .-]?| ?\()?\d){{7,16}}){_EXTENSION})\b",
        _international,
        trigger=r"\+[ (]?[1-9][\d ()./-]{7}",
    ),
    _rule(
        rf"{_CODE_START}(?P<value>(?:(?:\+|00)?1[ .-]?)?"
        r"(?:\(\d{3}\)[ -]?\d{3}[ .-]?|[1-9]\d\d(?:[ /-]\d{3}-|\.\d{3}\.))"
        rf"\d{{4}}{_EXTENSION})\b",
        then=_WHOLE,
        trigger=r"\d{3}\)[ -]?\d{3}|\d{3}[ ./-]\d{3}[.-]\d{4}",
    ),
    _rule(
        rf"{NUMBER_START}(?P<value>(?:1 )?[2-9]\d\d \d{{3}} \d{{4}})\b",
        _unless_in_a_table,
        then=NUMBER_END + r"(?! \d)",
        trigger=r"\b\d{3} \d{3} \d{4}\b",
    ),
    _rule(
        rf"{_CODE_START}(?P<value>(?:(?:\+|00)?86[ -]?)?"
        r"1(?:[358]\d|4[5-9]|6[2567]|7[0-8]|9[0-35-9])(?:\d{8}| \d{4} \d{4}|-\d{4}-\d{4})"
        r"|(?:0(?:10|2\d|[3-9]\d\d)-|\(0(?:10|2\d|[3-9]\d\d)\) ?)[2-9]\d{6,7})\b",
        _unless_an_id,
        then=_WHOLE,
    ),
    _rule(
        rf"{_CUE}(?P<value>{_ANY_FORM}{_EXTENSION})\b",
        _beside_cue,
        then=_WHOLE,
        is_fallback=True,
    ),
    _rule(
        rf"{_CODE_START}(?P<value>0[1-9]\d{{0,3}}(?:[ -]\d{{2,8}}(?: \d{{2,8}}){{0,3}}"
        rf"|(?:-\d{{2,8}}){{1,4}}"
        r"|/\d{6,8})|0[1-9](?:\.\d\d){4}|\(0[1-9]\d{0,3}\) ?\d{3,4}[ -]?\d{3,4})\b",
        _national,
        then=_WHOLE + r"(?! \d)",
        trigger=r"\b0[1-9]\d{0,3}[ )./-][\d .-]{6}",
    ),
    # British, German, French and Dutch mobiles, in a sentence. Brazil's and Russia's own forms.
    _rule(
        r"[a-z,] (?P<value>0(?:7\d{9}|1[5-7]\d{8,9}|[67]\d{8}))\b",
        _unless_an_id,
        then=_WHOLE,
    ),
    _rule(
        rf"{_CODE_START}(?P<value>\([1-9]\d\) ?9?\d{{4}}-\d{{4}}"
        r"|8[ -]?\(?[3489]\d\d\)?[ -]\d{3}[ -]\d\d[ -]\d\d)\b",
        _unless_in_a_table,
        then=_WHOLE,
        trigger=r"\d\) ?\d{4,5}-\d|\d{3}[ -]\d\d[ -]\d\d",
    ),
    _rule(
        r"""(?:\b(?i:from|to|wa_id|(?:sender|recipient|caller|callee)(?:_?id)?|destination)["']?"""
        r"""(?:: ?|=)["']?|wa\.me/)(?P<value>(?:00)?[1-9]\d{10,13})\b""",
        _without_plus,
        then=_WHOLE,
    ),
    _rule(
        rf"{_CODE_START}(?P<value>00[1-9]\d{{0,2}}(?: \d{{1,8}}){{2,5}})\b",
        lambda match: _unless_in_a_table(match) and _without_plus(match),
        then=_WHOLE + r"(?! \d)",
    ),
    # The next numbers of a list share its cue.
    *(
        _rule(
            rf"{_CUE}{_LISTED * earlier}(?P<value>{_ANY_FORM})\b",
            _further_in_list,
            then=_WHOLE,
            trigger=rf"[\d ().-]{{6}}{_AND}[\d+(][\d ().-]{{6}}",
        )
        for earlier in (1, 2)
    ),
    _rule(
        rf"{_CODE_START}(?P<value>{_ANY_FORM}{_EXTENSION}){_TRAILING_CUE}",
        _beside_cue,
        # As in a signature, where the cue ends the phrase: not "1200000 mobile users".
        then=r"(?![ -])",
        trigger=rf"\d{_TRAILING_CUE}",
        overlapping=False,
    ),
)

DISTANT_RULES = (
    # A vCard's parameters may be of any length.
    _rule(
        rf"\b(?i:TEL)(?:;(?:[\w=,.-]|\"[\w, -]*\")+)+:(?:tel:)?(?P<value>{_ANY_FORM})",
        trigger=r"\b(?i:TEL);",
        is_number=False,
        overlapping=False,
        reach=inf,
    ),
)
