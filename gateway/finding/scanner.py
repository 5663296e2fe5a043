"""The one scanner. Requests, replies, streams and tool calls are all read through it."""

import re
from collections.abc import (
    Callable,
    Collection,
    Container,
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
    KNOWN,
    OWN_SECRET,
    Hit,
    is_secret,
    merged,
)
from gateway.core.interfaces import Reading, Setting
from gateway.core.shapes import Voice
from gateway.core.stand_ins import ClassOfId, fixed_stand_ins, tokens_in
from gateway.core.tree import Leaf
from gateway.core.values import TO_SEARCH, Reach, Value, looks_common
from gateway.finding import detectors, headed, meaning, ordinary, shortcuts, wrapped
from gateway.finding.fields import FieldFinder
from gateway.finding.ner import SlowReaders, deferring_to
from gateway.finding.overlaps import around, unviewed
from gateway.finding.requests import RequestReader, declared_class
from gateway.finding.sql import queries_in
from gateway.index import haystack
from gateway.index.haystack import Haystack, fold
from gateway.index.known import KnownValues, openings_of
from gateway.index.summary import Summary
from gateway.policy.model import Mode, Policy
from gateway.text import encoded
from gateway.text.automata import any_of
from gateway.text.encoded import encoded_runs
from gateway.text.exact_json import Json, utf8
from gateway.text.literals import string_depth
from gateway.text.patterns import UserPattern
from gateway.text.spans import Span
from gateway.text.views import View, decoded, single_spaced
from gateway.work import counts
from gateway.work.deadline import checkpoint
from gateway.work.once import loaded_once

if TYPE_CHECKING:
    from gateway.finding.people.reader import PeopleReader

CONTEXT = detectors.CONTEXT
_BASE64, _HEADING, _WRAPPED, _FIELD_NAME, _REGISTERED = (
    1 << (len(haystack.PREFILTERS) + n) for n in range(5)
)
_MAY_BE_REGISTERED = _REGISTERED | haystack.ANY_NUMBER | haystack.DOTS
_BITS_OF_INDEX = (*(1 << n for n in range(len(haystack.PREFILTERS))), _REGISTERED)
_LONGEST_PREFILTER = 8000
_SHORTEST_JOINED = 5
"""A shorter value is an echo only where it is a whole word."""
_AFTER_ESCAPE_MARK = re.compile(r"(?s)[\\%&]([A-Za-z0-9][^\W_]*+)(?=(.?))").finditer
_RUN = "".join(map(chr, range(0x21, 0x7F))) + "\x1b"  # which opens a terminal's colour code
_DIGIT_TAIL = re.compile(r"[+(]*[0-9]")
_NUMBER_CHARACTERS = "0123456789 ()./-+"


Applies = Callable[[Value], bool]
"""Whether a known value is live, and within its reach, here."""


@loaded_once
def _people_reader() -> type["PeopleReader"]:
    """A request that gave way within this import would leave the next one half a module."""
    from gateway.finding.people.reader import PeopleReader

    return PeopleReader


