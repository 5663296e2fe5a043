"""Reading one part of a request (a message, the tools, the headers) before anything is learned."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from gateway.core.context import Context
from gateway.core.hits import Hit
from gateway.core.interfaces import Reading, Setting
from gateway.core.memos import MADE_UP
from gateway.core.shapes import DATA, PROMPT, Shape, Text, Voice
from gateway.core.tree import Leaf, Place, Wrapped, leaves_of
from gateway.core.values import Value
from gateway.errors import Refusal
from gateway.text.exact_json import Json
from gateway.text.spans import Edit
from gateway.work.deadline import checkpoint

Use = Literal["replace", "learn", "collect", "drop", "drop if known", "refuse", "link"]
"""What a hit leads to. `learn` is for text that isn't sent, `collect` for that of a document."""
Rebuild = Callable[[list[list[Edit]]], Json]
"""From the edits to each text of a document, to what is sent in the document's place."""

_ANYWHERE = Setting()


class Slot(Struct, eq=False, gc=False):
    """One text, key or number."""

    leaf: Leaf
    reading: Reading
    declared: list[Hit]
    voice: Voice
    use: Use
    echoes: Callable[[Reading], list[Hit]] | None
    spares: Callable[[Hit], bool] | None = None
    """In a link that the provider fetches: whether a hit is the credential for that."""
    stand_ins: dict[Hit, str] = field(default_factory=dict)
    """Of the values that were learned here."""
    values: list[Value] = field(default_factory=list)

    @property
    def is_number(self) -> bool:
        return not isinstance(self.leaf.value, str)


class Call(NamedTuple):
    tool: str
    expected: Hashable = None
    given: tuple[str, ...] = ()
    """The ids of the values that were restored into it."""


UNSEEN_CALL = Call("")


class Part(Struct):
    """The texts of one part, with all that can be said of them before anything is learned."""

    value: Json
    place: Place
    read_at: float = field(default_factory=time.time)
    slots: list[Slot] = field(default_factory=list)
    documents: list[tuple[Place, list[Slot], Rebuild]] = field(default_factory=list)
    edits: list[tuple[Place, Json]] = field(default_factory=list)
    """Those that are made whatever the texts hold."""
    obstacles: list[str] = field(default_factory=list)
    obstacles_if_closing: list[str] = field(default_factory=list)
    """Why the part cannot be sent: at all, and as a request's last turn."""
    hidden_leaves: int = 0
    withheld: int = 0
    uninspected: list[str] = field(default_factory=list)
    schemas: dict[str, Json] = field(default_factory=dict)
    calls: list[tuple[str, Call]] = field(default_factory=list)
    asks: Hashable = None
    # What reading took for granted. The cache gives the part again only while these hold.
    forced_tool: str = ""
    missed_memos: list[str] = field(default_factory=list)
    answered_calls: list[tuple[str, tuple[Call, ...]]] = field(default_factory=list)
    answered_question: tuple[Hashable] | None = None


class EarlierTurns:
    """What the parts so far tell the next: the calls that a result may answer, and any question."""

    def __init__(self) -> None:
        self.calls: dict[str, tuple[Call, ...]] = {}
        self.question: Hashable = None
        self._unanswered: dict[str, int] = {}

    def add(self, part: Part) -> None:
        for call_id, call in part.calls:
            # Some servers use an id again. Until each call has had a result, any may be meant.
            waiting = max(self._unanswered.get(call_id, 0), 0)
            earlier = self.calls[call_id] if waiting else ()
            self.calls[call_id] = earlier if call in earlier else (*earlier, call)
            self._unanswered[call_id] = waiting + 1
        for call_id, _ in part.answered_calls:
            self._unanswered[call_id] = left = self._unanswered.get(call_id, 0) - 1
            if left == 0:  # one more result may be that of a call which was trimmed
                self.calls[call_id] = (*self.calls.get(call_id, ()), UNSEEN_CALL)
        if part.asks or part.answered_question:
            self.question = part.asks


class PartReader:
    """Every leaf becomes a slot, unless one of `Context.readers` takes its role."""

    def __init__(self, context: Context, value: Json, place: Place, earlier: EarlierTurns) -> None:
        self.context = context
        self.earlier = earlier
        self.part = Part(value, place, forced_tool=context.facts.forced_tool)

    def read(
        self,
        value: Json,
        shape: Shape,
        place: Place,
        setting: Setting = _ANYWHERE,
        use: Use = "replace",
        echoes: Sequence[Value] = (),
    ) -> None:
        texts = []
        for leaf in leaves_of(value, shape, place):
            role = leaf.role
            if type(role) is Text and role.voice != "model":
                texts.append(leaf)
            elif use == "learn":
                continue
            elif reader := self.context.readers.get(type(role)):
                reader(self, leaf)
            else:
                self.read(leaf.value, DATA, leaf.place)
        if any(leaf.role is PROMPT for leaf in texts):
            question = self.earlier.question
            self.part.answered_question = (question,)
            setting = Setting(expected=(question,)) if question else setting
        self.add(value, texts, setting, use, echoes)

    def add(
        self,
        source: Json,
        leaves: list[Leaf],
        setting: Setting = _ANYWHERE,
        use: Use = "replace",
        echoes: Sequence[Value] = (),
    ) -> list[Slot]:
        """Make slots of some of the leaves of `source`, all of which are texts."""
        if not leaves:
            return []
        checkpoint()
        context, slots = self.context, []
        given = [*echoes, *context.echoes]
        search = context.scanner.echo_search(given) if given else None
        found = context.scanner.discover(source, leaves, setting, context.session.class_of)
        for leaf, (reading, declared) in zip(leaves, found, strict=True):
            assert isinstance(leaf.role, Text)
            if reading.detected:
                reading.detected = [h for h in reading.detected if not self._is_made_up(reading, h)]
            slots.append(Slot(leaf, reading, declared, leaf.role.voice, use, search))
        self.part.slots += slots
        return slots

    def add_document(self, place: Place, texts: list[str], role: Text, rebuild: Rebuild) -> None:
        """`rebuild` is called only if a text has a value."""
        leaves = [Leaf(place, text, role, ()) for text in texts]
        self.part.documents.append((place, self.add(texts, leaves, use="collect"), rebuild))

    def swap(self, leaf: Leaf, new: Json) -> Place:
        """Send `new` in the leaf's place. Gives the place from which `new` is to be read."""
        if new == leaf.value:
            return leaf.place
        place = (*leaf.place, Wrapped(new, lambda inner: inner))
        self.part.edits.append((place, new))
        return place

    def _is_made_up(self, reading: Reading, hit: Hit) -> bool:
        if self.context.policy.classes[hit.cls].in_replies != "trust":
            return False
        subject = hit.cls, reading.text[hit.start : hit.end]
        return bool(MADE_UP.recall(self.context.session, *subject, missed=self.part.missed_memos))


def where(place: Place) -> str:
    return f"{place[0]}[{place[1]}]" if place else "the request"


def unscannable(place: Place, reason: str) -> Refusal:
    return Refusal("unscannable_content", f"In {where(place)}, {reason}.")
