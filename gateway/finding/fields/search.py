"""Finds where declared names occur, and hands each place to the reader of its notation."""

import re
from itertools import chain, islice
from urllib.parse import unquote

from msgspec.structs import replace
from propcache.api import cached_property

from gateway.finding.fields.columns import Columns
from gateway.finding.fields.escapes import Layer, unescape
from gateway.finding.fields.grids import (
    IN_HTML_CELL,
    GridReader,
    is_listed_pair,
    read_aligned,
    read_html,
    read_listed,
)
from gateway.finding.fields.indirect import (
    read_dumped,
    read_named,
    read_printed,
    read_serialized,
    read_series,
    shortened_entries,
)
from gateway.finding.fields.keys import Keys
from gateway.finding.fields.labels import LABELLING, read_labelled
from gateway.finding.fields.literals import Brackets, read_value
from gateway.finding.fields.lookalikes import variables
from gateway.finding.fields.markup import Elements, opening_tag
from gateway.finding.fields.model import REMARK, START, FieldValue, Path, Reading, skip
from gateway.finding.fields.outline import Outline, read_section
from gateway.finding.fields.pairs import SEPARATOR, Pair, PairReader
from gateway.finding.fields.simple import simple_value
from gateway.finding.fields.strings import Enclosure, Strings
from gateway.finding.fields.tables import is_minified, read_table, with_plain_headers
from gateway.policy.model import loose_key
from gateway.text.automata import Extent
from gateway.text.offsets import is_apart
from gateway.text.views import uncoloured
from gateway.work import counts
from gateway.work.deadline import checkpoint, in_steps

_KEY_HEAD = re.compile(r"(?:[^\W\u3040-\u9fff]|[$.-])*+")
_KEY_TAIL = re.compile(r"(?:_++|\.\w++|\[\d++\]){0,16}+")
_FORM_PARENT = re.compile(r"(?<!%)\b(\w++)\]?(?:\[|%5B)\Z")
_INDEX = re.compile(r"\[\d+\]|\.\d+(?!\w)")
_PLAIN_KEY = re.compile(rf"[\w$.@\[\]-]*+(?: (?!\()[\w$.@\[\]-]*+)*+(?:{REMARK})?")
_POINTER = re.compile(r"(?:/[\w-]++)++")
_TUPLE = re.compile(r"""["'], ?(?=[-\d"'])""")
_SECTION_START = re.compile(r"[\W\d]{0,20}?\[")
_SECTION_END = re.compile(r"\]\]?[ \t]*+\r?\n")
_CELL_END = re.compile(
    rf"""(?:{REMARK})?[*`:：" \xa0]{{0,5}}+ *+(?:[,;，；|│┃┆\t\r\n]|\Z)|"?\) FROM stdin|\}}:"""
)
_TWO_LONE_WORDS = re.compile(r"\w++[\r\n]++(\w++)\r?\n")
_LIST_ITEM_END = re.compile(
    r"""["'](?:,\s*+["']|\s*+[\])}]++(?:[,\r\n]|\Z))"""
    r"""|["`]?(?:, ?[\w"`]|\)\s++(?i:values))"""
)
_ALIGNED_END = re.compile(r"[ \r\n]|\Z")
_FIRST_BRACKET = re.compile(r"\s*+(?=[\[{])")
_MAX_KEY = 200
_MAX_INNER_KEYS = 8


def find(keys: Keys, text: str, parents: Path, layers: int) -> list[FieldValue]:
    if view := uncoloured(text):
        found = find(keys, view.text, parents, layers)
        spans = ((value, *view.raw_span(value.start, value.end)) for value in found)
        return [replace(value, start=start, end=end) for value, start, end in spans]
    found = _find_by_name(keys, text, parents, layers)
    shortened = [
        FieldValue(start, end, cls, text[start:end], False, "")
        for ending, start, end in (shortened_entries(text) if "input_value=" in text else ())
        if (cls := keys.class_ending_in(ending))
    ]
    return _without_overlaps(text, found + shortened) if shortened else found


