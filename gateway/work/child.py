"""The child's side of `run_isolated`."""

import math
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from gateway.work.isolated import IDLE_SECONDS, Crashed

_GRACE_SECONDS = 5


def serve() -> None:
    """Answer calls until the parent has gone, or has long sent none."""
    pipe = Connection(int(sys.argv[1]))
    os.set_inheritable(pipe.fileno(), False)
    os.nice(10)  # the gateway's own requests come first
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the input
    _, most_memory = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(EOFError, OSError):
        while pipe.poll(IDLE_SECONDS + _GRACE_SECONDS):
            seconds, memory = pipe.recv()
            signal.alarm(math.ceil(seconds) + _GRACE_SECONDS)  # in case the parent is killed first
            with suppress(ValueError, OSError):  # a lower cap is in force already
                resource.setrlimit(resource.RLIMIT_DATA, (memory, most_memory))
            pipe.send_bytes(_answer(pipe))
            signal.alarm(0)


def _answer(pipe: Connection) -> bytes:
    try:
        function, args = pipe.recv()
        return pickle.dumps((True, function(*args)))
    except Exception as error:
        error.__traceback__ = None  # its frames may hold all the memory that there is
        try:
            answer = pickle.dumps((False, error))
            pickle.loads(answer)
        except Exception:
            return pickle.dumps((False, Crashed(f"reading it failed with {type(error).__name__}")))
        return answer
