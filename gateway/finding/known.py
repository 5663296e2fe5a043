"""An index of known values. Adding one and searching a text cost the same at any size.

A value is filed under one anchor (its rarest word, say) as an offset and a length. Wherever the
anchor occurs in a text, those give the few stretches worth looking up.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from threading import Lock
from typing import Any

from gateway.finding import haystack
from gateway.finding.haystack import Haystack, fold
from gateway.finding.sorted_keys import SortedKeys
from gateway.finding.values import UNSPACED, Value
from gateway.text.views import decoded

Match = tuple[int, int, tuple[Value, ...]]
Places = tuple[tuple[int, int], ...]
"""How far before its anchor a value starts, and how long it is."""

ELLIPSIS = re.compile(r"\.\.\.|…")
_NUMBER = re.compile(r"\+?\(?[0-9](?:[ ()./-]{0,2}[0-9]){4,39}|[0-9]{1,3}(?:,[0-9]{3})+")
_DOTTED = re.compile(r"[0-9]+\.[0-9]+|[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
_COUNTRY_CODE = re.compile(r"\+(?:1|86|[0-9]{1,3}(?=[ (.-]))")
_STARTS = re.compile(rf"[^\W_{UNSPACED}]+|\S")
_LONGEST_HEAD = 80
_REMEMBERED_NEEDLES = 128


class KnownValues:
    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._by_key: dict[str, tuple[Value, ...]] = {}
        self._words: dict[bytes, Any] = {}
        self._domains: dict[str, Places] = {}
        self._pairs: dict[str, Places] = {}
        self._symbols: dict[str, Places] = {}
        self._number_lengths: tuple[int, ...] = ()
        self._sorted = SortedKeys()
        self._needles: tuple[int, list[bytes]] = (0, [])
        self._lock = Lock()
        self.version = 0
        for value in values:
            self.add(value)
        self._sorted.settle()

    def add(self, value: Value) -> None:
        """File a value, or note that one which is filed already now reaches further."""
        with self._lock:
            for key in _keys_of(value.text):
                twins = self._by_key.get(key, ())
                if value not in twins:
                    self._by_key[key] = (*twins, value)
                if not twins:
                    self._file(key)
                self._note(haystack.needle(key))

    def same_as(self, text: str) -> tuple[Value, ...]:
        """The values of which the whole text is a spelling."""
        return next(filter(None, map(self._by_key.get, _keys_of(text))), ())

    def needles_since(self, version: int) -> list[bytes] | None:
        """What tells whether values added since can be in a text. None if there are too many."""
        first, needles = self._needles
        return needles[version - first :] if version >= first else None

    def find(self, hay: Haystack) -> list[Match]:
        found: list[Match] = []
        if self._words:
            self._confirm(hay, hay.words(self._words), self._words, found)
        if self._domains and "@" in hay.folded:
            self._confirm(hay, hay.domains(self._domains), self._domains, found)
        if self._pairs and not hay.folded.isascii():
            self._confirm(hay, hay.pairs(self._pairs), self._pairs, found)
        if self._symbols:
            self._confirm(hay, hay.symbols(self._symbols), self._symbols, found)
        if self._number_lengths:
            found += self._find_numbers(hay)
        if "..." in hay.folded or "…" in hay.folded:
            found += self._find_shortened(hay)
        return found

    def open_from(self, folded: str, floor: int) -> int:
        """The first offset from `floor` on where a value may start that the text's end cuts."""
        for word in _STARTS.finditer(folded, floor):
            begun = folded[word.start() :]
            if self._sorted.any_starts_with(begun) or self._may_be_shortened(begun):
                return word.start()
        return len(folded)

    def _file(self, key: str) -> None:
        if key.isascii() and key.isdigit() and len(key) >= 5:
            if len(key) not in self._number_lengths:
                self._number_lengths += (len(key),)
            if len(key) >= 7:
                return
        table, (offset, anchor) = self._anchor_for(key)
        places = table.get(anchor, ())
        if (offset, len(key)) not in places:
            table[anchor] = places + _place(offset, len(key))
        self._sorted.add(key)

    def _anchor_for(self, key: str) -> tuple[dict[Any, Places], tuple[int, str | bytes]]:
        if "@" in key and (domain := haystack.first_domain(key)):
            return self._domains, domain
        if not key.isascii() and (pair := haystack.first_pair(key)):
            return self._pairs, pair
        words = haystack.words_of(key[:200])
        if len(key) > 200:
            words = words[:-1] or haystack.words_of(key)[:1]
        if not words:
            return self._symbols, (0, key[0])
        word = min(words, key=lambda w: (-min(len(w), 5), len(self._words.get(w, ())), -len(w)))
        return self._words, next(Haystack(key).words({word: None}))

    def _note(self, needle: bytes) -> None:
        first, needles = self._needles
        needles.append(needle)
        if len(needles) >= 2 * _REMEMBERED_NEEDLES:
            self._needles = first + _REMEMBERED_NEEDLES, needles[_REMEMBERED_NEEDLES:]
        self.version += 1

    def _confirm(
        self,
        hay: Haystack,
        anchors: Iterable[tuple[int, Any]],
        table: dict[Any, Places],
        found: list[Match],
    ) -> None:
        text, folded, by_key = hay.text, hay.folded, self._by_key
        for position, anchor in anchors:
            for offset, length in table[anchor]:
                start = position - offset
                end = start + length
                if (
                    0 <= start <= len(text) - length
                    and (values := by_key.get(folded[start:end]))
                    and hay.is_boundary(start)
                    and hay.is_boundary(end)
                    and not (text[start].isspace() or text[end - 1].isspace())
                ):
                    found.append((start, end, values))

    def _find_numbers(self, hay: Haystack) -> Iterator[Match]:
        text = hay.text
        for start, end, digits in hay.numbers(self._number_lengths):
            values = self._by_key.get(digits)
            if not values or not (hay.is_boundary(start) and hay.is_boundary(end)):
                continue
            if _DOTTED.fullmatch(text, start, end):
                continue
            if text.endswith("(", 0, start) and text.count(")", start, end) > text.count(
                "(", start, end
            ):
                start -= 1
            yield start - text.endswith("+", 0, start), end, values

    def _find_shortened(self, hay: Haystack) -> Iterator[Match]:
        """The two ends of a value whose middle is left out, as validation errors print it."""
        folded = hay.folded
        floor = 0
        for dots in ELLIPSIS.finditer(folded):
            for word in _STARTS.finditer(
                folded, max(floor, dots.start() - _LONGEST_HEAD), dots.start() - 3
            ):
                head = folded[word.start() : dots.start()]
                if not self._sorted.any_starts_with(head) or not hay.is_boundary(word.start()):
                    continue
                after = folded[dots.end() : dots.end() + _LONGEST_HEAD]
                keys = self._sorted.starting_with(head, most=32)
                tail, key = max((_overlap(key[len(head) :], after), key) for key in keys)
                if len(key) > len(head) and len(head) + tail >= (8 if tail >= 3 else 12):
                    yield word.start(), dots.end() + tail, self._by_key[key]
                    break
            floor = dots.end()

    def _may_be_shortened(self, begun: str) -> bool:
        dots = ELLIPSIS.search(begun, 4)
        if dots is None:
            return False
        keys = self._sorted.starting_with(begun[: dots.start()], most=32)
        return any(begun[dots.end() :] in key for key in keys)


