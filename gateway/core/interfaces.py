"""All that the core asks of the rest: discovering values, searching for known ones, the vault."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct, field

from gateway.core.hits import Hit
from gateway.core.shapes import Voice
from gateway.core.stand_ins import ClassOfId, Token
from gateway.core.tree import Leaf
from gateway.core.values import Plaintext, Reach, Value
from gateway.policy.rules import Mode
from gateway.text.exact_json import Json

Index = Any
"""A session's values, filed for searching. Only the scanner looks inside."""


class Reading(Struct, eq=False):
    """What a text holds, before any known value is searched for."""

    text: str
    plain: str
    """With its escapes undone."""
    tokens: list[Token] = field(default_factory=list)
    detected: list[Hit] = field(default_factory=list)
    view: Any = None
    prefilter_bits: int = 0
    """The scanner's own, like `view`: which of its searches can find anything here."""


class Setting(Struct, frozen=True):
    """What discovery may know of where some texts stand."""

    voice: Voice | None = None
    """In place of that of each text's role."""
    expected: tuple[Hashable, ...] = ()
    """What `expectation_of` made of the question or the calls that these texts answer."""
    fields: tuple[tuple[str, str], ...] = ()
    """More fields than the policy's classes declare, each with its class."""


class Discovery(Protocol):
    """Best effort: text or data in, spans out. It can add hits, and can release nothing."""

    def read(self, text: str, class_of: ClassOfId | None = None) -> Reading:
        """What a text's form alone shows. With `class_of`, bare ids are tokens too."""

    def discover(
        self, source: Json, leaves: Sequence[Leaf], setting: Setting, class_of: ClassOfId
    ) -> list[tuple[Reading, list[Hit]]]:
        """For each of some leaves of `source`, its reading and its declared values."""

    def expectation_of(self, leaves: Sequence[Leaf], *, is_call: bool) -> Hashable:
        """What the answer to the model's words, or to its call, is likely to hold; or None."""

    def meaning_of(self, text: str, hit: Hit, bare: bool = False) -> Plaintext:
        """The value that a hit spells. `bare` says that it is a whole unquoted number."""

    def with_quotes(self, text: str, hits: list[Hit]) -> tuple[list[Hit], list[str]]:
        """The hits, and the quote that each stand-in needs for JSON in the text to stay valid."""

    def parts_of(self, values: list[Value]) -> list[Plaintext]:
        """What else gives these away in their own conversation, such as a surname."""

    def is_ordinary(self, text: str) -> bool: ...

    def class_of_field(self, keys: tuple[str, ...]) -> str | None: ...


class Search(Protocol):
    """Finding given values, in any spelling. The last check searches again, by other means."""

    def known(
        self,
        reading: Reading,
        index: Index,
        applies: Callable[[Value], bool],
        learned: Collection[Hit] = (),
    ) -> list[Hit]:
        """Where the policy's values and those of the index stand, unless within one that was just
        `learned` and is replaced as its own class all the same."""

    def echo_search(self, values: Iterable[Value]) -> Callable[[Reading], list[Hit]]:
        """For the values that a tool was given, however short, and whatever joins them."""

    def twins_of(self, texts: list[str], index: Index) -> list[tuple[Value, ...]]:
        """For each text, the values of which all of it is a spelling."""

    def summary_of(self, readings: Iterable[Reading]) -> Any:
        """Has `may_hold_newer(index, version)`: could a value added since be in these texts?"""

    def is_quiet(self, before: str, piece: str, index: Index) -> bool: ...

    def open_from(self, text: str, floor: int, index: Index) -> int: ...

    def known_open_from(self, text: str, floor: int, index: Index) -> int: ...


class Scanner(Discovery, Search, Protocol):
    modes: Mapping[str, Mode]
    ranks: Mapping[str, tuple[float, int, int]]
    revealed_classes: frozenset[str]
    fixed_stand_ins: frozenset[str]

    def merge(self, hits: list[Hit]) -> list[Hit]: ...

    def replaced(self, text: str, hits: list[Hit]) -> list[Hit]:
        """Merged too, but with one hit for each word of a name, and for each cell."""

    def allows(self, cls: str, text: str) -> bool: ...


class Session(Protocol):
    """One caller's values and memos. What is written here is stored before a token leaves."""

    id: bytes
    serial: int
    """Tells this copy in memory from one that is loaded later, after erasing for instance."""
    named: bool
    known: Index

    @property
    def grace(self) -> float:
        """For this long after a record is used, using it again needs no renewal."""

    def __len__(self) -> int: ...

    def hold(self, value: Plaintext, reach: Reach) -> tuple[str, Value]:
        """Remember or renew a value. Gives the id of its token."""

    def hold_all(
        self, values: Sequence[Plaintext], reaches: Sequence[Reach]
    ) -> tuple[list[str], list[Value]]: ...

    def keep(self, value: Value) -> None:
        """Renew a value that was found again."""

    def id_of(self, value: Plaintext) -> str: ...

    def value_of(self, token_id: str) -> Value | None:
        """If it is live. Asking counts as using it."""

    def class_of(self, token_id: str) -> str | None:
        """Also of a value that has expired."""

    def memo_id(self, *subject: str) -> str: ...

    def remember(self, memo_id: str, content: Json) -> None: ...

    def recall(self, memo_id: str) -> Json: ...

    def recalls_any(self, memo_ids: Iterable[str]) -> bool: ...
