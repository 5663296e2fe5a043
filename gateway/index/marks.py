"""What the keys of each class have in them, which tells where they cannot stand."""

from gateway.core.values import Value

GROUPED_DIGITS = 7
"""A number with at least so many is found however it is grouped."""

_MARKS = '",;|<>@'
_NONE = frozenset[str]()


def _is_number(key: str) -> bool:
    return len(key) >= GROUPED_DIGITS and key.isdigit()


def _is_other(key: str) -> bool:
    return "@" not in key and not _is_number(key)


def _has_mark(keys: str, mark: str) -> bool:
    """Before a space, a comma is a phrase's own punctuation."""
    return mark in keys.replace(", ", "").replace("; ", "")


class Marks:
    """The sets are replaced and never changed, since others read them meanwhile."""

    def __init__(self) -> None:
        self.classes: frozenset[str] = frozenset()
        self.of_numbers: frozenset[str] = frozenset()
        self.of_others: frozenset[str] = frozenset()
        """The classes with a key that is no long number and has no `@`."""
        self.by_mark: dict[str, frozenset[str]] = {}
        """Those with a key that has an `@`, or a delimiter of cells or strings."""

    def note(self, keys: list[str], owners: list[Value]) -> None:
        classes = {value.cls for value in owners}
        for cls in classes:
            pairs = zip(keys, owners, strict=True)
            self._note(cls, [key for key, v in pairs if v.cls == cls] if len(classes) > 1 else keys)

    def _note(self, cls: str, keys: list[str]) -> None:
        if cls not in self.classes:
            self.classes |= {cls}
        if cls not in self.of_numbers and any(map(_is_number, filter(str.isdigit, keys))):
            self.of_numbers |= {cls}
        if cls not in self.of_others and any(map(_is_other, keys)):
            self.of_others |= {cls}
        joined = "\0".join(keys)
        for mark in filter(joined.__contains__, _MARKS):
            if cls not in (noted := self.by_mark.get(mark, _NONE)) and _has_mark(joined, mark):
                self.by_mark[mark] = noted | {cls}
