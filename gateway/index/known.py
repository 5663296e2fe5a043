"""An index of known values. Adding one and searching a text cost the same at any size.

A value is filed under one anchor (its rarest word, say) as an offset and a length. Wherever the
anchor occurs in a text, those give the few stretches worth looking up.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from threading import Lock
from typing import Any

from gateway.core.values import UNSPACED, Value
from gateway.index import haystack
from gateway.index.directory import Directory
from gateway.index.fingerprint import ELLIPSIS, LONGEST_HEAD, SHORTEST_HEAD, Needle
from gateway.index.haystack import Haystack
from gateway.index.spellings import DOTTED, keys_of

Match = tuple[int, int, tuple[Value, ...]]
Places = tuple[tuple[int, int], ...]
"""How far before its anchor a value starts, and how long it is."""

_STARTS = re.compile(rf"[^\W_{UNSPACED}]+|\S")
_SPACES = re.compile("  +")
_SPACING = 200
"""The extra white space, as of wrapped and indented lines, that a stream waits through."""
_MOST_ANCHORS_IN_SIGN = 64
_HEAD, _TAIL = 48, 8
_BY_HEAD = 0
"""In place of a length: `_lengths_by_head` has it."""
_REMEMBERED_NEEDLES = 512
_RESPELLED = haystack.ANY_NUMBER | haystack.DOTS
_SHORT = 400


openings_of = re.compile(f"({_STARTS.pattern})(?=(.?))", re.DOTALL).findall
"""Each place where a value could start in a folded text: a word, and the character after it."""


class KnownValues:
    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._by_key: Directory[Value | tuple[Value, ...]] = Directory()
        """Most keys have one value, and a million tuples of one add up."""
        self._words: dict[bytes, Places] = {}
        self._domains: dict[str, Places] = {}
        self._pairs: dict[int, Places] = {}
        self._symbols: dict[str, Places] = {}
        self._numbers: dict[bytes, None] = {}
        """Not a set, so that it is searched for as `_words` is."""
        self._number_lengths: tuple[int, ...] = ()
        self._longest = 0
        self._initials: set[str] = set()
        """The first one and the first two characters of every key."""
        self._lengths_by_head: dict[str, tuple[int, ...]] = {}
        self._tails: set[str] = set()
        self._needles: tuple[int, list[Needle]] = (0, [])
        self._lock = Lock()
        self.version = 0
        """Grows with every addition."""
        for value in values:
            self.add(value)

    def add(self, value: Value) -> None:
        """File a value, or note that one which is filed already now reaches further."""
        with self._lock:
            for key in keys_of(value.text):
                is_number = key.isdigit() and key.isascii()
                words = haystack.words_of(key)
                twins = self._by_key.get(key)
                if twins is None:
                    self._by_key.put(key, value)
                    self._file(key, words, is_number)
                elif value not in _all(twins):
                    self._by_key.put(key, (*_all(twins), value))
                first, needles = self._needles
                needles.append((key, None if is_number else words))
                if len(needles) >= 2 * _REMEMBERED_NEEDLES:
                    self._needles = first + _REMEMBERED_NEEDLES, needles[_REMEMBERED_NEEDLES:]
                self.version += 1

    def same_as(self, text: str) -> tuple[Value, ...]:
        """The values of which the whole text is a spelling."""
        return self.filed_under(keys_of(text))

    def filed_under(self, keys: list[str]) -> tuple[Value, ...]:
        for key in keys:
            if values := self._by_key.get(key):
                return values if isinstance(values, tuple) else (values,)
        return ()

    def needles_since(self, version: int) -> list[Needle] | None:
        """What tells whether values added since can be in a text. None if there are too many."""
        first, needles = self._needles
        return needles[version - first :] if version >= first else None

    def sign(self) -> bytes:
        """An RE2 pattern. Where it doesn't match, only a number or a shortened value can stand."""
        anchors = [*self._words, *(domain.encode() for domain in self._domains)]
        if self._pairs or self._symbols or len(anchors) > _MOST_ANCHORS_IN_SIGN:
            return b""
        # These two letters fold to ASCII ones.
        return b"(?i:" + b"|".join([*(a[:16] for a in anchors), "İ|\u212a".encode()]) + b")"

    def may_be_in(self, text: str, signs: int) -> bool:
        """A quick no for most keys, short values and replies."""
        if signs & _RESPELLED or self._symbols or "@" in text or not text.isascii():
            return bool(self.version)
        words = self._words.keys()
        return bool(words) and (len(text) > _SHORT or not words.isdisjoint(haystack.words_of(text)))

    def find(self, hay: Haystack) -> list[Match]:
        found = self.find_respelled(hay) if hay.signs & _RESPELLED else []
        if self._words and (anchors := hay.words(self._words.keys())):
            self._confirm(hay, anchors, self._words, found)
        if self._domains and "@" in hay.folded:
            self._confirm(hay, hay.domains(self._domains), self._domains, found)
        if self._pairs and not hay.folded.isascii():
            self._confirm(hay, hay.pairs(self._pairs), self._pairs, found)
        if self._symbols:
            self._confirm(hay, hay.symbols(self._symbols), self._symbols, found)
        return found

    def find_respelled(self, hay: Haystack) -> list[Match]:
        """Numbers and shortened values, which need not show their anchor."""
        found: list[Match] = []
        if self._numbers and hay.signs & haystack.ANY_NUMBER:
            found += self._find_numbers(hay)
        if hay.signs & haystack.DOTS:
            found += self._find_shortened(hay)
        return found

    def may_start_in(self, openings: Iterable[tuple[str, str]]) -> bool:
        """False only if no value starts in a text without digits, whether or not it ends there."""
        initials = self._initials
        for word, following in openings:
            begun = word + following
            if (begun[:2] in initials or word in initials) and (
                self._by_key.get(word) or self._by_key.any_starts_with(begun)
            ):
                return True
        return False

    def open_from(self, folded: str, floor: int) -> int:
        """The first offset from `floor` on where a value may start that the text's end cuts."""
        for word in _STARTS.finditer(folded, max(floor, len(folded) - self._longest - _SPACING)):
            begun = folded[word.start() :]
            if "  " in begun and self._by_key.any_starts_with(_SPACES.sub(" ", begun)):
                return word.start()
            if self._by_key.any_starts_with(begun) or self._may_be_shortened(begun):
                return word.start()
        return len(folded)

    def _file(self, key: str, words: list[bytes], is_number: bool) -> None:
        if is_number and len(key) >= 5:
            self._numbers[words[0]] = None
            if len(key) >= 7:  # a shorter one is a word, unless it is written with a comma
                if len(key) not in self._number_lengths:
                    self._number_lengths += (len(key),)
                return
        filed = key
        if len(key) > _HEAD:  # by its head, or long values would give an anchor too many places
            filed, whole_words = key[:_HEAD], haystack.words_of(key[: _HEAD + 1] + "x")[:-1]
            if whole_words or haystack.pairs_of(filed):
                words = whole_words
            lengths = self._lengths_by_head.get(filed, ())
            if len(key) not in lengths:
                self._lengths_by_head[filed] = (*lengths, len(key))
            self._tails.add(key[-_TAIL:])
        table, (offset, anchor) = self._anchor_for(key, filed, words[:32])
        place = _place(offset, len(key) if filed is key else _BY_HEAD)
        places = table.get(anchor, ())
        if place[0] not in places:
            table[anchor] = places + place
        self._initials.update((key[0], key[:2]))
        if len(key) > self._longest:
            self._longest = len(key)

    def _anchor_for(
        self, key: str, head: str, words: list[bytes]
    ) -> tuple[dict[Any, Places], tuple[int, object]]:
        if "@" in head and (domain := haystack.first_domain(key)):
            return self._domains, domain
        if not head.isascii() and (pairs := haystack.pairs_of(head)):
            return self._pairs, min(pairs, key=lambda pair: len(self._pairs.get(pair[1], ())))
        if not words:
            return self._symbols, (0, key[0])
        word = words[0] if len(words) == 1 else min(words, key=self._commonness)
        return self._words, (haystack.spaced(key).index(b" " + word + b" "), word)

    def _commonness(self, word: bytes) -> tuple[int, int, int]:
        return -min(len(word), 5), len(self._words.get(word, ())), -len(word)

    def _confirm(
        self,
        hay: Haystack,
        anchors: Iterable[tuple[int, Any]],
        table: dict[Any, Places],
        found: list[Match],
    ) -> None:
        text, folded, filed = hay.text, hay.folded, self._by_key.get
        covered: dict[int, int] = {}
        for position, anchor in anchors:
            before = len(found)
            for offset, length in table[anchor]:
                start = position - offset
                end = start + length
                if length == _BY_HEAD:
                    ends = self._ends_of_long(folded, start, covered)
                elif filed(folded[start:end]):
                    ends = [end]
                else:
                    continue
                for end in ends:
                    if (
                        0 <= start < end <= len(text)
                        and hay.stands_alone(start, end)
                        and not (text[start].isspace() or text[end - 1].isspace())
                    ):
                        found.append((start, end, self.filed_under([folded[start:end]])))
            if len(found) == before and not hay.needs_single_spacing:
                hay.needs_single_spacing = self._is_spread(folded, position, table[anchor])

    def _is_spread(self, folded: str, position: int, places: Places) -> bool:
        """Whether a value would stand at an anchor if the white space round it were single."""
        left = folded[max(position - _SPACING, 0) : position]
        right = folded[position : position + _SPACING]
        if "  " not in left and "  " not in right:
            return False
        left = _SPACES.sub(" ", left)
        single = left + _SPACES.sub(" ", right)
        return any(
            (self._by_key if length else self._lengths_by_head).get(
                single[len(left) - offset :][: length or _HEAD]
            )
            for offset, length in places
        )

    def _ends_of_long(self, folded: str, start: int, covered: dict[int, int]) -> list[int]:
        ends = []
        for length in self._lengths_by_head.get(folded[start : start + _HEAD], ()):
            end = start + length
            # A value of one repeated word is not compared again at each of its own words.
            is_again = start < covered.get(length, 0) < end
            if (
                not is_again
                and folded[end - _TAIL : end] in self._tails
                and self._by_key.get(folded[start:end])
            ):
                ends.append(end)
                covered[length] = end
        return ends

    def _find_numbers(self, hay: Haystack) -> Iterator[Match]:
        text = hay.text
        for start, end, digits in hay.numbers(self._numbers.keys(), self._number_lengths):
            written = text[start:end]
            if not hay.stands_alone(start, end) or ("." in written and DOTTED.fullmatch(written)):
                continue
            if text.endswith("(", 0, start) and written.count(")") > written.count("("):
                start -= 1
            yield start - text.endswith("+", 0, start), end, self.filed_under([digits.decode()])

    def _find_shortened(self, hay: Haystack) -> Iterator[Match]:
        """The two ends of a value whose middle is left out, as validation errors print it."""
        folded = hay.folded
        floor = 0
        for dots in ELLIPSIS.finditer(folded):
            reach = min(LONGEST_HEAD, self._longest)
            first, last = max(floor, dots.start() - reach), dots.start() - SHORTEST_HEAD
            for word in _STARTS.finditer(folded, first, max(last + 1, 0)):
                head = folded[word.start() : dots.start()]
                if head[:2] not in self._initials:
                    continue
                is_start = self._by_key.any_starts_with(head)
                if not is_start or not hay.stands_alone(word.start(), dots.end()):
                    continue
                after = folded[dots.end() : dots.end() + LONGEST_HEAD]
                keys = self._by_key.starting_with(head)
                tail, key = max((_overlap(key[len(head) :], after), key) for key in keys)
                if len(key) > len(head) and len(head) + tail >= (8 if tail >= 3 else 12):
                    yield word.start(), dots.end() + tail, self.filed_under([key])
                    break
            floor = dots.end()

    def _may_be_shortened(self, begun: str) -> bool:
        dots = ELLIPSIS.search(begun, SHORTEST_HEAD)
        if dots is None:
            return False
        keys = self._by_key.starting_with(begun[: dots.start()])
        return any(begun[dots.end() :] in key for key in keys)


def _all(filed: Value | tuple[Value, ...]) -> tuple[Value, ...]:
    return filed if isinstance(filed, tuple) else (filed,)


@lru_cache(maxsize=4096)
def _place(offset: int, length: int) -> Places:
    """Shared, because most anchors have just one place and a million of them add up."""
    return ((offset, length),)


def _overlap(key: str, after: str) -> int:
    """The length of the longest end of `key` with which `after` starts."""
    longest = min(len(key), len(after))
    return next((size for size in range(longest, 0, -1) if key.endswith(after[:size])), 0)
