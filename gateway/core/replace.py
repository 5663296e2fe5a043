"""The two passes over a part: learn its values, then replace every value that is known by then."""

import re
from collections import Counter
from itertools import takewhile

from msgspec import Struct, field

from gateway.core.context import Context, conversation_key
from gateway.core.hits import DETECTED, Hit, is_secret, label_of
from gateway.core.parts import Part, Slot
from gateway.core.reach import APPLICATION_VOICES, Conversation, Question
from gateway.core.shapes import SOURCE, Voice
from gateway.core.stand_ins import HIDDEN, hint_text, masked, token_text
from gateway.core.tally import Stopped
from gateway.core.tree import REMOVE, edited
from gateway.core.values import (
    CONVERSATION,
    NOWHERE,
    REGISTERED,
    TO_SEARCH,
    Plaintext,
    Reach,
    Value,
    learned_reach,
)
from gateway.text.exact_json import Json
from gateway.text.spans import Edit, splice
from gateway.work.deadline import checkpoint

_LEARNS = ("replace", "learn", "collect")
_CANNOT_REPLACE = {
    "refuse": "a value of class {} stands where it cannot be replaced. Remove it",
    "link": "a link holds a value of class {}, and the provider could not fetch it with a token."
    " Use a link without the value, or send the content itself",
}
_LONGEST_LINE = 2000
_LINE = re.compile(rf".{{1,{_LONGEST_LINE}}}")
TOOL_RESULT = "tool_result"
"""The class under which the leaves that `result.allow` hides are counted."""


class Learned(Struct):
    """What the first pass made of a part."""

    stand_ins: dict[Slot, dict[tuple[int, int, str], str]] = field(default_factory=dict)
    """Of the values that were learned in each slot, by span and class."""
    values: set[Value] = field(default_factory=set)
    """Those that were learned here, or whose tokens stand here."""
    local_keys: set[str] = field(default_factory=set)
    in_instructions: set[str] = field(default_factory=set)
    carries_token: bool = False
    carries_unknown_token: bool = False


class Outcome(Struct):
    """What the second pass made of a part: the part as it is sent, and what that rests on."""

    version: int
    """Of the session's index, when the part was last checked against it."""
    value: Json = None
    stopped: Counter[Stopped] = field(default_factory=Counter)
    obstacles: list[str] = field(default_factory=list)
    """Why the part cannot be sent."""
    lossy_stand_ins: set[str] = field(default_factory=set)
    source_edits: dict[str, list[Edit]] = field(default_factory=dict)
    replaced: set[Value] = field(default_factory=set)
    spared: set[Value] = field(default_factory=set)
    """Known values that stand here, and that `reach.py` says to leave or a link needs."""
    answers: dict[Question, bool] = field(default_factory=dict)
    unshared_lines: set[str] = field(default_factory=set)
    """Of instructions: no learned value changed them, and others may not have sent them yet."""


def stand_in(
    context: Context, value: Plaintext, reach: Reach = NOWHERE
) -> tuple[str, Value | None]:
    """A token's value is put in the vault here, so no token exists that cannot be restored."""
    mode = context.scanner.modes[value.cls]
    is_held = mode == "token" or reach or not context.enforcing
    token_id, held = context.session.hold(value, reach) if is_held else ("", None)
    if mode == "token":
        return token_text(value.cls, token_id), held
    if mode == "masked":
        return masked(value.text), held
    return hint_text(context.policy, value.cls) if mode == "hint" else HIDDEN, held


def stand_in_for(context: Context, text: str, hit: Hit, *, bare: bool = False) -> str:
    if hit.known:
        context.session.keep(hit.known)
    return stand_in(context, context.scanner.meaning_of(text, hit, bare=bare))[0]


def learn_declared(context: Context, part: Part) -> Learned:
    learned = Learned()
    for slot in part.slots:
        if slot.declared and slot.use in _LEARNS:
            for hit in slot.declared:
                value = context.scanner.meaning_of(slot.reading.text, hit)
                _learn(context, learned, slot, hit, value)
    return learned


def learn_detected(context: Context, part: Part, learned: Learned) -> None:
    """After `learn_declared` on every part, so that a declared address isn't also an email."""
    scanner = context.scanner
    for slot in part.slots:
        reading = slot.reading
        if reading.detected and slot.use in _LEARNS:
            for hit in scanner.merge(reading.detected):
                if hit[:3] not in learned.stand_ins.get(slot, ()):
                    value = scanner.meaning_of(reading.text, hit, bare=_is_number(slot))
                    if not _is_outranked(context, value):
                        _learn(context, learned, slot, hit, value)
        for token in reading.tokens:
            learned.carries_token = True
            if carried := context.session.value_of(token.id):
                _join_conversation(context, learned, slot.voice, carried)
            else:
                learned.carries_unknown_token = True
    for _, call in part.calls:
        for given in filter(None, map(context.session.value_of, call.given)):
            _join_conversation(context, learned, "model", given)


