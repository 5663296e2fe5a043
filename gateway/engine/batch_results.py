"""A batch's results: each is scanned, and has its calls bound, as a reply to its line."""

from gateway.core.context import Context
from gateway.core.shapes import at
from gateway.core.tree import edited
from gateway.engine.batch import LINE
from gateway.engine.rules import Guard
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, opaque, string_at
from gateway.protocols.base import ERROR_REPLY, Protocol, Request
from gateway.protocols.inheritance import inherited
from gateway.protocols.messages import MESSAGES
from gateway.protocols.routes import protocol_for
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, dump, parse
from gateway.work.counts import count_afresh


class Result:
    """One line of a batch's results, as the client may have it."""

    def __init__(self, guard: Guard, context: Context, upload_id: str, raw: bytes) -> None:
        count_afresh()
        try:
            document = Document(raw)
            given = document.value
            self._is_anthropics = "result" in given.keys()  # noqa: SIM118
        except (BadJson, AttributeError):
            message = "A line of the batch's results is not a JSON object."
            raise Refusal("upstream_failed", message) from None
        memo = LINE.recall(context.session, upload_id, string_at(given, "custom_id")) or {}
        outer, inner = ("result", "message") if self._is_anthropics else ("response", "body")
        reply = at(given, outer, inner)
        is_good = isinstance(reply, dict) and (self._is_anthropics or not reply.get("error"))
        protocol = MESSAGES if self._is_anthropics else _protocol_of(reply)
        self.trip = trip = Trip(guard, context, protocol, Request("POST", "", [], {}))
        trip.context = context.knowing(inherited(context, trip.context.facts, memo, is_fetch=True))
        trip.reply = ReplyGuard(trip.context)
        # An id that was not changed is the client's own text, and it needs it back as it is.
        shape = {**opaque("id custom_id"), "error": ERROR_REPLY, outer: _OUTCOME}
        rest = edited(given, [((outer, inner), None)]) if is_good else given
        self._line = trip.reply.scan(rest, shape)
        if "id" in memo:
            self._line = self._line | {"custom_id": memo["id"]}
        try:
            scanned = self._line
            if is_good:
                body = trip.scanned(written := dump(reply), ok=True)
                reply = reply if body is written else parse(body)
                scanned = edited(scanned, [((outer, inner), reply)])
            self.written = document.write(scanned) + b"\n"
        except Refusal as refusal:
            self.refuse(refusal)

    def refuse(self, refusal: Refusal) -> None:
        """The line becomes an error, as the provider writes that of a request which failed."""
        failure: Json
        if self._is_anthropics:
            failure = {"result": {"type": "errored", "error": MESSAGES.error_body(refusal)}}
        else:
            failure = {
                "response": None,
                "error": {"code": refusal.code, "message": refusal.message},
            }
        self.written = dump(self._line | failure) + b"\n"


_OUTCOME = {**opaque("type status_code request_id"), "body": ERROR_REPLY, "error": ERROR_REPLY}


def _protocol_of(reply: Json) -> Protocol:
    """A result does not say which route made it, and its batch may not have come through here."""
    first = (list_at(reply, "choices") or list_at(reply, "data") or [None])[0]
    path = "/chat/completions"
    if at(reply, "output") is not None:
        path = "/responses"
    elif at(reply, "results") is not None:
        path = "/moderations"
    elif at(reply, "data") is not None:
        path = "/images/generations" if at(first, "embedding") is None else "/embeddings"
    elif at(first, "text") is not None and at(first, "message") is None:
        path = "/completions"
    protocol = protocol_for("POST", path, {})
    assert protocol
    return protocol
