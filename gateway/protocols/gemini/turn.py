"""One candidate's parts as they stream. They keep their order, so all wait behind a held call."""

from collections.abc import Callable

from gateway.core.shapes import REMOVE
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.gemini import shapes
from gateway.protocols.gemini.calls import GrowingCall, is_call
from gateway.protocols.gemini.grounding import answer_in
from gateway.protocols.gemini.spelling import get, spellings
from gateway.protocols.second_try import BETWEEN_TRIES
from gateway.protocols.wellformed import cut_short
from gateway.text.exact_json import Json
from gateway.text.offsets import moved

_ONLY_TEXT = frozenset({"text", "thought"})
_SIGNATURE = spellings("thoughtSignature")
_OF_TEXT = _ONLY_TEXT | _SIGNATURE


class Turn:
    def __init__(self, guard: ReplyGuard) -> None:
        self.ready: list[Json] = []
        """Scanned parts that may go now."""
        self.held: list[Json] = []
        """The first call and all that follows it. Only the calls are not yet scanned."""
        self.written: list[Json] = []
        """Unscanned, with each run of text as one part. It is whole after `close`."""
        self.earlier = ""
        """In the model's second try, the text that precedes it."""
        self._guard = guard
        self._runs: dict[bool, tuple[Channel, dict[str, Json]]] = {}
        """By whether it is a thought: the open channel, and its part in `written`."""
        self._call: GrowingCall | None = None
        self._lead = ""

    def add(self, part: dict[str, Json], *, last: bool) -> None:
        text = part.get("text")
        if type(text) is str and (len(part) == 1 or not is_call(part)):
            return self._add_text(part, text, last=last)
        if part.keys() <= _OF_TEXT:
            self._pause()
        else:
            self._end_runs()
        if is_call(part):
            return self._add_call(part)
        self.written.append(part)
        return self._put(self._guard.scan(part, shapes.MODEL_PART))

    def close(self) -> None:
        if self._call:
            raise cut_short()
        self._end_runs()

    def abandon(self) -> None:
        """The upstream reports an error: what is only words may still go, and no call does."""
        self._pause()
        self.ready += self.drop_calls()

    def drop_calls(self) -> list[Json]:
        """The scanned parts that waited behind the calls."""
        rest, self.held = [part for part in self.held if not is_call(part)], []
        self.written = [part for part in self.written if not is_call(part)]
        if said := "".join(map(answer_in, self.written)):
            self.earlier, self._lead = said + BETWEEN_TRIES, BETWEEN_TRIES
        return rest

    def _add_text(self, part: dict[str, Json], text: str, *, last: bool) -> None:
        thought = bool(part.get("thought"))
        if not text:
            self._end_runs() if last else self._pause(lambda _: bool(_SIGNATURE & part.keys()))
            self.written.append(part)
            return self._put(self._guard.scan(part, shapes.MODEL_PART))
        if (not thought) in self._runs:
            self._end_run(not thought) if last else self._pause(lambda kind: kind != thought)
        if thought and shapes.is_signed_thought(part):
            return self._add_signed_thought(part, text)
        if self._lead and not thought:
            text, self._lead = self._lead + text, ""
        channel, run = self._runs.get(thought) or self._start_run(thought)
        released = self._end_channel(thought, text) if last else channel.feed(text)
        if len(part) > 1 and not part.keys() <= _ONLY_TEXT:
            run |= {key: part[key] for key in _SIGNATURE & part.keys()}
            self._put(self._guard.scan(part | {"text": ""}, shapes.MODEL_PART) | {"text": released})
        elif released:
            self._put(part | {"text": released})
        return None

    def _add_signed_thought(self, part: dict[str, Json], text: str) -> None:
        """It passes whole or not at all, even where a value began in the thought before it."""
        channel, run = self._runs.pop(True, (self._guard.channel(), {}))
        rest = channel.close(text)
        joint = len(channel.written) - len(text)
        run["text"] = channel.written[:joint]
        own = len(channel.delivered) - moved(joint, channel.edits)
        self._put_text(True, rest[: len(rest) - own])
        self.written.append(part)
        if not any(start < joint < end for start, end, _ in channel.edits):
            self._put(self._guard.scan(part, shapes.MODEL_PART))

    def _add_call(self, part: dict[str, Json]) -> None:
        if self._call is None:
            if not get(part, "functionCall") and len(part) == 1:
                return  # it ends a call that has ended already
            self._call = GrowingCall()
            self.held.append(self._call.part)
            self.written.append(self._call.part)
        if self._call.add(part):
            self._call = None

    def _start_run(self, thought: bool) -> tuple[Channel, dict[str, Json]]:
        self.written.append(_text_part(thought, ""))
        # google-genai keeps each chunk as a turn of its own.
        channel = self._guard.channel(reveal=not thought, replayed="in pieces")
        self._runs[thought] = channel, self.written[-1]
        return self._runs[thought]

    def _pause(self, applies: Callable[[bool], bool] = lambda _: True) -> None:
        """End the runs that cannot be in the middle of a value. The others may yet go on."""
        for thought, (channel, _) in list(self._runs.items()):
            if applies(thought):
                self._put_text(thought, channel.abandon())
                if channel.is_empty:
                    self._end_run(thought)

    def _end_runs(self) -> None:
        for thought in list(self._runs):
            self._end_run(thought)

    def _end_run(self, thought: bool) -> None:
        self._put_text(thought, self._end_channel(thought, ""))

    def _end_channel(self, thought: bool, piece: str) -> str:
        channel, run = self._runs.pop(thought)
        rest = self._guard.close(channel, piece)
        run["text"] = channel.written
        return rest

    def _put_text(self, thought: bool, text: str) -> None:
        if text:
            self._put(_text_part(thought, text))

    def _put(self, part: Json) -> None:
        if part is not REMOVE:
            (self.held or self.ready).append(part)


def _text_part(thought: bool, text: str) -> dict[str, Json]:
    return {"text": text, "thought": True} if thought else {"text": text}
