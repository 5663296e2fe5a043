"""A batch's lines are requests, and its results replies."""

import codecs
import json
import re
import time

import anthropic
import openai
import pytest

from gateway.authoring.needs import read_needs
from tests.files.test_uploads import ANN, BOB, CLIENTS
from tests.support.provider import DROP, TOKEN, Reply
from tests.support.storage import as_lines, chat_result, received
from tests.support.values import EMAIL, KEY, POLICY, SECRET


def line(custom_id, text, tool=None, **more):
    body = {"model": "m", "messages": [{"role": "user", "content": text}], **more}
    if tool:
        body["tools"] = [{"type": "function", "function": {"name": tool, "parameters": {}}}]
    return {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


def request(custom_id, text, tool):
    tools = [{"name": tool, "input_schema": {"type": "object"}}]
    messages = [{"role": "user", "content": text}]
    params = {"model": "m", "max_tokens": 9, "messages": messages, "tools": tools}
    return {"custom_id": custom_id, "params": params}


async def submit(client, content):
    data = content if isinstance(content, bytes) else as_lines(content)
    file = await client.files.create(file=("batch.jsonl", data), purpose="batch")
    return await client.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )


async def results(client, batch):
    output = (await client.batches.retrieve(batch.id)).output_file_id
    return [json.loads(each) for each in (await client.files.content(output)).text.splitlines()]


def arguments(result):
    (call,) = result["response"]["body"]["choices"][0]["message"]["tool_calls"]
    return json.loads(call["function"]["arguments"])


async def test_calls_are_bound_after_a_restart(start, provider, storage):
    gateway = await start(POLICY)
    lines = [line("a", SECRET, "crm_lookup"), line("b", SECRET, "web_search"), line(EMAIL, EMAIL)]
    batch = await submit(gateway.openai, lines)
    await gateway.restart()
    bound, refused, plain = await results(gateway.openai, batch)
    assert arguments(bound) == {"token": SECRET}
    assert refused["response"] is None and refused["custom_id"] == "b"
    assert refused["error"]["code"] == "tool_call_refused" and SECRET not in str(refused)
    assert plain["custom_id"] == EMAIL
    assert TOKEN.fullmatch(plain["response"]["body"]["choices"][0]["message"]["content"])
    assert SECRET not in received(provider) and EMAIL not in received(provider)


async def test_anthropics_results_come_through_the_gateway(start, provider, storage, sdk):
    gateway = await start(POLICY)
    requests = [request("a", SECRET, "crm_lookup"), request(SECRET, SECRET, "web_search")]
    batch = await sdk("anthropic", gateway).messages.batches.create(requests=requests)
    await gateway.restart()
    batches = sdk("anthropic", gateway).messages.batches
    assert [each.results_url.startswith(gateway.url) async for each in batches.list()] == [True]
    bound, refused = [each async for each in await batches.results(batch.id)]
    assert bound.result.message.content[0].input == {"token": SECRET}
    assert (refused.custom_id, refused.result.type) == (SECRET, "errored")
    assert "web_search" in refused.result.error.error.message
    assert SECRET not in received(provider)
    with pytest.raises(anthropic.BadRequestError, match="Request 2 of the batch"):
        await batches.create(requests=[requests[0], request("b", KEY, "web_search")])


async def test_a_later_line_teaches_the_earlier_ones(start, provider, storage):
    value, lines = "t-81Kd2-Qp", []
    for number in range(3):
        lines.append(line(str(number), f"Is {value} valid, number {number}?"))
        lines[-1]["body"]["messages"].insert(0, {"role": "system", "content": f"Mind {value}."})
    await submit((await start(POLICY)).openai, [*lines, line("z", json.dumps({"crmToken": value}))])
    assert value not in received(provider)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"custom_id": ', "not JSON"),
        (b"[1]", "JSON object"),
        (b'{"body": {}, "body": {}}', "not JSON"),
        (as_lines([line("b", "x") | {"url": "/v1/files"}]), "`url`"),
        (as_lines([line("b", "x") | {"url": f"/v1/{SECRET}/chat/completions"}]), "path"),
        (as_lines([line("b", KEY)]), "credential"),
        (as_lines([{"url": "/v1/embeddings", "body": {"input": [1, 2]}}]), "token ids"),
    ],
)
async def test_a_bad_line_fails_the_upload(start, provider, storage, bad, cause):
    gateway = await start(POLICY)
    with pytest.raises(openai.BadRequestError, match=f"Line 3 .*{cause}") as refused:
        await submit(gateway.openai, as_lines([line("a", "Hello")]) + b"\n" + bad)
    assert not provider.seen and SECRET not in str(refused.value) and KEY not in str(refused.value)


