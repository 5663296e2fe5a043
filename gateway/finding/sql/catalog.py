"""Which protected field a column is: one that the policy declares, or a built-in one."""

import re
from collections.abc import Callable, Container, Sequence
from functools import cache

from gateway.finding import lexicon
from gateway.finding.fields import FieldFinder
from gateway.finding.people import tables
from gateway.finding.people.keyed import judged, kind_of
from gateway.finding.sql.columns import NONE, WORD, Field, Fields
from gateway.policy.model import loose_key
from gateway.work.deadline import checkpoint

_CLASS_BY_ENDING = {
    "email": r"e?mail(?:addr(?:ess)?)?",
    "phone": r"(?:phone|mobile|fax)(?:number|no)?",
    "ssn": r"ssn|socialsecurity(?:number|no)?",
    "card": r"(?:credit|debit)card|(?:card|cc)(?:number|num|no)",
    "iban": r"iban",
    "ip_address": r"ipaddr(?:ess)?|^(?:client|remote|last)?ip",
    "credential": r"(?:password|passwd|secret|apikey|privatekey|(?:access|refresh|auth)token)"
    r"(?:hash)?",
}
_ENDING = re.compile("|".join(rf"(?P<{c}>(?:{end})\Z)" for c, end in _CLASS_BY_ENDING.items()))
_FLAG = re.compile(r"(?i:is|has|use|allow|send|num|n)(?:_|[A-Z][a-z])")
_DATE = re.compile(r"\d\d(?:[-/.]|, )\d|\b(?:19|20)\d\d(?:\d{4})?\b")
_DIGITS = re.compile(r"(?:\d\D{0,2}){4}")
_NAME_PART = re.compile(r"[^\W\d_]{2,}")


def _anything(value: str) -> bool:
    return True


def _might_be_name(value: str) -> bool:
    words = _NAME_PART.findall(value[:200])
    return any(not lexicon.is_english(word) or lexicon.is_name(word) for word in words)


def _might_be_place(value: str) -> bool:
    return bool(_NAME_PART.search(value))


def _is_street(value: str) -> bool:
    return judged("address", value) is not None


def _is_name(value: str) -> bool:
    return judged("role", value) is not None


_FORMS: dict[str, Callable[[str], object]] = {
    "person": _might_be_name,
    "address": _might_be_place,
    "birth_date": _DATE.search,
    "email": re.compile("@").search,
    "credential": _anything,
}
_OF_PEOPLE: dict[str, Callable[[str], object]] = {
    "person": _might_be_name,
    "address": _is_street,
    "birth_date": _DATE.search,
}
"""What a table of people is taken to have, where a result does not name its columns."""


class PolicyCatalog:
    def __init__(
        self,
        declared: Sequence[tuple[str, str]],
        finders: Sequence[FieldFinder],
        on: Container[str],
    ) -> None:
        """`declared` has each field with its class, and `on` the built-in classes in force."""
        self._declared = declared
        self._finders = finders
        self._on = on
        self.of_column = cache(self._of_column)
        self.of_table = cache(self._of_table)

    def _of_column(self, table: str, column: str) -> Fields:
        checkpoint()
        for finder in self._finders:
            for parent in _spellings(table):
                if cls := finder.class_of((parent, column)):
                    return frozenset([Field(cls, _anything)])
        field = _built_in(table, column)
        return frozenset([field]) if field and field.cls in self._on else NONE

    def _of_table(self, table: str) -> Fields:
        is_people, names = _holds_people(table), set(map(loose_key, _spellings(table)))
        found = [Field(c, form, False) for c, form in _OF_PEOPLE.items() if c in self._on]
        found = found if is_people else []
        for field, cls in self._declared:
            *parents, last = map(loose_key, field.split("."))
            if parents[-1] in names if parents else is_people or last in names:
                found.append(Field(cls, _anything, False))
        return frozenset(found)


def _spellings(table: str) -> list[str]:
    """The table `customers` has the field `customer.name`."""
    return [table, re.sub(r"(?i)ies\Z", "y", table).removesuffix("s").removesuffix("S")]


@cache
def _people() -> frozenset[str]:
    return tables.folded("labels.role") | {"user", "people", "staff"}


def _holds_people(table: str) -> bool:
    words = WORD.findall(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", table))
    return bool(words) and lexicon.fold(_spellings(words[-1])[1]) in _people()


def _built_in(table: str, column: str) -> Field | None:
    if _FLAG.match(column):
        return None
    if (ending := _ENDING.search(loose_key(column[-80:]))) and ending.lastgroup:
        return Field(ending.lastgroup, _FORMS.get(ending.lastgroup, _DIGITS.search))
    match kind := kind_of(column):
        case None:
            return None
        case "name":
            return Field("person", _might_be_name) if _holds_people(table) else None
        case "role":  # `customer` may as well hold a number or a company
            is_key = loose_key(column).endswith(("id", "number", "no", "num", "code"))
            return None if is_key else Field("person", _is_name, False)
        case "person" | "owned":
            return Field("person", _might_be_name)
        case "id_ending":
            return Field("identity_number", _DIGITS.search)
        case "postcode":
            return Field("address", _DIGITS.search) if _holds_people(table) else None
        case "street" | "address":
            return None if loose_key(column).endswith("id") else Field("address", _might_be_place)
    return Field(kind, _FORMS.get(kind, _DIGITS.search))
