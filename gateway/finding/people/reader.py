"""What the scanner asks about people, in its own terms: readings, hits and voices."""

import re
from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace

from gateway.core.hits import DETECTED, FIELD, Hit
from gateway.core.interfaces import Reading
from gateway.core.shapes import Voice
from gateway.core.tree import Leaf
from gateway.core.values import REGISTERED, TO_SEARCH, Plaintext, Value
from gateway.finding.people import answers, parts, streets
from gateway.finding.people.finder import People
from gateway.finding.wrapped import Wrapped
from gateway.policy.model import PEOPLE, Policy
from gateway.work.once import loaded_once

_MADE_UP_FREELY = frozenset(("person", "address", "birth_date"))
"""In the model's own words, these are a story's or an example's."""
_HAVE_NO_PARTS = frozenset(("address", "place", "credential", "email"))
_PART_OF_NAME = re.compile("(?i)first|last|middle|given|family|surname")
_SHORTEST = 2
_finder_of = loaded_once(People)


class PeopleReader:
    def __init__(self, policy: Policy) -> None:
        self._classes = frozenset(name for name in (*PEOPLE, "card") if name in policy.classes)
        person = policy.classes.get("person")
        # Where a policy finds whole names, each has one token, and its bindings expect that.
        self._splits_names = bool(
            person
            and person.mode == "token"
            and not (person.values or person.pattern or person.entities)
            and all(map(_PART_OF_NAME.search, person.fields))
        )
        self._has_emails = "email" in policy.classes

    def find(
        self, reading: Reading, declared: list[Hit], voice: Voice, expected: Iterable[Hashable]
    ) -> list[Hit]:
        classes = self._classes - _MADE_UP_FREELY if voice == "model" else self._classes
        if voice in ("schema", "structure") or len(reading.text) < _SHORTEST or not classes:
            return []
        asked = next((each for each in expected if isinstance(each, frozenset)), frozenset())
        text = reading.text
        found = _finder_of(classes).find(
            text,
            reading.view,
            by_form=voice != "instructions",
            asked=asked if voice == "user" else frozenset(),
            taken=[(hit.start, hit.end) for hit in declared],
        )
        hits = [
            Hit(start, end, cls, DETECTED, field=field, spreads=not _is_town(cls, text[start:end]))
            for start, end, cls, field in found
        ]
        if isinstance(reading, Wrapped):
            taken = {(hit.start, hit.end) for hit in (*declared, *hits)}
            inner = reading.outward(self.find(reading.inner, [], voice, expected))
            hits += (hit for hit in inner if (hit.start, hit.end) not in taken)
        return hits

    def asked_in(self, said: Sequence[Leaf]) -> Hashable:
        text = "\n".join(leaf.value for leaf in said if isinstance(leaf.value, str))
        return answers.asked_in(text) or None

    def parts_of(self, values: Iterable[Value]) -> list[Plaintext]:
        if "person" not in self._classes:
            return []
        named = [(v.cls, v.text(TO_SEARCH)) for v in values if v.cls not in _HAVE_NO_PARTS]
        return [
            Plaintext(cls, part)
            for cls, text in named
            if (" " in text or not text.isascii() or cls == "person") and not text[:1].isdigit()
            for part in parts.parts_of(text, is_name=cls == "person")
        ]

    def in_words(self, text: str, hits: list[Hit]) -> list[Hit]:
        """A name as one hit for each word, so that a model can fill in a `first_name`."""
        if not self._splits_names:
            return hits
        split = [hit for hit in hits if hit.cls != "person"]
        for hit in hits if len(split) < len(hits) else ():
            if hit.cls == "person":
                split += _words_of(hit, text[hit.start : hit.end])
        return split

    def is_meant(self, word: str, text: str, start: int, end: int) -> bool:
        """Whether a known value of one word is what a stretch of text means by that word."""
        if self._has_emails and parts.is_in_email(text, end):
            return False  # or a declared name would give the whole address its class
        return parts.is_meant(word, text, start, end)


def _is_town(cls: str, value: str) -> bool:
    """It is hidden as part of an address, and is no secret elsewhere."""
    return cls == "address" and streets.is_place(value)


def _words_of(hit: Hit, written: str) -> list[Hit]:
    is_whole = hit.origin is FIELD or (hit.known and hit.known.reach is REGISTERED)
    is_encoded = hit.field and hit.field.value != written and "\\" not in written
    if is_whole or is_encoded or len(written.split()) < 2:
        return [hit]
    return [
        replace(hit, start=hit.start + start, end=hit.start + end, field=None)
        for start, end in parts.pieces(written)
    ]
