"""The official client and server, with the gateway between them."""

import asyncio
import base64
import json
import logging
import socket
import sys
from contextlib import asynccontextmanager

import httpx2
import psutil
import pytest
import uvicorn
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from gateway.mcp import stdio
from tests.mcp_route import crm_server
from tests.mcp_route.crm_server import CRM_TOKEN, EMAIL, PIN
from tests.support import chat
from tests.support.harness import API_KEY, arguments_of

POLICY = """
classes:
  crm_token: {fields: [crmToken], mode: token}
  pin: {fields: [pin], mode: token}
mcp_servers:
  crm:
    %s
    tools:
      lookup: {bindings: {email: email, token: crm_token, pin: pin}}
"""
OVER_STDIO = (
    f"command: {json.dumps([sys.executable, crm_server.__file__])}\n    env: {{REGION: eu}}"
)
eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture(params=["sse", "json", "stdio"])
async def reached(request):
    """The line of policy that says where the server is."""
    if request.param == "stdio":
        yield OVER_STDIO
        return
    app = crm_server.crm().streamable_http_app(json_response=request.param == "json")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server._serve([listener]))
        yield f"url: http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        await serving


class Recording(httpx2.AsyncHTTPTransport):
    """Keeps every byte that the agent's MCP client is sent."""

    def __init__(self, wire):
        super().__init__()
        self.wire = wire

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        self.wire += str(response.headers.raw).encode()
        wire, inner = self.wire, response.stream

        class Tapped(httpx2.AsyncByteStream):
            aclose = inner.aclose

            async def __aiter__(self):
                async for piece in inner:
                    wire.extend(piece)
                    yield piece

        response.stream = Tapped()
        return response


@asynccontextmanager
async def connected(gateway, mode="auto", key=API_KEY, wire=None, **options):
    transport = Recording(bytearray() if wire is None else wire)
    headers = {"authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, timeout=20) as http,
        Client(
            streamable_http_client(f"{gateway.url}/mcp/crm", http_client=http), mode=mode, **options
        ) as client,
    ):
        yield client


async def pid_of(client):
    return (await client.call_tool("process")).structured_content["pid"]


@eras
async def test_only_the_server_holds_the_real_values(start, provider, reached, mode):
    gateway = await start(POLICY % reached)
    wire = bytearray()

    def model(seen):
        tokens = {"email": "email", "token": "crm_token", "pin": "pin"}
        return chat.assistant(None, ("lookup", {k: seen.token(cls) for k, cls in tokens.items()}))

    async def on_progress(progress, total, message):
        wire.extend(message.encode())

    provider.answer = chat.answering(model)
    async with connected(gateway, mode, wire=wire) as client:
        listed = (await client.list_tools()).tools
        tools = [chat.tool(tool.name, **tool.input_schema["properties"]) for tool in listed]
        found = await client.call_tool("find")
        assert json.loads(found.content[0].text) == found.structured_content
        asked = await gateway.chat(chat.user(found.content[0].text), tools=tools)
        arguments = arguments_of(asked)
        result = await client.call_tool("lookup", arguments, progress_callback=on_progress)
        await gateway.chat(asked, chat.tool_result(result.content[0].text))
        refused = await client.call_tool("lookup", arguments | {"note": arguments["token"]})
        blob = (await client.read_resource("crm://owner")).contents[0].blob
        prompt = await client.get_prompt("greet")

    assert result.content[0].text == "{email} with {token} and {pin} is known".format(**arguments)
    assert refused.is_error
    assert "`note`" in refused.content[0].text
    assert "mcp_servers: {crm: {tools: {lookup:" in refused.content[0].text
    assert base64.b64decode(blob).decode() == f"owner: {arguments['email']}"
    assert prompt.messages[0].content.text == f"Write to {arguments['email']}."
    for value in (EMAIL, CRM_TOKEN[:10], f" {PIN}", f":{PIN},"):
        assert value not in wire.decode() + json.dumps(asked) + provider.everything


@pytest.mark.parametrize("reached", ["sse", "stdio"], indirect=True)
async def test_a_servers_question_is_protected_and_answered(start, reached):
    gateway, asked = await start(POLICY % reached), []

    async def answer(context, question):
        asked.append(question.message)
        return ElicitResult(action="accept", content={"agreed": True})

    async with connected(gateway, "legacy", elicitation_callback=answer) as client:
        assert (await client.call_tool("confirm")).content[0].text == "accept"
    assert asked[0].startswith("Write to [[p:email:")


