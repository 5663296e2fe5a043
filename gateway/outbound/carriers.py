"""The block that carries an attachment, and what its protocol accepts in its place or beside it."""

import re
from collections.abc import Callable

from msgspec import Struct

from gateway.core.shapes import TEXT, Shape, Viewed
from gateway.core.tree import Several
from gateway.outbound.roles import Attachment
from gateway.text.exact_json import Json

_NAME_KEYS = ("filename", "displayName", "display_name", "title")
_WORD = re.compile(r"[^\W\d_]+")


class Replacement(Struct, frozen=True):
    """Stands in for an attachment's value until its carrier has been rewritten."""

    value: str | None
    """None if only the text is sent."""
    text: str


class Carrier(Struct, frozen=True):
    instead: Callable[[Json, str], Json] | None
    """From the block and a text, what says that text in the block's place."""
    beside: Callable[[str], Json] | None = None
    """What says a text after the block, where that is an item of a list."""
    in_prompt: bool = False
    takes_pages: bool = True
    """Whether a PDF may become plain text here."""

    def around(self, block: Json, shape: Shape) -> Shape:
        return Viewed(block, self, shape) if isinstance(block, dict) else shape

    def __call__(self, block: Json) -> Json:
        found: list[Replacement] = []
        block = _settled(block, found)
        if not found:
            return block
        text = "\n".join(each.text for each in found)
        if any(each.value is None for each in found):
            assert self.instead
            name = name_in(block)
            return self.instead(block, f"File: {name}\n{text}" if name else text)
        assert self.beside
        return Several([block, self.beside(text)])


def text_carrier(kind: str, in_prompt: bool = False) -> Carrier:
    """For the protocols whose texts are blocks of the form `{"type": kind, "text": ...}`."""

    def beside(text: str) -> Json:
        return {"type": kind, "text": text}

    def instead(block: Json, text: str) -> Json:
        return beside(text) | {key: mark for key, mark in block.items() if "cache" in key}

    return Carrier(instead, beside, in_prompt)


def without(key: str) -> Carrier:
    """For what the provider made itself, and knows again by its id."""
    return Carrier(lambda block, _: block | {key: None}, takes_pages=False)


def has_any(block: Json, keys: frozenset[str]) -> bool:
    return isinstance(block, dict) and not keys.isdisjoint(block)


def data_url_or(other: Shape) -> Shape:
    """For a link to a file, which may hold the file itself."""
    return lambda link: Attachment() if isinstance(link, str) and is_data_url(link) else other


def is_data_url(link: str) -> bool:
    """As leniently as any URL parser would take it."""
    start = link.lstrip()[:40] if link[:1].isspace() else link[:40]
    return "".join(letter for letter in start if letter > " ")[:5].lower() == "data:"


def as_file_name(given: Json, respelled: Callable[[str], str] = str) -> Shape:
    """Its words are also read apart, on a line before it, to find who `Pat_Miller_CV.pdf` names."""
    if not isinstance(given, str):
        return TEXT
    words = _WORD.findall(given)
    if sum(map(str.istitle, words)) < 2:
        return Viewed(given, respelled, TEXT)

    def chosen(protected: str) -> str:
        apart, _, whole = protected.partition("\n")
        return respelled(apart if whole in ("", given) else whole)

    return Viewed(f"{' '.join(words)}\n{given}", chosen, TEXT)


def name_in(block: Json) -> str:
    if not isinstance(block, dict):
        return ""
    names = (block.get(key) for key in _NAME_KEYS)
    own = next((name for name in names if isinstance(name, str)), "")
    return own or next(filter(None, map(name_in, block.values())), "")


def _settled(value: Json, found: list[Replacement]) -> Json:
    if isinstance(value, Replacement):
        found.append(value)
        return value.value
    if isinstance(value, list):
        return [_settled(item, found) for item in value]
    if isinstance(value, dict):
        return {key: _settled(member, found) for key, member in value.items()}
    return value
