"""Keeping grounding segments and citations on their words. Most of their offsets count bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.core.tree import Place, edited
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.gemini.spelling import get, items, key_in, spellings, string
from gateway.text.exact_json import Json, utf8
from gateway.text.spans import Edit, splice

_OFFSETS = tuple(spellings("startIndex endIndex"))


class _Said(NamedTuple):
    """A text and its edits. In `as_bytes`, each character stands for one byte of UTF-8."""

    written: str
    edits: list[Edit]

    def as_bytes(self) -> "_Said":
        edits, position, offset = [], 0, 0
        for start, end, new in self.edits:
            first = offset + len(utf8(self.written[position:start]))
            position, offset = end, first + len(utf8(self.written[start:end]))
            edits.append((first, offset, _bytewise(new)))
        return _Said(_bytewise(self.written), edits)


def answer_in(part: Json) -> str:
    return "" if get(part, "thought") else string(part, "text")


def with_sources_moved(guard: ReplyGuard, candidate: Json, parts: list[Json]) -> Json:
    """`parts` are the candidate's, as the provider wrote them."""
    if not (get(candidate, "groundingMetadata") or get(candidate, "citationMetadata")):
        return candidate
    texts = [_Said(text, guard.edits_to(text)) for text in map(answer_in, parts)]
    whole = _joined(texts)
    if not whole.edits:
        return candidate
    return edited(candidate, [*_citations(candidate, whole), *_segments(candidate, texts, whole)])


def behind(earlier: str, candidate: Json) -> Json:
    """The candidate, with its offsets counted from the start of a text that precedes its own."""
    sizes = {"segment": len(utf8(earlier)), "citations": len(earlier)}
    sizes |= dict.fromkeys(spellings("citationSources"), sizes["segment"])

    def shifted(value: Json, key: str) -> Json:
        if isinstance(value, list):
            return [shifted(item, key) for item in value]
        if not isinstance(value, dict) or key == "content":
            return value
        if key not in sizes:
            return {name: shifted(member, name) for name, member in value.items()}
        ends = ("startIndex", "endIndex")
        return value | {key_in(value, end): _number(value, end) + sizes[key] for end in ends}

    return shifted(candidate, "") if earlier else candidate


def _citations(candidate: Json, whole: _Said) -> Iterator[tuple[Place, Json]]:
    key = key_in(candidate, "citationMetadata")
    for name, said in (("citationSources", whole.as_bytes()), ("citations", whole)):
        if cited := get(candidate, "citationMetadata", name):
            place = (key, key_in(candidate[key], name))
            yield place, with_offsets_moved(cited, said.edits, _OFFSETS)


def _segments(candidate: Json, texts: list[_Said], whole: _Said) -> Iterator[tuple[Place, Json]]:
    versions = [(said, splice(*said)) for said in map(_Said.as_bytes, [*texts, whole])]
    supports = []
    for support in items(candidate, "groundingMetadata", "groundingSupports"):
        if isinstance(segment := get(support, "segment"), dict):
            # Offsets are into one part, but streams and replies with thoughts count them all.
            said, delivered = versions[min(_number(segment, "partIndex"), len(texts))]
            if _quoted(segment, said.written) != segment.get("text"):
                said, delivered = versions[-1]
            support = support | {"segment": _moved(segment, said, delivered)}
        supports.append(support)
    if supports:
        key = key_in(candidate, "groundingMetadata")
        yield (key, key_in(candidate[key], "groundingSupports")), supports


def _moved(segment: Json, said: _Said, delivered: str) -> Json:
    """A segment may begin or end inside a value, so its text is cut anew from what is delivered."""
    moved = with_offsets_moved(segment, said.edits, _OFFSETS)
    is_copy = _quoted(segment, said.written) == segment.get("text")
    return moved | {"text": _quoted(moved, delivered)} if is_copy else moved


def _quoted(segment: Json, bytewise: str) -> str:
    stretch = bytewise[_number(segment, "startIndex") : _number(segment, "endIndex")]
    return stretch.encode("latin-1").decode(errors="replace")


def _number(segment: Json, key: str) -> int:
    number = get(segment, key)
    return max(number, 0) if type(number) is int else 0


def _joined(texts: list[_Said]) -> _Said:
    edits: list[Edit] = []
    offset = 0
    for text in texts:
        edits += ((offset + start, offset + end, new) for start, end, new in text.edits)
        offset += len(text.written)
    return _Said("".join(text.written for text in texts), edits)


def _bytewise(text: str) -> str:
    return utf8(text).decode("latin-1")
