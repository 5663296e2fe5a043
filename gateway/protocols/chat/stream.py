"""A streamed chat reply. Text flows; calls, finish reasons and logprobs wait for the end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gateway.errors import Refusal
from gateway.guard.channel import Channel
from gateway.guard.reply import ReplyGuard
from gateway.guard.shapes import DATA, ECHO, OPAQUE, UNREAD, at, list_at
from gateway.protocols.base import BETWEEN_TRIES, Protocol, Stream, added, cut_short, event_object
from gateway.protocols.chat import deltas, shapes
from gateway.protocols.chat.second_try import behind_first_try
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.sse import Event, frame
from gateway.text.exact_json import Json, dump

_DONE = b"[DONE]"
_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")
_UNSCANNED = {"choices"} | {key for key, shape in shapes.REPLY.items() if shape in (OPAQUE, UNREAD)}
_SAID = ("content", "refusal", "transcript")
_THOUGHTS = ("reasoning_details", "thinking_blocks")
_ECHOES = [key for key, shape in shapes.CHOICE.items() if shape is ECHO]
_FINISH = ("finish_reason", "native_finish_reason", "stop_reason")


@dataclass(slots=True)
class _Choice:
    channels: dict[str, Channel] = field(default_factory=dict)
    calls: deltas.Calls = field(default_factory=deltas.Calls)
    legacy_call: dict[str, Json] = field(default_factory=dict)
    thoughts: dict[str, list[Json]] = field(default_factory=dict)
    annotations: list[Json] = field(default_factory=list)
    echoes: list[dict[str, Json]] = field(default_factory=list)
    message: Json = None
    """A few servers repeat the whole message so far in every chunk."""
    finished: bool = False
    released_thoughts: dict[str, list[Json]] = field(default_factory=dict)
    first_annotations: list[Json] = field(default_factory=list)
    said_before: dict[str, int] = field(default_factory=dict)
    """In the model's second try, the length of each text that the client has from the first."""

    def moved_annotations(self) -> list[Json]:
        edits = self.channels["content"].edits if "content" in self.channels else []
        own = with_offsets_moved(self.annotations, edits)
        return self.first_annotations + behind_first_try(own, self.said_before.get("content", 0))


