"""Counting what a request is about to build, so that it is refused before it is built.

Nothing is counted outside a server's request: the library and the commands have no such limits.
"""

from contextvars import ContextVar
from typing import Literal, Protocol

Counted = Literal["messages", "json_values", "found_values"]


class Allowance(Protocol):
    def spend(self, what: Counted, amount: int) -> None: ...

    def check(self, what: Counted, count: int) -> None: ...

    def start_afresh(self) -> None: ...


current_allowance: ContextVar[Allowance | None] = ContextVar("current_allowance", default=None)


def spend(what: Counted, amount: int = 1) -> None:
    """Raises a refusal if the request would pass its limit."""
    if allowance := current_allowance.get():
        allowance.spend(what, amount)


def check(what: Counted, count: int) -> None:
    """For a list that is growing, and is counted with `spend` only once it is whole."""
    if allowance := current_allowance.get():
        allowance.check(what, count)


def count_afresh() -> None:
    """For one step that protects several requests in turn, as those of a batch."""
    if allowance := current_allowance.get():
        allowance.start_afresh()
