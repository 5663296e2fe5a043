"""Putting one task to a model, and judging its answer."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import aiohttp

from benchmarks.processes import BenchmarkError, Launch, free_port, started
from benchmarks.proxies import ROOT
from benchmarks.real_model.tasks import Json, Task

Outcome = Literal["right", "wrong", "no call", "refused"]


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    answer: Json
    """The model's message, or the gateway's error."""
    usage: dict[str, Json] = field(default_factory=dict)


@asynccontextmanager
async def gateway_before(url: str, policy: Path, folder: Path) -> AsyncIterator[str]:
    """The base URL of a new gateway in front of the model at `url`."""
    port = free_port()
    flags = {"policy": policy, "upstream": url, "port": port, "data-dir": folder / "data"}
    command = [sys.executable, "-m", "gateway", "serve", *(f"--{k}={v}" for k, v in flags.items())]
    # A fixed key gives the same tokens in every run, so that a run can be repeated.
    env = {
        "PYTHONPATH": str(ROOT),
        "GATEWAY_KEY": "the benchmark's vault holds only made-up values",
    }
    async with started(Launch(command, env, ready_path="/readyz"), port, folder) as gateway:
        yield f"{gateway.url}/v1"


async def put(task: Task, http: aiohttp.ClientSession, url: str, options: Json) -> Trial:
    body = {"messages": task.messages, "tools": task.tools, **options}
    try:
        async with http.post(f"{url}/chat/completions", json=body) as response:
            text = await response.text()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise BenchmarkError(f"{url} did not answer: {str(error) or 'time-out'}") from error
    try:
        answer = json.loads(text)
        if response.status == 422 and answer["error"]["code"] == "tool_call_refused":
            return Trial("refused", answer["error"])
        message = answer["choices"][0]["message"]
    except (ValueError, LookupError, TypeError):
        raise BenchmarkError(f"{url} answered {response.status}: {text[:500]}") from None
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    outcome: Outcome = "right" if task.is_done_by(calls) else "wrong" if calls else "no call"
    return Trial(outcome, message, answer.get("usage") or {})