def _find_by_name(keys: Keys, text: str, parents: Path, layers: int) -> list[FieldValue]:
    more, given = keys.occurrences(text), text
    any_key_matches = keys.ends_in_wildcard and keys.class_of((*parents, ""))
    if not ((first := list(islice(more, 1))) or any_key_matches):
        return []
    if first and "\r" in text and "\n" not in text:
        text = text.replace("\r", "\n")
    if first and "┌" in text:
        text = with_plain_headers(text)
    columns, more, names = Columns(keys, text, parents), chain(first, more), []
    may_have_columns = text == given and not keys.has_marks
    for some in in_steps(columns.read(more) if may_have_columns else more):
        names += some
        counts.check("found_values", len(names) // 2)  # a name may well have no value
    search = _Search(keys, text, parents, layers)
    if any_key_matches and (bracket := _FIRST_BRACKET.match(text)):
        search.keep(parents, (), read_value(text, bracket.end(), '"'))
    return search.run(sorted(names), columns)


class _Search:
    """One pass over one text. Every reader only moves forward, which keeps the pass linear."""

    def __init__(self, keys: Keys, text: str, parents: Path, layers: int) -> None:
        self._keys = keys
        self._text = text
        self._parents = parents
        self._layers = layers
        self._found: list[FieldValue] = []
        self._in_strings: dict[tuple[str, Path], list[FieldValue]] = {}
        self._classes: dict[tuple[Path, Path], dict[Path, str | None]] = {}
        self._in_order = True
        self._done = self._tables_done = self._grids_done = self._line_start = self._line_known = 0
        # A simple value may lie within a string, so it says nothing about where strings open.
        self._outside_strings = 0

    @cached_property
    def _strings(self) -> Strings:
        return Strings(self._text)

    @cached_property
    def _elements(self) -> Elements:
        return Elements(self._text)

    @cached_property
    def _nestings(self) -> tuple[Outline, Elements, Brackets]:
        return Outline(self._text), self._elements, Brackets(self._text)

    @cached_property
    def _variables(self) -> set[str]:
        return variables(self._text)

    def _is_variable(self, word: str) -> bool:
        return loose_key(word) in self._keys.names or word in self._variables

    def run(self, names: list[Extent], columns: Columns) -> list[FieldValue]:
        text, class_by_name = self._text, self._keys.class_without_parents
        value = None
        for start, end in names:
            checkpoint()
            if passed := columns.take(self._done, start):
                self._found += passed
                value, self._done = passed[-1], passed[-1].end
            # Where `name` is declared too, `"name": "zip"` still names the value beside it.
            if start < self._done and not (value and value.start == start and value.end == end):
                continue
            if text.startswith("</", start - 2) and text.startswith(">", end):
                continue  # a closing tag
            cls = class_by_name(text[start:end])
            if cls and (value := simple_value(text, start, end, cls)):
                self._found.append(value)
                self._done = value.end
            else:
                done = self._done
                self._read(start, end)
                if self._done > done:
                    self._outside_strings = self._done
        self._found += columns.take(self._done, len(text))
        return self._found if self._in_order else _without_overlaps(text, self._found)

    def _read(self, start: int, end: int) -> None:
        text = self._text
        newline = text.rfind("\n", self._line_known, start)
        self._line_start, self._line_known = max(self._line_start, newline + 1), start
        string = self._strings.around(start, end, max(self._line_start, self._outside_strings))
        if string is None:
            self._read_bare_key(start, end)
        elif self._is_key(string):
            self._read_quoted_key(string)
        else:
            self._read_inside(string, start)

    def _is_key(self, string: Enclosure) -> bool:
        start, end, _ = string
        if end - start > _MAX_KEY:
            return False
        key = unescape(self._text[start:end])
        is_plain = _PLAIN_KEY.fullmatch(key) and not LABELLING.search(key)
        return bool(is_plain or _POINTER.fullmatch(key) or loose_key(key) in self._keys.names)

    def _read_inside(self, string: Enclosure, position: int) -> None:
        if self._layers:
            layer = Layer(self._text, *string)
            inner = layer.text, self._ancestors(position)
            if inner not in self._in_strings:
                self._in_strings[inner] = find(self._keys, *inner, self._layers - 1)
            self._found += map(layer.lift, self._in_strings[inner])
            self._in_order = False
        self._done = string.end + self._text.startswith(("'", '"'), string.end)

    def _read_quoted_key(self, string: Enclosure) -> None:
        text = self._text
        start, end, _ = string
        key, quote = unescape(text[start:end]), text[start - 1]
        self._done = end + 1
        if self._keys.class_without_parents(key) and (dumped := read_dumped(text, end)):
            self.keep(self._parents, (key,), dumped)
        elif separator := SEPARATOR.match(text, end):
            self._read_pair(Pair(text, self._line_start, start - 1, key, quote, separator))
        elif named := read_named(text, start, end):
            key = key.lstrip("/").replace("/", ".") if key.startswith("/") else key
            self.keep(self._ancestors(start, key), (key,), named)
        elif complaint := read_serialized(text, start):
            self.keep(self._parents, *complaint)
        elif item := self._item(start, end, key):
            self.keep(self._ancestors(start), (key,), item)
        elif self._is_column(key):
            self._read_heading(start, end)

    def _item(self, start: int, end: int, key: str) -> Reading | None:
        """The value in a list of pairs, such as `[("zip", 1)]`. `[["zip", "id"]` is a header."""
        text = self._text
        is_listed = text.endswith(("[(", "), (", "[[", "], [", "],["), 0, start - 1)
        if not (is_listed and (comma := _TUPLE.match(text, end))):
            return None
        reading = read_value(text, comma.end(), text[end])
        if text.startswith(")", reading.end):
            return reading
        is_pair = text.startswith("]", reading.end) and start >= self._grids_done
        value = text[comma.end() : reading.end].strip("\"'")
        return reading if is_pair and is_listed_pair(key, value, text, reading.end + 1) else None

    def _read_bare_key(self, start: int, end: int) -> None:
        text = self._text
        start -= skip(_KEY_HEAD, text[max(0, start - _MAX_KEY) : start][::-1], 0)
        end = skip(_KEY_TAIL, text, end)
        start += 2 * (text.startswith("__", start) and end - start > 2)
        start += 2 * text.startswith("%5B", start - 1)
        key = unquote(text[start:end])
        if text.startswith(("]=", "%5D="), end):
            parent = _FORM_PARENT.search(text, max(0, start - 60), start)
            key = f"{parent[1]}.{key}" if parent else key
        if text[start - 1 : start] in ("<", ":") and (tag := opening_tag(text, start)):
            if self._may_hold_values(ancestors := self._ancestors(tag.start()), tag["name"]):
                self.keep(ancestors, (tag["name"],), self._elements.read(tag))
        elif (
            IN_HTML_CELL.match(text, end) and text[max(0, start - 80) : start].rstrip()[-1:] == ">"
        ):
            self._read_grid(read_html, start)
        elif labelled := read_labelled(text, start, end):
            self.keep(self._ancestors(start, key), (key,), labelled)
        elif separator := SEPARATOR.match(text, end):
            quote = separator["closing"].strip("*_`]") if separator["sign"] == ":" else ""
            quote = quote if quote in ("'", '"') else ""
            is_pair = self._read_pair(Pair(text, self._line_start, start, key, quote, separator))
            if text.startswith("|", self._line_start) or not is_pair:
                self._read_table()
        elif printed := read_printed(text, end) or read_series(text, start, end):
            self.keep(self._parents, (key,), printed)
        elif _SECTION_END.match(text, end) and _SECTION_START.fullmatch(
            text, self._line_start, start
        ):
            if self._may_hold_values(self._parents, key):
                self.keep(self._parents, (key,), read_section(text, start))
        else:
            self._read_heading(start, end)

    def _read_heading(self, start: int, end: int) -> None:
        """A name with no value beside it may head a column."""
        text = self._text
        if _LIST_ITEM_END.match(text, end):
            self._read_grid(read_listed, start)
        if _CELL_END.match(text, end):
            self._read_table()
        if _ALIGNED_END.match(text, end):
            self._read_grid(read_aligned, self._line_start)

    def _read_pair(self, pair: Pair) -> bool:
        key = _INDEX.sub("", pair.key)
        ancestors = self._ancestors(pair.start, key)
        if not self._may_hold_values(ancestors, key):
            return False
        if reading := PairReader(pair, self._is_variable).read():
            self.keep(ancestors, (key,), reading)
        return reading is not None

    def _read_table(self) -> None:
        if self._line_start < self._tables_done:
            return
        may_be_key = self._line_known - self._line_start <= _MAX_KEY  # and the code its value
        if not may_be_key and is_minified(self._text, self._line_start):
            self._tables_done = self._line_start + 1
            return
        if (words := _TWO_LONE_WORDS.match(self._text, self._line_start)) and self._is_column(
            words[1]
        ):
            return  # a column ends at the next heading
        reading = read_table(self._text, self._line_start, self._is_column)
        self._tables_done = max(reading.end, self._line_start + 1)
        # Cells of other columns may hold pairs of their own, so the rows are not skipped.
        self.keep(self._parents, (), Reading(reading.leaves, 0))

    def _read_grid(self, read: GridReader, position: int) -> None:
        if position >= self._grids_done:
            reading = read(self._text, position, self._grids_done, self._is_column)
            self._grids_done = max(reading.end, position + 1)
            self.keep(self._parents, (), Reading(reading.leaves, 0))

    def _is_column(self, label: str) -> bool:
        return len(label) <= _MAX_KEY and self._class(self._parents, (label,)) is not None

    def _ancestors(self, position: int, key: str | None = None) -> Path:
        """The keys above a position. Working them out reads the whole text, so it is avoided."""
        if not self._keys.has_dotted or (key and self._keys.class_without_parents(key)):
            return self._parents
        above = sum((nesting.at(position) for nesting in self._nestings), self._parents)
        return (*self._nestings[-1].outer_type, *above)

    def _may_hold_values(self, ancestors: Path, key: str) -> bool:
        if self._keys.class_of((*ancestors, key)):
            return True
        return self._class(ancestors, (key, "")) is not None or (
            self._keys.ends_in_wildcard
            and self._keys.class_of((*ancestors, key, "", "")) is not None
        )

    def _class(self, ancestors: Path, path: Path) -> str | None:
        """The class of the innermost declared key on a path."""
        if len(path) == 1 and (cls := self._keys.class_of(ancestors + path)):
            return cls
        keys = [part for key in path[:_MAX_INNER_KEYS] for part in _INDEX.sub("", key).split(".")]
        for length in range(min(len(keys), _MAX_INNER_KEYS), 0, -1):
            if cls := self._keys.class_of((*ancestors, *keys[:length])):
                return cls
        return None

    def keep(self, ancestors: Path, key: Path, reading: Reading) -> None:
        classes, count = self._classes.setdefault((ancestors, key), {}), len(self._found)
        for some in in_steps(reading.leaves):
            for path in {path for path, _ in some}.difference(classes):
                classes[path] = self._class(ancestors, key + path)
            self._found += [replace(v, cls=cls) for path, v in some if (cls := classes[path])]
        self._in_order &= len(self._found) == count
        self._done = max(self._done, reading.end)


def _without_overlaps(text: str, found: list[FieldValue]) -> list[FieldValue]:
    """Two readings of one stretch become one value, so that no fragment of either is left."""
    if is_apart(found := sorted(found, key=START)):
        return found
    merged: list[FieldValue] = []
    grown = set()
    for value in sorted(found, key=lambda value: (value.start, -value.end)):
        if not merged or value.start >= merged[-1].end:
            merged.append(value)
        elif value.end > merged[-1].end:
            merged[-1] = replace(merged[-1], end=value.end, literal=False, quote="")
            grown.add(len(merged) - 1)
    for index in grown:
        merged[index] = replace(merged[index], value=text[merged[index].start : merged[index].end])
    return merged
