"""A protected body as rows for the page, checked again against all that is known by now."""

from collections.abc import Iterator

from gateway.authoring.bodies import unread_strings
from gateway.authoring.marks import Marks
from gateway.core.context import Context
from gateway.core.hits import label_of
from gateway.core.protect import Layout
from gateway.core.shapes import DATA, string_at
from gateway.core.tree import Leaf, Place, leaves_of, text_of
from gateway.text.exact_json import Json, parse_last_wins

Piece = dict[str, str]
"""`text`, and for a marked stretch `kind` (`stand-in`, `late` or `unread`) and `class`."""

MOST_ROWS = 5000
# The guard does not read ids, signatures or the provider's credentials. Only these are shown.
_HARMLESS_KEYS = frozenset(
    "model role type id call_id tool_call_id tool_use_id status tool_choice format detail effort"
    " name namespace reasoning_effort service_tier media_type mime_type mimeType".split()
)
_LONGEST_HARMLESS = 100


def marked(marks: Marks, text: str) -> Iterator[Piece]:
    for piece, cls in marks.pieces(text):
        yield {"text": piece, "kind": "stand-in", "class": cls} if cls else {"text": piece}


class View:
    def __init__(self, context: Context, layout: Layout, sent: bytes) -> None:
        self._context = context
        self._layout = layout
        self._marks = Marks(context.policy)
        self._body = parse_last_wins(sent)
        self._unread = {leaf.place for leaf in unread_strings(self._body, layout.shape)}

    def shown(self) -> dict[str, Json]:
        """A section for each turn of the conversation, and for each other object."""
        leaves = [leaf for leaf in leaves_of(self._body, DATA) if not leaf.is_key]
        sections: dict[Place, list[Json]] = {}
        for leaf in leaves[-MOST_ROWS:]:
            head = self._section_of(leaf.place)
            row = {"path": self._path(leaf.place[len(head) :]), "pieces": self._value(leaf)}
            sections.setdefault(head, []).append(row)
        return {
            "sections": [
                {"title": self._title(head), "turn": len(head) == 2, "rows": rows}
                for head, rows in sections.items()
            ],
            "rows_left_out": max(0, len(leaves) - MOST_ROWS),
        }

    def _section_of(self, place: Place) -> Place:
        if len(place) > 1 and place[0] == self._layout.history and isinstance(place[1], int):
            return place[:2]
        return place[:1] if len(place) > 1 else ()

    def _title(self, head: Place) -> str:
        turn = self._body[head[0]][head[1]] if len(head) == 2 else None
        speaker = self._plain(string_at(turn, "role") or string_at(turn, "type"))
        return f"{self._path(head)} {speaker[:_LONGEST_HARMLESS]}".strip() or "request"

    def _path(self, place: Place) -> str:
        steps = (f"[{s}]" if isinstance(s, int) else f".{self._plain(s)}" for s in place)
        return "".join(steps).removeprefix(".")

    def _plain(self, text: str) -> str:
        return "".join(piece["text"] for piece in self._pieces(text))

    def _value(self, leaf: Leaf) -> list[Piece]:
        text = text_of(leaf.value)
        if leaf.place in self._unread and not _is_harmless(leaf):
            return [{"text": f"passed on unread, {len(text):,} characters", "kind": "unread"}]
        return list(self._pieces(text))

    def _pieces(self, text: str) -> Iterator[Piece]:
        """A value that was declared only in a later request did go out. It is struck here."""
        scanner = self._context.scanner
        reading = scanner.read(text)
        known = scanner.known(reading, self._context.session.known, lambda value: True)
        done = 0
        for hit in scanner.merge(known + reading.detected):
            yield from marked(self._marks, text[done : hit.start])
            cls = label_of(hit.cls)
            yield {"text": f"[{cls}, sent as it was]", "kind": "late", "class": cls}
            done = hit.end
        yield from marked(self._marks, text[done:])


def _is_harmless(leaf: Leaf) -> bool:
    in_headers = any("header" in key.lower() for key in leaf.keys)
    is_short = len(leaf.value) <= _LONGEST_HARMLESS
    return leaf.keys[-1] in _HARMLESS_KEYS and is_short and not in_headers
