"""A hash of what a signature covers and the gateway may change. See `reasoning.py`."""

from collections.abc import Iterable
from hashlib import sha256

from gateway.core.shapes import at
from gateway.outbound.members import list_at
from gateway.protocols.signed import is_sealed
from gateway.text.exact_json import Json, dump, utf8

_THINKING = ("thinking", "redacted_thinking", "connector_text")
_SIGNED = (*_THINKING, "compaction")
_CONTENT = ("text", "input", "content")
_NO_TURN = sha256().hexdigest()[:16]


def is_thinking(block: Json) -> bool:
    is_of_kind = type(block) is dict and block.get("type") in _THINKING
    return is_of_kind and is_sealed(block)


class Digest:
    """Of the gateway's edits to earlier turns, and of all that the model's turn holds so far."""

    def __init__(self, given: dict[str, Json], protected: dict[str, Json], *, notice: bool) -> None:
        self.at_thought: dict[int, str] = {}
        """What it was at each given block that the guard let pass, by the block's `id`."""
        self.unhashed: list[Json] = []
        """Of the turn. By content: what was masked for the client is no edit on its way back."""
        self._edits = sha256(b"notice" if notice else b"")
        self._turn: Json = None
        edited = [(given.get(member), protected.get(member)) for member in ("system", "tools")]
        self._add_edits(edited)
        edited.clear()
        messages = list_at(given, "messages"), list_at(protected, "messages")
        for old, new in zip(*messages, strict=True):
            if new is not old:
                edited.append((at(old, "content"), at(new, "content")))
            if type(old) is dict and old.get("role") == "assistant":
                self._add_turn(old.get("content"), new.get("content"))
                continue
            self._turn, self.unhashed = None, []
            if edited:
                self._add_edits(edited)
                edited.clear()

    def hex(self) -> str:
        for block in self.unhashed:
            self._turn = self._turn or sha256()
            self._turn.update(dump(_settled([at(block, key) for key in _CONTENT])))
        self.unhashed.clear()
        turn: str = self._turn.hexdigest()[:16] if self._turn else _NO_TURN
        return self._edits.hexdigest()[:16] + turn

    def _add_turn(self, given: Json, sent: Json) -> None:
        if isinstance(sent, str):
            self.unhashed.append({"text": sent})
        position = 0
        for block in sent if type(sent) is list else ():
            if is_thinking(block):
                position = given.index(block, position) + 1
                self.at_thought[id(given[position - 1])] = self.hex()
            else:
                self.unhashed.append(block)

    def _add_edits(self, pairs: Iterable[tuple[Json, Json]]) -> None:
        for given, sent in pairs:
            if given == sent:
                continue
            if type(sent) is str:
                self._edits.update(utf8(sent))
            elif type(given) is type(sent) is dict and given.keys() == sent.keys():
                keys = sorted(sent)
                self._add_edits(zip(map(given.get, keys), map(sent.get, keys), strict=True))
            elif type(given) is type(sent) is list:
                if len(given) != len(sent):
                    given, sent = _unsigned(given), _unsigned(sent)
                self._add_edits(zip(given, sent, strict=False))
            else:
                self._edits.update(dump(_settled(sent)))


def _unsigned(blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if at(block, "type") not in _SIGNED]


def _settled(value: Json) -> Json:
    """Without what a client changes in replaying: the order of keys, nulls, and cache marks."""
    if isinstance(value, dict):
        keys = (key for key in sorted(value) if value[key] is not None and key != "cache_control")
        return {key: _settled(value[key]) for key in keys}
    return [_settled(item) for item in value] if isinstance(value, list) else value
