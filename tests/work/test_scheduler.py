import asyncio
import gc
import os
import threading
import time
import weakref
from contextvars import ContextVar

import pytest

from gateway.errors import Refusal
from gateway.work.blocking import waiting
from gateway.work.deadline import checkpoint
from gateway.work.isolated import MOST_CHILDREN, run_isolated
from gateway.work.once import loaded_once
from gateway.work.scheduler import BYTES_ON_LOOP, Scheduler

either_size = pytest.mark.parametrize("size", [0, BYTES_ON_LOOP + 1], ids=["small", "large"])


@pytest.fixture
async def scheduler():
    scheduler = Scheduler()
    yield scheduler
    await until(lambda: not len(scheduler))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def start(scheduler, step, size=0, caller="a", seconds=60):
    return asyncio.create_task(scheduler.run(step, caller=caller, size=size, seconds=seconds))


class Endless:
    has_begun = has_ended = False

    def __call__(self):
        self.has_begun = True
        try:
            while True:
                try:
                    checkpoint()
                except Exception:
                    continue
        finally:
            self.has_ended = True


async def test_a_light_step_runs_at_once_on_the_loop(scheduler):
    with pytest.raises(StopIteration) as returned:
        scheduler.run(threading.get_ident, caller="a", size=10, seconds=1).send(None)
    assert returned.value.value == threading.get_ident()


@either_size
async def test_results_errors_and_context_cross_pauses(scheduler, size):
    variable = ContextVar("variable")
    variable.set("set")

    def step():
        with pytest.raises(ZeroDivisionError):
            waiting(lambda: 1 / 0)
        return waiting(lambda: (checkpoint(), waiting(variable.get))[1]), variable.get()

    assert await start(scheduler, step, size) == ("set", "set")
    with pytest.raises(KeyError):
        await start(scheduler, lambda: {}[waiting(int)], size)


@either_size
async def test_a_step_stops_at_its_deadline(scheduler, size):
    with pytest.raises(Refusal, match=r"limits\.work_seconds") as refused:
        await start(scheduler, Endless(), size, seconds=0.05)
    assert refused.value.status == 413


@either_size
@pytest.mark.parametrize("other", ["a", "b"])
async def test_others_are_served_beside_endless_steps_which_stop_when_left(scheduler, size, other):
    steps = [Endless() for _ in range(6)]
    tasks = [start(scheduler, step, size) for step in steps]
    await until(lambda: all(step.has_begun for step in steps))
    assert await start(scheduler, lambda: waiting(lambda: 7), size, other) == 7
    assert await asyncio.to_thread(int, "8") == 8
    for task in tasks:
        task.cancel()
    await until(lambda: all(step.has_ended for step in steps))


@either_size
async def test_a_step_that_is_left_before_its_turn_never_begins(scheduler, size):
    first, second = Endless(), Endless()
    running = start(scheduler, first)
    await until(lambda: first.has_begun)
    left = start(scheduler, second, size)
    await asyncio.sleep(0)
    left.cancel()
    await until(lambda: len(scheduler) == 1)
    running.cancel()
    assert not second.has_begun


async def test_callers_get_equal_turns_however_many_requests_they_send(scheduler):
    turns = []

    def step(caller):
        while len(turns) < 40:
            turns.append(caller)
            time.sleep(0.004)  # longer than a slice
            checkpoint()

    await asyncio.gather(*[start(scheduler, lambda c=c: step(c), caller=c) for c in "aaaaaaaab"])
    assert 18 <= turns.count("b") <= 22


async def test_a_thread_without_checkpoints_holds_up_no_other_caller(scheduler):
    large, released = BYTES_ON_LOOP + 1, threading.Event()
    stuck = start(scheduler, lambda: released.wait(30), large)
    await start(scheduler, released.set, large, caller="b")
    assert await stuck


async def test_one_caller_cannot_take_every_child_and_leaving_kills_them(scheduler):
    def sleep():
        run_isolated(time.sleep, 1000, seconds=1000)

    tasks = [start(scheduler, sleep) for _ in range(MOST_CHILDREN + 1)]
    await asyncio.sleep(0.2)
    assert await start(scheduler, lambda: run_isolated(os.getppid), caller="b") == os.getpid()
    for task in tasks:
        task.cancel()


@either_size
async def test_a_finished_job_frees_its_data_without_the_collector(scheduler, size):
    data = Endless()
    reference = weakref.ref(data)
    gc.disable()
    try:
        await start(scheduler, lambda data=data: waiting(int), size)
        del data
        await until(lambda: reference() is None)
    finally:
        gc.enable()


async def test_a_slow_load_happens_once_and_off_the_loop(scheduler):
    threads = []

    @loaded_once
    def words(language):
        time.sleep(0.02)
        threads.append(threading.get_ident())
        return [language]

    loaded = await asyncio.gather(*[start(scheduler, lambda: words("en")) for _ in range(4)])
    assert loaded == [["en"]] * 4
    assert len(threads) == 1 and threads != [threading.get_ident()]


async def test_no_job_sees_a_module_that_another_is_still_importing(
    scheduler, tmp_path, monkeypatch
):
    (tmp_path / "slow_to_import.py").write_text(
        "import time\nfrom gateway.work.deadline import checkpoint\n"
        "from gateway.work.blocking import waiting\n"
        "time.sleep(0.01)\ncheckpoint()\nanswer = waiting(lambda: 42)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def step():
        import slow_to_import

        return slow_to_import.answer

    assert await asyncio.gather(*[start(scheduler, step, caller=c) for c in "abc"]) == [42] * 3
