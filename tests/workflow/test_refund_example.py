"""The example, as a user runs it, with a real gateway process that is killed halfway."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from benchmarks.processes import Launch, free_port, started
from examples.refund_workflow import REQUEST
from examples.refund_workflow_model import completion

EXAMPLES = Path(__file__).parents[2] / "examples"
PRIVATE = (REQUEST["customerEmail"], REQUEST["crmToken"], "Alice Moreau")


def gateway(provider, folder):
    port = free_port()
    flags = ["--policy", EXAMPLES / "refund_workflow.yaml", "--upstream", provider.url]
    flags += ["--port", port, "--data-dir", folder / "data"]
    command = [sys.executable, "-m", "gateway", "serve", *map(str, flags)]
    return started(Launch(command, ready_path="/healthz"), port, folder)


async def run_example(url, folder, *flags):
    command = [sys.executable, EXAMPLES / "refund_workflow.py", "--gateway", url, *flags]
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, env={}, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


async def test_it_resumes_after_the_gateway_is_killed(provider, tmp_path):
    provider.answer = lambda seen: completion(seen.json)
    async with gateway(provider, tmp_path) as first:
        await run_example(first.url, tmp_path, "--pause-after", "extractor")
        os.kill(first.pid, signal.SIGKILL)
    assert (tmp_path / "refund-checkpoint.json").exists()
    on_disk = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(value.encode() in on_disk for value in PRIVATE)

    async with gateway(provider, tmp_path) as second:
        output = await run_example(second.url, tmp_path)

    assert "extractor sees" not in output
    assert "the CRM got the real address and token" in output
    assert 'Result: {"decision": "approve"}' in output
    assert not any(value in provider.everything for value in PRIVATE)
    summary = "Refund asked for order 20260903001. The customer is eligible."
    assert json.loads(provider.last.json["messages"][1]["content"]) == {
        "global": {"summary": summary}
    }
