"""Something that another service hands out for a while, such as a token or an issuer's keys."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")

FETCH_SECONDS = 10.0
RENEW_SECONDS = 60.0
PAUSE_SECONDS = 1.0
"""Between two fetches, so that callers cannot make us flood the service."""
_STALE_SECONDS = 600

log = logging.getLogger("gateway")


class Unavailable(Exception):
    """The message is safe to show."""


class Renewed(Generic[T]):
    """Renewed in the background, one fetch at a time. While that fails, the last one serves."""

    def __init__(self, name: str, fetch: Callable[[], Awaitable[tuple[T, float]]]) -> None:
        """`fetch` also says for how many seconds its result may be used."""
        self._name = name
        self._fetch = fetch
        self._value: T
        self._fetched = self._tried = self._ends = -math.inf
        self._failure = ""
        self._renewal: asyncio.Task[None] | None = None

    async def get(self, *, newer: bool = False) -> T:
        """`newer`: the one at hand did not do."""
        now = time.monotonic()
        is_stale = now > self._fetched + _STALE_SECONDS and not self._failure
        must_wait = newer or is_stale or now >= self._ends
        if must_wait or now > self._fetched + RENEW_SECONDS:
            self._renewal = self._renewal or asyncio.create_task(self._renew())
            if must_wait:
                await asyncio.shield(self._renewal)
                if self._failure and (newer or time.monotonic() >= self._ends):
                    raise Unavailable(self._failure)
        return self._value

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    async def _renew(self) -> None:
        before = self._failure
        try:
            await asyncio.sleep(max(self._tried + PAUSE_SECONDS - time.monotonic(), 0))
            async with asyncio.timeout(FETCH_SECONDS):
                self._value, lifetime = await self._fetch()
            self._fetched, self._failure = time.monotonic(), ""
            self._ends = self._fetched + lifetime
        except TimeoutError:
            self._failure = f"no answer came in {FETCH_SECONDS:g} seconds"
        except Exception as error:  # a library's own words may quote a secret
            self._failure = str(error) if isinstance(error, Unavailable) else type(error).__name__
        finally:
            self._renewal, self._tried = None, time.monotonic()
        if self._failure and self._failure != before:
            log.warning("Cannot get %s: %s.", self._name, self._failure)
