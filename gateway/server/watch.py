"""Following an exchange with an observing trip. Nothing that goes wrong here fails the request."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from gateway.engine.observing import WatchedTrip
from gateway.errors import Refusal
from gateway.protocols.base import Protocol, Stream
from gateway.server.exchange import Exchange
from gateway.server.failures import describe
from gateway.server.identity import Identity
from gateway.server.outgoing import start_trip
from gateway.text.exact_json import BadJson

T = TypeVar("T")

log = logging.getLogger("gateway")


class Watch:
    def __init__(self, exchange: Exchange, identity: Identity) -> None:
        self._exchange = exchange
        about = exchange.rollout, identity.caller, identity.session, identity.node
        self.context, self._observation = exchange.observer.context(*about)
        exchange.record.observation = self._observation
        self.trip: WatchedTrip | None = None
        self.failure: Refusal | None = None
        self._stream: Stream | None = None

    async def request(self, protocol: Protocol, raw: bytes) -> None:
        exchange = self._exchange
        about = exchange.rollout.whole, self.context, protocol, exchange.http, exchange.path, raw
        await self.follow(raw, lambda: start_trip(WatchedTrip, *about))

    async def follow(self, raw: bytes | None, start: Callable[[], WatchedTrip]) -> None:
        self.trip = await self.attempt(raw, start)
        if self.trip:
            self._observation.refusals += (refusal.code for refusal in self.trip.refusals)
            self._observation.would_send = self.trip.cleared.body

    async def reply(self, raw: bytes, ok: bool) -> None:
        if (trip := self.trip) and ok and not self.failure:
            await self.attempt(raw, lambda: trip.scanned(raw, ok))

    async def chunk(self, chunk: bytes, first_byte: bytes = b"") -> None:
        """Of a streamed reply. An empty one ends it."""
        if (
            self.trip
            and not self.failure
            and (stream := self._stream or self.trip.stream(first_byte))
        ):
            self._stream = stream
            step = partial(list[bytes], stream.feed(chunk) if chunk else stream.end())
            await self.attempt(chunk, step, at_once=stream.is_quick(chunk))

    async def attempt(
        self, raw: bytes | None, step: Callable[[], T], *, at_once: bool = False
    ) -> T | None:
        exchange = self._exchange
        try:
            return exchange.timed(step) if at_once else await exchange.work_on(raw, step)
        except Refusal as refusal:
            self.failure = refusal
        except BadJson:
            self.failure = Refusal("upstream_failed", "The reply cannot be inspected.")
        except Exception as error:
            log.error("Observing failed. %s", describe(error))
            self.failure = Refusal("internal_error", "The gateway failed on this request.")
        self._observation.refusals.append(self.failure.code)
        return None
