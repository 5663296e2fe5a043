"""A synchronous step that can be paused at its checkpoints, and taken up again."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from inspect import currentframe
from time import perf_counter
from traceback import walk_stack
from typing import Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

from gateway.work.deadline import Stopped, current_job

T = TypeVar("T")
R = TypeVar("R")


class Stack:
    """A call stack that can be left and come back to, within one thread: a greenlet.

    It runs one function after another, since making one costs more than using it.
    """

    def __init__(self) -> None:
        self._next: list[Callable[[], None]] = []
        self._greenlet: greenlet | None = None

    def start(self, function: Callable[[], None]) -> None:
        self._next.append(function)
        self._greenlet = self._greenlet or greenlet(_run_each)
        self._greenlet.switch(self._next)

    def resume(self) -> None:
        assert self._greenlet
        self._greenlet.switch()


def _run_each(functions: list[Callable[[], None]]) -> None:
    while functions:
        functions.pop()()
        _pause()


def _pause() -> None:
    outer = getcurrent().parent
    assert outer is not None
    outer.switch()


class PausableJob(Generic[T]):
    result: T

    def __init__(self, step: Callable[[], T], caller: str, seconds: float) -> None:
        self.caller = caller
        self._stack: Stack | None = None
        self.used = 0.0
        """Seconds spent running and in blocking calls, but not in waiting for a turn."""
        self.is_done = False
        self.is_abandoned = False
        self.blocked_on: tuple[Callable[[], Any], Future[Any]] | None = None
        self._step = step
        self._seconds = seconds
        self._context = copy_context()
        self._pause_at = 0.0

    def resume(self, seconds: float, spares: deque[Stack] | None = None) -> None:
        """Run the step until it ends, blocks, or is at a checkpoint after this long.

        It borrows one of this thread's `spares`, from its start to its end.
        """
        started = perf_counter()
        self._pause_at = started + seconds
        if self._stack:
            self._stack.resume()
        else:
            self._stack = spares.pop() if spares else Stack()
            self._stack.start(lambda: self._context.run(self._run))
        if self.is_done:
            if spares is not None:
                spares.append(self._stack)
            self._stack = None  # here, since only its own thread can free it
        self.used += perf_counter() - started

    def unblock(self) -> None:
        """Make the call that the step waits for. Any thread may."""
        assert self.blocked_on
        (call, outcome), started = self.blocked_on, perf_counter()
        try:
            outcome.set_result(self._context.copy().run(_outside_any_job, call))
        except BaseException as error:
            outcome.set_exception(error)
        self.blocked_on = None
        self.used += perf_counter() - started

    def checkpoint(self) -> None:
        if perf_counter() > self._pause_at:
            if _is_importing():
                return
            _pause()
        if self.is_abandoned or self.used > self._seconds:
            raise Stopped

    def waiting(self, call: Callable[[], R]) -> R:
        if _is_importing():
            return _outside_any_job(call)
        outcome: Future[R] = Future()
        self.blocked_on = call, outcome
        _pause()
        return outcome.result()

    def _run(self) -> None:
        current_job.set(self)
        try:
            if self.is_abandoned:
                raise Stopped
            self.result = self._step()
        finally:
            self.is_done = True
            current_job.set(None)  # or a cycle would keep the request's data in memory


def _outside_any_job(call: Callable[[], R]) -> R:
    token = current_job.set(None)
    try:
        return call()
    finally:
        current_job.reset(token)


def _is_importing() -> bool:
    """Paused there, a job would leave half a module for the next job to import."""
    return any(frame.f_code.co_name == "<module>" for frame, _ in walk_stack(currentframe()))
