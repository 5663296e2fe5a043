"""A store seen through its key ring: records go in, and only ciphertext reaches the store."""

import asyncio
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Self

from gateway.errors import SetupError
from gateway.text.exact_json import dump
from gateway.vault.keys import BrokenSeal, KeyRing
from gateway.vault.session import Record
from gateway.vault.store import Batch, OtherKeyRing, Store, StoreError

MasterKeys = Callable[[], list[str]]
"""The keys to try, the current one first. It is asked again when the ring changes."""


class DamagedRecord(StoreError):
    pass


class SealedStore:
    def __init__(self, store: Store, master_keys: MasterKeys, ring: bytes) -> None:
        self.store = store
        self.read = store.read
        self.master_keys = master_keys
        self.ring = ring
        """Wrapped, as the store has it."""
        self.keys = KeyRing.unwrap(ring, master_keys())

    @classmethod
    async def open(cls, store: Store, master_keys: MasterKeys) -> Self:
        first = master_keys()[0]
        return cls(store, master_keys, await store.key_ring(KeyRing.create(first).wrap(first)))

    async def follow_ring(self) -> None:
        """Take up the store's ring after a rotation, or give it ours after a flush."""
        ring = await self.store.key_ring(self.ring)
        if ring == self.ring:
            return
        try:
            self.keys, self.ring = KeyRing.unwrap(ring, self.master_keys()), ring
        except SetupError:
            raise StoreError("its master key was changed, and this gateway lacks it") from None

    async def unseal(self, session_id: bytes, sealed: bytes) -> bytes:
        try:
            return self.keys.unseal(session_id, sealed)
        except BrokenSeal:
            await self.follow_ring()
        try:
            return self.keys.unseal(session_id, sealed)
        except BrokenSeal:
            raise DamagedRecord("a record of this session is damaged") from None

    async def append(self, session_id: bytes, records: list[Record]) -> tuple[int, int]:
        """The new batch's number and size."""
        naming_key = self.keys.naming_key
        try:
            return await self._append(session_id, records)
        except OtherKeyRing:
            await self.follow_ring()
            if self.keys.naming_key != naming_key:  # the tokens were made with the old one
                raise
        return await self._append(session_id, records)

    async def rewrite(
        self, session_id: bytes, up_to: int | None, parts: Iterable[list[Record]], expires: float
    ) -> bool:
        """The new log starts with an empty batch, which tells readers to forget the old one."""
        await self.follow_ring()
        ring = self.ring
        batches = [Batch(self.keys.seal(session_id, dump([])), expires)]
        for records in parts:
            batches.append(self._batch(session_id, records))
            await asyncio.sleep(0)
        return await self.store.rewrite(session_id, up_to, batches, ring)

    def _batch(self, session_id: bytes, records: list[Record]) -> Batch:
        expires = max(map(itemgetter(2), records))
        return Batch(self.keys.seal(session_id, dump(records)), expires)

    async def _append(self, session_id: bytes, records: list[Record]) -> tuple[int, int]:
        batch = self._batch(session_id, records)
        return await self.store.append(session_id, batch, self.ring), len(batch.sealed)
