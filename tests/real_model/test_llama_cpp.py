"""One tool call by a real model behind a real server. `.ci/real-model` sets both up."""

import json
import os
from pathlib import Path

import openai
import pytest

from benchmarks.processes import Launch, free_port, started
from benchmarks.real_model import tasks
from benchmarks.real_model.trial import gateway_before
from tests.support.needs import ROOT, require

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gateway-real-model"
SERVER, MODEL = CACHE / "llama" / "bin" / "llama-server", CACHE / "model.gguf"
TEMPLATE = ROOT.parent / "shared" / "real-model" / "template.jinja"


@pytest.fixture
async def llama(tmp_path):
    require(all(map(Path.exists, (SERVER, MODEL, TEMPLATE))), "needs what .ci/real-model sets up")
    port, folder = free_port(), tmp_path / "llama"
    folder.mkdir()
    command = [
        SERVER,
        "--model",
        MODEL,
        "--port",
        port,
        "--jinja",
        "--chat-template-file",
        TEMPLATE,
    ]
    # One thread, since the other tests are running. The verbose log has the whole request.
    command += ["--threads", 1, "--ctx-size", 1024, "--parallel", 1, "--verbose"]
    launch = Launch(list(map(str, command)), {"MKL_NUM_THREADS": "1"}, ready_path="/health")
    async with started(launch, port, folder) as server:
        yield f"{server.url}/v1", folder / "output.log"


@pytest.mark.timeout(900)
async def test_the_tool_gets_a_number_that_the_model_never_saw(llama, tmp_path):
    url, log = llama
    task = next(task for task in tasks.load("tuning") if task.kind == "a number")
    async with (
        gateway_before(url, tasks.POLICY, tmp_path) as gateway,
        openai.AsyncOpenAI(base_url=gateway, api_key="unused", max_retries=0) as client,
    ):
        reply = await client.chat.completions.create(
            model="m", messages=task.messages, tools=task.tools, temperature=0, max_tokens=80
        )
    [call] = reply.choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == (task.call, task.want)
    seen = log.read_text(errors="replace")
    assert "Close this account" in seen
    assert str(task.want["account_id"]) not in seen
