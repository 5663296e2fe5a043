"""One request to a model, and its reply. Whoever calls these steps does the sending and storing."""

import typing
from collections import Counter

from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.cut import Members
from gateway.core.last_check import Cleared
from gateway.core.protect import Protected, protect
from gateway.core.shapes import PLAIN
from gateway.engine import envelope
from gateway.engine.envelope import Envelope, Headers
from gateway.engine.rules import Guard
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.second_try import errors_for
from gateway.inbound.verdict import CallRefused
from gateway.outbound.members import list_at
from gateway.protocols import stored_ids
from gateway.protocols.base import ERROR_REPLY, Protocol, Request, Stream
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, dump, parse, utf8
from gateway.work import counts


class Source(typing.Protocol):
    def write(self, edited: Json, /) -> bytes:
        """The protected body, in the form in which it came."""


class Trip:
    """The session must be committed before anything that a step gives is sent or delivered."""

    reply_guard = ReplyGuard

    def __init__(
        self,
        guard: Guard,
        context: Context,
        protocol: Protocol,
        request: Request,
        document: Source | None = None,
        query: str = "",
        headers: Headers | None = None,
    ) -> None:
        """Protects the request, or raises its first refusal. `document` is its body as it came."""
        # Each other member of the body costs as much as a message.
        counts.check("messages", len(request.body))
        counts.spend("messages", len(list_at(request.body, protocol.layout.history)))
        self.protocol = protocol
        self.request = request
        self._last_check = guard.last_check
        context = context.knowing(protocol.before(context, request))
        if context.policy.clients:
            own, request.notes.ids_cited = stored_ids.named_in(request.body)
            request.notes.ids_used |= own
        around = Envelope(protocol, request, query, headers or [])
        protected = protect(
            context, (protocol.layout, request.body), (envelope.LAYOUT, around.members)
        )
        self._protected = self._unless_refused(protected)
        self.context = context = context.knowing(protected.facts)
        self._query, self._headers = around.as_shown(protected.sections[1])
        self.sent = protocol.after(context, request, protected.sections[0]) if document else {}
        self.cleared = self._cleared(document.write(self.sent) if document else b"")
        self.reply = self.reply_guard(context)
        self._is_repeated = False

    def stream(self, first_byte: bytes) -> Stream | None:
        """None if the reply is to be read whole."""
        return self.protocol.stream(self.reply, self.request, first_byte)

    def scanned(self, raw: bytes, ok: bool) -> bytes:
        """An unstreamed reply as the client may have it."""
        if ok and self.protocol.holds_no_text(raw):
            return raw
        try:
            document = Document(raw)
            if ok and self.context.policy.clients:
                self.request.notes.add_made_in(document.value)
            if ok:
                return document.write(self.protocol.reply(self.reply, self.request, document.value))
            return document.write(self.reply.scan(document.value, ERROR_REPLY))
        except BadJson as problem:
            if ok and raw.strip():
                raise _uninspectable(problem) from None
        text = raw.decode(errors="replace")
        scanned = self.reply.scan(text, PLAIN)
        return raw if scanned is text else utf8(scanned)

    def repaired(self, error: bytes) -> Cleared | None:
        """A request to send instead, if the provider's 400 is of the gateway's making."""
        if self._is_repeated:
            return None
        if not (sent := self.protocol.repaired(self.context, self.request, self.sent, error)):
            return None
        self.sent, self._is_repeated = sent, True
        return self._cleared(dump(sent))

    def asking_again(self, refused: CallRefused, reply: Json) -> Cleared:
        """The request that tells the model of the refusal. If there is none, the refusal stands."""
        second_try = self.protocol.second_try
        sent = second_try and second_try.request(self.sent, reply, errors_for(refused))
        if not (sent and refused.ask_again):
            raise refused
        return self._cleared(dump(self._with_new_turns_protected(sent)))

    def scanned_with_second_try(self, first: bytes, second: bytes) -> bytes:
        """Both tries as one reply. The first's text is scanned again, and must count once."""
        tally = self.context.tally
        tally.revealed.clear()
        kept = (s for s in tally.stopped if s.direction == "request" or s.action == "refused")
        tally.stopped = Counter({stopped: tally.stopped[stopped] for stopped in kept})
        self.reply = self.reply_guard(self.context)
        try:
            assert self.protocol.second_try
            joined = self.protocol.second_try.joined(parse(first), parse(second))
            return self.scanned(dump(joined), ok=True)
        except BadJson as problem:
            raise _uninspectable(problem) from None

    def _with_new_turns_protected(self, body: Members) -> Members:
        """The model's turn comes unscanned, and may hold a value."""
        layout = self.protocol.layout
        turns, before = list_at(body, layout.history), list_at(self.sent, layout.history)
        kept = len(before) if turns[: len(before)] == before else 0
        new = protect(self.context.uncounted(), (layout, {layout.history: turns[kept:]}))
        self._protected = replace(
            self._unless_refused(new), spared=new.spared | self._protected.spared
        )
        return body | {layout.history: turns[:kept] + new.sections[0][layout.history]}

    def _unless_refused(self, protected: Protected) -> Protected:
        if protected.refusals:
            raise protected.refusals[0]
        return protected

    def _cleared(self, body: bytes) -> Cleared:
        around = self.request.path, self._query, self._headers
        cleared = self._last_check.cleared(self.context, self._protected, body, *around)
        if isinstance(cleared, Refusal):
            raise cleared
        return cleared


def _uninspectable(problem: BadJson) -> Refusal:
    return Refusal("upstream_failed", f"The upstream's reply cannot be inspected: {problem}.")
