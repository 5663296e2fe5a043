"""Sets the gateway beside itself: several arms, each a process and a workload, run in turn."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from math import ceil
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import TypeVar

import orjson

from benchmarks import judge
from benchmarks.chat import CHAT
from benchmarks.exchange import Conversation, Protocol
from benchmarks.load import ROUND_SECONDS, send_all
from benchmarks.measure import SETTLE_SECONDS
from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.provider import Provider
from benchmarks.proxies import GATEWAY, PROXIES, Site
from benchmarks.workloads import POLICY, RECORDINGS, Source, Workload

Name = TypeVar("Name")
_callers = count()


class Arm:
    """A caller of its own, so arms share no session. Like workloads get the same content."""

    def __init__(self, proxy: Running, workload: Workload) -> None:
        self.proxy = proxy
        self.workload = workload
        self.protocol = _with_new_key(workload.protocol)
        self.conversations = workload.conversations(Source(Random(0), orjson.dumps, RECORDINGS))


@dataclass(frozen=True)
class Sample:
    seconds: float
    """CPU time per request."""
    size: float
    """Bytes per request."""
    faults: frozenset[str]


@dataclass
class Bench:
    rounds: int
    scale: float
    folder: Path
    stack: AsyncExitStack
    provider: Provider
    upstream: str
    faults: set[str] = field(default_factory=set)
    """Any of these makes the figures void."""

    async def start(self, *flags: str, policy: str = "", name: str = GATEWAY) -> Running:
        """A proxy with an empty vault, until the bench closes."""
        folder = Path(mkdtemp(dir=self.folder))
        file = folder / "policy.yaml"
        file.write_text(policy or POLICY.read_text())
        proxy = PROXIES[name]
        site = Site(proxy.find(None) or proxy.program, self.upstream, free_port(), folder, file, 1)
        launch = proxy.launch(site)
        launch = replace(launch, command=[*launch.command, *flags])
        return await self.stack.enter_async_context(started(launch, site.port, folder))

    async def compare(self, arms: Mapping[Name, Arm]) -> dict[Name, list[Sample]]:
        """A sample of each arm for each round, after a warm-up."""
        samples: dict[Name, list[Sample]] = {name: [] for name in arms}
        order = list(arms)
        for name, arm in arms.items():
            await self.sample(name, arm, self.batch(arm, share=0.25))
        for _ in range(self.rounds):
            for name in order:
                arm = arms[name]
                samples[name].append(await self.sample(name, arm, self.batch(arm)))
            order.append(order.pop(0))
        return samples

    def batch(self, arm: Arm, share: float = 1) -> list[Conversation]:
        return list(islice(arm.conversations, ceil(arm.workload.per_round * self.scale * share)))

    async def sample(self, name: object, arm: Arm, batch: list[Conversation]) -> Sample:
        sample = await self.attempt(arm, batch)
        self.faults.update(f"{name}: {fault}" for fault in sample.faults)
        return sample

    async def attempt(self, arm: Arm, batch: list[Conversation]) -> Sample:
        """As `sample`, where a refusal is a fair result."""
        exchanges = list(chain.from_iterable(batch))
        self.provider.protocol = arm.protocol
        self.provider.expect(exchanges)
        before = arm.proxy.cpu_seconds()
        try:
            receipts = await send_all(arm.proxy.url, arm.protocol, batch, arm.workload.at_a_time)
        except TimeoutError:
            raise BenchmarkError(f"a round took over {ROUND_SECONDS} s.") from None
        await asyncio.sleep(SETTLE_SECONDS)
        spent = arm.proxy.cpu_seconds() - before
        visits = self.provider.visits
        faults = {judge.fault(arm.protocol, visits[each.ticket], each) for each in receipts}
        if any(map(judge.leaked, visits.values())):
            faults.add("the provider saw a planted value")
        size = sum(len(exchange.body) for exchange in exchanges) / len(exchanges)
        return Sample(spent / len(exchanges), size, frozenset(filter(None, faults)))


@asynccontextmanager
async def open_bench(rounds: int, scale: float) -> AsyncIterator[Bench]:
    provider = Provider(CHAT)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="gateway-bench-")))
        upstream = await stack.enter_async_context(provider.listening())
        yield Bench(rounds, scale, folder, stack, provider, upstream)


def seconds(samples: list[Sample]) -> float:
    return median(sample.seconds for sample in samples)


def multiple(samples: list[Sample], base: list[Sample], *, per_byte: bool = False) -> float:
    """The median of each round's ratio."""
    return median(
        own.seconds / other.seconds * (other.size / own.size if per_byte else 1)
        for own, other in zip(samples, base, strict=True)
    )


def heading(*titles: str) -> str:
    return f"{row(*titles)}\n{'|---' * len(titles)}|"


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def _with_new_key(protocol: Protocol) -> Protocol:
    key = f"benchmark-key-{next(_callers)}"
    headers = {name: text.replace("benchmark-key", key) for name, text in protocol.headers.items()}
    return replace(protocol, headers=headers)
