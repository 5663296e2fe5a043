"""One worker at its stated limits: `python -m benchmarks.scale [streams|flat|values|stall]`."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from random import Random
from statistics import median
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from time import perf_counter

import orjson
import uvloop

from benchmarks import chat, samples, workloads
from benchmarks.exchange import Conversation, Exchange, Stream, tickets
from benchmarks.load import Receipt, send_all
from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.provider import Provider, Visit
from benchmarks.proxies import GATEWAY, PROXIES, Site
from gateway.server.workers import allow_many_connections

MB = 1 << 20
SOURCE = workloads.Source(Random(1), orjson.dumps, Path())


@dataclass(frozen=True)
class Bench:
    provider: Provider
    upstream: str
    folder: Path

    @asynccontextmanager
    async def gateway(self, name: str, more_policy: str = "") -> AsyncIterator[Running]:
        """Starting one of the same name again finds its vault."""
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        policy = folder / "policy.yaml"
        policy.write_text(f"{workloads.POLICY.read_text()}\n{more_policy}")
        proxy = PROXIES[GATEWAY]
        site = Site(
            proxy.find(None) or proxy.program, self.upstream, free_port(), folder, policy, 1
        )
        async with started(proxy.launch(site), site.port, folder) as running:
            yield running

    async def send(self, url: str, batch: list[Conversation], at_a_time: int) -> list[Receipt]:
        """Only a run in which every request was served, and nothing leaked, gives a figure."""
        visits = {exchange.ticket: Visit(exchange) for [exchange] in batch}
        self.provider.visits |= visits
        receipts = await send_all(url, chat.CHAT, batch, at_a_time)
        for receipt in receipts:
            visit = self.provider.visits.pop(receipt.ticket)
            if receipt.status != 200 or b'"error"' in receipt.body:
                raise BenchmarkError(f"A request failed: {receipt.body[-300:]!r}")
            if any(value.encode() in visit.seen for value in visit.exchange.planted):
                raise BenchmarkError("The provider saw a planted value.")
        return receipts


async def streams(bench: Bench, count: int = 2000) -> str:
    async with bench.gateway("streams") as gateway:
        batch = [_stream(events=20, seconds_apart=1) for _ in range(count)]
        sending, peak = asyncio.create_task(bench.send(gateway.url, batch, count)), 0
        while not (await asyncio.wait([sending], timeout=0.5))[0]:
            peak = max(peak, gateway.memory_bytes())
    first_end = min(receipt.pieces[-1][0] for receipt in sending.result())
    at_once = sum(receipt.pieces[0][0] < first_end for receipt in sending.result())
    return f"{at_once:,} streams open at once: {peak / MB:.0f} MB at the peak"


async def flat(bench: Bench, count: int = 200_000) -> str:
    """Every request has new values. Half go to one session, and half to sessions of 100."""
    sizes = []
    async with bench.gateway("flat", f"expire_days: {5 / 86400:f}") as gateway:
        for number in range(count // 200):
            await bench.send(gateway.url, _small(100), 8)
            await bench.send(f"{gateway.url}/s/{number}", _small(100), 8)
            sizes.append(gateway.memory_bytes() / MB)
        on_disk = sum(file.stat().st_size for file in bench.folder.glob("flat/data/vault.db*"))
    tenth = len(sizes) // 10
    tenths = " ".join(f"{median(sizes[n * tenth : (n + 1) * tenth]):.0f}" for n in range(10))
    return f"{count:,} requests, 5 s expiry: MB by tenth {tenths}; vault {on_disk / MB:.1f} MB"


async def values(bench: Bench, count: int = 1_000_000) -> str:
    async with bench.gateway("few") as few, bench.gateway("many") as many:
        await bench.send(few.url, [_teaching(1000)], 1)
        for _ in range(count // 1000):
            await bench.send(many.url, [_teaching(1000)], 1)
        rounds = [[await _cost(bench, gateway) for gateway in (few, many)] for _ in range(7)]
        low, high = map(median, zip(*rounds, strict=True))
        taught = many.memory_bytes()
    async with bench.gateway("many") as many:
        seconds, gap = await _beside_a_stream(bench, many, _stream(events=20, seconds_apart=0))
        loaded = many.memory_bytes()
    return (
        f"a small request costs {low * 1e6:.0f} us with 1,000 known values and {high * 1e6:.0f} us"
        f" with {count:,} ({high / low:.2f} times), in {taught / MB:.0f} MB. After a restart they"
        f" load in {seconds:.1f} s into {loaded / MB:.0f} MB; a stream beside waits {gap * 1e3:.0f}"
        " ms at most"
    )


async def stall(bench: Bench, size: int = 30 * MB) -> str:
    random = SOURCE.random
    texts = [f"{samples.prose(random, 4000)} {samples.email(random)}" for _ in range(size // 4000)]
    lines = []
    for shape, contents in (("many messages", texts), ("one message", [" ".join(texts)])):
        async with bench.gateway(shape) as gateway:
            seconds, gap = await _beside_a_stream(bench, gateway, _request(contents))
        lines.append(f"in {shape}, {seconds:.1f} s, and a stream waits {gap * 1e3:.0f} ms at most")
    return f"{size // MB} MB " + "; ".join(lines)


async def _cost(bench: Bench, gateway: Running) -> float:
    """Every request has the same two values, so that the session does not grow."""
    planted = ("pat@example.test", "+1 415 555 0132")
    texts = (samples.prose(SOURCE.random, 800) + " " + " or ".join(planted) for _ in range(500))
    batch = [_request([text], planted) for text in texts]
    before = gateway.cpu_seconds()
    await bench.send(gateway.url, batch, 8)
    return (gateway.cpu_seconds() - before) / len(batch)


async def _beside_a_stream(
    bench: Bench, gateway: Running, job: Conversation
) -> tuple[float, float]:
    """How long the job takes, and the longest silence of streams with an event every 20 ms."""

    async def work() -> float:
        await asyncio.sleep(0.2)
        begun = perf_counter()
        await bench.send(gateway.url, [job], 1)
        return perf_counter() - begun

    await bench.send(f"{gateway.url}/s/beside", _small(200), 8)  # which loads the word lists
    working, gap = asyncio.create_task(work()), 0.0
    while not working.done():
        [receipt] = await bench.send(f"{gateway.url}/s/beside", [_stream(100, 0.02)], 1)
        moments = [receipt.sent_at, *(moment for moment, _ in receipt.pieces)]
        gap = max(gap, *(later - earlier for earlier, later in pairwise(moments)))
    return working.result(), gap


def _small(count: int) -> list[Conversation]:
    return list(islice(workloads.small(SOURCE), count))


def _stream(events: int, seconds_apart: float) -> Conversation:
    [exchange] = next(workloads.stream(SOURCE))
    reply = Stream(chat.events(exchange.ticket, ["word, "] * events), seconds_apart)
    return [replace(exchange, answer=lambda _: reply)]


def _teaching(count: int) -> Conversation:
    """Addresses, which no detector would find, so each must be indexed."""
    random = SOURCE.random
    streets = ("".join(random.choices(ascii_lowercase, k=8)).title() for _ in range(count))
    rows = [{"address1": f"{random.randrange(1, 999)} {street} Road"} for street in streets]
    return _request([orjson.dumps(rows).decode()], (rows[0]["address1"],))


def _request(contents: list[str], planted: tuple[str, ...] = ()) -> Conversation:
    ticket = next(tickets)
    messages = [{"role": "user", "content": content} for content in contents]
    reply = chat.completion(ticket, {"role": "assistant", "content": "Noted."})
    return [
        Exchange(ticket, orjson.dumps(chat.request(ticket, messages)), lambda _: reply, planted)
    ]


TRIALS = {trial.__name__: trial for trial in (streams, flat, values, stall)}


async def _run(names: list[str]) -> None:
    provider = Provider(chat.CHAT)
    async with provider.listening() as upstream:
        for name in names:
            with TemporaryDirectory(prefix="gateway-scale-") as folder:
                print(f"{name}: {await TRIALS[name](Bench(provider, upstream, Path(folder)))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", nargs="?", choices=TRIALS, help="all of them, if left out")
    trial = parser.parse_args().trial
    allow_many_connections()
    try:
        uvloop.run(_run([trial] if trial else list(TRIALS)))
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
