"""The second pass over a part: replace every value that is known by then."""

import re
from bisect import bisect_left, bisect_right
from itertools import compress

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.hits import Hit, is_secret, label_of
from gateway.core.learn import stand_in_for
from gateway.core.parts import Part, Slot
from gateway.core.reach import APPLICATION_VOICES, Conversation, Question
from gateway.core.shapes import REMOVE, SOURCE
from gateway.core.stand_ins import HIDDEN
from gateway.core.tree import edited
from gateway.core.values import REGISTERED, Value
from gateway.text.exact_json import Json
from gateway.text.spans import Edit, splice
from gateway.work.deadline import checkpoint

_CANNOT_REPLACE = {
    "refuse": "a value of class {} stands where it cannot be replaced. Remove it",
    "link": "a link holds a value of class {}, and the provider could not fetch it with a token."
    " Use a link without the value, or send the content itself",
}
_LONGEST_LINE = 2000
_LINE = re.compile(rf".{{1,{_LONGEST_LINE}}}")
TOOL_RESULT = "tool_result"
"""The class under which the leaves that `result.allow` hides are counted."""


class Outcome(Struct):
    """What the second pass made of a part: the part as it is sent, and what that rests on."""

    version: int
    """Of the session's index, when the part was last checked against it."""
    value: Json = None
    """The part as it is sent. For a run, the turns that changed, by their number in it."""
    stopped: dict[tuple[str, str], int] = field(default_factory=dict)
    """By class and action."""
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

    def stop(self, cls: str, action: str, count: int = 1) -> None:
        self.stopped[cls, action] = self.stopped.get((cls, action), 0) + count

    def add(self, other: "Outcome") -> None:
        for (cls, action), count in other.stopped.items():
            self.stop(cls, action, count)
        self.lossy_stand_ins |= other.lossy_stand_ins
        self.source_edits |= other.source_edits
        self.replaced |= other.replaced
        self.spared |= other.spared
        self.answers |= other.answers
        self.unshared_lines |= other.unshared_lines


def replace_in(conversation: Conversation, part: Part) -> Outcome:
    context = conversation.context
    outcome = Outcome(context.session.known.version)
    edits = part.edits.copy()
    collected: dict[Slot, list[Edit]] = {}
    if part.withheld:
        outcome.stop("attachment", "dropped", part.withheld)
    if part.hidden_leaves:
        outcome.stop(TOOL_RESULT, "hidden", part.hidden_leaves)
        outcome.lossy_stand_ins.add(HIDDEN)
    clean = set()  # in a list of records, the keys come again and again
    for slot in part.slots:
        alike = None if slot.declared or slot.spares else (slot.reading, slot.voice, slot.use)
        if slot.use == "learn" or (alike and alike in clean):
            continue
        checkpoint()
        if not (hits := _hits(conversation, slot, outcome)):
            clean.add(alike)
        elif slot.use in ("replace", "collect"):
            collected[slot] = _edits(context, slot, hits, outcome)
            if slot.use == "replace":
                edits.append((slot.leaf.place, splice(slot.reading.text, collected[slot])))
        elif slot.use in ("refuse", "link"):
            outcome.stop(hits[0].cls, "refused")
            outcome.obstacles.append(_CANNOT_REPLACE[slot.use].format(label_of(hits[0].cls)))
        else:
            outcome.stop(hits[0].cls, "dropped")
            edits.append((slot.leaf.place, REMOVE))
    for place, slots, rebuild in part.documents:
        if any(slot in collected for slot in slots):
            edits.append((place, rebuild([collected.get(slot, []) for slot in slots])))
    outcome.value = edited(part.value, edits, len(part.place))
    return outcome


def _hits(conversation: Conversation, slot: Slot, outcome: Outcome) -> list[Hit]:
    context, reading, voice = conversation.context, slot.reading, slot.voice
    hits, changed_lines = [], set[str]()
    instructions = _lines_of_instructions(context, slot) if voice == "instructions" else []
    known = context.scanner.known(reading, context.session.known, context.is_live, slot.stand_ins)
    for hit in known:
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
    if slot.echoes and voice != "structure":
        hits += slot.echoes(reading)
    detected = reading.detected
    if slot.use == "drop if known":
        detected = list(filter(is_secret, detected))
    hits += detected + slot.declared
    if slot.spares:
        outcome.spared.update(hit.known for hit in hits if hit.known and slot.spares(hit))
        hits = [hit for hit in hits if not slot.spares(hit)]
    return context.scanner.replaced(reading.text, hits)


def _edits(context: Context, slot: Slot, hits: list[Hit], outcome: Outcome) -> list[Edit]:
    text, scanner, is_number = slot.reading.text, context.scanner, slot.is_number
    if is_number and (hits[0].start, hits[0].end) != (0, len(text)):
        hits = [replace(hits[0], start=0, end=len(text))]
    hits, quotes = (hits[:1], [""]) if is_number else scanner.with_quotes(text, hits)
    learned = slot.stand_ins.get
    shown = [learned(hit) or stand_in_for(context, text, hit, bare=is_number) for hit in hits]
    classes = [hit.cls for hit in hits]
    for cls in set(classes):
        outcome.stop(cls, mode := scanner.modes[cls], classes.count(cls))
        if mode != "token":
            outcome.lossy_stand_ins.update(compress(shown, map(cls.__eq__, classes)))
    made = zip(hits, shown, quotes, strict=True)
    edits = [(hit.start, hit.end, quote + new + quote) for hit, new, quote in made]
    if slot.leaf.role is SOURCE:
        outcome.source_edits[text] = edits
    return edits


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
