"""Telling quickly that a value cannot be in a text that was searched before it was learned."""

from collections.abc import Iterable

from gateway.index.haystack import digits_of, fold, words_of
from gateway.index.shortened import SHORTEST_HEAD, before_dots

Needle = tuple[str, list[bytes] | None]
"""A key of the index, and its words. None for a number, which may be written in groups."""


def needle_of(key: str) -> Needle:
    return key, None if key.isdigit() and key.isascii() else words_of(key)


class Fingerprint:
    __slots__ = ("_digits", "_folded", "_heads", "_words")

    def __init__(self, texts: Iterable[str]) -> None:
        self._folded = folded = fold("\0".join(texts))
        self._words = set(words_of(folded))
        self._digits = digits_of(folded)
        self._heads = "\0".join([folded[first:dots] for first, dots, _ in before_dots(folded)])

    def extend(self, others: list["Fingerprint"]) -> None:
        self._folded += "".join([other._folded for other in others])
        self._words.update(*[other._words for other in others])
        self._digits += "".join([other._digits for other in others])
        self._heads += "".join([other._heads for other in others])

    def may_hold(self, needles: Iterable[Needle]) -> bool:
        heads, has_all = self._heads, self._words.issuperset
        for key, words in needles:
            if words:
                found = has_all(words)
            else:
                found = key in (self._digits if words is None else self._folded)
            if found or (heads and key[:SHORTEST_HEAD] in heads):
                return True
        return False
