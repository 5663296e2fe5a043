"""Postal addresses. Each part is a value of its own, since tools take them as several arguments."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from gateway.finding import lexicon
from gateway.finding.people import tables
from gateway.finding.people.rule import CAPITAL, IDEOGRAPH, SMALL, Rule
from gateway.finding.people.tables import either, is_unspaced, opening
from gateway.finding.people.words import NEVER, UPPER, WORD, standing
from gateway.text.offsets import Span

ADDRESS = "address"
POSTCODE = (
    r"(?:\d{5}-\d{3,4}|\d{3,4}-\d{3,4}|\d\d-\d{3}|\d{4} ?[A-Z]{2}|\d{3} \d\d|\d{4,6}"
    r"|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)(?![0-9A-Za-z]|[-./:,]\d)"
)

_NOT_A_NAME = tables.folded("streets.not_a_name")
_NO_TOWN = NEVER | tables.folded("cues.greeting") | {"kind", "warm", "yours"}
_KINDS = tables.folded("streets.after_name", "streets.before_name")
_ENDINGS = tuple(tables.phrases("streets.ending"))
_NUMBER = r"\d{1,6}(?:[A-Za-z]|[-/]\d{1,4}[A-Za-z]?)?(?![\w%]|[.,:]\d)"
_NUMBERS = rf"(?<![\w.$€£#/:-])(?:\d{{1,6}} )?{_NUMBER}"
_PROPER = rf"(?:(?=[{UPPER}]){WORD}(?:['’]s)?|\d{{1,3}}(?:st|nd|rd|th))"
_SHORTENED = r"(?:[A-Z][a-z]?\.|[a-z]{1,2}\.)"
_JOINING = r"(?:(?:d[eaiou]s?|dei|degli|del(?:l[aeo])?|l[ae]s?|van|der?|z|of) |[dl]['’])"
_NAME = rf"(?:{_JOINING}{{0,2}}(?:{_SHORTENED}|{_PROPER}) ){{0,4}}{_JOINING}{{0,2}}{_PROPER}"
_UNIT_WORD = either("streets.unit")
_UNIT = (
    rf"(?:{_UNIT_WORD}\.? ?#?(?:[A-Z]?\d{{1,5}}[A-Za-z]?|[A-Z])|#\d{{1,5}}[A-Z]?"
    r"|\d\d?\.?[ºª°](?: ?(?:[A-Z]|(?i:izq|dcha|esq|dto)\w{0,6}))?)(?!\w)"
)
_AFTER_NAME = either("streets.after_name")
_BEFORE_NAME = tables.any_phrase(map(str.lower, tables.phrases("streets.before_name")))
_HOUSE = rf"(?:(?:{either('streets.house')}|n[oº°]|[Nn]r)\.? ?)?{_NUMBER}"


def _lazily(pattern: str) -> Callable[[], re.Pattern[str]]:
    """Compiling all of these would add a twentieth of a second to every start."""
    return cache(lambda: re.compile(pattern))


_NUMBER_FIRST = _lazily(
    rf"{_NUMBERS},? (?:(?P<name>{_NAME}) (?i:{_AFTER_NAME})|Broadway)(?![\w'’-])"
    rf"(?:\.?(?: [NS][EW]| [NSEW])\b(?!\.\w)|(?<=[ .]St|Ave|.Rd|.Dr)\.(?=,)"
    r"|(?<=Road|hway| Hwy) \d{1,4}(?=,))?"
)
_IN_SMALL_LETTERS = _lazily(
    rf"{_NUMBERS} (?P<name>(?:(?:{WORD}|\d{{1,3}}[a-z]{{2}}) ){{1,3}}?)(?i:{_AFTER_NAME})\b"
)
_KIND_FIRST = _lazily(
    rf"(?P<before>{_NUMBERS}(?: bis| ter)?,? )?{_BEFORE_NAME}(?:\. ?| )"
    rf"(?P<name>(?:\d{{1,2}} )?{_NAME})(?(before)(?: {_HOUSE})?|,? {_HOUSE})"
)
_ENDING_LAST = _lazily(
    rf"(?:{_NUMBERS} )?(?P<name>(?:[{UPPER}]\w+er )?[{UPPER}][\w-]*\.?) ?{_NUMBER}"
)
_ADJECTIVE_FIRST = re.compile(
    rf"[{UPPER}][\w-]+[йяе] {either('streets.after_adjective')},? {_HOUSE}"
)
_BOX = re.compile(rf"(?:{_NUMBERS} )?{either('streets.box')} ?\d{{1,6}}")
_MILITARY = re.compile(
    r"(?i:(?:(?:PSC|Unit) \d{1,5},? Box \d{1,5}|US(?:S|NS|NV|CGC) \w{1,30})"
    r"\s{1,9}[AFD]PO A[AEP] \d{5})"
)
_LOOSE_STREET = (
    rf"(?<!\w)(?![a-z]+ )(?:{_NUMBERS},? )?"
    rf"(?:(?!{_UNIT}){_SHORTENED} |(?!{_UNIT}){_JOINING}{{0,2}}{_PROPER} ){{1,5}}"
    rf"(?:(?:tee|utca|út|u\.) )?{_NUMBER}"
    rf"|{_NUMBERS},?(?: (?!{_UNIT}){_JOINING}{{0,2}}(?:{_SHORTENED}|{_PROPER})){{1,5}}"
)
_LOOSELY = _lazily(_LOOSE_STREET)
_BREAK = r"(?:\.?,?[ \t]*+(?:\r?\n[ \t>]*+){1,2}(?:, )?|\.?, )"
_BEFORE_UNIT = _lazily(rf"(?:{_LOOSE_STREET})(?=\.?(?:{_BREAK}| )\Z)")
_BEFORE_TOWN = _lazily(rf"(?:{_LOOSE_STREET})(?={_BREAK}{_NAME}\Z)")
_ENDS_HERE = _lazily(rf"(?:{_LOOSE_STREET})\Z")
_IS_UNIT = re.compile(_UNIT).match
_UNIT_BEFORE = re.compile(rf"(?<!\w)(?P<unit>{_UNIT}),?\s\Z")
_IN_ANY_CASE = rf"(?:{POSTCODE}|[a-z]{{1,2}}\d[a-z\d]? \d[a-z]{{2}}\b)"
_ANY_STREET = _lazily(
    rf"(?:{_NUMBERS},?(?: (?!{_UNIT}){WORD}){{1,4}}|(?:{WORD} ){{1,4}}{_NUMBER})"
    rf"(?=\.?\Z|[,\r\n]| {_UNIT})"
)
_NEXT_PART = _lazily(
    rf"(?:{_BREAK}|\.? {{1,2}}|;)(?:(?P<unit>{_UNIT})|(?P<postcode>{_IN_ANY_CASE})"
    rf"|(?<=, )(?P<small_town>[a-z]{{3,30}}(?:,? [a-z]{{2}})?)(?=,? {_IN_ANY_CASE})"
    rf"|(?P<state>[A-Z]{{2}}\b(?! [A-Z]{{3}}))"
    rf"|(?P<town>(?=[{UPPER}]){WORD}"
    rf"(?: {_JOINING}{{0,2}}(?![A-Z]{{2}}\b|[A-Z]{{1,2}}\d)(?=[{UPPER}]){WORD}){{0,3}}+))"
    r"(?![\w:@'’]|\.\w)"
)
_PART_END = re.compile(r"""[ \t]*+(?:[,.?!;)"\r\n]|\Z)| (?:and|in|for|after|by|on|but|if) """)
_HAN = "[\u3005\u30a1-\u30fc\u3400-\u9fff]"
_UNSPACED = _lazily(
    rf"(?:(?![是在到至往为址寄给的从于]){_HAN}){{2,30}}+"
    rf"(?:(?<=[路街道巷弄段村])\d{{1,5}}[号號弄巷]|\d{{1,3}}(?:丁目|番地|-\d{{1,3}}))"
    rf"(?:[-\dA-Z]|(?<=\d)(?:[号號弄巷番]地?[楼院]?|[楼樓栋棟幢室层座]|单元)|(?<=[A-Z])[座栋]"
    rf"|{_HAN}{{1,8}}(?<=[厦区苑园场心寓])(?=[\dA-Z]))*+"
)
_BETWEEN_PARTS = re.compile(
    rf"(?<!^\d)(?<!^\d\d), ++(?!\d{{1,4}}(?:,|$))|,?\s*\n\s*+|(?<= [A-Z]{{2}}) (?={POSTCODE})"
    rf"|(?<=[a-z]) (?=[A-Z]{{2}} \d{{5}})|(?<=, \d{{5}}) "
)
_IS_PLACED = re.compile("[市区町村県郡路街道巷]").search
_MOST_PARTS = 7


