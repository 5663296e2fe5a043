import json

import pytest

from gateway.observe.record import REQUEST_ID_HEADER, Record
from tests.support import chat
from tests.support.provider import TOKEN, Reply, data, sse

POLICY = "classes: {crm_token: {fields: [crmToken], mode: token}}"
SECRET = "Zq7-vault-93KfLm"
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def asking(model="m", **more):
    return {"model": model, "messages": [chat.user(json.dumps({"crmToken": SECRET}))], **more}


@pytest.mark.parametrize("enforce", ["true", "false"])
@pytest.mark.parametrize("stream", [False, True])
async def test_an_answer_and_its_audit_line_share_an_id(start, provider, stream, enforce):
    gateway = await start(f"{POLICY}\nenforce: {enforce}")
    provider.answer = chat.answering(chat.assistant("Hello"))
    headers = {"traceparent": f"00-{TRACE}-{SPAN}-01", REQUEST_ID_HEADER: "mine"}
    body = asking("ft:gpt-4o-2024-08-06:acme::9xKq2LmZ", stream=stream)
    ids = [(await gateway.post(body, headers=headers)).headers[REQUEST_ID_HEADER] for _ in "ab"]
    lines = gateway.audit()
    assert [line["request_id"] for line in lines] == ids and ids[0] != ids[1]
    about = [lines[0][key] for key in ("trace_id", "model", "upstream", "streamed")]
    assert about == [TRACE, body["model"], "127.0.0.1", stream]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_refused_call_names_the_id(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("search", {"q": seen.token("crm_token")}))
    )
    reply = await gateway.post(asking(stream=stream))
    (line,) = gateway.audit()
    assert line["code"] == "tool_call_refused"
    assert reply.headers[REQUEST_ID_HEADER] == line["request_id"]
    assert f"(Request id: {line['request_id']})" in reply.body.decode()


@pytest.mark.parametrize(
    "path",
    ["/nowhere", "/v1/messages", "/v1beta/models/m:generateContent", "/mcp/none", "/gateway/sessions/a/protect"],
)  # fmt: skip
async def test_an_error_of_any_route_names_the_id(start, path):
    gateway = await start()
    reply = await gateway.post(b"{", path)
    request_id = gateway.audit()[0]["request_id"]
    assert reply.headers[REQUEST_ID_HEADER] == request_id
    assert request_id in json.loads(reply.body)["error"]["message"]


@pytest.mark.parametrize("enforce", ["true", "false"])
@pytest.mark.parametrize(
    "model", [SECRET, f"gpt/{SECRET}", "alice@example.com", "4111111111111111", "m" * 201, "a\nb"]
)
async def test_a_models_name_brings_no_value_into_the_log(start, model, enforce):
    gateway = await start(f"{POLICY}\nenforce: {enforce}")
    await gateway.post(asking())
    await gateway.post(asking(model), headers={"traceparent": SECRET})
    line = gateway.audit()[-1]
    assert line["model"] in ("*", None) and line["trace_id"] is None
    assert model not in json.dumps(line)


@pytest.mark.parametrize(
    ("header", "is_valid"),
    [
        (f"00-{TRACE}-{SPAN}-00", True),
        (f"01-{TRACE}-{SPAN}-01-more", True),
        (f"00-{TRACE}-{SPAN}-01-more", False),
        (f"ff-{TRACE}-{SPAN}-01", False),
        (f"00-{TRACE.upper()}-{SPAN}-01", False),
        (f"00-{'0' * 32}-{SPAN}-01", False),
        (f"00-{TRACE}-{'0' * 16}-01", False),
        (TRACE, False),
    ],
)
def test_only_a_valid_traceparent_gives_a_trace_id(header, is_valid):
    assert Record(header).trace_id == (TRACE if is_valid else None)


@pytest.mark.parametrize("stream", [False, True])
async def test_mcp_answers_and_tool_errors_name_the_id(start, provider, stream):
    gateway = await start(f"{POLICY}\nmcp_servers: {{crm: {{url: '{provider.url}/mcp'}}}}")
    result = {"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"crmToken": SECRET}}}
    provider.answer = lambda _: (
        sse([data(result)]) if stream else Reply(json.dumps(result).encode())
    )

    def call(**arguments):
        params = {"name": "search", "arguments": arguments}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    first = await gateway.post(call(), "/mcp/crm")
    refused = await gateway.post(call(q=TOKEN.search(first.body.decode())[0]), "/mcp/crm")
    lines = gateway.audit()
    assert [(line["request_id"], line["upstream"], line["streamed"]) for line in lines] == [
        (first.headers[REQUEST_ID_HEADER], "127.0.0.1", stream),
        (refused.headers[REQUEST_ID_HEADER], None, False),
    ]
    assert lines[1]["request_id"] in json.loads(refused.body)["result"]["content"][0]["text"]