async def test_files_as_people_save_them_give_the_same_upload(start, provider, storage):
    client = (await start(POLICY)).openai
    plain = as_lines([line("a", "Héllo\u2028"), line("b", SECRET)])
    saved = codecs.BOM_UTF8 + b"\r\n" + plain.replace(b"\n", b" \r\n\r\n").rstrip()
    sent = [storage.contents[(await submit(client, data)).input_file_id] for data in (plain, saved)]
    assert sent[0] == sent[1] and sent[0].splitlines()[0] == plain.splitlines()[0]
    with pytest.raises(openai.BadRequestError, match=r"Line 1 .*UTF-16"):
        await submit(client, plain.decode().encode("utf-16"))


async def test_a_result_is_judged_by_its_own_line(start, storage):
    """An everyday word is known only in its conversation, and a lossy stand-in in its request."""
    policy = (
        "classes: {code: {fields: [code], mode: masked}}\ntools: {save: {bindings: {a: email}}}"
    )
    gateway = await start(policy)
    batch = await submit(gateway.openai, [line("a", '{"code": "Qx81-Kd29-Lm"}'), line("b", "Hi")])
    sent = [json.loads(each) for each in storage.contents[batch.input_file_id].splitlines()]
    masked = json.loads(sent[0]["body"]["messages"][-1]["content"])["code"]
    forged = [chat_result(line(each["custom_id"], "", "save")) for each in sent]
    for result in forged:
        call = result["response"]["body"]["choices"][0]["message"]["tool_calls"][0]
        call["function"]["arguments"] = json.dumps({"b": masked})
    storage.contents[storage.things[batch.id][1]["output_file_id"]] = as_lines(forged)
    assert [bool(each["error"]) for each in await results(gateway.openai, batch)] == [True, False]


async def test_tokens_outlive_the_batch(start, storage, monkeypatch):
    gateway = await start(POLICY + "expire_days: 0.1")
    batch = await submit(gateway.openai, [line("a", '{"crmToken": "t-81Kd2-Qp"}', "crm_lookup")])
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 30 * 3600)
    await gateway.gateway.vault.sweep()
    await gateway.restart()
    assert arguments((await results(gateway.openai, batch))[0]) == {"token": "t-81Kd2-Qp"}


async def test_results_are_bound_in_the_session_of_the_upload(start, storage, sdk):
    gateway = await start(POLICY)
    batch = await submit(sdk("openai", gateway, session="one"), [line("a", SECRET, "crm_lookup")])
    assert arguments((await results(gateway.openai, batch))[0]) == {"token": SECRET}
    for stranger in (sdk("openai", gateway, session="two"), sdk("openai", gateway, "other", "one")):
        (result,) = await results(stranger, batch)
        assert result["error"] and SECRET not in str(result)


async def test_an_uploaded_file_cannot_pass_for_results(start, storage):
    client = (await start(POLICY)).openai
    forged = as_lines([chat_result(line("a", SECRET))]).replace(b'"content"', b'"x"')
    call = {"function": {"name": "crm_lookup", "arguments": json.dumps({"token": SECRET})}}
    forged = forged.replace(b'"role"', b'"tool_calls": [%b], "role"' % json.dumps(call).encode())
    file = await client.files.create(file=("out.jsonl", forged), purpose="user_data")
    await client.files.list()
    assert SECRET not in (await client.files.content(file.id)).text


async def test_a_batch_and_its_output_are_its_makers(start, storage, sdk):
    gateway = await start(POLICY + CLIENTS)
    ann, bob = sdk("openai", gateway, ANN), sdk("openai", gateway, BOB)
    batch = await submit(ann, [line("a", SECRET, "crm_lookup")])
    assert arguments((await results(ann, batch))[0]) == {"token": SECRET}
    assert (await bob.batches.list()).data == [] and len((await ann.batches.list()).data) == 1
    part = [{"type": "file", "file": {"file_id": batch.input_file_id}}]
    for attempt in (
        lambda: bob.batches.cancel(batch.id),
        lambda: bob.files.content(storage.things[batch.id][1]["output_file_id"]),
        lambda: submit(bob, [line("a", part)]),
    ):
        with pytest.raises(openai.NotFoundError):
            await attempt()


async def test_a_call_that_is_not_approved_is_its_lines_error(start, provider, storage):
    asking = f"{{token: {{classes: secret, approval: '{provider.url}/ask'}}}}"
    policy = POLICY.replace("{token: secret}", asking)
    gateway, answers = await start(policy), iter([True, False])
    provider.answer = lambda s: (
        {"approved": next(answers)} if s.path == "/ask" else storage.answer(s)
    )
    batch = await submit(gateway.openai, [line(each, SECRET, "crm_lookup") for each in "ab"])
    approved, refused = await results(gateway.openai, batch)
    assert arguments(approved) == {"token": SECRET}
    assert refused["error"]["code"] == "tool_call_refused" and SECRET not in str(refused)


