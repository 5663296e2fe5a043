"""Some texts that were searched once, kept so that later values can be ruled out of them."""

from collections.abc import Iterable

from gateway.index.haystack import digits_of, fold, words_of
from gateway.index.known import KnownValues
from gateway.index.shortened import before_dots

_FEW_KEYS = 16
_CHARACTERS_PER_KEY = 40
"""Arranging one new key costs about as much as searching this much text again."""


class Summary:
    __slots__ = ("_digits", "_folded", "_heads", "_words", "_worth")

    def __init__(self, texts: Iterable[str]) -> None:
        self._folded = folded = fold("\0".join(texts))
        self._words = set(words_of(folded))
        self._digits = digits_of(folded)
        self._heads = "\0".join([folded[first:dots] for first, dots, _ in before_dots(folded)])
        self._worth = _FEW_KEYS + len(folded) // _CHARACTERS_PER_KEY

    def may_hold_newer(self, index: KnownValues, version: int) -> bool:
        if (new := index.newcomers(version, self._worth)) is None:
            return True
        for word in self._words & new.words:
            if any(map(self._words.issuperset, new.by_word[word])):
                return True
        if len(self._digits) >= new.shortest_number > 0 and _has_any(self._digits, new.numbers):
            return True
        if new.wordless and _has_any(self._folded, new.wordless):
            return True
        return bool(self._heads) and _has_any(self._heads, new.heads)


def _has_any(text: str, parts: Iterable[str]) -> bool:
    return any(map(text.__contains__, parts))