def _keys_of(text: str) -> list[str]:
    """The folded spellings under which a value is filed. A number is filed as its digits."""
    text = text.strip()
    view = decoded(text)
    plain = view.text.strip() if view else text
    if _NUMBER.fullmatch(plain) and not _DOTTED.fullmatch(plain):
        keys = [_digits(plain)]
        if (code := _COUNTRY_CODE.match(plain)) and len(
            national := _digits(plain[code.end() :])
        ) >= 8:
            keys.append(national)
        if len(keys[0]) < 7 and not plain.isdigit():
            keys = [fold(plain)]
        return keys
    if view is None and text.isascii():
        folded = fold(text)
        return [text if folded == text else folded] if text else []
    forms = (text, plain, *(unicodedata.normalize(form, plain) for form in ("NFC", "NFD")))
    return [key for key in dict.fromkeys(map(fold, forms)) if key]


def _digits(number: str) -> str:
    return haystack.skeleton(number).decode()


@lru_cache(maxsize=4096)
def _place(offset: int, length: int) -> Places:
    """Shared, because most anchors have just one place and a million of them add up."""
    return ((offset, length),)


def _overlap(key: str, after: str) -> int:
    """The length of the longest end of `key` with which `after` starts."""
    longest = min(len(key), len(after))
    return next((size for size in range(longest, 0, -1) if key.endswith(after[:size])), 0)
