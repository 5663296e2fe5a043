"""Parts that were protected before, so that a turn costs what is new in it and not its history."""

from collections import OrderedDict
from threading import Lock

from gateway.guard.protected import ProtectedPart

Key = tuple[tuple[int, str, object], bytes]
"""The session's serial, the protocol, where in the request the part stands, and its JSON."""

_BYTES_PER_BYTE = 10
_BYTES_PER_SLOT = 500
_BYTES_PER_PART = 2500


class PartCache:
    """Bounded by an estimate of the memory that it holds. The longest unused part goes first."""

    def __init__(self, capacity: int = 48 << 20) -> None:
        self._capacity = capacity
        self._size = 0
        self._parts: OrderedDict[Key, tuple[ProtectedPart, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Key) -> ProtectedPart | None:
        try:
            self._parts.move_to_end(key)
            return self._parts[key][0]
        except KeyError:  # also if another thread has just pushed it out
            return None

    def put(self, key: Key, part: ProtectedPart) -> None:
        size = _size(key, part)
        if size > self._capacity // 4:
            return
        with self._lock:
            self._size += size - self._parts.pop(key, (part, 0))[1]
            self._parts[key] = part, size
            while self._size > self._capacity:
                self._size -= self._parts.popitem(last=False)[1][1]


def _size(key: Key, protected: ProtectedPart) -> int:
    slots = len(protected.part.slots)
    return _BYTES_PER_PART + _BYTES_PER_BYTE * len(key[-1]) + _BYTES_PER_SLOT * slots
