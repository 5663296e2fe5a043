"""The one scanner, for requests, replies, streams and calls: discovery, and the search for
values that are known."""

import re
from collections.abc import (
    Callable,
    Collection,
    Container,
    Iterable,
    Iterator,
)
from functools import lru_cache

from msgspec.structs import replace

from gateway.core.hits import (
    FIELD,
    KNOWN,
    OWN_SECRET,
    Hit,
)
from gateway.core.interfaces import Reading
from gateway.core.values import TO_SEARCH, Reach, Value, looks_common
from gateway.finding import detectors, disguises, shortcuts, wrapped
from gateway.finding.discovery import BASE64, REGISTERED_WORD, Discovery
from gateway.finding.echoes import EchoSearch
from gateway.finding.overlaps import outside, unviewed
from gateway.index import haystack
from gateway.index.haystack import Haystack, fold
from gateway.index.known import KnownValues, Match, openings_of
from gateway.index.spellings import keys_of_all
from gateway.index.summary import Summary
from gateway.policy.model import Policy
from gateway.text import encoded
from gateway.text.automata import any_of
from gateway.text.encoded import encoded_runs
from gateway.text.exact_json import utf8
from gateway.text.views import View, decoded, single_spaced
from gateway.work import counts
from gateway.work.deadline import checkpoint

CONTEXT = detectors.CONTEXT
_MAY_BE_REGISTERED = REGISTERED_WORD | haystack.ANY_NUMBER | haystack.DOTS
_BITS_OF_INDEX = (*(1 << n for n in range(len(haystack.PREFILTERS))), REGISTERED_WORD)
_NO_VALUES = KnownValues()
# One pattern for each mark, since `re` skips to a single character ten times as fast.
_AFTER_ESCAPE_MARKS = [re.compile(rf"(?s)\{mark}([A-Za-z0-9][^\W_]*+)(?=(.?))") for mark in "\\%&"]
_RUN = "".join(map(chr, range(0x21, 0x7F))) + "\x1b"  # which opens a terminal's colour code
_DIGIT_TAIL = re.compile(r"[+(]*[0-9]")
_NUMBER_CHARACTERS = "0123456789 ()./-+"


Spans = Container[tuple[int, int, str]]
Applies = Callable[[Value], bool]
"""Whether a known value is live, and within its reach, here."""


