import json

import pytest

from gateway.inspector import search
from tests.support import chat
from tests.support.inspector import INSPECTOR_KEY, RECORD, ask, everything_shown, listed, saying

SECRET = RECORD["crmToken"]
POLICY = "classes: {crm_token: {fields: [crmToken], mode: token}}\n"


async def found(gateway, **query):
    return (await ask(gateway, "requests", query))["requests"]


@pytest.mark.parametrize("enforce", ["true", "false"])
async def test_a_search_confirms_no_guess_at_a_value(start, enforce):
    gateway = await start(f"{POLICY}enforce: {enforce}", inspector_key=INSPECTOR_KEY)
    server = {"name": "a", "authorization_token": "opaque-one"}
    await gateway.post(saying(f"try {SECRET}") | {"mcp_servers": [server]}, "/v1/messages")
    assert len(await found(gateway, text=SECRET)) == 1  # nothing has declared it yet
    assert SECRET in (await listed(gateway))[0]["excerpt"]
    await gateway.post(saying(json.dumps(RECORD)))
    for guess in (SECRET, SECRET[:7], RECORD["customerEmail"], "alice", "opaque-o"):
        answer = await ask(gateway, "requests", {"text": guess})
        assert answer == await ask(gateway, "requests", {"text": "a wrong guess"})
    assert SECRET not in await everything_shown(gateway)
    assert [each["excerpt"] for each in await found(gateway, text="try")] == [
        "try [crm_token, sent as it was]"
    ]


async def test_a_prompt_that_enforcing_would_refuse_shows_no_value(start):
    policy = "enforce: false\nclasses: {crm_token: {fields: [crmToken], in_prompt: refuse}}"
    gateway = await start(policy, inspector_key=INSPECTOR_KEY)
    key = "ghp_" + "Zq7x93KfLm" * 3 + "a1B2c3"
    assert (await gateway.post(saying(f"crmToken: {SECRET}\n{key}"))).status == 200
    shown = await everything_shown(gateway)
    assert SECRET not in shown and key not in shown
    assert len(await found(gateway, status="would be refused")) == 1


async def test_requests_are_found_by_client_status_and_trace(start):
    clients = "upstream_key: held\nclients: {support: {key: key-of-support-1}, billing: {key: key-of-billing-1}}"
    gateway = await start(clients, inspector_key=INSPECTOR_KEY)
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    await gateway.post(saying("one"), key="key-of-support-1", headers=headers)
    await gateway.post(saying("two"), key="key-of-billing-1")
    await gateway.post(b"{", key="key-of-billing-1")
    for query, statuses in [
        ({"client": "billing"}, [400, 200]),
        ({"client": "billing", "status": "refused or failed"}, [400]),
        ({"text": trace}, [200]),
        ({"text": "billing two"}, [200]),
        ({"text": "support two"}, []),
    ]:
        assert [each["status"] for each in await found(gateway, **query)] == statuses, query
    assert "error" in await ask(gateway, "requests", {"text": 7})


async def test_a_search_that_ran_out_of_time_says_so(inspected, monkeypatch):
    await inspected.post(saying("a remark"))
    monkeypatch.setattr(search, "_SECONDS", -1)
    assert (await ask(inspected, "requests", {"text": "remark"}))["counts"]["unread"] == 1


async def test_unbound_reveal_is_not_credited_to_a_binding(start, provider):
    tools = "tools: {answer: {unbound: reveal, bindings: {bound: [ticket]}}}"
    gateway = await start(
        "classes: {ticket: {fields: [ticket], mode: token, reveal: true}}\n" + tools,
        inspector_key=INSPECTOR_KEY,
    )
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("answer", dict.fromkeys(["bound", "free"], seen.tokens[0])))
    )  # fmt: skip
    await gateway.post(saying(json.dumps({"ticket": SECRET})))
    assert (await ask(gateway, "requests"))["flows"] == [
        ["answer", "bound", "ticket", "restored", 1],
        ["answer", "free", "ticket", "revealed", 1],
    ]


async def test_the_root_leads_a_browser_on(start, inspected):
    assert b"<title>Gateway inspector" in (await inspected.request("GET", "/", key=None)).body
    plain = await (await start()).request("GET", "/", key=None)
    assert plain.content_type == "text/plain" and b"--inspect" in plain.body
