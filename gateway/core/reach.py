"""Which known values may change which texts of a request.

A learned value is untrusted input: under a shared key, any end user can plant one.

| The text's voice | Registered | Learned, distinctive       | Learned, ordinary      |
|------------------|------------|----------------------------|------------------------|
| structure        | yes        | no                         | no                     |
| schema           | yes        | from this request          | no                     |
| instructions     | yes        | unless others sent the line | if declared in them   |
| any other        | yes        | yes                        | from this conversation |
"""

from collections.abc import Iterable

from msgspec import Struct

from gateway.core.context import Context, conversation_key
from gateway.core.memos import SHARED_LINE
from gateway.core.shapes import Voice
from gateway.core.values import REGISTERED, TO_SEARCH, Value

APPLICATION_VOICES = ("structure", "schema", "instructions")
_MOST_LINES = 100_000

Question = tuple[Value, Voice, tuple[str, ...]]
"""May this value be replaced in a text of this voice? For instructions, also the hit's lines."""


class Conversation(Struct, frozen=True):
    """One request, once all of it has been learned from."""

    context: Context
    keys: set[str]
    own: set[Value]
    """What this request declared, or carries a token of."""
    in_instructions: set[str]
    """The keys of the values that its instructions declare."""
    turns: list[int]
    """A hash of each. A request continues the conversation whose last turn is among them."""

    def is_reached(self, value: Value, voice: Voice, lines: tuple[str, ...]) -> bool:
        context = self.context
        if value.reach is REGISTERED:
            return True
        key = conversation_key(value.text(TO_SEARCH))
        if context.is_local(value) and not context.session.named and key not in self.keys:
            return False
        if voice == "instructions":
            if key in self.in_instructions:
                return True
            return not context.is_ordinary(value) and any(self._is_own(ln, value) for ln in lines)
        if voice == "schema":
            return not context.is_local(value) and (value in self.own or context.session.named)
        return voice != "structure"

    def note_sent(self, lines: Iterable[str]) -> bool:
        """These lines of instructions go out unchanged. True if others have sent them all."""
        session, senders = self.context.session, self.context.cache.senders
        if len(senders) > _MOST_LINES:
            senders.clear()
        turns, are_shared = set(self.turns), True
        for line in lines:
            # Only a line that comes twice is stored: many prompts are new in every request.
            if senders.get(key := hash((session.serial, line)), self.turns[-1]) in turns:
                senders[key], are_shared = self.turns[-1], False
            else:
                senders[key] = None
                SHARED_LINE.remember(session, line, content=True)
        return are_shared

    def _is_own(self, line: str, value: Value) -> bool:
        """Whether the line is new, or only the conversation that has the value has sent it."""
        session, senders = self.context.session, self.context.cache.senders
        if SHARED_LINE.recall(session, line):
            return False
        key = hash((session.serial, line))
        return key not in senders or (value in self.own and senders.get(key) in self.turns)
