"""Places in a request where a value is easily missed, or where a token does not fit."""

import json
import re

import pytest

from tests.support import chat, messages
from tests.support.provider import Reply

VALUE = "crm-7Hq2Lx"
EMAIL = "maria.gonzalez@northwind-traders.com"
POLICY = """
notice: false
classes:
  crm: {fields: [crmToken], mode: token}
  word: {fields: [name, type, description, category, summary], mode: token}
tools:
  pay: {bindings: {account: [crm]}}
"""
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI = "/v1beta/models/m:generateContent"
SCHEMA = {
    "type": "object",
    "properties": {
        "account": {"type": "integer", "description": "The account to pay"},
        "name": {"type": "string", "description": "Who is paid"},
    },
}


@pytest.fixture
async def sent(start, provider):
    gateway = await start(POLICY)
    provider.answer = Reply({})

    async def sent(path, body):
        reply = await gateway.post(body, path)
        assert reply.status == 200, reply.body
        return provider.last.json

    return sent


def offering(schema, description="Pays"):
    function = {"name": "f", "description": description, "parameters": schema}
    return {"tools": [{"type": "function", "function": function}]}


def with_property(**members):
    return offering({"type": "object", "properties": members})


FILTER = {"type": "eq", "key": "crmToken", "value": VALUE}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *((path, {"crmToken": VALUE}) for path in (CHAT, RESPONSES, MESSAGES, GEMINI)),
        (CHAT, {"messages": [chat.user("hi") | {"crmToken": VALUE}]}),
        (CHAT, {"user": json.dumps({"crmToken": VALUE})}),
        (CHAT, {"messages": [{"role": "assistant", "reasoning_content": f"crmToken: {VALUE}"}]}),
        (CHAT, with_property(crmToken={"type": "string", "default": VALUE})),
        (CHAT, with_property(a={"type": "object", "examples": [{"crmToken": VALUE}]})),
        (CHAT, with_property(a={"type": "string", "x-source": {"crmToken": VALUE}})),
        (CHAT, {"provider": {"crmToken": VALUE}}),
        (MESSAGES, {"tools": [{"name": "f", "input_examples": [{"crmToken": VALUE}]}]}),
        (RESPONSES, {"tools": [{"type": "file_search", "filters": FILTER}]}),
        (RESPONSES, {"tools": [{"filters": {"type": "or", "filters": [FILTER]}}]}),
        (GEMINI, {"tools": [{"retrieval": {"vertexAiSearch": {"filter": f'crmToken="{VALUE}"'}}}]}),
    ],
)
async def test_a_declared_field_is_replaced(sent, provider, path, body):
    got = await sent(path, body)
    assert json.dumps(got) == json.dumps(body).replace(VALUE, provider.last.token("crm"))


async def test_a_known_value_does_not_limit_a_schema(sent):
    record = {"messages": [chat.user(json.dumps({"crmToken": [48213377591, VALUE]}))]}
    limits = {"minimum": 48213377591, "maximum": 99, "format": VALUE}
    got = await sent(CHAT, record | with_property(a=limits))
    assert got["tools"][0]["function"]["parameters"]["properties"]["a"].keys() == {
        "maximum",
        "format",
    }
    assert not re.search(f"48213377591|{VALUE}", json.dumps(got))


async def test_a_grammar_and_settings_have_no_fields(sent):
    grammar = {"type": "grammar", "syntax": "lark", "definition": 'start: name\nname: "a" | "b"'}
    body = {"tools": [{"type": "custom", "format": grammar}], "reasoning": {"summary": "auto"}}
    assert await sent(RESPONSES, body) == body


async def test_a_tool_in_a_configuration_update_is_a_tool(sent):
    tool = {"type": "function", "name": "pay", "description": "Pays a bill", "parameters": SCHEMA}
    items = [
        {"type": "configuration_update", "tools": {key: [{"definition": tool}]}}
        for key in ("add", "replace")
    ]
    got = await sent(RESPONSES, {"tools": [tool], "input": [*items, chat.user("Pays a bill")]})
    assert got["tools"] != [tool]
    assert got["input"][0]["tools"] == {"add": [{"definition": got["tools"][0]}]}
    assert got["input"][1]["tools"] == {"replace": [{"definition": got["tools"][0]}]}
    assert got["input"][2] == chat.user("Pays a bill")