class ChatStream(Stream):
    def __init__(self, protocol: Protocol, guard: ReplyGuard) -> None:
        super().__init__(protocol, guard)
        self._choices: dict[int, _Choice] = {}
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
        chunk = event_object(data)
        if self._text and (delta := _only_more_text(chunk)):
            self.hold(len(delta["content"]))
            delta["content"] = text = self._text.feed(delta["content"])
            return frame(dump(chunk), event.name) if text else b""
        sent = self._on_chunk(event, chunk, len(data))
        first = self._choices.get(0)
        is_plain = first and not (first.thoughts or self._is_second_try)
        self._text = first.channels.get("content") if first and is_plain else None
        return sent

    def _on_chunk(self, event: Event, chunk: dict[str, Json], size: int) -> bytes:
        has_failed = any(at(choice, "error") for choice in list_at(chunk, "choices"))
        if has_failed or chunk.get("error") or event.name == b"error":
            error = self.guard.scan(chunk, shapes.REPLY | {"choices": DATA})
            return self._abandon() + frame(dump(error), event.name)
        if not chunk.keys() <= _UNSCANNED:
            chunk = self.guard.scan(chunk, shapes.REPLY | {"choices": UNREAD})
        choices = chunk.get("choices")
        if self._is_second_try:
            self._continue_first_try(chunk)
        self._usage = chunk.get("usage") or self._usage
        if not choices:
            if not self._closing:
                return frame(dump(chunk), event.name)
            self.hold(size)
            self._closing.append(chunk)
            return b""
        self._last_chunk = chunk
        ahead: list[bytes] = []
        endings: list[Json] = []
        flowing = [c for c in _objects(choices) if self._take_choice(c, ahead, endings, size)]
        if endings:
            self._closing.append(chunk | {"choices": endings})
            chunk = self._envelope()
        elif not flowing and not chunk.get("usage") and chunk.keys() <= _UNSCANNED:
            return b"".join(ahead)
        if flowing or not endings:
            chunk["choices"] = flowing or choices
            ahead.append(frame(dump(chunk), event.name))
        return b"".join(ahead)

    def on_close(self) -> bytes:
        """Not every server sends `[DONE]`, but then every choice must have finished."""
        if not self._choices or not all(choice.finished for choice in self._choices.values()):
            raise cut_short()
        return self._conclude()

    def written(self) -> Json:
        choices = []
        for state in self._choices.values():
            calls = [{k: v for k, v in c.items() if k != "index"} for c in state.calls.whole()]
            message = state.released_thoughts | {
                "tool_calls": calls,
                "function_call": deltas.finished(state.legacy_call),
            }
            texts = {key: channel.written for key, channel in state.channels.items()}
            choices.append({"message": message | texts})
        return {"choices": choices}

    def resume(self) -> bytes:
        for index, state in self._choices.items():
            said = {key: len(channel.delivered) for key, channel in state.channels.items()}
            annotations = state.moved_annotations()
            self._choices[index] = _Choice(said_before=said, first_annotations=annotations)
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
        state = self._choices.get(index) or self._choices.setdefault(index, _Choice())
        delta = choice.get("delta")
        if state.thoughts and _ends_thinking(delta):
            ahead += self._release_thoughts(index, state)
        flows = isinstance(delta, dict) and self._take_delta(state, delta, size)
        if not isinstance(delta, dict | None):
            raise _malformed()
        if choice.get("finish_reason"):
            state.finished = True
            self.hold(size)
            ending = {key: choice.pop(key) for key in _FINISH if key in choice}
            endings.append({"index": index, "delta": {}} | self.guard.scan(ending, shapes.CHOICE))
            choice["finish_reason"] = None
        for key, value in choice.items():
            if value is None or key in ("index", "delta"):
                continue
            if key == "message":
                state.message, choice[key] = value, None
            elif key in _ECHOES:
                self.hold(size)
                state.echoes.append({key: value})
                choice[key] = None
            else:
                choice[key], flows = self.guard.scan(value, shapes.CHOICE.get(key, DATA)), True
        return flows

    def _take_delta(self, state: _Choice, delta: dict[str, Json], size: int) -> bool:
        flows = False
        for key, value in list(delta.items()):
            if not value:
                flows = flows or value == ""
            elif type(value) is str and shapes.ASSISTANT.get(key) is not OPAQUE:
                delta[key] = self._feed(state, key, value)
                flows = flows or bool(delta[key])
            elif self._held(state, key, value):
                self.hold(size)
                del delta[key]
            else:
                delta[key] = self._passing(state, key, value)
                flows = flows or bool(delta[key])
        return flows

    def _held(self, state: _Choice, key: str, value: Json) -> bool:
        if key == "tool_calls":
            for call in _objects(value):
                state.calls.add(call)
        elif key == "function_call":
            deltas.absorb(state.legacy_call, *_objects([value]))
        elif key in _THOUGHTS:
            state.thoughts.setdefault(key, []).extend(_objects(value))
        elif key == "annotations":
            state.annotations += _objects(value)
        else:
            return False
        return True

    def _passing(self, state: _Choice, key: str, value: Json) -> Json:
        shape = shapes.ASSISTANT.get(key, DATA)
        if key == "audio" and isinstance(text := at(value, "transcript"), str):
            rest = self.guard.scan(value | {"transcript": ""}, shape)
            return rest | {"transcript": self._feed(state, "transcript", text)}
        if key != "content":
            return self.guard.scan(value, shape)
        parts = []
        for part in _objects(value):
            if part.get("type") == "thinking":
                self.hold(len(dump(part)))
                state.thoughts.setdefault(key, []).append(part)
            elif isinstance(text := part.get("text"), str):
                rest = self.guard.scan(part | {"text": ""}, shape)
                parts.append(rest | {"text": self._feed(state, key, text)})
            else:
                parts.append(self.guard.scan(part, shape))
        return parts or ""

    def _feed(self, state: _Choice, key: str, text: str) -> str:
        self.hold(len(text))
        channel = state.channels.get(key)
        if channel is None:
            channel = state.channels[key] = self.guard.channel(reveal=key in _SAID)
            if state.said_before.get(key):
                return BETWEEN_TRIES + channel.feed(text)
        return channel.feed(text)

    def _release_thoughts(self, index: int, state: _Choice) -> Iterator[bytes]:
        """A signature comes last, so no piece can go before its block is whole."""
        for key, pieces in state.thoughts.items():
            blocks = deltas.joined_thoughts(pieces)
            state.released_thoughts.setdefault(key, []).extend(blocks)
            scanned = self.guard.scan(blocks, shapes.thought)
            for piece in pieces if scanned is blocks else scanned:
                yield self._chunk(index, {key: [piece]})
        state.thoughts = {}

    def _rest_of_texts(
        self, index: int, state: _Choice, end: Callable[[Channel], str]
    ) -> Iterator[bytes]:
        for key, channel in state.channels.items():
            if rest := end(channel):
                yield self._chunk(
                    index, {"audio": {key: rest}} if key == "transcript" else {key: rest}
                )

    def _abandon(self) -> bytes:
        """What may still go ahead of the upstream's own error. Calls never do."""
        self.done = True
        out: list[bytes] = []
        for index, state in self._choices.items():
            rest = list(self._rest_of_texts(index, state, Channel.abandon))
            if state.channels and all(channel.is_empty for channel in state.channels.values()):
                out += self._release_thoughts(index, state)
            out += rest
        if not any(state.calls.whole() or state.legacy_call for state in self._choices.values()):
            out += (frame(dump(chunk)) for chunk in self._closing)
        return b"".join(out)

    def _conclude(self) -> bytes:
        out: list[bytes] = []
        held = []
        for index, state in self._choices.items():
            out += self._release_thoughts(index, state)
            out += self._rest_of_texts(index, state, self.guard.close)
            delta = {
                "annotations": state.moved_annotations(),
                "tool_calls": state.calls.whole(),
                "function_call": deltas.finished(state.legacy_call),
            }
            held += [
                {"index": index, "delta": {key: value}} for key, value in delta.items() if value
            ]
            held += [{"index": index, "delta": {}, **echo} for echo in state.echoes]
            held += (
                [{"index": index, "delta": {}, "message": state.message}] if state.message else []
            )
        self._rest = b"".join(out)
        for choice in self.guard.scan(held, shapes.CHOICE | {"delta": shapes.ASSISTANT}):
            out.append(
                frame(dump(self._envelope() | {"choices": [choice | {"finish_reason": None}]}))
            )
        self.done = True
        return b"".join(out + [frame(dump(chunk)) for chunk in self._closing])

    def _envelope(self) -> dict[str, Json]:
        """Never a copy of a chunk: accumulators would add its role or its usage twice."""
        return {key: self._last_chunk[key] for key in _ENVELOPE if key in self._last_chunk}

    def _chunk(self, index: int, delta: Json) -> bytes:
        choice = {"index": index, "delta": delta, "finish_reason": None}
        return frame(dump(self._envelope() | {"choices": [choice]}))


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


def _objects(items: Json) -> list[dict[str, Json]]:
    if type(items) is not list:
        raise _malformed()
    for item in items:
        if type(item) is not dict:
            raise _malformed()
    return items


def _malformed() -> Refusal:
    return Refusal("upstream_failed", "The upstream sent a chunk that is not Chat Completions.")
