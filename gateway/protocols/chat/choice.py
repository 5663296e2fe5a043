"""One choice of a streamed chat reply: what of a chunk may flow, and what waits for the end."""

from collections.abc import Callable, Iterator

from gateway.core.shapes import DATA, KEYWORD, OPAQUE, at
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.roles import ECHO
from gateway.protocols.chat import deltas, shapes
from gateway.protocols.chat.second_try import THOUGHTS, behind_first_try
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.second_try import BETWEEN_TRIES
from gateway.protocols.wellformed import an_object, malformed, objects
from gateway.text.exact_json import Json, dump

_SAID = ("content", "refusal", "transcript")
_ECHOES = [key for key, shape in shapes.CHOICE.items() if shape is ECHO]


class Choice:
    def __init__(self, guard: ReplyGuard) -> None:
        self.channels: dict[str, Channel] = {}
        self.thoughts: dict[str, list[Json]] = {}
        self.finished = False
        self.size = 0
        """The bytes that the last `take` has kept."""
        self._guard = guard
        self._calls = deltas.Calls()
        self._legacy_call: dict[str, Json] = {}
        self._annotations: list[Json] = []
        self._echoes: list[dict[str, Json]] = []
        self._message: Json = None
        """A few servers repeat the whole message so far in every chunk."""
        self._released_thoughts: dict[str, list[Json]] = {}
        # In the model's second try, what the client has from the first.
        self._first_annotations: list[Json] = []
        self._first_lengths: dict[str, int] = {}

    def take(self, choice: dict[str, Json], size: int) -> bool:
        """Leave in the choice what may go now, and say whether there is any."""
        delta, self.size = choice.get("delta"), 0
        if not isinstance(delta, dict | None):
            raise malformed()
        flows = delta is not None and self._take_delta(delta, size)
        for key, value in choice.items():
            if value is None or key in ("index", "delta"):
                continue
            if key == "message":
                self._message, choice[key] = value, None
            elif key in _ECHOES:
                self.size += size
                self._echoes.append({key: value})
                choice[key] = None
            else:
                choice[key], flows = self._guard.scan(value, shapes.CHOICE.get(key, DATA)), True
        return flows

    def release_thoughts(self) -> Iterator[Json]:
        """As deltas. A signature comes last, so no piece can go before its block is whole."""
        for key, pieces in self.thoughts.items():
            blocks = deltas.joined_thoughts(pieces)
            self._released_thoughts.setdefault(key, []).extend(blocks)
            scanned = self._guard.scan(blocks, shapes.THOUGHT)
            yield from ({key: [piece]} for piece in (pieces if scanned is blocks else scanned))
        self.thoughts = {}

    def end_texts(self, end: Callable[[Channel], str]) -> Iterator[Json]:
        """As deltas."""
        for key, channel in self.channels.items():
            if rest := end(channel):
                yield {"audio": {key: rest}} if key == "transcript" else {key: rest}

    def calls(self) -> dict[str, Json]:
        return {
            "tool_calls": self._calls.whole(),
            "function_call": deltas.finished(self._legacy_call),
        }

    def held(self) -> list[dict[str, Json]]:
        """Unscanned, as the choices of chunks. The texts must have ended."""
        members = {"annotations": self._moved_annotations()} | self.calls()
        rest = self._echoes + ([{"message": self._message}] if self._message else [])
        own = [{"delta": {key: value}} for key, value in members.items() if value]
        return own + [{"delta": {}} | each for each in rest]

    def written(self) -> dict[str, Json]:
        """The message as the provider would have sent it unstreamed."""
        calls = self.calls()
        for call in calls["tool_calls"]:
            del call["index"]
        texts = {key: channel.written for key, channel in self.channels.items()}
        return self._released_thoughts | calls | texts

    def second_try(self) -> "Choice":
        later = Choice(self._guard)
        later._first_annotations = self._moved_annotations()
        later._first_lengths = {key: len(each.delivered) for key, each in self.channels.items()}
        return later

    def _take_delta(self, delta: dict[str, Json], size: int) -> bool:
        flows = False
        for key, value in list(delta.items()):
            if not value:
                flows = flows or value == ""
            elif type(value) is str and shapes.ASSISTANT.get(key) not in (OPAQUE, KEYWORD):
                delta[key] = self._feed(key, value)
                flows = flows or bool(delta[key])
            elif self._holds(key, value):
                self.size += size
                del delta[key]
            else:
                delta[key] = self._passing(key, value)
                flows = flows or bool(delta[key])
        return flows

    def _holds(self, key: str, value: Json) -> bool:
        if key == "tool_calls":
            for call in objects(value):
                self._calls.add(call)
        elif key == "function_call":
            deltas.absorb(self._legacy_call, an_object(value))
        elif key in THOUGHTS:
            self.thoughts.setdefault(key, []).extend(objects(value))
        elif key == "annotations":
            self._annotations += objects(value)
        else:
            return False
        return True

    def _passing(self, key: str, value: Json) -> Json:
        scan, shape = self._guard.scan, shapes.ASSISTANT.get(key, DATA)
        if key == "audio" and isinstance(text := at(value, "transcript"), str):
            rest = scan(value | {"transcript": ""}, shape)
            return rest | {"transcript": self._feed("transcript", text)}
        if key != "content":
            return scan(value, shape)
        parts = []
        for part in objects(value):
            if part.get("type") == "thinking":
                self.size += len(dump(part))
                self.thoughts.setdefault(key, []).append(part)
            elif isinstance(text := part.get("text"), str):
                parts.append(scan(part | {"text": ""}, shape) | {"text": self._feed(key, text)})
            else:
                parts.append(scan(part, shape))
        return parts or ""

    def _feed(self, key: str, text: str) -> str:
        self.size += len(text)
        channel = self.channels.get(key)
        if channel is None:
            channel = self.channels[key] = self._guard.channel(reveal=key in _SAID)
            if self._first_lengths.get(key):
                return BETWEEN_TRIES + channel.feed(text)
        return channel.feed(text)

    def _moved_annotations(self) -> list[Json]:
        edits = self.channels["content"].edits if "content" in self.channels else []
        own = with_offsets_moved(self._annotations, edits)
        ahead = self._first_lengths.get("content", 0)
        return self._first_annotations + behind_first_try(own, ahead)
