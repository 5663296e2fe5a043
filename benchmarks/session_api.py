"""The session API's CPU time on bodies from 1 KB to 1 MB: `python -m benchmarks.session_api`.

Every round has values and a session of its own, and the view that it reads is not the one that it
wrote, so the gateway's cache of scanned parts never helps.
"""

import asyncio
import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.proxies import GATEWAY, PROXIES, Site
from gateway.client import Session

KEY = "key-of-the-benchmark"
POLICY = f"""
upstream_key: never-sent-anywhere
clients:
  app: {{key: {KEY}, can_reveal: [customer_email]}}
classes:
  customer_email: {{fields: [customerEmail], mode: token}}
  rating: {{fields: [internalScore]}}
  document: {{mode: token}}
nodes:
  writer: {{publish: [orders]}}
  reader: {{}}
"""
ROUNDS_BY_SIZE = {1_000: 100, 100_000: 7, 1_000_000: 3}
NOTE = "The parcel came two days late, and one of the four cups in it was chipped at the rim."


def state_of(size: int, run: str) -> dict[str, Any]:
    def order(number: int) -> dict[str, Any]:
        email = f"buyer.{run}.{number}@example.test"
        return {"order": number, "customerEmail": email, "internalScore": 82, "note": NOTE}

    return {"run": run, "orders": [order(n) for n in range(size // len(json.dumps(order(0))))]}


def one_round(gateway: Running, size: int, run: str, spent: dict[str, list[float]]) -> None:
    def timed(route: str, call: Callable[..., Any], *arguments: object) -> Any:
        before = gateway.cpu_seconds()
        answer = call(*arguments)
        spent[route].append(gateway.cpu_seconds() - before)
        return answer

    session, state = Session(run, url=gateway.url, api_key=KEY), state_of(size, run)
    view = timed("PUT /state", session.put_state, state, "writer")
    read = timed("GET /state", session.state, "reader")
    revealed = timed("POST /reveal", session.reveal, json.dumps(view))
    document = (f"{run} {NOTE} " * (size // len(NOTE)))[:size]
    timed("POST /values", session.sensitive, document, "document")
    timed("DELETE", session.erase)
    addresses = revealed.count("@example.test")
    is_published = read == {"global": {"orders": view["orders"]}}
    if "@" in json.dumps(view) or not is_published or addresses != len(state["orders"]):
        raise BenchmarkError("the gateway gave a wrong answer.")


async def measure() -> dict[int, dict[str, list[float]]]:
    spent: dict[int, dict[str, list[float]]] = {size: defaultdict(list) for size in ROUNDS_BY_SIZE}
    proxy = PROXIES[GATEWAY]
    with TemporaryDirectory(prefix="gateway-bench-") as name:
        folder = Path(name)
        (folder / "policy.yaml").write_text(POLICY)
        unused = f"http://127.0.0.1:{free_port()}"
        program = proxy.find(None) or proxy.program
        site = Site(program, unused, free_port(), folder, folder / "policy.yaml", 1)
        async with started(proxy.launch(site), site.port, folder) as gateway:
            for size, rounds in ROUNDS_BY_SIZE.items():
                for number in range(rounds):
                    one_round(gateway, size, f"r{size}x{number}", spent[size])
    return spent


def print_table(heading: str, spent: dict[int, dict[str, list[float]]]) -> None:
    print("Median CPU time of the gateway per request, in ms (and in µs per KB)\n")
    print(f"| {heading} | " + " | ".join(f"{size // 1000:,} KB" for size in spent) + " |")
    print("|---" * (len(spent) + 1) + "|")
    for row in spent[min(spent)]:
        seconds = {size: median(rows[row]) for size, rows in spent.items()}
        cells = (f"{s * 1e3:.2f} ({s * 1e9 / size:.0f})" for size, s in seconds.items())
        print(f"| {row} | " + " | ".join(cells) + " |")


def main() -> None:
    try:
        spent = asyncio.run(measure())
    except BenchmarkError as error:
        sys.exit(f"The benchmark stopped: {error}")
    print_table("Route", spent)


if __name__ == "__main__":
    main()
