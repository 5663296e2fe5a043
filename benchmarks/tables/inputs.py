"""What a byte costs, by the kind of text and by its size."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import pairwise
from math import log10
from random import Random

from benchmarks import texts
from benchmarks.compare import Arm, Bench, Sample, heading, multiple, row, seconds
from benchmarks.exchange import Conversation
from benchmarks.processes import Running
from benchmarks.texts import ENGLISH, KINDS, Kind
from benchmarks.workloads import Source, Workload, tool_result

BYTES_PER_PERSON = {"No values": 0, "4 values in 4 KB": 4000, "4 values in 400 B": 400}
SIZES = {"1 KB": 1000, "30 KB": 30_000, "300 KB": 300_000, "3 MB": 3_000_000, "30 MB": 30_000_000}


async def inputs(bench: Bench) -> AsyncIterator[str]:
    """CPU per byte of a new 100 KB tool result, as a multiple of English prose's (and in ns).

    Half of the values are in declared fields and half are detected. The session knows 1,000 more.
    """
    yield heading("Text", *BYTES_PER_PERSON)
    gateway = await bench.start()
    columns = []
    for apart in BYTES_PER_PERSON.values():
        arms = {name: await arm(bench, gateway, KINDS[name], 100_000, apart) for name in KINDS}
        columns.append(await bench.compare(arms))
    for name in KINDS:
        cells = (
            f"{multiple(got[name], got[ENGLISH], per_byte=True):.1f} ({_ns(got[name]):.0f})"
            for got in columns
        )
        yield row(name, *cells)


async def sizes(bench: Bench) -> AsyncIterator[str]:
    """CPU ns per byte with 4 values in 4 KB (and how the cost grows for ten times the input).

    The largest size is sent once.
    """
    yield heading("Text", *SIZES)
    gateway = await bench.start()
    for name, kind in KINDS.items():
        arms = {size: await arm(bench, gateway, kind, size, 4000) for size in SIZES.values()}
        largest = arms.pop(max(arms))
        got = [*(await bench.compare(arms)).values()]
        got.append([await bench.sample(name, largest, [next(largest.conversations)])])
        cells = (f"{_ns(big):.0f} ({growth(small, big):.1f})" for small, big in pairwise(got))
        yield row(name, f"{_ns(got[0]):.0f}", *cells)


async def arm(bench: Bench, gateway: Running, kind: Kind, size: int, apart: int) -> Arm:
    per_round = min(100, 400_000 // size) or 1
    return await taught(
        bench, Arm(gateway, Workload(partial(_results, kind, size, apart), per_round, 1))
    )


async def taught(bench: Bench, learner: Arm) -> Arm:
    await bench.sample("customers", learner, [[tool_result(texts.customers(Random(1)))]])
    return learner


def growth(small: list[Sample], big: list[Sample]) -> float:
    tenfolds = log10(big[0].size / small[0].size)
    return float((seconds(big) / seconds(small)) ** (1 / tenfolds))


def _results(kind: Kind, size: int, apart: int, source: Source) -> Iterator[Conversation]:
    while True:
        people = [texts.person(source.random) for _ in range(apart and max(size // apart, 1))]
        text = texts.written(kind, source.random, size, people)
        planted = tuple(value for each in people[:2] + people[-2:] for value in each.values())
        yield [tool_result(text, planted, kind.encode)]


def _ns(samples: list[Sample]) -> float:
    return seconds(samples) / samples[0].size * 1e9
