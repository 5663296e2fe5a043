"""What one exchange carries from its request to its reply, and a thread from reply to request."""

from gateway.core.context import Scope
from gateway.core.shapes import at, string_at
from gateway.protocols.inheritance import memo_of, take_over
from gateway.protocols.messages.citations import Documents
from gateway.protocols.messages.reasoning import History
from gateway.text.exact_json import Json

_NOTE = "messages"
_PREVIOUS = "previous_message_id"


class Turn:
    """It is in `Scope.notes`, and keeps no scope: a cycle would keep each request in memory."""

    def __init__(self, scope: Scope, given: dict[str, Json]) -> None:
        self._given = given
        self._thread = _continued_thread(scope, given)
        self._container = string_at(given, "container") or string_at(given, "container", "id")
        if self._container:
            scope.stored_ids_used.add(self._container)
        self._notice = False
        self._first_reply_id = ""
        self._history: History | None = None
        self.documents = Documents(scope, {})

    @classmethod
    def begin(cls, scope: Scope, given: dict[str, Json]) -> None:
        scope.notes[_NOTE] = cls(scope, given)

    @staticmethod
    def of(scope: Scope) -> "Turn":
        turn: Turn = scope.notes[_NOTE]
        return turn

    def to_send(
        self, scope: Scope, protected: dict[str, Json], *, notice: bool
    ) -> tuple[dict[str, Json], bool]:
        """The body, and whether the notice is to be added to it."""
        given, thread = self._given, self._thread
        if thread:
            # The provider holds the history, and its thinking, under the thread's first prompt.
            self._notice = thread["notice"]
            protected = protected | {
                "thread": protected["thread"] | {_PREVIOUS: thread["last_try"]}
            }
            return protected, self._notice and bool(given.get("system") or not thread["system"])
        self._notice = notice
        self.documents = Documents(scope, given)
        protected = self.documents.for_provider(protected)
        self._history = History(scope.session, given, protected, notice=notice)
        return self._history.acceptable(), notice

    def without_thinking(self, sent: dict[str, Json]) -> Json:
        return self._history and self._history.without_any(sent)

    def note_block(self, scope: Scope, written: Json, *, delivered: bool) -> None:
        # A second try follows a refused call, which is not in the history that the client keeps.
        asked_again = any(call.reason for call in scope.tally.calls)
        if self._history:
            self._history.note(written, replayable=delivered and not asked_again)

    def note_reply(self, scope: Scope, reply: Json) -> None:
        """A whole reply, or what an event tells of it."""
        if (container := string_at(reply, "container", "id")) not in ("", self._container):
            scope.stored_ids_made.add(container)
        if self._given.get("thread") and (reply_id := string_at(reply, "id")):
            thread = memo_of(scope) | {
                "last_try": reply_id,
                "notice": self._notice,
                "system": bool(self._given.get("system") or at(self._thread, "system")),
            }
            scope.stored_ids_made.add(reply_id)
            # The client of a stream knows a second try by the id of the first.
            self._first_reply_id = self._first_reply_id or reply_id
            scope.session.remember(scope.session.memo_id("thread", self._first_reply_id), thread)


def _continued_thread(scope: Scope, given: dict[str, Json]) -> Json:
    """The scope takes over what the earlier turns, which are not sent again, had brought."""
    previous = string_at(given, "thread", _PREVIOUS)
    if not previous:
        return None
    scope.stored_ids_used.add(previous)
    thread = scope.session.recall(scope.session.memo_id("thread", previous))
    if thread:
        take_over(scope, thread)
    return thread
