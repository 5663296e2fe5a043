"""A streamed chat reply. Text flows; calls, finish reasons and logprobs wait for the end."""

from collections.abc import Iterable

from gateway.core.shapes import DATA, OPAQUE, UNREAD, at
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at
from gateway.protocols.base import Protocol, Request, Stream
from gateway.protocols.chat import shapes
from gateway.protocols.chat.choice import Choice
from gateway.protocols.second_try import added
from gateway.protocols.sse import Event, frame
from gateway.protocols.wellformed import cut_short, event_object, objects
from gateway.text.exact_json import Json, dump

_DONE = b"[DONE]"
_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")
_UNSCANNED = {"choices"} | {key for key, shape in shapes.REPLY.items() if shape in (OPAQUE, UNREAD)}
_FINISH = ("finish_reason", "native_finish_reason", "stop_reason")


class ChatStream(Stream):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._choices: dict[int, Choice] = {}
        self._last_chunk: dict[str, Json] = {}
        self._closing: list[dict[str, Json]] = []
        """Finish reasons and the usage that follows them."""
        self._text: Channel | None = None
        """The first choice's text, while a chunk that only adds to it needs nothing else done."""
        self._usage: Json = None
        self._first_usage: Json = None
        self._is_second_try = False
        self._rest = b""
        """The end of the texts, which goes out ahead of the calls or of a second try."""

    def on_event(self, event: Event, data: bytes) -> bytes:
        if data.startswith(_DONE):
            return self._conclude() + frame(_DONE)
        chunk = self._parsed(data)
        if self._text and (delta := _only_more_text(chunk)):
            self.hold(len(delta["content"]))
            delta["content"] = text = self._text.feed(delta["content"])
            return self._framed(chunk, event.name) if text else b""
        sent = self._on_chunk(event, chunk, len(data))
        first = self._choices.get(0)
        is_plain = first and not (first.thoughts or self._is_second_try)
        self._text = first.channels.get("content") if first and is_plain else None
        return sent

    def _on_chunk(self, event: Event, chunk: dict[str, Json], size: int) -> bytes:
        failed = [c for c in list_at(chunk, "choices") if type(c) is dict and c.get("error")]
        if failed or chunk.get("error") or event.name == b"error":
            error = self.guard.scan(chunk, shapes.REPLY | {"choices": DATA})
            return self._abandon() + self._framed(error, event.name)
        if not chunk.keys() <= _UNSCANNED:
            chunk = self.guard.scan(chunk, shapes.REPLY | {"choices": UNREAD})
        choices = chunk.get("choices")
        if self._is_second_try:
            self._continue_first_try(chunk)
        self._usage = chunk.get("usage") or self._usage
        if not choices:
            if not self._closing:
                return self._framed(chunk, event.name)
            self.hold(size)
            self._closing.append(chunk)
            return b""
        self._last_chunk = chunk
        ahead: list[bytes] = []
        endings: list[Json] = []
        flowing = [c for c in objects(choices) if self._take_choice(c, ahead, endings, size)]
        if endings:
            self._closing.append(chunk | {"choices": endings})
            chunk = self._envelope()
        elif not flowing and not chunk.get("usage") and chunk.keys() <= _UNSCANNED:
            return b"".join(ahead)
        if flowing or not endings:
            chunk["choices"] = flowing or choices
            ahead.append(self._framed(chunk, event.name))
        return b"".join(ahead)

    def on_close(self) -> bytes:
        """Not every server sends `[DONE]`, but then every choice must have finished."""
        if not self._choices or not all(choice.finished for choice in self._choices.values()):
            raise cut_short()
        return self._conclude()

    def written(self) -> Json:
        return {"choices": [{"message": state.written()} for state in self._choices.values()]}

    def resume(self) -> bytes:
        self._choices = {index: state.second_try() for index, state in self._choices.items()}
        self._text = None
        self._closing, self._first_usage, self._is_second_try = [], self._usage, True
        return super().resume() + self._rest

    def _continue_first_try(self, chunk: dict[str, Json]) -> None:
        """Accumulators join what is repeated, and some take a new id for a new message."""
        chunk |= {key: value for key, value in self._envelope().items() if key in chunk}
        if chunk.get("usage"):
            chunk["usage"] = added(self._first_usage, chunk["usage"])
        for choice in list_at(chunk, "choices"):
            if isinstance(delta := at(choice, "delta"), dict):
                delta.pop("role", None)

    def _take_choice(
        self, choice: Json, ahead: list[bytes], endings: list[Json], size: int
    ) -> bool:
        """Leave in the choice what may go now, and say whether there is any."""
        index = choice.get("index")
        index = index if type(index) is int else 0
        state = self._choices.get(index) or self._choices.setdefault(index, Choice(self.guard))
        if state.thoughts and _ends_thinking(choice.get("delta")):
            ahead += self._chunks(index, state.release_thoughts())
        if choice.get("finish_reason"):
            state.finished = True
            self.hold(size)
            ending = {key: choice.pop(key) for key in _FINISH if key in choice}
            endings.append({"index": index, "delta": {}} | self.guard.scan(ending, shapes.CHOICE))
            choice["finish_reason"] = None
        flows = state.take(choice, size)
        self.hold(state.size)
        return flows

    def _abandon(self) -> bytes:
        """What may still go ahead of the upstream's own error. Calls never do."""
        self.done = True
        out: list[bytes] = []
        for index, state in self._choices.items():
            rest = self._chunks(index, state.end_texts(Channel.abandon))
            if state.channels and all(channel.is_empty for channel in state.channels.values()):
                out += self._chunks(index, state.release_thoughts())
            out += rest
        if not any(any(state.calls().values()) for state in self._choices.values()):
            out += map(self._framed, self._closing)
        return b"".join(out)

    def _conclude(self) -> bytes:
        out: list[bytes] = []
        held = []
        for index, state in self._choices.items():
            out += self._chunks(index, state.release_thoughts())
            out += self._chunks(index, state.end_texts(self.guard.close))
            held += [{"index": index} | choice for choice in state.held()]
        self._rest = b"".join(out)
        out += map(self._chunk, self.guard.scan(held, shapes.CHOICE | {"delta": shapes.ASSISTANT}))
        self.done = True
        return b"".join([*out, *map(self._framed, self._closing)])

    def _envelope(self) -> dict[str, Json]:
        """Never a copy of a chunk: accumulators would add its role or its usage twice."""
        return {key: self._last_chunk[key] for key in _ENVELOPE if key in self._last_chunk}

    def _chunks(self, index: int, deltas: Iterable[Json]) -> list[bytes]:
        return [self._chunk({"index": index, "delta": delta}) for delta in deltas]

    def _chunk(self, choice: dict[str, Json]) -> bytes:
        return self._framed(self._envelope() | {"choices": [choice | {"finish_reason": None}]})

    def _parsed(self, data: bytes) -> dict[str, Json]:
        return event_object(data)

    def _framed(self, chunk: dict[str, Json], name: bytes = b"") -> bytes:
        return frame(dump(chunk), name)


def _only_more_text(chunk: dict[str, Json]) -> Json:
    """The delta of a chunk that is like nearly all others: a piece of text and nothing else."""
    try:
        [choice] = chunk["choices"]
        delta = choice["delta"]
        text = delta["content"]
    except (KeyError, TypeError, ValueError):
        return None
    bare = {"index": 0, "delta": {"content": text}, "finish_reason": None}
    is_bare = choice == bare or choice == bare | {"logprobs": None}
    is_plain = is_bare and chunk.keys() <= _UNSCANNED and not chunk.get("usage")
    return delta if is_plain and text and type(text) is str else None


def _ends_thinking(delta: Json) -> bool:
    content = at(delta, "content")
    parts = list_at(delta, "content")
    return bool(content) and (not parts or any(at(part, "type") != "thinking" for part in parts))
