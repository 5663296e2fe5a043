"""Each step of I/O fails in turn. Nothing raw leaves, no token is lost, and service resumes."""

import asyncio
import errno
import os
import signal
import sqlite3
from contextlib import closing, suppress
from itertools import count

import aiohttp
import pytest

from gateway.observe import audit
from gateway.vault import redis, sqlite
from gateway.vault.store import StoreError
from tests.production.errand import (
    POLICY,
    STEM,
    assert_whole,
    code_of,
    errand,
    is_served,
    metric,
    model,
    secret,
)
from tests.support.process import eventually
from tests.support.provider import DROP, Reply, sse


@pytest.fixture(params=["sqlite", "redis"])
async def gateway(request, start):
    is_remote = request.param == "redis"
    settings = request.getfixturevalue("redis_server").settings if is_remote else {}
    return await start(POLICY + "limits: {upstream_seconds: 0.3}", **settings)


class Tripwire:
    """Strikes at the nth read or write of a gateway's store."""

    def __init__(self, gateway, strike, *, afterwards):
        self.left, self._strike, self._afterwards = -1, strike, afterwards
        vault = gateway.gateway.vault
        vault.sealed.read = self._wrap(vault.sealed.read)
        vault.store.append = self._wrap(vault.store.append)

    def _wrap(self, step):
        async def wrapped(*arguments):
            self.left -= 1
            if self.left:
                return await step(*arguments)
            if self._afterwards:
                await step(*arguments)
            return await self._strike()

        return wrapped


@pytest.mark.parametrize("afterwards", [False, True], ids=["not done", "done but unconfirmed"])
@pytest.mark.parametrize(
    ("error", "code"),
    [(StoreError("down"), "vault_unavailable"), (ValueError(STEM), "internal_error")],
)
async def test_each_step_of_the_store_fails(gateway, stream, afterwards, error, code, caplog):
    async def strike():
        raise error

    wire = Tripwire(gateway, strike, afterwards=afterwards)
    for step in count(1):
        wire.left = step
        reply = await gateway.post(errand(step, stream))
        if wire.left > 0:
            break
        assert code_of(reply) == code
        assert STEM.encode() not in reply.body
        await assert_whole(gateway)
        assert await is_served(gateway, step)
    assert step > 3
    wire.left = -1
    await gateway.restart()
    await assert_whole(gateway)
    assert STEM not in caplog.text


@pytest.mark.parametrize("afterwards", [False, True])
async def test_the_client_leaves_at_each_step_of_the_store(gateway, stream, afterwards):
    async def strike():
        sending.cancel()
        await asyncio.sleep(30)

    wire = Tripwire(gateway, strike, afterwards=afterwards)
    for step in (1, 2, 3):
        wire.left = step
        sending = asyncio.create_task(gateway.post(errand(step, stream)))
        await asyncio.wait([sending])
        await eventually(lambda: not gateway.gateway.load.requests)
        assert gateway.audit()[-1]["status"] == 499
        assert await is_served(gateway, step)
    await gateway.restart()
    await assert_whole(gateway)


@pytest.mark.parametrize(
    ("fault", "code"),
    [(DROP, "upstream_failed"), (5, "upstream_timeout"), (b"data: {\xff\n\n", "upstream_failed")],
    ids=["reset", "stalled", "garbled"],
)
async def test_the_upstream_fails_after_each_piece(start, provider, stream, fault, code):
    gateway = await start(POLICY + "limits: {upstream_seconds: 0.15}")

    def failing(seen):
        if stream:
            return sse([*model(seen).body[:step], fault])
        return Reply([b'{"choices":[{"message":{"content":"'[: step * 7], fault])

    for step in range(6):
        provider.answer = failing
        reply = await gateway.post(errand(step, stream))
        assert code_of(reply) == code
        assert STEM.encode() not in reply.body
    await assert_whole(gateway)


