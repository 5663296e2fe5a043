"""Wall time of `gateway --help` and `gateway preview`, from process start to exit.

python -m benchmarks.commands
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

GATEWAY = str(Path(sys.executable).with_name("gateway"))
HELP_TARGET_SECONDS = 0.3


def request(records: int) -> bytes:
    """A chat request whose tool results hold this many customers, twenty to a message."""
    customers = [
        {
            "orderId": f"order {number}",
            "customerEmail": f"customer{number}@example.com",
            "note": "The parcel came late and the box was damaged, so a refund is wanted. " * 6,
        }
        for number in range(records)
    ]
    results = [
        {"role": "tool", "tool_call_id": "call", "content": json.dumps(customers[at : at + 20])}
        for at in range(0, records, 20)
    ]
    return json.dumps({"model": "m", "messages": results}).encode()


def seconds(arguments: list[str], given: bytes) -> float:
    started = time.perf_counter()
    subprocess.run([GATEWAY, *arguments], input=given, capture_output=True, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    preview = ["preview", "--policy", "refund"]
    cases = [(["--help"], b""), *((preview, request(size)) for size in (2, 2_000, 20_000))]
    print("| Command | Input, bytes | Median, s | Best, s |\n|---|---:|---:|---:|")
    medians = []
    for arguments, given in cases:
        times = [seconds(arguments, given) for _ in range(runs)]
        medians.append(statistics.median(times))
        print(f"| `{arguments[0]}` | {len(given):,} | {medians[-1]:.3f} | {min(times):.3f} |")
    if medians[0] >= HELP_TARGET_SECONDS:
        sys.exit(f"--help took over {HELP_TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
