"""The two passes over a part: learn its values, then replace every value that is known by then."""

from functools import cache

from msgspec import Struct, field

from gateway.core.context import Scope, conversation_key
from gateway.core.hits import Hit, is_secret
from gateway.core.parts import Part, Slot, unscannable
from gateway.core.replace import BareNumbers, label_of, stand_in, stand_in_for, value_at
from gateway.core.shapes import SOURCE
from gateway.core.stand_ins import HIDDEN
from gateway.core.tally import Stopped
from gateway.core.tree import REMOVE, Place, edited
from gateway.core.values import CONVERSATION, REGISTERED, Value, looks_common
from gateway.finding.scanner import Reading
from gateway.index.fingerprint import Fingerprint
from gateway.index.spellings import keys_of
from gateway.text.exact_json import Json
from gateway.text.spans import Edit, splice

_BYTES_PER_BYTE = 20
_BYTES_PER_SLOT = 1000
_BYTES_PER_PART = 5000
_BYTES_PER_NEEDLE = 128
"""Ruling out one new value costs about as much as searching this much of a part's weight."""
_LEARNS = ("replace", "learn")
TOOL_RESULT = "tool_result"
"""The class under which the leaves that `result.allow` hides are counted."""


class Outcome(Struct, gc=False):
    """A part as it is sent, and what that rests on."""

    version: int
    """Of the session's index, when the part was last checked against it."""
    value: Json = None
    stopped: dict[Stopped, int] = field(default_factory=dict)
    lossy_stand_ins: set[str] = field(default_factory=set)
    source_edits: dict[str, list[Edit]] = field(default_factory=dict)
    common_seen: set[str] = field(default_factory=set)
    common_replaced: set[str] = field(default_factory=set)

    def add(self, other: "Outcome") -> None:
        """All but the value and the version."""
        for what, count in other.stopped.items():
            self.stopped[what] = self.stopped.get(what, 0) + count
        self.lossy_stand_ins |= other.lossy_stand_ins
        self.source_edits |= other.source_edits
        self.common_seen |= other.common_seen
        self.common_replaced |= other.common_replaced


class ProtectedPart:
    """May be kept and used for later requests of the same session: see `outcome`."""

    __slots__ = ("_fingerprint", "_outcome", "brings", "carries_token", "part", "weight")

    def __init__(self, part: Part, size: int) -> None:
        """`size` is that of the part's JSON."""
        self.part = part
        self.weight = _BYTES_PER_PART + _BYTES_PER_BYTE * size + _BYTES_PER_SLOT * len(part.slots)
        """An estimate of the memory that it takes."""
        self.brings: set[str] = set()
        """The common-looking values that this part makes members of the conversation."""
        self.carries_token = False
        self._outcome: Outcome | None = None
        self._fingerprint: Fingerprint | None = None

    def learn_declared(self, scope: Scope) -> None:
        for slot in self.part.slots:
            if slot.declared and slot.use in _LEARNS:
                for hit in slot.declared:
                    self._learn(scope, slot, hit, value_at(slot.reading.text, hit))

    def learn_detected(self, scope: Scope) -> bool:
        """After `learn_declared` on every part, so that a declared address isn't also an email.

        False if the part may not be kept: it carries a token that may yet become known.
        """
        is_settled = True
        for slot in self.part.slots:
            reading = slot.reading
            if reading.detected and slot.use in _LEARNS:
                for hit in scope.scanner.merge(reading.detected):
                    value = value_at(reading.text, hit, bare=slot.is_number)
                    if hit[:3] not in slot.stand_ins and not outranked(scope, value):
                        self._learn(scope, slot, hit, value)
            for token in reading.tokens:
                self.carries_token = True
                if (carried := scope.session.value_of(token.cls, token.id)) is None:
                    is_settled = False
                elif looks_common(carried.text.strip()):
                    self.brings.add(conversation_key(carried))
        return is_settled

    def outcome(self, scope: Scope, place: Place) -> Outcome:
        """The last outcome, unless a value learned since or another conversation changes it."""
        last = self._outcome
        if last is None or not self._still_holds(scope, last):
            last = self._outcome = self._replace(scope, place)
        return last

    def fingerprint(self) -> Fingerprint:
        if self._fingerprint is None:
            texts: list[str] = []
            for slot in self.part.slots:
                texts += slot.reading.forms()
            self._fingerprint = Fingerprint(texts)
        return self._fingerprint

    def _learn(self, scope: Scope, slot: Slot, hit: Hit, value: Value) -> None:
        if scope.scanner.modes[value.cls] != "token" and value.reach:
            scope.session.hold(value)
        slot.stand_ins[hit[:3]] = stand_in(scope, value)
        if value.reach is CONVERSATION:
            self.brings.add(conversation_key(value))

    def _still_holds(self, scope: Scope, last: Outcome) -> bool:
        if last.common_seen and last.common_seen & scope.conversation != last.common_replaced:
            return False
        known = scope.session.known
        version = known.version
        if version == last.version:
            return True
        needles = known.needles_since(last.version)
        if needles is None or len(needles) * _BYTES_PER_NEEDLE > self.weight:
            return False
        if self.fingerprint().may_hold(needles):
            return False
        last.version = version
        return True

    def _replace(self, scope: Scope, place: Place) -> Outcome:
        part = self.part
        outcome = Outcome(scope.session.known.version)
        edits = part.edits.copy()
        if part.hidden_leaves:
            outcome.stopped[Stopped("request", TOOL_RESULT, "hidden")] = part.hidden_leaves
            outcome.lossy_stand_ins.add(HIDDEN)
        clean: set[tuple[Reading, bool]] = set()
        for slot in part.slots:
            text = slot.reading, slot.role.common
            if slot.use == "learn" or (text in clean and not slot.declared):
                continue
            if not (hits := _hits(scope, slot, outcome)):
                if slot.use == "replace":
                    clean.add(text)
                continue
            if slot.use == "replace":
                edits.append((slot.place, _replaced(scope, slot, hits, outcome)))
            elif slot.use == "refuse":
                cls = label_of(hits[0].cls)
                scope.tally.stopped[Stopped("request", cls, "refused")] += 1
                reason = f"a PDF holds a value of class {cls} and cannot be edited. Send its text"
                raise unscannable(place, reason + " instead, and the value will be replaced")
            else:
                dropped = _stopped(hits[0].cls, "dropped")
                outcome.stopped[dropped] = outcome.stopped.get(dropped, 0) + 1
                edits.append((slot.place, REMOVE))
        outcome.value = edited(part.value, edits, part.depth) if edits else part.value
        return outcome


