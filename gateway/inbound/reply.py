"""Scanning a reply, whole or event by event, and releasing its calls all together or not at all."""

from gateway.core.binding import Binder, Decision
from gateway.core.context import Scope
from gateway.core.hits import is_secret
from gateway.core.parts import signed_text
from gateway.core.replace import label_of
from gateway.core.shapes import (
    DATA,
    ECHO,
    JSON_SCHEMA,
    SAID,
    Arguments,
    Attachment,
    Result,
    Schema,
    Shape,
    Signed,
    Text,
)
from gateway.core.tally import Stopped
from gateway.core.tools import rule_of
from gateway.core.tree import REMOVE, Leaf, Place, edited, leaves_of, text_of
from gateway.core.values import looks_common
from gateway.inbound.channel import Channel, Replayed
from gateway.inbound.verdict import CallRefused
from gateway.text.exact_json import Json, dump
from gateway.text.spans import Edit


class ReplyGuard:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.decisions: list[Decision] = []
        """The calls that were accepted."""
        self._accepted: dict[tuple[Arguments, bytes], Decision] = {}
        self._channels: list[Channel] = []
        self._masked_elsewhere = False
        self._scanned: dict[tuple[str, bool], tuple[str, list[Edit]]] = {}

    @property
    def masked(self) -> bool:
        """Whether anything was kept from the client, which a copy could then give away."""
        return self._masked_elsewhere or any(channel.masked for channel in self._channels)

    def channel(self, *, reveal: bool = False, replayed: Replayed = "whole") -> Channel:
        """For a text that arrives in pieces. End it with `close`."""
        self._channels.append(Channel(self.scope, reveal=reveal, replayed=replayed))
        return self._channels[-1]

    def close(self, channel: Channel, piece: str = "") -> str:
        """The rest of a channel's text. Later copies of the whole text get the same result."""
        rest = channel.close(piece)
        self._scanned[channel.written, channel.reveals_asked] = channel.delivered, channel.edits
        return rest

    def edits_to(self, said: str) -> list[Edit]:
        """How a `SAID` text was changed, for moving the offsets that point into it."""
        return self._scan_text(said, reveal=True)[1]

    def scan(self, value: Json, shape: Shape) -> Json:
        """The value as the client may have it; itself, if nothing changed.

        All the `Arguments` in it are decided together, so a stream must gather its calls first.
        A `Signed` block that may not pass is left out; at the root, that gives `REMOVE`.
        """
        edits: list[tuple[Place, Json]] = []
        calls: list[Leaf] = []
        echoes: list[Leaf] = []
        leaves = leaves_of(value, shape)
        for leaf in leaves:
            role = leaf.role
            if isinstance(role, Text):
                if isinstance(leaf.value, str) or self._is_known_number(leaf.value):
                    text, changes = self._scan_text(text_of(leaf.value), reveal=role is SAID)
                    if changes:
                        edits.append((leaf.place, text))
            elif isinstance(role, Arguments):
                calls.append(leaf)
            elif isinstance(role, Signed):
                if not self._admits(signed_text(leaf.value, role)):
                    edits.append((leaf.place, REMOVE))
            elif role is ECHO:
                echoes.append(leaf)
            elif not isinstance(role, Attachment):
                inner = (
                    role.shape
                    if isinstance(role, Result)
                    else JSON_SCHEMA
                    if isinstance(role, Schema)
                    else DATA
                )
                leaves += leaves_of(leaf.value, inner, leaf.place)
        if calls:
            edits += self._release(calls)
        edits += ((leaf.place, None) for leaf in echoes if self._gives_away(leaf.value))
        return edited(value, edits) if edits else value

    def _scan_text(self, text: str, *, reveal: bool) -> tuple[str, list[Edit]]:
        if (text, reveal) not in self._scanned:
            reading = self.scope.scanner.read(text)
            may_reveal = reading.tokens and reveal and self.scope.reveals
            if not may_reveal and not self.scope.hits(reading):
                self._scanned[text, reveal] = text, []
                return text, []
            channel = Channel(self.scope, reveal=reveal)
            self._scanned[text, reveal] = channel.close(text), channel.edits
            self._masked_elsewhere |= channel.masked
        return self._scanned[text, reveal]

    def _is_known_number(self, number: Json) -> bool:
        """Replies are full of counts and times, so a number must be long and known to count."""
        text = text_of(number)
        return not looks_common(text) and bool(self.scope.session.known.same_as(text))

    def _admits(self, signed: str) -> bool:
        scope = self.scope
        hits = scope.hits(scope.scanner.read(signed))
        if barred := next((hit for hit in hits if hit.known or is_secret(hit)), None):
            scope.tally.stopped[Stopped("reply", label_of(barred.cls), "dropped")] += 1
            self._masked_elsewhere = True
        elif hits:  # the model made these up, so the block may go back to it
            scope.session.remember(scope.session.memo_id("signed", signed), True)
        return barred is None

    def _gives_away(self, echo: Json) -> bool:
        if self.masked:
            return True
        hits = self.scope.hits(self.scope.scanner.read(dump(echo).decode()))
        return any(is_secret(hit) or (hit.known and not hit.known.literal) for hit in hits)

    def _release(self, calls: list[Leaf]) -> list[tuple[Place, Json]]:
        session, records = self.scope.session, self.scope.tally.calls
        first = len(records)
        decided: list[tuple[Leaf, Decision]] = []
        new: dict[tuple[Arguments, bytes], Decision] = {}
        try:
            for leaf in calls:
                assert isinstance(leaf.role, Arguments)
                # Some protocols repeat a call. It is decided once, and every copy is the same.
                key = leaf.role, dump(leaf.value)
                decision = self._accepted.get(key) or new.get(key)
                if decision is None:
                    decision = new[key] = Binder(self.scope, leaf.role, leaf.value).decide()
                decided.append((leaf, decision))
        except CallRefused:
            for record in records[first:-1]:
                record.decision, record.flows = "withheld", []
            raise
        for decision in new.values():
            call = decision.call
            if call.call_id and rule_of(self.scope, call.tool)[1].result:
                session.remember(session.memo_id("call", call.call_id), call.tool)
            for memo_id, memo in decision.memos.items():
                if session.recall(memo_id) is None:  # changing one would change an earlier turn
                    session.remember(memo_id, memo)
            self._masked_elsewhere |= decision.masked
        self.decisions += new.values()
        self._accepted |= new
        return [(leaf.place, d.delivered) for leaf, d in decided if d.delivered is not d.written]
