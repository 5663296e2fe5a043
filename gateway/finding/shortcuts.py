"""Searches of a long text that can be left out, since they could change nothing."""

import re
import string
from collections.abc import Callable, Collection
from functools import cache
from io import StringIO

from gateway.core.hits import FIELD, Hit
from gateway.core.interfaces import Reading
from gateway.core.stand_ins import ClassOfId
from gateway.index.known import KnownValues
from gateway.text.spans import ascii_shadow
from gateway.work.deadline import in_steps

_LONG = 500
_MANY = 32
_ID_LENGTH = 12
_IN_IDS = (string.ascii_lowercase + string.digits).encode()
_SHAPES = bytes(
    ord("x" if code in _IN_IDS else "X" if bytes([code]).isalpha() else " ") for code in range(256)
)
_ID_SHAPE = b" %b " % (b"x" * _ID_LENGTH)
_NOT_A_PHRASES = r";(?![\s+])|,(?![\s+])(?!(?<=\d,)\d{3}\b)"
"""A comma or semicolon that is not the punctuation of a phrase, or of a number in thousands."""
_OPENS_CELL = re.compile(rf"(?:{_NOT_A_PHRASES}|[|>]|(?<=\|) )").match
_CLOSES_CELL = re.compile(rf"{_NOT_A_PHRASES}|<| *\|").match

TakesOver = Callable[[str, str], bool]
"""Whether a known value of one class gives its class to a detected value that it lies in."""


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


def is_all_learned(
    reading: Reading, learned: Collection[Hit], index: KnownValues, takes_over: TakesOver
) -> bool:
    """Whether all of it is one value, which is replaced whatever the index has within it."""
    if len(learned) != 1:
        return False
    (hit,) = learned
    return hit.end - hit.start == len(reading.text) and (
        hit.origin is FIELD or not any(takes_over(cls, hit.cls) for cls in index.classes)
    )


def without_learned(
    reading: Reading, learned: Collection[Hit], index: KnownValues, takes_over: TakesOver
) -> str:
    """The plain text, with quotes written over each learned value that fills a string or a cell.

    In a list of records, that is most of what a search for known values would find. Only a value
    that holds the delimiter could reach out of the cell. Where a value within it could matter,
    the cell stays, but without its `@` if no such value has one.
    """
    text, view, marks = reading.plain, reading.view, index.classes_by_mark
    if len(learned) < _MANY or '"' in marks:
        return text

    @cache
    def may_be_taken(cls: str, by_an_address: bool = False) -> bool:
        classes = marks.get("@", ()) if by_an_address else index.classes
        return any(takes_over(other, cls) for other in classes)

    def is_cell(start: int, end: int) -> bool:
        opens, closes = _OPENS_CELL(text, start - 1), _CLOSES_CELL(text, end)
        if not (opens and closes):
            return False
        return (opens[0].strip() or "|") not in marks and closes[0][-1] not in marks

    blanked = StringIO(text, newline="")
    for some in in_steps(learned):
        for hit in some:
            start, end = hit.start, hit.end
            if view:
                start, end = view.offset_of(start), view.offset_of(end)
            if not 0 < start < end < len(text):
                continue
            if not (text[start - 1] == '"' == text[end] or is_cell(start, end)):
                continue
            if hit.origin is not FIELD and may_be_taken(hit.cls):
                if (start := text.find("@", start, end)) < 0 or may_be_taken(hit.cls, True):
                    continue
                end = start + 1
            blanked.seek(start)
            blanked.write('"' * (end - start))
    return blanked.getvalue()
