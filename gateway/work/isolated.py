"""Running a function in a child process, which has a cap on its memory and can be killed.

This bounds time and memory. It is no sandbox: the child has the rights of its parent.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from gateway.work.blocking import waiting
from gateway.work.deadline import checkpoint, current_job

T = TypeVar("T")

MOST_CHILDREN = 8
IDLE_SECONDS = 300
_KEPT_FOR_OTHERS = 2
_MOST_IDLE = 4
_POLL_SECONDS = 0.05
_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; import gateway.work.child as c; c.serve()"
# Keys stay behind: the child gets only what programs need to find their files.
_INHERITED = tuple(
    "PATH HOME LANG LC_ TMPDIR XDG_ LD_LIBRARY_PATH DYLD_ PYTHON OMP_ TESSDATA_PREFIX HF_HOME"
    " HF_HUB_".split()
)


class IsolatedFailure(Exception):
    """The function gave no answer. The message ends a sentence and quotes no input."""


class OutOfTime(IsolatedFailure):
    pass


class OutOfMemory(IsolatedFailure):
    pass


class Crashed(IsolatedFailure):
    pass


def run_isolated(
    function: Callable[..., T],
    *args: object,
    seconds: float = 20,
    memory: int = 512 << 20,
    at_once: int = MOST_CHILDREN,
) -> T:
    """What `function(*args)` returns or raises, or an `IsolatedFailure`. This blocks.

    The function must be importable by name; its arguments and result are pickled. A child serves
    the functions of one module again and again, so what they cache stays loaded. `memory` is in
    bytes, and caps the child's whole heap on Linux. At most `at_once` children serve the module.
    """
    call = pickle.dumps((function, args))
    caller = job.caller if (job := current_job.get()) else ""
    while not (child := _pool.take(function.__module__, caller, at_once)):
        waiting(lambda: time.sleep(_POLL_SECONDS))
        checkpoint()
    try:
        has_returned, outcome = child.run(call, seconds, memory)
    except BaseException:
        child.kill()
        raise
    finally:
        _pool.put_back(child)
    if not has_returned:
        raise outcome
    result: T = outcome
    return result


class _Child:
    def __init__(self, module: str) -> None:
        self.module = module
        self.last_used = time.monotonic()
        self.process: subprocess.Popen[bytes] | None = None

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        inherited = {name: text for name, text in os.environ.items() if name.startswith(_INHERITED)}
        with ours, theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *sys.path],
                pass_fds=[theirs.fileno()],
                env={"OPENBLAS_NUM_THREADS": "1", **inherited},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # a parser's warnings quote the file
                start_new_session=True,  # so that the programs that it starts are killed with it
            )
            self.pipe = Connection(ours.detach())

    def run(self, call: bytes, seconds: float, memory: int) -> tuple[bool, Any]:
        if self.process is None:
            waiting(self._start)
        deadline = time.monotonic() + seconds
        try:
            self.pipe.send((seconds, memory))
            waiting(lambda: self.pipe.send_bytes(call))
            while not waiting(lambda: self.pipe.poll(_POLL_SECONDS)):
                checkpoint()
                if time.monotonic() > deadline:
                    raise OutOfTime(f"it takes more than {seconds:g} seconds to read")
            has_returned, outcome = waiting(self.pipe.recv)
        except (EOFError, OSError):
            raise Crashed("the process that was reading it ended") from None
        if isinstance(outcome, MemoryError):
            raise OutOfMemory(f"it takes more than {memory >> 20} MB of memory to read")
        self.last_used = time.monotonic()
        return has_returned, outcome

    def is_usable(self) -> bool:
        """An idle child ends by itself, a little after this turns false."""
        is_running = self.process is not None and self.process.poll() is None
        return is_running and time.monotonic() < self.last_used + IDLE_SECONDS

    def kill(self) -> None:
        if self.process is None:
            return
        if self.process.returncode is None:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.pipe.close()
        waiting(self.process.wait)


class _Pool:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._busy: dict[_Child, str] = {}
        """With the caller that each works for."""

    def take(self, module: str, caller: str, at_once: int) -> _Child | None:
        """None while there is no room for this caller."""
        with self._lock:
            kept_free = _KEPT_FOR_OTHERS if caller in self._busy.values() else 0
            callers = [its for child, its in self._busy.items() if child.module == module]
            is_modules_most = len(callers) >= at_once - (caller in callers)
            if is_modules_most or len(self._busy) >= MOST_CHILDREN - kept_free:
                return None
            for child in reversed(self._idle):
                if child.module == module and child.is_usable():
                    self._idle.remove(child)
                    break
            else:
                child = _Child(module)
            self._busy[child] = caller
            return child

    def put_back(self, child: _Child) -> None:
        with self._lock:
            self._busy.pop(child, None)
            if child.is_usable():
                self._idle.append(child)
            spare = self._idle.pop(0) if len(self._idle) > _MOST_IDLE else None
        if spare:
            spare.kill()

    def close(self) -> None:
        with self._lock:
            for child in (*self._idle, *self._busy):
                child.kill()


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.start_afresh)
atexit.register(_pool.close)
