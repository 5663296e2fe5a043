"""How long-running code gives way to other callers, and learns that it should stop.

Outside a job, as in the library and the commands, neither function changes anything.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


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


def waiting(call: Callable[[], T]) -> T:
    """Make a call that blocks or runs outside Python, while other jobs go on."""
    job = current_job.get()
    return job.waiting(call) if job else call()
