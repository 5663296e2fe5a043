"""What all the requests of one worker may take together."""

from contextvars import ContextVar

from gateway.errors import Refusal
from gateway.policy.model import Limits


class Load:
    def __init__(self) -> None:
        self.requests = 0
        self.buffered = 0


class Claim:
    """One request's part of the load, from entering the block to leaving it."""

    __slots__ = ("_limits", "_load", "_size")

    def __init__(self, load: Load, limits: Limits) -> None:
        self._load = load
        self._limits = limits
        self._size = 0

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


_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)


def buffering(size: int) -> None:
    """Count bytes that the current request keeps in memory until it ends, or refuse it.

    They count as they arrive, so that a client cannot take up room by merely announcing a body.
    """
    if claim := _claim.get():
        claim.add(size)


def _overloaded(limit: str) -> Refusal:
    return Refusal("overloaded", f"The gateway is at its limit (limits.{limit}). Try again.")
