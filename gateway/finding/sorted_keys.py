"""Which keys start with a prefix. Adding stays cheap at a million keys."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from threading import Lock


class SortedKeys:
    def __init__(self) -> None:
        self._settled: list[str] = []
        self._recent: list[str] = []
        self._unsorted: list[str] = []
        self._lock = Lock()

    def add(self, key: str) -> None:
        self._unsorted.append(key)

    def any_starts_with(self, prefix: str) -> bool:
        if self._unsorted:
            self.settle()
        for keys in (self._recent, self._settled):
            index = bisect_left(keys, prefix)
            if index < len(keys) and keys[index].startswith(prefix):
                return True
        return False

    def starting_with(self, prefix: str, most: int) -> Iterator[str]:
        self.settle()
        for keys in (self._recent, self._settled):
            index = bisect_left(keys, prefix)
            yield from (key for key in keys[index : index + most] if key.startswith(prefix))

    def settle(self) -> None:
        """Sort what was added. The long list is merged into only once it would grow by a part."""
        with self._lock:
            added = self._unsorted[:]
            if len(self._recent) + len(added) > max(1024, len(self._settled) // 16):
                self._settled = sorted(self._settled + self._recent + added)
                self._recent = []
            elif len(added) > 64:
                self._recent = sorted(self._recent + added)
            else:
                for key in added:
                    insort(self._recent, key)
            del self._unsorted[: len(added)]
