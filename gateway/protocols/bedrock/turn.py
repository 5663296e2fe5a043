"""What a Converse request leaves for its reply: its signed reasoning, and its documents' edits."""

from collections.abc import Callable, Iterator
from itertools import count

from propcache.api import cached_property

from gateway.core.context import Context
from gateway.core.shapes import at
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Request
from gateway.protocols.bedrock.shapes import is_sealed
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.messages.digest import is_thinking
from gateway.protocols.messages.reasoning import ThinkingLedger
from gateway.protocols.signed import without_emptied
from gateway.text.exact_json import Json
from gateway.text.offsets import undoing
from gateway.text.spans import Edit

Body = dict[str, Json]


class Turn:
    """It is in the request's notes."""

    def __init__(self, context: Context, given: Body, protected: Body, *, notice: bool) -> None:
        self._session, self._given, self._notice = context.session, given, notice
        self._back: dict[int, list[Edit]] = {}
        forth: dict[int, list[Edit]] = {}
        texts = _document_texts(_blocks(given)) if context.facts.source_edits else ()
        for index, text in enumerate(texts):
            if edits := context.facts.source_edits.get(text):
                forth[index], self._back[index] = edits, undoing(edits, text)
        if forth:
            protected = _with_content(protected, lambda old: [_moved(b, forth) for b in old])
        self._protected = protected

    @staticmethod
    def of(request: Request) -> "Turn":
        turn: Turn = request.notes.own
        return turn

    def to_send(self) -> Body:
        """Without the reasoning that the provider would reject, which is always the oldest."""
        if not any(map(is_sealed, _blocks(self._given))):
            return self._protected
        accepted = sum(map(is_thinking, _blocks(self._ledger.acceptable())))
        rejected = sum(map(is_sealed, _blocks(self._protected))) - accepted
        return _without_oldest(rejected, self._given, self._protected)

    def without_reasoning(self, sent: Body) -> Json:
        has_any = self._ledger.without_any(_as_messages(sent))
        return has_any and _without_oldest(sum(map(is_sealed, _blocks(sent))), sent, sent)

    def note_reply(self, context: Context, written: list[Json], withheld: list[Json]) -> None:
        # A second try follows a refused call, which is not in the history that the client keeps.
        asked_again = any(call.reason for call in context.tally.calls)
        for block in written if any(map(is_sealed, written)) else ():
            is_replayable = block not in withheld and not asked_again
            self._ledger.note(_as_messages_block(block), replayable=is_replayable)

    def for_client(self, block: Json) -> Json:
        return _moved(block, self._back)

    @cached_property
    def _ledger(self) -> ThinkingLedger:
        given, protected = _as_messages(self._given), _as_messages(self._protected)
        return ThinkingLedger(self._session, given, protected, notice=self._notice)


def _blocks(body: Body) -> Iterator[Json]:
    return (block for turn in list_at(body, "messages") for block in list_at(turn, "content"))


def _with_content(body: Body, change: Callable[[list[Json]], list[Json]]) -> Body:
    turns = [
        turn | {"content": change(blocks)} if (blocks := list_at(turn, "content")) else turn
        for turn in body["messages"]
    ]
    return body | {"messages": turns}


def _without_oldest(thoughts: int, given: Body, body: Body) -> Body:
    if thoughts:
        seen = count()
        body = _with_content(
            body, lambda old: [b for b in old if not (is_sealed(b) and next(seen) < thoughts)]
        )
    turns = without_emptied(given["messages"], body["messages"], "content")
    return body if turns is body["messages"] else body | {"messages": turns}


def _as_messages(body: Body) -> Body:
    """As much of Messages' form as its ledger reads. Clients move cache points, so those go."""
    turns = [
        {
            "role": at(turn, "role"),
            "content": [
                _as_messages_block(b) for b in list_at(turn, "content") if not at(b, "cachePoint")
            ],
        }
        for turn in list_at(body, "messages")
    ]
    return {"system": body.get("system"), "tools": body.get("toolConfig"), "messages": turns}


def _as_messages_block(block: Json) -> Json:
    if is_sealed(block):
        thought = block["reasoningContent"]
        return {
            "type": "thinking",
            "thinking": at(thought, "reasoningText", "text"),
            "signature": at(thought, "reasoningText", "signature"),
            "data": thought.get("redactedContent"),
        }
    if at(block, "toolUse"):
        return {"input": at(block, "toolUse", "input")}
    return {"content": at(block, "citationsContent", "content") or block}


def _document_texts(blocks: Iterator[Json]) -> Iterator[str]:
    """In the order in which citations count them."""
    for block in blocks:
        if at(block, "document"):
            yield string_at(block, "document", "source", "text")
        yield from _document_texts(iter(list_at(block, "toolResult", "content")))


def _moved(block: Json, edits: dict[int, list[Edit]]) -> Json:
    """Only `documentChar` counts characters."""
    if not (edits and (citations := list_at(block, "citationsContent", "citations"))):
        return block
    moved = []
    for citation in citations:
        span = at(citation, "location", "documentChar")
        if type(index := at(span, "documentIndex")) is int:
            span = with_offsets_moved(span, edits.get(index, []), ("start", "end"))
            citation = citation | {"location": citation["location"] | {"documentChar": span}}
        moved.append(citation)
    return block | {"citationsContent": block["citationsContent"] | {"citations": moved}}
