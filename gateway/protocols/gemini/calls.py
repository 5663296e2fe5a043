"""Function calls: making each one whole, so that the guard can decide it."""

import re

from gateway.core.tree import text_of
from gateway.protocols.gemini.spelling import get, items, key_in, spellings, string
from gateway.protocols.wellformed import malformed
from gateway.text.exact_json import MAX_DEPTH, Json, parse

_STEP = re.compile(
    r"""\.([^.\[]+)|\[(\d{1,9})\]|\[\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\s*\]"""
)
_QUOTE_OR_ESCAPE = re.compile(r'"|\\.')
_AS_IN_JSON = {'"': '\\"', "\\'": "'"}
_PIECEWISE = spellings("partialArgs willContinue")

Steps = tuple[str | int, ...]


def is_call(part: Json) -> bool:
    return isinstance(get(part, "functionCall"), dict)


def with_args(part: Json) -> Json:
    """Gemini leaves out empty arguments, but state may have to be filled into them."""
    if not is_call(part) or get(part, "functionCall", "args") is not None:
        return part
    key = key_in(part, "functionCall")
    return part | {key: part[key] | {"args": {}}}


class GrowingCall:
    """A call that may come in many parts, as Vertex sends it with `partialArgs`."""

    def __init__(self) -> None:
        self.part: dict[str, Json] = {}
        """Filled in place. It is whole once `add` has said so."""
        self._call: dict[str, Json] = {}
        self._strings: dict[Steps, list[str]] = {}

    def add(self, part: dict[str, Json]) -> bool:
        key = key_in(part, "functionCall")
        piece, call = part[key], self._call
        if piece.get("name") and call.get("name") not in (None, piece["name"]):
            raise malformed()
        call |= {k: v for k, v in piece.items() if k not in _PIECEWISE and v not in (None, "")}
        call.setdefault("args", {})
        self.part |= part | {key: call}
        for argument in items(piece, "partialArgs"):
            self._add_argument(argument)
        if get(piece, "willContinue"):
            return False
        for steps, pieces in self._strings.items():
            _put(call["args"], steps, "".join(pieces))
        return True

    def _add_argument(self, argument: Json) -> None:
        steps = _steps(string(argument, "jsonPath"))
        if (text := get(argument, "stringValue")) is not None:
            self._strings.setdefault(steps, []).append(text_of(text))
        number = get(argument, "numberValue")
        _put(self._call["args"], steps, get(argument, "boolValue") if number is None else number)


def _steps(path: str) -> Steps:
    steps: list[str | int] = []
    position = 1
    while step := _STEP.match(path, position):
        name, index, single, double = step.groups()
        steps.append(int(index) if index else name or _unquoted(single or double or ""))
        position = step.end()
    if path[:1] != "$" or position != len(path) or not 0 < len(steps) < MAX_DEPTH:
        raise malformed()
    return tuple(steps)


def _unquoted(name: str) -> str:
    return str(parse('"' + _QUOTE_OR_ESCAPE.sub(lambda m: _AS_IN_JSON.get(m[0], m[0]), name) + '"'))


def _put(holder: Json, steps: Steps, value: Json) -> None:
    for step, following in zip(steps, (*steps[1:], None), strict=True):
        if isinstance(step, str) and isinstance(holder, dict):
            holder.setdefault(step, None)
        elif not (isinstance(step, int) and isinstance(holder, list) and step <= len(holder)):
            raise malformed()
        elif step == len(holder):
            holder.append(None)
        if following is None:
            holder[step] = value
        elif holder[step] is None:
            holder[step] = [] if isinstance(following, int) else {}
        holder = holder[step]
