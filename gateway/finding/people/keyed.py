"""Values under a key, label or heading that says what they are, read as declared fields are."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter

from msgspec.structs import replace
from propcache.api import cached_property

from gateway.finding import lexicon
from gateway.finding.fields import FieldFinder, FieldValue
from gateway.finding.fields.keys import Keys
from gateway.finding.fields.model import Path
from gateway.finding.people import numbers, streets, tables
from gateway.finding.people.names import is_full
from gateway.finding.people.rule import CAPITAL, Block, blocks
from gateway.finding.people.tables import is_unspaced
from gateway.finding.people.words import (
    DOUBTFUL,
    NEVER,
    PARTICLES,
    THING_AFTER,
    WORD,
    Name,
    is_han_word,
    standing,
)
from gateway.text.automata import Extent, Search
from gateway.work.deadline import checkpoint

KINDS = (
    *("name", "role", "address", "street", "postcode", "person"),
    *("birth_date", "identity_number", "id_ending", "bank_account", "card"),
)
_VAGUE = ("name", "role", "address")
"""These words are everywhere, so they count only where a value or a heading's end follows."""
_GAP = r"[ _-]?"
_NUMBER_WORDS = "number|numbers|no|nr|num|id|code"
_SUFFIX = rf"(?:{_GAP}(?i:{_NUMBER_WORDS}|[123]))?(?:__c)?"  # Salesforce marks custom fields so
_NUMBERED = "(?:[ _]?[123])?"
_CLOSING = r"""(?:[\\"'*`\]]| [\\"]|\xc2\xa0|\\u00a0| \([^()\n]*\))*"""
_SEPARATOR = r"(?: ?(?:[:=>]|：|=>)|】)"
_VALUE_START = (
    rf"""(?:[ *"'\[\\]*(?:{CAPITAL}|\d|[\xd4-\xed][\x80-\xbf]+|u[0-9a-f][0-9a-f])"""
    r"| *(?:\r?\n|(?:\\+r)?\\+n) )"
)
BLANK = "\0"
"""Stands for each character of a value that has been found already."""
_NOT_BLANK = r"""[ "'\\]*[^\x00 "'\\]"""
_CELL_START = (
    r"""(?:^|[\n\t,;|"'>*]|\\n|[,| ] |\xe2\x94[\x80-\xbf] |\xef\xbb\xbf|，"""
    r"|(?i:shipping|billing|home|postal)[ _])"
)
_CELL_END = r"""(?: [ ,;]|[,;][^ \n]|, ["']| ?(?:[\t|]|，|\xe2\x94[\x80-\xbf]|\r?\n|\\+[nrt]|</))"""
_ITEM_END = r"[,)}]|;  ?\w| (?:LIKE|IN) |$"
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+")
_ENDS_IN_NUMBER = re.compile(rf"{_NUMBER_WORDS}|[123]")
_NOT_A_PERSON = frozenset(
    "ip mac email mail web server host wallet contract gpio io listen bind memory".split()
)
_NAME_VALUE = re.compile(rf"{WORD}(?:(?:\.?,? |\.){WORD}){{0,6}}\.?")
_WORDS_OF_NAME = re.compile(WORD).findall
_FIRST_UNLISTED_LETTER = "\u0530"
"""From here on are scripts that no list of names covers, such as Arabic, Hindi and Korean."""
_UNSPACED_NAME = re.compile(rf"[{tables.UNSPACED}]{{1,8}}(?:[ \u3000·][{tables.UNSPACED}]{{1,8}})?")
_NO_BIRTH_DATE = re.compile(r"\b1[0-8]\d\d\b|\d[,.]? [a-z]|\\d|^0+\W0+\W0+$")
_PART_OF_A_DATE = re.compile(r"(?:19|20)\d\d|[0-3]?\d/[0-3]?\d")
_TYPE_GOES_ON = re.compile(r"\[|<[A-Za-z]+[,>]")
_ACCOUNT_TO_RUN_AS = re.compile(r"\buser: [a-z]+\b(?![@.])")
_KEY_WITH_MARKS = re.compile(r"(?=(\W\w++(?: \w++)?\W))")
_IF_IN_RECORD = "person, if in a record"
_OF_A_BIRTH_DATE = "a year, a month or a day"
_GROUPS = ("account", "bank")
_NEAR = 200
_LONGEST_LIST = 20_000


