"""How many values JSON holds, without building them."""

from gateway.work.counts import spend
from gateway.work.deadline import checkpoint

_SECTION = 1 << 18
_ROUGH = 10_000
"""Up to this many, commas and brackets in strings are counted too, which is quicker."""


def spend_on_json(raw: bytes) -> None:
    """Call before parsing what a client or a tool sent."""
    if len(raw) <= 4 * _SECTION and (rough := _marks_in(raw)) <= _ROUGH:
        return spend("json_values", rough)
    start, is_in_string = 0, False
    while start < len(raw):
        checkpoint()
        section = raw[start : start + _SECTION]
        plain = section.replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = plain.split(b'"')
        spend("json_values", _marks_in(b"".join(pieces[is_in_string::2])))
        is_in_string ^= len(pieces) % 2 == 0
        start += len(section) + plain.endswith(b"\\")  # past what that backslash escapes
    return None


def _marks_in(raw: bytes) -> int:
    """Each value but the outermost comes after one."""
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{")
