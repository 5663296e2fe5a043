"""The events of a stream that are no part of a call: texts as they grow, and their later copies."""

from dataclasses import dataclass, field

from gateway.core.shapes import OPAQUE, PLAIN, SAID, UNREAD, at
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.outbound.roles import ECHO
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.responses import shapes
from gateway.protocols.responses.items import Event, part_index
from gateway.protocols.responses.reply import prepared_item, prepared_part
from gateway.protocols.responses.thoughts import Admitted
from gateway.protocols.responses.unknown import UnknownEvents
from gateway.text.exact_json import Json

_SAID = ("response.output_text", "response.refusal", "response.audio.transcript")
_WHERE = ("type", "item_id", "output_index", "content_index", "summary_index", "command_index")
_PLAIN_DELTA = {*shapes.EVENT, "delta", "logprobs"} - {"item", "part", "annotation"}
_WHOLE_TEXT = ("text", "refusal", "code", "arguments", "command")
_STEM_BY_TYPE = {
    "output_text": "response.output_text",
    "refusal": "response.refusal",
    "reasoning_text": "response.reasoning_text",
    "summary_text": "response.reasoning_summary_text",
    "mcp_call": "response.mcp_call_arguments",
    "mcp_approval_request": "response.mcp_call_arguments",
    "code_interpreter_call": "response.code_interpreter_call_code",
}

Key = tuple[str, int]
"""Of a text within its item: the stem of its events' type, and its part's index."""


@dataclass(slots=True)
class _Text:
    channel: Channel
    delta: Event
    """An event to carry more of it."""
    pieces: list[str] = field(default_factory=list)
    logprobs: list[Json] = field(default_factory=list)
    """They spell out what is held back, so they wait for the end."""
    annotations: list[Event] = field(default_factory=list)
    is_open: bool = True


