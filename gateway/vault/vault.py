"""Keeps sessions in memory in step with the store, which sees only ciphertext and keyed hashes."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Self
from weakref import WeakValueDictionary

from gateway.errors import Refusal
from gateway.text.exact_json import utf8
from gateway.vault.keys import KeyRing
from gateway.vault.log import Log
from gateway.vault.roll_call import SharedStore
from gateway.vault.sealed import DamagedRecord, MasterKeys, SealedStore
from gateway.vault.session import Session
from gateway.vault.store import Store, StoreError, Unreachable

DEFAULT_MEMORY = 256 << 20
_IDLE_SECONDS = 3600
_REFRESHED_AT_ONCE = 16
_BYTES_PER_SESSION = 4000
_BYTES_PER_STORED_BYTE = 6
_INDEX = "index of "


def _sharers(caller: str) -> str:
    """Each of the policy's clients is apart. A provider's key is not, because keys are rotated."""
    caller = caller.removeprefix(_INDEX)
    return caller if caller.startswith("client:") else ""


class Vault:
    def __init__(self, sealed: SealedStore, lifetime: float) -> None:
        self.sealed = sealed
        self.store = sealed.store
        self.lifetime = lifetime
        self.memory = DEFAULT_MEMORY
        """Past this estimate, the longest unused sessions leave memory."""
        self.on_loss: Callable[[int], None] | None = None
        """Told how many records the store had lost, once they are stored again."""
        self._logs: OrderedDict[bytes, Log] = OrderedDict()
        self._weights: dict[bytes, int] = {}
        self._weight = 0
        self._turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._failure: StoreError | None = None
        self._shared = self.store if isinstance(self.store, SharedStore) else None

    @classmethod
    async def open(cls, store: Store, master_key: str | MasterKeys, lifetime: float) -> Self:
        master_keys = (lambda: [master_key]) if isinstance(master_key, str) else master_key
        vault = cls(await SealedStore.open(store, master_keys), lifetime)
        if vault._shared:
            vault._shared.roll_call.start(vault._refresh)
        return vault

    def __len__(self) -> int:
        """How many sessions are in memory."""
        return len(self._logs)

    @property
    def keys(self) -> KeyRing:
        return self.sealed.keys

    def pseudonym(self, caller: str) -> str:
        return self.keys.name(b"caller", utf8(caller))[:6].hex()

    def session_id(self, caller: str, name: str | None) -> bytes:
        return self.keys.name(b"session", utf8(f"{len(caller)}:{caller}{name or ''}"))

    def expiry(self) -> int:
        """When a record that is written now ends."""
        return Session(b"", b"", self.lifetime, named=False).expiry()

    async def session(self, caller: str, name: str | None) -> Session:
        """A caller's named or default session, with all that any worker has committed to it."""
        session_id = self.session_id(caller, name)
        roll_call, doubts = self._shared and self._shared.roll_call, 0
        try:
            while True:
                if roll_call:
                    await roll_call.until_whole()
                    doubts = roll_call.doubts
                log = await self._caught_up(session_id, named=bool(name))
                if not roll_call or roll_call.doubts == doubts:
                    break
        except StoreError as error:
            raise self._unavailable(error) from None
        log.session.lifetime = self.lifetime
        log.session.shared_key = self.keys.name(b"shared tokens", utf8(_sharers(caller)))
        return log.session

    async def index_of(self, caller: str) -> Session:
        """What the caller's `shared_index` knows. No request can name this session."""
        return await self.session(_INDEX + _sharers(caller), "index")

    async def commit(self, session: Session, *, durable: bool = False) -> None:
        """Return once all that the session holds is stored. Only then may its tokens leave.

        `durable` waits for the disk as well, for values that no client will send again.
        """
        await self._commit(session)
        if durable:
            await self.sync()

    async def sync(self) -> None:
        """Return once all that is stored would outlast a power failure."""
        try:
            await self.store.sync()
        except StoreError as error:
            raise self._unavailable(error) from None

    async def _caught_up(self, session_id: bytes, *, named: bool) -> Log:
        log = self._logs.get(session_id)
        if log is None:
            log = self._logs[session_id] = self.new_log(session_id, named=named)
        self._logs.move_to_end(session_id)
        log.used = time.monotonic()
        arrived, failure, size = log.reads_begun, self._failure, log.size
        await asyncio.sleep(0)
        async with log.turn:
            try:
                self._raise_if_failed_since(failure)
                # Requests that arrive together, or queue up behind a slow store, share one read.
                if log.last_read_ended <= arrived and (lost := await log.catch_up(self.sealed)):
                    await self._save(log, lost)
            finally:
                if log.size != size or not arrived:
                    self._weigh(log)
        return log

    async def _refresh(self, session_ids: list[bytes] | None) -> None:
        async def refresh(log: Log) -> None:
            with suppress(DamagedRecord):
                async with log.turn:
                    await self._save(log, await log.catch_up(self.sealed))
            self._weigh(log)

        wanted = self._logs if session_ids is None else self._logs.keys() & session_ids
        logs = [self._logs[session_id] for session_id in wanted]
        for start in range(0, len(logs), _REFRESHED_AT_ONCE):
            await asyncio.gather(*map(refresh, logs[start : start + _REFRESHED_AT_ONCE]))

    async def _commit(self, session: Session) -> None:
        if session.due:
            try:
                await self._renew(session)
            except StoreError as error:
                raise self._unstored(session, error) from None
        if not session.unsaved:
            return
        await asyncio.sleep(0)  # the session's other requests that are ready now share one write
        if not session.unsaved:
            return
        log, failure = self._logs.get(session.id), self._failure
        turn = log.turn if log else self._turn(session.id)
        async with turn:
            if log is None or log.session is not session:
                log = Log(session, turn)
            try:
                if session.unsaved:
                    self._raise_if_failed_since(failure)
                await log.save(self.sealed)
            except StoreError as error:
                raise self._unstored(session, error) from None
        self._weigh(log)

    async def erase(self, session: Session) -> None:
        try:
            await self.sealed.rewrite(session.id, None, (), session.expiry())
        except StoreError as error:
            raise self._unavailable(error) from None
        self._forget(session.id)
        await self.sync()

    async def check(self) -> None:
        """Raise StoreError unless a new value could be stored."""
        await self.store.check()
        await self.sealed.follow_ring()
        if self._shared:
            await self._shared.roll_call.until_whole()

    async def sweep(self) -> None:
        """Free what is expired, superseded or idle. A dropped session is read when next used."""
        idle_since = time.monotonic() - min(_IDLE_SECONDS, self.lifetime)
        for session_id, log in list(self._logs.items()):  # first, since the store may fail
            if log.used < idle_since:
                self._forget(session_id)
        await self.store.sweep(time.time())
        for log in list(self._logs.values()):
            if log.session.due:  # used by a request that ended with nothing to commit
                await self._renew(log.session)
            if log.read_up_to and await log.is_wasteful():
                await self._compact(log)
            await asyncio.sleep(0)

    def new_log(self, session_id: bytes, *, named: bool = False) -> Log:
        """A copy of a session that has read nothing yet."""
        key = self.keys.name(b"session key", session_id)
        return Log(Session(session_id, key, self.lifetime, named=named), self._turn(session_id))

    async def _renew(self, session: Session) -> None:
        log, failure = self._logs.get(session.id) or self.new_log(session.id), self._failure
        async with log.turn:
            if not (due := list(session.due)):
                return
            self._raise_if_failed_since(failure)
            lost = await log.catch_up(self.sealed)
            log.session.renew(due)
            await self._save(log, lost)
            session.due.difference_update(due)
        self._weigh(log)

    async def _save(self, log: Log, lost: int) -> None:
        await log.save(self.sealed)
        if lost and self.on_loss:
            self.on_loss(lost)
        # One session alone was lost, and other workers may hold more of it.
        if lost and self._shared and self._shared.roll_call.is_whole:
            await self._shared.report_loss()

    async def _compact(self, log: Log) -> None:
        async with log.turn:
            await self._save(log, await log.catch_up(self.sealed))
        if log.read_up_to:
            await log.rewrite(self.sealed, log.session.records())
        self._forget(log.session.id)

    def _turn(self, session_id: bytes) -> asyncio.Lock:
        return self._turns.setdefault(session_id, asyncio.Lock())

    def _weigh(self, log: Log) -> None:
        session_id = log.session.id
        if self._logs.get(session_id) is not log:
            return
        # One session counts for less than half, so that a huge one is not read again and again.
        weight = min(_BYTES_PER_SESSION + _BYTES_PER_STORED_BYTE * log.size, self.memory * 2 // 5)
        self._weight += weight - self._weights.get(session_id, 0)
        self._weights[session_id] = weight
        while self._weight > self.memory:
            self._forget(next(iter(self._logs)))

    def _forget(self, session_id: bytes) -> None:
        self._logs.pop(session_id, None)
        self._weight -= self._weights.pop(session_id, 0)

    def _raise_if_failed_since(self, earlier: StoreError | None) -> None:
        """Those who waited for their turn while the store failed do not each wait for it again."""
        if self._failure is not earlier and self._failure:
            raise self._failure.with_traceback(None)

    def _unstored(self, session: Session, error: StoreError) -> Refusal:
        """Start afresh next time, so that what cannot be stored doesn't pile up.

        While the store is away nothing does, and this may soon be the only copy.
        """
        if not isinstance(error, Unreachable):
            self._forget(session.id)
        return self._unavailable(error)

    def _unavailable(self, error: StoreError) -> Refusal:
        self._failure = error.with_traceback(None)
        return Refusal(
            "vault_unavailable",
            f"The gateway's vault is unavailable ({error}), so nothing was passed on. Try again.",
        )
