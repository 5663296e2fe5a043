"""Every protocol beside Chat."""

from collections.abc import AsyncIterator
from dataclasses import replace

from benchmarks.compare import Arm, Bench, heading, multiple, row, seconds
from benchmarks.dialects.base import Dialect, translated
from benchmarks.dialects.gemini import GEMINI
from benchmarks.dialects.messages import MESSAGES, THINKING
from benchmarks.dialects.plain import COMPLETIONS, EMBEDDINGS, MODERATIONS
from benchmarks.dialects.responses import RESPONSES
from benchmarks.workloads import WORKLOADS

PER_ROUND = {"small": 400, "agent": 16, "large": 10, "stream": 20}
DIALECTS: dict[str, tuple[Dialect, tuple[str, ...]]] = {
    "Responses": (RESPONSES, tuple(PER_ROUND)),
    "Messages": (MESSAGES, tuple(PER_ROUND)),
    "Messages, thinking": (THINKING, ("agent",)),
    "Gemini": (GEMINI, tuple(PER_ROUND)),
    "Completions": (COMPLETIONS, ("small", "large", "stream")),
    "Embeddings": (EMBEDDINGS, ("small", "large")),
    "Moderations": (MODERATIONS, ("small", "large")),
}


async def protocols(bench: Bench) -> AsyncIterator[str]:
    """CPU per request as a multiple of Chat's, on the same content as each SDK writes it."""
    yield heading("Workload", "Chat, µs", *DIALECTS)
    gateway = await bench.start()
    for name, per_round in PER_ROUND.items():
        workload = replace(WORKLOADS[name], per_round=per_round)
        arms = {"Chat": Arm(gateway, workload)} | {
            title: Arm(gateway, translated(workload, dialect))
            for title, (dialect, workloads) in DIALECTS.items()
            if name in workloads
        }
        got = await bench.compare(arms)
        ratios = (f"{multiple(got[t], got['Chat']):.2f}" if t in got else "-" for t in DIALECTS)
        yield row(name, f"{seconds(got['Chat']) * 1e6:,.0f}", *ratios)
