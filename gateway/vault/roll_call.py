"""After a shared store loses data, nobody serves until every worker has put back what it holds.

A worker cannot tell from its own copy of a session that another's is larger. So the store names
its *era*, which changes with a flush, a restart, a failover or a reported loss, and each worker
answers a roll call a few times a second. An era is served once all have put their sessions back.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, Protocol, runtime_checkable

from gateway.vault.store import StoreError

BEAT_SECONDS = 0.25
ABSENT_SECONDS = 10.0
"""A worker that is silent for this long is taken for dead, and is not waited for."""
WAIT_SECONDS = 3.0


class Roll(NamedTuple):
    era: bytes
    age: float
    present: int
    restoring: int
    """Of those present, how many have yet to put their sessions back."""
    rewritten: list[bytes]
    """The sessions that were erased or compacted since the last call."""


Refresh = Callable[[list[bytes] | None], Awaitable[None]]
"""Brings these sessions in memory, or all, into step with the store."""


class RollCall:
    def __init__(self, answer: Callable[[bytes], Awaitable[Roll]]) -> None:
        """`answer` tells the store which era this worker has put its sessions back in."""
        self.doubts = 0
        """Grows with each read from an era that is not known to be whole."""
        self._answer = answer
        self._seen = self._restored = self._served = b""
        self._expected = 0
        self._news = asyncio.Event()
        self._failure: StoreError | None = None
        self._rewritten: list[bytes] = []
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def is_whole(self) -> bool:
        return bool(self._served) and self._served == self._seen

    def start(self, refresh: Refresh) -> None:
        # Apart, so that a worker with much to put back goes on saying that it is alive.
        loops = self._keep_answering(), self._keep_restoring(refresh)
        self._tasks = [asyncio.create_task(loop) for loop in loops]

    async def stop(self) -> None:
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def note(self, era: bytes) -> None:
        """The store named this era, or none."""
        self._seen = era
        self.doubts += not self.is_whole

    async def until_whole(self) -> None:
        """Return once the store holds all that the workers know."""
        if self.is_whole:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not self.is_whole:
                    await self._news.wait()
                return
        raise self._failure or StoreError("other gateways are putting back what it may have lost")

    async def _keep_answering(self) -> None:
        while self._tasks:
            try:
                self._hear(await self._answer(self._restored))
                self._failure = None
            except StoreError as error:
                self._failure = error.with_traceback(None)
            self._news.set()
            self._news = asyncio.Event()
            await asyncio.sleep(BEAT_SECONDS)

    def _hear(self, roll: Roll) -> None:
        self.note(roll.era)
        self._rewritten += roll.rewritten
        # A worker that has just started cannot know how many to expect, so it gives all a turn.
        all_came = roll.present >= self._expected and roll.age > 2 * BEAT_SECONDS
        if not roll.restoring and (all_came or roll.age > ABSENT_SECONDS):
            self._served = roll.era
        if self._served == roll.era:
            self._expected = roll.present

    async def _keep_restoring(self, refresh: Refresh) -> None:
        while self._tasks:
            await self._news.wait()
            if self._failure or not self._seen:
                continue
            era, rewritten, self._rewritten = self._seen, self._rewritten, []
            with suppress(StoreError):
                # Following an erasure at once keeps it from being undone by a later loss.
                await refresh(rewritten if era == self._restored else None)
                self._restored = era


@runtime_checkable
class SharedStore(Protocol):
    """A store that can lose data while its workers live on."""

    roll_call: RollCall

    async def report_loss(self) -> None:
        """Begin a new era."""
