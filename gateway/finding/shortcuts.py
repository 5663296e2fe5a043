"""Searches of a long text that can be left out, since they could change nothing."""

import string
from collections.abc import Collection

from gateway.core.interfaces import Reading
from gateway.core.stand_ins import ClassOfId
from gateway.text.spans import ascii_shadow, splice

_LONG = 500
_MANY = 32
_IN_IDS = (string.ascii_lowercase + string.digits).encode()
_SHAPES = bytes(
    ord("x" if code in _IN_IDS else "X" if bytes([code]).isalpha() else " ") for code in range(256)
)
_ID_SHAPE = b" %b " % (b"x" * 12)


def may_hold_tokens(text: str, class_of: ClassOfId | None) -> bool:
    """False if no token is written in it, and no word of an id's shape is an id."""
    if len(text) < _LONG or "[[p:" in text:
        return True
    if class_of is None:
        return False
    shape, at = b" %b " % ascii_shadow(text).translate(_SHAPES), -1
    while (at := shape.find(_ID_SHAPE, at + 1)) >= 0:
        if class_of(text[at : at + 12]):
            return True
    return False


def without_quoted_fields(reading: Reading, learned: Collection[tuple[int, int, str]]) -> str:
    """The plain text, with quotes written over each field's value that fills a quoted string.

    In a list of records, that is most of what a search for known values would find. A value within
    a field is replaced with it anyway, and only one that holds a quote could reach out of it.
    """
    text, view = reading.plain, reading.view
    if len(learned) < _MANY:
        return text
    detected = {hit.start for hit in reading.detected}
    spans = sorted(span[:2] for span in learned if span[0] not in detected)
    if view:
        spans = [(view.offset_of(start), view.offset_of(end)) for start, end in spans]
    edits, floor = [], 0
    for start, end in spans:
        if floor < start < end and text[start - 1] == '"' == text[end : end + 1]:
            edits.append((start, floor := end, '"' * (end - start)))
    return splice(text, edits)
