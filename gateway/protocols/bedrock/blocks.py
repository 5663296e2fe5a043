"""A block of ConverseStream: put together from its deltas, and written out as events again."""

from base64 import b64encode
from collections.abc import Iterator
from itertools import chain, groupby

from gateway.core.shapes import at
from gateway.inbound.channel import Channel
from gateway.outbound.members import list_at
from gateway.protocols.bedrock.frames import event_frame
from gateway.protocols.bedrock.shapes import call_in
from gateway.protocols.wellformed import an_object, malformed, objects
from gateway.text.encoded import from_base64
from gateway.text.exact_json import Json, dump

_BINARY = ("bytes", "redactedContent")


class Block:
    """Whole, it has the form that it has in a reply that is not streamed."""

    def __init__(self, kind: str, start: dict[str, Json] | None) -> None:
        self.kind = kind
        self.start = start
        """Text and reasoning have none."""
        self.is_call = call_in({kind: start}) is not None
        self.pieces: list[Json] = []
        self.citations: list[Json] = []
        self.is_stopped = False
        self.index = 0
        """The one that the client knows it by."""
        self.channel: Channel | None = None
        """Only text that is relayed as it comes has one."""

    def whole(self) -> dict[str, Json]:
        start, body = self.start or {}, _joined(self.pieces)
        match self.kind:
            case "text":
                text = {"text": self.channel.written if self.channel else body or ""}
                cited = {"citationsContent": {"content": [text], "citations": self.citations}}
                return cited if self.citations else text
            case "toolUse":
                body = start | {"input": an_object(body or {}).get("input") or {}}
            case "toolResult":
                body = start | {"content": _with_texts_joined(objects(body))}
            case "reasoningContent" if not at(body, "redactedContent"):
                body = {"reasoningText": {"text": ""} | an_object(body or {})}
            case _ if start:
                body = start | an_object(body or {})
        return {self.kind: body}

    def events(self, scanned: dict[str, Json]) -> Iterator[bytes]:
        """Made from the block as it was scanned."""
        ((kind, body),) = scanned.items()
        if self.start is not None:
            start = {key: member for key, member in body.items() if key in self.start}
            yield self.framed("contentBlockStart", start={kind: start})
            body = {
                key: member for key, member in body.items() if key not in start or key == "input"
            }
        match self.kind:
            case "text" if self.citations:
                yield self.delta("text", body["content"][0]["text"])
                yield from (self.delta("citation", cited) for cited in body["citations"])
            case "toolUse":
                given = body["input"]
                spelled = given if isinstance(given, str) else dump(given).decode()
                yield self.delta(kind, {"input": spelled})
            case "toolResult":
                yield self.delta(kind, list_at(body, "content"))
            case "reasoningContent":  # a delta has one member
                members = body.get("reasoningText", body).items()
                yield from (self.delta(kind, {key: member}) for key, member in members)
            case _:
                yield self.delta(kind, body)
        yield self.framed("contentBlockStop")

    def delta(self, kind: str, piece: Json) -> bytes:
        return self.framed("contentBlockDelta", delta={kind: piece})

    def framed(self, name: str, **members: Json) -> bytes:
        return event_frame(name, dump({"contentBlockIndex": self.index, **members}))


def _joined(pieces: list[Json], key: str = "") -> Json:
    """Strings and lists grow, and so does each member of an object."""
    forms = set(map(type, pieces))
    if len(forms) > 1:
        raise malformed()
    if len(pieces) < 2:
        return pieces[0] if pieces else None
    if forms == {dict}:
        members: dict[str, list[Json]] = {}
        for name, member in chain.from_iterable(piece.items() for piece in pieces):
            members.setdefault(name, []).extend(() if member is None else [member])
        return {name: _joined(parts, name) for name, parts in members.items() if parts}
    if forms == {str} and key in _BINARY:
        return b64encode(b"".join(from_base64(piece) or b"" for piece in pieces)).decode()
    if forms == {str}:
        return "".join(pieces)
    return list(chain.from_iterable(pieces)) if forms == {list} else pieces[-1]


def _with_texts_joined(blocks: list[Json]) -> list[Json]:
    runs = groupby(blocks, lambda block: block.keys() == {"text"})
    return [block for is_text, run in runs for block in ([_joined([*run])] if is_text else run)]
