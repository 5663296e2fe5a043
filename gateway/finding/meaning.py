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
    written = text[hit.start : hit.end]
    if hit.field:
        meant, literal = hit.field.value, hit.field.literal
    else:
        meant, literal = written, bare
        is_as_known = hit.known is not None and hit.known.text(TO_SEARCH) == written
        if "\\" in written and not is_as_known:
            meant = layers_of(written, most=string_depth(text, hit.start))[-1]
        elif is_as_known and hit.known and hit.known.literal:
            literal = not text.endswith(('"', "'"), 0, hit.start)
        if meant.startswith("-----") and 0 < len(_LINE_NUMBER.findall(meant)) == meant.count("\n"):
            # A file viewer numbered the lines. Written back, the numbers would ruin a private key.
            meant = written = _LINE_NUMBER.sub("", meant)
    return Plaintext(hit.cls, meant, literal, "" if meant == written else written)


def with_quotes(text: str, hits: list[Hit]) -> Iterator[tuple[Hit, str]]:
    """A hit in an unquoted number of JSON is widened to the number, whose stand-in needs quotes."""
    numbers: list[tuple[int, int, str]] | None = None
    for hit in hits:
        if hit.field:
            yield hit, hit.field.quote
            continue
        if _NUMBER.fullmatch(text, hit.start, hit.end) and _AFTER_NUMBER.match(text, hit.end):
            numbers = bare_numbers(text) if numbers is None else numbers
            index = bisect_right(numbers, hit.start, key=lambda number: number[0]) - 1
            if index >= 0 and numbers[index][1] >= hit.end:
                start, end, quote = numbers[index]
                yield replace(hit, start=start, end=end), quote
                continue
        yield hit, ""
