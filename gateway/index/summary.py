"""Some texts that were searched once, kept so that later values can be ruled out of them."""

from collections.abc import Iterable

from gateway.index.fingerprint import Fingerprint
from gateway.index.known import KnownValues

_FEW_NEEDLES = 48
_CHARACTERS_PER_NEEDLE = 6
"""Ruling out one new value costs about as much as searching this much text again."""


class Summary:
    def __init__(self, texts: Iterable[str]) -> None:
        texts = list(texts)
        self._most_needles = _FEW_NEEDLES + sum(map(len, texts)) // _CHARACTERS_PER_NEEDLE
        self._fingerprint = Fingerprint(texts)

    def may_hold_newer(self, index: KnownValues, version: int) -> bool:
        needles = index.needles_since(version)
        if needles is None or len(needles) > self._most_needles:
            return True
        return self._fingerprint.may_hold(needles)
