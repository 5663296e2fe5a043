"""From a hit to the value that it spells, and to the quotes that its stand-in needs."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from msgspec.structs import replace

from gateway.core.hits import Hit
from gateway.core.values import TO_SEARCH, Plaintext
from gateway.finding.fields import bare_numbers
from gateway.text.literals import NUMBER, layers_of, string_depth

_NUMBER = re.compile(NUMBER)
_LINE_NUMBER = re.compile(r"(?<=\n) *[0-9]+(?:[\t→]|[:|] ?)")
_AFTER_NUMBER = re.compile(r"[0-9.eE+-]*+(?:\s|\\+[nrt])*+(?:[,}\])]|$)")


def meaning_of(text: str, hit: Hit, bare: bool = False) -> Plaintext:
    meant = written = text[hit.start : hit.end]
    if field := hit.field:
        meant, bare = field.value, field.literal
    elif hit.known and hit.known.text(TO_SEARCH) == written:
        bare = not text.endswith(('"', "'"), 0, hit.start) if hit.known.literal else bare
    elif "\\" in written:
        meant = layers_of(written, most=string_depth(text, hit.start))[-1]
    if meant[:5] == "-----" and 0 < len(_LINE_NUMBER.findall(meant)) == meant.count("\n"):
        # A file viewer numbered the lines. Written back, the numbers would ruin a private key.
        meant = written = _LINE_NUMBER.sub("", meant)
    return Plaintext(hit.cls, meant, bare, "" if meant == written else written)


def with_quotes(text: str, hits: list[Hit]) -> Iterator[tuple[Hit, str]]:
    """A hit in an unquoted number of JSON is widened to the number, whose stand-in needs quotes."""
    numbers: list[tuple[int, int, str]] | None = None
    done = 0
    for hit in hits:
        quote = hit.field.quote if hit.field else ""
        if not hit.field and _is_bare_number(text, hit):
            numbers = bare_numbers(text) if numbers is None else numbers
            index = bisect_right(numbers, hit.start, key=lambda number: number[0]) - 1
            if index >= 0 and numbers[index][1] >= hit.end:
                start, end, quote = numbers[index]
                hit = replace(hit, start=start, end=end)
        if hit.start >= done:  # or it is a second hit in the same number
            done = hit.end
            yield hit, quote


def _is_bare_number(text: str, hit: Hit) -> bool:
    is_number = text[hit.end - 1].isdigit() and _NUMBER.fullmatch(text, hit.start, hit.end)
    return bool(is_number and _AFTER_NUMBER.match(text, hit.end))