def _squeezed(label: str) -> str:
    return "".join(_WORDS.findall(lexicon.fold(label)))


_KIND_BY_LABEL = {
    _squeezed(label): kind
    for kind in KINDS
    for label in tables.phrases(f"labels.{kind}")
    if not label.endswith("#")  # without it, `account #` says too little
}
_OF_A_PERSON = {_squeezed(label) for label in tables.phrases("labels.record")} | {
    label for label, kind in _KIND_BY_LABEL.items() if kind not in ("name", "card")
}


@lru_cache(4096)
def kind_of(key: str) -> str | None:
    """What a key holds, going by its last words: `patient_dob`, `Shipping Address 2`."""
    words = [lexicon.fold(word) for word in _WORDS.findall(key[-80:].removesuffix("__c"))]
    if is_unspaced(key):
        words = list("".join(words))
    while words:
        for start in range(len(words)):
            if kind := _KIND_BY_LABEL.get("".join(words[start:])):
                return _qualified(kind, words[:start], "".join(words[start:]))
        if not _ENDS_IN_NUMBER.fullmatch(words.pop()):
            break
    else:
        return None
    whole = "".join(_WORDS.findall(lexicon.fold(key[-80:])))
    is_owned = whole.endswith("name") and _KIND_BY_LABEL.get(whole[:-4]) == "role"
    return "owned" if is_owned else None


def _qualified(kind: str, before: list[str], label: str) -> str | None:
    if not before:
        return kind
    if before[0].isdigit():  # `12 Elm Street` heads no column
        return None
    owner = _KIND_BY_LABEL.get(before[-1]) or _KIND_BY_LABEL.get("".join(before[-2:]))
    if kind == "name":
        return "owned" if owner in ("role", "person") else None
    is_too_short = len(label) <= 3 and label.isascii() and label not in ("dob", "cvv", "cvc", "zip")
    is_card = before[-1] in ("card", "atm")
    if (is_too_short and not (owner == "role" or is_card)) or before[-1] in _NOT_A_PERSON:
        return None
    return kind


def _spelled(kinds: Collection[str], *, at_word_start: bool = False) -> str:
    """The labels in any case, also without accents, and as JSON escapes them."""
    labels = [label.lower() for label in tables.phrases(*(f"labels.{kind}" for kind in kinds))]
    plain = [lexicon.fold(label).replace("'", "") for label in labels]
    spellings = dict.fromkeys([*labels, *filter(str.isascii, plain)])
    latin = [label for label in spellings if label[0].isascii()]
    others = tables.any_phrase((s for s in spellings if s not in latin), _GAP, escaped=True)
    if not (at_word_start and latin):
        return f"(?:{tables.any_phrase(latin, _GAP, escaped=True)}|{others})"
    # Between the starts of words the automaton then rests in one state, which makes it quick.
    humps = [
        initial.upper() + tables.any_phrase((s[1:] for s in group), _GAP)
        for initial, group in groupby(sorted(filter(str.isascii, latin)), itemgetter(0))
    ]
    plain_start = rf"(?:\b|_|\\[nt]){tables.any_phrase(latin, _GAP, escaped=True)}"
    return rf"(?:{plain_start}|[a-z](?:{'|'.join(humps)})|{others})"


class _Labels(Keys):
    """The built-in labels, where a declared field has to be named in full."""

    looks_at_values = True

    def __init__(self, label: str, prefilter: str) -> None:
        super().__init__({})
        self._longest = 2
        self.names = set(_KIND_BY_LABEL)
        self._label, self._prefilter = label, prefilter
        self._label_in = lru_cache(4096)(self._find_label)

    @cached_property
    def _searches(self) -> tuple[Search, Search]:
        anywhere, label = self._prefilter.encode(), self._label.encode()
        return Search(anywhere, megabytes=48), Search(label, megabytes=48)

    def _match(self, path: Path) -> str | None:
        if not path:
            return None
        parent, key = path[-2].lower() if len(path) > 1 else "", path[-1]
        if kind_of(parent) == "name":  # `name: {first: …}`
            return kind_of(f"{key} name") or kind_of(key)
        if key in ("year", "month", "day") and kind_of(parent) == "birth_date":
            return _OF_A_BIRTH_DATE
        if parent in _GROUPS:  # `account: {number: …}`
            return kind_of(f"{parent} {key}")
        return kind_of(key) or ("group" if key.lower() in _GROUPS else None)

    def occurrences(self, text: str) -> Iterator[Extent]:
        seen = set()  # blocks overlap
        for block in blocks(text):
            for start, end in block.extents(self._searches[0]):
                first, last = self._label_in(text[start : min(end, start + _NEAR)])
                if (label := (start + first, start + last)) not in seen:
                    seen.add(label)
                    yield label

    def _find_label(self, stretch: str) -> tuple[int, int]:
        return next(Block.of(stretch).extents(self._searches[1]), (0, len(stretch)))


