"""A citation's offsets count characters in a document of the request, where stand-ins move them."""

from collections.abc import Iterator

from gateway.core.context import Context
from gateway.core.shapes import at
from gateway.outbound.members import list_at, string_at
from gateway.protocols.citations import with_offsets_moved
from gateway.text.exact_json import Json
from gateway.text.offsets import undoing
from gateway.text.spans import Edit

_OFFSETS = ("start_char_index", "end_char_index")


class Documents:
    """The edits made to each document of a request, in the order in which citations count them."""

    def __init__(self, context: Context, given: dict[str, Json]) -> None:
        texts = _document_texts(list_at(given, "messages")) if context.facts.source_edits else ()
        self._forth: dict[int, list[Edit]] = {}
        self._back: dict[int, list[Edit]] = {}
        for index, text in enumerate(texts):
            if edits := context.facts.source_edits.get(text):
                self._forth[index], self._back[index] = edits, undoing(edits, text)

    def for_client(self, block: Json) -> Json:
        return _moved(block, self._back)

    def for_provider(self, body: dict[str, Json]) -> dict[str, Json]:
        if not self._forth:
            return body
        messages = [
            message | {"content": [_moved(block, self._forth) for block in blocks]}
            if (blocks := list_at(message, "content"))
            else message
            for message in body["messages"]
        ]
        return body | {"messages": messages}


def _document_texts(holders: list[Json]) -> Iterator[str]:
    for holder in holders:
        if at(holder, "type") == "document":
            yield string_at(holder, "source", "data")
        else:
            content = at(holder, "content")
            yield from _document_texts(
                [content] if isinstance(content, dict) else list_at(holder, "content")
            )


def _moved(block: Json, edits: dict[int, list[Edit]]) -> Json:
    if not edits or not list_at(block, "citations"):
        return block
    citations = [
        with_offsets_moved(citation, edits.get(index, []), _OFFSETS)
        if type(index := at(citation, "document_index")) is int
        else citation
        for citation in block["citations"]
    ]
    return block | {"citations": citations}