def replace_in(conversation: Conversation, part: Part, learned: Learned) -> Outcome:
    outcome = Outcome(conversation.context.session.known.version)
    edits = part.edits.copy()
    collected: dict[Slot, list[Edit]] = {}
    if part.withheld:
        outcome.stopped[Stopped("request", "attachment", "dropped")] = part.withheld
    if part.hidden_leaves:
        outcome.stopped[Stopped("request", TOOL_RESULT, "hidden")] = part.hidden_leaves
        outcome.lossy_stand_ins.add(HIDDEN)
    for slot in part.slots:
        stand_ins = learned.stand_ins.get(slot) or {}
        if slot.use == "learn" or not (hits := _hits(conversation, slot, stand_ins, outcome)):
            continue
        checkpoint()
        if slot.use in ("replace", "collect"):
            collected[slot] = _edits(conversation.context, slot, hits, stand_ins, outcome)
            if slot.use == "replace":
                edits.append((slot.leaf.place, splice(slot.reading.text, collected[slot])))
        elif slot.use in ("refuse", "link"):
            outcome.stopped[Stopped("request", cls := label_of(hits[0].cls), "refused")] += 1
            outcome.obstacles.append(_CANNOT_REPLACE[slot.use].format(cls))
        else:
            outcome.stopped[Stopped("request", label_of(hits[0].cls), "dropped")] += 1
            edits.append((slot.leaf.place, REMOVE))
    for place, slots, rebuild in part.documents:
        if any(slot in collected for slot in slots):
            edits.append((place, rebuild([collected.get(slot, []) for slot in slots])))
    outcome.value = edited(part.value, edits, len(part.place))
    return outcome


def _learn(context: Context, learned: Learned, slot: Slot, hit: Hit, value: Plaintext) -> None:
    checkpoint()
    shown, held = stand_in(context, value, min(learned_reach(value.text), hit.furthest))
    learned.stand_ins.setdefault(slot, {})[hit[:3]] = shown
    if held:
        _join_conversation(context, learned, slot.voice, held)


def _join_conversation(context: Context, learned: Learned, voice: Voice, value: Value) -> None:
    text = value.text(TO_SEARCH)
    keys = [conversation_key(text)] if context.is_local(value) else []
    if value not in learned.values or voice == "instructions":
        for piece in context.scanner.parts_of(value.cls, text):
            context.session.hold(Plaintext(value.cls, piece), CONVERSATION)
            keys.append(conversation_key(piece))
    learned.values.add(value)
    learned.local_keys.update(keys)
    if voice == "instructions":
        learned.in_instructions.update(keys, [conversation_key(text)])


def _is_outranked(context: Context, value: Plaintext) -> bool:
    """Whether the value is searched for everywhere already, under a class that would win."""
    ranks = context.scanner.ranks
    # Between equals, one that was a number wins, so that it is restored as a number.
    return any(
        (ranks.get(twin.cls, ()), twin.literal) > (ranks[value.cls], False)
        and context.is_live(twin)
        and not context.is_local(twin)
        for twin in context.scanner.twins_of(value.text, context.session.known)
    )


def _hits(
    conversation: Conversation,
    slot: Slot,
    learned_here: dict[tuple[int, int, str], str],
    outcome: Outcome,
) -> list[Hit]:
    context, reading, voice = conversation.context, slot.reading, slot.voice
    hits, changed_lines = [], set[str]()
    instructions = _as_instructions(context, slot)
    for hit in context.scanner.known(reading, context.session.known, context.is_live, learned_here):
        checkpoint()
        value = hit.known
        assert value
        if voice in APPLICATION_VOICES or context.is_local(value):
            lines = _lines(instructions, hit.start, hit.end)
            question = value, voice, lines
            outcome.answers[question] = conversation.is_reached(*question)
            if not outcome.answers[question]:
                outcome.spared.add(value)
                continue
            changed_lines.update(lines if value.reach is not REGISTERED else ())
        outcome.replaced.add(value)
        hits.append(hit)
    if instructions:
        outcome.unshared_lines |= set(_LINE.findall(instructions)) - changed_lines
    if (slot.echoes or context.echoes) and voice != "structure":
        hits += context.scanner.echoes(reading, (*slot.echoes, *context.echoes))
    detected = reading.detected
    if slot.use == "drop if known":
        detected = list(filter(is_secret, detected))
    hits += detected + slot.declared
    if slot.spares:
        outcome.spared.update(hit.known for hit in hits if hit.known and slot.spares(hit))
        hits = [hit for hit in hits if not slot.spares(hit)]
    return context.scanner.replaced(reading.text, hits)


def _edits(
    context: Context,
    slot: Slot,
    hits: list[Hit],
    learned_here: dict[tuple[int, int, str], str],
    outcome: Outcome,
) -> list[Edit]:
    text, scanner, is_number = slot.reading.text, context.scanner, _is_number(slot)
    whole = [(hits[0]._replace(start=0, end=len(text)), "")]
    edits: list[Edit] = []
    for hit, quote in whole if is_number else scanner.with_quotes(text, hits):
        checkpoint()
        if edits and hit.start < edits[-1][1]:
            continue  # a second hit in the same number
        shown = learned_here.get(hit[:3]) if hit.origin is not DETECTED or not quote else None
        shown = shown or stand_in_for(context, text, hit, bare=is_number or bool(quote))
        outcome.stopped[Stopped("request", label_of(hit.cls), scanner.modes[hit.cls])] += 1
        if scanner.modes[hit.cls] != "token":
            outcome.lossy_stand_ins.add(shown)
        edits.append((hit.start, hit.end, quote + shown + quote))
    if slot.leaf.role is SOURCE:
        outcome.source_edits[text] = edits
    return edits


def _is_number(slot: Slot) -> bool:
    return not isinstance(slot.leaf.value, str)


def _as_instructions(context: Context, slot: Slot) -> str:
    """The text with its own values blanked, since the provider does not get those."""
    if slot.voice != "instructions":
        return ""
    found = context.scanner.merge(slot.reading.detected + slot.declared)
    return splice(slot.reading.text, [(h.start, h.end, "\0" * (h.end - h.start)) for h in found])


def _lines(text: str, start: int, end: int) -> tuple[str, ...]:
    """Those that a span touches. A long line counts as several, so that little is kept of it."""
    start -= (start - text.rfind("\n", 0, start) - 1) % _LONGEST_LINE
    return tuple(
        line[0] for line in takewhile(lambda line: line.start() < end, _LINE.finditer(text, start))
    )
