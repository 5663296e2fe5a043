"""Writing edited JSON as it came: what isn't edited is written back byte for byte."""

import codecs
import json
import re

import msgspec

from gateway.text.exact_json import Json, dump, parse_and_dump, utf8
from gateway.work.deadline import checkpoint

_JSON_ESCAPES = "gateway.json"
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_KEY = re.compile(rb'(\s*)("(?:[^"\\]|\\.)*")(\s*:\s*)')
_SPACE = re.compile(rb"\s*")
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.")
_NEEDED = {mark: json.dumps(mark)[1:-1] for mark in ("\\", '"', *map(chr, range(32)))}
"""The backslash comes first, since every escape brings one."""
_IN_ESCAPES = frozenset("0123456789ABCDEFabcdefnrtu")
_FEW = 64


class Document:
    """Parsed JSON, together with the bytes that it came from."""

    __slots__ = ("_compact", "raw", "value")

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.value, compact = parse_and_dump(raw)
        self._compact = None if compact == raw else compact
        """Kept only to tell the style by, if there is ever an edit."""

    def write(self, edited: Json) -> bytes:
        if edited is self.value:
            return self.raw
        # Most clients write in one of two styles, which are far quicker to write anew than to edit.
        if self._compact is None:
            return dump(edited)
        if self.raw.isascii() and _as_python_writes(self._compact) == self.raw:
            return _as_python_writes(dump(edited))
        core = self.raw.strip()
        start = self.raw.index(core[:1])
        return self.raw[:start] + _respell(core, self.value, edited) + self.raw[start + len(core) :]


def _as_python_writes(compact: bytes) -> bytes:
    """What `json.dumps` gives, several times sooner."""
    if not compact.isascii():
        compact = compact.decode().encode("ascii", _JSON_ESCAPES)
    try:
        return msgspec.json.format(compact, indent=0)
    except msgspec.DecodeError:  # a lone surrogate
        return compact


def _escape_run(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_JSON_ESCAPES, _escape_run)


def _respell(raw: bytes, old: Json, new: Json) -> bytes:
    """`new` as JSON, laid out and escaped as `raw`, the spelling of `old`, is."""
    checkpoint()
    if type(new) is not type(old):
        return dump(new)
    if new == old:
        return raw
    if isinstance(new, str):
        return _respell_string(raw, old, new)
    if isinstance(new, dict) and old:
        return _respell_object(raw, old, new)
    if isinstance(new, list) and old:
        return _respell_array(raw, old, new)
    return dump(new)


def _respell_string(raw: bytes, old: str, new: str) -> bytes:
    if b"\\" not in raw or dump(old) == raw:
        return dump(new)
    if raw.isascii() and json.dumps(old).encode() == raw:
        return json.dumps(new).encode()
    spellings = reversed(dict.fromkeys(reversed(_ESCAPE.findall(raw.decode()))))
    theirs = {json.loads(f'"{escape}"'): escape for escape in spellings}  # the last one counts
    return b'"' + utf8(_escaped(new, _NEEDED | theirs)) + b'"'


def _escaped(text: str, escapes: dict[str, str]) -> str:
    """Go and .NET escape a few marks of their own. Those are far quicker to replace one by one."""
    if len(escapes) > _FEW or not _IN_ESCAPES.isdisjoint(escapes):
        return text.translate(str.maketrans(escapes))
    for character, escape in escapes.items():
        text = text.replace(character, escape)
    return text


def _respell_object(raw: bytes, old: dict[str, Json], new: dict[str, Json]) -> bytes:
    renamed = dict(zip(old, new, strict=False)) if len(old) == len(new) else {}
    written = {}
    position = 1
    for key, spelled in _members(raw).items():
        head = _KEY.match(raw, position)
        assert head
        end = head.end() + len(spelled)
        position = _skip_space(raw, end) + 1
        new_key = renamed.get(key, key)
        if new_key in new:
            written[new_key] = b"".join((
                head[1], _respell(head[2], key, new_key), head[3],
                _respell(raw[head.end() : end], old[key], new[new_key]), raw[end : position - 1],
            ))  # fmt: skip
    members = [written.get(key) or dump(key) + b":" + dump(new[key]) for key in new]
    return b"{" + b",".join(members) + b"}"


def _respell_array(raw: bytes, old: list[Json], new: list[Json]) -> bytes:
    written: list[bytes] = []
    position = 1
    for index, spelled in enumerate(_items(raw)):
        lead, start = position, _skip_space(raw, position)
        end = start + len(spelled)
        position = _skip_space(raw, end) + 1
        was, old_left = old[index], len(old) - index
        # Pairing an item with the wrong one costs only its layout, never its content.
        while len(new) - len(written) > old_left and not _alike(was, new[len(written)]):
            written.append(dump(new[len(written)]))
        new_left = len(new) - len(written)
        if new_left >= old_left or (new_left and _alike(was, new[len(written)])):
            item = _respell(raw[start:end], was, new[len(written)])
            written.append(raw[lead:start] + item + raw[end : position - 1])
    written += map(dump, new[len(written) :])
    return b"[" + b",".join(written) + b"]"


def _skip_space(raw: bytes, position: int) -> int:
    space = _SPACE.match(raw, position)
    assert space
    return space.end()


def _alike(one: Json, other: Json) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and one.get("role") == other.get("role")
    return bool(one == other)
