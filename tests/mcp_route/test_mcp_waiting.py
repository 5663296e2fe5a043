"""A server that is slow, busy or cut off, and a client that sends what is no message."""

import asyncio
import importlib
import json
import sys

import pytest

from tests.support import chat
from tests.support.provider import DROP, Reply, data, sse

LIMITS = "\nlimits: {upstream_seconds: 0.4, keep_alive_seconds: 0.05}"
CALL = {"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "find"}}
DONE = {"jsonrpc": "2.0", "id": 9, "result": {"content": []}}
LOG = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": 1}}


@pytest.fixture
async def gateway(start, provider):
    return await start(f"mcp_servers: {{crm: {{url: '{provider.url}'}}}}{LIMITS}")


def failures_in(reply):
    return [(e["id"], e["error"]["data"]["code"]) for e in chat.events(reply.body) if "error" in e]


@pytest.mark.parametrize("first", [b"", b"id: e-1\ndata: \n\n"])
async def test_a_silent_stream_is_kept_alive_and_then_timed_out(gateway, provider, first):
    provider.answer = sse([first, 30])
    reply = await asyncio.wait_for(gateway.post(CALL, "/mcp/crm"), 5)
    assert reply.body.count(b": keep-alive\n\n") >= 2
    assert failures_in(reply) == [(9, "upstream_timeout")]
    assert gateway.audit()[-1]["status"] == 504
    await asyncio.wait_for(provider.abandoned.wait(), 5)


async def test_a_stdio_server_that_falls_silent_is_timed_out(start):
    script = f"import time; input(); print({json.dumps(LOG)!r}, flush=True); time.sleep(30)"
    command = json.dumps([sys.executable, "-c", script])
    limits = LIMITS.replace("0.4", "2")
    importlib.import_module("mcp.client.stdio")  # slow, and no part of the wait
    gateway = await start(f"mcp_servers: {{crm: {{command: {command}}}}}{limits}")
    reply = await asyncio.wait_for(gateway.post(CALL, "/mcp/crm"), 10)
    assert failures_in(reply) == [(9, "upstream_timeout")]


async def test_a_stream_that_goes_on_talking_may_take_longer(gateway, provider):
    provider.answer = sse([*[data(LOG), 0.1] * 6, data(DONE)])
    assert chat.events((await gateway.post(CALL, "/mcp/crm")).body)[-1] == DONE


async def test_listening_for_news_may_be_silent(gateway, provider):
    provider.answer = sse([0.6, data(LOG)])
    reply = await gateway.request("GET", "/mcp/crm")
    assert reply.body.startswith(b": keep-alive") and chat.events(reply.body) == [LOG]


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_relayed(gateway, provider, status):
    provider.answer = Reply(b"busy", status, headers={"retry-after": "7"})
    reply = await gateway.post(CALL, "/mcp/crm")
    assert (reply.status, reply.headers["retry-after"]) == (status, "7")
    provider.answer = Reply(b"busy", status, headers={"retry-after": "ann@example.com"})
    assert "retry-after" not in (await gateway.post(CALL, "/mcp/crm")).headers


@pytest.mark.parametrize(
    ("body", "code"), [(b"{", -32700), (b"", -32700), (b"[]", -32600), (b"{}", -32600)]
)
async def test_a_bad_body_gets_json_rpcs_own_code(gateway, body, code):
    assert json.loads((await gateway.post(body, "/mcp/crm")).body)["error"]["code"] == code


@pytest.mark.parametrize("ending", [[], [DROP]])
@pytest.mark.parametrize(
    "half", [b"id: e", b"id: e-2\n", b"id: e-2\ndata: ", b'id: e-2\ndata: {"jsonrpc']
)
async def test_a_stream_cut_within_an_event_resumes_before_it(gateway, provider, half, ending):
    provider.answer = sse([b"id: e-1\n" + data(LOG), half, *ending])
    reply = await gateway.post(CALL, "/mcp/crm")
    assert chat.events(reply.body) == [LOG]
    [event_id] = [line[4:] for line in reply.body.decode().split("\n") if line.startswith("id: ")]
    provider.answer = sse([data(DONE)[:-2]])
    resumed = await gateway.request("GET", "/mcp/crm", None, {"last-event-id": event_id})
    assert (provider.last.headers["last-event-id"], chat.events(resumed.body)) == ("e-1", [DONE])