def with_locality(text: str, start: int, end: int) -> Iterator[Span]:
    """A street, and the flat, town, postcode and country that are written with it."""
    yield Span(start, end, ADDRESS)
    unconfirmed: list[Span] = []
    has_postcode = False
    for count in range(_MOST_PARTS):
        if not (part := _NEXT_PART().match(text, end)):
            return
        kind, end = part.lastgroup or "", part.end()
        words = [standing(word) for word in part[kind].split()] if kind == "town" else []
        is_second_postcode = kind == "postcode" and has_postcode
        if is_second_postcode or (words and words[0].folded in _NO_TOWN):
            return
        if kind == "small_town" and standing(part[kind].split()[0].rstrip(",")).everyday:
            return
        has_postcode |= kind == "postcode"
        unconfirmed.append(Span(*part.span(kind), ADDRESS))
        is_plain = all(word.everyday for word in words) and (count == 0 or has_postcode)
        if not words or (_PART_END.match(text, end) and not is_plain):
            yield from unconfirmed
            unconfirmed = []


def announced(text: str, start: int) -> Iterator[Span]:
    """The address at a place where the text has said that one stands."""
    if is_unspaced(text, start):
        return
    street = _NUMBER_FIRST().match(text, start) or _KIND_FIRST().match(text, start)
    street = street or _IN_SMALL_LETTERS().match(text, start)
    if not (street and _is_named(street["name"] or "x")):
        street = _LOOSELY().match(text, start)
        if not (street and _has_proper_word(street[0])):
            return
    yield from with_locality(text, *street.span())


