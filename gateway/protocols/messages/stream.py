"""A streamed message, in Anthropic's events."""

import re

from gateway.core.shapes import REMOVE, UNREAD, at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Members, Protocol, Request
from gateway.protocols.block_stream import BlockStream
from gateway.protocols.messages import shapes
from gateway.protocols.messages.blocks import Block, as_data, delta_event, framed
from gateway.protocols.messages.turn import Turn
from gateway.protocols.second_try import added
from gateway.protocols.sse import Event, frame
from gateway.protocols.wellformed import an_object, event_object, malformed
from gateway.text.exact_json import Json, dump

_EVENT_NAME = re.compile(r"[\w.-]+", re.ASCII)
_AROUND_BLOCK = shapes.EVENT | {"content_block": UNREAD}


class MessagesStream(BlockStream[Block]):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._turn = Turn.of(request)
        self._open: dict[int, Block] = {}
        """By the provider's index."""
        self._id = ""
        self._closing: list[dict[str, Json]] = []
        self._usage: Json = {}

    def on_event(self, event: Event, data: bytes) -> bytes:
        body = event_object(data)
        kind = body.get("type")
        if kind == "content_block_delta":
            return self._take_delta(body, len(data))
        if event.name == b"error" or body.get("error"):
            return self._abandon() + frame(dump(self.guard.scan(body, shapes.EVENT)), b"error")
        if not isinstance(kind, str):
            raise malformed()
        self.hold(len(data))
        match kind:
            case "message_start":
                return self._start_message(body)
            case "content_block_start":
                return self._start_block(body)
            case "content_block_stop":
                return self._stop_block(body)
            case "message_delta":
                self._closing.append(body)
                self._turn.note_reply(self.guard.context, body.get("delta"))
                self._count(body.get("usage"))
                return b""
            case "message_stop":
                return self._conclude(body)
        scanned = self.guard.scan(body, shapes.EVENT)
        return framed(scanned) if _EVENT_NAME.fullmatch(scanned["type"]) else b""

    def failure(self, refusal: Refusal) -> bytes:
        return framed(self.protocol.error_body(refusal))

    def keep_alive(self) -> bytes:
        return framed({"type": "ping"})

    def written(self) -> Json:
        held = [block.whole() for block in self._waiting if not block.is_incomplete]
        parsed = [b | {"input": as_data(b["input"])} if "input" in b else b for b in held]
        ending = at(self._closing[-1], "delta") if self._closing else None
        return {
            "id": self._id,
            "content": self._sent + parsed,
            "container": at(ending, "container"),
        }

    def resume(self) -> bytes:
        self._earlier_usage, self._usage, self._closing = self._usage, {}, []
        return super().resume()

    def _start_message(self, event: dict[str, Json]) -> bytes:
        """Blocks that come with it, as a program's calls do, are streamed like any other."""
        message = an_object(event.get("message"))
        self._count(message.get("usage"))
        self._id = string_at(message, "id")
        self._turn.note_reply(self.guard.context, message)
        for content in list_at(message, "content"):
            block = Block({"type": "content_block_start", "index": 0, "content_block": content})
            if content.get("input"):
                block.deltas.append({"type": "input_json_delta", "partial_json": ""})
            block.stop = {"type": "content_block_stop"}
            self._waiting.append(block)
        opening = event | {"message": message | {"content": []}} if "content" in message else event
        is_first_try = self._earlier_usage is None
        head = framed(self.guard.scan(opening, shapes.EVENT)) if is_first_try else b""
        return head + self._release()

    def _start_block(self, event: dict[str, Json]) -> bytes:
        index = event.get("index")
        if type(index) is not int or index in self._open:
            raise malformed()
        block = self._open[index] = Block(self.guard.scan(event, _AROUND_BLOCK))
        if block.kind != "text" or self._waiting:
            self._waiting.append(block)
            return b""
        self._number(block)
        block.channel = self.guard.channel(reveal=True)
        start = self.guard.scan(self._for_client(block.start | {"text": ""}), shapes.BLOCK)
        opening = block.framed(block.opening | {"content_block": start})
        return opening + _text(block, block.channel.feed(string_at(block.start, "text")))

    def _take_delta(self, event: dict[str, Json], size: int) -> bytes:
        block, delta = self._block_of(event), an_object(event.get("delta"))
        text = delta.get("text")
        if block.channel and type(text) is str:
            self.hold(len(text))
            delta["text"] = text = block.channel.feed(text)
            if len(event) + len(delta) > 5 or delta.get("type") != "text_delta":
                return self._with_more(block, event, text)
            event["index"] = block.index
            return frame(dump(event), b"content_block_delta") if text else b""
        self.hold(size)
        if not block.channel:
            block.deltas.append(delta)
            return b""
        if "citation" not in delta:
            return self._with_more(block, event, text)
        cited = self._for_client({"type": "text", "citations": [delta["citation"]]})
        (citation,) = self.guard.scan(cited, shapes.BLOCK)["citations"]
        return block.framed(delta_event({"type": "citations_delta", "citation": citation}))

    def _with_more(self, block: Block, event: dict[str, Json], text: Json) -> bytes:
        """A delta of flowing text that has members of which we know nothing."""
        inner: Members = {"text": UNREAD} if type(text) is str else {}
        return block.framed(self.guard.scan(event, shapes.EVENT | {"delta": inner}))

    def _stop_block(self, event: dict[str, Json]) -> bytes:
        block = self._block_of(event)
        del self._open[event["index"]]
        block.stop = self.guard.scan(event, shapes.EVENT)
        if not block.channel:
            return self._release()
        rest = _text(block, self.guard.close(block.channel))
        self._finish(block, block.start | {"text": block.channel.written}, delivered=True)
        return rest + block.stopping()

    def _conclude(self, last: dict[str, Json]) -> bytes:
        for index in list(self._open):
            self._owed += self._stop_block({"type": "content_block_stop", "index": index})
        out = [self._release_all(shapes.BLOCK)]
        if self._closing and self._earlier_usage is not None:
            self._closing[-1]["usage"] = added(self._earlier_usage, self._usage)
        out += map(framed, self.guard.scan([*self._closing, last], shapes.EVENT))
        self.done = True
        return b"".join(out)

    def _abandon(self) -> bytes:
        """What may still go ahead of the upstream's own error. Calls never do."""
        self.done = True
        return b"".join(_text(b, b.channel.abandon()) for b in self._open.values() if b.channel)

    def _send(self, block: Block, written: Json, scanned: Json) -> bytes:
        if scanned is not REMOVE:
            self._number(block)
        self._finish(block, written, delivered=scanned is not REMOVE)
        return b"" if scanned is REMOVE else b"".join(block.events(written, scanned))

    def _finish(self, block: Block, written: Json, *, delivered: bool) -> None:
        if not block.is_incomplete:
            parsed = (
                written | {"input": as_data(written.get("input"))} if block.is_call else written
            )
            self._sent.append(parsed)
            self._turn.note_block(self.guard.context, parsed, delivered=delivered)
        elif delivered:  # the client discards it, and the next block takes its index
            self._next_index -= 1

    def _scanned(self, written: Json) -> Json:
        return self.guard.scan(self._for_client(written), shapes.BLOCK)

    def _for_client(self, block: Json) -> Json:
        return self._turn.documents.for_client(block)

    def _block_of(self, event: dict[str, Json]) -> Block:
        index = event.get("index")
        if type(index) is not int or index not in self._open:
            raise malformed()
        return self._open[index]

    def _count(self, usage: Json) -> None:
        """Counts are totals so far, and one that is left out still stands."""
        if isinstance(usage, dict):
            self._usage |= {key: count for key, count in usage.items() if count is not None}


def _text(block: Block, text: str) -> bytes:
    return block.framed(delta_event({"type": "text_delta", "text": text})) if text else b""
