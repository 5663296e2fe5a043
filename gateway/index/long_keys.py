"""Keys that are too long to look up by trying each length."""

from bisect import bisect_right
from itertools import islice

HEAD = 48
_FEW = 8


class LongKeys:
    """All that have the same first `HEAD` characters."""

    __slots__ = ("_keys", "_lengths", "_prefixes")

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._lengths: tuple[int, ...] = ()
        self._prefixes: dict[str, list[str]] | None = None

    def add(self, key: str) -> None:
        place = bisect_right(self._keys, key)
        if place and self._keys[place - 1] == key:
            return
        self._keys.insert(place, key)
        if len(key) not in self._lengths:
            self._lengths = tuple(sorted((*self._lengths, len(key)), reverse=True))
        self._prefixes = None

    def at(self, folded: str, start: int) -> list[str]:
        """The keys that stand at `start`. Of many, the longest few, which cover the rest."""
        keys = self._keys
        if len(keys) > _FEW:
            # Whatever the text starts with also starts the last key that sorts before the text.
            index = bisect_right(keys, folded[start : start + self._lengths[0]])
            keys = self._prefixes_of(keys[index - 1]) if index else []
        return list(islice((key for key in keys if folded.startswith(key, start)), _FEW))

    def _prefixes_of(self, key: str) -> list[str]:
        known = self._prefixes = self._prefixes or {}
        if key not in known:
            starts = (key[:length] for length in self._lengths if length <= len(key))
            keys = self._keys
            known[key] = [one for s in starts if (one := keys[bisect_right(keys, s) - 1]) == s]
        return known[key]
