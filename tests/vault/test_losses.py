"""Redis loses data while replicas hold it. None of them serves until all have put theirs back."""

import asyncio
import re

import pytest

from gateway.errors import Refusal
from gateway.vault.admin import Admin
from tests.support import chat
from tests.support.needs import ROOT
from tests.support.process import eventually, serve  # noqa: F401
from tests.support.redis import MASTER_KEY, RedisServer
from tests.vault.acts import learn, note, restored

POLICY = "classes: {customer: {fields: [customer], mode: token}}"
NAME = "Zebulon Quartermaine"


def flush(server):
    server.client.flushall()


def delete_the_session(server):
    server.client.delete(*server.client.keys("gateway:session:*"))


def fail_over(server):
    """To a copy that was made before the name was learned."""
    server.stop()
    server.start()


async def says(gateway, text):
    return await gateway.post({"messages": [chat.user(text)]})


@pytest.mark.parametrize(
    ("loss", "other_holds_the_session"),
    [(flush, True), (flush, False), (delete_the_session, True), (fail_over, True)],
)
async def test_a_name_that_one_replica_learned_is_hidden_by_the_other(
    start, redis_server, provider, loss, other_holds_the_session
):
    one, other = [await start(POLICY, **redis_server.settings) for _ in range(2)]
    await says(other if other_holds_the_session else one, '{"customer": "Ida Earlier"}')
    redis_server.client.save()
    await says(one, f'{{"customer": "{NAME}"}}')
    token = provider.last.token("customer")
    loss(redis_server)
    assert (await says(other, f"Please write to {NAME} today")).status == 200
    assert provider.last.tokens == [token]
    assert NAME not in provider.everything


async def test_a_replica_that_starts_after_the_loss_waits_too(open_at, redis_server, monkeypatch):
    monkeypatch.setattr("gateway.vault.roll_call.BEAT_SECONDS", 0.25)
    token = await learn(await open_at(redis_server.url), "value-1")
    flush(redis_server)
    assert await restored(await open_at(redis_server.url), token) == "value-1"


async def test_a_silent_replica_is_waited_for_but_not_for_ever(start, redis_server, monkeypatch):
    monkeypatch.setattr("gateway.vault.roll_call.WAIT_SECONDS", 0.2)
    silent, other = [await start(POLICY, **redis_server.settings) for _ in range(2)]
    await eventually(lambda: redis_server.client.zcard("gateway:present") == 2)
    await asyncio.sleep(0.2)
    await silent.gateway.vault.store.roll_call.stop()
    flush(redis_server)
    assert (await says(other, NAME)).status == 503
    assert b"putting back" in (await other.request("GET", "/readyz")).body
    monkeypatch.setattr("gateway.vault.roll_call.ABSENT_SECONDS", 0.1)
    monkeypatch.setattr("gateway.vault.roll_call.WAIT_SECONDS", 3)
    assert (await says(other, "hello")).status == 200


async def test_a_write_that_the_outage_cut_does_not_cost_the_session(open_at, redis_server):
    vault = await open_at(redis_server.url)
    token = await learn(vault, "value-1")
    session = await vault.session("caller", None)
    redis_server.stop()
    session.remember(session.memo_id("note"), "unstored")
    with pytest.raises(Refusal):
        await vault.commit(session)
    redis_server.start()
    assert await restored(vault, token) == "value-1"


async def test_what_was_erased_is_not_put_back(open_at, redis_server):
    one, other = await open_at(redis_server.url), await open_at(redis_server.url)
    token = await learn(one, "value-1")
    await other.erase(await other.session("caller", None))
    await asyncio.sleep(0.3)
    flush(redis_server)
    assert [await restored(other, token), await restored(one, token)] == [None, None]


async def test_the_documented_permissions_are_enough(open_at, tmp_path):
    rule = re.search(
        r"^ACL SETUSER .*?(?=```)", (ROOT / "docs/operations.md").read_text(), re.M | re.S
    )
    with RedisServer(tmp_path / "redis") as server:
        server.client.execute_command(*rule[0].split())
        vault = await open_at(f"redis://gateway:PASSWORD@127.0.0.1:{server.port}/1")
        token = await learn(vault, "value-1")
        await note(vault, "one")
        await vault.check()
        flush(server)
        assert await restored(vault, token) == "value-1"
        assert await Admin(vault).rotate(MASTER_KEY + "-next") == 1
        await vault.erase(await vault.session("caller", None))


async def test_with_real_workers(serve, redis_server, provider):  # noqa: F811
    flags = ("--workers", 2, "--vault", redis_server.url)
    gateway = await serve(POLICY, *flags, GATEWAY_KEY=MASTER_KEY)
    await eventually(lambda: redis_server.client.zcard("gateway:present") == 2)
    await says(gateway, f'{{"customer": "{NAME}"}}')
    flush(redis_server)
    replies = await asyncio.gather(*(says(gateway, f"Write to {NAME}") for _ in range(10)))
    assert {reply.status for reply in replies} == {200}, gateway.output
    assert NAME not in provider.everything
