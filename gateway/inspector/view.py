"""A protected body as rows for the page, checked again against all that is known by now."""

from collections.abc import Iterable, Iterator

from gateway.authoring.bodies import places_of, unread_strings
from gateway.authoring.marks import Marks
from gateway.core.cut import Layout
from gateway.core.hits import label_of
from gateway.core.interfaces import Session
from gateway.core.shapes import DATA
from gateway.core.tree import Leaf, Place, leaves_of, text_of
from gateway.engine.rules import Guard
from gateway.outbound.members import string_at
from gateway.outbound.roles import Attachment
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


class Striker:
    """Takes out of a protected text the values that were learned only after it went."""

    def __init__(self, guard: Guard, sessions: list[Session], *, was_sent: bool) -> None:
        self._scanner = guard.scanner
        self._sessions = sessions
        self._marks = Marks(guard.policy)
        self._fate = "sent as it was" if was_sent else "left as it was"

    @property
    def stamp(self) -> object:
        """Changes whenever there may be more to take out."""
        return [(id(session.known), session.known.version) for session in self._sessions]

    def plain(self, text: str) -> str:
        return _joined(self.pieces(text))

    def pieces(self, text: str) -> Iterator[Piece]:
        scanner, done = self._scanner, 0
        reading = scanner.read(text)
        known = [h for s in self._sessions for h in scanner.known(reading, s.known, lambda _: True)]
        for hit in scanner.merge(known + reading.detected):
            yield from marked(self._marks, text[done : hit.start])
            cls = label_of(hit.cls)
            yield {"text": f"[{cls}, {self._fate}]", "kind": "late", "class": cls}
            done = hit.end
        yield from marked(self._marks, text[done:])


class View:
    def __init__(self, striker: Striker, layout: Layout, sent: bytes) -> None:
        self._plain, self._pieces = striker.plain, striker.pieces
        self._layout = layout
        self._body = parse_last_wins(sent)
        self._unread = {leaf.place for leaf in unread_strings(self._body, layout.shape)}
        self._attachments = places_of(Attachment, self._body, layout.shape)
        self._leaves = [leaf for leaf in leaves_of(self._body, DATA) if not leaf.is_key]

    def whole(self) -> str:
        """All the values that `shown` has."""
        return "\n".join(_joined(self._value(leaf)) for leaf in self._leaves[-MOST_ROWS:])

    def newest(self) -> str:
        """The last thing that was said, which tells one request from another."""
        said = [leaf for leaf in self._leaves if leaf.place not in self._unread]
        said = [leaf for leaf in said if leaf.keys[-1] not in _HARMLESS_KEYS]
        turns = [leaf for leaf in said if leaf.place[0] == self._layout.history] or said
        last = [leaf for leaf in turns if leaf.place[:2] == turns[-1].place[:2]]
        longest = max(last, key=lambda leaf: len(text_of(leaf.value)), default=None)
        return _joined(self._value(longest)) if longest else ""

    def shown(self) -> dict[str, Json]:
        """A section for each turn of the conversation, and for each other object."""
        leaves = self._leaves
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

    def _value(self, leaf: Leaf) -> list[Piece]:
        text = text_of(leaf.value)
        if leaf.place in self._unread and not _is_harmless(leaf):
            is_file = leaf.place in self._attachments
            what = "an attachment, not shown" if is_file else "passed on unread"
            return [{"text": f"{what}, {len(text):,} characters", "kind": "unread"}]
        return list(self._pieces(text))


def _joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece["text"] for piece in pieces)


def _is_harmless(leaf: Leaf) -> bool:
    in_headers = any("header" in key.lower() for key in leaf.keys)
    is_short = len(leaf.value) <= _LONGEST_HARMLESS
    return leaf.keys[-1] in _HARMLESS_KEYS and is_short and not in_headers
