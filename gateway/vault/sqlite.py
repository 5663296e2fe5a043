"""The embedded store. A commit survives the process being killed, and a `sync` the machine."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from gateway.vault import disk
from gateway.vault.store import PAGE, Batch, OtherKeyRing, Page, StoreError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 3.0
_SWEPT_AT_ONCE = 200
_SCHEMA = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session BLOB NOT NULL,
    expires REAL NOT NULL,
    sealed BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS batches_by_session ON batches (session);
"""
_READ = f"""
SELECT number, CASE WHEN number > ? THEN sealed END FROM batches
WHERE session = ? AND number >= ? ORDER BY number LIMIT {PAGE + 1}
"""
_APPEND = """
INSERT INTO batches (session, sealed, expires)
SELECT ?, ?, ? FROM meta WHERE name = 'key_ring' AND value = ?
"""
_SET_RING = """
INSERT INTO meta VALUES ('key_ring', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value
WHERE value = ?
"""
# With no index on `expires`, which every request would pay for, a sweep walks the table in steps.
_SWEEP = "DELETE FROM batches WHERE number > ? AND number <= ? AND expires <= ?"
_STEP_END = f"""
SELECT max(number) FROM
(SELECT number FROM batches WHERE number > ? ORDER BY number LIMIT {_SWEPT_AT_ONCE})
"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        try:
            # Only if it is new: closing a file gives up the locks that this process has on it.
            if not path.exists():
                os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
            self._db = sqlite3.connect(path, isolation_level=None, timeout=LOCK_WAIT_SECONDS)
            self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA busy_timeout = 0")
            self._path, self._opened = path, path.stat()
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{path}: {getattr(error, 'strerror', error)}") from None
        self._journal = Path(f"{path.resolve()}-wal")
        self._changes, self._synced = 1, 0
        self._syncing = asyncio.Lock()
        self._disk = ThreadPoolExecutor(1)  # of its own, so that it never queues behind other work

    async def key_ring(self, proposed: bytes, replacing: bytes = b"") -> bytes:
        query = "SELECT value FROM meta WHERE name = 'key_ring'"
        if await self._run(query) in ([], [(replacing,)]):
            await self._run(_SET_RING, proposed, replacing)
            self._changes += 1
            await self.sync()
        return bytes((await self._run(query))[0][0])

    async def read(self, session_id: bytes, after: int) -> Page:
        rows = await self._patiently(self._fetch, _READ, (after, session_id, after))
        if rows and rows[-1][0] > after:  # another worker may not have synced it
            self._changes += 1
        if rows and rows[0][0] == after:
            return Page(True, rows[1:])
        return Page(not after, rows[:PAGE])

    async def append(self, session_id: bytes, batch: Batch, ring: bytes) -> int:
        return await self._patiently(self._insert, session_id, batch, ring)

    async def rewrite(
        self, session_id: bytes, up_to: int | None, batches: list[Batch], ring: bytes
    ) -> bool:
        def rewrite() -> bool:
            with self._db as db:
                db.execute("BEGIN IMMEDIATE")
                query = "SELECT number, sealed, expires FROM batches"
                query += " WHERE session = ? AND number >= ? ORDER BY number"
                rest = db.execute(query, (session_id, up_to)).fetchall()
                if up_to is not None and (not rest or rest[0][0] != up_to):
                    return False
                db.execute("DELETE FROM batches WHERE session = ?", (session_id,))
                for batch in batches + [Batch(*row[1:]) for row in rest[1:]]:
                    self._insert(session_id, batch, ring)
                return True

        return await self._patiently(rewrite)

    async def session_ids(self) -> list[bytes]:
        return [row[0] for row in await self._run("SELECT DISTINCT session FROM batches")]

    async def sweep(self, now: float) -> None:
        swept = 0
        while end := (await self._run(_STEP_END, swept))[0][0]:
            await self._run(_SWEEP, swept, end, now)
            swept = end
            await asyncio.sleep(0)
        [(free_pages,)] = await self._run("PRAGMA freelist_count")
        vacuum = f"PRAGMA incremental_vacuum({_SWEPT_AT_ONCE})"
        for _ in range(0, free_pages, _SWEPT_AT_ONCE):
            await self._patiently(self._db.executescript, vacuum)
            await asyncio.sleep(0)
        await self._patiently(self._empty_journal)

    async def sync(self) -> None:
        """SQLite syncs its journal only at a checkpoint. Callers who wait together share a sync."""
        wanted = self._changes
        async with self._syncing:
            if self._synced >= wanted:
                return
            covered = self._changes
            paths = [self._journal] if self._synced else [self._journal, self._journal.parent]
            try:
                await asyncio.wrap_future(self._disk.submit(disk.sync, *paths))
            except OSError as error:
                raise StoreError(f"it cannot be written to disk: {error.strerror}") from None
            self._synced = covered

    async def check(self) -> None:
        if not (os.path.exists(self._path) and os.path.samestat(self._opened, self._path.stat())):
            raise StoreError("its file was deleted or replaced. Restart the gateway")
        await self._run("INSERT OR REPLACE INTO meta VALUES ('checked', ?)", time.time())

    async def close(self) -> None:
        self._disk.shutdown()
        self._db.close()

    def _insert(self, session_id: bytes, batch: Batch, ring: bytes) -> int:
        cursor = self._db.execute(_APPEND, (session_id, batch.sealed, batch.expires, ring))
        if not cursor.rowcount:
            raise OtherKeyRing
        self._changes += 1
        return cursor.lastrowid or 0

    def _empty_journal(self) -> None:
        """Until this is done, the write-ahead log holds old copies of what was deleted."""
        if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("database is locked")

    async def _run(self, query: str, *parameters: object) -> list[Any]:
        return await self._patiently(self._fetch, query, parameters)

    def _fetch(self, query: str, parameters: tuple[object, ...]) -> list[Any]:
        return self._db.execute(query, parameters).fetchall()

    async def _patiently(self, step: Callable[..., T], *args: object) -> T:
        """Wait for another process's lock here: SQLite's own wait would stall every stream."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                return step(*args)
            except sqlite3.Error as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise StoreError(str(error)) from None
            await asyncio.sleep(0.001)
