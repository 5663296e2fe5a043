"""What the keys of each class have in them, which tells where they cannot stand."""

from collections.abc import Callable

from gateway.core.values import Value

GROUPED_DIGITS = 7
"""A number with at least so many is found however it is grouped."""

_MARKS = '",;|<>@'


def _is_number(key: str) -> bool:
    return len(key) >= GROUPED_DIGITS and key.isdigit()


def _is_other(key: str) -> bool:
    return "@" not in key and not _is_number(key)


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
        classes = frozenset([value.cls for value in owners])

        def having(test: Callable[[str], bool]) -> frozenset[str]:
            if len(classes) == 1:
                return classes if any(map(test, keys)) else frozenset()
            return frozenset(v.cls for key, v in zip(keys, owners, strict=True) if test(key))

        self.classes |= classes
        if not classes <= self.of_numbers and any(map(str.isdigit, keys)):
            self.of_numbers |= having(_is_number)
        if not classes <= self.of_others:
            self.of_others |= having(_is_other)
        # Before a space, a comma is a phrase's own punctuation.
        joined = "\0".join(keys).replace(", ", "").replace("; ", "")
        for mark in filter(joined.__contains__, _MARKS):
            if not classes <= (noted := self.by_mark.get(mark, frozenset())):
                self.by_mark[mark] = noted | having(lambda key: mark in key)  # noqa: B023
