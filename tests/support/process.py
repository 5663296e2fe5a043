"""The real `gateway` command, in a process of its own."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress

import aiohttp
import psutil
import pytest

from tests.support.harness import Harness
from tests.support.needs import ROOT

COMMAND = (sys.executable, "-m", "gateway")


async def run_gateway(*arguments, stdin=b"", **env):
    """The exit status, and all that was printed."""
    process = await asyncio.create_subprocess_exec(
        *COMMAND,
        *map(str, arguments),
        cwd=ROOT,
        env=os.environ | env,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate(stdin)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    return process.returncode, output.decode()


async def eventually(condition, seconds=15):
    async with asyncio.timeout(seconds):
        while not (found := await _resolved(condition())):
            await asyncio.sleep(0.02)
    return found


async def _resolved(value):
    return await value if asyncio.iscoroutine(value) else value


class GatewayProcess(Harness):
    """Each request has a new connection, so that any worker may get it."""

    def __init__(self, provider, policy, folder, flags, env):
        super().__init__(provider, policy, folder / "data")
        folder.mkdir(exist_ok=True)
        self.policy_file = folder / "policy.yaml"
        self.policy_file.write_text(policy)
        self._log = folder / "output.log"
        self._flags = ["--policy", self.policy_file, "--data-dir", self.data_dir, *flags]
        self._env = {"GATEWAY_UPSTREAM": provider.url, "GATEWAY_PORT": "0", **env}

    @property
    def output(self):
        return self._log.read_text()

    async def start(self):
        with self._log.open("wb") as log:
            self.process = await asyncio.create_subprocess_exec(
                *COMMAND,
                "serve",
                *map(str, self._flags),
                cwd=ROOT,
                env=os.environ | self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._stack.push_async_callback(self.kill)
        await eventually(lambda: "Listening" in self.output or self.process.returncode is not None)
        assert self.process.returncode is None, self.output
        self.url = re.search(r"Listening on (\S+)\. ", self.output)[1]
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        self.http = await self._stack.enter_async_context(
            aiohttp.ClientSession(connector=connector)
        )
        self._openai = None
        return self

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if is_running(child)]

    async def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        await self.process.wait()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
async def serve(provider, tmp_path):
    """`await serve(policy_text, *flags, **environment)` gives a running GatewayProcess."""
    started = []

    async def serve(policy="", *flags, **env):
        folder = tmp_path / f"gateway{len(started)}"
        started.append(GatewayProcess(provider, policy, folder, flags, env))
        return await started[-1].start()

    yield serve
    for process in started:
        await process.stop()
