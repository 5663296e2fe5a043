"""Both stores keep the same promises, to any number of workers."""

import asyncio
import random
import time

import pytest

from gateway.core.values import Plaintext, Reach
from gateway.errors import Refusal, SetupError
from gateway.vault.store import Batch
from tests.vault.acts import learn, note, noted, plaintext, restored, stored


async def test_what_one_worker_learns_the_next_request_of_any_other_knows(worker):
    one, other = await worker(), await worker()
    for number in range(40):
        token = await learn(one, f"value-{number}")
        assert await restored(other, token) == f"value-{number}"
        one, other = other, one
    assert len(await (await worker()).session("caller", None)) == 40


async def test_a_token_is_useless_in_another_session(worker):
    vault = await worker()
    token = await learn(vault, "value-1", name="a")
    assert await restored(vault, token, "b") is None
    assert await restored(vault, token) is None
    assert await learn(vault, "value-1", name="b") != token


async def test_the_store_sees_no_value_and_no_name(worker):
    vault = await worker()
    await learn(vault, "value-in-clear", name="name-in-clear")
    [(session_id, sealed)] = await stored(vault)
    assert b"in-clear" not in session_id + sealed


async def test_a_batch_moved_to_another_session_does_not_open(worker):
    vault = await worker()
    await learn(vault, "value-1", name="a")
    [(_, sealed)] = await stored(vault)
    thief = await vault.session("caller", "b")
    await vault.store.append(thief.id, Batch(sealed, time.time() + 60), vault.sealed.ring)
    with pytest.raises(Refusal, match="damaged"):
        await vault.session("caller", "b")


async def test_another_key_is_refused(worker):
    await worker()
    with pytest.raises(SetupError, match="does not match"):
        await worker(keys="another-" * 5)


async def test_erasing_reaches_a_worker_that_has_the_session_in_memory(worker):
    one, other = await worker(), await worker()
    token = await learn(one, "value-1")
    await other.erase(await other.session("caller", None))
    later = await learn(other, "value-2")
    assert await restored(one, token) is None
    assert await restored(one, later) == "value-2"
    assert b"value-1" not in await plaintext(one)


async def test_workers_agree_on_the_last_of_two_writes_that_cross(worker):
    one, other = await worker(), await worker()
    late = await one.session("caller", None)
    await note(other, "first")
    late.remember(late.memo_id("note"), "second")
    await one.commit(late)
    assert [await noted(one), await noted(other)] == ["second", "second"]


async def test_nothing_is_lost_among_writers_compaction_and_cancelled_requests(worker):
    workers = [await worker() for _ in range(3)]
    chance, tokens = random.Random(1), {}

    async def request(number):
        vault = workers[number % 3]
        await note(vault, f"{number}" * 2000)
        tokens[await learn(vault, f"value-{number}")] = f"value-{number}"
        if number % 10 == 0:
            await vault.sweep()

    for first in range(0, 200, 10):
        tasks = [asyncio.create_task(request(n)) for n in range(first, first + 10)]
        for task in chance.sample(tasks, 2):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks)
        assert not any(task.exception() for task in tasks if not task.cancelled())
    for vault in [*workers, await worker()]:
        assert {token: await restored(vault, token) for token in tokens} == tokens


async def test_state_written_again_and_again_is_compacted(worker):
    one, other = await worker(), await worker()
    token = await learn(other, "value-1")
    for number in range(50):
        await note(one, f"{number:04}" * 500)
    await one.sweep()
    assert len(await plaintext(one)) < 3000
    assert await noted(other) == "0049" * 500
    assert await restored(other, token) == "value-1"


async def test_a_write_that_lands_during_a_rewrite_is_kept(worker):
    one, other = await worker(), await worker()
    await note(one, "old")
    log = one.new_log((await one.session("caller", None)).id)
    await log.catch_up(one.sealed)
    await note(other, "new")
    assert await log.rewrite(one.sealed, log.session.records())
    assert [await noted(one), await noted(other)] == ["new", "new"]
    assert not await log.rewrite(one.sealed, [])


async def test_expiry_frees_memory_and_the_store(worker):
    vault = await worker(lifetime=0.01)
    token = await learn(vault, "value-1")
    await asyncio.sleep(2.1)
    await vault.sweep()
    assert (len(vault), await stored(vault)) == (0, [])
    assert await restored(vault, token) is None


async def test_expiry_shrinks_the_file(open_at, tmp_path, monkeypatch):
    vault = await open_at(None)
    await learn(vault, *(f"{number} " + "x" * 1000 for number in range(2000)))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 7200)
    await vault.sweep()
    assert sum(file.stat().st_size for file in tmp_path.glob("vault.db*")) < 100_000


async def test_using_a_value_renews_it_and_the_rest_of_its_session_expires(worker, monkeypatch):
    vault, now = await worker(), time.time()
    unused, used = await learn(vault, "value-1"), await learn(vault, "value-2")
    monkeypatch.setattr(time, "time", lambda: now + 3000)
    await learn(vault, "value-2")
    monkeypatch.setattr(time, "time", lambda: now + 6000)
    await vault.session("caller", None)
    await vault.sweep()
    assert [await restored(vault, token) for token in (unused, used)] == [None, "value-2"]
    assert b"value-1" not in await plaintext(vault)


async def test_memory_is_bounded_and_a_dropped_session_comes_back(worker):
    vault = await worker()
    vault.memory = 200_000
    tokens = [await learn(vault, "x" * 3000, name=f"s{number}") for number in range(50)]
    assert len(vault) < 10
    assert await restored(vault, tokens[0], "s0") == "x" * 3000


async def test_two_commits_of_a_dropped_session_lose_nothing(worker):
    vault = await worker()
    session = await vault.session("caller", None)
    await vault.erase(session)
    for number in range(2000):
        session.hold(Plaintext("secret", f"value-{number}"), Reach.SESSION)
    await asyncio.gather(vault.commit(session), vault.commit(session))
    assert len(await vault.session("caller", None)) == 2000


async def test_other_requests_are_served_while_a_big_session_loads(worker):
    await learn(await worker(), *(f"value-{number}" for number in range(20_000)), name="big")
    vault = await worker()
    loading = asyncio.create_task(vault.session("caller", "big"))
    turns = 0
    while not loading.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns >= 40
    assert len(loading.result()) == 20_000
