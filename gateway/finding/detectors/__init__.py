"""The built-in detectors: values that are recognised by their form, undeclared."""

import re
from collections.abc import Iterable

from propcache.api import cached_property

from gateway.finding.detectors import (
    accounts,
    addresses,
    commands,
    distant,
    identities,
    keys,
    labelled,
    logins,
    nearby,
    phones,
)
from gateway.finding.detectors.prefilters import Gated, Prefilters
from gateway.finding.detectors.rule import CONTEXT, RUN, Certain
from gateway.text.automata import AnyOf, Search, any_of
from gateway.text.offsets import Span, is_apart

__all__ = [
    "CONTEXT",
    "DISTANT_PREFILTERS",
    "IN_WORDS",
    "NAMES",
    "NEVER_OPEN",
    "Certain",
    "Detectors",
    "Gated",
]

_RULES = (
    *keys.RULES,
    *labelled.RULES,
    *logins.RULES,
    *accounts.RULES,
    *addresses.RULES,
    *phones.RULES,
    *identities.RULES,
)
_DISTANT_RULES = (*nearby.RULES, *distant.RULES, *commands.RULES, *phones.DISTANT_RULES)
DISTANT_PREFILTERS = tuple(rule.prefilter for rule in _DISTANT_RULES)
"""One for each rule of `Detectors.find_distant`."""
NAMES: tuple[str, ...] = tuple(dict.fromkeys(rule.cls for rule in _RULES))
"""Every class that has a detector."""

# A short number is open until something else follows it; a longer one also awaits the next word,
# which may be a cue. No rule reads further into a row of numbers than this.
_OPEN_NUMBER = rf"[\d+(](?:[\d ()+./-]{{0,6}}|[\d ()+./-]{{6,44}}(?:(?:x|ext\.?)\d+ )?{RUN}*)"
_OPEN_BY_CLASS = {
    "credential": rf"(?:{labelled.OPEN_QUOTE}|{keys.OPEN_HEADER}){RUN}*",
    "iban": rf"{accounts.OPEN_IBAN}{RUN}*",
    "email": rf"{RUN}*",
    "ip_address": rf"{RUN}*",
}
NEVER_OPEN = re.compile(r"[\sA-Za-z,.;:!?*#\u3001-\u9fff，：；！？]*(?<![!-~])")
"""After text that is all of this kind, `open_from` is its end, unless it was open before."""
IN_WORDS = ("credential", "ip_address")
"""Only these classes can have a value in such text, which has no digit and no `@`."""
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Detectors:
    """Finds the values of the enabled classes. Safe to share between threads."""

    def __init__(self, enabled: Iterable[str], also: Iterable[bytes | Gated] = ()) -> None:
        """`also` has RE2 patterns of the caller's, which `survey` tries in the same pass."""
        self._classes = classes = set(enabled)
        self._rules = [rule for rule in _RULES if rule.cls in classes]
        self._finds_keys = "credential" in classes
        self._fired_by = Prefilters([*(rule.prefilter for rule in self._rules), *also]).fired_by
        endings = {f"{RUN}*"} | {_OPEN_BY_CLASS.get(rule.cls, _OPEN_NUMBER) for rule in self._rules}
        # Anchored at the end, RE2 runs backwards and stops as soon as nothing can match.
        self._open = Search(f"(?:{'|'.join(sorted(endings))})$".encode())

    def find(self, text: str) -> list[Span]:
        """The values in `text`. Spans may overlap."""
        return self.survey(text)[0]

    def survey(self, text: str, only: str = "") -> tuple[list[Span], int]:
        """The values in `text`, or those of `only` one class, and a bit for each pattern of `also`
        that matches in it."""
        data = text.encode("utf-8", "surrogatepass")
        spans: list[Span] = []
        matched = 0
        rules = self._rules
        for index in self._fired_by(data):  # A fallback comes after the rules that it yields to.
            if index >= len(rules):
                matched |= 1 << (index - len(rules))
            elif not only or rules[index].cls == only:
                rules[index].find(data, spans)
        return _settled(spans, data, text) if spans else spans, matched

    def bits_unless(self, cls: str, text: str) -> int | None:
        """The bits that `survey` gives, with no rule run. None if one of `cls` would be."""
        rules = self._rules
        fired = self._fired_by(text.encode("utf-8", "surrogatepass"))
        if any(rules[index].cls == cls for index in fired if index < len(rules)):
            return None
        return sum(1 << (index - len(rules)) for index in fired if index >= len(rules))

    def find_distant(self, text: str, prefilter_bits: int) -> list[Span]:
        """By the rules that need more of a text than a stream keeps.

        There is a bit for each of `DISTANT_PREFILTERS` that matches in the text.
        """
        data = text.encode("utf-8", "surrogatepass")
        spans: list[Span] = []
        for index, rule in enumerate(_DISTANT_RULES):
            if prefilter_bits >> index & 1 and rule.cls in self._classes:
                rule.find(data, spans)
        return _settled(spans, data, text)

    def is_cue(self, before: str) -> bool:
        """Whether a quoted value could be found right after `before` that is not found alone."""
        leads = self._leads(f'{before}"'.encode("utf-8", "surrogatepass"))
        return not set(leads) <= set(self._leads(b' "'))

    @cached_property
    def _leads(self) -> AnyOf:
        return any_of([f'(?:{rule.lead})"?$'.encode() for rule in self._rules])

    def open_from(self, text: str) -> int:
        """The offset from which more text could still add or change a match.

        A match that is already settled may reach across it.
        """
        data = text.encode("utf-8", "surrogatepass")
        offset = self._open.first(data)[0]
        if self._finds_keys:
            offset = keys.open_block(data, offset)
        return offset if len(data) == len(text) else len(text) - _characters(data[offset:])


def _settled(spans: list[Span], data: bytes, text: str) -> list[Span]:
    if len(spans) > 1:
        spans = _without_repeats(spans, data)
    return spans if len(data) == len(text) else _in_characters(spans, data)


def _without_repeats(spans: list[Span], data: bytes) -> list[Span]:
    """Drop a span inside another of its class, and a phone number inside any other value."""
    spans.sort()
    if is_apart(spans):
        return spans
    # In `user:password@host.org`, the last two make no address.
    passwords = {span.end for span in spans if span.cls == "credential"}
    spans = [s for s in spans if s.cls != "email" or data.find(b"@", s.start) not in passwords]
    kept: list[Span] = []
    place: dict[str, int] = {}
    reach: dict[str, int] = {}
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.cls == "phone")):
        covered = max(reach.values(), default=0) if span.cls == "phone" else reach.get(span.cls, 0)
        if span.end > covered:
            reach[span.cls], place[span.cls] = span.end, len(kept)
            kept.append(span)
        elif isinstance(span, Certain):
            kept[place[span.cls]] = Certain(*kept[place[span.cls]])
    return kept


def _characters(data: bytes) -> int:
    return len(data.translate(None, _CONTINUATION_BYTES))


def _in_characters(spans: list[Span], data: bytes) -> list[Span]:
    """Turn the byte offsets of spans, which are in order, into character offsets."""
    converted = []
    position = characters = 0
    for span in spans:
        start, end, cls = span
        characters += _characters(data[position:start])
        position = start
        converted.append(type(span)(characters, characters + _characters(data[start:end]), cls))
    return converted
