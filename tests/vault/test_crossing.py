"""A long request ends on an old copy of its session, which others have changed meanwhile."""

import asyncio
import random
import time

import pytest

from gateway.core.values import Plaintext, Reach
from gateway.vault.admin import Admin
from gateway.vault.store import StoreError
from tests.vault.acts import learn, note, noted, plaintext, restored

VALUE = "Zq7-value-1"


@pytest.fixture
def later(monkeypatch):
    now = time.time()
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now + seconds)


@pytest.mark.parametrize("erased", ["session", "session, on this worker", "value"])
async def test_renewing_does_not_bring_back_what_was_erased(worker, later, erased):
    one, other = await worker(), await worker()
    token = await learn(one, VALUE)
    await note(one, [VALUE])
    later(600)
    streaming = await one.session("caller", None)
    if erased == "value":
        await Admin(other).erase(VALUE)
    else:
        await (other if erased == "session" else one).erase(streaming)
    streaming.value_of(token)
    streaming.hold(Plaintext("secret", VALUE), Reach.SESSION)
    streaming.recall(streaming.memo_id("note"))
    await one.commit(streaming)
    assert [await restored(vault, token) for vault in (one, other)] == [None, None]
    assert VALUE.encode() not in await plaintext(other)


async def test_renewing_does_not_undo_a_newer_write(worker, later):
    one, other = await worker(), await worker()
    await note(one, "old")
    later(600)
    streaming = await one.session("caller", None)
    await note(other, "new")
    streaming.recall(streaming.memo_id("note"))
    await one.commit(streaming)
    assert [await noted(one), await noted(other)] == ["new", "new"]


@pytest.mark.parametrize("is_dropped", [False, True])
async def test_reading_renews_for_every_worker(worker, later, is_dropped):
    vault = await worker()
    token = await learn(vault, VALUE)
    await note(vault, "kept")
    later(3000)
    session = await vault.session("caller", None)
    session.value_of(token)
    session.recall(session.memo_id("note"))
    if is_dropped:
        vault._forget(session.id)
    await vault.commit(session)
    later(6000)
    other = await worker()
    assert [await restored(other, token), await noted(other)] == [VALUE, "kept"]


async def test_idle_sessions_leave_memory_though_the_store_cannot_be_swept(worker, monkeypatch):
    async def locked(now):
        raise StoreError("database is locked")

    vault = await worker(lifetime=0.01)
    await learn(vault, VALUE)
    await asyncio.sleep(0.02)
    monkeypatch.setattr(vault.store, "sweep", locked)
    with pytest.raises(StoreError):
        await vault.sweep()
    assert len(vault) == 0


async def test_a_commit_or_an_erasure_holds_for_the_very_next_request(worker):
    workers, chance = [await worker() for _ in range(3)], random.Random(2)
    workers[0].memory = 12_000
    admin = Admin(await worker())

    async def client(number):
        for turn in range(8):
            name, text = f"s{chance.randrange(4)}", f"Zq7-{number}-{turn}-value"
            vault = chance.choice(workers)
            session = await vault.session("caller", name)
            token, _ = await asyncio.to_thread(
                session.hold, Plaintext("secret", text), Reach.SESSION
            )
            session.remember(session.memo_id("note"), text[4:-6] * 1500)
            await vault.commit(session)
            assert (await chance.choice(workers).session("caller", name)).known.same_as(text)
            if turn == 3:
                await vault.sweep()
            if turn == number:
                await admin.erase(text)
            expected = None if turn == number else text
            assert await restored(chance.choice(workers), token, name) == expected

    await asyncio.gather(*map(client, range(12)))


async def test_a_sweep_renews_what_was_used_and_never_committed(worker, later):
    vault = await worker()
    token = await learn(vault, VALUE)
    later(3000)
    assert await restored(vault, token) == VALUE
    await vault.sweep()
    later(6000)
    assert await restored(await worker(), token) == VALUE
