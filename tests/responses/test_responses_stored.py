"""What the provider stores: chains, conversations, retrieval and background responses."""

import json
import time

import openai
import pytest

from tests.support import chat
from tests.support import responses as r
from tests.support.harness import error_of
from tests.support.provider import sse
from tests.support.values import POLICY, SECRET

ANN, BOB = "key-of-ann-in-the-tests", "key-of-bob-in-the-tests"
CLIENTS = f"upstream_key: shared\nclients: {{ann: {{key: {ANN}}}, bob: {{key: {BOB}}}}}\n"
SURNAMES = "classes: {surname: {fields: [surname], mode: token}}"
CONVERSATION = {"id": "conv_1", "object": "conversation"}
USES = [
    ("GET", "/responses/resp_1", None),
    ("GET", "/responses/resp%5F1/input_items", None),
    ("POST", "/responses/resp_1/cancel", None),
    ("DELETE", "/responses/resp_1", None),
    ("POST", "/responses", {"previous_response_id": "resp_1"}),
    ("POST", "/responses/compact", {"previous_response_id": "resp_1"}),
    ("POST", "/responses/input_tokens", {"conversation": "conv_1"}),
    ("POST", "/responses", {"conversation": {"id": "conv_1"}}),
    ("GET", "/conversations/conv_1/items/msg_1", None),
    ("POST", "/conversations/conv_1/items", {"items": []}),
    ("DELETE", "/conversations/conv_1", None),
]


@pytest.mark.parametrize("policy", ["", CLIENTS], ids=["own keys", "one key"])
async def test_an_id_is_served_only_to_its_maker(start, provider, stream, policy):
    gateway = await start(policy)
    provider.answer = r.answering([r.message("ok")])
    await gateway.post({"input": "hi", "stream": stream}, r.PATH, key=ANN)
    provider.answer = CONVERSATION
    await gateway.post({}, "/v1/conversations", key=ANN)
    await gateway.restart()
    provider.answer = {}
    reference = ("POST", "/responses", {"input": [{"id": "item_resp_1_0"}]})
    for method, path, body in USES + [reference] * bool(policy):
        provider.seen.clear()
        theirs = await gateway.request(method, f"/v1{path}", body, key=BOB)
        assert (theirs.status, error_of(theirs)["code"], provider.seen) == (404, "not_found", [])
        in_another_session = await gateway.request(method, f"/s/x/v1{path}", body, key=ANN)
        assert in_another_session.status == 200, path


@pytest.mark.parametrize(("policy", "status"), [("", 200), (CLIENTS, 404)])
async def test_an_id_from_before_the_gateway_needs_a_key_of_ones_own(
    start, provider, policy, status
):
    provider.answer = r.response([])
    got = await (await start(policy)).request("GET", f"{r.PATH}/resp_1", key=ANN)
    assert got.status == status


@pytest.mark.parametrize("link", ["previous_response_id", "conversation", "item_reference"])
async def test_a_chain_keeps_its_common_looking_values(start, provider, stream, link):
    gateway = await start(SURNAMES)
    provider.answer = r.answering([r.message("ok")])
    options = {"conversation": "conv_1"} if link == "conversation" else {}
    got = await r.create(gateway, "surname: White", stream, **options)
    await gateway.restart()
    await r.create(gateway, "White paint")
    assert "White" in provider.last.everything
    for _ in range(2):
        items = [r.user("Ask for White")]
        if link == "item_reference":
            items.insert(0, {"type": link, "id": got.output[0].id})
        elif link == "previous_response_id":
            options = {link: got.id}
        got = await r.create(gateway, items, stream, **options)
        assert "White" not in provider.last.everything


async def test_a_result_rule_applies_to_a_call_that_only_the_provider_has(start, provider, stream):
    gateway = await start("tools: {crm: {result: {allow: [status]}}}")
    provider.answer = r.answering([r.call("crm", {})])
    got = await r.create(gateway, "hi", stream)
    result = r.tool_result({"status": "ok", "note": "private"})
    await r.create(gateway, [result], previous_response_id=got.id)
    assert "private" not in provider.last.everything


async def test_polling_gives_calls_once_they_are_whole(start, provider):
    gateway = await start(
        "classes: {account: {fields: [account], mode: token}}\n"
        "tools: {pay: {bindings: {to: account}}}"
    )
    provider.answer = r.response([], status="queued")
    tools = [r.tool("pay", to={"type": "integer"}), r.tool("Answer")]
    forced = {"type": "function", "name": "Answer"}
    await r.create(gateway, "account: 12345678", background=True, tools=tools, tool_choice=forced)
    token = provider.last.token("account")
    calls = [r.call("pay", {"to": token}), r.call("Answer", {"text": token})]
    await gateway.restart()
    provider.answer = r.response(calls, status="in_progress")
    assert (await gateway.openai.responses.retrieve("resp_1")).output == []
    provider.answer = r.response(calls)
    got = await gateway.openai.responses.retrieve("resp_1")
    assert [json.loads(call.arguments) for call in got.output] == [
        {"to": 12345678},
        {"text": token},
    ]


async def test_a_stream_resumes_after_any_event(start, provider):
    gateway = await start(POLICY)

    def answer(seen):
        call = r.call("crm_lookup", {"token": provider.seen[0].token("secret")})
        whole = r.response([r.message(f"It is {SECRET}, I think"), call], background=True)
        after = int(seen.path.partition("starting_after=")[2] or -1)
        return sse(r.frames(r.events_of(whole))[after + 1 :])

    provider.answer = answer
    body = {"input": SECRET, "stream": True, "background": True}
    events = chat.events((await gateway.post(body, r.PATH)).body)
    for number in range(len(events)):
        got = await gateway.request("GET", f"{r.PATH}/resp_1?stream=true&starting_after={number}")
        assert chat.events(got.body) == events[number + 1 :]
    async with gateway.openai.responses.stream(response_id="resp_1", starting_after=6) as resumed:
        assert SECRET in (await resumed.get_final_response()).output[1].arguments


