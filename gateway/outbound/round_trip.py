"""What was restored or revealed goes out as the model wrote it when the client replays it.

A memo is filed under a keyed hash of what was delivered. It is kept for one argument or one line,
so it still applies when a client writes the JSON again or joins and trims the text.
"""

from collections.abc import Iterator

from gateway.core.interfaces import Session
from gateway.core.memos import Memo
from gateway.core.tree import Place, text_of
from gateway.policy.model import Path
from gateway.text.exact_json import BadJson, Json, dump, parse
from gateway.text.spans import Edit, splice

Undo = dict[str, Json]
"""`was`: all that the model wrote; or `undo`: the edits that lead back to it."""

_ARGUMENT, _TEXT, _LINE, _JSON = map(Memo[Undo], ("argument", "text", "line", "json"))


def argument_id(session: Session, tool: str, path: Path, delivered: Json) -> str:
    return _ARGUMENT.id(session, tool, *path, _canonical(delivered))


def filling_id(session: Session, tool: str, place: Place, filled: Json) -> str:
    return argument_id(session, f"{tool}\0state", tuple(map(str, place)), filled)


def recall_argument(
    session: Session, tool: str, path: Path, delivered: Json, missed: list[str]
) -> Undo | None:
    return _ARGUMENT.recall(session, tool, *path, _canonical(delivered), missed=missed)


def recall_filling(
    session: Session, tool: str, place: Place, filled: Json, missed: list[str]
) -> Undo | None:
    return recall_argument(session, f"{tool}\0state", tuple(map(str, place)), filled, missed)


def edits_memo(undo: list[Edit]) -> Undo:
    return {"undo": [list(edit) for edit in undo]}


def original_of(delivered: Json, memo: Json) -> Json:
    return splice(delivered, memo["undo"]) if "undo" in memo else memo["was"]


def remember_lines(session: Session, delivered: str, undo: list[Edit]) -> None:
    revealed = (delivered[start:end] for start, end, _ in undo)
    if any("\n" in value or value != value.strip() for value in revealed):  # it is on no one line
        _TEXT.remember(session, delivered, content=edits_memo(undo))
    if undo and (as_json := _as_json(delivered)):
        _JSON.remember(session, as_json, content={"was": splice(delivered, undo)})
    remaining = undo[::-1]
    for start, line in _lines(delivered):
        inside = []
        while remaining and remaining[-1][0] < start + len(line):
            first, end, token = remaining.pop()
            if start <= first and end <= start + len(line):
                inside.append((first - start, end - start, token))
        if inside:
            _LINE.remember(session, line, content=edits_memo(inside))


def unrevealed(session: Session, text: str, missed: list[str]) -> str:
    """The text with its tokens back. The ids that had no memo are added to `missed`."""
    if memo := _TEXT.recall(session, text, missed=missed):
        return str(original_of(text, memo))
    edits = [
        (start, start + len(line), original_of(line, memo))
        for start, line in _lines(text)
        if (memo := _LINE.recall(session, line, missed=missed))
    ]
    as_json = None if edits else _as_json(text)
    if as_json and (memo := _JSON.recall(session, as_json, missed=missed)):
        return str(memo["was"])
    return splice(text, edits) if edits else text


def _as_json(text: str) -> str | None:
    """For a structured answer, which a client may parse and write again."""
    try:
        is_json = text.lstrip().startswith(("{", "["))
        return _canonical(parse(text)) if is_json else None
    except (BadJson, RecursionError):
        return None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    for line in text.split("\n"):
        if trimmed := line.strip():
            yield start + line.index(trimmed[0]), trimmed
        start += len(line) + 1


def _canonical(value: Json) -> str:
    """The same for JSON that a client has parsed and written again."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{_canonical(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, str) or value is None:
        return dump(value).decode()
    number = text_of(value)
    return repr(float(number)).removesuffix(".0") if "." in number else number
