"""The two passes over a part: learn its values, then replace every value that is known by then."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.core.context import Context, conversation_key
from gateway.core.hits import DETECTED, Hit, is_secret, label_of
from gateway.core.parts import Part, Slot
from gateway.core.reach import APPLICATION_VOICES, Conversation, Question
from gateway.core.shapes import REMOVE, SOURCE
from gateway.core.stand_ins import HIDDEN, hint_text, masked, token_text
from gateway.core.tally import Stopped
from gateway.core.tree import edited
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
_AT_A_TIME = 500

Found = tuple[Slot, Hit, Plaintext]


class Learned(Struct):
    """What the first pass made of a part."""

    stand_ins: dict[Slot, dict[tuple[int, int, str], str]] = field(default_factory=dict)
    """Of the values that were learned in each slot, by span and class."""
    values: dict[Value, bool] = field(default_factory=dict)
    """Those that were learned here or whose tokens stand here, and whether in instructions."""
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
    classes: dict[str, int] = field(default_factory=dict)
    """How many stand-ins of each were written."""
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
    is_held = context.scanner.modes[value.cls] == "token" or reach or not context.enforcing
    token_id, held = context.session.hold(value, reach) if is_held else ("", None)
    return _shown(context, value, token_id), held


def _shown(context: Context, value: Plaintext, token_id: str) -> str:
    if (mode := context.scanner.modes[value.cls]) == "token":
        return token_text(value.cls, token_id)
    if mode == "masked":
        return masked(value.text)
    return hint_text(context.policy, value.cls) if mode == "hint" else HIDDEN


def stand_in_for(context: Context, text: str, hit: Hit, *, bare: bool = False) -> str:
    if hit.known:
        context.session.keep(hit.known)
    return stand_in(context, context.scanner.meaning_of(text, hit, bare=bare))[0]


def learn_declared(context: Context, part: Part) -> Learned:
    learned, meaning_of = Learned(), context.scanner.meaning_of
    if slots := [slot for slot in part.slots if slot.declared and slot.use in _LEARNS]:
        found = ((s, hit, meaning_of(s.reading.text, hit)) for s in slots for hit in s.declared)
        _learn(context, learned, found)
    return learned


def learn_detected(context: Context, part: Part, learned: Learned) -> None:
    """After `learn_declared` on every part, so that a declared address isn't also an email."""
    scanner, found = context.scanner, list[Found]()
    for slot in part.slots:
        reading, declared = slot.reading, learned.stand_ins.get(slot, ())
        for hit in (
            scanner.merge(reading.detected) if reading.detected and slot.use in _LEARNS else ()
        ):
            checkpoint()
            if hit.span not in declared:
                value = scanner.meaning_of(reading.text, hit, bare=_is_number(slot))
                found.append((slot, hit, value))
        for token in reading.tokens:
            learned.carries_token = True
            if carried := context.session.value_of(token.id):
                is_instruction = slot.voice == "instructions"
                learned.values[carried] = learned.values.get(carried) or is_instruction
            else:
                learned.carries_unknown_token = True
    # A kind at a time, from the highest, since one can outrank the next.
    found.sort(key=lambda one: scanner.ranks[one[1].cls], reverse=True)
    for _, kind in groupby(found, lambda one: (one[2].cls, one[2].literal)):
        _learn(context, learned, (one for one in kind if not _is_outranked(context, one[2])))
    for _, call in part.calls:
        for given in filter(None, map(context.session.value_of, call.given)):
            learned.values.setdefault(given, False)
    _join_conversation(context, learned)


def replace_in(conversation: Conversation, part: Part, learned: Learned) -> Outcome:
    context = conversation.context
    outcome = Outcome(context.session.known.version)
    edits = part.edits.copy()
    collected: dict[Slot, list[Edit]] = {}
    if part.withheld:
        outcome.stopped[Stopped("request", "attachment", "dropped")] = part.withheld
    if part.hidden_leaves:
        outcome.stopped[Stopped("request", TOOL_RESULT, "hidden")] = part.hidden_leaves
        outcome.lossy_stand_ins.add(HIDDEN)
    clean = set()  # in a list of records, the keys come again and again
    for slot in part.slots:
        alike = None if slot.declared or slot.spares else (slot.reading, slot.voice, slot.use)
        if slot.use == "learn" or (alike and alike in clean):
            continue
        checkpoint()
        stand_ins = learned.stand_ins.get(slot) or {}
        if not (hits := _hits(conversation, slot, stand_ins, outcome)):
            clean.add(alike)
        elif slot.use in ("replace", "collect"):
            collected[slot] = _edits(context, slot, hits, stand_ins, outcome)
            if slot.use == "replace":
                edits.append((slot.leaf.place, splice(slot.reading.text, collected[slot])))
        elif slot.use in ("refuse", "link"):
            outcome.stopped[Stopped("request", cls := label_of(hits[0].cls), "refused")] += 1
            outcome.obstacles.append(_CANNOT_REPLACE[slot.use].format(cls))
        else:
            outcome.stopped[Stopped("request", label_of(hits[0].cls), "dropped")] += 1
            edits.append((slot.leaf.place, REMOVE))
    for cls, count in outcome.classes.items():
        outcome.stopped[Stopped("request", label_of(cls), context.scanner.modes[cls])] += count
    for place, slots, rebuild in part.documents:
        if any(slot in collected for slot in slots):
            edits.append((place, rebuild([collected.get(slot, []) for slot in slots])))
    outcome.value = edited(part.value, edits, len(part.place))
    return outcome


