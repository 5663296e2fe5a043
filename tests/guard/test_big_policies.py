"""Long lists, many fields and the name model, from the policy file to the provider."""

import threading
from importlib.util import find_spec

from gateway.finding.models.pipeline import Pipeline
from tests.support import chat
from tests.support.chat import assistant, tool_result, user
from tests.support.harness import arguments_of
from tests.support.needs import require
from tests.support.provider import TOKEN


async def test_a_column_of_an_export_is_replaced_and_restored(start, provider, tmp_path, stream):
    rows = "".join(f"{n};Kunde{n} Müller;x\r\n" for n in range(20_000))
    (tmp_path / "export.csv").write_text(
        f"\ufeffCustomers\r\n\r\nID;FULL NAME;note\r\n{rows}", "utf-8", newline=""
    )
    gateway = await start("""
        classes: {name: {values_file: {path: export.csv, columns: [Full name]}, mode: token}}
        tools: {greet: {bindings: {name: name}}}
        """)
    provider.answer = chat.answering(
        lambda seen: assistant("Not Kunde7 Müller.", ("greet", {"name": seen.token("name")}))
    )
    got = await gateway.chat(user("Greet KUNDE19999 MÜLLER, not Kunde20000 Müller."), stream=stream)
    assert (
        TOKEN.sub("T", provider.last.json["messages"][-1]["content"])
        == "Greet T, not Kunde20000 Müller."
    )
    assert (TOKEN.sub("T", got["content"]), arguments_of(got)) == (
        "Not T.",
        {"name": "KUNDE19999 MÜLLER"},
    )


async def test_a_thousand_fields(start, provider):
    fields = [f"field{n * 7919}name" for n in range(1000)]
    gateway = await start(f"classes: {{own: {{fields: {fields}}}}}")
    await gateway.chat(
        tool_result({field: f"secret-{field[5:]}" for field in fields} | {"to": "a@example.test"})
    )
    assert "secret-" not in provider.everything
    assert "example.test" not in provider.everything


async def test_the_name_model_feeds_the_vault_once_for_each_text(start, provider, monkeypatch):
    require(find_spec("en_core_web_sm"), "needs spaCy and its small English model")
    gateway = await start(
        "{ner: {model: en_core_web_sm}, tools: {greet: {bindings: {name: person}}}}"
    )
    names, runs = gateway.gateway.guard.scanner.names, []
    find, entities, threads = names.find, Pipeline.entities, set()
    monkeypatch.setattr(names, "find", lambda text: runs.append(text) or find(text))
    monkeypatch.setattr(
        Pipeline, "entities", lambda *a: threads.add(threading.current_thread()) or entities(*a)
    )
    provider.answer = chat.answering(
        lambda seen: assistant(None, ("greet", {"name": seen.token("person")}))
    )
    first = user("Yesterday Margaret Thompson asked for a refund.")
    assert arguments_of(await gateway.chat(first)) == {"name": "Margaret Thompson"}
    await gateway.chat(first, user("file: margaret thompson"))
    assert "hompson" not in provider.everything
    assert runs.count(first["content"]) == 1
    assert threads and threading.main_thread() not in threads
