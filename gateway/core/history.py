"""A conversation's earlier turns as one part, so that a turn costs what is new in it."""

from math import inf

from gateway.core.context import Scope
from gateway.core.parts import Part
from gateway.core.protected import Outcome, ProtectedPart
from gateway.core.tree import Place
from gateway.index.fingerprint import Fingerprint


class History(ProtectedPart):
    """The first items of a list. Its outcome's value has those that are changed, by index.

    It grows in place, so a request takes it out of the cache for as long as it uses it.
    """

    __slots__ = ("_in_fingerprint", "_in_outcome", "last", "turns", "written")

    def __init__(self) -> None:
        super().__init__(Part(None, 0, "", inf), 0)
        self.turns: list[ProtectedPart] = []
        self.written = self.last = b""
        """The JSON of a list of the turns, and of the last one."""
        self._in_outcome = self._in_fingerprint = 0
        """How many of the turns each covers so far."""

    def extend(self, turns: list[ProtectedPart], written: list[bytes]) -> None:
        """With parts that have been learned from, and are current."""
        whole = self.part
        for turn in turns:
            part = turn.part
            whole.read_at = min(whole.read_at, part.read_at)
            whole.slots += part.slots
            whole.missed_memos += part.missed_memos
            whole.uninspected += part.uninspected
            if part.schemas:
                whole.schemas |= part.schemas
                whole.forced_tool = part.forced_tool
            for call_id, tool in part.answers.items():
                if not whole.calls.get(call_id):  # else no later request can change its tool
                    whole.answers[call_id] = tool
            whole.calls |= part.calls
            self.brings |= turn.brings
            self.carries_token |= turn.carries_token
            self.weight += turn.weight
        if turns:
            start = self.written[:-1] + b"," if self.turns else b"["
            self.written, self.last = b"%b%b]" % (start, b",".join(written)), written[-1]
            self.turns += turns

    def outcome(self, scope: Scope, place: Place) -> Outcome:
        whole = self._outcome
        if whole is None or not self._still_holds(scope, whole):
            whole = self._outcome = Outcome(scope.session.known.version)
            self._in_outcome = 0
        for index in range(self._in_outcome, len(self.turns)):
            turn = self.turns[index]
            outcome = turn.outcome(scope, (place[0], index))
            if outcome.value is not turn.part.value:
                whole.value = whole.value or {}
                whole.value[index] = outcome.value
            whole.add(outcome)
        self._in_outcome = len(self.turns)
        return whole

    def fingerprint(self) -> Fingerprint:
        """Of the turns that the outcome covers. Each later one is checked by itself."""
        whole = self._fingerprint = self._fingerprint or Fingerprint(())
        added = self.turns[self._in_fingerprint : self._in_outcome]
        whole.extend([turn.fingerprint() for turn in added])
        self._in_fingerprint = self._in_outcome
        return whole
