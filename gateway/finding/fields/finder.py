from collections.abc import Mapping
import re
from gateway.finding.fields.keys import Keys
from gateway.finding.fields.literals import read_value
from gateway.finding.fields.model import FieldValue, Path

_AFTER = re.compile(r"""(["'])\s*:\s*""")


class FieldFinder:
    def __init__(self, class_by_field: Mapping[str, str]) -> None:
        self._keys = Keys(class_by_field)
        self.class_of = self._keys.class_of

    def find(self, text: str, parents: Path = ()) -> list[FieldValue]:
        found: list[FieldValue] = []
        done = 0
        for start, end in self._keys.occurrences(text):
            after = _AFTER.match(text, end)
            cls = self.class_of((*parents, text[start:end]))
            if after and cls and start > done and text[start - 1] == after[1]:
                leaves, done = read_value(text, after.end(), after[1])
                found += [value._replace(cls=cls) for _, value in leaves]
        return found
