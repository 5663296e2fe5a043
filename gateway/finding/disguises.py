"""A distinctive value may read as ordinary words once its escapes are undone, as `%74he` does.

As it is written, it reaches the whole session. The words are a value of their own, which reaches
only its conversation. Otherwise one end user could have `the` replaced in everybody's messages.
"""

from collections.abc import Iterable

from gateway.core.hits import Hit
from gateway.core.values import SESSION, TO_SEARCH, Plaintext, Value, learned_reach
from gateway.finding.ordinary import is_ordinary
from gateway.index.haystack import fold
from gateway.index.spellings import meanings_of
from gateway.policy.model import STATE_CLASS

_MARKS = '"%&+\\\x1b'


def words_behind(values: list[Value]) -> list[Plaintext]:
    if not _may_disguise("".join([value.text(TO_SEARCH) for value in values])):
        return []
    return [Plaintext(v.cls, words) for v in values for words in _words(v) if learned_reach(words)]


def without_mere_words(hits: Iterable[Hit], text: str) -> list[Hit]:
    """The hits of known values, less those where only the words stand."""
    return [hit for hit in hits if not (hit.known and _is_mere_words(hit.known, hit, text))]


def _is_mere_words(value: Value, hit: Hit, text: str) -> bool:
    known, written = value.text(TO_SEARCH).strip(), text[hit.start : hit.end]
    if written == known or not any(_single(each) == _single(written) for each in _words(value)):
        return False
    # A backslash at the value's edge lies outside the hit.
    return known.lower() not in text[max(hit.start - len(known), 0) : hit.end + len(known)].lower()


def _words(value: Value) -> list[str]:
    text = value.text(TO_SEARCH).strip()
    if value.reach is not SESSION or value.cls == STATE_CLASS or not _may_disguise(text):
        return []
    meanings = (meant.replace("+", " ").strip() for meant in meanings_of(text))
    words = [m for m in meanings if m != text and (learned_reach(m) < SESSION or is_ordinary(m))]
    return words if words and not is_ordinary(text) else []


def _may_disguise(text: str) -> bool:
    return not text.isascii() or any(map(text.__contains__, _MARKS))


def _single(text: str) -> list[str]:
    return fold(text).split()
