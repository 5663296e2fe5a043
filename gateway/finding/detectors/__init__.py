"""The built-in detectors: values that are recognised by their form, undeclared."""

from collections.abc import Iterable

import re2

from gateway.finding.detectors import (
    accounts,
    addresses,
    identities,
    keys,
    labelled,
    logins,
    phones,
)
from gateway.finding.detectors.rule import CONTEXT, RUN, re2_options
from gateway.text.spans import Span

__all__ = ["CONTEXT", "NAMES", "Detectors"]

_RULES = (
    *keys.RULES,
    *labelled.RULES,
    *logins.RULES,
    *accounts.RULES,
    *addresses.RULES,
    *phones.RULES,
    *identities.RULES,
)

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
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Detectors:
    """Finds the values of the enabled classes. Safe to share between threads."""

    def __init__(self, enabled: Iterable[str]) -> None:
        classes = set(enabled)
        self._rules = [rule for rule in _RULES if rule.cls in classes]
        self._finds_keys = "credential" in classes
        self._triggers = re2.Set.SearchSet(re2_options())
        for rule in self._rules:
            self._triggers.Add(rule.sign)
        self._triggers.Compile()
        endings = {f"{RUN}*"} | {_OPEN_BY_CLASS.get(rule.cls, _OPEN_NUMBER) for rule in self._rules}
        # Anchored at the end, RE2 runs backwards and stops as soon as nothing can match.
        self._open = re2.compile(f"(?:{'|'.join(sorted(endings))})$".encode(), re2_options())

    def find(self, text: str) -> list[Span]:
        """The values in `text`. Spans may overlap."""
        data = text.encode("utf-8", "surrogatepass")
        fired = self._triggers.Match(data)
        if not fired:
            return []
        rules = [self._rules[index] for index in fired]
        spans = [Span(start, end, rule.cls) for rule in rules for start, end in rule.find(data)]
        if len(spans) > 1:
            spans = _without_repeats(spans)
        return spans if len(data) == len(text) else _in_characters(spans, data)

    def open_from(self, text: str) -> int:
        """The offset from which more text could still add or change a match.

        A match that is already settled may reach across it.
        """
        data = text.encode("utf-8", "surrogatepass")
        offset: int = self._open.search(data).start()
        if self._finds_keys:
            offset = keys.open_block(data, offset)
        return offset if len(data) == len(text) else len(text) - _characters(data[offset:])


def _without_repeats(spans: list[Span]) -> list[Span]:
    """Drop a span inside another of its class, and a phone number inside any other value."""
    kept = []
    reach: dict[str, int] = {}
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.cls == "phone")):
        covered = max(reach.values(), default=0) if span.cls == "phone" else reach.get(span.cls, 0)
        if span.end > covered:
            reach[span.cls] = span.end
            kept.append(span)
    return kept


def _characters(data: bytes) -> int:
    return len(data.translate(None, _CONTINUATION_BYTES))


def _in_characters(spans: list[Span], data: bytes) -> list[Span]:
    """Turn the byte offsets of spans, which are in order, into character offsets."""
    converted = []
    position = characters = 0
    for start, end, cls in spans:
        characters += _characters(data[position:start])
        position = start
        converted.append(Span(characters, characters + _characters(data[start:end]), cls))
    return converted