def _learn(context: Context, learned: Learned, found: Iterator[Found]) -> None:
    while some := list(islice(found, _AT_A_TIME)):
        checkpoint()
        values = [(value, min(learned_reach(value.text), hit.furthest)) for _, hit, value in some]
        searched_for = iter(context.session.hold_all([pair for pair in values if pair[1]]))
        for (slot, hit, _), (value, reach) in zip(some, values, strict=True):
            held: Value | None
            if reach:
                token_id, held = next(searched_for)
                shown = _shown(context, value, token_id)
            else:
                shown, held = stand_in(context, value)
            learned.stand_ins.setdefault(slot, {})[hit.span] = shown
            if held:
                learned.values[held] = learned.values.get(held) or slot.voice == "instructions"


def _join_conversation(context: Context, learned: Learned) -> None:
    for value, is_in_instructions in learned.values.items():
        checkpoint()
        text = value.text(TO_SEARCH)
        if context.is_local(value):
            learned.local_keys.add(conversation_key(text))
        if pieces := context.scanner.parts_of(value.cls, text):
            context.session.hold_all([(Plaintext(value.cls, one), CONVERSATION) for one in pieces])
            learned.local_keys.update(map(conversation_key, pieces))
        if is_in_instructions:
            learned.in_instructions.update(map(conversation_key, (text, *pieces)))


def _is_outranked(context: Context, value: Plaintext) -> bool:
    """Whether the value is searched for everywhere already, under a class that would win."""
    ranks = context.scanner.ranks
    twins = context.scanner.twins_of(value.text, context.session.known)
    # Between equals, one that was a number wins, so that it is restored as a number.
    return bool(twins) and any(
        (ranks.get(twin.cls, ()), twin.literal) > (ranks[value.cls], False)
        and context.is_live(twin)
        and not context.is_local(twin)
        for twin in twins
    )


def _hits(
    conversation: Conversation,
    slot: Slot,
    learned_here: dict[tuple[int, int, str], str],
    outcome: Outcome,
) -> list[Hit]:
    context, reading, voice = conversation.context, slot.reading, slot.voice
    hits, changed_lines = [], set[str]()
    instructions = _lines_of_instructions(context, slot) if voice == "instructions" else []
    for hit in context.scanner.known(reading, context.session.known, context.is_live, learned_here):
        checkpoint()
        value = hit.known
        assert value
        if voice in APPLICATION_VOICES or context.is_local(value):
            lines = _touched(instructions, hit) if instructions else ()
            question = value, voice, lines
            outcome.answers[question] = conversation.is_reached(*question)
            if not outcome.answers[question]:
                outcome.spared.add(value)
                continue
            changed_lines.update(lines if value.reach is not REGISTERED else ())
        outcome.replaced.add(value)
        hits.append(hit)
    if instructions:
        outcome.unshared_lines |= {line[0] for line in instructions} - changed_lines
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
    whole = is_number and [(replace(hits[0], start=0, end=len(text)), "")]
    edits: list[Edit] = []
    for hit, quote in whole or scanner.with_quotes(text, hits):
        checkpoint()
        if edits and hit.start < edits[-1][1]:
            continue  # a second hit in the same number
        shown = learned_here.get(hit.span) if hit.origin is not DETECTED or not quote else None
        shown = shown or stand_in_for(context, text, hit, bare=is_number or bool(quote))
        outcome.classes[hit.cls] = outcome.classes.get(hit.cls, 0) + 1
        if scanner.modes[hit.cls] != "token":
            outcome.lossy_stand_ins.add(shown)
        edits.append((hit.start, hit.end, quote + shown + quote))
    if slot.leaf.role is SOURCE:
        outcome.source_edits[text] = edits
    return edits


def _is_number(slot: Slot) -> bool:
    return not isinstance(slot.leaf.value, str)


def _lines_of_instructions(context: Context, slot: Slot) -> list[re.Match[str]]:
    """With the text's own values blanked, since the provider does not get those.

    A long line counts as several, so that little is kept of it.
    """
    found = context.scanner.merge(slot.reading.detected + slot.declared)
    blanks = [(hit.start, hit.end, "\0" * (hit.end - hit.start)) for hit in found]
    return list(_LINE.finditer(splice(slot.reading.text, blanks)))


def _touched(lines: list[re.Match[str]], hit: Hit) -> tuple[str, ...]:
    first = bisect_right(lines, hit.start, key=re.Match.end)
    return tuple(line[0] for line in lines[first : bisect_left(lines, hit.end, key=re.Match.start)])
