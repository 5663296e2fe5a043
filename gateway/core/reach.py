"""Which known values may change which texts of a request.

A learned value is untrusted input: under a shared key, any end user can plant one.

| The text's voice | Registered | Learned, distinctive       | Learned, ordinary      |
|------------------|------------|----------------------------|------------------------|
| structure        | yes        | no                         | no                     |
| schema           | yes        | from this request          | no                     |
| instructions     | yes        | unless others sent the line | if declared in them   |
| any other        | yes        | yes                        | from this conversation |
"""

from collections.abc import Hashable, Iterable

from msgspec import Struct

from gateway.core.context import Context, conversation_key
from gateway.core.memos import SHARED_LINE
from gateway.core.shapes import Voice
from gateway.core.values import REGISTERED, TO_SEARCH, Value

APPLICATION_VOICES = ("structure", "schema", "instructions")
_SHARED = object()
_MOST_LINES = 100_000

Question = tuple[Value, Voice, str]
"""May this value be replaced in a text of this voice? For instructions, also the hit's line."""


class Conversation(Struct, frozen=True):
    """One request, once all of it has been learned from."""

    context: Context
    keys: set[str]
    own: set[Value]
    """What this request declared, or carries a token of."""
    in_instructions: set[str]
    """The keys of the values that its instructions declare."""
    opening: Hashable
    """Stands for its first turn, by which conversations are told apart."""

    def is_reached(self, value: Value, voice: Voice, line: str) -> bool:
        context = self.context
        if value.reach is REGISTERED:
            return True
        key = conversation_key(value.text(TO_SEARCH))
        if context.is_local(value) and not context.session.named and key not in self.keys:
            return False
        if voice == "instructions":
            if key in self.in_instructions:
                return True
            return not context.is_ordinary(value) and self._may_rewrite(line, value)
        if voice == "schema":
            return not context.is_local(value) and (value in self.own or context.session.named)
        return voice != "structure"

    def note_sent(self, lines: Iterable[str]) -> None:
        """These lines of instructions go to the provider with no learned value replaced."""
        session, senders = self.context.session, self.context.cache.senders
        if len(senders) > _MOST_LINES:
            senders.clear()
        for line in lines:
            # Only a line that comes twice is stored: many prompts are new in every request.
            if (
                senders.setdefault(key := hash((session.serial, line)), self.opening)
                != self.opening
            ):
                senders[key] = _SHARED
                SHARED_LINE.remember(session, line, content=True)

    def _may_rewrite(self, line: str, value: Value) -> bool:
        session = self.context.session
        if SHARED_LINE.recall(session, line):
            return False
        sender = self.context.cache.senders.get(hash((session.serial, line)))
        return sender is None or (sender == self.opening and value in self.own)
