"""Asking the provider, and asking once more after a refused call."""

import aiohttp
from msgspec import Struct

from gateway.core.last_check import Cleared
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.inbound.verdict import CallRefused
from gateway.server import upstream
from gateway.server.exchange import Exchange
from gateway.server.watch import Watch
from gateway.text.exact_json import Json


class Question(Struct, frozen=True):
    """A trip of the engine, over HTTP."""

    exchange: Exchange
    trip: Trip
    stored_model: str
    """Made the stored response that the request fetches or continues."""
    watch: Watch | None = None
    """Follows it too, where some classes are only observed."""

    async def ask(self, cleared: Cleared) -> aiohttp.ClientResponse:
        exchange, trip = self.exchange, self.trip
        await exchange.commit(trip.context)
        model = trip.protocol.model_of(trip.request) or self.stored_model
        watched = [self.watch.context] if self.watch else []
        exchange.note_upstream(trip.protocol, model, trip.context, *watched)
        exchange.record.sent, exchange.record.upstream_status = cleared.body, 0
        policy, about = exchange.guard.policy, (trip.protocol, exchange.http, trip.request)
        answer = await upstream.send(
            exchange.client, exchange.clouds, policy, *about, cleared, self.stored_model
        )
        exchange.record.upstream_status = answer.status
        return answer

    async def ask_again(self, refused: CallRefused, reply: Json) -> aiohttp.ClientResponse:
        """The provider's good answer to being told of the refusal. Otherwise the refusal stands."""
        answer = await self.ask(
            await self.exchange.work_on(None, self.trip.asking_again, refused, reply)
        )
        if 200 <= answer.status < 300:
            return answer
        answer.close()
        if answer.status == 429 or answer.status >= 500:
            message = f"Asked again after a refused call, the upstream answered {answer.status}."
            raise Refusal("upstream_failed", f"{message} Try again.")
        raise refused

    async def settle(self) -> None:
        """What must be done before anything that the reply guard let through is delivered."""
        await self.exchange.settle(self.trip.reply, self.trip.request.notes)
