"""Parts that were protected before, so that nothing is scanned twice."""

from collections import OrderedDict
from threading import Lock

from gateway.core.protected import ProtectedPart

Key = tuple[int, str, object, bytes]
"""The session's serial, the protocol, and then one of these pairs:

- a turn: the name of its list, and its JSON;
- a history: the number of its turns, and the JSON of the last;
- any other part: whether it is the envelope, and its JSON.
"""


class PartCache:
    """Bounded by an estimate of the memory that it holds. The longest unused part goes first."""

    def __init__(self, capacity: int = 96 << 20) -> None:
        self._capacity = capacity
        self._weight = 0
        self._parts: OrderedDict[Key, ProtectedPart] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Key) -> ProtectedPart | None:
        if part := self._parts.get(key):
            try:
                self._parts.move_to_end(key)
            except KeyError:  # another thread has just pushed it out
                return None
        return part

    def take(self, key: Key) -> ProtectedPart | None:
        """Nobody else gets the part until it is put back."""
        if key not in self._parts:
            return None
        with self._lock:
            if part := self._parts.pop(key, None):
                self._weight -= part.weight
        return part

    def put(self, key: Key, part: ProtectedPart) -> None:
        if part.weight > self._capacity // 4:
            return
        with self._lock:
            if replaced := self._parts.pop(key, None):
                self._weight -= replaced.weight
            self._parts[key] = part
            self._weight += part.weight
            while self._weight > self._capacity:
                self._weight -= self._parts.popitem(last=False)[1].weight
