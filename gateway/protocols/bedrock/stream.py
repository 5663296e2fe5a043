"""ConverseStream: a streamed reply, in Bedrock's own events."""

from gateway.core.shapes import REMOVE, at
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Protocol, Request
from gateway.protocols.bedrock import shapes
from gateway.protocols.bedrock.base import BedrockStream
from gateway.protocols.bedrock.blocks import Block
from gateway.protocols.bedrock.frames import Failure, event_frame
from gateway.protocols.bedrock.turn import Turn
from gateway.protocols.block_stream import BlockStream
from gateway.protocols.messages.blocks import as_data
from gateway.protocols.second_try import added
from gateway.protocols.sse import Event
from gateway.protocols.wellformed import an_object, cut_short, event_object, malformed
from gateway.text.exact_json import Json, dump

_PADDING = "p"


class ConverseStream(BedrockStream, BlockStream[Block]):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._turn = Turn.of(request)
        self._open: dict[int, dict[str, Block]] = {}
        """By the provider's index and by kind, since one index may have reasoning and text."""
        self._withheld: list[Json] = []
        self._closing: dict[str, dict[str, Json]] = {}

    def on_event(self, event: Event, data: bytes) -> bytes:
        if isinstance(event, Failure):
            return self._abandon() + self.relayed(event)
        body = event_object(data)
        body.pop(_PADDING, None)
        if event.name == b"contentBlockDelta":
            return self._take_delta(body, len(data))
        self.hold(len(data))
        match event.name:
            case b"contentBlockStart":
                return self._start(body)
            case b"contentBlockStop":
                return self._stop(_index_of(body))
            case b"messageStop" | b"metadata":
                self._closing[event.name.decode()] = body
                return self.on_close() if len(self._closing) == 2 else b""
            case b"messageStart" if self._earlier_usage is not None:
                return b""
        name = self.name_of(event)
        return event_frame(name, dump(self.guard.scan(body, shapes.REPLY))) if name else b""

    def on_close(self) -> bytes:
        if "messageStop" not in self._closing:
            raise cut_short()
        for index in list(self._open):
            self._owed += self._stop(index)
        out = [self._release_all(shapes.BLOCK)]
        if self._earlier_usage and (metadata := self._closing.get("metadata")):
            metadata["usage"] = added(self._earlier_usage, metadata.get("usage"))
        for name, body in self._closing.items():
            out.append(event_frame(name, dump(self.guard.scan(body, shapes.REPLY))))
        self._turn.note_reply(self.guard.context, self._sent, self._withheld)
        self.done = True
        return b"".join(out)

    def written(self) -> Json:
        held = [_with_input_parsed(block.whole()) for block in self._waiting]
        return {"output": {"message": {"role": "assistant", "content": self._sent + held}}}

    def resume(self) -> bytes:
        self._earlier_usage, self._closing = at(self._closing, "metadata", "usage") or {}, {}
        return super().resume()

    def _start(self, event: dict[str, Json]) -> bytes:
        for kind, start in an_object(event.get("start") or {}).items():
            if kind in self._open.get(_index_of(event), ()):
                raise malformed()
            if kind not in ("text", "reasoningContent") and start is not None:
                self._opened(_index_of(event), kind, an_object(start))
        return b""

    def _opened(self, index: int, kind: str, start: Json = None) -> Block:
        if kind in ("toolUse", "toolResult", "citationsContent") and not start:
            raise malformed()
        block = self._open.setdefault(index, {})[kind] = Block(kind, start)
        if kind == "text" and not self._waiting:
            self._number(block)
            block.channel = self.guard.channel(reveal=True)
        else:
            self._waiting.append(block)
        return block

    def _take_delta(self, event: dict[str, Json], size: int) -> bytes:
        index, out = _index_of(event), b""
        for key, piece in an_object(event.get("delta")).items():
            if piece is None:
                continue
            if key == "text" and type(piece) is not str:
                raise malformed()
            kind = "text" if key == "citation" else key
            block = self._open.get(index, {}).get(kind) or self._opened(index, kind)
            self.hold(len(piece) if key == "text" else size)
            if key == "citation":
                block.citations.append(piece)
                if block.channel:
                    scanned = self._scanned({"citationsContent": {"citations": [piece]}})
                    out += block.delta(key, scanned["citationsContent"]["citations"][0])
            elif block.channel:
                out += _text(block, block.channel.feed(piece))
            else:
                block.pieces.append(piece)
        return out

    def _stop(self, index: int) -> bytes:
        out = b""
        for block in self._open.pop(index, {}).values():
            block.is_stopped = True
            if block.channel:
                out += _text(block, self.guard.close(block.channel))
                out += block.framed("contentBlockStop")
                self._sent.append(block.whole())
        return out + self._release()

    def _abandon(self) -> bytes:
        """What may still go ahead of the upstream's own error. Calls never do."""
        self.done = True
        blocks = (block for kinds in self._open.values() for block in kinds.values())
        return b"".join(_text(b, b.channel.abandon()) for b in blocks if b.channel)

    def _send(self, block: Block, written: Json, scanned: Json) -> bytes:
        self._sent.append(_with_input_parsed(written))
        if scanned is REMOVE:
            self._withheld.append(written)
            return b""
        self._number(block)
        return b"".join(block.events(scanned))

    def _scanned(self, written: Json) -> Json:
        return self.guard.scan(self._turn.for_client(_with_input_parsed(written)), shapes.BLOCK)


def _index_of(event: dict[str, Json]) -> int:
    index = event.get("contentBlockIndex")
    if type(index) is not int:
        raise malformed()
    return index


def _with_input_parsed(block: Json) -> Json:
    use = block.get("toolUse")
    return {"toolUse": use | {"input": as_data(use["input"])}} if use else block


def _text(block: Block, text: str) -> bytes:
    return block.delta("text", text) if text else b""
