"""A Redis server on loopback. A test module gets the fixture by importing `redis_server`."""

import shutil
import socket
import subprocess
import time

import pytest
import redis

from tests.support.needs import require

MASTER_KEY = "master-key-of-the-tests-" + "0" * 16


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    def __init__(self, folder, *options):
        self._program = shutil.which("redis-server") or shutil.which("valkey-server")
        require(self._program, "needs redis-server or valkey-server")
        folder.mkdir(exist_ok=True)
        self.port = free_port()
        self._options = ["--port", str(self.port), "--dir", str(folder), *options]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.settings = {"vault": self.url, "master_key": MASTER_KEY}
        """Each `await start(policy, **server.settings)` is one more replica."""
        self.client = redis.Redis("127.0.0.1", self.port)

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--save", "", *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.01)
        raise RuntimeError("Redis did not start")

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server
