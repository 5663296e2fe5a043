"""JSON with one meaning: numbers keep their spelling, and a repeated key is refused.

msgspec reads, since it alone can keep a number's spelling quickly, and orjson writes.
Trees are never changed in place. An edit builds a new tree that shares the rest with the old.
"""

import json
import re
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


_decode = msgspec.json.Decoder(float_hook=Number).decode
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse(raw: bytes | str) -> Json:
    return parse_and_dump(raw if isinstance(raw, bytes) else utf8(raw))[0]


def parse_and_dump(raw: bytes) -> tuple[Json, bytes | None]:
    """The value, and its compact form unless only a lenient parser takes it."""
    try:
        try:
            value = _decode(raw)
        except ValueError:  # also for lone surrogates and NaN, which providers do send and take
            return _parse_slowly(raw), None
        compact = dump(value)
        # A repeated key is dropped in parsing, and takes its two quotes with it.
        if compact != raw and compact.count(b'"') != raw.count(b'"') + raw.count(b"\\u0022"):
            _parse_slowly(raw)
    except RecursionError:
        raise TooDeep from None
    return value, compact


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
        raise BadJson("an object repeats a key")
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
