import os

import pytest
from hypothesis import settings

from tests.support import chat
from tests.support.harness import Harness
from tests.support.provider import Provider
from tests.support.redis import redis_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in os.environ:
        if name.startswith("GATEWAY_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _quick_roll_call(monkeypatch):
    monkeypatch.setattr("gateway.vault.roll_call.BEAT_SECONDS", 0.02)


@pytest.fixture
async def provider(aiohttp_raw_server):
    mock = Provider()
    mock.answer = chat.answering(chat.assistant("ok"))
    server = await aiohttp_raw_server(mock.handle)
    mock.url = f"http://127.0.0.1:{server.port}"
    return mock


@pytest.fixture
async def start(provider, tmp_path):
    """`await start(policy_text, **settings)` gives a running Harness with a vault of its own."""
    started = []

    async def start(policy="", **settings):
        folder = settings.pop("data_dir", tmp_path / f"data{len(started)}")
        started.append(Harness(provider, policy, folder, **settings))
        return await started[-1].start()

    yield start
    for harness in started:
        await harness.stop()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
