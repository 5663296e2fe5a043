"""The values that are filed under one key, because they are spellings of one another."""

import time
from operator import attrgetter

from gateway.core.values import TO_SEARCH, Value

MOST_LISTED = 8


class Twins:
    """Past a few, one live value speaks for all that differ from it only in their spelling.

    Otherwise each of a thousand spellings in a text would be a hit for each of a thousand values.
    """

    __slots__ = ("_by_kind", "_few", "_speakers")

    def __init__(self, first: Value, second: Value) -> None:
        self._few: tuple[Value, ...] = (first, second)
        self._by_kind: dict[object, set[Value]] = {}
        self._speakers: dict[object, Value] = {}

    def add(self, value: Value) -> None:
        """Again, if it now reaches further or has come back to life."""
        if not self._by_kind and (value in self._few or len(self._few) < MOST_LISTED):
            self._few += (value,) if value not in self._few else ()
            return
        for one in (value,) if self._by_kind else (*self._few, value):
            kind = one.cls, one.reach, one.literal, one.text(TO_SEARCH).islower()
            self._by_kind.setdefault(kind, set()).add(one)
            self._speakers[kind] = one
        self._few = ()

    def values(self) -> tuple[Value, ...]:
        if few := self._few:
            return few
        now = time.time()
        for kind, speaker in list(self._speakers.items()):
            if speaker.expires <= now and (others := self._by_kind[kind]):
                others -= {one for one in list(others) if one.expires <= now}
                self._speakers[kind] = max(list(others), key=attrgetter("expires"), default=speaker)
        return tuple(self._speakers.values())
