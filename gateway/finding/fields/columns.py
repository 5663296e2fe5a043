"""Records repeat their keys, so all the simple values of a key are read at once, as a column."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, repeat
from operator import attrgetter, le
from typing import NamedTuple

from gateway.finding.fields.keys import Keys
from gateway.finding.fields.model import Extent, FieldValue
from gateway.finding.fields.simple import Form, form_at
from gateway.work import counts
from gateway.work.deadline import checkpoint

SAMPLE = 64
"""So many names show which keys a text repeats. With fewer, it is read name by name."""
_MOST_COLUMNS = 16
_LONGEST_LEAD = 60
# No name reaches back across these marks, and no search for an earlier label forward.
_LEAD = re.compile(r"""(?:[{<(\n]|,(?=\W))[ "'\\-]*+\Z""")
_LETTER = re.compile(r"\w")
_START, _END = attrgetter("start"), attrgetter("end")


class _Key(NamedTuple):
    """As it is written, from the mark before it to the start of its value: `, "zip": "`."""

    written: str
    name: Extent
    cls: str
    form: Form


class Columns:
    """The values of the keys that recur in `sample`, which holds a text's first names."""

    def __init__(self, keys: Keys, text: str, sample: list[Extent]) -> None:
        self._keys = keys
        self._name_starts: list[int] = []
        self._values: list[FieldValue] = []
        self._taken = 0
        self.rest = text
        """The text with the names of these values written over."""
        for key, count in Counter(self._keys_in(text, sample)).most_common(_MOST_COLUMNS):
            if count > 1:
                self._read(key)
        self._name_starts.sort()
        self._values.sort(key=_START)
        if not all(map(le, map(_END, self._values), self._name_starts[1:])):  # a pair in a value
            self._name_starts, self._values, self.rest = [], [], text

    def take(self, floor: int, position: int) -> list[FieldValue]:
        """The next values whose names start before `position`, but not before `floor`."""
        first = bisect_left(self._name_starts, floor, self._taken)
        self._taken = bisect_left(self._name_starts, position, self._taken)
        return self._values[first : self._taken]

    def _keys_in(self, text: str, names: list[Extent]) -> Iterator[_Key]:
        for start, end in names:
            cls = self._keys.class_without_parents(text[start:end])
            lead = _LEAD.search(text, max(0, start - _LONGEST_LEAD), start)
            if cls and lead and (found := form_at(text, start, end)):
                first = lead.start()
                yield _Key(text[first : found[1]], (start - first, end - first), cls, found[0])

    def _read(self, key: _Key) -> None:
        checkpoint()
        written, (name_start, _), cls, form = key
        counts.check("found_values", (len(self._values) + self.rest.count(written)) // 2)
        pattern = f"({re.escape(written)}){self._openings(key)}({form.value})(?={form.after})"
        pieces = re.split(pattern, self.rest)  # what comes before a key, the key, its value, …
        ends, values = list(accumulate(map(len, pieces))), pieces[2::3]
        self._name_starts += map(name_start.__add__, ends[:-1:3])
        alike = repeat(bool(form.quote)), repeat(form.quote)
        self._values += map(FieldValue, ends[1::3], ends[2::3], repeat(cls), values, *alike)
        pieces[1::3] = repeat(_LETTER.sub("_", written), len(values))
        if self._keys.looks_at_values:
            pieces[2::3] = map("_".__mul__, map(len, values))
        self.rest = "".join(pieces)

    def _openings(self, key: _Key) -> str:
        """A pattern for how a value has to start, if the key is to count as a name."""

        def counts_before(opening: str) -> bool:
            return list(self._keys.occurrences(key.written + opening)) == [key.name]

        if not self._keys.looks_at_values:
            return "" if counts_before("") else "(?!)"
        seen = set(re.findall(rf"{re.escape(key.written)}([^\s\\])", self.rest))
        others = "".join(sorted(opening for opening in seen if not counts_before(opening)))
        return rf"(?![\s\\{re.escape(others)}])"
