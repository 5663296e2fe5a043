"""The embedded store. A commit that has returned survives the process being killed."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gateway.vault.store import StoreError

T = TypeVar("T")

_LOCK_WAIT_SECONDS = 3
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


class SqliteStore:
    def __init__(self, path: Path) -> None:
        try:
            os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
            self._db = sqlite3.connect(path, isolation_level=None, timeout=_LOCK_WAIT_SECONDS)
            self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA busy_timeout = 0")
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{path}: {error}") from None

    async def key_ring(self, proposed: bytes) -> bytes:
        await self._run("INSERT OR IGNORE INTO meta VALUES ('key_ring', ?)", proposed)
        found = await self._run("SELECT value FROM meta WHERE name = 'key_ring'")
        return bytes(found[0][0])

    async def read(self, session_id: bytes, after: int) -> list[tuple[int, bytes]]:
        query = "SELECT number, sealed FROM batches WHERE session = ? AND number > ? ORDER BY 1"
        return await self._run(query, session_id, after)

    async def append(
        self, session_id: bytes, sealed: bytes, expires: float, *, replacing: bool = False
    ) -> int:
        def insert() -> int:
            row = (session_id, expires, sealed)
            return (
                self._db.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
            )

        def replace() -> int:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._db.execute("DELETE FROM batches WHERE session = ?", (session_id,))
                return insert()

        return await self._patiently(replace if replacing else insert)

    async def sweep(self, now: float) -> None:
        await self._run("DELETE FROM batches WHERE expires <= ?", now)
        await self._run("PRAGMA incremental_vacuum")

    async def check(self) -> None:
        await self._run("INSERT OR REPLACE INTO meta VALUES ('checked', ?)", time.time())

    async def close(self) -> None:
        self._db.close()

    async def _run(self, query: str, *parameters: object) -> list[tuple[int, bytes]]:
        return await self._patiently(lambda: self._db.execute(query, parameters).fetchall())

    async def _patiently(self, step: Callable[[], T]) -> T:
        """Wait for another process's lock here: SQLite's own wait would stall every stream."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                return step()
            except sqlite3.Error as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise StoreError(str(error)) from None
            await asyncio.sleep(0.001)
