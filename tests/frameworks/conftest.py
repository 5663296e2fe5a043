import asyncio
import importlib
import importlib.util
import runpy
import shutil
import sys

import pytest
import yaml

from tests.frameworks.scripted import ScriptedModel
from tests.support.harness import API_KEY
from tests.support.needs import ROOT, require

EXAMPLES = ROOT / "examples"
_IMPORTS = {
    "with_agents_sdk.py": ["agents"],
    "with_langgraph.py": ["langgraph", "langchain", "langchain_openai"],
    "with_pydantic_ai.py": ["pydantic_ai"],
}


@pytest.fixture
def policy():
    """The refund preset, which a test may add to before it runs an example."""
    return yaml.safe_load((ROOT / "policies" / "refund.yaml").read_text())


@pytest.fixture
def model(provider):
    provider.answer = ScriptedModel()
    yield provider.answer
    assert not provider.answer.problems


@pytest.fixture
def shop(monkeypatch):
    require(importlib.util.find_spec("email_validator"), "needs email-validator")
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("shop")


@pytest.fixture
def run(start, policy, model, shop, stream, monkeypatch, capsys):
    """`await run("with_x.py --flag")` runs that file through a gateway, and gives its lines."""

    async def run(command):
        name, *flags = command.split() + ["--stream"] * stream
        for module in _IMPORTS.get(name, ()):
            require(importlib.util.find_spec(module), f"needs the package that has `{module}`")
        gateway = await start(yaml.safe_dump(policy))
        for variable, value in _environment(gateway.url).items():
            monkeypatch.setenv(variable, value)
        if name.endswith(".mjs"):
            return await _run_node(EXAMPLES / name, flags)
        monkeypatch.setattr(sys, "argv", [name, *flags])
        await asyncio.to_thread(runpy.run_path, str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def _environment(url):
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENAI_API_KEY": API_KEY,
        "ANTHROPIC_API_KEY": API_KEY,
        "GOOGLE_API_KEY": API_KEY,
        "GOOGLE_GENAI_USE_VERTEXAI": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    }


async def _run_node(path, flags):
    installed = shutil.which("node") and (EXAMPLES / "node_modules" / "openai").exists()
    require(installed, f"needs node, and the npm command at the top of examples/{path.name}")
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec("node", path, *flags, stdout=pipe, stderr=pipe)
    output, errors = await process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    return output.decode().splitlines()
