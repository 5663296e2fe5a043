"""A streamed content block: put together from its deltas, and written out as events again."""

from collections.abc import Iterator
from contextlib import suppress

from gateway.core.shapes import at
from gateway.inbound.channel import Channel
from gateway.outbound.members import list_at, string_at
from gateway.protocols.sse import frame
from gateway.protocols.wellformed import an_object
from gateway.text.exact_json import BadJson, Json, dump, parse

_REPLACING = ("signature_delta", "compaction_delta")
_NOT_JOINED = ("type", "citation", "partial_json", "estimated_tokens")


class Block:
    """Whole, it has the form that it has in a reply that is not streamed."""

    def __init__(self, opening: dict[str, Json]) -> None:
        self.opening = opening
        self.start = an_object(opening.get("content_block"))
        self.kind = string_at(self.start, "type")
        self.deltas: list[dict[str, Json]] = []
        self.stop: dict[str, Json] | None = None
        self.index = 0
        """The one that the client knows it by."""
        self.channel: Channel | None = None
        """Only text that is relayed as it comes has one."""

    @property
    def is_stopped(self) -> bool:
        return bool(self.stop)

    @property
    def is_incomplete(self) -> bool:
        return bool(at(self.stop, "incomplete"))

    @property
    def is_call(self) -> bool:
        return self.kind == "tool_use" and not self.is_incomplete

    def whole(self) -> dict[str, Json]:
        block = self.start.copy()
        pieces: dict[str, list[str]] = {}
        for delta in self.deltas:
            for key, piece in delta.items():
                if key in _NOT_JOINED:
                    continue
                if type(piece) is str and delta.get("type") not in _REPLACING:
                    pieces.setdefault(key, [string_at(self.start, key)]).append(piece)
                else:
                    block[key] = piece
        block |= {key: "".join(parts) for key, parts in pieces.items()}
        if cited := [delta["citation"] for delta in self.deltas if "citation" in delta]:
            block["citations"] = list_at(block, "citations") + cited
        if written := self._spelled_input():
            block["input"] = written if self.is_call else as_data(written)
        if self.kind == "tool_use" and self.is_incomplete:
            block["type"] = "incomplete_tool_use"
        return block

    def events(self, written: Json, scanned: Json) -> Iterator[bytes]:
        """One delta of each kind that came, made from the block as it was scanned."""
        start = scanned | {"type": self.start.get("type")}
        kinds: dict[str, dict[str, Json]] = {}
        for delta in self.deltas:
            kinds.setdefault(string_at(delta, "type"), {}).update(delta)
        deltas: list[Json] = []
        for kind, keys in kinds.items():
            if "citation" in keys:
                deltas += ({"type": kind, "citation": cited} for cited in scanned["citations"])
                start["citations"] = []
            elif "partial_json" in keys:
                deltas.append({"type": kind, "partial_json": self._input(written, scanned)})
                start["input"] = {}
            else:
                members = {key: scanned[key] for key in keys if key != "type" and key in scanned}
                deltas.append({"type": kind, **members})
                start |= {key: "" for key, value in members.items() if isinstance(value, str)}
        yield self.framed(self.opening | {"content_block": start})
        yield from (self.framed(delta_event(delta)) for delta in deltas)
        yield self.stopping()

    def stopping(self) -> bytes:
        return self.framed(self.stop or {"type": "content_block_stop"})

    def framed(self, event: dict[str, Json]) -> bytes:
        return framed(event | {"index": self.index})

    def _spelled_input(self) -> str:
        return "".join([string_at(delta, "partial_json") for delta in self.deltas])

    def _input(self, written: Json, scanned: Json) -> str:
        """In the provider's own spelling, unless it was changed."""
        arguments = scanned.get("input")
        if arguments is written.get("input"):
            spelled = self._spelled_input()
            if spelled or not arguments:
                return spelled
        return arguments if isinstance(arguments, str) else dump(arguments).decode()


def as_data(arguments: Json) -> Json:
    """Arguments that are cut short or ambiguous stay text."""
    with suppress(BadJson):
        return parse(arguments) if isinstance(arguments, str) else arguments
    return arguments


def delta_event(delta: dict[str, Json]) -> dict[str, Json]:
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def framed(event: dict[str, Json]) -> bytes:
    """The SDKs go by an event's name and ignore one that has none."""
    return frame(dump(event), event["type"].encode())
