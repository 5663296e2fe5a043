"""Observing: a second trip that follows the real one, changes nothing, and stores nothing."""

import secrets
from collections import OrderedDict

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.last_check import Cleared, unprotected
from gateway.core.protect import Protected
from gateway.core.tally import CallRecord, Tally
from gateway.engine.teams import Rollout
from gateway.engine.trip import Trip
from gateway.inbound.watching import WatchingGuard
from gateway.vault.session import Session

_LIFETIME_SECONDS = 3600
_MOST_RECORDS = 200_000
_RECORDS_PER_SESSION = 10
"""What an empty session costs in memory."""


class Observation(Struct):
    """What enforcing would have done, in words that are safe to log."""

    classes: frozenset[str] | None
    """Those that are observed while others are enforced. None if nothing is enforced."""
    whole: Tally = field(default_factory=Tally)
    refusals: list[str] = field(default_factory=list)
    """The codes of those that the request would have met."""
    would_send: bytes = b""

    @property
    def tally(self) -> Tally:
        if (classes := self.classes) is None:
            return self.whole
        tally = Tally()
        tally.stopped.update({s: n for s, n in self.whole.stopped.items() if s.cls in classes})
        for call in self.whole.calls:
            if flows := [flow for flow in call.flows if flow.cls in classes]:
                is_refused = any(flow.outcome == "refused" for flow in flows)
                decision = call.decision if is_refused or not call.reason else "passed"
                reason = call.reason if is_refused else ""
                tally.calls.append(CallRecord(call.tool, call.rule, decision, reason, flows))
        return tally


class WatchedTrip(Trip):
    """`cleared` is what it would send. Refusals are collected, and nothing of it is sent."""

    reply_guard = WatchingGuard

    def _unless_refused(self, protected: Protected) -> Protected:
        if not protected.sections:  # it could not be read at all
            raise protected.refusals[0]
        self.refusals = protected.refusals
        return protected

    def _cleared(self, body: bytes) -> Cleared:
        return unprotected(self.context, body)


class Observer:
    """Keeps sessions in memory alone, so that a value of one turn is known in the next."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[tuple[str, str | None], tuple[Session, int]] = OrderedDict()
        self._records = 0

    def context(
        self,
        rollout: Rollout,
        caller: str,
        name: str | None,
        node: str | None,
        server: str | None = None,
    ) -> tuple[Context, Observation]:
        session, size = self._sessions.pop((caller, name), (None, 0))
        self._records -= size
        if session is None or len(session) > _MOST_RECORDS:
            session = Session(b"", secrets.token_bytes(32), _LIFETIME_SECONDS, named=bool(name))
        session.unsaved.clear()
        session.due.clear()
        self._sessions[caller, name] = session, (size := len(session) + _RECORDS_PER_SESSION)
        self._records += size
        while self._records > _MOST_RECORDS and len(self._sessions) > 1:
            self._records -= self._sessions.popitem(last=False)[1][1]
        observation = Observation(None if rollout.only_observes else rollout.observed)
        context = rollout.whole.context(session, observation.whole, node, server)
        return replace(context, enforcing=False), observation
