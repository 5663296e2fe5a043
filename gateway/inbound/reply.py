"""Scanning a reply, whole or event by event, and releasing its calls all together or not at all."""

from typing import cast

from gateway.core.context import Context
from gateway.core.hits import is_secret, label_of
from gateway.core.shapes import DATA, REMOVE, SAID, Arguments, Shape, Text
from gateway.core.tally import Stopped
from gateway.core.tree import Leaf, Place, edited, leaves_of, text_of
from gateway.core.values import looks_common
from gateway.inbound.arguments import CallWriter, DecidedCall
from gateway.inbound.channel import Channel, Replayed
from gateway.inbound.verdict import CallRefused, Verdict
from gateway.outbound.calls import signed_text
from gateway.outbound.json_shapes import JSON_SCHEMA
from gateway.outbound.memos import SIGNED
from gateway.outbound.roles import ECHO, Attachment, Result, Schema, Signed
from gateway.text.exact_json import Json, dump
from gateway.text.spans import Edit


class ReplyGuard:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.decisions: list[DecidedCall] = []
        """The calls that were accepted."""
        self.given: list[str] = []
        """The ids of the values that those deliver."""
        self._accepted: dict[tuple[Arguments, bytes], DecidedCall] = {}
        self._channels: list[Channel] = []
        self._masked_elsewhere = False
        self._scanned: dict[tuple[str, frozenset[str]], tuple[str, list[Edit]]] = {}

    @property
    def masked(self) -> bool:
        """Whether anything was kept from the client, which a copy could then give away."""
        return self._masked_elsewhere or any(channel.masked for channel in self._channels)

    def channel(self, *, reveal: bool = False, replayed: Replayed = "whole") -> Channel:
        """For a text that arrives in pieces. End it with `close`."""
        self._channels.append(
            Channel(self.context, reveals=self._classes(reveal), replayed=replayed)
        )
        return self._channels[-1]

    def close(self, channel: Channel, piece: str = "") -> str:
        """The rest of a channel's text. Later copies of the whole text get the same result."""
        rest = channel.close(piece)
        self._scanned[channel.written, channel.reveals] = channel.delivered, channel.edits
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

    def _classes(self, reveal: bool) -> frozenset[str]:
        return self.context.scanner.revealed_classes if reveal else frozenset()

    def _scan_text(self, text: str, *, reveal: bool) -> tuple[str, list[Edit]]:
        key = text, self._classes(reveal)
        if key not in self._scanned:
            reading = self.context.read(text)
            hits = self.context.hits(reading)
            self._scanned[key] = text, []
            if hits or (reading.tokens and key[1]):
                channel = Channel(self.context, reveals=key[1])
                self._scanned[key] = channel.close(text, (reading, hits)), channel.edits
                self._masked_elsewhere |= channel.masked
        return self._scanned[key]

    def _is_known_number(self, number: Json) -> bool:
        """Replies are full of counts and times, so a number must be long and known to count."""
        text = text_of(number)
        return not looks_common(text) and bool(self.context.session.known.same_as(text))

    def _admits(self, signed: str) -> bool:
        context = self.context
        hits = context.hits(context.read(signed))
        if barred := next((hit for hit in hits if hit.known or is_secret(hit)), None):
            context.tally.stopped[Stopped("reply", label_of(barred.cls), "dropped")] += 1
            self._masked_elsewhere = True
        elif hits:  # the model made these up, so the block may go back to it
            SIGNED.remember(context.session, signed, content=True)
        return barred is None

    def _gives_away(self, echo: Json) -> bool:
        if self.masked:
            return True
        hits = self.context.hits(self.context.read(dump(echo).decode()))
        return any(is_secret(hit) or (hit.known and not hit.known.literal) for hit in hits)

    def _release(self, calls: list[Leaf]) -> list[tuple[Place, Json]]:
        """Raises the first refusal, once every call has been decided and recorded."""
        # Some protocols repeat a call. It is decided once, and every copy is the same.
        keys = [(cast(Arguments, leaf.role), dump(leaf.value)) for leaf in calls]
        new: dict[tuple[Arguments, bytes], DecidedCall] = {}
        writers, refusals = [], list[CallRefused]()
        for key, leaf in zip(keys, calls, strict=True):
            if key not in self._accepted and key not in new:
                writers.append(writer := CallWriter(self.context, key[0]))
                decision, delivered = writer.decide(leaf.value)
                verdict = Verdict(self.context, key[0], decision)
                new[key] = DecidedCall(key[0], leaf.value, delivered, decision, verdict.record)
                refusals += filter(None, [verdict.refusal()])
        if refusals:
            for record in (decided.record for decided in new.values()):
                if record.decision != "refused":
                    record.decision, record.flows = "withheld", []
            raise refusals[0]
        for writer, decided in zip(writers, new.values(), strict=True):
            self.given += writer.remember(decided.decision)
            self.context.tally.stopped.update(decided.decision.stopped)
            self._masked_elsewhere |= writer.masked or bool(decided.decision.stopped)
        self.decisions += new.values()
        self._accepted |= new
        return [
            (leaf.place, decided.delivered)
            for key, leaf in zip(keys, calls, strict=True)
            if (decided := self._accepted[key]).delivered is not decided.written
        ]
