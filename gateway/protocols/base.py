"""What a protocol tells the server. It maps and frames; the guard makes every decision."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.shapes import PLAIN, TEXT, Shape, Viewed
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import each, keywords, opaque, string_at
from gateway.protocols import stored_ids
from gateway.protocols.second_try import SecondTry
from gateway.protocols.sse import Event, EventReader, frame
from gateway.protocols.wellformed import cut_short, event_object
from gateway.text.exact_json import Json, dump

Members = dict[Any, Shape]

CACHING = each("cache_control prompt_cache_breakpoint", keywords("type ttl mode scope"))
ERROR: Shape = {**keywords("type code status"), **each("message param", TEXT), str: TEXT}
ERROR_REPLY: Shape = {**opaque("type object request_id"), "error": ERROR, str: PLAIN}
_LITTLE = 8 << 10


class Notes(msgspec.Struct):
    """What a protocol keeps from a request for its reply."""

    sent: dict[str, Json] = {}
    """The body as the provider got it, where replies echo it."""
    ids_used: set[str] = set()
    """Of what the provider stores, and this request reads or continues."""
    ids_cited: set[str] = set()
    """Like those, but they may have been made without the gateway, as an uploaded file is."""
    ids_made: set[str] = set()
    """Those that the reply has made, until they are recorded as this caller's."""
    ids_chosen: set[str] = set()
    """Those of them that the client may have chosen, and so may be another's."""
    own: Any = None

    def add_made_in(self, reply: Json) -> None:
        self.ids_made |= (made := stored_ids.made_in(reply) - self.ids_chosen)
        self.ids_chosen |= made


class Request(msgspec.Struct, frozen=True):
    """As the client sent it. A request without a body has an empty one."""

    method: str
    path: str
    query: list[tuple[str, str]]
    body: dict[str, Json]
    notes: Notes = msgspec.field(default_factory=Notes)


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A reply that has these members and no others. `Raw` ones are skipped, not parsed."""


class Stream:
    """Rewrites a streamed reply. Each piece that it yields is one that may be sent."""

    reader_class = EventReader

    def __init__(self, protocol: "Protocol", guard: ReplyGuard, request: Request) -> None:
        self.protocol = protocol
        self.request = request
        self.guard = guard
        self.done = False
        """The reply has had its last event."""
        self.held = 0
        """Bytes that are kept until the reply ends."""
        limits = guard.context.policy.limits
        self._reader = self.reader_class(limits.event_bytes)
        self._most_held = limits.held_bytes

    def is_quick(self, chunk: bytes) -> bool:
        """Whether feeding it surely takes little time. Any event may free all that is held."""
        return self.held + len(chunk) <= _LITTLE

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        for event in self._reader.feed(chunk):
            if not self.done:
                yield self._take(event)

    def end(self) -> Iterator[bytes]:
        """The upstream has closed. Raises if that cut the reply short."""
        for event in self._reader.end():
            if not self.done:
                yield self._take(event)
        if not self.done:
            yield self.on_close()

    def on_event(self, event: Event, data: bytes) -> bytes:
        """What to send for an event. No part of a call may go before the guard has decided it."""
        raise NotImplementedError

    def on_close(self) -> bytes:
        raise cut_short()

    def written(self) -> Json:
        """Once a call is refused: the reply as the provider would have sent it unstreamed."""
        return None

    def resume(self) -> bytes:
        """Drop the held calls and ending, and take the events that follow as more of this reply.

        Gives what the client is still owed of the first try. An override calls this one.
        """
        self._reader = self.reader_class(self.guard.context.policy.limits.event_bytes)
        self.done = False
        return b""

    def failure(self, refusal: Refusal) -> bytes:
        """The frame that makes this protocol's SDKs raise."""
        return frame(dump(self.protocol.error_body(refusal)))

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def hold(self, size: int) -> None:
        self.held += size
        if self.held > self._most_held:
            raise Refusal("upstream_failed", "The reply is too large to hold (limits.held_bytes).")

    def _take(self, event: Event) -> bytes:
        if event.data:
            if self.guard.context.policy.clients and stored_ids.may_make_ids(event.data):
                self.request.notes.add_made_in(event_object(event.data))
            return self.on_event(event, event.data)
        comment = event.comment.decode(errors="replace")
        is_clean = comment and self.guard.scan(comment, PLAIN) is comment
        own = self.keep_alive()
        return b": " + event.comment + b"\n\n" if is_clean and own.startswith(b":") else own