async def test_a_locked_vault(start, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.1)
    gateway = await start(POLICY)
    assert await is_served(gateway, 0)
    with closing(sqlite3.connect(gateway.data_dir / "vault.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        replies = await asyncio.gather(*(gateway.post(errand(n)) for n in range(1, 9)))
        assert {(r.status, r.headers["retry-after"]) for r in replies} == {(503, "1")}
        assert (await gateway.request("GET", "/readyz")).status == 503
        assert (await gateway.request("GET", "/healthz")).status == 200
    assert len(gateway.provider.seen) == 1
    assert await is_served(gateway, 1)
    await assert_whole(gateway)


@pytest.mark.parametrize(
    ("fault", "cure"),
    [("max_page_count = 1", "max_page_count = 100000"), ("query_only = 1", "query_only = 0")],
    ids=["full", "unwritable"],
)
async def test_a_vault_that_cannot_be_written(start, fault, cure):
    gateway = await start(POLICY)
    assert await is_served(gateway)
    database, long = gateway.gateway.vault.store._db, "x" * 20_000
    database.execute(f"PRAGMA {fault}")
    assert code_of(await gateway.post(errand(long))) == "vault_unavailable"
    database.execute(f"PRAGMA {cure}")
    assert await is_served(gateway, long)
    await gateway.restart()
    await assert_whole(gateway)


async def test_a_redis_that_hangs(start, redis_server, monkeypatch):
    monkeypatch.setattr(redis, "WAIT_SECONDS", 0.5)
    gateway = await start(POLICY, **redis_server.settings)
    assert await is_served(gateway)
    redis_server.process.send_signal(signal.SIGSTOP)
    replies = await asyncio.gather(*(gateway.post(errand(n)) for n in range(100)))
    assert {code_of(reply) for reply in replies} == {"vault_unavailable"}
    redis_server.process.send_signal(signal.SIGCONT)
    assert await is_served(gateway, 1)
    await assert_whole(gateway)


@pytest.mark.parametrize("room", [0, 40], ids=["full", "full within a line"])
async def test_an_audit_log_that_cannot_be_written(start, monkeypatch, stream, room):
    gateway, write = await start(POLICY), os.write

    def full_disk(file, content):
        nonlocal room
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        written, room = write(file, content[:room]), 0
        return written

    with monkeypatch.context() as patch:
        patch.setattr(audit.os, "write", full_disk)
        first = await gateway.post(errand(1, stream))
        assert code_of(first) == (None if stream else "audit_unavailable")
        await eventually(lambda: gateway.gateway.audit.backlog)
        assert code_of(await gateway.post(errand(2, stream))) == "audit_unavailable"
        assert len(gateway.provider.seen) == 1
        assert (await gateway.request("GET", "/readyz")).status == 503
        assert metric(await gateway.metrics(), "gateway_audit_backlog") == 1
    await eventually(lambda: is_served(gateway))
    lines = (gateway.data_dir / "audit.jsonl").read_text().splitlines()
    assert [line.count('"time"') for line in lines[-2:]] == [1, 1]
    assert '"restored"' in lines[-2]


async def test_kill_9_under_load(serve, provider):
    gateway = await serve(POLICY, "--workers", 2)

    async def client(number):
        with suppress(aiohttp.ClientError):
            for turn in range(200):
                await gateway.post(errand(f"{number}.{turn}", stream=turn % 2 == 0))

    clients = asyncio.gather(*map(client, range(8)))
    await eventually(lambda: len(provider.seen) > 60)
    await gateway.kill()
    await clients
    await gateway.restart()
    await assert_whole(gateway)
    assert await is_served(gateway)
    left_behind = [file.read_bytes() for file in gateway.data_dir.iterdir()]
    left_behind += [gateway.output.encode(), (await gateway.metrics()).encode()]
    assert not any(secret(0)[:11].encode() in content for content in left_behind)


async def test_a_deleted_vault_file_is_not_ready(start):
    gateway = await start()
    (gateway.data_dir / "vault.db").unlink()
    assert b"deleted" in (await gateway.request("GET", "/readyz")).body