class Scanner(Discovery):
    """See `core.interfaces` for what each method promises."""

    def __init__(self, policy: Policy, own_secrets: Iterable[str] = ()) -> None:
        self._registered = list(_registered(policy, own_secrets))
        self.registered = KnownValues(self._registered)
        super().__init__(policy, self.registered.prefilter())
        self._for_index = any_of([*haystack.PREFILTERS, self.registered.prefilter()])
        self._rivals_of = lru_cache(256)(self._rivals_among)
        in_words = [name for name in detectors.IN_WORDS if name in policy.classes]
        self._word_detectors = detectors.Detectors(
            in_words, (encoded.PREFILTER, haystack.DOTS_PREFILTER)
        )

    def known(
        self, reading: Reading, index: KnownValues, applies: Applies, learned: Collection[Hit] = ()
    ) -> list[Hit]:
        if len(learned) == 1 and self._is_all_of(reading, next(iter(learned)), index):
            index = _NO_VALUES
        hits = self._known(reading, index, applies, learned)
        if isinstance(reading, wrapped.Wrapped):
            inner = reading.outward(self._known(reading.inner, index, applies, ()))
            hits = [hit for hit in inner if hit.field] + hits
        if hits:
            hits = outside(hits, learned, self._takes_over) if learned else hits
            counts.spend("found_values", len(hits))
            hits = disguises.without_mere_words(hits, reading.text)
        return hits

    def _takes_over(self, inner: str, outer: str) -> bool:
        """Whether a known value gives its class to a detected one that it lies in.

        Not if it is ahead only in the order of the classes: a name leaves a street a street.
        """
        if (rank := self.ranks.get(inner)) is None or rank <= self.ranks[outer]:
            return False
        would_show = outer in self.revealed_classes and inner not in self.revealed_classes
        return would_show or rank[:-1] > self.ranks[outer][:-1]

    def _is_all_of(self, reading: Reading, hit: Hit, index: KnownValues) -> bool:
        """Whether the text is this one learned value, whatever the index has within it."""
        if hit.end - hit.start != len(reading.text):
            return False
        has_other_forms = reading.view or reading.prefilter_bits & BASE64
        return hit.origin is FIELD or not (
            has_other_forms or self._may_change(hit.cls, reading.text, index)
        )

    def _may_change(self, cls: str, value: str, index: KnownValues) -> bool:
        rivals = self._rivals_of(cls, index.marks.classes)
        return bool(rivals) and index.may_be_within(value, rivals)

    def _rivals_among(self, cls: str, classes: frozenset[str]) -> frozenset[str]:
        return frozenset(other for other in classes if self._takes_over(other, cls))

    def _known(
        self, reading: Reading, index: KnownValues, applies: Applies, learned: Collection[Hit]
    ) -> list[Hit]:
        text, view, prefilter_bits = reading.text, reading.view, reading.prefilter_bits
        if not (
            view
            or prefilter_bits & (BASE64 | _MAY_BE_REGISTERED)
            or index.may_be_in(text, prefilter_bits)
        ):
            return []
        checkpoint()
        plain = view.text if view else text

        def look_up(text: str, view: View | None, bits: int) -> list[Hit]:
            rest = shortcuts.without_learned(text, view, learned, index, self._may_change)
            if rest is None:
                own = () if view else {hit.span for hit in learned}
                return self._look_up(text, bits, index, applies, own)
            found = self._look_up(rest.text, bits & ~REGISTERED_WORD, index, applies)
            return [*rest.in_whole(found), *self._look_up(text, bits, _NO_VALUES, applies)]

        hits = look_up(plain, view, prefilter_bits)
        for start, end, content in encoded_runs(plain) if prefilter_bits & BASE64 else ():
            inside = self._look_up(content, self._prefilter_bits_of(content), index, applies)
            hits += (replace(hit, start=start, end=end) for hit in inside)
        if view:
            if inner := view.beneath():
                bits = self._prefilter_bits_of(inner.text)
                hits += unviewed(inner, self._look_up(inner.text, bits, index, applies))
            hits = unviewed(view, hits)
            if view.moves_a_boundary or self._escape_may_start_value(text, index):
                for raw in dict.fromkeys((text, view.raw_apart())):
                    hits += look_up(raw, None, self._prefilter_bits_of(raw))
        return self.outside_stand_ins(reading, hits) if hits and "[" in plain else hits

    def echo_search(self, values: Iterable[Value]) -> EchoSearch:
        return EchoSearch(self, values)

    @property
    def registered_values(self) -> list[Value]:
        return [v for v in self._registered if not self.allows(v.cls, v.text(TO_SEARCH))]

    def twins_of(self, texts: list[str], index: KnownValues) -> list[tuple[Value, ...]]:
        twins: list[tuple[Value, ...]] = [()] * len(texts)
        keys, numbers = keys_of_all(texts)
        for each in (index, self.registered):
            for number, values in each.filed_under(keys, numbers).items():
                twins[number] += values
        return twins

    def summary_of(self, readings: Iterable[Reading]) -> Summary:
        forms = []
        for reading in readings:
            forms += [reading.text, reading.plain] if reading.view else [reading.text]
            if reading.view and (inner := reading.view.beneath()):
                forms.append(inner.text)
            if isinstance(reading, wrapped.Wrapped):
                forms.append(reading.inner.plain)
            if reading.prefilter_bits & BASE64:
                forms += [run[2] for run in encoded_runs(reading.plain)]
        return Summary(forms)

    def is_quiet(self, before: str, piece: str, index: KnownValues) -> bool:
        """A quick yes for most of a stream: no value is in the piece, and none can start in it."""
        if self._patterns or not detectors.NEVER_OPEN.fullmatch(piece):
            return False
        contexts = [before]
        if view := decoded(before + piece):
            if not (before[-1:].isspace() and view.text.endswith(before[-1] + piece)):
                return False  # an escape is in the piece, or may reach into it
            contexts.append(view.text.removesuffix(piece))
        for context in contexts:
            if any(self._word_detectors.survey(context[-CONTEXT:] + piece)):
                return False
        openings = openings_of(fold(piece))
        return not (index.may_start_in(openings) or self.registered.may_start_in(openings))

    def open_from(self, text: str, floor: int, index: KnownValues) -> int:
        """How much of a growing text is settled, given that `text[:floor]` was.

        The text must end at a `settled_length`, so that no escape is cut in two.
        """
        view = decoded(text)
        cut = self.known_open_from(text, floor, index)
        if view is None:
            return max(floor, min(cut, self._detected_open_from(text)))
        plain, plain_floor = _settled(view), view.offset_of(floor)
        plain_cut = min(
            self._detected_open_from(plain), self.known_open_from(plain, plain_floor, index)
        )
        if inner := view.beneath():
            inner_cut = self.known_open_from(_settled(inner), inner.offset_of(plain_floor), index)
            plain_cut = min(plain_cut, inner.raw_offset(inner_cut))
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

    def _look_up(
        self, text: str, prefilter_bits: int, index: KnownValues, applies: Applies, but: Spans = ()
    ) -> list[Hit]:
        registered = self.registered
        if not (index.version or (registered.version and prefilter_bits & _MAY_BE_REGISTERED)):
            return []
        hay = Haystack(text, prefilter_bits)
        matches = index.find(hay)
        if prefilter_bits & REGISTERED_WORD:
            matches += registered.find(hay)
        elif prefilter_bits & _MAY_BE_REGISTERED and registered.version:
            matches += registered.find_respelled(hay)
        hits = self._hits(matches, text, applies, but) if matches else []
        if hay.needs_single_spacing and (view := single_spaced(text)):
            single = Haystack(view.text, 0, for_phrases=True)
            matches = index.find(single) + registered.find(single)
            hits += unviewed(view, self._hits(matches, view.text, applies))
        return hits

    def _hits(
        self, matches: list[Match], text: str, applies: Applies, but: Spans = ()
    ) -> list[Hit]:
        hits = []
        for start, end, values in matches:
            checkpoint()
            for value in values:
                is_wanted = (start, end, value.cls) not in but
                if is_wanted and self._counts(value, text, start, end) and applies(value):
                    hits.append(Hit(start, end, value.cls, KNOWN, value))
        return hits

    def _escape_may_start_value(self, text: str, index: KnownValues) -> bool:
        """As in `dir\\name`, where what was taken for an escape is the start of a word."""
        distinct = {m.groups() for after in _AFTER_ESCAPE_MARKS for m in after.finditer(text)}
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


def _settled(view: View) -> str:
    return view.text[: settled_length(view.text)]


def _registered(policy: Policy, own_secrets: Iterable[str]) -> Iterator[Value]:
    for name, rule in policy.classes.items():
        yield from (Value(name, text, Reach.REGISTERED) for text in rule.values)
    held_keys = (policy.upstream_key, *(upstream.key for upstream in policy.upstreams))
    for secret in (*own_secrets, *held_keys, *(client.key for client in policy.clients.values())):
        if secret and not looks_common(secret):  # a local server's key may be just `ollama`
            yield Value(OWN_SECRET, secret, Reach.REGISTERED)