class Protocol:
    """The defaults are those of OpenAI's API."""

    name: str
    """As metrics and `upstreams` call it."""
    layout: Layout
    reply_shape: Shape
    official_url = "https://api.openai.com/v1"
    key_header = "authorization"
    own_parameters: frozenset[str] = frozenset()
    """Query parameters that the gateway acts on itself, and does not send."""
    is_retrieval = False
    """What it sends is indexed, or is looked for in an index."""
    stream_class: type[Stream] | None = None
    second_try: SecondTry | None = None
    numbers_only: type[Strict] | None = None
    """The form of a reply that holds no text. Those can be large, so they are not parsed."""

    def model_of(self, request: Request) -> str:
        return string_at(request.body, "model")

    def before(self, context: Context, request: Request) -> Facts:
        """What the request implies or inherits, ahead of protecting it."""
        return Facts(forced_tool=self.forced_tool(request.body))

    def forced_tool(self, body: dict[str, Json]) -> str:
        """The one tool that the model must call, if there is one."""
        return ""

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        """The body to send. It must not be changed in place."""
        return (
            self.with_notice(protected) if self.wants_notice(context, request.body) else protected
        )

    def wants_notice(self, context: Context, body: dict[str, Json]) -> bool:
        return context.policy.notice and (context.facts.holds_stand_in or self.offers_tools(body))

    def offers_tools(self, body: dict[str, Json]) -> bool:
        return bool(body.get("tools"))

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        return body

    def asks_for_stream(self, request: Request) -> bool:
        return bool(request.body.get("stream"))

    def stream(self, guard: ReplyGuard, request: Request, first_byte: bytes) -> Stream | None:
        """None if the reply is to be read whole. `first_byte` is empty for declared SSE."""
        if self.stream_class is None or first_byte in (b"{", b"["):
            return None
        return self.stream_class(self, guard, request)

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        return guard.scan(body, self.reply_shape)

    def holds_no_text(self, raw: bytes) -> bool:
        """Whether a successful reply may pass without being parsed."""
        if self.numbers_only is None:
            return False
        try:
            msgspec.json.decode(raw, type=self.numbers_only)
        except (ValueError, RecursionError):
            return False
        return True

    def repaired(
        self, context: Context, request: Request, sent: dict[str, Json], error: bytes
    ) -> Json:
        """A body to send instead, if the provider's 400 is of the gateway's making; or None."""
        return None

    def error_status(self, refusal: Refusal) -> int:
        return refusal.status

    def error_body(self, refusal: Refusal) -> Json:
        kind = "invalid_request_error" if refusal.status < 500 else "server_error"
        return {
            "error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}
        }


class Route(NamedTuple):
    method: str
    ending: re.Pattern[str]
    protocol: Protocol


def route(method: str, ending: str, protocol: Protocol) -> Route:
    """The end of the path picks the protocol."""
    return Route(method, re.compile(ending + r"/?\Z"), protocol)


def with_arguments(call: Json, key: str, empty: Json, shape: Shape) -> Shape:
    """A call whose arguments are absent or null is still decided: state may have to fill them."""
    is_bare = isinstance(call, dict) and call.get(key) is None
    return Viewed(call | {key: empty}, lambda whole: whole, shape) if is_bare else shape


def by_type(shapes: dict[str, Shape], other: Shape, key: str = "type") -> Shape:
    """The shape of a tagged union."""

    def choose(value: Json) -> Shape:
        tag = value.get(key) if type(value) is dict else None
        return shapes.get(tag if type(tag) is str else "", other)

    return choose