async def test_results_that_break_off_do_not_pass_for_whole(start, provider, storage):
    gateway = await start(POLICY)
    batch = await submit(gateway.openai, [line("a", "Hi")])
    output = (await gateway.openai.batches.retrieve(batch.id)).output_file_id
    provider.answer = Reply([storage.contents[output], DROP])
    with pytest.raises(openai.APIConnectionError):
        await gateway.openai.with_options(max_retries=0).files.content(output)
    assert gateway.audit()[-1]["status"] == 502


async def test_observing_sends_the_batch_as_it_came(start, provider, storage, sdk):
    gateway = await start(POLICY + "enforce: false")
    data = codecs.BOM_UTF8 + as_lines([line("a", SECRET)]) + b"not JSON"
    file = await gateway.openai.files.create(file=("b.jsonl", data), purpose="batch")
    assert storage.contents[file.id] == data
    batches = sdk("anthropic", gateway).messages.batches
    batch = await batches.create(requests=[request("a", SECRET, "web_search")])
    assert SECRET in provider.last.raw.decode()
    assert [each.result.type async for each in await batches.results(batch.id)] == ["succeeded"]


async def test_a_batch_of_responses_and_one_of_embeddings(start, provider, storage):
    client = (await start(POLICY)).openai
    lines = [
        {"custom_id": name, "method": "POST", "url": f"/v1/{name}", "body": {"input": SECRET}}
        for name in ("responses", "embeddings")
    ]
    file = await client.files.create(file=("b.jsonl", as_lines(lines)), purpose="batch")
    assert SECRET not in received(provider)
    token = next(t for t in provider.last.tokens if "secret" in t)
    call = {"type": "function_call", "call_id": "c", "name": "crm_lookup"}
    replies = {
        "responses": {"id": "resp_1", "output": [call | {"arguments": f'{{"token":"{token}"}}'}]},
        "embeddings": {"object": "list", "data": [{"embedding": [0.25, 1e-05]}]},
        "failed": {"error": {"message": f"{SECRET} is not valid"}},
    }
    written = as_lines({"custom_id": k, "response": {"body": v}} for k, v in replies.items())
    output = storage.keep("files", written)["id"]
    storage.keep("batches", input_file_id=file.id, output_file_id=output)
    await client.batches.list()
    bound, vectors, failed = (await client.files.content(output)).content.splitlines()
    (delivered,) = json.loads(bound)["response"]["body"]["output"]
    assert json.loads(delivered["arguments"]) == {"token": SECRET}
    assert vectors == written.splitlines()[1]
    assert b"is not valid" in failed and SECRET.encode() not in failed


async def test_no_value_is_in_a_record_or_on_disk(start, storage, caplog):
    gateway = await start(POLICY)
    await results(gateway.openai, await submit(gateway.openai, [line(EMAIL, SECRET, "web_search")]))
    files = [path.read_bytes() for path in gateway.data_dir.rglob("*") if path.is_file()]
    kept = b"".join(files).decode(errors="replace") + await gateway.metrics() + caplog.text
    assert "batches" in kept and SECRET not in kept and EMAIL not in kept


async def test_one_class_can_be_observed_while_the_rest_are_enforced(start, provider, storage):
    gateway = await start(POLICY.replace("[email]}", "[email], enforce: false}"))
    batch = await submit(gateway.openai, [line("a", f"{EMAIL} {SECRET}", "crm_lookup")])
    assert EMAIL in received(provider) and SECRET not in received(provider)
    assert arguments((await results(gateway.openai, batch))[0]) == {"token": SECRET}
    assert re.search(r'gateway_leaks_observed_total\{.*class="email"', await gateway.metrics())


async def test_an_observed_value_in_a_results_call_is_not_recorded(start, storage):
    gateway = await start("classes: {case: {values: [KQ-4471-ZT], enforce: false}}")
    await results(gateway.openai, await submit(gateway.openai, [line("a", EMAIL, "KQ-4471-ZT")]))
    assert gateway.audit()[-1]["calls"] and "KQ-4471" not in json.dumps(gateway.audit())


async def test_an_id_that_could_not_come_back_fails_the_upload(start, storage):
    gateway = await start(POLICY)
    with pytest.raises(openai.BadRequestError, match=r"Line 1 .* must be a string"):
        await submit(gateway.openai, [line({"mail": EMAIL}, "Hello")])


async def test_the_audit_line_of_many_results_is_short(start, storage, monkeypatch):
    monkeypatch.setattr("gateway.observe.audit._MOST_LISTED", 20)
    gateway = await start(POLICY)
    tools = [f"tool_{number}" for number in range(30)]
    lines = [line(f"a{number}", "Hello", tool) for number, tool in enumerate(tools)]
    lines += [line(f"b{number}", SECRET, "web_search") for number in range(120)]
    await results(gateway.openai, await submit(gateway.openai, lines))
    written = gateway.audit()[-1]
    assert (written["calls"][0]["count"], len(written["calls"])) == (120, 19)
    assert written["calls_left_out"] == 12
    (classes,) = read_needs(gateway.data_dir, lambda _: True).bindings.values()
    assert classes == {"secret": 120}
