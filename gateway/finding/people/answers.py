"""A value that needs no label, because the question before it had one."""

import re
from collections.abc import Iterator
from functools import cache

from gateway.finding.people import names, numbers, streets
from gateway.finding.people.tables import is_unspaced, opening
from gateway.finding.people.words import NEVER, name_at
from gateway.text.automata import AnyOf, any_of
from gateway.text.offsets import Span

Asked = frozenset[str]
"""The kinds of label that a question had."""

_NUMBERS = ("birth_date", "postcode", "id_ending", "card", "bank_account", "identity_number")
"""Where several things were asked for, a value is the first of these whose form it has."""
_KINDS = ("person", "address", *_NUMBERS)
_LAST_WORDS = 600
_FIRST_WORDS = 300
_START = re.compile(r"(?m)(?:^|[,;:.!—–，：。]|\b(?i:it['’]?s|is|am|and)\b)[ \t*\"-]*+(?=\w)")
_WORD_START = re.compile(r"(?<![0-9A-Za-z#$€£./-])\w")
_CLAUSE_END = re.compile(r"[ \t*\"]*+(?:[,.!;\r\n，。！]|\Z|\d| ?and |です)")
_OTHER_THING = re.compile(r"(?i)\b(?:order|item|invoice|ticket|product|ending|tracking)\b")
_asks = any_of([rf"\?|？|{opening('cues.question')}".encode()])
_OTHER_LABEL = re.compile(rf"{_OTHER_THING.pattern}[\w #:]*\Z")


@cache
def _labels() -> AnyOf:
    patterns = {kind: rf"{opening(f'labels.{kind}')}(?:\W|$)" for kind in _KINDS}
    patterns["person"] += f"|{opening('cues.asks_name')}"
    for kind in ("address", "birth_date"):
        patterns[kind] += f"|{opening(f'cues.asks_{kind}')}"
    return any_of([pattern.encode() for pattern in patterns.values()])


def asked_in(text: str) -> Asked:
    """What the end of the model's message asks for."""
    data = text[-_LAST_WORDS:].encode("utf-8", "surrogatepass")
    return frozenset(_KINDS[index] for index in _labels()(data)) if _asks(data) else frozenset()


def answered(asked: Asked, text: str) -> Iterator[Span]:
    """The values near the start of the answer. Each one's class is its kind."""
    starts = [start.end() for start in _START.finditer(text, 0, _FIRST_WORDS)]
    if "person" in asked:
        for start in starts[:4]:
            yield from _name(text, start)
    if "address" in asked:
        if not _OTHER_THING.search(text, 0, 20):
            yield from streets.whole_answer(text)
        for start in starts:
            yield from streets.announced(text, start)
    if kinds := [kind for kind in _NUMBERS if kind in asked]:
        yield from _numbers(kinds, text)


def _name(text: str, start: int) -> Iterator[Span]:
    if is_unspaced(text, start):
        yield from names.mentioned(text, start)
        return
    if spelled := names.SPELLED_OUT.match(text, start):
        yield Span(*spelled.span(), names.PERSON)
        return
    end, words, _ = name_at(text, start, announced=True)
    if not words or not _CLAUSE_END.match(text, end) or words[0].folded in NEVER:
        return
    is_whole_answer = not text[:start].strip() and len(text) - end < 3
    if len(words) > 1:
        is_name = any(word.may_be_name and not word.everyday for word in words) or words[0].given
    else:
        is_name = words[0].may_be_name and (is_whole_answer or not words[0].everyday)
        is_name = is_name and (is_whole_answer or words[0].given)
    if is_name:
        yield Span(start, end, names.PERSON)


def _numbers(kinds: list[str], text: str) -> Iterator[Span]:
    done = 0
    for word in _WORD_START.finditer(text, 0, _FIRST_WORDS):
        if (start := word.start()) < done or _is_of_something_else(text, start):
            continue
        ends = [numbers.value_end(kind, text, start) for kind in kinds]
        if (done := max(ends)) > start:
            yield Span(start, done, kinds[ends.index(done)])


def _is_of_something_else(text: str, start: int) -> bool:
    return _OTHER_LABEL.search(text, max(0, start - 24), start) is not None
