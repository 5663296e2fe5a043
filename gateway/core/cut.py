"""Cutting a request into parts, each of which is read unless it was kept.

Earlier turns that keep coming are added up to a run, and handled as one part. A run decides
nothing: once it is in doubt, its turns are taken one by one again.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from gateway.core.cache import KeptPart, Key, is_stale
from gateway.core.context import Context
from gateway.core.learn import Learned
from gateway.core.parts import EarlierTurns, Part, PartReader
from gateway.core.replace import Outcome
from gateway.core.shapes import OPAQUE, Shape
from gateway.core.tree import NESTED, Place
from gateway.text.exact_json import Json, dump

TURNS_IN_RUN = 16

Members = dict[str, Json]


class Layout(NamedTuple):
    """A kind of request. Each member is a part, and so is each turn of the list under `history`."""

    name: str
    shape: dict[Any, Shape]
    history: str = ""


class Entry(Struct):
    section: int
    member: str
    place: Place
    kept: KeptPart
    is_new: bool = False
    run_key: Key | None = None
    """Of the run that would start with this turn."""

    def apart(self) -> list["Entry"]:
        """The turns of a run."""
        turns = enumerate(self.kept.turns, self.place[1])
        entries = [Entry(self.section, self.member, (self.member, at), turn) for at, turn in turns]
        entries[0].run_key = self.kept.key
        return entries


def entries_of(context: Context, sections: Iterable[tuple[Layout, Members]]) -> Iterator[Entry]:
    earlier = EarlierTurns()
    for number, (layout, members) in enumerate(sections):
        for member, given in members.items():
            shape = layout.shape.get(member)
            if shape and member == layout.history and type(given) is list:
                yield from _turns(context, number, layout, given, earlier)
            elif shape is not OPAQUE or type(given) in NESTED:
                yield Entry(number, member, (), *_part(context, layout, {member: given}, earlier))


def keep_runs(context: Context, entries: list[Entry], outcomes: list[Outcome]) -> None:
    """Those that came twice in one place: a client that drops its oldest turns has none."""
    for first, entry in enumerate(entries):
        if entry.run_key:
            span = slice(first, first + TURNS_IN_RUN)
            turns, mark = [each.kept for each in entries[span]], hash(entry.run_key)
            if turns[-1].last_run == mark and not any(each.is_new for each in entries[span]):
                context.cache.put(context, _run_of(entry.run_key, turns, outcomes[span]))
            turns[-1].last_run = mark


def _turns(
    context: Context, section: int, layout: Layout, turns: list[Json], earlier: EarlierTurns
) -> Iterator[Entry]:
    member = layout.history
    for first in range(0, len(turns), TURNS_IN_RUN):
        end, key, run = min(first + TURNS_IN_RUN, len(turns)), None, None
        if end + TURNS_IN_RUN <= len(turns):  # the last turns change too often
            key = context.session.serial, layout.name, f"{member} {first}", dump(turns[first:end])
            run = context.cache.get(context, key, earlier)
        unchanged = 0
        for turn in run.turns if run else ():
            if is_stale(context, turn.part, earlier):
                break
            earlier.add(turn.part)
            unchanged += 1
        if run and unchanged == TURNS_IN_RUN:
            yield Entry(section, member, (member, first), run)
            continue
        entries = Entry(section, member, (member, first), run).apart()[:unchanged] if run else []
        for at in range(first + unchanged, end):
            kept, is_new = _part(context, layout, turns[at], earlier, (member, at))
            entries.append(Entry(section, member, (member, at), kept, is_new))
        entries[0].run_key = key
        yield from entries


def _part(
    context: Context, layout: Layout, value: Json, earlier: EarlierTurns, place: Place = ()
) -> tuple[KeptPart, bool]:
    """A member or a turn, and whether it had to be read."""
    key = context.session.serial, layout.name, layout.history if place else "", dump(value)
    kept = found = context.cache.get(context, key, earlier)
    if kept is None:
        reader = PartReader(context, value, place, earlier)
        reader.read(value, layout.shape[layout.history] if place else layout.shape, place)
        kept = KeptPart(key, reader.part)
    earlier.add(kept.part)
    return kept, found is None


def _run_of(key: Key, turns: list[KeptPart], outcomes: list[Outcome]) -> KeptPart:
    """Of turns that were just sent, so none has a refusal. Each keeps its own conditions."""
    part, learned, changed = Part(None, ()), Learned(), {}
    whole = Outcome(min(outcome.version for outcome in outcomes))
    for number, (turn, outcome) in enumerate(zip(turns, outcomes, strict=True)):
        assert turn.learned
        part.slots += turn.part.slots
        part.schemas |= turn.part.schemas
        part.uninspected += turn.part.uninspected
        learned.add(turn.learned)
        whole.add(outcome)
        if outcome.value is not turn.part.value:
            changed[number] = outcome.value
        turn.summary = None  # the run's takes its place
    whole.value = changed or None
    return KeptPart(key, part, learned, whole, turns)