def whole_answer(text: str) -> Iterator[Span]:
    """Asked for an address, a number and a few words are one, unless all are everyday words."""
    if street := _ANY_STREET().match(text):
        words = [standing(word) for word in re.findall(WORD, street[0])]
        if _is_named(street[0]) and not all(word.everyday for word in words):
            yield from with_locality(text, *street.span())


def is_street(value: str) -> bool:
    """Whether a value that is called an address is a postal one, and not a host's, say."""
    if is_unspaced(value):
        return _IS_PLACED(value) is not None
    if _IS_UNIT(value):
        return True
    words = value.replace(",", " ").split()
    has_number = any(word[0].isdigit() for word in words)
    has_kind = len(words) > 1 and not _KINDS.isdisjoint(lexicon.fold(word) for word in words)
    has_name = any(word[0].isupper() and word[1:3].isalpha() for word in words)
    is_plain = len(words) <= 24 and not re.search(r"[=<>{}\\@_]|://|0x", value)
    return is_plain and has_number + has_kind + has_name > 1 and _is_named(words[0])


def parts_in(address: str) -> list[tuple[int, int]]:
    """Where the street, the flat, the town and the postcode are in an address written whole."""
    edges = [0, *(edge for gap in _BETWEEN_PARTS.finditer(address) for edge in gap.span())]
    parts = zip(edges[::2], [*edges[1::2], len(address)], strict=True)
    return [(start, end) for start, end in parts if start < end]


def is_place(value: str) -> bool:
    """Whether a part of an address is only a town, a state or a country."""
    if is_unspaced(value) or any(map(str.isdigit, value)):
        return False
    return _KINDS.isdisjoint(lexicon.fold(value).split()) and not value.lower().endswith(_ENDINGS)


def _is_named(name: str) -> bool:
    words = lexicon.fold(name).split()
    return words[-1] not in _NOT_A_NAME and NEVER.isdisjoint(w for w in words if len(w) > 1)


def _has_proper_word(street: str) -> bool:
    words = [standing(word) for word in re.findall(WORD, street) if len(word) > 2]
    return any(word.may_be_name and not word.everyday for word in words)


def _number_first(text: str, start: int, end: int) -> Iterator[Span]:
    """The match may start at an earlier number, as in `Flat 3, 27 Harrow Road`."""
    street = _NUMBER_FIRST().search(text, start, end + 8)
    if not street and text[start:end].islower():
        street = _IN_SMALL_LETTERS().search(text, start, end + 1)
    if street and _is_named(street["name"] or "x"):
        if flat := _UNIT_BEFORE.search(text, max(0, street.start() - 20), street.start()):
            yield Span(*flat.span("unit"), ADDRESS)
        yield from with_locality(text, *street.span())


def _kind_first(text: str, start: int, end: int) -> Iterator[Span]:
    street = _KIND_FIRST().search(text, max(0, start - 20), end + 100)
    if street and street.start() <= start and _is_named(street["name"]):
        yield from with_locality(text, *street.span())


def _ending_last(text: str, start: int, end: int) -> Iterator[Span]:
    for street in _ENDING_LAST().finditer(text, max(0, start - 30), end + 12):
        is_here = street.start() <= start < street.end()
        if (
            is_here
            and not lexicon.is_english(street["name"])
            and not standing(street["name"]).given
        ):
            yield from with_locality(text, *street.span())


