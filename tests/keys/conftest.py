import socket

import pytest

from gateway.server import renewed
from tests.support.provider import Provider


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """The clouds' libraries look for a metadata service unless they are told otherwise."""
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost", "0.0.0.0"):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(renewed, "PAUSE_SECONDS", 0.01)


@pytest.fixture
async def service(aiohttp_raw_server):
    """A second mock: an issuer, or a cloud's token endpoint."""
    mock = Provider()
    mock.url = f"http://127.0.0.1:{(await aiohttp_raw_server(mock.handle)).port}"
    return mock
