"""Keeps sessions in memory in step with the store, which sees only ciphertext and keyed hashes."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Self

from gateway.errors import Refusal
from gateway.text.exact_json import dump, parse, utf8
from gateway.vault.keys import BrokenSeal, KeyRing
from gateway.vault.session import Record, Session
from gateway.vault.store import Store, StoreError

_SESSIONS_IN_MEMORY = 10_000
_BYTES_ON_LOOP = 64 << 10
_RECORDS_PER_BATCH = 2000
_ERASED: list[Record] = []
"""The batch that stands in place of an erased session's, so that other workers notice."""


@dataclass
class _Loaded:
    session: Session
    read_up_to: int = 0
    own_batches: set[int] = field(default_factory=set)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Vault:
    def __init__(self, store: Store, keys: KeyRing, lifetime: float) -> None:
        self.store = store
        self.keys = keys
        self.lifetime = lifetime
        self._loaded: OrderedDict[bytes, _Loaded] = OrderedDict()

    @classmethod
    async def open(cls, store: Store, master_key: str, lifetime: float) -> Self:
        wrapped = await store.key_ring(KeyRing.create(master_key).wrap(master_key))
        return cls(store, KeyRing.unwrap(wrapped, master_key), lifetime)

    def pseudonym(self, caller: str) -> str:
        return self.keys.name(b"caller", utf8(caller))[:6].hex()

    async def session(self, caller: str, name: str | None) -> Session:
        """A caller's named or default session, with all that any worker has committed to it."""
        session_id = self.keys.name(b"session", utf8(f"{len(caller)}:{caller}{name or ''}"))
        loaded = self._loaded.get(session_id)
        if loaded is None:
            loaded = self._loaded[session_id] = _Loaded(self._empty(session_id, bool(name)))
            if len(self._loaded) > _SESSIONS_IN_MEMORY:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(session_id)
        async with loaded.turn:
            try:
                batches = await self.store.read(session_id, loaded.read_up_to)
                if sum(len(sealed) for _, sealed in batches) > _BYTES_ON_LOOP:
                    await asyncio.to_thread(self._catch_up, loaded, batches)
                else:
                    self._catch_up(loaded, batches)
            except StoreError as error:
                raise _unavailable(str(error)) from None
            except BrokenSeal:
                raise _unavailable("a record of this session is damaged") from None
        loaded.session.lifetime = self.lifetime
        return loaded.session

    async def commit(self, session: Session) -> None:
        """Return once all that the session holds is stored. Only then may its tokens leave."""
        if not session.unsaved:
            return
        loaded = self._loaded.get(session.id)
        if loaded is None or loaded.session is not session:
            loaded = _Loaded(session)
        async with loaded.turn:
            while records := session.unsaved[:_RECORDS_PER_BATCH]:
                expires = max(record[2] for record in records)
                try:
                    sealed = self.keys.seal(session.id, dump(records))
                    loaded.own_batches.add(await self.store.append(session.id, sealed, expires))
                except StoreError as error:
                    # Start afresh next time, so that what cannot be stored doesn't pile up.
                    self._loaded.pop(session.id, None)
                    raise _unavailable(str(error)) from None
                del session.unsaved[: len(records)]

    async def erase(self, session: Session) -> None:
        sealed = self.keys.seal(session.id, dump(_ERASED))
        try:
            await self.store.append(session.id, sealed, session.expiry(), replacing=True)
        except StoreError as error:
            raise _unavailable(str(error)) from None
        self._loaded.pop(session.id, None)

    async def sweep(self) -> None:
        """Free what has expired. A session that is dropped here is read again when next used."""
        await self.store.sweep(time.time())
        for session_id, loaded in list(self._loaded.items()):
            if loaded.session.expired_share() > 0.25:
                self._loaded.pop(session_id, None)
            await asyncio.sleep(0)

    def _empty(self, session_id: bytes, named: bool) -> Session:
        key = self.keys.name(b"session key", session_id)
        return Session(session_id, key, self.lifetime, named=named)

    def _catch_up(self, loaded: _Loaded, batches: list[tuple[int, bytes]]) -> None:
        for number, sealed in batches:
            session = loaded.session
            if number in loaded.own_batches:
                loaded.own_batches.discard(number)
            elif records := parse(self.keys.unseal(session.id, sealed)):
                for record in records:
                    session.apply(record)
            else:
                loaded.session = self._empty(session.id, session.named)
                loaded.own_batches.clear()
            loaded.read_up_to = number


def _unavailable(reason: str) -> Refusal:
    message = f"The gateway's vault is unavailable ({reason}), so nothing was passed on. Try again."
    return Refusal("vault_unavailable", message)
