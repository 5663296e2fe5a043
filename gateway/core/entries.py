"""Cutting a request into parts, each of which comes from the cache or is read afresh."""

import time
from typing import Any, NamedTuple

from msgspec import Struct

from gateway.core.cache import Key, PartCache
from gateway.core.context import Scope
from gateway.core.history import History
from gateway.core.parts import Part, PartReader, tool_of_call
from gateway.core.protected import ProtectedPart
from gateway.core.shapes import DATA, NAME, OPAQUE, PLAIN, Shape
from gateway.core.tree import NESTED, Place
from gateway.text.exact_json import Json, dump

_ENVELOPE: Shape = {"header_names": NAME, "header_values": PLAIN, "query": DATA, "path": PLAIN}
_SHORTEST_HISTORY = 4


class Layout(NamedTuple):
    """A protocol's request. Each item of the list under `history` is a part of its own."""

    name: str
    shape: dict[Any, Shape]
    history: str = ""


class Entry(Struct, gc=False):
    member: str
    place: Place
    protected: ProtectedPart
    key: Key
    is_new: bool


class Entries:
    """The members of a body in their order, and last its envelope."""

    __slots__ = ("_cache", "_name", "_oldest", "_scope", "_serial", "_tools", "all", "history")

    def __init__(
        self, scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json
    ) -> None:
        self.all: list[Entry] = []
        self.history: Entry | None = None
        """One of them, to be put back in the cache once the request is done with it."""
        self._scope = scope
        self._cache = cache
        self._serial, self._name = serial, name = scope.session.serial, layout.name
        self._tools: dict[str, str] = {}
        self._oldest = time.time() - scope.session.grace
        """An older part is read again, which renews its values."""
        for member, value in body.items():
            shape = layout.shape.get(member)
            if shape is OPAQUE and type(value) not in NESTED:
                continue
            if shape and member == layout.history and type(value) is list:
                self._add_turns(member, value, shape)
            else:
                part = {member: value}
                self._add(member, (), part, layout.shape, (serial, name, False, dump(part)))
        self._add("", (), envelope, _ENVELOPE, (serial, name, True, dump(envelope)))

    def _add(self, member: str, place: Place, value: Json, shape: Shape, key: Key) -> None:
        protected = self._cache.get(key)
        if protected and self._is_current(protected.part):
            self.all.append(Entry(member, place, protected, key, False))
        else:
            part = PartReader(self._scope, value, place, self._tools).read(shape)
            protected = ProtectedPart(part, len(key[-1]))
            self.all.append(Entry(member, place, protected, key, True))
        if protected.part.calls:
            self._tools |= protected.part.calls

    def _add_turns(self, member: str, turns: list[Json], shape: Shape) -> None:
        history, later = self._history_of(turns)
        first, done = len(self.all), len(turns) - len(later)
        if history:
            self._tools |= history.part.calls
        for index, written in enumerate(later, done):
            key = self._serial, self._name, member, written
            self._add(member, (member, index), turns[index], shape, key)
        if len(turns) >= _SHORTEST_HISTORY:
            self._join(member, history, first)

    def _history_of(self, turns: list[Json]) -> tuple[History | None, list[bytes]]:
        """What the turns begin with, and the JSON of each turn after that.

        A history is filed under its length and its last turn.
        """
        later: list[bytes] = []
        for count in range(len(turns), _SHORTEST_HISTORY - 1, -1):
            last = dump(turns[count - 1])
            history = self._cache.take((self._serial, self._name, count, last))
            if (
                isinstance(history, History)
                and history.written == dump(turns[:count])
                and self._is_current(history.part)
            ):
                return history, later[::-1]
            later.append(last)
        return None, [*map(dump, turns[: _SHORTEST_HISTORY - 1]), *later[::-1]]

    def _join(self, member: str, history: History | None, first: int) -> None:
        """Only a turn that came twice joins, since clients move cache marks in the latest ones."""
        turns, written = [], []
        for entry in self.all[first:]:
            if entry.is_new:
                break
            turns.append(entry.protected)
            written.append(entry.key[-1])
        if history or len(turns) >= _SHORTEST_HISTORY:
            history = history or History()
            history.extend(turns, written)
            key = self._serial, self._name, len(history.turns), history.last
            self.history = Entry(member, (member,), history, key, False)
            self.all[first : first + len(turns)] = [self.history]

    def _is_current(self, part: Part) -> bool:
        scope = self._scope
        if part.read_at <= self._oldest or (part.schemas and part.forced_tool != scope.forced_tool):
            return False
        if part.missed_memos and scope.session.recalls_any(part.missed_memos):
            return False
        for call_id, tool in part.answers.items():
            if tool_of_call(scope, self._tools, call_id) != tool:
                return False
        return True
