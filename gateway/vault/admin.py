"""Work on every session of a vault. Gateways may go on serving from it meanwhile."""

from collections.abc import Awaitable, Callable

from gateway.errors import SetupError
from gateway.vault.erasure import Erasure
from gateway.vault.keys import KeyRing
from gateway.vault.log import Log
from gateway.vault.sealed import DamagedRecord, SealedStore
from gateway.vault.store import Store, StoreError
from gateway.vault.vault import Vault


class Admin:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._sealed = vault.sealed
        self.damaged = 0
        """Sessions that were passed over because they cannot be read."""

    async def rotate(self, new_master_key: str) -> int:
        """Seal all anew, under keys that the old master key never saw. Safe to run again."""

        async def reseal(log: Log) -> bool:
            return await log.rewrite(self._sealed, log.session.records())

        await self._set_ring(self._sealed.keys.with_new_data_key(), new_master_key)
        ring = self._sealed.ring
        sessions = await self._for_each_session(reseal)
        if self._sealed.ring != ring:
            raise StoreError("another rotation is under way")
        await self._set_ring(self._sealed.keys.without_old_data_keys(), new_master_key)
        await self._vault.sweep()
        return sessions

    async def erase(self, text: str) -> int:
        """The answer is how many sessions held the value."""
        erasure, holders = Erasure(text), set()

        async def erase(log: Log) -> bool:
            before = erasure.count
            kept = list(erasure.applied_to(log.session.records(with_expired=True)))
            # An earlier version of a memo may hold the value, though the latest does not.
            if erasure.count == before and not log.has_superseded:
                return True
            if erasure.count > before:
                holders.add(log.session.id)
            return await log.rewrite(self._sealed, kept)

        await self._for_each_session(erase)
        await self._vault.sweep()
        return len(holders)

    async def copy_to(self, store: Store) -> int:
        """Add all that is live here to another store. What is newer there stays."""
        ring = await store.key_ring(self._sealed.ring)
        target = Vault(SealedStore(store, self._sealed.master_keys, ring), self._vault.lifetime)
        if target.keys.naming_key != self._vault.keys.naming_key:
            raise SetupError("That vault makes other tokens than the backup's. Use an empty one.")

        async def copy(log: Log) -> bool:
            twin = target.new_log(log.session.id)
            await twin.catch_up(target.sealed)
            twin.session.adopt(log.session.records())
            await twin.save(target.sealed)
            return True

        sessions = await self._for_each_session(copy)
        await store.sync()
        return sessions

    async def _for_each_session(self, step: Callable[[Log], Awaitable[bool]]) -> int:
        """A step answers False if a gateway rewrote the session first, and is then repeated."""
        done = 0
        for session_id in await self._vault.store.session_ids():
            log = self._vault.new_log(session_id)
            try:
                await log.catch_up(self._sealed)
                while log.read_up_to and not await step(log):
                    await log.catch_up(self._sealed)
            except DamagedRecord:
                self.damaged += 1
            else:
                done += bool(len(log.session))
        await self._vault.store.sync()
        return done

    async def _set_ring(self, keys: KeyRing, master_key: str) -> None:
        ring = keys.wrap(master_key)
        if await self._vault.store.key_ring(ring, replacing=self._sealed.ring) != ring:
            raise StoreError("another rotation is under way")
        self._sealed.keys, self._sealed.ring = keys, ring
