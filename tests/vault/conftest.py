import pytest

from gateway.vault.stores import open_store
from gateway.vault.vault import Vault
from tests.support.redis import MASTER_KEY, RedisServer


@pytest.fixture(params=["sqlite", "redis"])
def vault_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite://{tmp_path}/vault.db"
        return
    with RedisServer(tmp_path / "redis") as server:
        yield server.url


@pytest.fixture
async def open_at(tmp_path):
    """`await open_at(url)` gives one more worker's view of a vault."""
    stores = []

    async def open_at(url, keys=MASTER_KEY, lifetime=3600):
        stores.append(open_store(url, tmp_path))
        return await Vault.open(stores[-1], keys, lifetime)

    yield open_at
    for store in stores:
        await store.close()


@pytest.fixture
def worker(open_at, vault_url):
    return lambda **options: open_at(vault_url, **options)
