import asyncio
import base64
import json
import re
from urllib.parse import quote

import pytest
from botocore.exceptions import ClientError

from gateway.protocols.notice import NOTICE
from tests.conformance.clouds import AnthropicBedrock, AnthropicVertex
from tests.support import bedrock, messages
from tests.support.bedrock import ask, converse, tool_result, user
from tests.support.files import pdf
from tests.support.values import EMAIL, SECRET

ARN = "arn:aws:bedrock:eu-west-1:415555267100:"
DECLARING = user(tool_result({"json": {"crmToken": SECRET}}))
PICTURE = {"image": {"format": "png", "source": {"bytes": b"\x89PNG\r\n\x1a\n" + bytes(200)}}}
CLAUDE = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9}


def document(content, name="notes", kind="txt"):
    return {"document": {"format": kind, "name": name, "source": {"bytes": content}}}


def closing_blocks(provider):
    return provider.last.json["messages"][-1]["content"]


async def test_a_request_with_nothing_in_it_is_untouched(signing, provider):
    gateway = await signing("notice: false")
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    options = {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default", "ttl": "1h"}}],
        "toolConfig": {"tools": [bedrock.tool("weather", schema)], "toolChoice": {"auto": {}}},
        "inferenceConfig": {"maxTokens": 100000, "temperature": 0.25, "stopSequences": ["END"]},
        "guardrailConfig": {"guardrailIdentifier": ARN + "guardrail/g1", "guardrailVersion": "2"},
        "additionalModelRequestFields": {"anthropic_beta": ["context-1m-2025-08-07"], "top_k": 5},
    }
    await converse(gateway.url, user("Hello"), **options)
    assert provider.last.json == {"messages": [user("Hello")], **options}
    assert not [key for key in bedrock.CLIENTS_KEYS if key in provider.everything]
    assert not re.search(r"gateway_leaks_blocked_total\{.* [1-9]", await gateway.metrics())


async def test_an_arn_picks_the_upstream_and_survives_a_learned_account_number(start, provider):
    model = ARN + "application-inference-profile/abc123"
    gateway = await start(
        "classes: {account: {fields: [account], mode: token}}\n"
        f"upstreams: [{{url: '{provider.url}/ours', models: ['arn:*profile/*'], auth: aws}}]"
    )
    provider.gate, provider.answer = bedrock.check_signature, messages.message("ok")
    body = CLAUDE | {"messages": [messages.user(messages.tool_result({"account": "415555267100"}))]}
    guardrail = {"guardrailIdentifier": ARN + "guardrail/g1", "guardrailVersion": "DRAFT"}
    invoke = bedrock.client(gateway.url).invoke_model
    await asyncio.to_thread(invoke, modelId=model, body=json.dumps(body), **guardrail)
    assert provider.last.path == f"/ours/model/{quote(model, safe='')}/invoke"
    assert provider.last.headers["x-amzn-bedrock-guardrailidentifier"] == ARN + "guardrail/g1"
    assert provider.last.token("account") and b"415555267100" not in provider.last.raw


@pytest.mark.parametrize("more", ["", "enforce: false"])
async def test_a_clients_own_signature_is_refused_with_the_fix(start, provider, more):
    gateway = await start(more)
    with pytest.raises(ClientError, match=r"AccessDeniedException.*`auth: aws`"):
        await ask(gateway, user("Hello"))
    assert not provider.seen


@pytest.mark.parametrize(("held", "sent"), [("", "of-the-caller"), (", key: held", "held")])
async def test_a_bedrock_api_key_is_a_bearer_token(start, provider, held, sent):
    gateway = await start(f"upstreams: [{{url: '{provider.url}', protocols: [bedrock]{held}}}]")
    provider.answer = bedrock.reply("ok")
    await gateway.post({"messages": [user("Hello")]}, bedrock.PATH, key="of-the-caller")
    assert provider.last.headers["authorization"] == f"Bearer {sent}"


async def test_no_region_is_chosen_for_the_user(start):
    gateway = await start(upstream=None)
    with pytest.raises(ClientError, match=r"ResourceNotFoundException.*`upstreams`.*bedrock"):
        await ask(gateway, user("Hello"))


async def test_what_is_not_inspected_is_refused_in_aws_shape(gateway, provider):
    sdk = bedrock.client(gateway.url)
    with pytest.raises(sdk.exceptions.ValidationException, match="use Converse"):
        await asyncio.to_thread(sdk.invoke_model, modelId="m", body=json.dumps({"prompt": EMAIL}))
    with pytest.raises(sdk.exceptions.ResourceNotFoundException, match="does not inspect"):
        guardrail = {"guardrailIdentifier": "g", "guardrailVersion": "1", "source": "INPUT"}
        await asyncio.to_thread(sdk.apply_guardrail, **guardrail, content=[])
    assert not provider.seen


async def test_the_notice_follows_the_system_prompt_and_its_cache_point(gateway, provider):
    system = [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}]
    await ask(gateway, DECLARING, system=system)
    assert provider.last.json["system"] == [*system, {"text": NOTICE}]


async def test_the_notice_moves_where_no_system_prompt_is_taken(gateway, provider, stream):
    refusal = bedrock.error("ValidationException", "This model doesn't support system messages.")
    provider.answer = bedrock.answering(
        lambda seen: refusal if "system" in seen.json else bedrock.reply("ok")
    )
    for model, requests in ((ARN + "prompt/ABCDE12345:1", 1), ("mistral.mistral-7b", 3)):
        await ask(gateway, user(EMAIL), modelId=model, stream=stream)
        assert (closing_blocks(provider)[-1], len(provider.seen)) == ({"text": NOTICE}, requests)