class Keyed:
    def __init__(self, kinds: Collection[str]) -> None:
        self._kinds = kinds
        vague_kinds = [kind for kind in kinds if kind in _VAGUE]
        telling_kinds = [kind for kind in kinds if kind not in _VAGUE]
        # First, or of `customer_name` only `customer` would be taken for the label.
        owned = rf"\b{_spelled(['role'])}{_GAP}(?i:name)|" if "role" in kinds else ""
        vague = rf"(?:{owned}{_spelled(vague_kinds)}){_NUMBERED}"
        vague_key = rf"(?:{owned}{_spelled(vague_kinds, at_word_start=True)}){_NUMBERED}"
        telling = _spelled(telling_kinds, at_word_start=True) + _SUFFIX
        holders = f"(?i:name|{'|'.join(_GROUPS)})"
        self.prefilter = (
            rf"{vague_key}{_CLOSING}{_SEPARATOR}{_VALUE_START}"
            rf"|{_CELL_START}{vague}{_CLOSING}{_CELL_END}"
            rf"|\b{holders}{_CLOSING}: ?\[?\{{"
            rf"|{telling}{_CLOSING}(?:{_SEPARATOR}{_NOT_BLANK}|{_CELL_END}|{_ITEM_END})"
        )
        label = rf"{_spelled(telling_kinds)}{_SUFFIX}|{vague}|{holders}"
        self._fields = FieldFinder(_Labels(label, self.prefilter))

    def find(self, text: str) -> Iterator[FieldValue]:
        """Each value's class is the kind of its label."""
        clue = None  # The key that showed the last name to be a person's is beside the next too.
        for found in self._fields.find(text):
            checkpoint()
            kind = judged(found.cls, found.value)
            if kind == _IF_IN_RECORD:
                around = _around(text, found)
                if not (clue and clue in around):
                    clue = _clue_to_a_person(around)
                kind = "person" if clue else None
            if kind == "person" and _is_type(text, found):
                continue
            if kind and kind in self._kinds:  # the readers also meet keys that were not looked for
                yield found if kind == found.cls else replace(found, cls=kind)


def _is_type(text: str, found: FieldValue) -> bool:
    """As in `last_name: Mapped[str]`."""
    if not _TYPE_GOES_ON.match(text, found.end):
        return False
    return found.value.isalpha() and not standing(found.value).listed


def _is_caption(value: str) -> bool:
    """What a form calls the field: `Street Address`, `Address line 1`."""
    words = value.lower().removesuffix(" line 1").removesuffix(" line 2").split()
    return all(word in NEVER or _squeezed(word) in _KIND_BY_LABEL for word in words)


def _is_street_name(value: str) -> bool:
    """Without a number, as in `Rue de Rivoli`."""
    if not (value[:1].isupper() and _NAME_VALUE.fullmatch(value)):
        return False
    is_proper = all(word[0].isupper() or len(word) < 4 for word in value.split()[-2:])
    return is_proper and _squeezed(value) not in _KIND_BY_LABEL and value.lower() not in NEVER


