"""A streamed response. Text flows; calls wait for the last event; events are numbered afresh."""

from gateway.core.shapes import PLAIN, at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, opaque, string_at
from gateway.protocols import sse
from gateway.protocols.base import ERROR, Protocol, Request, Stream
from gateway.protocols.responses import chain, second_try, shapes
from gateway.protocols.responses.calls import HeldCalls
from gateway.protocols.responses.items import Event
from gateway.protocols.responses.positions import Positions
from gateway.protocols.responses.reply import scanned_response
from gateway.protocols.responses.texts import Texts
from gateway.protocols.responses.thoughts import Placed, Thoughts
from gateway.protocols.wellformed import an_object, cut_short, event_object
from gateway.text.exact_json import Json, dump, utf8

_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete", "response.done")
_FAILURES = ("response.failed", "response.cancelled")
_ERROR_EVENT = shapes.EVENT | opaque("code") | {"error": ERROR, "message": PLAIN, "param": PLAIN}


class ResponsesStream(Stream):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._calls = HeldCalls()
        self._texts = Texts(guard)
        self._thoughts = Thoughts(guard)
        self._positions = Positions()
        self._response: Json = None
        """The provider's last word on the response, unscanned."""
        self._id = ""
        self._broken = False
        self._is_named = True
        self._next_number: int | None = None
        self._had_up_to: int = chain.of(request).cursor
        # For when the model is asked again.
        self._first_try: Json = None
        self._owed: list[Event] = []
        self._items_sent = self._index_shift = 0

    def on_event(self, event: sse.Event, data: bytes) -> bytes:
        if data.startswith(b"[DONE]"):
            return self.on_close()
        parsed = event_object(data)
        kind = parsed.get("type")
        if type(kind) is not str:
            kind = parsed["type"] = event.name.decode(errors="replace")
        self._is_named = bool(event.name)
        if kind in _ENDINGS or ("response" in parsed and kind in _OPENINGS + _FAILURES):
            return self._write(self._lifecycle(parsed))
        if kind == "error" or (parsed.get("error") and not kind.startswith("response.")):
            self._broken = True
            return self._write([*self._texts.abandon(), self.guard.scan(parsed, _ERROR_EVENT)])
        if self._broken:
            return b""
        index = self._positions.of(parsed)
        if kind == "response.output_item.done":
            chain.note_stored(self.guard.context, self.request, {"output": [parsed.get("item")]})
        piece = None if parsed.get("logprobs") else parsed.get("delta")
        placed = self._thoughts.take(parsed, index)
        events = self._flowing(placed)
        if not placed or self._calls.events:
            self.hold(len(data))
        elif "partial_image_b64" not in parsed:
            self.hold(len(piece if type(piece) is str else data))
        return self._write(events)

    def on_close(self) -> bytes:
        if not self._broken:
            raise cut_short()
        self.done = True
        return b""

    def failure(self, refusal: Refusal) -> bytes:
        """The SDKs raise on the first frame. Codex reads the second, and retries by its code."""
        error = self.protocol.error_body(refusal)["error"]
        code = "invalid_prompt" if refusal.status < 500 else "server_error"
        response = {"id": self._id, "object": "response", "status": "failed", "output": []}
        response_error = {"error": {"code": code, "message": refusal.message}}
        self._is_named = True
        self._next_number = max(self._next_number or 0, self._had_up_to + 1)
        return self._write(
            [
                error | {"type": "error", "error": error},
                {"type": "response.failed", "response": response | response_error, "error": error},
            ]
        )

    def written(self) -> Json:
        """Some servers leave the last event's output empty."""
        items = self._positions.finished | self._calls.whole()
        output = list_at(self._response, "output") or [items[index] for index in sorted(items)]
        return self._response | {"output": output}

    def resume(self) -> bytes:
        super().resume()
        self._first_try = self.written()
        first, self._owed = self._write(self._owed), []
        owed, places = [], dict[int, int]()
        for event, index in self._calls.events:
            if not self._calls.is_call(index):
                event["output_index"] = places.setdefault(index, self._items_sent + len(places))
                owed += self._texts.take(event, index)
        written = first + self._write(owed + self._texts.close())
        self._calls, self._texts = HeldCalls(), Texts(self.guard)
        self._positions = Positions()
        self._thoughts.restart()
        self._index_shift = self._items_sent
        return written

    def _flowing(self, placed: list[Placed]) -> list[Event]:
        events: list[Event] = []
        for event, index in placed:
            if not self._calls.take(event, index):
                events += self._texts.take(event, index)
        return events

    def _lifecycle(self, event: Event) -> list[Event]:
        kind, response = event["type"], an_object(event.get("response"))
        if kind in _OPENINGS:
            if self._first_try:
                return []
            if not self._id:
                self._id = string_at(response, "id")
                self._texts.keeps_count = response.get("background") is True
                chain.note_stored(self.guard.context, self.request, response)
            return [self._with_response(event, response, finished=False)]
        if kind in _FAILURES or response.get("status") in ("failed", "cancelled"):
            self.done = True
            return [*self._texts.abandon(), self._with_response(event, response, finished=False)]
        return [] if self._broken else self._conclude(event, response)

    def _conclude(self, event: Event, response: dict[str, Json]) -> list[Event]:
        self._owed += self._flowing(self._thoughts.finish(list_at(response, "output")))
        if output := self._calls.completed(list_at(response, "output")):
            response = response | {"output": output}
        self._response = response
        self._calls.decide(self.guard, output)
        events = self._owed
        for held, index in self._calls.events:
            is_call = self._calls.is_call(index)
            copy = [*self._calls.rewritten(self.guard, held, index)] if is_call else []
            events += copy or self._texts.take(held, index)
        events += self._texts.close()
        chain.note_stored(self.guard.context, self.request, response)
        if self._first_try:
            response = second_try.ResponsesSecondTry().joined(self._first_try, self.written())
            second_try.note_withdrawn(self.guard.context, self._first_try, response)
        items = self._thoughts.delivered(list_at(response, "output") or self.written()["output"])
        if list_at(response, "output"):
            response = response | {"output": items}
        self.done = True
        return [*events, self._with_response(event, response, finished=True)]

    def _with_response(self, event: Event, response: Json, *, finished: bool) -> Event:
        if self._first_try:  # the SDK's helper insists on one id
            response = response | {"id": self._id}
        rest: Event = self.guard.scan(event | {"response": None}, _ERROR_EVENT)
        return rest | {
            "response": scanned_response(
                self.guard, self.request.notes.sent, response, finished=finished
            )
        }

    def _write(self, events: list[Event]) -> bytes:
        """A resumed stream is read from its start and numbered alike, less what the client has."""
        frames = []
        for event in events:
            number = self._next_number
            if number is None and type(event.get("sequence_number")) is int:
                number = 1 if event["sequence_number"] else 0
            if number is not None:
                event["sequence_number"], self._next_number = number, number + 1
                if number <= self._had_up_to:
                    continue
            kind = event["type"]
            self._items_sent += kind == "response.output_item.added"
            if self._index_shift and type(at(event, "output_index")) is int:
                event["output_index"] += self._index_shift
            is_named = self._is_named and kind.isprintable()
            frames.append(sse.frame(dump(event), utf8(kind) if is_named else b""))
        return b"".join(frames)


class CodexStream(ResponsesStream):
    def keep_alive(self) -> bytes:
        """Its idle timer counts events, and a comment is none."""
        return sse.frame(b'{"type":"keepalive"}', b"keepalive")