async def test_names_and_metadata_keep_the_forms_that_bedrock_takes(gateway, provider):
    options = {
        "requestMetadata": {"user": EMAIL},
        "promptVariables": {"crmToken": {"text": SECRET}},
    }
    await ask(gateway, user("See", document(b"Hello", f"Key {SECRET}")), **options)
    sent = provider.last.json
    name = closing_blocks(provider)[1]["document"]["name"]
    assert re.fullmatch(r"Key \[\[p-secret-\w{12}\]\]", name)
    assert re.fullmatch(r"_p:email:\w{12}_", sent["requestMetadata"]["user"])
    assert sent["promptVariables"] == {"crmToken": {"text": provider.last.token("secret")}}


async def test_a_documents_values_are_replaced(gateway, provider):
    await ask(gateway, user("See", document(f"id,crmToken\n1,{SECRET}\n".encode(), kind="csv")))
    sent = base64.b64decode(closing_blocks(provider)[1]["document"]["source"]["bytes"]).decode()
    assert re.fullmatch(r"id,crmToken\n1,\[\[p:secret:\w+\]\]\n", sent)


async def test_a_pdf_with_a_value_goes_as_its_text(gateway, provider):
    await ask(gateway, user("See", document(pdf(f"Write to {EMAIL}"), kind="pdf")))
    (text,) = closing_blocks(provider)[1].values()
    assert text.startswith("File: notes\n") and f"Write to {provider.last.token('email')}" in text


@pytest.mark.parametrize("block", [PICTURE, {"guardContent": PICTURE}], ids=["image", "guarded"])
async def test_an_unread_picture_is_refused_when_new_and_a_note_later(signing, provider, block):
    gateway = await signing("attachments: {ocr: false}")
    with pytest.raises(ClientError, match="media: allow"):
        await ask(gateway, user("See", block))
    await ask(gateway, user("See", block), user(tool_result(PICTURE)))
    assert provider.last.raw.count(b'{"text": "[A privacy gateway left out') == 2
    assert b"bytes" not in provider.last.raw


async def test_a_results_rules_reach_into_json_and_text(signing, provider):
    gateway = await signing("  profile: {result: {allow: [plan.tier]}}")
    data = {"plan": {"tier": "gold", "price": 120}, "note": "owes us"}
    call = bedrock.assistant(bedrock.tool_use("profile", {}))
    await ask(
        gateway, user("Go"), call, user(tool_result({"json": data}, {"text": json.dumps(data)}))
    )
    as_data, as_text = closing_blocks(provider)[0]["toolResult"]["content"]
    assert as_data["json"] == {"plan": {"tier": "gold", "price": "[hidden]"}, "note": "[hidden]"}
    assert re.search("gold", as_text["text"]) and not re.search("120|owes", as_text["text"])


async def test_the_schema_of_an_answer_has_room_for_a_token(gateway, provider):
    schema = {"type": "object", "properties": {"to": {"type": "string", "format": "email"}}}
    structure = {"jsonSchema": {"schema": json.dumps(schema)}}
    config = {"textFormat": {"type": "json_schema", "structure": structure}}
    await ask(gateway, user(EMAIL), outputConfig=config)
    sent = provider.last.json["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]
    assert json.loads(sent)["properties"]["to"] != schema["properties"]["to"]


@pytest.mark.parametrize("choice", [{"tool": {"name": "answer"}}, {"any": {}}])
async def test_a_forced_tool_is_an_answer(gateway, provider, choice):
    provider.answer = lambda seen: bedrock.reply(bedrock.tool_use("answer", {"is": seen.tokens[0]}))
    tools = [bedrock.tool("answer", {"type": "object"}), {"cachePoint": {"type": "default"}}]
    said = await ask(gateway, DECLARING, toolConfig={"tools": tools, "toolChoice": choice})
    assert said["content"][0]["toolUse"]["input"] == {"is": provider.last.token("secret")}
    with pytest.raises(ClientError, match="no binding"):
        await ask(gateway, DECLARING, toolConfig={"tools": tools})


async def test_counting_tokens_in_either_form(gateway, provider):
    provider.answer = {"inputTokens": 7}
    count = bedrock.client(gateway.url).count_tokens
    counted = await asyncio.to_thread(
        count, modelId="m", input={"converse": {"messages": [DECLARING]}}
    )
    token = provider.last.token("secret")
    async with AnthropicBedrock().sdk(gateway.url) as sdk:
        again = await sdk.messages.count_tokens(model="m", messages=[messages.user(SECRET)])
    assert (counted["inputTokens"], again.input_tokens) == (7, 7)
    inner = json.loads(base64.b64decode(provider.last.json["input"]["invokeModel"]["body"]))
    assert inner["messages"] == [messages.user(token)]
    for body in (SECRET, json.dumps({"prompt": SECRET})):
        with pytest.raises(ClientError, match="to be counted"):
            await asyncio.to_thread(count, modelId="m", input={"invokeModel": {"body": body}})


async def test_vertex_names_its_model_in_the_path_except_to_count(start, provider):
    gateway = await start(f"upstreams: [{{url: '{provider.url}/google', models: ['*@*'], key: k}}]")
    request = {"model": "claude-sonnet-4-5@20250929", "messages": [messages.user(EMAIL)]}
    provider.answer = messages.message("ok", input_tokens=7)
    async with AnthropicVertex().sdk(gateway.url) as sdk:
        await sdk.messages.create(**request, max_tokens=9)
        await sdk.messages.count_tokens(**request)
    for seen in provider.seen:
        assert seen.path.startswith("/google/projects/p/") and seen.token("email")
        assert seen.headers["authorization"] == "Bearer k"
