"""Taking one value, in any spelling, out of a session's records."""

from collections.abc import Iterable, Iterator

from gateway.core.values import Reach, Value, learned_reach
from gateway.finding.scanner import Scanner
from gateway.index.known import KnownValues
from gateway.policy.model import DataClass, Policy
from gateway.text.exact_json import Json, Number, dump, parse
from gateway.vault.session import Record

_CLASS = "erased"


class Erasure:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(Policy(classes={_CLASS: DataClass()}))
        self._known = KnownValues([Value(_CLASS, text, Reach.REGISTERED)])
        # Erasing a customer called White must not erase another's address in White Street.
        self._counts_inside = learned_reach(text) is Reach.SESSION
        self.count = 0
        """How many records were left out or changed."""

    def applied_to(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record[0] == "value":
                kept = None if self._is_in(record[4]) else record
            else:
                kept = self._memo_without(record)
            self.count += kept is not record
            if kept:
                yield kept

    def _memo_without(self, record: Record) -> Record | None:
        """Stored state keeps its other leaves. Any other memo that holds the value goes whole."""
        content = record[3]
        if isinstance(content, dict) and isinstance(content.get("json"), str):
            state = parse(content["json"])
            if (rest := self._without(state)) == state:
                return record
            return [*record[:3], content | {"json": dump(rest).decode()}] if rest else None
        return record if self._without(content, numbers=self._counts_inside) == content else None

    def _without(self, value: Json, *, numbers: bool = True) -> Json:
        if isinstance(value, dict):
            return {
                key: self._without(item, numbers=numbers)
                for key, item in value.items()
                if not self._is_in(key)
            }
        if isinstance(value, list):
            return [self._without(item, numbers=numbers) for item in value]
        if isinstance(value, str):
            return None if self._is_in(value) else value
        is_number = numbers and type(value) in (int, Number)
        return None if is_number and self._is_in(dump(value).decode()) else value

    def _is_in(self, text: str) -> bool:
        if self._known.same_as(text):
            return True
        hits = self._scanner.known(self._scanner.read(text), self._known, lambda _: True)
        return any(self._counts_inside or hit.end - hit.start == len(text) for hit in hits)
