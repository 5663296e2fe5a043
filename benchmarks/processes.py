"""Starts a proxy on loopback, reads its CPU time and memory, and stops it."""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psutil

START_SECONDS = 90
STOP_SECONDS = 5


class BenchmarkError(Exception):
    """Something that stops a measurement. The message is all that a user needs."""


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    ready_path: str | None = None
    """Unset, an open port is enough: a peer might pass an unknown path on to a real provider."""


@dataclass(frozen=True)
class Running:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return sum(map(_cpu_seconds, self._tree()))

    def memory_bytes(self) -> int:
        return sum(process.memory_info().rss for process in self._tree())

    def _tree(self) -> list[psutil.Process]:
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]


def _cpu_seconds(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # What clock_getcpuclockid(3) returns: all threads, in nanoseconds. /proc has 10 ms ticks.
        return time.clock_gettime(~process.pid << 3 | 2)
    return float(sum(process.cpu_times()[:2]))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@asynccontextmanager
async def started(launch: Launch, port: int, folder: Path) -> AsyncIterator[Running]:
    """The proxy gets none of the user's keys or settings, and `folder` as its home."""
    env = {"PATH": os.environ.get("PATH", ""), "HOME": str(folder), **launch.env}
    log = folder / "output.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *launch.command,
            env=env,
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not await _is_ready(port, launch.ready_path):
            if process.returncode is not None or time.monotonic() > deadline:
                output_end = log.read_text(errors="replace")[-2000:]
                raise BenchmarkError(f"{launch.command[0]} did not start:\n{output_end}")
            await asyncio.sleep(0.05)
        yield Running(f"http://127.0.0.1:{port}", process.pid)
    finally:
        await _stop(process)


async def _is_ready(port: int, path: str | None) -> bool:
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
        if path is None:
            return True
        timeout = aiohttp.ClientTimeout(total=2)
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}", timeout=timeout) as got:
            return got.status == 200
    except (OSError, aiohttp.ClientError):
        return False


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        except TimeoutError:
            os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
