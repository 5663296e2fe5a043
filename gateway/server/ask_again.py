"""Asking the provider, and asking once more: after a refused call, or with a mended request."""

from collections import Counter
from typing import Self

import aiohttp
from msgspec import Struct
from msgspec.structs import replace

from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.protect import protect
from gateway.core.shapes import list_at
from gateway.core.tally import Tally
from gateway.errors import Refusal
from gateway.inbound.verdict import CallRefused
from gateway.protocols.base import ErrorFor, Protocol
from gateway.server import upstream
from gateway.server.exchange import Exchange
from gateway.server.outgoing import Outgoing
from gateway.text.exact_json import Json, dump

# The client's message says how to change the policy, which is no advice to give a model.
_MISTAKEN = (
    "The call was not run: {where} holds a token that is unknown or damaged. Call again with the"
    " token copied exactly from the conversation. If there is none, say so; never make one up."
)
_FORBIDDEN = (
    "The call was not run: this tool may not be given the value in {where}. Do not send it another"
    " way. Go on with the user's task without it."
)
_NOT_A_PATCH = (
    "The call was not run: a script may hold a token only if it does nothing but apply a patch, as"
    ' in `text(await tools.apply_patch("..."))`. Make the edit in a call of its own, and never put'
    " a token in a command."
)
_ADVICE = {"unknown_token": _MISTAKEN, "damaged_token": _MISTAKEN, "not_a_patch": _NOT_A_PATCH}
_WITHHELD = (
    "The call was not run, because another call of the same turn was refused. Make it again if it"
    " is still needed."
)


class Question(Struct, frozen=True):
    """A protected request to the provider."""

    exchange: Exchange
    protocol: Protocol
    outgoing: Outgoing
    stored_model: str = ""
    """Made the stored response that the request fetches or continues."""
    is_repeat: bool = False

    async def ask(self) -> aiohttp.ClientResponse:
        exchange = self.exchange
        exchange.record.sent = self.outgoing.body
        return await upstream.send(
            exchange.client,
            exchange.guard.policy,
            self.protocol,
            exchange.http,
            self.outgoing,
            self.stored_model,
        )

    async def ask_again(
        self, scope: Scope, refused: CallRefused, reply: Json
    ) -> aiohttp.ClientResponse:
        """The provider's good answer to being told of the refusal. Otherwise the refusal stands."""
        error_for = _errors(refused, self.exchange.record.tally)
        sent = reply and self.protocol.asking_again(self.outgoing.sent, reply, error_for)
        if not sent:
            raise refused
        sent = await self.exchange.work_on(None, self._with_new_turns_protected, scope, sent)
        await self.exchange.commit(scope)
        answer = await self._repeated_as(sent).ask()
        if 200 <= answer.status < 300:
            return answer
        answer.close()
        if answer.status == 429 or answer.status >= 500:
            message = f"Asked again after a refused call, the upstream answered {answer.status}."
            raise Refusal("upstream_failed", f"{message} Try again.")
        raise refused

    def mended(self, scope: Scope, error: bytes) -> Self | None:
        sent = not self.is_repeat and self.protocol.mended(scope, self.outgoing.sent, error)
        return self._repeated_as(sent) if sent else None

    def _with_new_turns_protected(self, scope: Scope, body: dict[str, Json]) -> dict[str, Json]:
        """The model's turn comes unscanned, and may hold a value."""
        layout = self.protocol.layout
        turns, before = list_at(body, layout.history), list_at(self.outgoing.sent, layout.history)
        kept = len(before) if turns[: len(before)] == before else 0
        uncounted = replace(scope, tally=Tally(), schemas={})
        new, _ = protect(uncounted, PartCache(0), layout, {layout.history: turns[kept:]})
        return body | {layout.history: turns[:kept] + new[layout.history]}

    def _repeated_as(self, sent: dict[str, Json]) -> Self:
        outgoing = replace(self.outgoing, body=dump(sent), sent=sent)
        return replace(self, outgoing=outgoing, is_repeat=True)


def forget_text(tally: Tally) -> None:
    """The first try's text is scanned again as part of the joined reply, and must count once."""
    tally.revealed.clear()
    tally.stopped = Counter(
        {
            stopped: count
            for stopped, count in tally.stopped.items()
            if stopped.direction == "request" or stopped.action == "refused"
        }
    )


def _errors(refused: CallRefused, tally: Tally) -> ErrorFor:
    record = tally.calls[-1]
    advice = _ADVICE.get(record.reason, _FORBIDDEN)
    error = advice.format(where=f"argument `{record.flows[0].path}`")
    culprit = refused.call.tool, refused.call.call_id
    return lambda tool, call_id: error if (tool, call_id) == culprit else _WITHHELD