class Texts:
    def __init__(self, guard: ReplyGuard) -> None:
        self.keeps_count = False
        """Give an event for each one taken, so that their numbers don't depend on what is held."""
        self._guard = guard
        self._items: dict[int, dict[Key, _Text]] = {}
        self._unknown = UnknownEvents(guard)

    def take(self, event: Event, index: int) -> list[Event]:
        """What may be sent now. `index` is that of the event's item."""
        if type(event) is Admitted:
            return [event]
        stem, _, step = event["type"].rpartition(".")
        if stem == "response.audio" and step == "delta":
            return [self._guard.scan(event, shapes.EVENT | {"delta": OPAQUE})]
        if type(event.get("delta")) is str:
            return self._delta(event, index, (stem, part_index(event)))
        if stem == "response.output_item":
            return self._item(event, index, step)
        if isinstance(event.get("part"), dict) and stem.endswith("_part"):
            return self._part(event, index, step)
        if stem == "response.output_text.annotation":
            return self._annotation(event, index)
        key = (stem, part_index(event))
        if step == "done" and (key in self._items.get(index, ()) or stem in _STEM_BY_TYPE.values()):
            return self._done(event, index, key)
        if event["type"] == "response.shell_call_command.added":
            return [self._scan(event | {"command": ""}) | self._opened(event, event, index, key)]
        return self._unknown.take(event, index)

    def close(self) -> list[Event]:
        """All that is still held, once the reply is known to be whole."""
        return [
            e for index in [*self._items] for e in self._close_item(index)
        ] + self._unknown.release()

    def abandon(self) -> list[Event]:
        """What may still go ahead of the upstream's own error."""
        texts = [text for item in self._items.values() for text in item.values() if text.is_open]
        self._items = {}
        return [text.delta | {"delta": rest} for text in texts if (rest := text.channel.abandon())]

    def _delta(self, event: Event, index: int, key: Key) -> list[Event]:
        text = self._items.setdefault(index, {}).get(key)
        if text is None or not text.is_open:
            text = self._open(event, index, key)
        piece = event["delta"]
        if event.get("logprobs"):
            text.logprobs += list_at(event, "logprobs")
            event["logprobs"] = []
        if not event.keys() <= _PLAIN_DELTA:
            event = self._scan(event | {"delta": ""})
        text.pieces.append(piece)
        event["delta"] = text.channel.feed(piece)
        return [event] if event["delta"] or self.keeps_count else []

    def _open(self, event: Event, index: int, key: Key) -> _Text:
        delta = {name: event[name] for name in _WHERE if name in event}
        delta["type"] = event["type"] if "delta" in event else key[0] + ".delta"
        if key[0] == "response.output_text":
            delta["logprobs"] = []
        text = _Text(self._guard.channel(reveal=key[0] in _SAID), delta)
        self._items.setdefault(index, {})[key] = text
        return text

    def _opened(self, holder: Json, event: Event, index: int, key: Key) -> dict[str, str]:
        """What may go of the text that a part or item is announced with. Deltas may continue it."""
        for member in _WHOLE_TEXT:
            if key[0] and (start := string_at(holder, member)):
                text = self._open(event, index, key)
                text.pieces.append(start)
                return {member: text.channel.feed(start)}
        return {}

    def _announced(self, holder: Json, event: Event, index: int) -> tuple[Json, dict[str, str]]:
        key = (_STEM_BY_TYPE.get(string_at(holder, "type"), ""), part_index(event))
        start = self._opened(holder, event, index, key)
        blanks: dict[str, Json] = dict.fromkeys(start, "")
        blanks |= {name: [] for name in ("logprobs", "annotations") if start and at(holder, name)}
        return (holder | blanks if blanks else holder), start

    def _item(self, event: Event, index: int, step: str) -> list[Event]:
        item = event.get("item")
        if step != "added" or not isinstance(item, dict):
            rest = self._close_item(index, item) + self._unknown.release(index)
            return [*rest, self._scan(event | {"item": prepared_item(self._guard, item)})]
        where = {"type": "", "item_id": item.get("id"), "output_index": event.get("output_index")}
        item, start = self._announced(item, where, index)
        parts = {
            member: [
                self._announced_part(part, where | {f"{member}_index": number}, index)
                for number, part in enumerate(item[member])
            ]
            for member in ("content", "summary")
            if list_at(item, member)
        }
        event = self._scan(event | {"item": item | dict.fromkeys(parts)})
        return [event | {"item": event["item"] | start | parts}]

    def _announced_part(self, part: Json, where: Event, index: int) -> Json:
        part, start = self._announced(part, where, index)
        part = self._guard.scan(part, shapes.PART)
        return part | start if start else part

    def _part(self, event: Event, index: int, step: str) -> list[Event]:
        part = event["part"]
        if step == "added":
            announced = self._announced_part(part, event, index)
            return [self._scan(event | {"part": None}) | {"part": announced}]
        key = (_STEM_BY_TYPE.get(string_at(part, "type"), ""), part_index(event))
        rest = self._close(index, key, part)
        return [*rest, self._scan(event | {"part": prepared_part(self._guard, part)})]

    def _annotation(self, event: Event, index: int) -> list[Event]:
        """Its offsets can be moved only once all the text before them has been scanned."""
        key = ("response.output_text", part_index(event))
        text = self._items.get(index, {}).get(key) or self._open(event, index, key)
        text.annotations.append(event)
        return [] if text.is_open else self._annotations(text)

    def _annotations(self, text: _Text) -> list[Event]:
        events, text.annotations = text.annotations, []
        return [self._scan(event) for event in with_offsets_moved(events, text.channel.edits)]

    def _done(self, event: Event, index: int, key: Key) -> list[Event]:
        rest = self._close(index, key, event)
        role = SAID if key[0] in _SAID else PLAIN
        shape = shapes.EVENT | dict.fromkeys(_WHOLE_TEXT, role) | {"logprobs": UNREAD}
        done = self._guard.scan(event, shape)
        if done.get("logprobs"):
            done = done | {"logprobs": self._guard.scan(done["logprobs"], ECHO) or []}
        return [*rest, done]

    def _close_item(self, index: int, item: Json = None) -> list[Event]:
        events = []
        for stem, number in [*self._items.get(index, ())]:
            parts = list_at(item, "summary" if "summary" in stem else "content")
            copy = parts[number] if number < len(parts) else item
            events += self._close(index, (stem, number), copy)
        return events

    def _close(self, index: int, key: Key, copy: Json) -> list[Event]:
        """`copy` may hold the whole text, and so more of it than the deltas brought."""
        text = self._items.get(index, {}).get(key)
        if text is None or not text.is_open:
            return []
        text.is_open = False
        so_far = "".join(text.pieces)
        whole = next(filter(None, (string_at(copy, member) for member in _WHOLE_TEXT)), "")
        missing = whole[len(so_far) :] if whole.startswith(so_far) else ""
        last = text.delta | {"delta": self._guard.close(text.channel, missing)}
        if text.logprobs:
            last["logprobs"] = self._guard.scan(text.logprobs, ECHO) or []
        is_needed = last["delta"] or last.get("logprobs") or self.keeps_count
        return ([last] if is_needed else []) + self._annotations(text)

    def _scan(self, event: Event) -> Event:
        scanned: Event = self._guard.scan(event, shapes.EVENT)
        return scanned
