"""Records repeat their keys, so all the simple values of a key are read at once, as a column."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain, filterfalse, islice, repeat, starmap
from operator import le
from typing import NamedTuple

from gateway.finding.fields.escapes import unescape
from gateway.finding.fields.keys import Keys
from gateway.finding.fields.lookalikes import may_declare_types
from gateway.finding.fields.model import END, START, FieldValue, Path, skip
from gateway.finding.fields.simple import ANYWHERE, ESCAPED, IN_COLUMNS, NULL, WORD, Form
from gateway.text.automata import Extent
from gateway.work import counts
from gateway.work.deadline import checkpoint

_SAMPLE = 64
"""So many names show which keys a text repeats. With fewer, it is read name by name."""
_MOST_COLUMNS = 40
_SHORTEST_COLUMN = 10
"""Fewer values would not pay for compiling the column's pattern."""
_LONGEST_LEAD = 80
# No name reaches back across these marks, and no search for an earlier label forward.
_LEAD = re.compile(r"""(?:[{<(\n]|,(?=\W))[ "'\\-]*+(?P<head>\w*+)\Z""", re.ASCII)
_OPENS_LINE = re.compile(r"\n[ -]*+\w").match
_TAIL = re.compile(r"\w{0,40}+", re.ASCII)
_LETTER = re.compile(r"\w")


class _Key(NamedTuple):
    written: str
    """From the mark before it to the start of its value: `, "home_zip": "`."""
    word: str
    name: Extent
    """Where the name that was searched for stands in `written`."""
    cls: str
    form: Form
    is_simple: bool
    """Whether `simple_value` reads the pair too, and not one of the slower readers."""


class Columns:
    """The simple values of the keys that recur in a text."""

    def __init__(self, keys: Keys, text: str, parents: Path) -> None:
        self._keys, self._text, self._parents = keys, text, parents
        self._rest = text  # with the keys of these values written over
        self._tried: set[_Key] = set()
        self._name_starts: list[int] = []
        self._values: list[FieldValue] = []
        self._taken = 0

    def read(self, names: Iterator[Extent]) -> Iterator[Extent]:
        """From all the names in the text, to those that are in no column."""
        while len(sample := list(islice(names, _SAMPLE))) == _SAMPLE:
            repeated = Counter(filter(None, starmap(self._key_at, sample))).most_common()
            new = [key for key, count in repeated if count > 1 and key not in self._tried]
            if not (new := new[: _MOST_COLUMNS - len(self._tried)]):
                break
            self._tried.update(new)
            if not sum(map(self._read_column, new)):
                break
            names = self._keys.occurrences(self._rest)
        self._name_starts.sort()
        self._values.sort(key=START)
        if all(map(le, map(END, self._values), self._name_starts[1:])):
            return chain(sample, names)
        self._name_starts, self._values = [], []  # a value holds a pair of its own
        return self._keys.occurrences(self._text)

    def take(self, floor: int, position: int) -> list[FieldValue]:
        """The next values whose names start before `position`, but not before `floor`."""
        if self._taken == len(self._values):
            return []
        first = bisect_left(self._name_starts, floor, self._taken)
        self._taken = bisect_left(self._name_starts, position, self._taken)
        return [value for value in self._values[first : self._taken] if value.cls]

    def _key_at(self, start: int, end: int) -> _Key | None:
        text, keys = self._text, self._keys
        if not (lead := _LEAD.search(text, max(0, start - _LONGEST_LEAD), start)):
            return None
        first, extent = lead.start(), (lead.start("head"), skip(_TAIL, text, end))
        word = text[slice(*extent)]
        cls = keys.class_without_parents(word)
        simple = ANYWHERE.at(text, *extent)
        if not (cls and (found := simple or IN_COLUMNS.at(text, *extent))):
            return None
        form, value_start, _ = found
        if not (is_simple := bool(simple) and extent == (start, end)):
            # A slower reader would go by the parents too, and by where the key stands in its line.
            if keys.class_of((*self._parents, word)) != cls or word.startswith("_"):
                return None
            if "\n" in form.before and not _OPENS_LINE(text, first):
                return None
        name = start - first, end - first
        return _Key(text[first:value_start], word, name, cls, form, is_simple)

    def _read_column(self, key: _Key) -> int:
        """Gives the number of its values."""
        checkpoint()
        written, word, (name_start, _), cls, form, is_simple = key
        count = self._rest.count(written)
        if count < _SHORTEST_COLUMN or (form is WORD and may_declare_types(self._text)):
            return 0
        counts.check("found_values", (len(self._values) + count) // 2)
        closing = f"</{word}>" if form.after == "</" else ""
        value = f"{self._openings(key)}({form.value})(?={re.escape(closing) or form.after})"
        pieces = re.split(f"({re.escape(written)}){value}", self._rest)
        # Each value is the third piece of three, after its key and after what precedes that.
        ends, values = list(accumulate(map(len, pieces))), pieces[2::3]
        self._name_starts += map(name_start.__add__, ends[:-1:3])
        meant = map(unescape, values) if form is ESCAPED else values
        classes = repeat("" if form is NULL else cls)  # a null is kept only to check for overlaps
        alike = repeat(bool(form.quote)), repeat(form.quote)
        self._values += map(FieldValue, ends[1::3], ends[2::3], classes, meant, *alike)
        pieces[1::3] = repeat(_LETTER.sub("_", written), len(values))
        if self._keys.looks_at_values or not is_simple:  # otherwise the value may be a name too
            pieces[2::3] = map("_".__mul__, map(len, values))
        if closing:
            pieces[3::3] = ["_" * len(closing) + rest[len(closing) :] for rest in pieces[3::3]]
        self._rest = "".join(pieces)
        return len(values)

    def _openings(self, key: _Key) -> str:
        """A pattern for how a value has to start to be in the column."""

        def counts_before(opening: str) -> bool:
            return list(self._keys.occurrences(key.written + opening)) == [key.name]

        others = "${%<`"  # which may open a template
        if self._keys.looks_at_values:
            seen = set(re.findall(rf"{re.escape(key.written)}(.)", self._rest))
            others += "".join(sorted(filterfalse(counts_before, seen)))
        elif not counts_before(""):
            return "(?!)"
        return rf"(?![{re.escape(others)}]|(?i:{re.escape(key.word)})\b)"
