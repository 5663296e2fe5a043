"""How a job makes a call that would hold up the others."""

from collections.abc import Callable
from typing import TypeVar

from gateway.work.deadline import current_job

T = TypeVar("T")


def waiting(call: Callable[[], T]) -> T:
    """Make a call that blocks or runs outside Python, while other jobs go on."""
    job = current_job.get()
    return job.waiting(call) if job else call()
