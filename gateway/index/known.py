"""An index of known values. Adding one and searching a text cost the same at any size.

A value is filed under a key (see `spellings`). A key of one word is looked up as that word. Any
other is filed under one anchor: a long word of it, say. Wherever the anchor occurs in a text, its
offsets say where a key may start, and the opening characters there say how long it may be. Neither
list can pass `HEAD` entries, whatever is filed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, count, islice, product
from string import ascii_lowercase, digits
from threading import Lock
from typing import Any

from gateway.core.values import TO_SEARCH, Value
from gateway.index import haystack
from gateway.index.directory import Directory
from gateway.index.haystack import WORD_OR_SYMBOL, Haystack, digits_of
from gateway.index.long_keys import HEAD, LongKeys
from gateway.index.marks import GROUPED_DIGITS, Marks
from gateway.index.newcomers import Newcomers
from gateway.index.numbers import numbers_in
from gateway.index.shortened import OPENING, may_be_shortened, shortened_in
from gateway.index.spellings import DOTTED, keys_of_all
from gateway.index.twins import Twins
from gateway.work import counts
from gateway.work.deadline import checkpoint

Filed = Value | Twins
Match = tuple[int, int, tuple[Value, ...]]
Sizes = tuple[int, ...]
Anchors = dict[Any, Sizes]
"""For each anchor, how far before it a key may start."""
Found = dict[tuple[int, int], str]
"""The key that stands at each span."""

_SPACES = re.compile("  +")
_LONG_WORD = re.compile("[a-z0-9]{6,}")
_SPACING = 200
"""The extra white space, as of wrapped and indented lines, that a stream waits through."""
_MOST_ANCHORS_IN_PREFILTER = 64
_LONG = 0
"""In place of a length: `_long_keys` has the key."""
_REMEMBERED_KEYS = 4096
_REMEMBERED_VERSIONS = 8
_RESPELLED = haystack.ANY_NUMBER | haystack.DOTS
_SHORT = 400
_ANCHORS_AT_A_TIME = 256
_IN_WORD = frozenset(map("".join, product(ascii_lowercase + digits, repeat=2)))


openings_of = re.compile(f"({WORD_OR_SYMBOL.pattern})(?=(.?))", re.DOTALL).findall
"""Each place where a value could start in a folded text: a word, and the character after it."""


class KnownValues:
    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._by_key: Directory[Filed] = Directory()
        self._words: Anchors = {}
        self._domains: Anchors = {}
        self._pairs: Anchors = {}
        self._symbols: Anchors = {}
        self._has_phrases = False
        self._lengths: dict[str, Sizes] = {}
        """Of the keys that are more than one word, by their opening."""
        self._tiny_lengths: Sizes = ()
        """Of those that are shorter than an opening."""
        self._long_keys: dict[str, LongKeys] = {}
        self._numbers: dict[bytes, None] = {}
        """Not a set, so that it is searched for as `_words` is."""
        self._number_lengths: tuple[int, ...] = ()
        self._longest = 0
        self._openings: set[str] = set()
        """The first one, two and three characters of every key."""
        self._recent: list[str] = []
        """The last keys that were added."""
        self._since: dict[int, Newcomers | int] = {}
        """By version, until the next addition: its newcomers, or what they were worth so far."""
        self._lock = Lock()
        self.marks = Marks()
        self.version = 0
        """Grows with every addition."""
        self.add(*values)

    def add(self, *values: Value) -> None:
        """File values, or note that those which are filed already now reach further."""
        keys, numbers = keys_of_all([value.text(TO_SEARCH) for value in values])
        owners = [values[number] for number in numbers]
        with self._lock:
            self._since = {}
            self.marks.note(keys, owners)
            filed = self._by_key.add_all(keys, owners)
            self._file(keys if filed == owners else self._new_among(keys, owners, filed))
            self._recent += keys
            if len(self._recent) >= 2 * _REMEMBERED_KEYS:
                del self._recent[:-_REMEMBERED_KEYS]
            self.version += len(keys)

    def same_as(self, text: str) -> tuple[Value, ...]:
        """The values of which the whole text is a spelling."""
        return self.filed_under(*keys_of_all([text])).get(0, ())

    def filed_under(self, keys: list[str], numbers: Sequence[int]) -> dict[int, tuple[Value, ...]]:
        """The same for what `keys_of_all` gives: by number, for each text that has any."""
        found: dict[int, tuple[Value, ...]] = {}
        for at in compress(count(), map(self._by_key.get, keys)):
            found.setdefault(numbers[at], self._values_under(keys[at]))
        return found

    def _values_under(self, key: str) -> tuple[Value, ...]:
        filed = self._by_key.get(key)
        return filed.values() if isinstance(filed, Twins) else (filed,) if filed else ()

    def newcomers(self, version: int, worth: int) -> Newcomers | None:
        """None if there are too many. The turns of a conversation all ask for the same.

        They are arranged once the callers together have found that `worth` it, counted in keys.
        """
        if not isinstance(new := self._since.get(version, 0), int):
            return new
        with self._lock:
            added, new = self.version - version, new + worth
            if added <= min(new, len(self._recent)):
                new = Newcomers(self._recent[len(self._recent) - added :])
            if len(self._since) >= _REMEMBERED_VERSIONS:
                self._since = {}
            self._since[version] = new
        return None if isinstance(new, int) else new

    def prefilter(self) -> bytes:
        """An RE2 pattern. Where it doesn't match, only a number or a shortened value can stand."""
        anchors = [*self._words, *(domain.encode() for domain in self._domains)]
        if self._pairs or self._symbols or len(anchors) > _MOST_ANCHORS_IN_PREFILTER:
            return b""
        # These two letters fold to ASCII ones.
        return b"(?i:" + b"|".join([*(a[:16] for a in anchors), "İ|\u212a".encode()]) + b")"

    def may_be_in(self, text: str, prefilter_bits: int) -> bool:
        """A quick no for most keys, short values and replies."""
        if prefilter_bits & _RESPELLED or self._symbols or "@" in text or not text.isascii():
            return bool(self.version)
        words = self._words.keys()
        return bool(words) and (len(text) > _SHORT or not words.isdisjoint(haystack.words_of(text)))

    def may_be_within(self, text: str, classes: frozenset[str]) -> bool:
        """A quick no for whether a value of these classes lies in a text."""
        marks = self.marks
        if "..." in text or "…" in text:
            return True
        if "@" in text and not classes.isdisjoint(marks.by_mark.get("@", ())):
            return True
        if not classes.isdisjoint(marks.of_numbers) and len(digits_of(text)) >= GROUPED_DIGITS:
            return True
        if classes.isdisjoint(marks.of_others):
            return False
        if self._symbols or not text.isascii() or "," in text:
            return True
        return not self._words.keys().isdisjoint(haystack.words_of(text))

    def find(self, hay: Haystack) -> list[Match]:
        found = self._respelled(hay)
        if self._words:
            self._confirm(hay, hay.words(self._words.keys()), self._words, found)
        if self._domains and "@" in hay.folded:
            self._confirm(hay, hay.domains(self._domains), self._domains, found)
        if self._pairs and not hay.folded.isascii():
            self._confirm(hay, hay.pairs(self._pairs.keys()), self._pairs, found)
        if self._symbols:
            self._confirm(hay, hay.symbols(self._symbols.keys()), self._symbols, found)
        return self._matches(found)

    def find_respelled(self, hay: Haystack) -> list[Match]:
        """Numbers and shortened values, which need not show their anchor."""
        return self._matches(self._respelled(hay))

    def may_start_in(self, openings: Iterable[tuple[str, str]]) -> bool:
        """False only if no value starts in a text without digits, whether or not it ends there."""
        filed = self._openings
        for word, following in openings:
            begun = word + following
            if (begun[:2] in filed or word in filed) and (
                self._by_key.get(word) or self._by_key.any_starts_with(begun)
            ):
                return True
        return False

    def open_from(self, folded: str, floor: int) -> int:
        """The first offset from `floor` on where a value may start that the text's end cuts."""
        keys, earliest = self._by_key, max(floor, len(folded) - self._longest - _SPACING)
        if not any(mark in folded[earliest:] for mark in ("  ", "...", "…")):
            earliest = max(floor, len(folded) - self._longest)
        for word in WORD_OR_SYMBOL.finditer(folded, earliest) if self.version else ():
            start = word.start()
            if folded[start : start + 2] not in self._openings:
                continue
            checkpoint()
            begun = folded[start:]
            if "  " in begun and keys.any_starts_with(_SPACES.sub(" ", begun)):
                return start
            if keys.any_starts_with(begun) or may_be_shortened(begun, keys):
                return start
        return len(folded)

    def _new_among(self, keys: list[str], owners: list[Value], filed: list[Filed]) -> list[str]:
        """The owners of the others become twins."""
        new = []
        for key, value, first in zip(keys, owners, filed, strict=True):
            if first is value:
                new.append(key)
            elif isinstance(twins := self._by_key.get(key), Twins):
                twins.add(value)
            elif twins:
                self._by_key.put(key, Twins(twins, value))
        return new

    def _file(self, keys: list[str]) -> None:
        """A key's anchor comes last, since others search meanwhile."""
        openings, add_word = self._openings, self._words.setdefault
        for key in keys:
            length, is_word = len(key), key.isalnum() and key.isascii()
            # A shorter number is a word, unless it is written with a comma.
            if is_word and length >= 5 and key.isdigit():
                self._numbers[key.encode()] = None
                if length >= GROUPED_DIGITS:
                    self._number_lengths = _with(self._number_lengths, length)
                    continue
            if length > self._longest:
                self._longest = length
            if (opening := key[:OPENING]) not in openings:
                openings.update((opening[0], opening[:2], opening))
            if is_word:
                add_word(key.encode(), ())
            else:
                self._file_under_anchor(key, opening, length)

    def _file_under_anchor(self, key: str, opening: str, length: int) -> None:
        if length > HEAD:
            self._long_keys.setdefault(key[:HEAD], LongKeys()).add(key)
            length = _LONG
        elif length < OPENING and length not in self._tiny_lengths:
            self._tiny_lengths += (length,)
        if length not in (lengths := self._lengths.get(opening, ())):
            self._lengths[opening] = _with(lengths, length)
        table, offset, anchor = self._anchor_for(key)
        if is_phrase := " " in key:
            self._has_phrases = True
        if offset not in (offsets := table.get(anchor, ())) or is_phrase:
            table[anchor] = _with(offsets, offset, is_phrase)

    def _anchor_for(self, key: str) -> tuple[Anchors, int, object]:
        """It starts within the key's head."""
        if "@" in key and (domain := haystack.DOMAIN.search(key)) and (at := domain.start()) < HEAD:
            return self._domains, at, domain[0]
        if not key.isascii() and (pair := haystack.first_pair(key[:HEAD])):
            return self._pairs, pair[0], pair[1]
        if (long := _LONG_WORD.search(key)) and (at := long.start()) < HEAD:
            return self._words, at, long[0].encode()
        words = haystack.words_of(key)
        if len(key) > HEAD:
            words = words[: len(haystack.words_of(key[:HEAD]))]
        if not words:
            return self._symbols, 0, key[0]
        word = max(words, key=len)
        return self._words, key.index(word.decode()), word

    def _matches(self, found: Found) -> list[Match]:
        return [(start, end, self._values_under(key)) for (start, end), key in found.items()]

    def _confirm(
        self, hay: Haystack, places: Iterator[tuple[int, Any]], table: Anchors, found: Found
    ) -> None:
        """Find the keys that stand at these places of their anchors."""
        text, folded = hay.text, hay.folded
        last_ends: dict[str, int] = {}
        if hay.for_phrases:
            places = (place for place in places if isinstance(table[place[1]], _OfPhrases))
        while some := list(islice(places, _ANCHORS_AT_A_TIME)):
            checkpoint()
            counts.check("found_values", len(found))
            starts = {position - offset for position, anchor in some for offset in table[anchor]}
            words = [(at, word.decode()) for at, word in some] if table is self._words else []
            phrase_starts, is_key = set(), self._by_key.get
            for start, key in chain(
                (word for word in words if is_key(word[1])),
                self._keys_at(folded, sorted(starts), last_ends),
            ):
                end = start + len(key)
                if hay.stands_alone(start, end) and not (
                    text[start].isspace() or text[end - 1].isspace()
                ):
                    found[start, end], last_ends[key] = key, end
                    if " " in key:
                        phrase_starts.add(start)
            if self._has_phrases and not hay.needs_single_spacing and hay.has_wide_spaces:
                unexplained = [
                    (position, table[anchor])
                    for position, anchor in some
                    if isinstance(table[anchor], _OfPhrases)
                    and phrase_starts.isdisjoint([position - offset for offset in table[anchor]])
                ]
                # With many, searching the whole text again is quicker than looking at each.
                hay.needs_single_spacing = len(unexplained) > _ANCHORS_AT_A_TIME // 2 or any(
                    self._is_spread(folded, *place) for place in unexplained
                )

    def _keys_at(
        self, folded: str, starts: Iterable[int], last_ends: dict[str, int]
    ) -> Iterator[tuple[int, str]]:
        """But not a key where it overlaps itself, as one made of a repeated word would."""
        filed, lengths_of, tiny = self._by_key.get, self._lengths.get, self._tiny_lengths
        for start in starts:
            # Most tries would start or end inside a word, which is far quicker to see.
            if start < 0 or (start and folded[start - 1 : start + 1] in _IN_WORD):
                continue
            for length in lengths_of(folded[start : start + OPENING], ()) + tiny:
                if length != _LONG:
                    if folded[(end := start + length) - 1 : end + 1] in _IN_WORD:
                        continue
                    if filed(key := folded[start:end]) and start >= last_ends.get(key, 0):
                        yield start, key
                elif long_keys := self._long_keys.get(folded[start : start + HEAD]):
                    checkpoint()
                    for key in long_keys.at(folded, start):
                        if start >= last_ends.get(key, 0):
                            yield start, key

    def _is_spread(self, folded: str, position: int, offsets: Sizes) -> bool:
        """Whether a key may stand at an anchor if the white space round it were single."""
        left = _SPACES.sub(" ", folded[max(position - _SPACING, 0) : position])
        single = left + _SPACES.sub(" ", folded[position : position + _SPACING])
        starts = [len(left) - offset for offset in offsets]
        if self._long_keys and any(single[at : at + HEAD] in self._long_keys for at in starts):
            return True
        return any(" " in key for _, key in self._keys_at(single, starts, {}))

    def _respelled(self, hay: Haystack) -> Found:
        found: Found = {}
        if self._numbers and hay.prefilter_bits & haystack.ANY_NUMBER:
            self._find_numbers(hay, found)
        if self._openings and hay.prefilter_bits & haystack.DOTS:
            for start, end, key in shortened_in(hay, self._by_key, self._openings, self._longest):
                found[start, end] = key
        return found

    def _find_numbers(self, hay: Haystack, found: Found) -> None:
        text = hay.text
        for start, end, number in numbers_in(hay, self._numbers.keys(), self._number_lengths):
            counts.check("found_values", len(found))
            written = text[start:end]
            if not hay.stands_alone(start, end) or ("." in written and DOTTED.fullmatch(written)):
                continue
            if text.endswith("(", 0, start) and written.count(")") > written.count("("):
                start -= 1
            found[start - text.endswith("+", 0, start), end] = number.decode()


class _OfPhrases(tuple[int, ...]):
    """The offsets of an anchor that some key with a space in it is filed under."""

    __slots__ = ()


@lru_cache(maxsize=4096, typed=True)
def _with(sizes: Sizes, size: int, is_phrase: bool = False) -> Sizes:
    """Shared, because most anchors have the same few and a million of them add up."""
    more = sizes if size in sizes else (*sizes, size)
    return _OfPhrases(more) if is_phrase or isinstance(sizes, _OfPhrases) else more
