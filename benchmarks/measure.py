"""Runs one workload through each proxy in turn, round after round, on the same requests."""

import asyncio
import gc
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import judge
from benchmarks.exchange import Conversation
from benchmarks.load import ROUND_SECONDS, Receipt, send_all
from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.provider import Provider
from benchmarks.proxies import PROXIES, Site
from benchmarks.workloads import Source, Workload

SETTLE_SECONDS = 0.05
"""Work that a proxy does after its last reply, such as writing a log, is counted too."""


@dataclass
class Result:
    """One proxy on one workload. The lists have an entry for each round."""

    idle_bytes: int
    cpu_seconds: list[float] = field(default_factory=list)
    """Per request, or per event where replies are streamed."""
    added_seconds: list[list[float]] = field(default_factory=list)
    requests: int = 0
    leaks: int = 0
    """Requests that showed the provider a planted value."""
    faults: Counter[str] = field(default_factory=Counter)


async def measure(
    workload: Workload, source: Source, programs: dict[str, str], rounds: int, workers: int
) -> dict[str, Result]:
    """Each proxy starts afresh, with an empty vault. `programs` says where each is installed."""
    provider = Provider(workload.protocol)
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(provider.listening())
        running = {}
        for name, program in programs.items():
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="gateway-bench-")))
            site = Site(program, upstream, free_port(), folder, workload.policy, workers)
            launch = PROXIES[name].launch(site)
            running[name] = await stack.enter_async_context(started(launch, site.port, folder))
        return await _Trial(workload, provider, running).run(source, upstream, rounds)


class _Trial:
    def __init__(self, workload: Workload, provider: Provider, running: dict[str, Running]) -> None:
        self._workload = workload
        self._provider = provider
        self._running = running
        self._results = {name: Result(proxy.memory_bytes()) for name, proxy in running.items()}

    async def run(self, source: Source, upstream: str, rounds: int) -> dict[str, Result]:
        workload = self._workload
        conversations = workload.conversations(source)
        warm_up = list(islice(conversations, max(workload.per_round // 4, workload.at_a_time)))
        for name, proxy in self._running.items():
            self._check(self._results[name], await self._send(proxy.url, warm_up))
        direct = median(self._delays(await self._send(upstream, warm_up, alone=not workload.paced)))
        order = list(self._running)
        for _ in range(rounds):
            batch = list(islice(conversations, max(workload.per_round, workload.at_a_time)))
            probes = list(islice(conversations, 0 if workload.paced else ceil(len(batch) / 8)))
            for name in order:
                await self._round(name, batch, probes, direct)
            order.append(order.pop(0))
        return self._results

    async def _round(
        self, name: str, batch: list[Conversation], probes: list[Conversation], direct: float
    ) -> None:
        proxy, result = self._running[name], self._results[name]
        before = proxy.cpu_seconds()
        receipts = await self._send(proxy.url, batch)
        spent = proxy.cpu_seconds() - before
        units = sum(len(visit.events) or 1 for visit in self._provider.visits.values())
        result.cpu_seconds.append(spent / units)
        timed = self._check(result, receipts)
        if probes:
            # Under full load a request mostly waits its turn, so latency is timed one at a time.
            timed = self._check(result, await self._send(proxy.url, probes, alone=True))
        result.added_seconds.append([delay - direct for delay in self._delays(timed)])

    async def _send(
        self, url: str, batch: list[Conversation], alone: bool = False
    ) -> list[Receipt]:
        self._provider.expect(chain.from_iterable(batch))
        at_a_time = 1 if alone else self._workload.at_a_time
        gc.disable()  # A pause in this process would be counted as the proxy's latency.
        try:
            receipts = await send_all(url, self._workload.protocol, batch, at_a_time)
        except TimeoutError:
            raise BenchmarkError(f"a round took over {ROUND_SECONDS} s. Lower --scale.") from None
        finally:
            gc.enable()
        await asyncio.sleep(SETTLE_SECONDS)
        return receipts

    def _check(self, result: Result, receipts: list[Receipt]) -> list[Receipt]:
        """Counts what went wrong, and returns the rest."""
        good = []
        for receipt in receipts:
            visit = self._provider.visits[receipt.ticket]
            result.requests += 1
            result.leaks += bool(judge.leaked(visit))
            if fault := judge.fault(self._workload.protocol, visit, receipt):
                result.faults[fault] += 1
            else:
                good.append(receipt)
        return good

    def _delays(self, receipts: list[Receipt]) -> list[float]:
        protocol, visits = self._workload.protocol, self._provider.visits
        return [
            delay
            for receipt in receipts
            for delay in judge.delays(protocol, visits[receipt.ticket], receipt)
        ]
