"""What all the requests of one worker may take together, and what each may take alone."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from threading import Lock
from typing import TypeVar

from gateway.errors import Refusal
from gateway.policy.model import Limits
from gateway.work.counts import Counted, current_allowance
from gateway.work.scheduler import BYTES_ON_LOOP, Scheduler

T = TypeVar("T")

# What each count is called, and about how many bytes one takes while a request is inspected.
_COUNTED: dict[Counted, tuple[str, int]] = {
    "messages": ("messages", 7000),
    "json_values": ("JSON keys and values", 800),
    "found_values": ("sensitive values, counting repeats", 2500),
}
_NEGLIGIBLE_BYTES = 16 << 20


class Load:
    def __init__(self) -> None:
        self.requests = 0
        self.buffered = 0
        self.scheduler = Scheduler()
        self.builders: set[_Allowance] = set()
        """Those of the steps under way that have built much."""
        self.builders_lock = Lock()


class Claim:
    """One request's part of the load, from entering the block to leaving it."""

    __slots__ = ("_limits", "_load", "_size", "caller")

    def __init__(self, load: Load, limits: Limits) -> None:
        self._load = load
        self._limits = limits
        self._size = 0
        self.caller = ""

    def __enter__(self) -> "Claim":
        if self._load.requests >= self._limits.concurrent_requests:
            raise _overloaded("concurrent_requests")
        self._load.requests += 1
        _claim.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._load.requests -= 1
        self._load.buffered -= self._size
        _claim.set(None)

    def expect(self, size: int) -> None:
        """A request that is alone has room: the limits on one body or reply bound it."""
        buffered = self._load.buffered
        if buffered + size > self._limits.buffered_bytes and buffered > self._size and size > 0:
            raise _overloaded("buffered_bytes")

    def add(self, size: int) -> None:
        self.expect(size)
        self._size += size
        self._load.buffered += size

    async def work(self, step: Callable[[], T], size: int) -> T:
        counted = partial(_Allowance(self._load, self._limits).run, step)
        return await self._load.scheduler.run(
            counted, caller=self.caller, size=size, seconds=self._limits.work_seconds
        )


class _Allowance:
    """What one step may build: see `work.counts`."""

    def __init__(self, load: Load, limits: Limits) -> None:
        self._load = load
        self._limits = limits
        self._spent: dict[Counted, int] = {}
        self._size = 0

    def run(self, step: Callable[[], T]) -> T:
        current_allowance.set(self)
        try:
            return step()
        finally:
            self.start_afresh()

    def start_afresh(self) -> None:
        if self._size > _NEGLIGIBLE_BYTES:
            with self._load.builders_lock:
                self._load.builders.discard(self)
        self._spent, self._size = {}, 0

    def check(self, what: Counted, count: int) -> None:
        if count > (most := getattr(self._limits, what)):
            raise Refusal(
                "request_too_large",
                f"The request holds more than {most:,} {_COUNTED[what][0]}. Send it in smaller"
                f" parts, or raise limits.{what}.",
            )

    def spend(self, what: Counted, amount: int) -> None:
        self._spent[what] = self._spent.get(what, 0) + amount
        self.check(what, self._spent[what])
        self._size += amount * _COUNTED[what][1]
        if self._size > _NEGLIGIBLE_BYTES:
            with self._load.builders_lock:
                (builders := self._load.builders).add(self)
                total = sum(builder._size for builder in builders)
                if total > self._limits.buffered_bytes and len(builders) > 1:
                    builders.discard(self)
                    raise _overloaded("buffered_bytes")


_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)


def buffering(size: int) -> None:
    """Count bytes that the current request keeps in memory until it ends, or refuse it.

    They count as they arrive, so that a client cannot take up room by merely announcing a body.
    """
    if claim := _claim.get():
        claim.add(size)


def working_for(caller: str) -> None:
    """Heavy work is shared out by caller."""
    if claim := _claim.get():
        claim.caller = caller


async def work(step: Callable[[], T], size: int | None = None) -> T:
    """Run a synchronous step of the current request, within its limits and in its turn.

    `size` is that of the step's input, or None if there is no telling.
    """
    if claim := _claim.get():
        return await claim.work(step, BYTES_ON_LOOP + 1 if size is None else size)
    return await asyncio.to_thread(step)


def _overloaded(limit: str) -> Refusal:
    return Refusal("overloaded", f"The gateway is at its limit (limits.{limit}). Try again.")
