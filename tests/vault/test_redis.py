"""What only a remote store can do wrong."""

import pytest

from gateway.errors import Refusal, SetupError
from gateway.vault.store import StoreError
from tests.support.process import eventually
from tests.support.redis import MASTER_KEY, RedisServer, free_port
from tests.vault.acts import learn, note, noted, restored

PASSWORD = "pass" + "-of-the-tests"


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
async def test_a_server_that_may_evict_is_refused_even_without_config(start, tmp_path, policy):
    options = ("--maxmemory-policy", policy, "--rename-command", "CONFIG", "")
    with RedisServer(tmp_path / "r", *options) as server:  # noqa: SIM117
        with pytest.raises(SetupError, match="maxmemory-policy noeviction"):
            await start(**server.settings)


async def test_a_server_that_starts_evicting_is_not_ready(start, redis_server):
    gateway = await start(**redis_server.settings)
    assert (await gateway.request("GET", "/readyz")).status == 200
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    assert (await gateway.request("GET", "/readyz")).status == 503


async def test_a_remote_vault_needs_a_given_key(start, redis_server):
    with pytest.raises(SetupError, match="GATEWAY_KEY"):
        await start(vault=redis_server.url)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{password}x@127.0.0.1:{port}",
        "redis://:{password}@127.0.0.1:{closed}",
        "rediss://:{password}@127.0.0.1:{closed}",
        "redis://:{password}@127.0.0.1:{port}/99",
        "redis://:{password}@127.0.0.1:port",
        "redis://127.0.0.1:{port}?{password}=1",
        "reddis://:{password}@127.0.0.1:{port}",
    ],
)
async def test_no_message_quotes_the_url(start, tmp_path, url):
    with RedisServer(tmp_path / "r", "--requirepass", PASSWORD) as server:
        url = url.format(password=PASSWORD, port=server.port, closed=free_port())
        with pytest.raises(SetupError) as refused:
            await start(vault=url, master_key=MASTER_KEY)
        assert PASSWORD not in str(refused.value)
        await start(vault=f"redis://:{PASSWORD}@127.0.0.1:{server.port}/1", master_key=MASTER_KEY)


async def test_a_request_with_nothing_new_costs_one_round_trip(open_at, redis_server):
    vault = await open_at(redis_server.url)
    await learn(vault, "value-1")
    await vault.store.roll_call.stop()
    before = redis_server.client.info("commandstats")["cmdstat_evalsha"]["calls"]
    await learn(vault, "value-1")
    assert redis_server.client.info("commandstats")["cmdstat_evalsha"]["calls"] == before + 1


@pytest.mark.parametrize("newcomer_is_first", [False, True])
@pytest.mark.parametrize("was_read_back", [False, True])
async def test_a_flush_is_made_good(open_at, redis_server, newcomer_is_first, was_read_back):
    vault, losses = await open_at(redis_server.url), []
    vault.on_loss = losses.append
    token = await learn(vault, "value-1")
    if was_read_back:
        await restored(vault, token)
    redis_server.client.flushall()
    if newcomer_is_first:
        await learn(await open_at(redis_server.url), "value-2")
    assert await learn(vault, "value-1") == token
    assert await restored(await open_at(redis_server.url), token) == "value-1"
    assert losses == [1]


async def test_a_failover_that_lost_the_last_writes_is_made_good(open_at, redis_server):
    one, other = await open_at(redis_server.url), await open_at(redis_server.url)
    await note(one, "kept")
    redis_server.client.save()
    lost = await learn(one, "value-1")
    redis_server.stop()
    with pytest.raises(Refusal, match="cannot be reached"):
        await restored(one, lost)
    redis_server.start()
    later = await learn(other, "value-2")
    assert await restored(one, later) == "value-2"
    assert [await restored(other, lost), await noted(other)] == ["value-1", "kept"]


async def test_a_demoted_primary_is_neither_read_nor_written(open_at, redis_server, tmp_path):
    vault = await open_at(redis_server.url)
    token = await learn(vault, "value-1")
    redis_server.client.replicaof("127.0.0.1", free_port())
    with pytest.raises(Refusal, match="replica"):
        await restored(vault, token)
    with pytest.raises(StoreError):
        await vault.check()
    redis_server.client.replicaof("NO", "ONE")
    assert await eventually(lambda: restored(vault, token)) == "value-1"


async def test_a_full_server_refuses_new_values_and_still_erases(open_at, redis_server):
    vault = await open_at(redis_server.url)
    token = await learn(vault, "value-1")
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(Refusal, match="out of memory"):
        await learn(vault, "value-2")
    assert await restored(vault, token) == "value-1"
    await vault.erase(await vault.session("caller", None))
    assert await restored(vault, token) is None
