"""The fields and tools in sample records and requests. Nothing here decides what is printed."""

import csv
import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from gateway.authoring.arguments import Argument, arguments_of
from gateway.authoring.bodies import as_request, read_leaves
from gateway.authoring.files import json_documents
from gateway.authoring.vocabulary import EVERYDAY_CLASSES, PEOPLE, class_named_by, unusual_words
from gateway.core.shapes import DATA, Shape, Text
from gateway.core.tree import leaves_of, text_of
from gateway.errors import SetupError
from gateway.finding.fields import FieldFinder
from gateway.finding.scanner import Scanner
from gateway.outbound.roles import Schema
from gateway.policy.model import Path, loose_key
from gateway.policy.values import HEADER_WITHIN_LINES, SEPARATORS
from gateway.text.exact_json import Json

_LABEL = re.compile(r"""(?<![\w@.-])([^\W\d][\w-]{1,40})\\?["']?[ ]?[:=>：]""")
_COMMENT_OR_FENCE = re.compile(r"^(?:#|//|```).*", re.MULTILINE)
_MOST_LABELS = 64
_OF_A_PERSON = ("email", "phone", "birth_date", "pay", "health", "ssn", "identity_number")


@dataclass
class Field:
    records: int = 0
    values: set[str] = field(default_factory=set)


class Samples:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.by_name: dict[tuple[str, str], Field] = defaultdict(Field)
        """By class and key."""
        self.by_content: dict[tuple[str, str], Field] = defaultdict(Field)
        self.inner_keys: dict[str, str] = {}
        """The class of each key under an object such as an address, which has a `city`."""
        self.detected: Counter[str] = Counter()
        self.arguments: dict[str, dict[Path, Argument]] = defaultdict(dict)
        """By tool."""
        self.named_people: list[tuple[dict[str, Json], str]] = []
        """Each person's record that has a bare `name`, and that name."""
        self.names_other_things = False

    def add(self, text: str) -> None:
        if not text.strip():
            raise SetupError("is empty. Give a file with a record or a request in it.")
        bare = _COMMENT_OR_FENCE.sub("", text)
        if documents := json_documents(bare):
            for document in documents:
                self._add_document(document.value)
        elif bare.lstrip().startswith(("{", "[{", "[\n", "[\r")):
            raise SetupError("is neither JSON nor JSON Lines. Look for a stray comma or a cut end.")
        elif (rows := _table(text)) and _has_plain_column(rows[0]):
            self._add_data(rows, "")
        else:
            self._add_data(_named_columns(rows), "")
            self._add_text(text, "")

    def _add_document(self, value: Json) -> None:
        found = as_request(value)
        if found is None:
            return self._add_data(value, "")
        shape: Shape = found[0].layout.shape
        for leaf in leaves_of(value, shape):
            if isinstance(leaf.role, Schema) and leaf.role.tool:
                for argument in arguments_of(leaf.role.tool, leaf.value):
                    self.arguments[argument.tool].setdefault(argument.path, argument)
        for leaf in read_leaves(value, shape):
            if isinstance(leaf.role, Text) and leaf.role.fields and not leaf.is_key:
                data = leaf.value
                for key in reversed(leaf.keys if leaf.role.data else ()):
                    data = {key: data}
                self._add_data(data, "")
        return None

    def _add_data(self, value: Json, parent: str) -> None:
        if isinstance(value, str):
            self._add_text(value, parent)
        elif isinstance(value, list):
            for item in value:
                self._add_data(item, parent)
        elif isinstance(value, dict):
            for key, member in value.items():
                cls = class_named_by(key)
                if loose_key(key) == "name" and not isinstance(member, dict):
                    if _is_a_person(value, parent):
                        cls = "person_name"
                        self.named_people.append((value, str(member or "")))
                    else:
                        self.names_other_things = True
                if cls and not isinstance(member, bool):
                    leaves = leaves_of(member, DATA)
                    values = (text_of(leaf.value) for leaf in leaves if not leaf.is_key)
                    _note(self.by_name[cls, key], *values)
                    if cls in EVERYDAY_CLASSES:  # a card's `id` says nothing of a tool's
                        self.inner_keys |= {leaf.value: cls for leaf in leaves if leaf.is_key}
                else:
                    self._add_data(member, key)

    def _add_text(self, text: str, key: str) -> None:
        if documents := json_documents(text):
            return self._add_data([document.value for document in documents], key)
        for hit in self._scanner.merge(self._scanner.read(text).detected):
            self.detected[hit.cls] += 1
            if key and text[hit.start : hit.end] == text.strip():
                _note(self.by_content[hit.cls, key], text)
        labels = [label for label in dict.fromkeys(_LABEL.findall(text)) if class_named_by(label)]
        for found in _finder(tuple(labels[:_MOST_LABELS])).find(text, ()) if labels else ():
            _note(self.by_name[class_named_by(found.cls), found.cls], found.value)
        return None


@lru_cache(maxsize=256)
def _finder(labels: tuple[str, ...]) -> FieldFinder:
    """The guard's own reader says whether a label in a text has a value. Each is its own class."""
    return FieldFinder({label: label for label in labels})


def _note(seen: Field, *values: str) -> None:
    seen.records += 1
    seen.values.update(values)


def _is_a_person(record: dict[str, Json], parent: str) -> bool:
    """A bare `name` is as often a product's."""
    return loose_key(parent) in PEOPLE or any(class_named_by(k) in _OF_A_PERSON for k in record)


def _table(text: str) -> list[dict[str, str]]:
    """The rows under the header, which is the first of the fullest lines: titles come before it."""
    lines = io.StringIO(text, newline=None).readlines()
    try:
        candidates = [
            (sum(map(bool, cells)), -number, separator)
            for number, line in enumerate(lines[:HEADER_WITHIN_LINES])
            for separator in SEPARATORS
            if _is_header(cells := _cells(line[:10_000], separator))
        ]
        width, above, separator = max(candidates, default=(0, 0, ","))
        if not width:
            return []
        header = _cells(lines[-above], separator)
        rows = csv.reader(lines[1 - above :], delimiter=separator, skipinitialspace=True)
        return [
            dict(zip(header, row, strict=False))
            for row in rows
            if "".join(row).strip() and row != header
        ] or [dict.fromkeys(header, "")]
    except csv.Error:
        raise SetupError("has a cell that never ends. Look for an unclosed double quote.") from None


def _has_plain_column(row: dict[str, str]) -> bool:
    return any(key[:1].isalpha() and not unusual_words(key) for key in row)


def _named_columns(rows: list[dict[str, str]]) -> dict[str, list[str]]:
    """What was taken for a header may be a first row, so its cells must not count as recurring."""
    keys = filter(class_named_by, rows[0]) if rows else ()
    return {key: [row.get(key, "") for row in rows] for key in keys}


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_header(cells: list[str]) -> bool:
    named = [cell for cell in cells if cell]
    if any(len(cell) > 60 or re.search(r'[@={}"]|: ', cell) for cell in named):
        return False
    if len(named) == 1:
        return len(named[0].split()) <= 3 and bool(class_named_by(named[0]))
    return 2 * sum(cell[0].isdigit() for cell in named) < len(named)