def outranked(scope: Scope, value: Value) -> bool:
    """Whether the value is hunted already, under a class that would win."""
    ranks, keys = scope.scanner.ranks, keys_of(value.text)
    for twin in scope.session.known.filed_under(keys) + scope.scanner.registered.filed_under(keys):
        is_hunted = twin.reach > CONVERSATION and scope.is_live(twin)
        # Between equals, one that was a number wins, so that it is restored as a number.
        if is_hunted and (ranks.get(twin.cls, ()), twin.literal) > (ranks[value.cls], False):
            return True
    return False


def _hits(scope: Scope, slot: Slot, outcome: Outcome) -> list[Hit]:
    def applies(value: Value) -> bool:
        if value.reach is not CONVERSATION and slot.role.common:
            return scope.is_live(value)
        if not slot.role.common and looks_common(value.text):
            return value.reach is REGISTERED and scope.is_live(value)
        if scope.is_limited(value):
            key = conversation_key(value)
            outcome.common_seen.add(key)
            if key in scope.conversation:
                outcome.common_replaced.add(key)
        return scope.applies(value)

    # Most often a value would be found where it has just been learned.
    hits = scope.scanner.known(slot.reading, scope.session.known, applies, slot.stand_ins)
    if scope.echoes and slot.role.common:
        hits += scope.scanner.known(slot.reading, scope.echoes, scope.is_live, slot.stand_ins)
    detected = slot.reading.detected
    if slot.use == "drop if known":
        detected = list(filter(is_secret, detected))
    return scope.scanner.merge(hits + detected + slot.declared)


def _replaced(scope: Scope, slot: Slot, hits: list[Hit], outcome: Outcome) -> str:
    text = slot.reading.text
    if slot.is_number:
        hits = [hits[0]._replace(start=0, end=len(text))]
    numbers, modes, stopped = BareNumbers(text), scope.scanner.modes, outcome.stopped
    edits: list[Edit] = []
    for hit in hits:
        hit, quote = (hit, "") if slot.is_number else numbers.around(hit)
        if edits and hit.start < edits[-1][1]:
            continue  # a second hit in the same number
        shown = slot.stand_ins.get(hit[:3]) if hit.field or not quote else None
        shown = shown or stand_in_for(scope, text, hit, bare=slot.is_number or bool(quote))
        what = _stopped(hit.cls, modes[hit.cls])
        stopped[what] = stopped.get(what, 0) + 1
        if what.action != "token":
            outcome.lossy_stand_ins.add(shown)
        edits.append((hit.start, hit.end, quote + shown + quote))
    if slot.role is SOURCE:
        outcome.source_edits[text] = edits
    return splice(text, edits)


@cache
def _stopped(cls: str, action: str) -> Stopped:
    return Stopped("request", label_of(cls), action)
