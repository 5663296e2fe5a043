"""What Gemini is sent."""

import base64
import json
import re

import pytest

from gateway.protocols.notice import NOTICE
from tests.support import gemini
from tests.support.gemini import WHOLE, call, model, tool, tool_result, user
from tests.support.harness import error_of
from tests.support.values import EMAIL, KEY, POLICY, SECRET

VERTEX = "/v1beta1/projects/p/locations/global/publishers/google/models/"


@pytest.fixture(autouse=True)
def _answers(provider):
    provider.answer = gemini.answering(model({"text": "ok"}))


def snake(value):
    keys = re.compile(r'"[a-z]+[A-Z]\w*":')
    lowered = keys.sub(lambda k: re.sub("([A-Z])", r"_\1", k[0]).lower(), json.dumps(value))
    return json.loads(lowered)


@pytest.fixture(params=[dict, snake], ids=["camel", "snake"])
def spell(request):
    return request.param


def everywhere(text, opaque):
    signed = {"thoughtSignature": opaque}
    return {
        "systemInstruction": user(text),
        "contents": [
            user(text, {"fileData": {"fileUri": "gs://b/f", "displayName": text}}),
            model(
                {"text": text, "thought": True},
                {"text": text, "partMetadata": {"id": text}} | signed,
                {"executableCode": {"code": text}} | signed,
                {"codeExecutionResult": {"output": text}},
                {"toolCall": {"id": opaque, "args": {"id": text}}},
                {"toolResponse": {"response": {"data": text}}},
                {"functionCall": {"id": opaque, "name": "f", "args": {"name": text}}} | signed,
                {"functionCall": {"partialArgs": [{"stringValue": text}]}},
                {"newPart": [text]},
            ),
            tool_result({"id": text, text: 1}),
        ],
        "tools": [
            tool("f", a={"description": text, "enum": [text]}),
            {"mcpServers": [{"streamableHttpTransport": {"url": text, "headers": {"a": opaque}}}]},
            {"googleMaps": {"authConfig": {"apiKeyConfig": {"apiKeyString": opaque}}}},
            {"fileSearch": {"metadataFilter": text}},
        ],
        "generationConfig": {"stopSequences": [text], "responseSchema": {"title": text}},
        "cachedContent": opaque,
    }


async def test_only_text_changes(start, provider, spell):
    gateway = await start(POLICY + "notice: false")
    await gateway.post(spell(everywhere(SECRET, KEY)), WHOLE)
    assert provider.last.json == spell(everywhere(provider.last.token("secret"), KEY))


async def test_declared_fields_leave_the_structure_alone(start, provider, spell):
    gateway = await start("classes: {c: {fields: [name, text, role, parts, mode, title, content]}}")
    config = {"functionCallingConfig": {"mode": "AUTO"}}
    body = spell({"contents": everywhere("hi", "x")["contents"], "toolConfig": config})
    await gateway.post(body, WHOLE)
    expected = json.dumps(body["contents"]).replace('{"name": "hi"}', '{"name": "[hidden]"}')
    assert provider.last.json["contents"] == json.loads(expected)


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
async def test_inline_text_in_either_alphabet(start, provider, spell, encode):
    gateway = await start(POLICY)
    data = encode(f"???>>>~~~ {SECRET}".encode()).decode()
    blob = {"inlineData": {"mimeType": "text/plain", "data": data}}
    result = {"functionResponse": {"name": "f", "response": {}, "parts": [blob]}}
    await gateway.post(spell({"contents": [user(blob, result)]}), WHOLE)
    sent = re.findall(r'"data": ?"(.*?)"', provider.last.raw.decode())
    texts = [base64.urlsafe_b64decode(each) for each in sent]
    assert [text[:21] for text in texts] == [b"???>>>~~~ [[p:secret:"] * 2


async def test_a_signed_thought_passes_whole_or_not_at_all(start, provider, spell):
    gateway = await start(POLICY + "notice: false")
    clean, tainted = ({"text": t, "thought": True, "thoughtSignature": "c2"} for t in ("a", SECRET))
    turns = [user("hi"), model(tainted), model(clean, tainted, "done"), user("more")]
    await gateway.post(spell({"contents": turns}), WHOLE)
    kept = [user("hi"), model(clean, "done"), user("more")]
    assert provider.last.json == spell({"contents": kept})


