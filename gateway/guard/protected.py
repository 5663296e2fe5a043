"""The two passes over a part: learn its values, then replace every value that is known by then."""

from collections import Counter
from dataclasses import dataclass, field

from gateway.finding.haystack import fingerprint
from gateway.finding.known import ELLIPSIS
from gateway.finding.scanner import OWN_SECRET, Hit
from gateway.finding.stand_ins import HIDDEN
from gateway.finding.values import Reach, Value, looks_common
from gateway.guard.part import Part, Slot, unscannable
from gateway.guard.replace import BareNumbers, label_of, mode_of, stand_in_for, value_at
from gateway.guard.scope import Scope, conversation_key
from gateway.guard.tally import Stopped
from gateway.guard.tree import REMOVE, Place, edited
from gateway.text.exact_json import Json
from gateway.text.spans import splice

_LEARNS = ("replace", "learn")
TOOL_RESULT = "tool_result"
"""The class under which the leaves that `result.allow` hides are counted."""


@dataclass(slots=True)
class Outcome:
    """A part as it is sent, and what that rests on."""

    version: int
    """Of the session's index, when the part was last checked against it."""
    value: Json = None
    stopped: Counter[Stopped] = field(default_factory=Counter)
    lossy_stand_ins: set[str] = field(default_factory=set)
    common_seen: set[str] = field(default_factory=set)
    common_replaced: set[str] = field(default_factory=set)


class ProtectedPart:
    """May be kept and used for later requests of the same session: see `outcome`."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.brings: set[str] = set()
        """The common-looking values that this part makes members of the conversation."""
        self.carries_token = False
        self.carries_unknown_token = False
        self._outcome: Outcome | None = None
        self._fingerprint: bytes | None = None
        self._may_be_shortened = False

    def learn_declared(self, scope: Scope) -> None:
        for slot in self.part.slots:
            for hit in slot.declared if slot.use in _LEARNS else ():
                self._learn(scope, value_at(slot.reading.text, hit))

    def learn_detected(self, scope: Scope) -> None:
        """After `learn_declared` on every part, so that a declared address isn't also an email."""
        for slot in self.part.slots:
            reading = slot.reading
            for hit in scope.scanner.merge(reading.detected) if slot.use in _LEARNS else ():
                value = value_at(reading.text, hit, bare=slot.is_number)
                if not outranked(scope, value):
                    self._learn(scope, value)
            for token in reading.tokens:
                self.carries_token = True
                if (carried := scope.session.value_of(token.cls, token.id)) is None:
                    self.carries_unknown_token = True
                elif looks_common(carried.text.strip()):
                    self.brings.add(conversation_key(carried))

    def outcome(self, scope: Scope, place: Place) -> Outcome:
        """The last outcome, unless a value learned since or another conversation changes it."""
        last = self._outcome
        if last is None or not self._still_holds(scope, last):
            last = self._outcome = self._replace(scope, place)
        return last

    def _learn(self, scope: Scope, value: Value) -> None:
        if value.reach:
            scope.session.hold(value)
        if value.reach is Reach.CONVERSATION:
            self.brings.add(conversation_key(value))

    def _still_holds(self, scope: Scope, last: Outcome) -> bool:
        if last.common_seen and last.common_seen & scope.conversation != last.common_replaced:
            return False
        known = scope.session.known
        version = known.version
        if version == last.version:
            return True
        needles = known.needles_since(last.version)
        if self._fingerprint is None:
            forms = [form for slot in self.part.slots for form in slot.reading.forms()]
            self._may_be_shortened = any(map(ELLIPSIS.search, forms))
            self._fingerprint = b"\0".join(map(fingerprint, forms))
        if needles is None:
            return False
        if self._may_be_shortened:
            needles = [needle[:3] for needle in needles]
        if any(map(self._fingerprint.__contains__, needles)):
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
        for slot in part.slots:
            if slot.use == "learn" or not (hits := _hits(scope, slot, outcome)):
                continue
            if slot.use == "replace":
                edits.append((slot.place, _replaced(scope, slot, hits, outcome)))
            elif slot.use == "refuse":
                cls = label_of(hits[0].cls)
                scope.tally.stopped[Stopped("request", cls, "refused")] += 1
                reason = f"a PDF holds a value of class {cls} and cannot be edited. Send its text"
                raise unscannable(place, reason + " instead, and the value will be replaced")
            else:
                outcome.stopped[Stopped("request", label_of(hits[0].cls), "dropped")] += 1
                edits.append((slot.place, REMOVE))
        outcome.value = edited(part.value, edits, part.depth) if edits else part.value
        return outcome


def outranked(scope: Scope, value: Value) -> bool:
    """Whether the value is hunted already, under a class that would win."""
    ranks = scope.scanner.ranks
    twins = scope.session.known.same_as(value.text) + scope.scanner.registered.same_as(value.text)
    return any(
        twin.reach >= Reach.SESSION
        and scope.is_live(twin)
        and ranks.get(twin.cls, ()) > ranks[value.cls]
        for twin in twins
    )


def is_secret(hit: Hit) -> bool:
    return hit.cls in ("credential", OWN_SECRET)


def _hits(scope: Scope, slot: Slot, outcome: Outcome) -> list[Hit]:
    def applies(value: Value) -> bool:
        if not slot.role.common and looks_common(value.text):
            return value.reach is Reach.REGISTERED and scope.is_live(value)
        if scope.is_limited(value):
            key = conversation_key(value)
            outcome.common_seen.add(key)
            if key in scope.conversation:
                outcome.common_replaced.add(key)
        return scope.applies(value)

    hits = scope.scanner.known(slot.reading, scope.session.known, applies)
    detected = slot.reading.detected
    if slot.use == "drop if known":
        detected = list(filter(is_secret, detected))
    return scope.scanner.merge(hits + detected + slot.declared)


def _replaced(scope: Scope, slot: Slot, hits: list[Hit], outcome: Outcome) -> str:
    text = slot.reading.text
    if slot.is_number:
        hits = [hits[0]._replace(start=0, end=len(text))]
    numbers = BareNumbers(text)
    edits: list[tuple[int, int, str]] = []
    for hit in hits:
        hit, quote = (hit, "") if slot.is_number else numbers.around(hit)
        if edits and hit.start < edits[-1][1]:
            continue  # a second hit in the same number
        stand_in = stand_in_for(scope, text, hit, bare=slot.is_number or bool(quote))
        mode = mode_of(scope, hit.cls)
        outcome.stopped[Stopped("request", label_of(hit.cls), mode)] += 1
        if mode != "token":
            outcome.lossy_stand_ins.add(stand_in)
        edits.append((hit.start, hit.end, quote + stand_in + quote))
    return splice(text, edits)
