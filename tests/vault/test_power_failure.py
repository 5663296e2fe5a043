"""What no client will send again is on disk before the answer.

The disk here keeps the vault's files as they were at the last sync of its journal.
"""

import os
import shutil
import threading

import pytest

from tests.support import chat
from tests.support.values import EMAIL


class Disk:
    def __init__(self, folder):
        self.folder = folder
        self.threads = []

    def keep(self, data_dir):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        # Reading the main file from here would give up SQLite's locks on it.
        assert (
            os.system(
                f"cp {data_dir}/vault.db {data_dir}/vault.db-wal {data_dir}/master.key {self.folder}"
            )
            == 0
        )


@pytest.fixture
async def gateway(start, provider):
    return await start(f"mcp_servers: {{crm: {{url: '{provider.url}/mcp'}}}}")


@pytest.fixture
def disk(gateway, tmp_path, monkeypatch):
    disk, journal = Disk(tmp_path / "after"), (gateway.data_dir / "vault.db-wal").stat()

    def fsync(descriptor):
        if os.path.samestat(os.fstat(descriptor), journal):
            disk.threads.append(threading.current_thread())
            disk.keep(gateway.data_dir)

    disk.keep(gateway.data_dir)
    monkeypatch.setattr(os, "fsync", fsync)
    return disk


async def is_there(start, disk):
    survivor = await start(data_dir=disk.folder)
    return (await survivor.request("GET", "/gateway/sessions/run/state")).status == 200


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/gateway/sessions/run/state", {"to": EMAIL}),
        ("POST", "/gateway/sessions/run/values", {"class": "email", "value": EMAIL}),
        ("POST", "/s/run/mcp/crm", {"jsonrpc": "2.0", "id": 1, "method": "resources/read"}),
        ("POST", "/s/run/v1/responses", {"input": EMAIL}),
    ],
)
async def test_a_write_outlasts_it(gateway, provider, disk, start, method, path, body):
    provider.answer = {"id": "resp_1", "object": "response", "output": []}
    if "mcp" in path:
        provider.answer = {"jsonrpc": "2.0", "id": 1, "result": {"contents": [{"text": EMAIL}]}}
    assert (await gateway.request(method, path, body)).status == 200
    assert await is_there(start, disk)


async def test_a_value_that_a_model_request_taught_first(gateway, disk, start):
    await gateway.post({"messages": [chat.user(EMAIL)]}, "/s/run/v1/chat/completions")
    await gateway.request(
        "POST", "/gateway/sessions/run/values", {"class": "email", "value": EMAIL}
    )
    assert await is_there(start, disk)


async def test_an_erasure_outlasts_it(gateway, disk, start):
    await gateway.request("PUT", "/gateway/sessions/run/state", {"to": EMAIL})
    disk.keep(gateway.data_dir)
    assert (await gateway.request("DELETE", "/gateway/sessions/run")).status == 204
    assert not await is_there(start, disk)
    assert threading.current_thread() not in disk.threads


async def test_a_model_request_does_not_wait_for_the_disk(gateway, disk):
    await gateway.chat(chat.user(EMAIL))
    assert disk.threads == []


async def test_nor_does_a_stored_response_that_teaches_nothing(gateway, provider, disk):
    provider.answer = {"id": "resp_1", "object": "response", "output": []}
    await gateway.post({"input": EMAIL}, "/v1/responses")
    disk.threads.clear()
    assert (await gateway.post({"input": EMAIL}, "/v1/responses")).status == 200
    assert disk.threads == []
