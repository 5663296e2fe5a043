"""Cutting a request into parts, each of which is read unless it was kept.

Earlier turns that keep coming are added up to a run, and handled as one part. A run decides
nothing: once it is in doubt, its turns are taken one by one again.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import iadd, ior
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from gateway.core.cache import KeptPart, Key, is_stale
from gateway.core.context import Context
from gateway.core.learn import Learned
from gateway.core.parts import EarlierTurns, Part, PartReader
from gateway.core.replace import Outcome
from gateway.core.shapes import OPAQUE, Shape
from gateway.core.tree import NESTED, Place
from gateway.text.exact_json import Json, dump

TURNS_IN_RUN = 16
_HOW_TO_ADD: dict[type, Any] = {bool: ior, set: ior, dict: ior, list: iadd}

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


def keep_a_run(context: Context, entries: list[Entry], outcomes: list[Outcome]) -> None:
    """Only one, since a client that drops its oldest turns never sends the same run again."""
    for first, entry in enumerate(entries):
        if entry.run_key:
            span = slice(first, first + TURNS_IN_RUN)
            if len(turns := [e.kept for e in entries[span] if not e.is_new]) == TURNS_IN_RUN:
                context.cache.put(context, _run_of(entry.run_key, turns, outcomes[span]))
                return


def _turns(
    context: Context, section: int, layout: Layout, turns: list[Json], earlier: EarlierTurns
) -> Iterator[Entry]:
    member = layout.history
    for first in range(0, len(turns), TURNS_IN_RUN):
        end, key, run = first + TURNS_IN_RUN, None, None
        if end < len(turns):  # the closing turn is in no run
            key = context.session.serial, layout.name, f"run of {member}", dump(turns[first:end])
            run = context.cache.get(context, key, earlier)
        fresh = []
        for turn in run.turns if run else ():
            if is_stale(context, turn.part, earlier):
                break
            earlier.add(turn.part)
            fresh.append((turn, False))
        if run and len(fresh) == TURNS_IN_RUN:
            yield Entry(section, member, (member, first), run)
            continue
        rest = list(enumerate(turns[first:end], first))[len(fresh) :]
        parts = fresh + [_part(context, layout, turn, earlier, (member, at)) for at, turn in rest]
        for at, part in enumerate(parts, first):
            yield Entry(section, member, (member, at), *part, key if at == first else None)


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
    """The value of its outcome has the turns that changed, by number."""
    part, learned, whole = Part(None, ()), Learned(), Outcome(min(o.version for o in outcomes))
    stopped, changed = Counter[tuple[str, str]](), {}
    for number, (turn, outcome) in enumerate(zip(turns, outcomes, strict=True)):
        part.slots += turn.part.slots
        part.schemas |= turn.part.schemas
        part.uninspected += turn.part.uninspected
        stopped.update(outcome.stopped)
        if outcome.value is not turn.part.value:
            changed[number] = outcome.value
        for total, more in ((learned, turn.learned), (whole, outcome)):
            for name, so_far in asdict(total).items():
                if add := _HOW_TO_ADD.get(type(so_far)):
                    setattr(total, name, add(so_far, getattr(more, name)))
    whole.stopped, whole.value = stopped, changed or None
    return KeptPart(key, part, learned, whole, turns)
