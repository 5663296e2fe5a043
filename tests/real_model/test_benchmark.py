"""The benchmark itself, against scripted models."""

import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from benchmarks.real_model import tasks
from benchmarks.real_model.__main__ import main
from benchmarks.real_model.trial import put
from tests.support import chat
from tests.support.provider import Reply

STAND_INS = re.compile(r"\[\[p:[\w:]+\]\](?: \[\[p:[\w:]+\]\])*")


def values_of(task):
    return [str(value) for value in (task.want | task.within).values()]


async def run(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, main, ["--model=m", *arguments])


def test_the_sets_share_no_tool_and_no_value():
    held_out, tuning = (
        {each for task in tasks.load(name) for each in (task.call, *values_of(task))}
        for name in tasks.SETS
    )
    assert len(tasks.load("held_out")) >= 60
    assert not held_out & tuning


@pytest.mark.parametrize("name", tasks.SETS)
async def test_every_task_needs_a_token_and_the_policy_allows_its_call(start, provider, name):
    gateway = await start(tasks.POLICY.read_text())
    for task in tasks.load(name):
        [(argument, value)] = (task.want | task.within).items()
        assert str(value) in json.dumps(task.messages)
        provider.answer = chat.answering(chat.assistant("ok"))
        await put(task, gateway.http, f"{gateway.url}/v1", {"model": "m"})
        assert str(value) not in provider.last.everything
        outcomes = set()
        for shown in STAND_INS.findall(json.dumps(provider.last.json["messages"][1:])):
            provider.answer = chat.answering(chat.assistant(None, (task.call, {argument: shown})))
            outcomes.add(
                (await put(task, gateway.http, f"{gateway.url}/v1", {"model": "m"})).outcome
            )
        assert "right" in outcomes, task.messages


@pytest.mark.parametrize(
    ("calls", "is_done"),
    [
        ([("close_account", '{"account_id": 48213977}')], True),
        ([("close_account", '{"account_id": "48213977"}')], True),
        ([("close_account", '{"account_id": [48213977]}')], False),
        ([("close_account", '{"account_id": 4821397}')], False),
        ([("close_account", '{"account_id": 48213977')], False),
        ([("close_account", "[]")], False),
        ([("other", '{"account_id": 48213977}')], False),
        ([("close_account", '{"account_id": 48213977}')] * 2, False),
    ],
)
def test_what_counts_as_right(calls, is_done):
    task = next(task for task in tasks.load("tuning") if task.call == "close_account")
    assert task.is_done_by([{"name": name, "arguments": text} for name, text in calls]) == is_done


async def test_the_report(provider, tmp_path, monkeypatch):
    def answer(seen):
        """Copies the last word of a customer search, and makes up a token for a note."""
        said, tool = seen.json["messages"][-1]["content"], seen.json["tools"][0]["function"]["name"]
        call = {
            "find_customer": {"query": said.split()[-1].rstrip(".")},
            "add_note": {"text": "[[p:email:aaaaaaaaaaaa]]"},
        }.get(tool)
        message = chat.assistant(None, (tool, call)) if call else chat.assistant("No.")
        usage = {"prompt_tokens": 130 if seen.json["messages"][0]["role"] == "system" else 100}
        return chat.completion(message) | {"usage": usage}

    provider.answer = answer
    monkeypatch.setenv("MODEL_API_KEY", "key-of-the-model")
    answers = tmp_path / "answers.jsonl"
    result = await run(f"--url={provider.url}/v1/", "--tasks=tuning", f"--answers={answers}")
    assert "| No call | 18 | 18 |\n| Refused | 0 | 6 |" in result.stdout
    assert "| - one value, of 6 | 1 | 2 |" in result.stdout
    assert "| Tokens in, a task | 100 | 130 (+30) |" in result.stdout
    assert len(answers.read_text().splitlines()) == 60
    assert "Bearer key-of-the-model" in provider.last.everything


async def test_a_server_that_fails_gives_no_figures(provider):
    provider.answer = lambda seen: Reply(b'{"error": "no such model"}', 404)
    result = await run(f"--url={provider.url}/v1")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "answered 404" in result.stderr
    assert "no such model" in result.stderr