@lru_cache(4096)
def _judged_name(kind: str, value: str) -> str | None:
    if is_unspaced(value):
        if not _UNSPACED_NAME.fullmatch(value) or is_han_word(value):
            return None
        is_listed = len(value) <= 5 and any(lexicon.is_surname(value[:n]) for n in (1, 2))
        return "person" if kind in ("person", "owned") else _IF_IN_RECORD if is_listed else None
    if not _NAME_VALUE.fullmatch(value):
        is_unlisted = value[:1].isalpha() and min(value.replace(" ", "")) >= _FIRST_UNLISTED_LETTER
        if not is_unlisted or value.count(" ") > 4:
            return None
        return "person" if kind in ("person", "owned") else _IF_IN_RECORD
    words = [standing(word) for word in _WORDS_OF_NAME(value) if word[1:] and word not in PARTICLES]
    words = [word for word in words if word.folded not in ("mr", "mrs", "ms", "miss", "dr", "jr")]
    if not words or (len(words) > 1 and words[-1].folded in THING_AFTER):
        return None
    if kind == "person":
        if kind_of(value) or ("." in value and re.search(r"\.[a-z]", value)):
            return None  # a label
        if len(words) == 1 and value.istitle() and words[0].folded not in NEVER:
            return "person"
        is_sentence = any(word.folded in NEVER for word in words[1:])
        return "person" if any(word.may_be_name for word in words) and not is_sentence else None
    if len(words) > 1 and words[0].folded in DOUBTFUL and words[1].may_be_name:
        words[0] = words[0]._replace(given=True)  # `Will Okafor`, which no list has
    if not all(word.may_be_name or not word.everyday for word in words) or value.islower():
        return None
    if kind != "name" and (is_full(Name(0, words, False)) or words[0].given):
        return "person"
    is_likely = words[0].given or (len(words) > 1 and all(word.may_be_name for word in words))
    if kind == "owned":
        return "person" if any(word.may_be_name for word in words) else None
    return _IF_IN_RECORD if is_likely or (words[0].surname and not words[0].everyday) else None


def judged(kind: str, value: str) -> str | None:
    """The kind that a value under a label proves to be of, if any."""
    if len(value) > 300:
        return None
    if kind in ("person", "owned", "name", "role"):
        return _judged_name(kind, value) if len(value) <= 80 else None
    if kind in ("street", "address") and not value[:1].isdigit() and _is_caption(value):
        return None
    if kind == "street":
        return "address" if _is_street_name(value) or streets.is_street(value) else None
    if kind == "address":
        return "address" if streets.is_street(value) else None
    if kind == _OF_A_BIRTH_DATE:
        return "birth_date" if value.isdigit() else None
    if kind == "birth_date":
        digits = sum(map(str.isdigit, value))
        is_date = digits > 4 and len(value) < 40 and not _NO_BIRTH_DATE.search(value)
        is_date = is_date or _PART_OF_A_DATE.fullmatch(value) is not None
        return kind if is_date or numbers.value_end(kind, value, 0) == len(value) else None
    return kind if numbers.value_end(kind, value, 0) == len(value) else None


def _around(text: str, found: FieldValue) -> str:
    """The keys beside a value, or the headings above it."""
    before = text[max(0, found.start - _NEAR) : found.start]
    after = text[found.end : found.end + _NEAR]
    if "{" in before:
        before = before[max(0, before.rindex("{") - 24) :].rpartition("}")[2]
        opened = max(0, text.rfind("[", max(0, found.start - _LONGEST_LIST), found.start))
        list_key = text[max(0, opened - 24) : opened].rpartition("}")[2]
        around = f"{before} {after.partition('}')[0]} {list_key}"
    else:
        around = f"{before} {after} {text[:_NEAR]}"
    return _ACCOUNT_TO_RUN_AS.sub("", around) if "user: " in around else around


def _clue_to_a_person(around: str) -> str | None:
    """A part that has a label which only people have: one key with its marks, or else all."""
    if not _has_personal_label(around):
        return None
    keys = filter(_has_personal_label, _KEY_WITH_MARKS.findall(around))
    return next(keys, f" {around} ")


def _has_personal_label(around: str) -> bool:
    if not around.isascii() and any(label in around for label in _UNSPACED_LABELS):
        return True
    words = [lexicon.fold(word) for word in _WORDS.findall(around)]
    pairs = map("".join, pairwise(words))
    singular = (word.removesuffix("s") for word in words)
    return not _OF_A_PERSON.isdisjoint([*words, *pairs, *singular])


_UNSPACED_LABELS = [label for label in _OF_A_PERSON if is_unspaced(label)]