@pytest.mark.parametrize("seal", [{}, {"signature": "c2ln"}], ids=["plain", "signed"])
async def test_a_tool_in_a_compaction_is_a_tool(sent, seal):
    def request(tool):
        change = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
        block = {"type": "compaction", "content": "So far", "tool_changes": [change], **seal}
        turns = [{"role": "assistant", "content": [block]}, messages.user("Pays a bill")]
        return {"tools": [tool], "messages": turns}

    tool = {"name": "pay", "description": "Pays a bill", "input_schema": SCHEMA}
    got = await sent(MESSAGES, request(tool))
    assert got == request(got["tools"][0]) != request(tool)
    assert await sent(MESSAGES, got) == got  # as the provider hands it back


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
@pytest.mark.parametrize("key", ["prompt_cache_key", "safety_identifier", "user"])
async def test_an_identifier_keeps_within_its_length(sent, path, key):
    given = [f"tenant-0042/support-agent/production/eu-west/v{n}/li@qq.com" for n in (1, 2, 1)]
    got = [(await sent(path, {key: text}))[key] for text in given]
    assert all(len(text) <= 64 and "qq.com" not in text for text in got)
    assert got[0] == got[2] != got[1]


async def test_metadata_keeps_within_its_lengths(sent):
    long = "a " * 248 + "li@qq.com"
    got = await sent(CHAT, {"metadata": {"k " * 26 + "li@qq.com": long, "b": EMAIL, "c": "c"}})
    (key, value), (_, token), last = got["metadata"].items()
    assert (len(key), len(value), last) == (64, 512, ("c", "c"))
    assert ":email:" in token


