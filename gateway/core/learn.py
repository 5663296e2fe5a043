"""The first pass over a request's new parts: its values go into the session, a class at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from gateway.core.context import Context, conversation_key
from gateway.core.hits import Hit
from gateway.core.parts import Part, Slot
from gateway.core.reach import APPLICATION_VOICES
from gateway.core.stand_ins import HIDDEN, hint_text, masked, token_text
from gateway.core.values import (
    CONVERSATION,
    NOWHERE,
    TO_SEARCH,
    Plaintext,
    Reach,
    Value,
    learned_reach,
)
from gateway.work.deadline import checkpoint, in_steps

_LEARNS = ("replace", "learn", "collect")

Column = list[tuple[Slot, Hit, Plaintext]]
"""Values of one class, and where each stands."""


class Learned(Struct):
    """What a part brings to its conversation."""

    values: set[Value] = field(default_factory=set)
    """Those that were learned here or whose tokens stand here."""
    local_keys: set[str] = field(default_factory=set)
    in_instructions: set[str] = field(default_factory=set)
    turns: list[int] = field(default_factory=list)
    """A hash of its last text, unless the application wrote that."""
    carries_token: bool = False
    carries_unknown_token: bool = False

    def add(self, other: "Learned") -> None:
        self.values |= other.values
        self.local_keys |= other.local_keys
        self.in_instructions |= other.in_instructions
        self.turns += other.turns
        self.carries_token |= other.carries_token


def learn(context: Context, parts: list[Part]) -> list[Learned]:
    """Fields come first, so that a declared address isn't also an email."""
    slots = [slot for part in parts for slot in part.slots if slot.use in _LEARNS]
    for column in _columns(context, ((slot, slot.declared) for slot in slots if slot.declared)):
        _learn(context, column)
    detected = ((slot, _undeclared(context, slot)) for slot in slots if slot.reading.detected)
    for column in _columns(context, detected):
        if column := _unless_outranked(context, column):
            _learn(context, column)
    return [_taught_by(context, part) for part in parts]


def stand_in(context: Context, value: Plaintext, reach: Reach = NOWHERE) -> str:
    return _stand_ins(context, [value], [reach])[0][0]


def stand_in_for(context: Context, text: str, hit: Hit, *, bare: bool = False) -> str:
    checkpoint()
    if hit.known:
        context.session.keep(hit.known)
    return stand_in(context, context.scanner.meaning_of(text, hit, bare))


def _stand_ins(
    context: Context, values: Sequence[Plaintext], reaches: Sequence[Reach]
) -> tuple[list[str], Sequence[Value | None]]:
    """For values of one class. Each is held here, so no token exists that cannot be restored."""
    cls, session = values[0].cls, context.session
    if (mode := context.scanner.modes[cls]) == "token":
        ids, held = session.hold_all(values, reaches)
        return [token_text(cls, token_id) for token_id in ids], held
    fixed = hint_text(context.policy, cls) if mode == "hint" else HIDDEN
    return [masked(value.text) if mode == "masked" else fixed for value in values], [
        session.hold(value, reach)[1] if reach or not context.enforcing else None
        for value, reach in zip(values, reaches, strict=True)
    ]


def _undeclared(context: Context, slot: Slot) -> list[Hit]:
    hits = context.scanner.merge(slot.reading.detected)
    classes = {hit.cls for hit in hits}
    declared = {hit.span for hit in slot.declared if hit.cls in classes}
    return [hit for hit in hits if hit.span not in declared] if declared else hits


def _columns(context: Context, found: Iterable[tuple[Slot, list[Hit]]]) -> Iterator[Column]:
    """A few hundred at a time. The highest class comes first, since it may outrank the next."""
    ranks, meaning_of = context.scanner.ranks, context.scanner.meaning_of
    kinds: defaultdict[tuple[str, bool], Column] = defaultdict(list)
    for slot, hits in found:
        text, is_number = slot.reading.text, slot.is_number
        for some in in_steps(hits):
            for hit in some:
                value = meaning_of(text, hit, is_number)
                kinds[value.cls, value.literal].append((slot, hit, value))
    for kind in sorted(kinds, key=lambda kind: (ranks[kind[0]], kind[1]), reverse=True):
        yield from in_steps(kinds[kind])


def _learn(context: Context, column: Column) -> None:
    reaches = [learned_reach(value.text) if hit.spreads else NOWHERE for _, hit, value in column]
    made = _stand_ins(context, [value for _, _, value in column], reaches)
    for (slot, hit, _), shown, held in zip(column, *made, strict=True):
        slot.stand_ins[hit] = shown
        if held:
            slot.values.append(held)


def _unless_outranked(context: Context, column: Column) -> Column:
    """Without those that are searched for everywhere already, under a class that would win."""
    scanner, ranks = context.scanner, context.scanner.ranks

    def wins(twin: Value) -> bool:
        # Between equals, one that was a number wins, so that it is restored as a number.
        is_higher = (ranks.get(twin.cls, ()), twin.literal) > (ranks[column[0][2].cls], False)
        return is_higher and context.is_live(twin) and not context.is_local(twin)

    twins = scanner.twins_of([value.text for _, _, value in column], context.session.known)
    pairs = zip(column, twins, strict=True)
    return [one for one, its_twins in pairs if not (its_twins and any(map(wins, its_twins)))]


def _taught_by(context: Context, part: Part) -> Learned:
    learned, session, parts_of = Learned(), context.session, context.scanner.parts_of
    in_instructions: set[Value] = set()
    for slot in part.slots:
        values = slot.values
        if slot.reading.tokens:
            carried = [session.value_of(token.id) for token in slot.reading.tokens]
            learned.carries_token = True
            learned.carries_unknown_token |= not all(carried)
            values = [*values, *filter(None, carried)]
        if values:
            learned.values.update(values)
            in_instructions.update(values if slot.voice == "instructions" else ())
    if part.slots and part.slots[-1].voice not in APPLICATION_VOICES:
        learned.turns.append(hash(part.slots[-1].reading.text))
    for _, call in part.calls:
        learned.values.update(filter(None, map(session.value_of, call.given)))
    for some in in_steps(learned.values):
        local = [v.text(TO_SEARCH) for v in some if v.reach is CONVERSATION or context.is_local(v)]
        if pieces := parts_of(some):
            session.hold_all(pieces, [CONVERSATION] * len(pieces))
        learned.local_keys.update(map(conversation_key, local + [one.text for one in pieces]))
    for some in in_steps(in_instructions) if in_instructions else ():
        texts = [value.text(TO_SEARCH) for value in some] + [one.text for one in parts_of(some)]
        learned.in_instructions.update(map(conversation_key, texts))
    return learned
