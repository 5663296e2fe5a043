import asyncio
import runpy

from tests.support.harness import API_KEY
from tests.support.needs import ROOT
from tests.support.provider import TOKEN
from tests.support.storage import received

EXAMPLE = ROOT / "examples" / "search_documents.py"


async def test_the_example_finds_its_contract(start, provider, storage, monkeypatch, capsys):
    gateway = await start(EXAMPLE.with_suffix(".yaml").read_text())
    monkeypatch.setenv("OPENAI_BASE_URL", f"{gateway.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    await asyncio.to_thread(runpy.run_path, str(EXAMPLE), run_name="__main__")
    printed = TOKEN.sub("X", capsys.readouterr().out)
    assert printed == "Contract: X\nEmail: X\nRenews in March.\n"
    assert not [value for value in ("4471", "8820") if f"-{value}-" in received(provider)]
    assert "@example.com" not in received(provider)
