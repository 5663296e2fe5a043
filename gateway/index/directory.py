"""A map that can also tell which keys start with a prefix, and holds a million in little memory."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_LOOSE = 250_000
_LONGEST_PACKED = 200
_BLOCK = 32
"""A block is split at twice this many keys."""


class Directory(Generic[T]):
    """The first keys are in a dict, which is quickest. Later ones are packed into blocks.

    No key may hold a line break, and no value may be false. One thread may write while others read.
    """

    def __init__(self) -> None:
        self._loose: dict[str, T] = {}
        self._runs: tuple[list[str], list[str]] = [], []
        """The older loose keys in order, and the newer, so that adding a few moves few."""
        self._packed: _Blocks[T] | None = None
        self._lock = Lock()
        self.get: Callable[[str], T | None] = self._loose.get
        """The dict's own method for as long as that has every key."""

    def __len__(self) -> int:
        return len(self._loose) + (self._packed.count if self._packed else 0)

    def add_all(self, keys: Sequence[str], values: Sequence[T]) -> list[T]:
        """File each value whose key is new. Gives what each key then has."""
        loose = self._loose
        with self._lock:
            if len(loose) + len(keys) <= MOST_LOOSE:
                return list(map(loose.setdefault, keys, values))
            if self._packed is None:
                blocks = self._packed = _Blocks()
                self.get = lambda key: loose.get(key) or blocks.get(key)
            add_packed = self._packed.add
            return [
                loose.setdefault(key, value)
                if key in loose or len(loose) < MOST_LOOSE or len(key) > _LONGEST_PACKED
                else add_packed(key, value)
                for key, value in zip(keys, values, strict=True)
            ]

    def put(self, key: str, value: T) -> None:
        if self.add_all([key], [value])[0] is value:
            return
        if self._packed and key not in self._loose:
            self._packed.add(key, value, replacing=True)
        else:
            self._loose[key] = value

    def items(self) -> Iterator[tuple[str, T]]:
        """At least those that there are now."""
        loose = self._loose.copy().items()
        return chain(loose, self._packed.items()) if self._packed else iter(loose)

    def values(self) -> list[T]:
        return [*self._loose.values(), *(self._packed.values() if self._packed else ())]

    def any_starts_with(self, prefix: str) -> bool:
        for keys in self._in_order():
            index = bisect_left(keys, prefix)
            if index < len(keys) and keys[index].startswith(prefix):
                return True
        return self._packed is not None and f"\n{prefix}" in self._packed.keys_from(prefix)

    def starting_with(self, prefix: str) -> list[str]:
        """The first few."""
        keys = []
        for run in self._in_order():
            index = bisect_left(run, prefix)
            keys += run[index : index + _BLOCK]
        if self._packed:
            keys += self._packed.keys_from(prefix).split("\n")
        return sorted(key for key in keys if key.startswith(prefix))[:_BLOCK]

    def _in_order(self) -> tuple[list[str], list[str]]:
        older, newer = self._runs
        if len(older) + len(newer) < len(self._loose):
            with self._lock:
                older, newer = self._runs
                added = list(
                    islice(reversed(self._loose), len(self._loose) - len(older) - len(newer))
                )
                if len(newer) + len(added) > len(older) // 8:
                    self._runs = sorted(older + newer + added), []
                elif len(added) > len(newer) // 16:
                    self._runs = older, sorted(newer + added)
                else:
                    for key in added:
                        insort(newer, key)
        return self._runs


class _Blocks(Generic[T]):
    """Blocks are in order, but not the keys in one: those are the lines of a single string."""

    def __init__(self) -> None:
        self.count = 0
        self._floors = [""]
        self._keys = ["\n"]
        self._values: list[list[T]] = [[]]
        self._lock = Lock()

    def get(self, key: str) -> T | None:
        with self._lock:
            block = bisect_right(self._floors, key) - 1
            keys = self._keys[block]
            at = keys.find(f"\n{key}\n")
            return None if at < 0 or "\n" in key else self._values[block][keys.count("\n", 0, at)]

    def add(self, key: str, value: T, replacing: bool = False) -> T:
        """Gives what the key then has."""
        with self._lock:
            block = bisect_right(self._floors, key) - 1
            keys, values = self._keys[block], self._values[block]
            if (at := keys.find(f"\n{key}\n")) >= 0:
                line = keys.count("\n", 0, at)
                if replacing:
                    values[line] = value
                return values[line]
            self._keys[block] = f"{keys}{key}\n"
            values.append(value)
            self.count += 1
            if len(values) == 2 * _BLOCK:
                self._split(block)
            return value

    def keys_from(self, prefix: str) -> str:
        """Lines among which are the first keys from `prefix` on."""
        with self._lock:
            block = bisect_right(self._floors, prefix) - 1
            return "".join(self._keys[block : block + 2])

    def items(self) -> Iterator[tuple[str, T]]:
        with self._lock:
            blocks = self._keys.copy(), self._values.copy()
        pairs = zip(*blocks, strict=True)
        return chain.from_iterable(zip(k.split("\n")[1:-1], v, strict=False) for k, v in pairs)

    def values(self) -> list[T]:
        with self._lock:
            return list(chain.from_iterable(self._values))

    def _split(self, block: int) -> None:
        by_key = dict(zip(self._keys[block].split("\n")[1:-1], self._values[block], strict=True))
        keys = sorted(by_key)
        halves = keys[:_BLOCK], keys[_BLOCK:]
        self._keys[block : block + 1] = ["\n".join(["", *half, ""]) for half in halves]
        self._values[block : block + 1] = [list(map(by_key.__getitem__, half)) for half in halves]
        self._floors.insert(block + 1, keys[_BLOCK])
