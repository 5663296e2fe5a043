"""Runs the rules that one pass shows to be worth it, and settles what they found."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from gateway.finding.fields import FieldValue
from gateway.finding.people import answers, keyed, names, numbers, streets
from gateway.finding.people.answers import Asked
from gateway.finding.people.rule import Block, blocks
from gateway.text.automata import Extent, any_of
from gateway.text.offsets import Span
from gateway.text.views import View
from gateway.work import counts

_CLASS_BY_KIND = {
    "name": "person",
    "role": "person",
    "street": "address",
    "postcode": "address",
    "account": "bank_account",
    "id_ending": "identity_number",
}
_IS_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{4000,}").fullmatch
"""No label, cue or name can stand in such a block, and it is the slowest kind to search."""
_MY_OWN = re.compile(r"(?i)\b(?:my|his|her|our) [\w ]{1,30}\Z")


class Found(NamedTuple):
    start: int
    end: int
    cls: str
    field: FieldValue | None = None
    """How it is spelled, if it stands under a key."""


class People:
    """Finds the values of some classes. Safe to share between threads."""

    def __init__(self, classes: Collection[str]) -> None:
        kinds = [kind for kind in keyed.KINDS if _CLASS_BY_KIND.get(kind, kind) in classes]
        self._kinds = frozenset(kinds)
        self._keyed = keyed.Keyed(kinds)
        rules = (*names.RULES, *streets.RULES, *numbers.RULES)
        self._rules = [rule for rule in rules if _CLASS_BY_KIND.get(rule.cls, rule.cls) in classes]
        prefilters = [*(rule.pattern for rule in self._rules), self._keyed.prefilter]
        self._fired_by = any_of([prefilter.encode() for prefilter in prefilters])

    def find(
        self,
        text: str,
        view: View | None = None,
        *,
        by_form: bool = True,
        asked: Asked = frozenset(),
        taken: Sequence[Extent] = (),
    ) -> list[Found]:
        """The values in a text, in order, but for those that are `taken`.

        Without `by_form`, a name needs a label or a cue.
        """
        if taken and not view:
            text = _blanked(text, taken)
        plain = view.text if view else text
        surveyed = self._survey(plain)
        found: list[Found] = []
        if any(len(self._rules) in fired for _, fired in surveyed):
            found += (part for value in self._keyed.find(text) for part in _parts(value, text))
            if found and not view:  # In records, this spares the other rules nearly all their work.
                surveyed = self._survey(plain := _blanked(text, [v[:2] for v in found]))
        spans: list[Span] = []
        for block, fired in surveyed:
            for rule in (self._rules[index] for index in fired if index < len(self._rules)):
                if by_form or not rule.by_form:
                    spans += rule.find(plain, block)
            counts.check("found_values", len(spans))
        if asked := asked and asked & self._kinds:
            spans += answers.answered(asked, plain)
        if spans and "birth_date" in self._kinds:
            ends = [span.end for span in spans if span.cls == names.PERSON]
            spans += (date for end in ends for date in numbers.date_after_name(plain, end))
        if view:
            spans = [Span(*view.raw_span(start, end), cls) for start, end, cls in spans]
        found += (Found(*span) for span in spans)
        return _settled(found, text, "postcode" in asked) if found else found

    def _survey(self, text: str) -> list[tuple[Block, list[int]]]:
        return [
            (block, self._fired_by(block.data))
            for block in blocks(text)
            if not _IS_BASE64(block.data)
        ]


def _parts(value: FieldValue, text: str) -> list[Found]:
    start, end, cls, meant = value.start, value.end, value.cls, value.value
    is_whole_address = cls == "address" and ("," in meant or "\n" in meant)
    if is_whole_address and text[start:end] == meant:
        return [Found(start + first, start + last, cls) for first, last in streets.parts_in(meant)]
    return [Found(start, end, cls, value)]


def _blanked(text: str, extents: Iterable[Extent]) -> str:
    pieces, done = list[str](), 0
    for start, end in sorted(extents):
        if end > done:
            pieces.append(text[done:start].ljust(end - done, keyed.BLANK))
            done = end
    return "".join(pieces) + text[done:]


def _settled(found: list[Found], text: str, postcode_was_asked: bool) -> list[Found]:
    # A postcode alone is where the weather is wanted for. Beside a person it is where they live.
    if not postcode_was_asked and all(value.cls == "postcode" for value in found):
        found = [v for v in found if _MY_OWN.search(text, max(0, v.start - 34), v.start)]
    if not any(value.cls == "bank_account" for value in found):  # any service has accounts
        found = [value for value in found if value.cls != "account"]
    found = [
        value._replace(cls=_CLASS_BY_KIND[value.cls]) if value.cls in _CLASS_BY_KIND else value
        for value in found
    ]
    found.sort(key=lambda value: (value.start, -value.end, value.field is None))
    places = [value for value in found if value.cls == "address"]
    if places:  # Streets and towns are named after people.
        found = [v for v in found if v.cls != "person" or v.field or not _overlaps(v, places)]
    return list(_outermost(found))


def _overlaps(value: Found, others: list[Found]) -> bool:
    index = bisect_right(others, value.end - 1, key=lambda other: other.start)
    return index > 0 and others[index - 1].end > value.start


def _outermost(ordered: Iterable[Found]) -> Iterator[Found]:
    end = 0
    for value in ordered:
        if value.end > end:
            end = value.end
            yield value
