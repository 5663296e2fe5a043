"""The way in to the readers of fields, which are loaded when a text first needs them."""

from collections.abc import Callable, Mapping

from gateway.finding.fields.keys import Keys
from gateway.finding.fields.model import MAX_LAYERS, FieldValue, Path
from gateway.work.once import loaded_once


class FieldFinder:
    """Finds the values of declared fields. One finder serves any number of threads."""

    def __init__(self, fields: Mapping[str, str] | Keys, followed_by: str = "") -> None:
        """With `followed_by`, a name counts only where that pattern matches right after it."""
        self._keys = fields if isinstance(fields, Keys) else Keys(fields, followed_by)
        self.class_of = self._keys.class_of
        self.prefilter = self._keys.prefilter
        """An RE2 pattern that matches every text in which `find` can find something."""

    def find(self, text: str, parents: Path = ()) -> list[FieldValue]:
        """The declared values in a text that sits under `parents`, in order and not overlapping."""
        return _search()(self._keys, text, parents, MAX_LAYERS)


@loaded_once
def _search() -> Callable[[Keys, str, Path, int], list[FieldValue]]:
    from gateway.finding.fields.search import find  # it compiles hundreds of patterns

    return find
