"""One text of a reply, scanned as it grows. A reply that isn't streamed is a single piece."""

import re
from typing import Literal

from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.hits import Hit
from gateway.core.interfaces import Reading
from gateway.core.stand_ins import TOKEN_ID, Token
from gateway.finding.scanner import CONTEXT, settled_length
from gateway.inbound import wording
from gateway.inbound.surroundings import Surroundings, number_start
from gateway.outbound import round_trip
from gateway.text.offsets import undoing
from gateway.text.spans import Edit, splice

_ONLY_WORDS = re.compile(r"""(?:[\s.,:;!?'"()]|[A-Za-z][a-z]{0,15}+(?![A-Za-z]))*+""")
_LONG_HOLD = 1024
"""Past this, held text is scanned again only once it has grown by a part, to stay linear."""


Replayed = Literal["whole", "in pieces"] | None
"""How a client sends the text back. Some make a message of each piece of a stream."""
Found = tuple[Reading, list[Hit]]


class Channel:
    def __init__(
        self,
        context: Context,
        *,
        reveals: frozenset[str] = frozenset(),
        replayed: Replayed = "whole",
        masks: bool = True,
    ) -> None:
        """`reveals` has the classes whose tokens are restored."""
        self.edits: list[Edit] = []
        """What was changed so far, by offset in the provider's text."""
        self.masked = False
        self.reveals = reveals
        self._masks = masks
        self._context = context
        self._replayed = replayed
        self._revealed: set[str] = set()
        self._passed: list[str] = []
        self._passed_length = 0
        self._before = ""
        self._held: list[str] = []
        self._held_length = 0
        self._next_try = 0
        self._surroundings = Surroundings()
        self._unread: list[str] = []

    @property
    def written(self) -> str:
        """The provider's text, as far as it has been released."""
        return "".join(self._passed)

    @property
    def delivered(self) -> str:
        return splice(self.written, self.edits)

    @property
    def is_empty(self) -> bool:
        """Nothing is held back."""
        return not self._held_length

    def feed(self, piece: str) -> str:
        """As much as no match can still include, scanned."""
        unsettled = len(piece) - settled_length(piece)
        self._held.append(piece)
        self._held_length += len(piece)
        if unsettled == len(piece) or self._held_length < self._next_try:
            return ""
        scanner, known = self._context.scanner, self._context.session.known
        held = "".join(self._held)
        settled = held[: len(held) - unsettled]
        may_be_an_id = self.reveals and TOKEN_ID.search(settled)
        if not may_be_an_id and scanner.is_quiet(self._before, settled, known):
            self._unread.append(settled)
            return self._pass(settled, held[len(settled) :])
        floor = len(self._before)
        cut = scanner.open_from(self._before + settled, floor, known)
        self._next_try = len(held) * 5 // 4 if len(held) > _LONG_HOLD else 0
        if cut <= floor:
            return ""
        return self._release(self._before + held, cut, *self._found_in(self._before + settled))

    def close(self, piece: str = "", found: Found | None = None) -> str:
        """All that is left, once the text is known to be whole.

        Where `piece` is all of the text and was searched already, `found` has the result.
        """
        text, released = self._before + "".join(self._held) + piece, ""
        if text != self._before:
            released = self._release(text, len(text), *(found or self._found_in(text)))
        if self._revealed and self._replayed:
            self._remember(self.delivered, undoing(self.edits, self.written))
        return released

    def abandon(self) -> str:
        """For when the provider itself reports an error: the held text, if it is only words.

        Anything else may be the first half of a value, and stays held.
        """
        held = "".join(self._held)
        context, text = self._context, self._before + held
        floor = len(self._before)
        if not _ONLY_WORDS.fullmatch(held):
            return ""
        if context.scanner.known_open_from(text, floor, context.session.known) < len(text):
            return ""
        return self.close()

    def _found_in(self, text: str) -> Found:
        reading = self._context.read(text)
        return reading, self._context.hits(reading) if self._masks else []

    def _release(self, text: str, cut: int, reading: Reading, hits: list[Hit]) -> str:
        floor, settled = len(self._before), reading.text
        edits: list[Edit] = []
        read_from, cut = floor, _before_number(text, floor, cut)
        if hits or reading.tokens:
            spans = [(h.start, h.end) for h in hits] + [token[:2] for token in reading.tokens]
            for start, end in sorted(spans, reverse=True):
                if start < cut < end:
                    cut = _before_number(text, floor, max(start, floor))
            for found in self._to_change(reading, hits, floor, cut):
                done = floor + edits[-1][1] if edits else floor
                if found.start < done:
                    continue
                self._surroundings.advance("".join(self._unread) + settled[read_from : found.start])
                self._unread, read_from = [], found.start
                if edit := self._change(settled, found, floor, done):
                    edits.append(edit)
        self._unread.append(text[read_from:cut])
        passed = self._pass(text[floor:cut], text[cut:])
        if not edits:
            return passed
        released = splice(passed, edits)
        if self._replayed == "in pieces":
            self._remember(released, undoing(edits, passed))
        return released

    def _remember(self, delivered: str, undo: list[Edit]) -> None:
        tokens = [edit for edit in undo if edit[2].strip('"') in self._revealed]
        round_trip.remember_lines(self._context.session, delivered, tokens)

    def _pass(self, passed: str, held: str) -> str:
        self._passed.append(passed)
        self._passed_length += len(passed)
        self._held, self._held_length = [held], len(held)
        self._before = (self._before + passed)[-2 * CONTEXT :]
        if self._held_length <= _LONG_HOLD:
            self._next_try = 0
        return passed

    def _to_change(
        self, reading: Reading, hits: list[Hit], floor: int, cut: int
    ) -> list[Hit | Token]:
        masked = wording.to_mask(self._context, [hit for hit in hits if floor < hit.end <= cut])
        merged = self._context.scanner.merge(
            [replace(h, start=max(h.start, floor)) for h in masked]
        )
        tokens = [t for t in reading.tokens if floor <= t.start < cut and t.cls in self.reveals]
        both: list[Hit | Token] = [*merged, *tokens]
        return sorted(both, key=lambda found: found.start)

    def _change(self, text: str, found: Hit | Token, floor: int, done: int) -> Edit | None:
        """`text[:done]` was released before, or has been changed already."""
        if isinstance(found, Hit):
            self.masked = True
            edit: Edit | None = wording.masking(
                self._context, text, found, self._surroundings, done
            )
        else:
            edit = wording.revealing(
                self._context, text, found, self._surroundings, done, self.reveals
            )
        if edit is None:
            return None
        start, end, new = edit
        if isinstance(found, Token):
            self._revealed.add(text[found.start : found.end])
        shift = self._passed_length - floor
        self.edits.append((start + shift, end + shift, new))
        return start - floor, end - floor, new


def _before_number(text: str, floor: int, cut: int) -> int:
    """A masked number of JSON takes its sign and its whole part with it, so those wait too."""
    return number_start(text, floor, cut) if text[cut : cut + 1].isdigit() else cut
