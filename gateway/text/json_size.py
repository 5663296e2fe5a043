"""How many values JSON holds, without building them."""

from array import array
from itertools import accumulate

from gateway.text.exact_json import MAX_DEPTH
from gateway.work.counts import check, spend
from gateway.work.deadline import checkpoint

_SECTION = 1 << 18
_DEEP = 50
"""A value counts once more for each this many levels, since the way to it takes memory too."""
_UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(code for code in range(256) if code not in b"[{]}")
_NOT_MARKS = bytes(code for code in range(256) if code not in b",:[{")
_ROUGH = 10_000
"""Up to this many, commas, colons and brackets in strings are counted too, which is quicker."""


def spend_on_json(raw: bytes) -> None:
    """Call before parsing what a client or a tool sent."""
    if len(raw) <= 4 * _SECTION and (rough := _marks_in(raw)) <= _ROUGH:
        return spend("json_values", rough)
    start, depth, total, is_in_string = 0, 0, 0, False
    while start < len(raw):
        checkpoint()
        section = raw[start : start + _SECTION]
        plain = section.replace(b"\\\\", b"__").replace(b'\\"', b"__")  # quicker than removing
        pieces = plain.split(b'"')
        structure = b"".join(pieces[is_in_string::2])
        steps = array("b", structure.translate(_UP_OR_DOWN, _NOT_BRACKETS))
        depths = list(accumulate(steps, initial=depth))
        total += _marks_in(structure) * (1 + min(max(depths), MAX_DEPTH) // _DEEP)
        check("json_values", total)
        depth = depths[-1]
        is_in_string ^= len(pieces) % 2 == 0
        start += len(section) + plain.endswith(b"\\")  # past what that backslash escapes
    return spend("json_values", total)


def _marks_in(raw: bytes) -> int:
    """Each key, and each value but the outermost, comes after one."""
    return len(raw.translate(None, _NOT_MARKS))
