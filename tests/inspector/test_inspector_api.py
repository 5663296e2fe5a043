import json
import tempfile
from pathlib import Path

import pytest

from gateway.engine.teams import Teams
from gateway.inspector import history
from gateway.inspector.workers import Workers
from tests.support.inspector import (
    INSPECTOR_KEY,
    PLANTED,
    RECORD,
    ask,
    everything_shown,
    listed,
    saying,
)


async def test_it_is_off_by_default(start):
    gateway = await start()
    assert (await gateway.request("GET", "/gateway/inspector")).status == 404


@pytest.mark.parametrize("key", [None, "wrong", INSPECTOR_KEY[:-1], "é"])
@pytest.mark.parametrize("route", ["GET requests", "POST requests", "GET requests/1-1", "POST try"])
async def test_data_needs_the_key(inspected, key, route):
    method, path = route.split()
    path = f"/gateway/inspector/{path}?key={INSPECTOR_KEY}"
    assert (await inspected.request(method, path, key=key)).status == 401


async def test_it_shows_stand_ins_and_decisions_and_no_value(refund, provider):
    shown = await everything_shown(refund)
    assert all(token in shown for token in provider.last.tokens)
    assert RECORD["orderId"] in shown and '"late"' not in shown
    assert [value for value in PLANTED if value in shown] == []
    calls = [request["calls"][0] for request in await listed(refund)]
    assert [(call["tool"], call["decision"], call["reason"]) for call in calls] == [
        ("web_search", "refused", "unbound"),
        ("crm_lookup", "restored", None),
    ]


async def test_its_own_requests_leave_no_trace(refund):
    before = len(refund.audit())
    await everything_shown(refund)
    await ask(refund, "try", b"hello")
    await refund.request("GET", "/gateway/inspector")
    assert len(refund.audit()) == before == len(await listed(refund))
    assert "inspector" not in await refund.metrics()


async def test_a_value_that_is_declared_later_is_struck_from_earlier_requests(inspected):
    secret = RECORD["crmToken"]
    await inspected.post(saying(f"try {secret}") | {"metadata": {secret: "x"}})
    assert secret in await everything_shown(inspected)
    await inspected.post(saying(json.dumps(RECORD)))
    shown = await everything_shown(inspected)
    assert secret not in shown and "[crm_token, sent as it was]" in shown


async def test_erasing_a_session_takes_its_bodies_away(inspected):
    await inspected.post(saying("a remark"), path="/s/run-1/v1/chat/completions")
    await inspected.post(saying("another's"), path="/s/run-2/v1/chat/completions")
    assert (await inspected.request("DELETE", "/gateway/sessions/run-1")).status == 204
    shown = await everything_shown(inspected)
    assert "a remark" not in shown and "another's" in shown


async def test_bodies_from_under_an_older_policy_are_not_shown(inspected):
    await inspected.post(saying("a remark"))
    inspected.gateway.teams = Teams(inspected.gateway.guard.policy, [])
    assert "a remark" not in await everything_shown(inspected)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/v1/responses",
            {
                "input": "hello",
                "tools": [
                    {"type": "mcp", "authorization": "opaque-one", "headers": {"id": "opaque-two"}}
                ],
            },
        ),
        (
            "/v1/messages",
            saying("hello") | {"mcp_servers": [{"name": "a", "authorization_token": "opaque-one"}]},
        ),
    ],
)
async def test_credentials_for_the_provider_are_not_shown(inspected, provider, path, body):
    await inspected.post(body, path=path)
    assert "opaque-one" in provider.everything
    shown = await everything_shown(inspected)
    assert "hello" in shown and "opaque-" not in shown


async def test_trying_text_answers_with_stand_ins_and_stores_nothing(inspected, provider):
    answer = await ask(inspected, "try", json.dumps(RECORD).encode())
    assert [value for value in PLANTED if value in json.dumps(answer)] == []
    classes = [piece["class"] for piece in answer["pieces"] if "class" in piece]
    assert classes == ["customer_email", "crm_token", "id_card", "mobile"]
    assert not provider.seen and len(inspected.gateway.vault) == 0


async def test_what_is_kept_is_bounded(inspected, monkeypatch):
    monkeypatch.setattr(history, "MOST_REQUESTS", 5)
    monkeypatch.setattr(history, "MOST_BYTES", 30_000)
    monkeypatch.setattr(history, "LARGEST_BODY", 20_000)
    for _ in range(7):
        await inspected.post(saying("small"))
    assert len(await listed(inspected)) == 5
    for _ in range(4):
        await inspected.post(saying("word " * 2500))
    bodies = [await ask(inspected, f"requests/{each['id']}") for each in await listed(inspected)]
    assert ["sections" in each for each in bodies] == [True, True, False, False, False]
    assert (await ask(inspected, "requests"))["counts"]["dropped"] == 6
    await inspected.post(saying("huge " * 5000))
    assert "huge" not in await everything_shown(inspected)


async def test_a_worker_that_has_gone_does_not_stop_the_others():
    def answering(name):
        async def answer(question):
            return f"{name} heard {question}"

        return answer

    with tempfile.TemporaryDirectory() as folder:
        first, second = (Workers(Path(folder), answering(name)) for name in "ab")
        await first.start()
        await second.start()
        Path(folder, "inspector-gone").touch()
        assert await first.ask_all("hi") == ["a heard hi", "b heard hi"]
        first.close()
        second.close()
