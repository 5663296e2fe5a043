"""What one exchange carries from its request to its reply, and a thread from reply to request."""

from gateway.core.context import Context
from gateway.core.memos import Memo
from gateway.core.shapes import at
from gateway.outbound.members import string_at
from gateway.protocols.base import Request
from gateway.protocols.inheritance import memo_of
from gateway.protocols.messages.citations import Documents
from gateway.protocols.messages.reasoning import ThinkingLedger
from gateway.text.exact_json import Json

_THREAD = Memo[dict[str, Json]]("thread")
_PREVIOUS = "previous_message_id"


class Turn:
    """It is in the request's notes."""

    def __init__(self, context: Context, request: Request) -> None:
        self._given = given = request.body
        self._ids_made = request.notes.ids_made  # not the notes: a cycle would keep the request
        previous = string_at(given, "thread", _PREVIOUS)
        self.thread = _THREAD.recall(context.session, previous) if previous else None
        self._container = string_at(given, "container") or string_at(given, "container", "id")
        request.notes.ids_used |= {previous, self._container} - {""}
        self._notice = False
        self._first_reply_id = ""
        self._ledger: ThinkingLedger | None = None
        self.documents = Documents(context, {})

    @staticmethod
    def of(request: Request) -> "Turn":
        turn: Turn = request.notes.own
        return turn

    def to_send(
        self, context: Context, protected: dict[str, Json], *, notice: bool
    ) -> tuple[dict[str, Json], bool]:
        """The body, and whether the notice is to be added to it."""
        given, thread = self._given, self.thread
        if thread:
            # The provider holds the history, and its thinking, under the thread's first prompt.
            self._notice = thread["notice"]
            protected = protected | {
                "thread": protected["thread"] | {_PREVIOUS: thread["last_try"]}
            }
            return protected, self._notice and bool(given.get("system") or not thread["system"])
        self._notice = notice
        self.documents = Documents(context, given)
        protected = self.documents.for_provider(protected)
        self._ledger = ThinkingLedger(context.session, given, protected, notice=notice)
        return self._ledger.acceptable(), notice

    def without_thinking(self, sent: dict[str, Json]) -> Json:
        return self._ledger and self._ledger.without_any(sent)

    def note_block(self, context: Context, written: Json, *, delivered: bool) -> None:
        # A second try follows a refused call, which is not in the history that the client keeps.
        asked_again = any(call.reason for call in context.tally.calls)
        if self._ledger:
            self._ledger.note(written, replayable=delivered and not asked_again)

    def note_reply(self, context: Context, reply: Json) -> None:
        """A whole reply, or what an event tells of it."""
        if (container := string_at(reply, "container", "id")) not in ("", self._container):
            self._ids_made.add(container)
        if self._given.get("thread") and (reply_id := string_at(reply, "id")):
            thread = memo_of(context) | {
                "last_try": reply_id,
                "notice": self._notice,
                "system": bool(self._given.get("system") or at(self.thread, "system")),
            }
            self._ids_made.add(reply_id)
            # The client of a stream knows a second try by the id of the first.
            self._first_reply_id = self._first_reply_id or reply_id
            _THREAD.remember(context.session, self._first_reply_id, content=thread)
