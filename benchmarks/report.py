"""Results as a Markdown table that also reads well in a terminal."""

import os
import platform
from collections.abc import Iterator
from statistics import median

from benchmarks.measure import Result
from benchmarks.proxies import GATEWAY, RELAY

_COLUMNS = {
    "Workload": "<8",
    "Proxy": "<16",
    "CPU µs": ">9",
    "Range": ">17",
    "× relay": ">7",
    "p50 ms": ">7",
    "p99 ms": ">7",
    "Idle MB": ">7",
    "Requests": ">8",
    "Failed": ">6",
    "Leaked": ">6",
}
_LEGEND = """\
CPU: all the proxy's processes, per request (per event when streamed); median and range of rounds.
× relay: median of each round's ratio. p50, p99: latency beyond the median with no proxy, for one
request at a time (for each word, under load, when streamed). Idle: resident memory after start-up.
Leaked: requests that showed the provider a planted value. The peers cannot declare fields.
"""


def heading(settings: str) -> str:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    rule = ["-" * int(layout[1:]) for layout in _COLUMNS.values()]
    title = f"{machine}, Python {platform.python_version()}. {settings}"
    return "\n".join([title, _LEGEND, _line(list(_COLUMNS)), _line(rule)])


def rows(workload: str, results: dict[str, Result]) -> Iterator[str]:
    for proxy, result in results.items():
        cpu = [seconds * 1e6 for seconds in result.cpu_seconds]
        yield _line(
            [
                workload,
                proxy,
                f"{median(cpu):,.0f}",
                f"{min(cpu):,.0f}-{max(cpu):,.0f}",
                f"{_multiple(result, results[RELAY]):.2f}",
                _added_ms(result, 0.5),
                _added_ms(result, 0.99),
                f"{result.idle_bytes / 1e6:.0f}",
                str(result.requests),
                str(result.faults.total()),
                str(result.leaks),
            ]
        )


def notes(workload: str, results: dict[str, Result]) -> Iterator[str]:
    for proxy, result in results.items():
        for fault, times in result.faults.most_common(3):
            yield f"{workload}, {proxy}, {times} times: {fault}"


def is_sound(results: dict[str, Result]) -> bool:
    """A peer's faults are only reported. The relay must leak, or the check has seen nothing."""
    relay, gateway = results[RELAY], results.get(GATEWAY)
    if relay.faults or not relay.leaks:
        return False
    return gateway is None or not (gateway.faults or gateway.leaks)


def _multiple(result: Result, relay: Result) -> float:
    return median(
        own / bare for own, bare in zip(result.cpu_seconds, relay.cpu_seconds, strict=True)
    )


def _added_ms(result: Result, share: float) -> str:
    ranked = [sorted(added)[int(share * len(added))] for added in result.added_seconds if added]
    return f"{median(ranked) * 1e3:.2f}" if ranked else "-"


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(map(format, cells, _COLUMNS.values())) + " |"
