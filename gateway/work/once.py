"""Loading a word list or a library when it is first needed, while other callers go on."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import TypeVar, TypeVarTuple

from gateway.work.blocking import waiting

T = TypeVar("T")
Args = TypeVarTuple("Args")


def loaded_once(load: Callable[[*Args], T]) -> Callable[[*Args], T]:
    """Like `functools.cache`, for a function whose first call takes long."""
    loaded: dict[tuple[*Args], T] = {}
    lock = Lock()

    def load_alone(args: tuple[*Args]) -> T:
        with lock:
            if args not in loaded:
                loaded[args] = load(*args)
            return loaded[args]

    @wraps(load)
    def get(*args: *Args) -> T:
        return loaded[args] if args in loaded else waiting(lambda: load_alone(args))

    return get