@pytest.mark.parametrize("reached", ["sse", "stdio"], indirect=True)
async def test_a_subscription_gets_its_news(start, reached):
    gateway = await start(POLICY % reached)
    async with (
        connected(gateway) as client,
        client.listen(resource_subscriptions=["crm://owner"]) as news,
    ):
        await client.call_tool("announce")
        assert (await asyncio.wait_for(anext(aiter(news)), 10)).uri == "crm://owner"


async def test_a_child_gets_no_key_and_logs_no_value(start, monkeypatch, capfd, caplog):
    monkeypatch.setenv("GATEWAY_KEY", "master")
    monkeypatch.setenv("OPENAI_API_KEY", "provider")
    caplog.set_level(logging.DEBUG)
    gateway = await start(POLICY % OVER_STDIO)
    async with connected(gateway) as client:
        found = (await client.call_tool("find")).structured_content
        await client.list_tools()
        arguments = {"email": found["email"], "token": found["crmToken"], "pin": found["pin"]}
        assert not (await client.call_tool("lookup", arguments)).is_error
        variables = (await client.call_tool("process")).structured_content["variables"]
    assert "REGION" in variables
    assert not {"GATEWAY_KEY", "OPENAI_API_KEY"} & set(variables)
    assert EMAIL not in "".join(capfd.readouterr()) + caplog.text


@eras
async def test_a_dead_child_is_replaced_and_all_end_with_the_gateway(start, mode):
    gateway = await start(POLICY % OVER_STDIO)
    async with connected(gateway, mode) as client:
        first = await pid_of(client)
        with pytest.raises(MCPError, match="process ended"):
            await client.call_tool("crash")
        second = await pid_of(client)
    await gateway.stop()
    assert first != second
    assert not psutil.pid_exists(first)
    assert not psutil.pid_exists(second)


async def test_clients_of_one_caller_share_a_child_but_not_their_answers(start):
    gateway = await start(POLICY % OVER_STDIO)
    async with connected(gateway) as one, connected(gateway) as two:
        results = await asyncio.gather(
            one.call_tool("slow", {"word": "one", "seconds": 0.3}),
            two.call_tool("slow", {"word": "two", "seconds": 0}),
        )
        assert await pid_of(one) == await pid_of(two)
    assert [result.content[0].text for result in results] == ["one", "two"]


async def test_callers_have_children_of_their_own_up_to_a_limit(start, monkeypatch):
    monkeypatch.setattr(stdio, "MOST_CHILDREN", 1)
    gateway = await start(POLICY % OVER_STDIO)
    async with connected(gateway) as one:
        first = await pid_of(one)
        busy = asyncio.create_task(one.call_tool("slow", {"word": "one", "seconds": 20}))
        await asyncio.sleep(0.3)
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        assert (await gateway.post(ping, "/mcp/crm", key="another")).status == 503
        busy.cancel()
        await asyncio.sleep(0.3)
        async with connected(gateway, key="another") as two:
            assert await pid_of(two) != first
    await gateway.stop()
    assert not psutil.pid_exists(first)


async def test_what_keeps_a_child_from_starting_is_named(start, monkeypatch):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    gateway = await start(POLICY % "command: [no-such-program]")
    assert b"Check its `command`" in (await gateway.post(ping, "/mcp/crm")).body
    monkeypatch.setitem(sys.modules, "mcp.client.stdio", None)
    assert b"pip install 'llm-egress-gateway[mcp]'" in (await gateway.post(ping, "/mcp/crm")).body


async def test_observing_passes_real_values_and_sees_the_arguments(start):
    gateway = await start((POLICY % OVER_STDIO).replace(", pin: pin", "") + "enforce: false")
    async with connected(gateway) as client:
        found = (await client.call_tool("find")).structured_content
        arguments = {"email": found["email"], "token": found["crmToken"], "pin": found["pin"]}
        result = await client.call_tool("lookup", arguments)
    assert result.content[0].text == f"{EMAIL} with {CRM_TOKEN} and {PIN} is known"
    calls = [call for line in gateway.audit() for call in line["observed"]["calls"]]
    assert calls[-1]["arguments"] == [{"path": "pin", "class": "pin", "outcome": "refused"}]
    assert CRM_TOKEN not in json.dumps(gateway.audit())
