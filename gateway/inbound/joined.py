"""Values are found as whole words, so the model could hide one by joining letters to its token."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from gateway.core.hits import OWN_SECRET
from gateway.core.values import UNSPACED, Plaintext
from gateway.text.offsets import Span
from gateway.work.deadline import checkpoint

# The `n` of an escaped line break joins nothing.
_WORD = re.compile(rf"\\[nrt]|((?:[^\W_{UNSPACED}]++|[\u0300-\u036f]++)++)")


def joined_words(text: str, values: list[Span]) -> Iterator[Plaintext]:
    """Each stretch of the text in which one of the values, given in order, is no whole word.

    One that joins two classes can never be restored, or each would get the other's bindings.
    """
    words = [word.span() for word in _WORD.finditer(text) if word[1]] if values else []

    def word_across(position: int) -> tuple[int, int]:
        index = bisect_left(words, (position, 0)) - 1
        return words[index] if index >= 0 and position < words[index][1] else (position, position)

    stretches: list[Span] = []
    for value in values:
        checkpoint()
        whole = Span(word_across(value.start)[0], word_across(value.end)[1], value.cls)
        if stretches and whole.start < stretches[-1].end:
            last = stretches.pop()
            whole = Span(last.start, whole.end, last.cls if last.cls == value.cls else OWN_SECRET)
        if whole != value:
            stretches.append(whole)
    return (Plaintext(cls, text[start:end]) for start, end, cls in stretches)
