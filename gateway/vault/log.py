"""A session in memory, and how far it has followed that session's log in the store."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from gateway.text.exact_json import dump, parse_last_wins
from gateway.vault.sealed import SealedStore
from gateway.vault.session import Record, Session
from gateway.vault.store import PAGE

RECORDS_PER_BATCH = 500
_BYTES_WITHOUT_PAUSE = 16 << 10


class Log:
    def __init__(self, session: Session, turn: asyncio.Lock) -> None:
        self.session = session
        self.turn = turn
        """Held to read or write. Every copy of one session shares it."""
        self.read_up_to = 0
        self.size = 0
        """The bytes of the batches that were read or written."""
        self.weighed_at = 0
        """`size` when it was last found not worth compacting."""
        self.used = time.monotonic()
        self.reads_begun = self.last_read_ended = 0
        self._own: dict[int, int] = {}
        """The size of each batch that this copy wrote, and has yet to see in the store."""
        self._records_applied = 0
        self._overtaken = False
        self._begun_at = 0
        self._survivor: Log | None = None
        """An earlier copy, which holds what the store may have lost."""

    @property
    def has_superseded(self) -> bool:
        """Whether the batches that were read hold records that later ones replaced."""
        return self._records_applied > len(self.session)

    async def catch_up(self, store: SealedStore) -> int:
        """Read what is new. The answer is how many lost records were queued to be stored again."""
        self.reads_begun += 1
        while not await self._read_page(store):
            pass
        recovered = await self._recover() if self._survivor else 0
        self.last_read_ended = self.reads_begun
        return recovered

    async def save(self, store: SealedStore) -> None:
        session = self.session
        while records := session.unsaved[:RECORDS_PER_BATCH]:
            number, size = await store.append(session.id, records)
            self._own[number] = size
            self.size += size
            del session.unsaved[: len(records)]
            if session.unsaved:
                await asyncio.sleep(0)

    async def rewrite(self, store: SealedStore, records: Iterable[Record]) -> bool:
        """Store these in place of all that was read. False if another rewrite came first."""
        session = self.session
        return await store.rewrite(
            session.id, self.read_up_to, in_batches(records), session.expiry()
        )

    async def is_wasteful(self) -> bool:
        """Whether much of the log is expired or superseded. It is weighed each time it doubles."""
        if self.session.expired_share() > 0.25:
            return True
        if self.size < 2 * self.weighed_at + _BYTES_WITHOUT_PAUSE:
            return False
        live = 0
        for records in in_batches(self.session.records()):
            live += len(dump(records))
            await asyncio.sleep(0)
        if live < self.size / 2:
            return True
        self.weighed_at = self.size
        return False

    async def _read_page(self, store: SealedStore) -> bool:
        """True once the end is reached."""
        page = await store.read(self.session.id, self.read_up_to)
        continues, batches, applied = page.continues, page.batches, 0
        for number, sealed in batches:
            # What was written here is applied already, unless another's write came before it.
            if not continues or number not in self._own or self._overtaken:
                records = parse_last_wins(await store.unseal(self.session.id, sealed))
                if not records:
                    self._begin_again()
                    self._begun_at, continues = number, True
                if not continues:
                    break
                self._apply(records)
                self._overtaken = True
                applied += len(sealed)
            self.read_up_to = number
            self.size += len(sealed) - self._own.pop(number, 0)
            if applied > _BYTES_WITHOUT_PAUSE:
                applied = 0
                await asyncio.sleep(0)
        if continues and len(batches) == PAGE:
            return False
        if not continues or self._own:
            self._set_aside()
            return False
        self._overtaken = False
        return True

    def _apply(self, records: list[Record]) -> None:
        self._records_applied += len(records)
        shared: dict[object, object] = {}
        for record in records:  # one object for each expiry and class saves a sixth of the memory
            record[2] = shared.setdefault(record[2], record[2])
            if record[0] == "value":
                record[3] = shared.setdefault(record[3], record[3])
        # What is unsaved will be later in the log, so it must be later here too.
        self.session.apply(*records, *self.session.unsaved)

    def _begin_again(self) -> None:
        if self.read_up_to or self._own or len(self.session):
            self.session = self.session.emptied()
        self.read_up_to = self.size = self.weighed_at = self._begun_at = 0
        self._records_applied = 0
        self._own.clear()

    def _set_aside(self) -> None:
        """A batch that was read or written is gone, and nobody erased it."""
        if not self._survivor:
            self._survivor = Log(self.session, self.turn)
            self._survivor.read_up_to = self.read_up_to
        self._begin_again()

    async def _recover(self) -> int:
        assert self._survivor
        if self._begun_at <= self._survivor.read_up_to:  # or else it was erased meanwhile
            for records in in_batches(self._survivor.session.records()):
                self.session.adopt(records)
                await asyncio.sleep(0)
        self._survivor = None
        return len(self.session.unsaved)


def in_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    remaining = iter(records)
    while batch := list(islice(remaining, RECORDS_PER_BATCH)):
        yield batch
