"""Files that were read before. A conversation sends its pictures again with every turn."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

from gateway.documents.document import Document, read
from gateway.documents.model import Edits, Rebuilt

_KEPT_SECONDS = 1800
_KEPT_VERSIONS = 2


class Shelved:
    """A document, and the last versions that were made of it."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.weight = (1 + _KEPT_VERSIONS) * len(document.data) + document.size + 2000
        self.used_at = time.monotonic()
        self._versions: tuple[tuple[list[Edits], Rebuilt], ...] = ()

    def rebuild(self, edits: list[Edits]) -> Rebuilt:
        for made_with, version in self._versions:
            if made_with == edits:
                return version
        version = self.document.rebuild(edits)
        self._versions = (*self._versions, (edits, version))[-_KEPT_VERSIONS:]
        return version


class Shelf:
    """Bounded by an estimate of its memory. The longest unused file goes first."""

    def __init__(self, capacity: int = 256 << 20) -> None:
        self._capacity = capacity
        self._weight = 0
        self._files: OrderedDict[Hashable, Shelved] = OrderedDict()
        self._lock = Lock()

    def read(self, owner: Hashable, data: bytes, is_media: bool, ocr: bool) -> Shelved:
        """Owners share nothing, so none can tell by the time taken what another has sent."""
        key = owner, hashlib.sha256(data).digest(), is_media, ocr
        with self._lock:
            if found := self._files.get(key):
                self._files.move_to_end(key)
                found.used_at = time.monotonic()
                return found
        found = Shelved(read(data, is_media, ocr))
        # Text costs nothing to read, and what was not read may be next time.
        is_costly = found.document.inner or found.document.kind not in ("text", "unread")
        if is_costly and found.weight <= self._capacity:
            self._keep(key, found)
        return found

    def _keep(self, key: Hashable, file: Shelved) -> None:
        with self._lock:
            if self._files.setdefault(key, file) is file:
                self._weight += file.weight
            stale = file.used_at - _KEPT_SECONDS
            while self._weight > self._capacity or next(iter(self._files.values())).used_at < stale:
                self._weight -= self._files.popitem(last=False)[1].weight
