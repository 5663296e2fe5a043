"""One text of a reply, scanned as it grows. A reply that isn't streamed is a single piece."""

import re
from typing import Literal

from gateway.finding.scanner import CONTEXT, OWN_SECRET, Hit, Reading, settled_length
from gateway.finding.stand_ins import HIDDEN, Token, hint_text
from gateway.finding.values import Value
from gateway.guard import restore, round_trip, schemas
from gateway.guard.protected import is_secret
from gateway.guard.replace import label_of, mode_of, stand_in_for
from gateway.guard.scope import Scope
from gateway.guard.surroundings import Surroundings
from gateway.guard.tally import Stopped
from gateway.text.exact_json import dump
from gateway.text.spans import Edit, splice, undoing

_ONLY_WORDS = re.compile(r"""(?:[\s.,:;!?'"()]|[A-Za-z][a-z]{0,15}+(?![A-Za-z]))*+""")
_LONG_HOLD = 1024
"""Past this, held text is scanned again only once it has grown by a part, to stay linear."""


Replayed = Literal["whole", "in pieces"] | None
"""How a client sends the text back. Some make a message of each piece of a stream."""


class Channel:
    def __init__(self, scope: Scope, *, reveal: bool = False, replayed: Replayed = "whole") -> None:
        self.edits: list[Edit] = []
        """What was changed so far, by offset in the provider's text."""
        self.masked = False
        self.reveals_asked = reveal
        self._scope = scope
        self._reveals = scope.reveals if reveal else frozenset()
        self._replayed = replayed
        self._revealed: set[str] = set()
        self._passed: list[str] = []
        self._passed_length = 0
        self._context = ""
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
        scanner, known = self._scope.scanner, self._scope.session.known
        held = "".join(self._held)
        settled = held[: len(held) - unsettled]
        if scanner.is_quiet(self._context, settled, known):
            self._unread.append(settled)
            return self._pass(settled, held[len(settled) :])
        floor = len(self._context)
        cut = scanner.open_from(self._context + settled, floor, known)
        self._next_try = len(held) * 5 // 4 if len(held) > _LONG_HOLD else 0
        return (
            self._release(self._context + held, self._context + settled, cut) if cut > floor else ""
        )

    def close(self, piece: str = "") -> str:
        """All that is left, once the text is known to be whole."""
        text = self._context + "".join(self._held) + piece
        released = self._release(text, text, len(text)) if text != self._context else ""
        if self._revealed and self._replayed:
            self._remember(self.delivered, undoing(self.edits, self.written))
        return released

    def abandon(self) -> str:
        """For when the provider itself reports an error: the held text, if it is only words.

        Anything else may be the first half of a value, and stays held.
        """
        held = "".join(self._held)
        scope, text = self._scope, self._context + held
        floor = len(self._context)
        if not _ONLY_WORDS.fullmatch(held):
            return ""
        if scope.scanner.known_open_from(text, floor, scope.session.known) < len(text):
            return ""
        return self.close()

    def _release(self, text: str, settled: str, cut: int) -> str:
        floor = len(self._context)
        reading = self._scope.scanner.read(settled)
        hits = self._scope.hits(reading)
        edits: list[Edit] = []
        read_from = floor
        if hits or reading.tokens:
            for start, end in sorted([f[:2] for f in hits] + [t[:2] for t in reading.tokens])[::-1]:
                if start < cut < end:
                    cut = max(start, floor)
            for found in self._to_change(reading, hits, floor, cut):
                self._advance(settled[read_from : found.start])
                read_from = found.start
                if edit := self._change(settled, found, floor):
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
        round_trip.remember_lines(self._scope.session, delivered, tokens)

    def _pass(self, passed: str, held: str) -> str:
        self._passed.append(passed)
        self._passed_length += len(passed)
        self._held, self._held_length = [held], len(held)
        self._context = (self._context + passed)[-2 * CONTEXT :]
        if self._held_length <= _LONG_HOLD:
            self._next_try = 0
        return passed

    def _to_change(
        self, reading: Reading, hits: list[Hit], floor: int, cut: int
    ) -> list[Hit | Token]:
        by_span: dict[tuple[int, int], list[Hit]] = {}
        for hit in hits:
            if floor < hit.end <= cut:
                by_span.setdefault((hit.start, hit.end), []).append(hit)
        masked = [
            hit._replace(start=max(hit.start, floor))
            for same in by_span.values()
            if not self._stays_readable(same)
            for hit in same
        ]
        merged = self._scope.scanner.merge(masked)
        tokens = [t for t in reading.tokens if floor <= t.start < cut and t.cls in self._reveals]
        found: list[Hit | Token] = []
        both: list[Hit | Token] = [*merged, *tokens]
        for each in sorted(both, key=lambda f: f.start):
            if not found or found[-1].end <= each.start:
                found.append(each)
        return found

    def _stays_readable(self, same_span: list[Hit]) -> bool:
        hit = self._scope.scanner.merge(same_span)[0]
        if hit.cls == OWN_SECRET:
            return False
        if hit.cls in self._scope.reveals:
            return not any(map(is_secret, same_span))
        allowed = self._scope.policy.classes[hit.cls].in_replies != "mask"
        return allowed and not any(each.known for each in same_span)

    def _advance(self, text: str) -> None:
        self._surroundings.advance("".join(self._unread) + text)
        self._unread = []

    def _change(self, text: str, found: Hit | Token, floor: int) -> Edit | None:
        edit = (
            self._mask(text, found) if isinstance(found, Hit) else self._reveal(text, found, floor)
        )
        if edit is None:
            return None
        start, end, new = edit
        if isinstance(found, Token):
            self._revealed.add(text[found.start : found.end])
        self.edits.append(
            (self._passed_length + start - floor, self._passed_length + end - floor, new)
        )
        return start - floor, end - floor, new

    def _mask(self, text: str, hit: Hit) -> Edit:
        scope, around = self._scope, self._surroundings
        bare = around.in_json and not around.in_string and text[hit.start : hit.end].isdigit()
        action: str
        if hit.known:
            action, new = mode_of(scope, hit.cls), stand_in_for(scope, text, hit, bare=bare)
        else:
            action, new = (
                "hint",
                HIDDEN if hit.cls == OWN_SECRET else hint_text(scope.policy, hit.cls),
            )
        scope.tally.stopped[Stopped("reply", label_of(hit.cls), action)] += 1
        self.masked = True
        return hit.start, hit.end, f'"{new}"' if bare else new

    def _reveal(self, text: str, token: Token, floor: int) -> Edit | None:
        around = self._surroundings
        try:
            value = None if around.in_link else restore.release(self._scope, token, self._reveals)
        except restore.UnknownToken:
            return None
        if value is None:
            return None
        self._scope.tally.revealed[token.cls] += 1
        start, end = token.start, token.end
        if not around.in_json:
            return start, end, value.text
        if not around.in_string:
            return start, end, dump(restore.as_argument(value)).decode()
        is_whole = start > floor and text[start - 1] == '"' == text[end : end + 1]
        if is_whole and text[start - 2 : start - 1] != "\\" and text[end + 1 : end + 2] != ":":
            typed = self._as_answer(value)
            if not isinstance(typed, str):
                return start - 1, end + 1, dump(typed).decode()
        return start, end, dump(value.text).decode()[1:-1]

    def _as_answer(self, value: Value) -> object:
        """The value in the type that the answer's schema gives its key, or else in its own."""
        schema = self._scope.schemas.get("")
        typed = restore.as_argument(value)
        for holder in schemas.objects_with(schema, self._surroundings.key):
            return schemas.fitted(typed, schema, (self._surroundings.key,), holder)[0]
        return typed
