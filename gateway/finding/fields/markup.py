"""XML elements, read without a parser because the text may be a fragment or cut short."""

import html
import re

from gateway.finding.fields.literals import NULLS
from gateway.finding.fields.model import MAX_PATH, Leaf, Path, Reading, extended, leaf

_TAG = (
    r"<(?P<closes>/)?(?:[\w.-]++:)?(?P<name>[^\W\d][\w.-]*+)"
    r"""(?P<attributes>\s(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+|/)?>"""
)
_MAX_LINES = 50
_UNNAMED_TAG = re.sub(r"\?P<\w+>", "?:", _TAG)
_TAGS = re.compile(_TAG)
_PIECE = re.compile(
    r"\s{0,80}+<(?!br>)(?P<element>[^\W\d][\w.-]*+)>(?P<only_text>[^<]{0,500}+)</(?P=element)>"
    rf"|{_TAG}|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>(?!\]*>)|\Z)|<!--.*?(?:-->|\Z)|</[\w:.-]*+\Z"
    rf"|(?P<text>.(?:[^<]++|(?!{_UNNAMED_TAG}|<!\[CDATA\[|<!--|</[\w:.-]*+\Z)<)*+)",
    re.S,
)
_ATTRIBUTE = re.compile(r"""\s(?!xmlns|xsi:)(?:[\w.-]++:)?([\w.-]++)=(?:"([^"]*+)"|'([^']*+)')""")
_OPENING = re.compile(r"<(?:[\w.-]++:)?\Z")
_CUT_SHORT = re.compile(r"[^\s<][^<\n]*+(?:</?[\w:.-]*+)?\s*+\Z")
_LINE_BREAK = re.compile(r"\r?\n(?: *\d+[:\t→|]|[\w./-]+[:-]\d+[:-]|[-+])?[ \t]*+")
_AFTER_BREAK = re.compile(r"\s*+<br ?/?>\s*+([^<:：\n]{1,200})(?<!\s)(?=\s*+<(?:/|br))")


def after_breaks(text: str, position: int) -> list[Leaf]:
    """The lines that `<br>` adds to a value which ends at `position`, up to the next label."""
    found: list[Leaf] = []
    while len(found) < _MAX_LINES and (line := _AFTER_BREAK.match(text, position)):
        found += leaf(*line.span(1), html.unescape(line[1]))
        position = line.end()
    return found


def opening_tag(text: str, start: int) -> re.Match[str] | None:
    """The tag whose name begins at `start`, if there is one."""
    opening = _OPENING.search(text, max(0, start - 40), start)
    return _TAGS.match(text, opening.start()) if opening else None


def _is_empty(tag: re.Match[str]) -> bool:
    return tag[0].endswith("/>")


def _attributes(text: str, tag: re.Match[str], path: Path) -> list[Leaf]:
    found = []
    for match in _ATTRIBUTE.finditer(text, *tag.span()):
        group = match.lastindex or 0
        found += leaf(*match.span(group), html.unescape(match[group]), (*path, match[1]))
    return found


def _text(piece: re.Match[str], group: str, path: Path) -> list[Leaf]:
    whole = piece[group]
    if not (spelled := whole.strip()) or ("\n" in whole and not _LINE_BREAK.sub("", whole).strip()):
        return []
    start = piece.start(group) + whole.find(spelled)
    return (
        [] if spelled in NULLS else leaf(start, start + len(spelled), html.unescape(spelled), path)
    )


class Elements:
    """Reads elements, and knows which are open at a position. Positions must not go back."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tags = _TAGS.finditer(text)
        self._next: re.Match[str] | None = None
        self._open: list[str] = []
        self._last_closing: dict[str, int] = {}

    def at(self, position: int) -> Path:
        """The elements that are open at `position`. A list's `item` is transparent."""
        while (tag := self._next or next(self._tags, None)) and tag.end() <= position:
            self._next = None
            if tag["closes"] and tag["name"] in self._open[-MAX_PATH:]:
                while self._open.pop() != tag["name"]:
                    pass
            elif not tag["closes"] and not _is_empty(tag):
                self._open.append(tag["name"])
        self._next = tag
        path = self._open[-MAX_PATH:]
        if tag and tag.start() < position:
            path.append(tag["name"])
        return tuple(name for name in path if name != "item")

    def _is_closed(self, tag: re.Match[str]) -> bool:
        if not self._last_closing:
            closings = (other for other in _TAGS.finditer(self._text) if other["closes"])
            self._last_closing = {"": 0} | {other["name"]: other.start() for other in closings}
        return self._last_closing.get(tag["name"], 0) > tag.start()

    def read(self, tag: re.Match[str]) -> Reading:
        """The leaves of an element. `<email>` with no end is a placeholder, as in a usage line."""
        text = self._text
        if _is_empty(tag):
            return Reading(_attributes(text, tag, ()), tag.end())
        following = _TAGS.search(text, tag.end())
        if following and following["closes"] and following["name"] == tag["name"]:
            return self._content(tag)
        has_children = following and not _LINE_BREAK.sub("", text[tag.end() : following.start()])
        if following and following["name"] == tag["name"] and not has_children:
            return Reading([], following.start())
        is_generic = text[tag.start() - 1 : tag.start()].isalnum()  # as in `List<Address>`
        if self._is_closed(tag) or (_CUT_SHORT.match(text, tag.end()) and not is_generic):
            return self._content(tag)
        if following and has_children and self._is_closed(following):
            return self._content(tag)
        return Reading([], tag.end())

    def _content(self, tag: re.Match[str]) -> Reading:
        text = self._text
        found: list[Leaf] = []
        open_tags: list[tuple[re.Match[str], Path]] = [(tag, ())]
        end = tag.end()
        for piece in _PIECE.finditer(text, tag.end()):
            end = piece.end()
            current, path = open_tags[-1]
            if (kind := piece.lastgroup) == "only_text":
                found += _text(piece, kind, extended(path, piece["element"]))
            elif kind == "text":
                found += _text(piece, kind, path)
            elif kind == "cdata":
                found += leaf(*piece.span(kind), piece[kind], path)
            elif kind is None:
                continue
            elif piece["closes"]:
                open_tags.pop()
                # Beside text, attributes only describe it: `<phone type="work">`.
                if not (found and found[-1][0] == path and found[-1][1].start >= current.end()):
                    found += _attributes(text, current, path)
                if not open_tags:
                    break
            elif _is_empty(piece) or piece["name"] == "br":
                found += _attributes(text, piece, extended(path, piece["name"]))
            else:
                open_tags.append((piece, extended(path, piece["name"])))
        for current, path in open_tags:
            found += _attributes(text, current, path)
        return Reading(found, end)