class Scanner:
    """See `core.interfaces` for what each method promises."""

    meaning_of = staticmethod(meaning.meaning_of)
    with_quotes = staticmethod(meaning.with_quotes)
    is_ordinary = staticmethod(ordinary.is_ordinary)

    def __init__(self, policy: Policy, own_secrets: Iterable[str] = ()) -> None:
        self.policy = policy
        classes = policy.classes
        self.ranks: Mapping[str, tuple[float, int, int]] = {**policy.ranks, OWN_SECRET: (3, 0, 0)}
        modes: dict[str, Mode] = {name: rule.mode for name, rule in classes.items()}
        self.modes: Mapping[str, Mode] = modes | {OWN_SECRET: "hidden"}
        # The nearest field counts, so one whose class lets all pass would open a declared object.
        self.fields = FieldFinder(
            {f: name for name, c in classes.items() if "*" not in c.allow for f in c.fields}
        )
        self.fixed_stand_ins = fixed_stand_ins(policy)
        self.revealed_classes = frozenset(name for name, c in classes.items() if c.reveal)
        self._registered = list(_registered(policy, own_secrets))
        self.registered = KnownValues(self._registered)
        self.names = SlowReaders(policy)
        # An empty prefilter matches every text. Hundreds of names would not fit in one automaton.
        field_prefilter = (
            self.fields.prefilter if len(self.fields.prefilter) < _LONGEST_PREFILTER else b""
        )
        prefilters = (
            *haystack.PREFILTERS,
            encoded.PREFILTER,
            headed.PREFILTER,
            wrapped.PREFILTER,
            field_prefilter,
            self.registered.prefilter(),
        )
        enabled = [name for name in detectors.NAMES if name in classes]
        self._detectors = detectors.Detectors(enabled, prefilters)
        self._for_index = any_of([*haystack.PREFILTERS, self.registered.prefilter()])
        in_words = [name for name in detectors.IN_WORDS if name in classes]
        self._word_detectors = detectors.Detectors(
            in_words, (encoded.PREFILTER, haystack.DOTS_PREFILTER)
        )
        self._headed = headed.Headed(self._detectors)
        self._patterns = [UserPattern(name, c.pattern) for name, c in classes.items() if c.pattern]
        self._allowed = {
            name: re.compile("|".join(map(translate, c.allow)), re.IGNORECASE).match
            for name, c in classes.items()
            if c.allow
        }
        self._fixed = re.compile("|".join(map(re.escape, self.fixed_stand_ins)))

    def read(self, text: str, class_of: ClassOfId | None = None, *, names: bool = False) -> Reading:
        view = decoded(text)
        plain = view.text if view else text
        reading = Reading(text, plain, view=view)
        spans, reading.prefilter_bits = self._detectors.survey(plain)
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

    def note_tokens(self, reading: Reading, class_of: ClassOfId | None) -> None:
        """Find the tokens, and take all stand-ins out of what was detected."""
        text, view, tokens = reading.text, reading.view, []
        may_have_any = shortcuts.may_hold_tokens(reading.plain, class_of)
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
        found = RequestReader(self, setting, class_of).read(source, leaves) if leaves else []
        counts.spend("found_values", sum([max(len(r.detected), len(hits)) for r, hits in found]))
        return found

    def expectation_of(self, leaves: Sequence[Leaf], *, is_call: bool) -> Hashable:
        return (queries_in(leaves) or None) if is_call else self.people.asked_in(leaves)

    def parts_of(self, cls: str, text: str) -> Sequence[str]:
        return self.people.parts_of(cls, text)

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
        return self.merge(self.people.in_words(text, hits)) if hits else hits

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
        if reading.prefilter_bits & _HEADING:
            spans += self._headed.find(text, reading.view)
        if reading.prefilter_bits & _BASE64:
            spans += self._in_base64(reading)
        kept = reading.detected
        if key and kept:
            kept = [hit for hit in kept if not self._headed.rules_out(key, text, Span(*hit[:3]))]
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

    def known(
        self,
        reading: Reading,
        index: KnownValues,
        applies: Applies,
        but: Collection[tuple[int, int, str]] = (),
    ) -> list[Hit]:
        """Where registered values and the session's stand, in any spelling, `but` those spans."""
        hits = self._known(reading, index, applies, but)
        if isinstance(reading, wrapped.Wrapped):
            inner = reading.outward(self._known(reading.inner, index, applies, ()))
            hits = [hit for hit in inner if hit.field and hit[:3] not in but] + hits
        return hits

    def _known(
        self,
        reading: Reading,
        index: KnownValues,
        applies: Applies,
        but: Collection[tuple[int, int, str]],
    ) -> list[Hit]:
        checkpoint()
        text, view, prefilter_bits = reading.text, reading.view, reading.prefilter_bits
        if not (
            view
            or prefilter_bits & (_BASE64 | _MAY_BE_REGISTERED)
            or index.may_be_in(text, prefilter_bits)
        ):
            return []
        plain = view.text if view else text
        unsettled = plain if index.has_quotes else shortcuts.without_quoted_fields(reading, but)
        hits = self._look_up(plain, prefilter_bits, index, applies, () if view else but, unsettled)
        for start, end, content in encoded_runs(plain) if prefilter_bits & _BASE64 else ():
            inside = self._look_up(content, self._prefilter_bits_of(content), index, applies)
            hits += (hit._replace(start=start, end=end) for hit in inside)
        if view:
            hits = unviewed(view, hits)
            if view.moves_a_boundary or self._escape_may_start_value(text, index):
                hits += self._look_up(text, self._prefilter_bits_of(text), index, applies)
        if hits and "[" in plain:
            hits = self.outside_stand_ins(reading, hits)
        hits = [hit for hit in hits if hit[:3] not in but] if hits and but else hits
        counts.spend("found_values", len(hits))
        return hits

    def echoes(self, reading: Reading, values: Sequence[Value]) -> list[Hit]:
        given = [value for value in values if value.text(TO_SEARCH) not in ("true", "false")]
        short = KnownValues(  # the others are searched for everywhere
            v for v in given if v.reach is not Reach.SESSION or self.is_ordinary(v.text(TO_SEARCH))
        )
        hits = self.known(reading, short, given.__contains__) if short.version else []
        folded, joined = fold(reading.plain), []
        for value in given:
            key = fold(text := value.text(TO_SEARCH).strip())
            if len(key) >= _SHORTEST_JOINED and key in folded and not self.is_ordinary(text):
                places = re.finditer(re.escape(key), folded)
                joined += [Hit(*place.span(), value.cls, KNOWN, value) for place in places]
        joined = unviewed(reading.view, joined) if reading.view else joined
        return hits + self.outside_stand_ins(reading, joined)

    @property
    def registered_values(self) -> list[Value]:
        return [v for v in self._registered if not self.allows(v.cls, v.text(TO_SEARCH))]

    def twins_of(self, text: str, index: KnownValues) -> tuple[Value, ...]:
        return index.same_as(text) + self.registered.same_as(text)

    def summary_of(self, readings: Iterable[Reading]) -> Summary:
        forms = []
        for reading in readings:
            forms += [reading.text, reading.plain] if reading.view else [reading.text]
            if isinstance(reading, wrapped.Wrapped):
                forms.append(reading.inner.plain)
            if reading.prefilter_bits & _BASE64:
                forms += [run[2] for run in encoded_runs(reading.plain)]
        return Summary(forms)

    def is_quiet(self, before: str, piece: str, index: KnownValues) -> bool:
        """A quick yes for most of a stream: no value is in the piece, and none can start in it."""
        text = before + piece
        if self._patterns or not detectors.NEVER_OPEN.fullmatch(piece) or decoded(text):
            return False
        if any(self._word_detectors.survey(before[-CONTEXT:] + piece)):
            return False
        openings = openings_of(fold(piece))
        return not (index.may_start_in(openings) or self.registered.may_start_in(openings))

    def merge(self, hits: list[Hit]) -> list[Hit]:
        return merged(hits, self.ranks) if len(hits) > 1 else hits

    def outside_stand_ins(self, reading: Reading, hits: list[Hit]) -> list[Hit]:
        """The hits, less the stand-ins in them: replacing twice equals replacing once."""
        text = reading.text
        kept = [(t.start, t.end) for t in reading.tokens if t.cls in self.ranks]
        if "[" in text:
            kept += (fixed.span() for fixed in self._fixed.finditer(text))
        if not kept:
            return hits
        kept.sort()
        ends = [end for _, end in kept]
        return [piece for hit in hits for piece in around(hit, text, kept, ends)]

    def open_from(self, text: str, floor: int, index: KnownValues) -> int:
        """How much of a growing text is settled, given that `text[:floor]` was.

        The text must end at a `settled_length`, so that no escape is cut in two.
        """
        view = decoded(text)
        cut = self.known_open_from(text, floor, index)
        if view is None:
            return max(floor, min(cut, self._detected_open_from(text)))
        plain = view.text[: settled_length(view.text)]
        plain_cut = min(
            self._detected_open_from(plain),
            self.known_open_from(plain, view.offset_of(floor), index),
        )
        return max(floor, min(cut, view.raw_offset(plain_cut)))

    def _detected_open_from(self, text: str) -> int:
        cut = self._detectors.open_from(text)
        for pattern in self._patterns:
            cut = min(cut, pattern.open_from(text))
        return cut

    def known_open_from(self, text: str, floor: int, index: KnownValues) -> int:
        folded = fold(text)
        cut = min(self.registered.open_from(folded, floor), index.open_from(folded, floor))
        digits = _DIGIT_TAIL.search(text, len(text.rstrip(_NUMBER_CHARACTERS)))
        if text.endswith("\n"):
            cut = min(cut, encoded.wrapped_from(text))
        return min(cut, digits.start()) if digits else cut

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

    def _look_up(
        self,
        text: str,
        prefilter_bits: int,
        index: KnownValues,
        applies: Applies,
        but: Container[tuple[int, int, str]] = (),
        unsettled: str = "",
    ) -> list[Hit]:
        """The index's values are looked for in `unsettled`, if that is given."""
        hits: list[Hit] = []
        if not (index.version or prefilter_bits & _MAY_BE_REGISTERED):
            return hits
        hay = Haystack(text, prefilter_bits)
        rest = Haystack(unsettled, prefilter_bits) if unsettled and unsettled != text else hay
        matches = index.find(rest)
        if prefilter_bits & _REGISTERED:
            matches += self.registered.find(hay)
        elif prefilter_bits & _MAY_BE_REGISTERED and self.registered.version:
            matches += self.registered.find_respelled(hay)
        for start, end, values in matches:
            checkpoint()
            for value in values:
                is_wanted = (start, end, value.cls) not in but
                if is_wanted and self._counts(value, text, start, end) and applies(value):
                    hits.append(Hit(start, end, value.cls, KNOWN, value))
        is_spread = hay.needs_single_spacing or rest.needs_single_spacing
        if is_spread and (view := single_spaced(text)):
            hits += unviewed(
                view, self._look_up(view.text, prefilter_bits & _REGISTERED, index, applies)
            )
        return hits

    def _escape_may_start_value(self, text: str, index: KnownValues) -> bool:
        """As in `dir\\name`, where what was taken for an escape is the start of a word."""
        distinct = {found.groups() for found in _AFTER_ESCAPE_MARK(text)}
        openings = {(fold(word), fold(after)) for word, after in distinct}
        if any(word.isdigit() and len(word) > 2 for word, _ in openings):
            return True
        return index.may_start_in(openings) or self.registered.may_start_in(openings)

    def _prefilter_bits_of(self, text: str) -> int:
        """Only those that the search for known values needs."""
        return sum(_BITS_OF_INDEX[number] for number in self._for_index(utf8(text)))

    def _counts(self, value: Value, text: str, start: int, end: int) -> bool:
        known = value.text(TO_SEARCH)
        if value.cls not in self.ranks or (self._allowed and self.allows(value.cls, known)):
            return False  # the policy has changed since the value was learned
        if not looks_common(known) or known.lower() == known:
            return True
        if value.reach is Reach.REGISTERED or "person" not in self.ranks:
            return not text[start:end].islower()
        return self.people.is_meant(known, text, start, end)


def settled_length(text: str) -> int:
    """The length without a last run of ASCII, which may yet become an address, key or token."""
    return len(text.rstrip(_RUN))


def _is_closed(text: str, span: Span) -> bool:
    """Whether a backslash in the span is the value's own, and not a line's end in a string."""
    start, end, _ = span
    if "\\" not in text[start:end]:
        return True
    quote = text[start - 1 : start]
    is_quoted = quote in ('"', "'") and text.startswith(quote, end) and text[end - 1] != "\\"
    return is_quoted or (text[end : end + 1] in "\r\n" and not string_depth(text, start))


def _registered(policy: Policy, own_secrets: Iterable[str]) -> Iterator[Value]:
    for name, rule in policy.classes.items():
        yield from (Value(name, text, Reach.REGISTERED) for text in rule.values)
    held_keys = (policy.upstream_key, *(upstream.key for upstream in policy.upstreams))
    for secret in (*own_secrets, *held_keys, *(client.key for client in policy.clients.values())):
        if secret and not looks_common(secret):  # a local server's key may be just `ollama`
            yield Value(OWN_SECRET, secret, Reach.REGISTERED)
