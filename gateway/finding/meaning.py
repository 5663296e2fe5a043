"""From a hit to the value that it spells, and to the quotes that its stand-in needs."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from msgspec.structs import replace

from gateway.core.hits import Hit
from gateway.core.values import TO_SEARCH, Plaintext
from gateway.finding.fields import FieldValue, bare_numbers
from gateway.text.literals import NUMBER, layers_of, string_depth
from gateway.work.deadline import checkpoint

_NUMBER = re.compile(NUMBER)
_LINE_NUMBER = re.compile(r"(?<=\n) *[0-9]+(?:[\t→]|[:|] ?)")
_AFTER_NUMBER = re.compile(r"[0-9.eE+-]*+(?:\s|\\+[nrt])*+(?:[,}\])]|$)")


def meaning_of(text: str, hit: Hit, bare: bool = False) -> Plaintext:
    meant = written = text[hit.start : hit.end]
    if field := hit.field:
        spelling = "" if field.value == written else written
        return Plaintext(hit.cls, field.value, field.literal, spelling)
    if hit.known and hit.known.text(TO_SEARCH) == written:
        bare = not text.endswith(('"', "'"), 0, hit.start) if hit.known.literal else bare
    elif "\\" in written:
        meant = layers_of(written, most=string_depth(text, hit.start))[-1]
    if meant.startswith("-----") and 0 < len(_LINE_NUMBER.findall(meant)) == meant.count("\n"):
        # A file viewer numbered the lines. Written back, the numbers would ruin a private key.
        meant = written = _LINE_NUMBER.sub("", meant)
    return Plaintext(hit.cls, meant, bare, "" if meant == written else written)


def with_quotes(text: str, hits: list[Hit]) -> tuple[list[Hit], list[str]]:
    """A hit in an unquoted number of JSON is widened to the number, whose stand-in needs quotes."""
    ending_in_digits = [hit for hit in hits if not hit.field and text[hit.end - 1].isdigit()]
    if bare := {hit for hit in ending_in_digits if _may_be_bare(text, hit)}:
        hits = list(_widened(text, hits, bare))
    return hits, [hit.field.quote if hit.field else "" for hit in hits]


def _may_be_bare(text: str, hit: Hit) -> bool:
    return bool(_NUMBER.fullmatch(text, hit.start, hit.end) and _AFTER_NUMBER.match(text, hit.end))


def _widened(text: str, hits: list[Hit], bare: set[Hit]) -> Iterator[Hit]:
    numbers, done = bare_numbers(text), 0
    for hit in hits:
        checkpoint()
        index = bisect_right(numbers, hit.start, key=itemgetter(0)) - 1 if hit in bare else -1
        if index >= 0 and numbers[index][1] >= hit.end:
            start, end, quote = numbers[index]
            number = FieldValue(start, end, hit.cls, text[start:end], True, quote)
            hit = replace(hit, start=start, end=end, field=number)
        if hit.start >= done:  # or it is a second hit in the same number
            done = hit.end
            yield hit
