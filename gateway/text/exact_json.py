"""JSON that keeps its spellings: what isn't edited is written back byte for byte.

Trees are never changed in place. An edit builds a new tree that shares the rest with the old.
"""

import codecs
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import orjson

Json = Any

MAX_DEPTH = 200


@dataclass(frozen=True, slots=True)
class Number:
    """A number with a fraction or an exponent. As a float, `1.10` would come back as `1.1`."""

    spelling: str


class BadJson(ValueError):
    """Not JSON, or JSON that two readers may take differently. The message quotes none of it."""


class TooDeep(BadJson):
    def __init__(self) -> None:
        super().__init__(f"it is nested past {MAX_DEPTH} levels")


_JSON_ESCAPES = "gateway.json"
_REPEATED_KEY = "an object repeats a key"
_decode = msgspec.json.Decoder(float_hook=Number).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_KEY = re.compile(rb'(\s*)("(?:[^"\\]|\\.)*")(\s*:\s*)')
_SPACE = re.compile(rb"\s*")
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Document:
    """Parsed JSON, together with the bytes that it came from."""

    __slots__ = ("_writer", "raw", "value")

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        try:
            self.value, self._writer = _parse(raw)
        except RecursionError:
            raise TooDeep from None

    def write(self, edited: Json) -> bytes:
        if edited is self.value:
            return self.raw
        if self._writer:
            return self._writer(edited)
        core = self.raw.strip()
        start = self.raw.index(core[:1])
        return self.raw[:start] + _respell(core, self.value, edited) + self.raw[start + len(core) :]


def parse(raw: bytes | str) -> Json:
    return Document(raw if isinstance(raw, bytes) else utf8(raw)).value


def parse_last_wins(raw: bytes) -> Json:
    """Quicker than `parse`, and safe only where `raw` itself goes no further."""
    try:
        return _decode(raw)
    except (ValueError, RecursionError):
        return parse(raw)


def dump(value: Json) -> bytes:
    """Compact JSON."""
    try:
        return orjson.dumps(value, _fragment, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:  # orjson writes neither lone surrogates nor integers past 64 bits
        return _dump_slowly(value).encode()


def utf8(text: str) -> bytes:
    """JSON strings may hold lone surrogates, which strict UTF-8 has no bytes for."""
    return text.encode("utf-8", "surrogatepass")


def _parse(raw: bytes) -> tuple[Json, Callable[[Json], bytes] | None]:
    """The value, and a function that writes JSON just as `raw` is written, if there is one."""
    try:
        value = _decode(raw)
    except ValueError:  # also for lone surrogates and NaN, which providers do send and take
        return _parse_slowly(raw), dump
    compact = dump(value)
    if compact == raw:
        return value, dump
    if _as_python_writes(compact) == raw:
        return value, lambda edited: _as_python_writes(dump(edited))
    # A repeated key is dropped in parsing, and takes its two quotes with it.
    if b"\\u0022" in raw:
        _parse_slowly(raw)
    elif compact.count(b'"') != raw.count(b'"'):
        raise BadJson(_REPEATED_KEY)
    return value, None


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


def _parse_slowly(raw: bytes) -> Json:
    try:
        return json.loads(
            raw.decode("utf-8", "surrogatepass"),
            parse_float=Number,
            parse_constant=Number,
            object_pairs_hook=_unique,
        )
    except json.JSONDecodeError as error:
        raise BadJson(f"{error.msg.lower()}: line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError as error:
        raise BadJson(f"byte {error.start} is not UTF-8") from None
    except BadJson:
        raise
    except ValueError:
        raise BadJson("a number has too many digits") from None


def _unique(pairs: list[tuple[str, Json]]) -> Json:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise BadJson(_REPEATED_KEY)
    return members


def _fragment(number: Number) -> orjson.Fragment:
    return orjson.Fragment(number.spelling)


def _dump_slowly(value: Json) -> str:
    if isinstance(value, dict):
        members = [f"{_dump_slowly(key)}:{_dump_slowly(item)}" for key, item in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join([_dump_slowly(item) for item in value]) + "]"
    if isinstance(value, Number):
        return value.spelling
    text = json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub(lambda lone: f"\\u{ord(lone[0]):04x}", text)


def _respell(raw: bytes, old: Json, new: Json) -> bytes:
    """`new` as JSON, laid out and escaped as `raw`, the spelling of `old`, is."""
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
    theirs = {ord(json.loads(f'"{escape}"')): escape for escape in _ESCAPE.findall(raw.decode())}
    needed = {code: json.dumps(chr(code))[1:-1] for code in (*range(32), ord('"'), ord("\\"))}
    return b'"' + utf8(new.translate(needed | theirs)) + b'"'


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
