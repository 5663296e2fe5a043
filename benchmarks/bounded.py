"""What a costly request does to one worker and its other callers: `python -m benchmarks.bounded`.

Each body is sent to a new gateway, alone and then six times at once. Meanwhile another caller
sends one small request after another.
"""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import aiohttp
import orjson
import psutil
import uvloop
from aiohttp import web

from benchmarks import chat, hostile, workloads
from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.proxies import GATEWAY, PROXIES, Site
from gateway.demo.provider import on_loopback

MB = 1 << 20
AT_ONCE = 6
_PAUSE_SECONDS = 0.01
_WARMING_REQUESTS = 200
"""The first requests of a worker load its word lists."""


class Figures(NamedTuple):
    statuses: set[int]
    cpu_seconds: float
    """Of the worker and its children, with what the other caller's requests cost."""
    longest_wait: float
    peak_bytes: int


async def _post(client: aiohttp.ClientSession, url: str, key: str, body: bytes) -> int:
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    async with client.post(url + chat.CHAT.path, data=body, headers=headers) as reply:
        await reply.read()
        return reply.status


async def _small_request(client: aiohttp.ClientSession, url: str, random: Random) -> float:
    body = orjson.dumps({"model": "any", "messages": workloads.short_messages(random)[0]})
    begun = perf_counter()
    if await _post(client, url, "another caller", body) != 200:
        raise BenchmarkError("The other caller's request failed.")
    return perf_counter() - begun


def _cpu_seconds(gateway: Running) -> float:
    ended = psutil.Process(gateway.pid).cpu_times()
    return gateway.cpu_seconds() + float(ended.children_user + ended.children_system)


async def measure(gateway: Running, bodies: list[bytes]) -> Figures:
    def send(client: aiohttp.ClientSession) -> list[Awaitable[int]]:
        return [_post(client, gateway.url, "one caller", body) for body in bodies]

    return await measure_while(gateway, send, Random(len(bodies)))


async def measure_while(
    gateway: Running, send: Callable[[aiohttp.ClientSession], list[Awaitable[int]]], random: Random
) -> Figures:
    """`send` starts the costly requests, each of which gives its status."""
    wait, peak = 0.0, 0
    async with aiohttp.ClientSession() as client:
        for _ in range(_WARMING_REQUESTS):
            await _small_request(client, gateway.url, random)
        before = _cpu_seconds(gateway)
        costly = asyncio.gather(*send(client))
        while not costly.done():
            wait = max(wait, await _small_request(client, gateway.url, random))
            with suppress(psutil.Error):  # a child has just ended
                peak = max(peak, gateway.memory_bytes())
            await asyncio.wait([costly], timeout=_PAUSE_SECONDS)
        return Figures(set(await costly), _cpu_seconds(gateway) - before, wait, peak)


def _provider() -> AbstractAsyncContextManager[str]:
    completion = chat.completion(0, {"role": "assistant", "content": "Noted."})

    async def answer(request: web.BaseRequest) -> web.Response:
        await request.release()
        return web.Response(body=completion, content_type="application/json")

    return on_loopback(web.ServerRunner(web.Server(answer, access_log=None)))


@asynccontextmanager
async def new_gateway() -> AsyncIterator[Running]:
    proxy = PROXIES[GATEWAY]
    with TemporaryDirectory(prefix="gateway-bounded-") as name:
        folder = Path(name)
        (policy := folder / "policy.yaml").write_text(hostile.POLICY)
        async with _provider() as upstream:
            site = Site(proxy.find(None) or proxy.program, upstream, free_port(), folder, policy, 1)
            async with started(proxy.launch(site), site.port, folder) as running:
                yield running


async def row(name: str) -> str:
    bodies = [hostile.body_of(name, seed) for seed in range(1 + AT_ONCE)]
    async with new_gateway() as gateway:
        alone = await measure(gateway, bodies[:1])
        six = await measure(gateway, bodies[1:])
    cells = (
        name.replace("_", " "),
        f"{len(bodies[0]) / 1000:,.0f} KB",
        ", ".join(map(str, sorted(alone.statuses | six.statuses))),
        f"{alone.cpu_seconds:.2f} s",
        f"{alone.peak_bytes / MB:.0f} MB",
        f"{alone.longest_wait * 1e3:.0f} ms",
        f"{six.peak_bytes / MB:.0f} MB",
        f"{six.longest_wait * 1e3:.0f} ms",
    )
    return f"| {' | '.join(cells)} |"


async def _run(names: list[str]) -> None:
    print("| Body | Size | Status | CPU | Memory | Wait | Memory with six | Wait with six |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in names:
        print(await row(name), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("body", nargs="?", choices=hostile.MESSAGES, help="all, if left out")
    body = parser.parse_args().body
    try:
        uvloop.run(_run([body] if body else list(hostile.MESSAGES)))
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
