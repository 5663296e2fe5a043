"""Putting streamed calls and reasoning blocks together again, however a server splits them."""

from gateway.core.shapes import at
from gateway.text.exact_json import Json

_GROWING = frozenset({"arguments", "input", "name", "text", "summary", "thinking", "signature"})


class _Pieces(list[str]):
    """A string that is still growing. Joining once keeps a long call linear."""


def absorb(whole: dict[str, Json], delta: dict[str, Json]) -> None:
    for key, piece in delta.items():
        held = whole.get(key)
        if isinstance(piece, dict):
            absorb(held if isinstance(held, dict) else _reset(whole, key, {}), piece)
        elif isinstance(piece, str) and key in _GROWING:
            if not isinstance(held, _Pieces):
                whole[key] = _Pieces([piece]) if piece or not held else held
            elif key != "name" or "".join(held) != piece:  # some servers repeat the name
                held.append(piece)
        elif isinstance(piece, list) and key == "thinking" and type(held) is list:
            held += piece
        elif key not in whole or (piece is not None and piece != ""):
            whole[key] = piece.copy() if isinstance(piece, list) else piece


def finished(value: Json) -> Json:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: finished(member) for key, member in value.items()}
    return value


class Calls:
    """Some servers give no index, and some give every call index 0, so the id counts first."""

    def __init__(self) -> None:
        self._calls: list[dict[str, Json]] = []
        self._by_index: dict[int, dict[str, Json]] = {}
        self._by_id: dict[str, dict[str, Json]] = {}

    def add(self, delta: dict[str, Json]) -> None:
        index, call_id = delta.get("index"), delta.get("id")
        call = self._continued_by(delta)
        if call is None:
            self._calls.append(call := {})
        if isinstance(index, int):
            self._by_index[index] = call
        if call_id and isinstance(call_id, str):
            self._by_id[call_id] = call
        absorb(call, delta)

    def whole(self) -> list[Json]:
        return [finished(call) | {"index": index} for index, call in enumerate(self._calls)]

    def _continued_by(self, delta: dict[str, Json]) -> dict[str, Json] | None:
        index, call_id = delta.get("index"), delta.get("id")
        same_id = self._by_id.get(call_id) if isinstance(call_id, str) else None
        if isinstance(index, int):
            call = self._by_index.get(index)
            if call and call_id and call.get("id") not in (None, "", call_id):
                return same_id if same_id and same_id.get("index") == index else None
            return call
        if call_id:
            return same_id
        starts_another = at(delta, "function", "name") or at(delta, "custom", "name")
        return self._calls[-1] if self._calls and not starts_another else None


def joined_thoughts(pieces: list[Json]) -> list[Json]:
    """A block grows until its type or index changes, or text follows its signature."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else None
        is_same = isinstance(piece, dict) and isinstance(last, dict) and "data" not in piece
        is_same = is_same and all(piece.get(key) == at(last, key) for key in ("type", "index"))
        if is_same and finished(at(last, "signature")) and not piece.get("signature"):
            is_same = not (piece.get("text") or piece.get("thinking"))
        if not is_same:
            blocks.append({} if isinstance(piece, dict) else piece)
        if isinstance(piece, dict):
            absorb(blocks[-1], piece)
    return [_with_nested_text_joined(finished(block)) for block in blocks]


def _with_nested_text_joined(block: Json) -> Json:
    """Mistral's thinking is itself a list of pieces of text."""
    nested = at(block, "thinking")
    return block | {"thinking": joined_thoughts(nested)} if isinstance(nested, list) else block


def _reset(whole: dict[str, Json], key: str, empty: dict[str, Json]) -> dict[str, Json]:
    whole[key] = empty
    return empty
