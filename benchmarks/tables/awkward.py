"""Texts and patterns that make a careless scanner quadratic or worse."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from random import Random

from benchmarks import chat, samples
from benchmarks.compare import Arm, Bench, Sample, heading, multiple, row, seconds
from benchmarks.exchange import Exchange, Stream, always
from benchmarks.processes import Running
from benchmarks.tables.inputs import taught
from benchmarks.workloads import Workload, tool_result

Text = Callable[[int], str]

SMALL, LARGE = 200_000, 2_000_000
TEXTS: dict[str, Text] = {
    "English prose": lambda size: samples.prose(Random(0), size),
    "One letter": lambda size: "a" * size,
    "Digits and spaces": lambda size: "".join(Random(0).choices("0123456789   ", k=size)),
    "Open brackets": lambda size: "".join(Random(0).choices("[{(<", k=size)),
    "One bracket": lambda size: "[" * size,
    "Hashes": lambda size: Random(0).randbytes(size // 2).hex("\n", 32)[:size],
    "Hash signs": lambda size: "#" * size,
}
PATTERNS = ("(a+)+b", "(?:a|aa)+(?=b)")
"""RE2 takes the first. The look-ahead leaves the second to a backtracking engine."""

_CHARACTERS_PER_EVENT = 400


async def awkward(bench: Bench) -> AsyncIterator[str]:
    """CPU ms for 200 KB and for 2 MB, in a request and in a streamed reply. Linear growth is 10.

    A user's pattern is run once on one letter, and may be refused.
    """
    yield heading("Text", "Request", "2 MB", "Growth", "Streamed reply", "2 MB", "Growth")
    gateway = await bench.start()
    for name, text in TEXTS.items():
        arms = await _arms(bench, gateway, text)
        yield row(name, *_cells(*(await bench.compare(arms)).values()))
    for pattern in PATTERNS:
        gateway = await bench.start(policy=f"classes: {{mine: {{pattern: '{pattern}'}}}}")
        arms = await _arms(bench, gateway, lambda size: "a" * size + "!b")
        got = [[await bench.attempt(arm, [next(arm.conversations)])] for arm in arms.values()]
        yield row(f"`{pattern}`".replace("|", r"\|"), *_cells(*got))


async def _arms(bench: Bench, gateway: Running, text: Text) -> dict[str, Arm]:
    return {
        f"{exchange.__name__}, {size}": await taught(bench, _arm(gateway, exchange, text(size)))
        for exchange in (tool_result, _streamed_reply)
        for size in (SMALL, LARGE)
    }


def _arm(gateway: Running, exchange: Callable[[str], Exchange], text: str) -> Arm:
    workload = Workload(
        lambda _: iter(lambda: [exchange(text)], None), 1, 1, protocol=chat.ANY_TEXT
    )
    return Arm(gateway, workload)


def _streamed_reply(text: str) -> Exchange:
    exchange = tool_result("Done.", stream=True)
    starts = range(0, len(text), _CHARACTERS_PER_EVENT)
    pieces = [text[start : start + _CHARACTERS_PER_EVENT] for start in starts]
    reply = Stream(chat.events(exchange.ticket, pieces), 0)
    return replace(exchange, answer=always(reply))


def _cells(*got: list[Sample]) -> list[str]:
    return [
        cell
        for small, large in (got[:2], got[2:])
        for cell in (_ms(small), _ms(large), f"{multiple(large, small):.1f}")
    ]


def _ms(got: list[Sample]) -> str:
    return f"{seconds(got) * 1e3:,.0f}" + ", refused" * any(sample.faults for sample in got)
