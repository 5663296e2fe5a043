"""Protecting a request: cut it into parts, learn from all of them, then replace everywhere."""

from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct

from gateway.core.cache import last_outcome
from gateway.core.context import Context, Facts
from gateway.core.cut import Entry, Layout, Members, entries_of, keep_runs
from gateway.core.hits import label_of
from gateway.core.learn import learn
from gateway.core.parts import Slot, unscannable, where
from gateway.core.reach import Conversation
from gateway.core.replace import Outcome, replace_in
from gateway.core.shapes import PROMPT
from gateway.core.tally import Stopped
from gateway.core.tree import Place, spread
from gateway.core.values import Value
from gateway.errors import Refusal
from gateway.text.exact_json import MAX_DEPTH, Json, TooDeep


class Protected(Struct, frozen=True):
    """Nothing of it may be sent if it has refusals, nor before the session is committed."""

    sections: list[Members]
    """Each is the very object that was given, if nothing in it changed."""
    facts: Facts
    spared: frozenset[Value]
    refusals: list[Refusal]


def protect(context: Context, *sections: tuple[Layout, Members]) -> Protected:
    """The sections (a body, then perhaps its URL and headers) as the provider may see them."""
    try:
        entries = list(entries_of(context, sections))
    except (TooDeep, RecursionError):
        return Protected([], context.facts, frozenset(), [too_deep()])
    history = sections[0][0].history
    closing = next((e for e in reversed(entries) if e.member == history and not e.section), None)
    refusals = [unscannable(e.place, why) for e in entries for why in e.kept.part.obstacles]
    if closing:
        refusals += (unscannable(closing.place, w) for w in closing.kept.part.obstacles_if_closing)
        refusals += _secrets_in_prompt(context, closing, entries)
    # Before anything is learned, or sending the request again would get past them.
    if refusals and context.enforcing:
        return Protected([], context.facts, frozenset(), refusals)
    conversation = _learn(context, entries, history)
    entries, outcomes = _replace(conversation, entries)
    protected = _gathered(conversation, sections, entries, outcomes, refusals)
    if not protected.refusals:
        keep_runs(context, entries, outcomes)
    return protected


def too_deep() -> Refusal:
    message = f"The request is nested past {MAX_DEPTH} levels. Flatten it."
    return Refusal("request_too_large", message)


def _learn(context: Context, entries: list[Entry], history: str) -> Conversation:
    new = [entry.kept for entry in entries if entry.is_new]
    for kept, learned in zip(new, learn(context, [kept.part for kept in new]), strict=True):
        kept.learned = learned
        context.cache.put(context, kept)
    own, keys, in_instructions = set[Value](), set(context.facts.conversation), set[str]()
    turns: list[int] = []
    for entry in entries:
        taught = entry.kept.learned
        assert taught
        turns += taught.turns if entry.member == history else ()
        if taught.values:
            own |= taught.values
            keys |= taught.local_keys
            in_instructions |= taught.in_instructions
    return Conversation(context, keys, own, in_instructions, turns or [0])


def _replace(conversation: Conversation, entries: list[Entry]) -> tuple[list[Entry], list[Outcome]]:
    """If another request teaches a value halfway through, the earlier parts may hold it too."""
    index, others = conversation.context.session.known, set[Value]()
    while True:
        version, count = index.version, len(others)
        waiting, entries, outcomes = entries[::-1], [], []
        while waiting:
            entry = waiting.pop()
            if not (outcome := last_outcome(kept := entry.kept, conversation)):
                if kept.turns:
                    waiting += reversed(entry.apart())
                    continue
                outcome = kept.outcome = replace_in(conversation, kept.part)
            entries.append(entry)
            outcomes.append(outcome)
        if index.version != version:
            others.update(*(outcome.replaced - conversation.own for outcome in outcomes))
        if len(others) == count:
            return entries, outcomes


