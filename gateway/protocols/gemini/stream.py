"""A streamed Gemini reply. Text flows; calls, sources, logprobs and the finish wait for the end.

No chunk is sent without parts, since google-genai then leaves the turn out of a chat's history.
"""

from dataclasses import dataclass, field

from gateway.core.shapes import DATA, OPAQUE, UNREAD, Shape
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Protocol, Request, Stream
from gateway.protocols.gemini import shapes
from gateway.protocols.gemini.array import ArrayReader
from gateway.protocols.gemini.calls import is_call
from gateway.protocols.gemini.grounding import behind, with_sources_moved
from gateway.protocols.gemini.spelling import get, key_in, spellings
from gateway.protocols.gemini.turn import Turn
from gateway.protocols.second_try import added
from gateway.protocols.sse import Event, frame
from gateway.protocols.wellformed import an_object, cut_short, event_object, objects
from gateway.text.exact_json import Json, dump

_ENVELOPE = shapes.REPLY | {"candidates": UNREAD}
_UNSCANNED = {key for key, shape in _ENVELOPE.items() if shape in (OPAQUE, UNREAD)}
_FLOWING = frozenset({"content", "index"})
_FINISH = spellings("finishReason")
# Servers that write out every default put one of these in each chunk.
_UNFINISHED = (None, "", 0, "FINISH_REASON_UNSPECIFIED")
# Given a `continuationToken` early, an SDK would resume after an error, past all that was held.
_HELD = _FINISH | spellings(
    "finishMessage groundingMetadata citationMetadata logprobsResult continuationToken"
)


def _unless_scanned(part: Json) -> Shape:
    return shapes.MODEL_PART if is_call(part) else UNREAD


_LAST: Shape = shapes.CANDIDATE | {"content": {"role": OPAQUE, "parts": _unless_scanned}}


@dataclass(slots=True)
class _Candidate:
    turn: Turn
    ending: dict[str, Json] = field(default_factory=dict)
    """Unscanned members for the last chunk."""
    has_content: bool = False


