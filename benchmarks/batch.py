"""What a large batch file does to one worker and its other callers: `python -m benchmarks.batch`.

The file is uploaded once to a new gateway. Meanwhile another caller sends one small request after
another.
"""

import argparse
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import aiohttp
import orjson
import uvloop

from benchmarks import texts
from benchmarks.bounded import MB, measure_while, new_gateway
from benchmarks.processes import BenchmarkError


def write_batch(path: Path, size: int, line_size: int) -> int:
    """Each line is English prose around a person of its own. Gives how many there are."""
    random, lines = Random(1), 0
    with path.open("wb") as file:
        while file.tell() < size:
            text = texts.written(
                texts.KINDS[texts.ENGLISH], random, line_size, [texts.person(random)]
            )
            body = {"model": "any", "messages": [{"role": "user", "content": text}]}
            line = {
                "custom_id": f"request-{lines}",
                "method": "POST",
                "url": "/v1/chat/completions",
            }
            file.write(orjson.dumps(line | {"body": body}) + b"\n")
            lines += 1
    return lines


async def _upload(client: aiohttp.ClientSession, url: str, path: Path) -> int:
    with path.open("rb") as file:
        form = aiohttp.FormData({"purpose": "batch", "file": file})
        headers, patience = {"authorization": "Bearer one caller"}, aiohttp.ClientTimeout()
        async with client.post(
            f"{url}/v1/files", data=form, headers=headers, timeout=patience
        ) as got:
            await got.read()
            return got.status


async def _run(size: int, line_size: int) -> None:
    with TemporaryDirectory(prefix="gateway-batch-") as folder:
        lines = write_batch(path := Path(folder) / "batch.jsonl", size, line_size)
        async with new_gateway() as gateway:
            got = await measure_while(gateway, lambda c: [_upload(c, gateway.url, path)], Random(1))
    if got.statuses != {200}:
        raise BenchmarkError(f"The upload got {got.statuses.pop()}.")
    print("| File | Lines | CPU | Memory | Wait |\n|--:|--:|--:|--:|--:|")
    print(
        f"| {size / MB:.0f} MB | {lines:,} | {got.cpu_seconds:.0f} s"
        f" | {got.peak_bytes / MB:.0f} MB | {got.longest_wait * 1e3:.0f} ms |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--line-bytes", type=int, default=100_000)
    given = parser.parse_args()
    try:
        uvloop.run(_run(given.megabytes * MB, given.line_bytes))
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
