"""The scanner's first half: discovering values that nobody has seen yet."""

import re
from collections.abc import (
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from copy import copy
from fnmatch import translate
from typing import TYPE_CHECKING

from msgspec.structs import asdict
from propcache.api import cached_property

from gateway.core.hits import (
    DETECTED,
    OWN_SECRET,
    Hit,
    is_secret,
    merged,
)
from gateway.core.interfaces import Reading, Setting
from gateway.core.shapes import Voice
from gateway.core.stand_ins import HIDDEN, ClassOfId, hint_text, tokens_in
from gateway.core.tree import Leaf
from gateway.core.values import Plaintext, Value
from gateway.finding import detectors, disguises, headed, meaning, ordinary, shortcuts, wrapped
from gateway.finding.fields import FieldFinder
from gateway.finding.ner import SlowReaders, deferring_to
from gateway.finding.overlaps import around, in_cells
from gateway.finding.requests import RequestReader, declared_class
from gateway.finding.sql import queries_in
from gateway.index import haystack
from gateway.policy.model import Mode, Policy
from gateway.text import encoded
from gateway.text.exact_json import Json
from gateway.text.literals import string_depth
from gateway.text.offsets import Span
from gateway.text.patterns import UserPattern
from gateway.text.views import View, decoded
from gateway.work import counts
from gateway.work.deadline import checkpoint
from gateway.work.once import loaded_once

if TYPE_CHECKING:
    from gateway.finding.people.reader import PeopleReader

BASE64, _WRAPPED, _FIELD_NAME, REGISTERED_WORD = (
    1 << (len(haystack.PREFILTERS) + n) for n in range(4)
)
"""Bits of `Reading.prefilter_bits`. One pass over a text serves the search for known values too."""
_FIRST_HEADED = REGISTERED_WORD.bit_length()
_LONGEST_PREFILTER = 8000


@loaded_once
def _people_reader() -> type["PeopleReader"]:
    """A request that gave way within this import would leave the next one half a module."""
    from gateway.finding.people.reader import PeopleReader

    return PeopleReader


class Discovery:
    """See `core.interfaces` for what each method promises."""

    meaning_of = staticmethod(meaning.meaning_of)
    with_quotes = staticmethod(meaning.with_quotes)
    is_ordinary = staticmethod(ordinary.is_ordinary)

    def __init__(self, policy: Policy, registered_prefilter: bytes) -> None:
        self.policy = policy
        classes = policy.classes
        self.ranks: Mapping[str, tuple[float, int, int]] = {**policy.ranks, OWN_SECRET: (3, 0, 0)}
        modes: dict[str, Mode] = {name: rule.mode for name, rule in classes.items()}
        self.modes: Mapping[str, Mode] = modes | {OWN_SECRET: "hidden"}
        # The nearest field counts, so one whose class lets all pass would open a declared object.
        self.fields = FieldFinder(
            {f: name for name, c in classes.items() if "*" not in c.allow for f in c.fields}
        )
        self.fixed_stand_ins = frozenset({HIDDEN, *(hint_text(policy, cls) for cls in classes)})
        self.revealed_classes = frozenset(name for name, c in classes.items() if c.reveal)
        self.names = SlowReaders(policy)
        # An empty prefilter matches every text. Hundreds of names would not fit in one automaton.
        field_prefilter = (
            self.fields.prefilter if len(self.fields.prefilter) < _LONGEST_PREFILTER else b""
        )
        prefilters: tuple[bytes | detectors.Gated, ...] = (
            *haystack.PREFILTERS,
            encoded.PREFILTER,
            wrapped.PREFILTER,
            field_prefilter,
            registered_prefilter,
            *headed.PREFILTERS,
        )
        enabled = [name for name in detectors.NAMES if name in classes]
        self._detectors = detectors.Detectors(enabled, prefilters)
        self._headed = headed.Headed(self._detectors)
        self._patterns = [UserPattern(name, c.pattern) for name, c in classes.items() if c.pattern]
        self._allowed = {
            name: re.compile("|".join(map(translate, c.allow)), re.IGNORECASE).match
            for name, c in classes.items()
            if c.allow
        }
        self._fixed = re.compile("|".join(map(re.escape, self.fixed_stand_ins)))

    def read(
        self, text: str, class_of: ClassOfId | None = None, *, names: bool = False, only: str = ""
    ) -> Reading:
        view = decoded(text)
        plain = view.text if view else text
        reading = Reading(text, plain, view=view)
        spans, reading.prefilter_bits = self._detectors.survey(plain, only)
        for pattern in self._patterns:
            spans += pattern.find(plain)
        if names and self.names and not plain.isdigit():
            spans += self.names.find(plain)
        hits = reading.detected
        for span in spans:
            checkpoint()
            start, end, cls = span
            if not (self._allowed and self.allows(cls, plain[start:end])):
                if view:
                    start, end = view.raw_span(start, end)
                is_certain = cls != "credential" or isinstance(span, detectors.Certain)
                hits.append(Hit(start, end, cls, DETECTED, certain=is_certain))
        if view:
            missed = self._undone_by_decoding(text, view, any(map(is_secret, hits)))
            hits += [Hit(*s, DETECTED, certain=isinstance(s, detectors.Certain)) for s in missed]
        if class_of or "[" in plain:
            self.note_tokens(reading, class_of)
        return reading

    def bits_if_plain(self, text: str) -> int | None:
        """The text's prefilter bits, if no line of it can have an escape, a secret or a far cue."""
        if decoded(text) or any(pattern.cls == "credential" for pattern in self._patterns):
            return None
        bits = self._detectors.bits_unless("credential", text)
        return None if bits is None or bits & (BASE64 | _WRAPPED) or bits >> _FIRST_HEADED else bits

    def note_tokens(
        self, reading: Reading, class_of: ClassOfId | None, near: Sequence[Hit] = ()
    ) -> None:
        """Find the tokens, and take all stand-ins out of what was detected."""
        text, view, tokens = reading.text, reading.view, []
        may_have_any = shortcuts.may_hold_tokens(reading.plain, class_of, () if view else near)
        for token in tokens_in(reading.plain, class_of) if may_have_any else ():
            if view:  # one that comes back escaped is still that token
                written = reading.plain[token.start : token.end]
                start, end = view.raw_span(token.start, token.end)
                if text.endswith(written, start, end):  # a backslash before it belongs to a path
                    start = end - len(written)
                token = token._replace(start=start, end=end)
            tokens.append(token)
        reading.tokens = tokens
        if reading.detected:
            reading.detected = self.outside_stand_ins(reading, reading.detected)

    def discover(
        self, source: Json, leaves: Sequence[Leaf], setting: Setting, class_of: ClassOfId
    ) -> list[tuple[Reading, list[Hit]]]:
        found = RequestReader(self, setting, class_of).read(source, leaves)
        counts.spend("found_values", sum([max(len(r.detected), len(hits)) for r, hits in found]))
        return found

    def expectation_of(self, leaves: Sequence[Leaf], *, is_call: bool) -> Hashable:
        return (queries_in(leaves) or None) if is_call else self.people.asked_in(leaves)

    def parts_of(self, values: list[Value]) -> list[Plaintext]:
        return self.people.parts_of(values) + disguises.words_behind(values)

    @cached_property
    def people(self) -> "PeopleReader":
        return _people_reader()(self.policy)

    def with_people(
        self, reading: Reading, declared: list[Hit], voice: Voice, expected: Iterable[Hashable]
    ) -> Reading:
        """Also the people in a text of a request, apart from its `declared` values."""
        hits = self.people.find(reading, declared, voice, expected)
        if not (hits := [h for h in hits if not self.allows(h.cls, reading.text[h.start : h.end])]):
            return reading
        found = copy(reading)
        found.detected = deferring_to(hits, reading.detected) + hits
        return found

    def replaced(self, text: str, hits: list[Hit]) -> list[Hit]:
        return self.merge(self.people.in_words(text, in_cells(text, hits))) if hits else hits

    def class_of_field(self, keys: tuple[str, ...]) -> str | None:
        return declared_class((self.fields,), keys)

    def may_have_fields(self, reading: Reading) -> bool:
        return bool(reading.prefilter_bits & _FIELD_NAME or reading.view)

    def with_far_cues(self, reading: Reading, key: str) -> Reading:
        """Also what only a heading, a key or a whole line shows, and what is under a wrapping.

        Not for replies: a stream keeps too little of what came before.
        """
        reading = self._with_cues(reading, key)
        if reading.prefilter_bits & _WRAPPED and (unwrapping := wrapped.unwrapped(reading.plain)):
            inner = self._with_cues(self.read(unwrapping.text), key)
            reading = wrapped.Wrapped(**asdict(reading), inner=inner, unwrapping=unwrapping)
            reading.add_inner_hits()
        return reading

    def _in_base64(self, reading: Reading) -> Iterator[Span]:
        """The stand-in is for the whole run, as it is written."""
        for start, end, content in wrapped.base64_texts(reading.plain):
            inside = self.merge(self._with_cues(self.read(content), "").detected)
            if reading.view:
                start, end = reading.view.raw_span(start, end)
            yield from (Span(start, end, cls) for cls in {hit.cls for hit in inside})

    def _with_cues(self, reading: Reading, key: str) -> Reading:
        text = reading.text
        spans = self._headed.under_key(key, text) if key and len(text) > 3 else []
        if headed_bits := reading.prefilter_bits >> _FIRST_HEADED:
            found = {hit.span for hit in reading.detected}
            spans += self._headed.find(text, reading.view, found, headed_bits)
        if reading.prefilter_bits & BASE64:
            spans += self._in_base64(reading)
        kept = reading.detected
        if key and kept:
            kept = [hit for hit in kept if not self._headed.rules_out(key, text, Span(*hit.span))]
        if not spans and len(kept) == len(reading.detected):
            return reading
        allows = self.allows
        hits = [
            Hit(*s, DETECTED, certain=False)
            for s in spans
            if not allows(s.cls, text[s.start : s.end])
        ]
        cued = copy(reading)
        cued.detected = kept + self.outside_stand_ins(reading, hits)
        return cued

    def allows(self, cls: str, text: str) -> bool:
        allowed = self._allowed.get(cls)
        return bool(allowed and allowed(text))

    def merge(self, hits: list[Hit]) -> list[Hit]:
        return merged(hits, self.ranks) if len(hits) > 1 else hits

    def outside_stand_ins(self, reading: Reading, hits: list[Hit]) -> list[Hit]:
        """The hits, less the stand-ins in them: replacing twice equals replacing once."""
        text = reading.text
        if not (reading.tokens or "[" in text):
            return hits
        kept = [(t.start, t.end) for t in reading.tokens if t.cls in self.ranks]
        if hits and "[" in text:
            kept += (fixed.span() for fixed in self._fixed.finditer(text))
        if not kept:
            return hits
        kept.sort()
        ends = [end for _, end in kept]
        return [piece for hit in hits for piece in around(hit, text, kept, ends)]

    def _undone_by_decoding(self, text: str, view: View, has_secret: bool) -> Iterator[Span]:
        """A secret or a pattern may hold what only looks like an escape, as `p%2Fw` does.

        And a colour code may be all that parts a value from the next word.
        """
        spans = self._detectors.find(text) if view.has_web_escapes or has_secret else []
        spans = [span for span in spans if span.cls == "credential" and _is_closed(text, span)]
        if ends := view.colours_inside_words():
            spans += [span for span in self._detectors.find(text) if span.end in ends]
        for pattern in self._patterns:
            spans += pattern.find(text)
        for span in spans:
            whole = view.raw_offset(view.offset_of(span.start)) == span.start
            if whole and not self.allows(span.cls, text[span.start : span.end]):
                yield span


def _is_closed(text: str, span: Span) -> bool:
    """Whether a backslash in the span is the value's own, and not a line's end in a string."""
    start, end, _ = span
    if "\\" not in text[start:end]:
        return True
    quote = text[start - 1 : start]
    is_quoted = quote in ('"', "'") and text.startswith(quote, end) and text[end - 1] != "\\"
    return is_quoted or (text[end : end + 1] in "\r\n" and not string_depth(text, start))
