"""Running the synchronous steps of requests so that none keeps another caller waiting.

A step with little input starts on the event loop, where most end within their first slice. One
that does not is paused at a checkpoint, and from then on takes turns with the others. A step with
much input takes turns too, but in a thread, since there even the stretch between two checkpoints
can be long.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, TypeVar

from gateway.errors import Refusal
from gateway.work.deadline import Stopped
from gateway.work.job import PausableJob, Stack
from gateway.work.turns import Turns

T = TypeVar("T")

BYTES_ON_LOOP = 64 << 10
_SLICE_ON_LOOP = 0.003
_SLICE_IN_THREAD = 0.015
_USUAL_BYTES_A_SECOND = 20e6
_MOST_IDLE_THREADS = 4
_MOST_SPARE_STACKS = 8


class Scheduler:
    def __init__(self) -> None:
        self._turns = Turns()
        self._arrivals = count()
        self._spares = deque[Stack](maxlen=_MOST_SPARE_STACKS)
        self._idle_threads: list[ThreadPoolExecutor] = []
        self._unfinished: dict[PausableJob[Any], asyncio.Task[None]] = {}

    def __len__(self) -> int:
        """How many steps are paused, waiting or in a thread."""
        return len(self._unfinished)

    async def run(self, step: Callable[[], T], *, caller: str, size: int, seconds: float) -> T:
        """What the step returns. `size` is that of its input, and `seconds` all that it may use.

        If the awaiting task is cancelled, the step stops at its next checkpoint.
        """
        job = PausableJob(step, caller, seconds)
        try:
            if size <= BYTES_ON_LOOP and not self._is_busy_with(caller):
                job.resume(_SLICE_ON_LOOP, self._spares)
            if not job.is_done:
                # In a task that outlives the request, so that the step always gets to clean up.
                task = self._unfinished[job] = asyncio.create_task(self._finish(job, size))
                await asyncio.shield(task)
        except Stopped:
            raise _too_slow(seconds) from None
        except asyncio.CancelledError:
            job.is_abandoned = True
            raise
        return job.result

    def _is_busy_with(self, caller: str) -> bool:
        """Then its new steps queue, or a burst of them would hold the loop with first slices."""
        return any(job.caller == caller and job.used for job in self._unfinished)

    async def _finish(self, job: PausableJob[Any], size: int) -> None:
        loop, idle = asyncio.get_running_loop(), self._idle_threads
        thread = idle.pop() if idle else ThreadPoolExecutor(1, "work")  # it starts when first used
        arrival, is_large = next(self._arrivals), size > BYTES_ON_LOOP
        try:
            while not job.is_done:
                if job.blocked_on:
                    await loop.run_in_executor(thread, job.unblock)
                async with self._turns.take((job.caller, is_large), (_weight(job, size), arrival)):
                    if is_large:
                        await loop.run_in_executor(thread, job.resume, _SLICE_IN_THREAD)
                    else:
                        job.resume(_SLICE_ON_LOOP, self._spares)
        except (Stopped, Exception):
            if not job.is_abandoned:  # else nobody is left to tell
                raise
        finally:
            del self._unfinished[job]
            if job.is_done and len(idle) < _MOST_IDLE_THREADS:
                idle.append(thread)
            else:
                thread.shutdown(wait=False)


def _weight(job: PausableJob[Any], size: int) -> int:
    """Light jobs go first. It is coarse, so that equal jobs end one by one and not all last."""
    seconds = 0 if job.is_abandoned else job.used + size / _USUAL_BYTES_A_SECOND
    return int(seconds * 100).bit_length()


def _too_slow(seconds: float) -> Refusal:
    return Refusal(
        "request_too_large",
        f"Inspecting this takes more than {seconds:g} seconds. Send it in smaller parts, or raise"
        " limits.work_seconds.",
    )