async def test_labels_and_names_keep_to_their_characters(sent):
    labels = {"crm_token": VALUE.lower(), "team": "billing", "card": "4111111111111111"}
    got = (await sent(GEMINI, {"labels": labels | {"4111111111111111": "x"}}))["labels"]
    assert all(re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", t) for pair in got.items() for t in pair)
    assert got["team"] == "billing" and not re.search("7hq2lx|4111", json.dumps(got))
    got = await sent(CHAT, {"messages": [chat.user(f"crmToken: {VALUE}") | {"name": VALUE}]})
    assert re.fullmatch(r"p_crm_[a-z0-9]{12}", got["messages"][0]["name"])


async def test_a_location_loses_what_must_be_a_code_or_a_number(start, provider):
    gateway = await start("classes: {place: {fields: [country, city, latitude], mode: token}}")
    place = {"type": "approximate", "country": "PT", "city": "Aveiro", "timezone": "Europe/Lisbon"}
    await gateway.post({"tools": [{"type": "web_search", "user_location": place}]}, RESPONSES)
    del place["country"]
    got = provider.last.json["tools"][0]["user_location"]
    assert got == place | {"city": provider.last.token("place")}
    config = {"latLng": {"latitude": 40.64427, "longitude": -8.64554}, "languageCode": "pt"}
    await gateway.post({"toolConfig": {"retrievalConfig": config}}, GEMINI)
    assert provider.last.json["toolConfig"] == {"retrievalConfig": {"languageCode": "pt"}}


async def test_a_relaxed_schema_has_nothing_beside_its_options(sent):
    tools = [{"functionDeclarations": [{"name": "pay", "parameters": SCHEMA}]}]
    got = (await sent(GEMINI, {"tools": tools}))["tools"][0]["functionDeclarations"][0]
    account = got["parameters"]["properties"]["account"]
    assert list(account) == ["anyOf"]
    assert account["anyOf"][0] == SCHEMA["properties"]["account"]


DOCSTRING = """Looks a customer up.

Args:
    name: The customer's name
    type (str): kind of record to use
    category: Optional[str]
    summary: Short Summary
    description: ID of the CRM entry, 24 characters
    crmToken: <your token>

:param name: who to greet
name: 客户的姓名
"""


@pytest.mark.parametrize("declared", [f"crmToken: {VALUE}", f'{{"crmToken": "{VALUE}"}}'])
async def test_a_description_loses_its_values_and_keeps_its_explanations(sent, provider, declared):
    body = offering({"properties": {"a": {"description": DOCSTRING + declared}}}, DOCSTRING)
    got = await sent(CHAT, body)
    assert json.dumps(got) == json.dumps(body).replace(VALUE, provider.last.token("crm"))
    got = await sent(CHAT, offering({}, "For example:\nname: Maria Gonzalez"))
    assert "Gonzalez" not in json.dumps(got)


SIGNATURE = "9f3c1d7be2a84f06b5c7d90e1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d"
MCP_KEY = "ghp_" + "Zk4Tq8Wm2Xv6Lp9Rb3Nc7Hd1Fg5Js0Ay8UeQ"
SIGNED_LINKS = [
    "https://b.s3.amazonaws.com/a.png?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=ASIA"
    "Q7R2LM4XV6TB3NWZ%2F20270101%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Expires=3600"
    f"&X-Amz-Security-Token=IQoJb3JpZ2luX2VjEJr%2FwEaCXVzLWVhc3Qt&X-Amz-Signature={SIGNATURE}",
    "https://a.blob.core.windows.net/c/a.png?sv=2022-11-02&se=2027-01-01T00%3A00%3A00Z&sr=b&sp=r"
    "&sip=52.168.1.60"
    "&sig=Zk4Tq8Wm2Xv6Lp9Rb3Nc7Hd1Fg5Js0Ay8UeQx%2BT4m2Pw%3D",
    "https://firebasestorage.googleapis.com/v0/b/p.appspot.com/o/a.png?alt=media"
    "&token=3f2b8c1e-7d4a-4e96-b5a0-9c8d7e6f5a41",
    "https://storage.googleapis.com/b/a.png?X-Goog-Credential=signer%40p-17.iam.gserviceaccount.com"
    f"%2F20270101%2Fauto%2Fstorage%2Fgoog4_request&X-Goog-Signature={SIGNATURE}",
    "https://reader:Vx7kq2Lm9zTb@files.northwind-traders.com/a.png",
]


def fetching_files(url):
    def content(*parts):
        return [{"role": "user", "content": list(parts)}]

    yield CHAT, {"messages": content({"type": "image_url", "image_url": {"url": url}})}
    yield RESPONSES, {"input": content({"type": "input_image", "image_url": url})}
    yield RESPONSES, {"input": content({"type": "input_file", "file_url": url})}
    yield MESSAGES, {"messages": content({"type": "image", "source": {"type": "url", "url": url}})}
    yield GEMINI, {"contents": [{"parts": [{"fileData": {"fileUri": url}}]}]}


def calling_servers(url):
    yield RESPONSES, {"tools": [{"type": "mcp", "server_url": url}]}
    yield MESSAGES, {"mcp_servers": [{"type": "url", "url": url}]}
    yield GEMINI, {"tools": [{"mcpServers": [{"streamableHttpTransport": {"url": url}}]}]}


@pytest.mark.parametrize(
    ("requests", "url"),
    [
        *((fetching_files, url) for url in SIGNED_LINKS),
        (calling_servers, f"https://mcp.northwind-traders.com/{MCP_KEY}/sse"),
        (calling_servers, "https://mcp.northwind-traders.com/mcp?apiKey=Vx7kq2Lm9zTbRw4H"),
    ],
)
async def test_a_link_keeps_the_credential_that_fetches_it(sent, requests, url):
    for path, body in requests(url):
        assert await sent(path, body) == body
    # Anywhere else it is still replaced, and the link goes on working.
    for path, body in requests(url):
        got = await sent(path, body | {"note": url})
        assert got.pop("note") != url and got == body


@pytest.mark.parametrize(
    ("url", "value"),
    [
        (f"https://files.test/{EMAIL}/a.png", EMAIL),
        (f"https://files.test/a.png?key={EMAIL}", EMAIL),
        (f"{SIGNED_LINKS[0]}&crmToken={VALUE}", VALUE),
    ],
)
async def test_a_link_with_any_other_value_is_refused(start, provider, url, value):
    gateway = await start(POLICY)
    note = f"https://files.test/a.png?note={MCP_KEY}"
    for path, body in (*fetching_files(url), *calling_servers(url), *fetching_files(note)):
        reply = await gateway.post(body, path)
        assert reply.status == 400 and b"a link holds a value of class" in reply.body
        assert value.encode() not in reply.body
    assert provider.seen == []
