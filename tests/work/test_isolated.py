import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.work.deadline import Stopped, current_job
from gateway.work.isolated import (
    MOST_CHILDREN,
    Crashed,
    OutOfMemory,
    OutOfTime,
    _Pool,
    run_isolated,
)


def test_a_child_is_reused_and_is_not_this_process():
    assert run_isolated(os.getpid) == run_isolated(os.getpid) != os.getpid()


def test_large_arguments_and_results_cross():
    assert run_isolated(max, b"a" * (8 << 20), b"b" * (8 << 20)) == b"b" * (8 << 20)


def test_what_the_function_raises_is_raised_here():
    with pytest.raises(ValueError, match="invalid literal"):
        run_isolated(int, "x")


def test_an_error_that_cannot_cross_is_named_and_not_quoted():
    code = "raise UnicodeError(lambda: 'Vx7kq2')"
    with pytest.raises(Crashed, match=r"failed with UnicodeError$"):
        run_isolated(exec, code, {})


def test_a_slow_child_is_killed_and_the_next_call_works():
    pid = run_isolated(eval, "__import__('os').getpid()")
    with pytest.raises(OutOfTime):
        run_isolated(exec, "while True: pass", seconds=0.1)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert run_isolated(len, "abc") == 3


def test_memory_is_capped():
    with pytest.raises(OutOfMemory, match="100 MB"):
        run_isolated(exec, "a = [bytearray(1 << 20) for _ in range(300)]", memory=100 << 20)


def test_a_crash_is_reported():
    with pytest.raises(Crashed):
        run_isolated(os.abort)


def test_keys_stay_behind_and_output_goes_nowhere(monkeypatch, capfd):
    monkeypatch.setenv("GATEWAY_KEY", "Vx7kq2Lm9zTb")
    assert run_isolated(os.getenv, "GATEWAY_KEY") is None
    run_isolated(os.write, 2, b"Vx7kq2Lm9zTb")
    assert "Vx7kq2Lm9zTb" not in "".join(capfd.readouterr())


def test_a_stopped_job_takes_its_child_with_it():
    class Abandoned:
        caller = ""

        def checkpoint(self):
            raise Stopped

        def waiting(self, call):
            return call()

    token = current_job.set(Abandoned())
    try:
        with pytest.raises(Stopped):
            run_isolated(time.sleep, 1000, seconds=1000)
    finally:
        current_job.reset(token)


def test_heavy_children_are_few_and_one_is_kept_for_another_caller():
    pool = _Pool()
    takers = ["ann", "ann", "ann", "bob", "eve"]
    assert [bool(pool.take("heavy", caller, 3)) for caller in takers] == [1, 1, 0, 1, 0]
    assert pool.take("light", "ann", MOST_CHILDREN)


def test_calls_past_the_cap_wait_for_a_child():
    with ThreadPoolExecutor(5) as threads:
        calls = [threads.submit(run_isolated, os.getpid, at_once=2) for _ in range(5)]
        assert len({call.result() for call in calls}) <= 2
