"""`shared_index`: what is indexed in one session can be searched for from any other.

A value then has one token in all of them, and the index has a session of its own, which knows
every value that was indexed. No value is ever restored from that session.
"""

from msgspec import Struct

from gateway.core.context import Context
from gateway.core.cut import Layout, Members
from gateway.core.parts import EarlierTurns, PartReader
from gateway.core.protect import protect
from gateway.core.values import REGISTERED, SESSION, Value
from gateway.policy.rules import STATE_CLASS
from gateway.vault.session import Session
from gateway.work.counts import count_afresh
from gateway.work.deadline import checkpoint


class Index(Struct, frozen=True):
    context: Context

    def align(self, own: Context, layout: Layout, body: Members) -> None:
        """Have both sessions know each value that either finds in the body. Commit both after."""
        own = own.uncounted()
        if protect(self.context, (layout, body)).refusals:
            return
        count_afresh()
        self._teach(own, layout, body)
        count_afresh()
        found = protect(own, (layout, body)).facts.replaced
        assert isinstance(self.context.session, Session) and isinstance(own.session, Session)
        self.context.session.borrow((v for v in found if _is_shared(own, v)), own.session)
        count_afresh()

    def _teach(self, own: Context, layout: Layout, body: Members) -> None:
        """Only what the body spells out. A token, or the start of a value, must not fetch it."""
        index, scanner = self.context, own.scanner
        reader = PartReader(own, body, (), EarlierTurns())
        reader.read(body, layout.shape, ())
        for reading in (slot.reading for slot in reader.part.slots):
            for hit in scanner.known(reading, index.session.known, index.is_live):
                checkpoint()
                # The policy's own values are known everywhere already.
                if hit.known and hit.known.reach is not REGISTERED and _is_shared(index, hit.known):
                    own.session.hold(scanner.meaning_of(reading.text, hit), SESSION)


def _is_shared(context: Context, value: Value) -> bool:
    """Everyday words stay in their conversation, or one query could hide them from all others."""
    return bool(value.reach) and value.cls != STATE_CLASS and not context.is_ordinary(value)