def _gathered(
    conversation: Conversation,
    sections: tuple[tuple[Layout, Members], ...],
    entries: list[Entry],
    outcomes: list[Outcome],
    refusals: list[Refusal],
) -> Protected:
    context, inherited = conversation.context, conversation.context.facts
    replaced, spared = set(conversation.own), set[Value]()
    lossy, schemas = set(inherited.lossy_stand_ins), dict(inherited.schemas)
    holds_stand_in, source_edits = inherited.holds_stand_in, dict(inherited.source_edits)
    changes: list[list[tuple[Entry, Json]]] = [[] for _ in sections]
    stopped: dict[tuple[str, str], int] = {}
    for entry, outcome in zip(entries, outcomes, strict=True):
        part = entry.kept.part
        if outcome.stopped or outcome.spared:
            for kind, count in outcome.stopped.items():
                stopped[kind] = stopped.get(kind, 0) + count
            refusals += (unscannable(entry.place, why) for why in outcome.obstacles)
            replaced |= outcome.replaced
            spared |= outcome.spared
            lossy |= outcome.lossy_stand_ins
            source_edits |= outcome.source_edits
        if outcome.stopped or (entry.kept.learned and entry.kept.learned.carries_token):
            holds_stand_in = True
        if part.schemas or part.uninspected:
            schemas |= part.schemas
            context.tally.uninspected.update(part.uninspected)
        if outcome.value is not part.value:
            changes[entry.section].append((entry, outcome.value))
    for (cls, action), count in stopped.items():
        context.tally.stopped[Stopped("request", label_of(cls), action)] += count
    for outcome in () if refusals or context.session.named else outcomes:
        if outcome.unshared_lines and conversation.note_sent(outcome.unshared_lines):
            outcome.unshared_lines = set()
    sent = [_assembled(given, new) for (_, given), new in zip(sections, changes, strict=True)]
    facts = Facts(
        conversation=frozenset(conversation.keys),
        replaced=frozenset(replaced),
        in_the_open=frozenset(spared - conversation.own),
        lossy_stand_ins=frozenset(lossy),
        holds_stand_in=holds_stand_in,
        schemas=schemas,
        forced_tool=inherited.forced_tool,
        source_edits=source_edits,
    )
    return Protected(sent, facts, frozenset(spared), refusals)


def _assembled(given: Members, changes: list[tuple[Entry, Json]]) -> Members:
    if not changes:
        return given
    members = {entry.member: new for entry, new in changes if not entry.place}
    turns: dict[Place, Json] = {}
    for entry, new in changes:
        if entry.kept.turns:
            turns |= {(entry.member, entry.place[1] + at): turn for at, turn in new.items()}
        elif entry.place:
            turns[entry.place] = new
    sent: Members = {}
    for member, value in given.items():
        if turns and member == next(iter(turns))[0]:
            value = spread([turns.get((member, at), turn) for at, turn in enumerate(value)])
        sent |= members.get(member, {member: value})  # its key may have changed too
    return sent


def _secrets_in_prompt(context: Context, closing: Entry, entries: list[Entry]) -> list[Refusal]:
    """A credential that the closing user message alone holds, and nothing declares or knows."""
    strangers: dict[str, str] = {}
    for slot in closing.kept.part.slots if closing.is_new else ():
        if slot.leaf.role is PROMPT and slot.reading.detected:
            strangers.update(_unknown_secrets(context, slot))
    for entry in entries if strangers else ():
        for slot in entry.kept.part.slots:
            is_prompt = entry is closing and slot.leaf.role is PROMPT
            for hit in slot.declared if is_prompt else slot.declared + slot.reading.detected:
                strangers.pop(context.scanner.meaning_of(slot.reading.text, hit).text, None)
    refusals = []
    for cls in dict.fromkeys(strangers.values()):
        context.tally.stopped[Stopped("request", cls, "refused")] += 1
        message = (
            f"The last user message, in {where(closing.place)}, holds a value of class {cls}, so"
            " the request was not sent. Remove the value and send the message again, or set"
            f" `classes: {{{cls}: {{in_prompt: tokenize}}}}` in the policy."
        )
        refusals.append(Refusal("credential_in_prompt", message))
    return refusals


def _unknown_secrets(context: Context, slot: Slot) -> Iterator[tuple[str, str]]:
    reading, scanner, classes = slot.reading, context.scanner, context.policy.classes
    if secrets := [
        h for h in reading.detected if h.certain and classes[h.cls].in_prompt == "refuse"
    ]:
        known = scanner.known(reading, context.session.known, context.is_live)
        covered = scanner.merge(known + slot.declared)
        for hit in secrets:
            index = bisect_right(covered, hit.start, key=lambda other: other.start)
            if not index or covered[index - 1].end < hit.end:
                yield scanner.meaning_of(reading.text, hit).text, hit.cls