async def test_history_is_protected_going_in_and_stays_so_coming_out(start, provider):
    gateway = await start(POLICY)
    provider.answer = CONVERSATION
    call = r.call("crm_lookup", {"token": SECRET}, call_id="c")
    await gateway.openai.conversations.create(items=[r.user(SECRET), call])
    stored = provider.last.json
    assert SECRET not in provider.everything
    assert list(stored) == ["items"]
    provider.answer = {"object": "list", "data": [*stored["items"], r.message(SECRET)]}
    for path in ("/v1/conversations/conv_1/items", f"{r.PATH}/resp_1/input_items"):
        got = await gateway.request("GET", path)
        assert json.loads(got.body)["data"][:2] == stored["items"]
        assert SECRET.encode() not in got.body


async def test_an_expired_token_in_a_chain_is_refused(start, provider):
    gateway = await start(POLICY)
    provider.answer = r.answering([r.call("crm_lookup", {"token": "[[p:secret:aaaaaaaaaaaa]]"})])
    with pytest.raises(openai.UnprocessableEntityError, match="unknown in this session"):
        await r.create(gateway, "again", previous_response_id="resp_0")


async def test_a_stream_that_took_two_tries_can_be_continued(start, provider):
    gateway = await start(POLICY)
    bad = r.call("crm_lookup", {"token": "[[p:secret:aaaaaaaaaaaa]]"})
    thought = r.reasoning("Hm.", encrypted_content="gAAAA")
    tries = iter([[thought, bad, r.message("Wait.")], [r.message("Sorry.")], [], []])
    provider.answer = r.answering(lambda _: next(tries))
    events = chat.events((await gateway.post({"input": "hi", "stream": True}, r.PATH)).body)
    done = [event for event in events if event["type"] == "response.output_item.done"]
    assert [event["output_index"] for event in done] == [0, 1, 2]
    await r.create(gateway, "more", previous_response_id=events[-1]["response"]["id"])
    assert provider.last.json["previous_response_id"] == "resp_2"
    await r.create(gateway, [event["item"] for event in done])
    assert provider.last.json["input"] == events[-1]["response"]["output"]


async def test_a_stored_response_is_fetched_from_the_upstream_that_made_it(start, provider, stream):
    gateway = await start(f"upstreams: [{{url: '{provider.url}/local/v1', models: [m]}}]")
    provider.answer = r.answering([r.message("ok")])
    made = await r.create(gateway, "hi", stream)
    await gateway.restart()
    provider.answer = r.response([])
    await gateway.openai.responses.retrieve(made.id)
    await gateway.openai.responses.cancel(made.id)
    await gateway.openai.responses.input_items.list(made.id)
    await gateway.openai.responses.delete(made.id)
    assert [seen.path[:19] for seen in provider.seen] == ["/local/v1/responses"] * 5
    await gateway.openai.responses.retrieve("resp_other")
    assert provider.last.path == "/v1/responses/resp_other"


@pytest.mark.parametrize(
    "reference",
    [
        {"type": "item_reference", "role": "user"},
        {"type": None, "role": None},
        {"type": "image_generation_call"},
        {"type": "image_generation_call", "status": "completed", "result": None},
    ],
)
async def test_every_form_of_reference_is_checked(start, provider, reference):
    gateway = await start(
        "upstream_key: held\nclients: {a: {key: key-of-client-a-0123}, b: {key: key-of-client-b-0123}}"
    )
    provider.answer = r.response([{"type": "image_generation_call", "id": "ig_1"}])
    await gateway.post({"input": "hi"}, r.PATH, key="key-of-client-a-0123")
    body = {"input": [reference | {"id": "ig_1"}]}
    assert (await gateway.post(body, r.PATH, key="key-of-client-b-0123")).status == 404
    assert (await gateway.post(body, r.PATH, key="key-of-client-a-0123")).status == 200


async def test_an_id_that_is_in_use_keeps_its_owner(start, provider, monkeypatch):
    gateway = await start(CLIENTS)
    provider.answer = CONVERSATION
    await gateway.post({}, "/v1/conversations", key=ANN)
    now, path = time.time(), "/v1/conversations/conv_1"
    for day, status in (20, 200), (40, 200), (60, 200), (100, 404):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * 86400)
        assert (await gateway.request("GET", path, key=ANN)).status == status, day


@pytest.mark.parametrize("path", ["/responses/compact", "/conversations/conv_1/items"])
async def test_an_item_is_not_taken_over_by_sending_one_with_its_id(start, provider, path):
    gateway = await start(CLIENTS)
    provider.answer = r.response([r.message("ok") | {"id": "msg_ann"}])
    await gateway.post({"input": "hi"}, r.PATH, key=ANN)
    provider.answer = CONVERSATION
    await gateway.post({}, "/v1/conversations", key=BOB)
    items = [r.message("mine") | {"id": name} for name in ("msg_ann", "msg_bob")]
    if "compact" in path:
        body, provider.answer = {"input": items}, {"object": "response.compaction", "output": items}
    else:
        body, provider.answer = {"items": items}, {"object": "list", "data": items}
    assert (await gateway.post(body, f"/v1{path}", key=BOB)).status == 200
    provider.answer = r.response([])
    statuses = [
        (await gateway.post({"input": [{"id": name}]}, r.PATH, key=key)).status
        for name, key in [("msg_ann", ANN), ("msg_ann", BOB), ("msg_bob", BOB)]
    ]
    assert statuses == [200, 404, 200]
