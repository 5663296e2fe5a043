"""How long-running code gives way to other callers, and learns that it should stop.

Outside a job, as in the library and the commands, none of these functions changes anything.
"""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import Protocol, TypeVar

T = TypeVar("T")

_STEP = 500


class Stopped(BaseException):
    """Time is up, or the client has left. A parser's `except Exception` lets it through."""


class Job(Protocol):
    caller: str

    def checkpoint(self) -> None: ...

    def waiting(self, call: Callable[[], T]) -> T: ...


current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)


def checkpoint() -> None:
    """Call this in any loop that input can make long, where it is safe to raise `Stopped`."""
    if job := current_job.get():
        job.checkpoint()


def in_steps(items: Iterable[T]) -> Iterator[list[T]]:
    """A few hundred at a time, with a checkpoint before each step and not one for each item."""
    remaining = iter(items)
    while some := list(islice(remaining, _STEP)):
        checkpoint()
        yield some
