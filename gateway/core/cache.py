"""Parts that were protected before, and every condition on using one again."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock
from typing import Any

from msgspec import Struct

from gateway.core.context import Context
from gateway.core.learn import Learned
from gateway.core.parts import EarlierTurns, Part
from gateway.core.reach import Conversation
from gateway.core.replace import Outcome

Key = tuple[int, str, str, bytes]
"""The session's serial, the layout's name, the part's member, and the part's JSON."""

_BYTES_PER_PART, _BYTES_PER_SLOT, _BYTES_PER_CHARACTER, _BYTES_PER_BYTE = 5000, 1000, 17, 3


class KeptPart(Struct):
    key: Key
    part: Part
    learned: Learned | None = None
    outcome: Outcome | None = None
    turns: Sequence["KeptPart"] = ()
    """Those that it stands for, if it is a run: see `cut.py`."""
    last_run: int = 0
    """The hash of the key of the last run that it would have ended."""
    summary: Any = None
    """Of its texts, for ruling out values that were learned later."""
    weight: int = 0


class PartCache:
    """Bounded by an estimate of the memory that it holds. The longest unused part goes first."""

    def __init__(self, capacity: int = 96 << 20) -> None:
        self.senders: dict[int, int | None] = {}
        """The last turn that came with each line of instructions, or None if it is shared."""
        self._capacity = capacity
        self._weight = 0
        self._parts: OrderedDict[Key, KeptPart] = OrderedDict()
        self._lock = Lock()

    def get(self, context: Context, key: Key, earlier: EarlierTurns) -> KeptPart | None:
        """A part that reading again would not change, or a run, whose turns are yet to be asked."""
        with self._lock:
            if (kept := self._parts.get(key)) is None or _is_particular(context):
                return None
            # A run's turns are weighed on their own, so they must stay for as long as it does.
            for each in (kept, *kept.turns):
                if self._parts.get(each.key) is not each:
                    return None
                self._parts.move_to_end(each.key)
        return kept if kept.turns or not is_stale(context, kept.part, earlier) else None

    def put(self, context: Context, kept: KeptPart) -> None:
        """Once it has been learned from. A token that is unknown now may yet become known."""
        assert kept.learned
        kept.weight = _BYTES_PER_PART + _BYTES_PER_BYTE * len(kept.key[-1])
        for slot in () if kept.turns else kept.part.slots:
            kept.weight += _BYTES_PER_SLOT + _BYTES_PER_CHARACTER * len(slot.reading.text)
        is_too_large = kept.weight > self._capacity // 4
        if is_too_large or _is_particular(context) or kept.learned.carries_unknown_token:
            return
        with self._lock:
            if replaced := self._parts.pop(kept.key, None):
                self._weight -= replaced.weight
            self._parts[kept.key] = kept
            self._weight += kept.weight
            while self._weight > self._capacity:
                self._weight -= self._parts.popitem(last=False)[1].weight


def is_stale(context: Context, part: Part, earlier: EarlierTurns) -> bool:
    """Whether something has changed that reading the part took for granted."""
    for call_id, had in part.answered_calls:
        if earlier.calls.get(call_id, ()) != had:
            return True
    return bool(
        part.read_at <= time.time() - context.session.grace  # reading it again renews its values
        or (part.schemas and part.forced_tool != context.facts.forced_tool)
        or (part.missed_memos and context.session.recalls_any(part.missed_memos))
        or (part.answered_question and part.answered_question != (earlier.question,))
    )


def last_outcome(kept: KeptPart, conversation: Conversation) -> Outcome | None:
    """Unless a value learned since, or another conversation, may change it."""
    last = kept.outcome
    return last if last and _still_holds(kept, last, conversation) else None


def _still_holds(kept: KeptPart, last: Outcome, conversation: Conversation) -> bool:
    for asked, answer in last.answers.items():
        if conversation.is_reached(*asked) != answer:
            return False
    context = conversation.context
    index = context.session.known
    if (version := index.version) != last.version:
        readings = (slot.reading for slot in kept.part.slots)
        summary = kept.summary = kept.summary or context.scanner.summary_of(readings)
        if summary.may_hold_newer(index, last.version):
            return False
        last.version = version
    return True


def _is_particular(context: Context) -> bool:
    """What an MCP server answers is read by what it was asked, which the key does not show."""
    return bool(context.mcp_server or context.echoes)
