"""Searches of a long text that can be left out, since they could change nothing."""

import re
import string
from collections.abc import Collection

from gateway.core.interfaces import Reading
from gateway.core.stand_ins import ClassOfId
from gateway.text.spans import ascii_shadow, splice

_LONG = 500
_MANY = 32
_ID_LENGTH = 12
_IN_IDS = (string.ascii_lowercase + string.digits).encode()
_SHAPES = bytes(
    ord("x" if code in _IN_IDS else "X" if bytes([code]).isalpha() else " ") for code in range(256)
)
_ID_SHAPE = b" %b " % (b"x" * _ID_LENGTH)
_CELL_EDGE = re.compile(r"[;|](?![\s+])|,(?![\s+])(?!(?<=\d,)\d{3}\b)").match
"""Not one that reads as the punctuation of a phrase, or of a number in thousands."""


def may_hold_tokens(text: str, class_of: ClassOfId | None) -> bool:
    """False if no token is written in it, and no word of an id's shape is an id."""
    if len(text) < _LONG or "[[p:" in text:
        return len(text) >= _ID_LENGTH
    if class_of is None:
        return False
    shape, at = b" %b " % ascii_shadow(text).translate(_SHAPES), -1
    while (at := shape.find(_ID_SHAPE, at + 1)) >= 0:
        if class_of(text[at : at + _ID_LENGTH]):
            return True
    return False


def is_one_field(reading: Reading, learned: Collection[tuple[int, int, str]]) -> bool:
    """Whether all of it is one field's value. A value within that is replaced with it anyway."""
    if len(learned) != 1 or reading.detected:
        return False
    ((start, end, _),) = learned
    return end - start == len(reading.text)


def without_fields(
    reading: Reading, learned: Collection[tuple[int, int, str]], in_values: Collection[str]
) -> str:
    """The plain text, with quotes written over each field's value that fills a string or a cell.

    In a list of records, that is most of what a search for known values would find. Only a value
    that holds the delimiter could reach out of the field, and `in_values` has those delimiters.
    """
    text, view = reading.plain, reading.view
    if len(learned) < _MANY or '"' in in_values:
        return text
    detected = {hit.start for hit in reading.detected}
    spans = sorted([(start, end) for start, end, _ in learned if start not in detected])
    if view:
        spans = [(view.offset_of(start), view.offset_of(end)) for start, end in spans]

    def is_edge(at: int) -> bool:
        return bool(_CELL_EDGE(text, at)) and text[at] not in in_values

    edits, floor = [], 0
    for start, end in spans:
        if floor < start < end and (
            text[start - 1] == '"' == text[end : end + 1] or (is_edge(start - 1) and is_edge(end))
        ):
            edits.append((start, floor := end, '"' * (end - start)))
    return splice(text, edits)