@pytest.mark.parametrize(
    ("path", "more", "place"),
    [
        (WHOLE, {}, "systemInstruction"),
        (WHOLE, {"system_instruction": {"parts": {"text": "Be brief."}}}, "system_instruction"),
        (WHOLE, {"cachedContent": "cachedContents/a"}, "contents"),
        ("/v1beta/models/gemma-3-27b-it:generateContent", {}, "contents"),
        (WHOLE, {"generationConfig": {"responseModalities": ["AUDIO"]}}, None),
        ("/v1beta/models/m:countTokens", {}, None),
        (VERTEX + "m:countTokens", {}, "systemInstruction"),
    ],
)
async def test_the_notice_goes_where_it_is_accepted(start, provider, path, more, place):
    gateway = await start(POLICY)
    await gateway.post({"contents": {"parts": {"text": SECRET}}} | more, path)
    holders = [key for key, value in provider.last.json.items() if NOTICE in str(value)]
    assert holders == ([place] if place else [])
    assert SECRET not in provider.everything


async def test_counting_a_whole_request(start, provider):
    gateway = await start(POLICY)
    body = {"model": "models/m", "contents": [user(SECRET)]}
    await gateway.post(body, WHOLE)
    await gateway.post({"generateContentRequest": body}, "/v1beta/models/m:countTokens")
    assert provider.last.json == {"generateContentRequest": provider.seen[0].json}


@pytest.mark.parametrize("vertexai", [False, True])
async def test_counting_and_embedding_with_the_sdk(start, provider, vertexai):
    gateway = await start(POLICY)
    vector = {"values": [0.5, 1e-7]}
    async with gemini.client(gateway.url, vertexai=vertexai) as sdk:
        provider.answer = {"totalTokens": 7}
        assert (await sdk.models.count_tokens(model="m", contents=SECRET)).total_tokens == 7
        provider.answer = (
            {"predictions": [{"embeddings": vector}]} if vertexai else {"embeddings": [vector]}
        )
        got = await sdk.models.embed_content(
            model="gemini-embedding-001", contents=[SECRET], config={"title": EMAIL}
        )
    assert got.embeddings[0].values == vector["values"]
    assert len(provider.last.tokens) == 2
    assert NOTICE not in provider.last.everything
    assert not any(text in provider.everything for text in (SECRET, EMAIL))


@pytest.mark.parametrize(
    ("key", "integer", "string"),
    [("parameters", "INTEGER", "STRING"), ("parametersJsonSchema", "integer", "string")],
)
async def test_a_bound_argument_has_room_for_a_token(start, provider, spell, key, integer, string):
    gateway = await start(POLICY)

    def tools(token):
        schema = {"properties": {"token": token, "page": {"type": integer}}}
        frame = spell({"tools": [{"functionDeclarations": [{"name": "crm_lookup", key: "?"}]}]})
        return json.loads(json.dumps(frame).replace('"?"', json.dumps(schema)))

    await gateway.post(tools({"type": integer}), WHOLE)
    token = {"type": string, "pattern": r"^\[\[p:[a-z0-9_:]+\]\]$"}
    assert provider.last.json == tools({"anyOf": [{"type": integer}, token]})


@pytest.mark.parametrize(
    ("config", "status"),
    [({"mode": "ANY"}, 200), ({"mode": 2, "allowedFunctionNames": ["f"]}, 200), ({}, 422)],
)
async def test_a_forced_tool_keeps_its_tokens(start, provider, spell, config, status):
    gateway = await start(POLICY)
    provider.answer = gemini.answering(lambda seen: model(call("f", {"a": seen.tokens[0]})))
    body = {"contents": [user(SECRET)], "tools": [tool("f")]}
    got = await gateway.post(spell(body | {"toolConfig": {"functionCallingConfig": config}}), WHOLE)
    assert got.status == status
    assert SECRET.encode() not in got.body


async def test_a_refusal_has_geminis_shape_and_our_code(start, provider):
    gateway = await start()
    got = await gateway.post({"contents": [{"parts": [{"text": f"use {KEY}"}]}]}, WHOLE)
    error = error_of(got)
    assert (got.status, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert error["details"][0]["reason"] == "credential_in_prompt"
    assert not provider.seen


@pytest.mark.parametrize("path", [VERTEX + "imagen-4:predict", "/v1beta/corpora"])
async def test_other_routes_are_refused(start, provider, path):
    got = await (await start()).post({}, path)
    assert error_of(got)["status"] == "NOT_FOUND"
    assert not provider.seen


async def test_the_model_in_the_path_picks_the_upstream(start, provider):
    policy = f"upstreams: [{{url: '{provider.url}/flash', models: ['*-flash'], pass_key: true}}]"
    gateway = await start(policy)
    await gateway.post({}, VERTEX + "gemini-3-flash:generateContent")
    assert provider.last.path.startswith("/flash/")
