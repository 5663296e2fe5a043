"""Whose turn it is. One job runs at a time, since busy threads would starve the event loop."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from heapq import heappop, heappush
from itertools import count

_LONGEST_TURN = 0.03
"""A thread that reaches no checkpoint goes on after this, but only its own queue waits for it."""

Rank = tuple[int, ...]


class Turns:
    """The queues take turns, and within a queue the lowest rank goes first."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, list[tuple[Rank, int, asyncio.Future[None]]]] = {}
        self._running: dict[Hashable, float] = {}
        """The queues that have a turn under way, and when each stops holding up the others."""
        self._arrivals = count()
        self._timer: asyncio.Handle | None = None

    @asynccontextmanager
    async def take(self, queue: Hashable, rank: Rank) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        heappush(self._queues.setdefault(queue, []), (rank, next(self._arrivals), granted))
        self._grant_after(0)
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                del self._running[queue]
                if queue in self._queues:  # to the back of the line
                    self._queues[queue] = self._queues.pop(queue)
            self._grant_after(0)

    def _grant_after(self, seconds: float) -> None:
        """Never at once: between two turns the loop serves its connections."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._grant)

    def _grant(self) -> None:
        now = asyncio.get_running_loop().time()
        if (left := max(self._running.values(), default=now) - now) > 0:
            return self._grant_after(left)
        for queue, waiting in self._queues.items():
            if queue not in self._running:
                _, _, granted = heappop(waiting)
                if not waiting:
                    del self._queues[queue]
                if not granted.cancelled():
                    granted.set_result(None)
                    self._running[queue] = now + _LONGEST_TURN
                return self._grant_after(0)
        return None