class GeminiStream(Stream):
    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._candidates: dict[int, _Candidate] = {}
        self._envelope: dict[str, Json] = {}
        self._finishing: list[Json] = []
        """The candidates of a chunk that looks like the last. Only the close tells if it is."""
        self._first_usage: Json = None

    def on_event(self, event: Event, data: bytes) -> bytes:
        if data == b"[DONE]":  # as proxies that also speak OpenAI's protocols send
            return self.on_close()
        chunk = event_object(data)
        is_behind_call = 0 in self._candidates and self._candidates[0].turn.held
        self.hold(len(data if is_behind_call else _only_text(chunk) or data))
        out = self._flow(self._finishing) if self._finishing else []
        if chunk.get("error"):
            return self._abandon(out, chunk)
        if not chunk.keys() <= _UNSCANNED:
            chunk = self.guard.scan(chunk, _ENVELOPE)
        if self._first_usage and (key := key_in(chunk, "usageMetadata")) in chunk:
            chunk[key] = added(self._first_usage, chunk[key])
        self._envelope |= chunk
        candidates = objects(chunk.get("candidates"))
        if not candidates:
            out += [] if self._has_finished() else [chunk]
        elif any(map(_is_finishing, candidates)):
            self._finishing = candidates
        else:
            out += self._flow(candidates)
        return self._framed(out)

    def on_close(self) -> bytes:
        for candidate in self._finishing:
            self._take_candidate(candidate, last=True)
        self._finishing = []
        if not self._has_finished() and not get(self._envelope, "promptFeedback", "blockReason"):
            raise cut_short()
        for state in self._candidates.values():
            state.turn.close()
        endings = self.guard.scan([self._ending(s) for s in self._candidates.values()], _LAST)
        self.done = True
        return self._framed([self._chunk(endings)] if endings else [])

    def written(self) -> Json:
        turns = [state.turn.written for state in self._candidates.values()]
        return self._chunk([{"content": {"role": "model", "parts": parts}} for parts in turns])

    def resume(self) -> bytes:
        super().resume()
        self._first_usage = get(self._envelope, "usageMetadata")
        for state in self._candidates.values():
            state.turn.ready += state.turn.drop_calls()
            state.ending = {}
        return self._framed(self._owed())

    def failure(self, refusal: Refusal) -> bytes:
        self.done = True
        return self._framed([self.protocol.error_body(refusal)])

    def keep_alive(self) -> bytes:
        """A comment makes google-genai raise, and an empty chunk spoils its chat history."""
        return b"\n\n"

    def _framed(self, chunks: list[Json]) -> bytes:
        return b"".join([frame(dump(chunk)) for chunk in chunks])

    def _flow(self, candidates: list[Json]) -> list[Json]:
        """The chunk that may go now, if any."""
        self._finishing = []
        flowing = []
        for candidate in candidates:
            state = self._take_candidate(candidate, last=False)
            if turn := state.turn.ready:
                state.turn.ready = []
                if not candidate.keys() <= _FLOWING:
                    passing = {k: v for k, v in candidate.items() if k not in _HELD}
                    candidate = self.guard.scan(passing | {"content": None}, shapes.CANDIDATE)
                flowing.append(candidate | {"content": {"parts": turn, "role": "model"}})
        return [self._chunk(flowing)] if flowing else []

    def _take_candidate(self, candidate: dict[str, Json], *, last: bool) -> _Candidate:
        index = candidate.get("index")
        index = index if type(index) is int else 0
        if (state := self._candidates.get(index)) is None:
            state = self._candidates[index] = _Candidate(Turn(self.guard))
        for key, value in candidate.items():
            if key in _HELD:
                state.ending[key] = _grown(state.ending.get(key), value)
            elif key != "content":
                state.ending[key] = value
        content = an_object(candidate.get("content") or {})
        for part in (parts := objects(content.get("parts"))):
            state.has_content = True
            state.turn.add(part, last=last and part is parts[-1])
        return state

    def _has_finished(self) -> bool:
        reasons = [get(state.ending, "finishReason") for state in self._candidates.values()]
        return bool(reasons) and all(reason not in _UNFINISHED for reason in reasons)

    def _ending(self, state: _Candidate) -> Json:
        turn = state.turn
        ending = with_sources_moved(self.guard, behind(turn.earlier, state.ending), turn.written)
        parts = turn.ready + turn.held or [{"text": ""}]
        return (
            {"content": {"parts": parts, "role": "model"}} | ending if state.has_content else ending
        )

    def _owed(self) -> list[Json]:
        return self._flow([{"index": index} for index in self._candidates])

    def _abandon(self, out: list[Json], chunk: dict[str, Json]) -> bytes:
        for state in self._candidates.values():
            state.turn.abandon()
        error = self.guard.scan(chunk, shapes.REPLY | {"candidates": DATA})
        out += [*self._owed(), {"error": error["error"]} | error]
        self.done = True
        return self._framed(out)

    def _chunk(self, candidates: list[Json]) -> Json:
        return self._envelope | {"candidates": candidates}


class ArrayStream(GeminiStream):
    """The same chunks, as the items of one JSON array."""

    reader_class = ArrayReader
    _opened = False

    def failure(self, refusal: Refusal) -> bytes:
        if self.guard.context.policy.streaming == "buffer":
            self._opened = False  # nothing that was framed has been sent
        return super().failure(refusal)

    def _framed(self, chunks: list[Json]) -> bytes:
        pieces: list[bytes] = []
        for chunk in chunks:
            pieces += (b",\r\n" if self._opened else b"[", dump(chunk))
            self._opened = True
        return b"".join(pieces) + (b"]" if self.done else b"")


def _only_text(chunk: dict[str, Json]) -> str:
    """Of a chunk that is like nearly all others. Nothing of it is kept but this."""
    try:
        [candidate] = chunk["candidates"]
        [part] = candidate["content"]["parts"]
        text = part["text"]
    except (KeyError, TypeError, ValueError):
        return ""
    is_plain = len(part) == 1 and candidate.keys() <= _FLOWING and chunk.keys() <= _UNSCANNED
    return text if is_plain and type(text) is str and not candidate.get("index") else ""


def _is_finishing(candidate: dict[str, Json]) -> bool:
    return not _FINISH.isdisjoint(candidate) and get(candidate, "finishReason") not in _UNFINISHED


def _grown(old: Json, new: Json) -> Json:
    """Sources and logprobs come a few at a time, numbered across the whole reply."""
    if isinstance(old, list) and isinstance(new, list):
        old += new
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, member in new.items():
            old[key] = _grown(old.get(key), member)
    elif new is not None:
        return new
    return old
