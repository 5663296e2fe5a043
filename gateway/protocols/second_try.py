"""Telling the model that its calls were withheld, and making one reply of its two tries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal

from gateway.core.shapes import Arguments, at
from gateway.core.tree import text_of
from gateway.text.exact_json import Json, Number

BETWEEN_TRIES = "\n\n"
"""Parts the texts of the model's two tries, where a protocol has only one text for both."""

ErrorFor = Callable[[str, str], str]
"""From a withheld call's tool and id to what the model is told of it."""


class SecondTry(ABC):
    """A protocol says where a reply keeps its calls, and how a tool's error is written."""

    usage_keys: tuple[str, ...] = ("usage",)

    def request(self, sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
        """`sent`, with the reply's turn and an error for each call. None if there is no such."""
        calls = ((block, self.call_in(block)) for block in self.blocks_of(reply))
        errors = [self.error(b, c, error_for(c.tool, c.call_id)) for b, c in calls if c]
        return self.continued(sent, reply, errors) if errors and None not in errors else None

    def joined(self, first: Json, second: Json) -> Json:
        """Two unscanned replies as one, without the first's calls."""
        if not isinstance(second, dict):
            return second
        usage = {key: added(at(first, key), second.get(key)) for key in self.usage_keys}
        return self.behind(first, second) | {key: both for key, both in usage.items() if both}

    def said(self, reply: Json) -> list[Json]:
        return [block for block in self.blocks_of(reply) if not self.call_in(block)]

    @abstractmethod
    def blocks_of(self, reply: Json) -> list[Json]: ...

    @abstractmethod
    def call_in(self, block: Json) -> Arguments | None: ...

    @abstractmethod
    def error(self, block: Json, call: Arguments, words: str) -> Json:
        """The call's result. None where a result has no room for words."""

    @abstractmethod
    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json: ...

    @abstractmethod
    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        """The second reply, with what the first said ahead of its own content."""


def added(first: Json, second: Json) -> Json:
    """The usage of two replies together."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: added(first.get(key), count) for key, count in second.items()}
    if type(first) is int and type(second) is int:
        return first + second
    if type(first) in (int, Number) and type(second) in (int, Number):
        return Number(str(Decimal(text_of(first)) + Decimal(text_of(second))))
    return first if second is None else second