def _adjective_first(text: str, start: int, end: int) -> Iterator[Span]:
    if street := _ADJECTIVE_FIRST.match(text, start):
        yield from with_locality(text, *street.span())


def _box(text: str, start: int, end: int) -> Iterator[Span]:
    if box := _BOX.search(text, max(0, start - 14), end):
        yield from with_locality(text, *box.span())


def _military(text: str, start: int, end: int) -> Iterator[Span]:
    if address := _MILITARY.search(text, max(0, start - 50), end):
        yield Span(*address.span(), ADDRESS)


def _before_unit(text: str, start: int, end: int) -> Iterator[Span]:
    """A street of any country is known by the flat that follows it."""
    street = _BEFORE_UNIT().search(text, max(0, start - 90), start)
    if street and _has_proper_word(street[0]):
        yield from with_locality(text, *street.span())


def _before_town(text: str, start: int, end: int) -> Iterator[Span]:
    """Or by a town, a state and a ZIP code."""
    if street := _BEFORE_TOWN().search(text, max(0, start - 100), start):
        yield from with_locality(text, *street.span())


def _before_lettered_postcode(text: str, start: int, end: int) -> Iterator[Span]:
    """Or by a British postcode, with or without a town."""
    if text.endswith(("GB", "TB"), 0, end):  # `1 MacBook Air, M2 8GB`
        return
    last = start - text.endswith(",", 0, start)
    first = max(0, last - 100)
    if street := _BEFORE_TOWN().search(text, first, last) or _ENDS_HERE().search(text, first, last):
        yield from with_locality(text, *street.span())


def _before_postcode(text: str, start: int, end: int) -> Iterator[Span]:
    """Or by a postcode and a town, as most of Europe writes them."""
    comma = text.index(",", start)
    street = _ENDS_HERE().search(text, max(0, start - 80), comma)
    if street and not street[0][0].isdigit() and not lexicon.is_english(street[0].split()[-2]):
        yield from with_locality(text, *street.span())


def _unspaced(text: str, start: int, end: int) -> Iterator[Span]:
    for address in _UNSPACED().finditer(text, max(0, start - 30), end + 60):
        if address.start() <= start < address.end() and _IS_PLACED(address[0]):
            yield Span(*address.span(), ADDRESS)


def _after_cue(text: str, start: int, end: int) -> Iterator[Span]:
    return announced(text, end - (4 if text[end - 1] == " " else 1))


_PROPER_WORD = rf"(?:{CAPITAL}|\d)(?:[A-Z0-9.'-]|{SMALL}|’)*"
_CUE = opening("labels.address", "labels.street", "cues.residence")

RULES = (
    Rule(
        ADDRESS,
        rf"\b\d[\w/-]*,? (?:(?:{_PROPER_WORD} )+(?i:{_AFTER_NAME})"
        rf"|Broadway|(?:[a-z0-9]+ )(?:[a-z]+ )?{either('streets.any_case')})\b",
        _number_first,
    ),
    Rule(
        ADDRESS,
        rf"{opening('streets.before_name')}(?:\. ?| )(?:{CAPITAL}|[dl][a-z']|\d)",
        _kind_first,
    ),
    Rule(
        ADDRESS,
        rf"{CAPITAL}(?:{SMALL}|-{CAPITAL})*(?: |-)?{either('streets.ending')} ?\d",
        _ending_last,
    ),
    Rule(
        ADDRESS,
        rf"{CAPITAL}{SMALL}+ {either('streets.after_adjective')},? (?:\d|д)",
        _adjective_first,
    ),
    Rule(ADDRESS, r"\s[A-Z][A-Z]?\d[A-Z\d]? \d[A-Z][A-Z]\b", _before_lettered_postcode),
    Rule(ADDRESS, rf"{opening('streets.box')} ?\d+", _box),
    Rule(ADDRESS, r"(?i:\b[AFD]PO A[AEP]) \d+", _military),
    Rule(ADDRESS, r"\b(?:Apt\.?|Apartment|Suite|Flat) #?\d", _before_unit),
    Rule(ADDRESS, r", [A-Z][A-Z],? \d\d\d\d\d\b", _before_town),
    Rule(ADDRESS, rf" \d+[a-z]?, \d\d\d\d(?:\d| ?[A-Z][A-Z]) {CAPITAL}", _before_postcode),
    Rule(ADDRESS, rf"{IDEOGRAPH}\d+(?:号|號|弄|巷|丁目|番地|-\d)", _unspaced),
    Rule(
        ADDRESS,
        rf"{_CUE}(?:\**[:?]\**| {either('cues.link')})*\s+(?:\d|{CAPITAL}|via )",
        _after_cue,
    ),
)
