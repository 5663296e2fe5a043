"""An index can be searched from any session, and with any key."""

import json
from itertools import permutations

import pytest

from tests.files.test_uploads import ANN, BOB, CLIENTS
from tests.support import chat
from tests.support.provider import TOKEN
from tests.support.values import EMAIL, POLICY

SHARED = POLICY + "shared_index: true\n"
RECORD = json.dumps({"crmToken": "t-81Kd2-Qp", "first_name": "Ximena", "last_name": "Quispe"})


@pytest.fixture
def embed(provider):
    async def embed(gateway, text, key="first-key", session="-"):
        provider.answer = {"data": []}
        got = await gateway.post(
            {"model": "e", "input": text}, f"/s/{session}/v1/embeddings", key=key
        )
        assert got.status == 200
        return provider.last.json["input"]

    return embed


@pytest.mark.parametrize("query", ["t-81Kd2-Qp", "Quispe", EMAIL])
async def test_a_query_gets_the_token_that_was_indexed(start, embed, query):
    gateway = await start(SHARED)
    indexed = await embed(gateway, f"{RECORD} {EMAIL}", session="indexing")
    await gateway.restart()
    for key, session in (("first-key", "-"), ("first-key", "chat-7"), ("rotated-key", "chat-8")):
        (token,) = TOKEN.findall(await embed(gateway, f"What about {query}?", key, session))
        assert token in indexed


async def test_tokens_differ_by_default_and_between_clients(start, embed):
    gateway = await start(POLICY)
    assert await embed(gateway, EMAIL, session="a") != await embed(gateway, EMAIL, session="b")
    gateway = await start(SHARED + CLIENTS)
    assert await embed(gateway, EMAIL, ANN, "a") == await embed(gateway, EMAIL, ANN, "b")
    assert await embed(gateway, EMAIL, ANN) != await embed(gateway, EMAIL, BOB)


async def test_the_order_of_chunks_does_not_matter(start, embed):
    chunks, seen = [RECORD, "Quispe rang about t-81Kd2-Qp.", "Then Ximena left."], set()
    for order in permutations(chunks):
        gateway = await start(SHARED)
        if order[0] == RECORD or order[2] == RECORD:  # all in one request
            sent = await embed(gateway, order)
        else:  # or one by one, once the whole has been shown
            await gateway.post({"data": chunks}, "/gateway/sessions/job/protect", key="first-key")
            sent = [await embed(gateway, chunk, session="job") for chunk in order]
        seen.add(frozenset(TOKEN.sub("X", chunk) for chunk in sent))
    assert len(seen) == 1 and {"X rang about X.", "Then X left."} < seen.pop()


async def test_a_store_is_found_from_another_session(start, storage, sdk):
    gateway = await start(SHARED)
    client = sdk("openai", gateway, "first-key", "indexing")
    file = await client.files.create(file=("a.json", RECORD.encode()), purpose="assistants")
    store = await client.vector_stores.create(file_ids=[file.id])
    stores = sdk("openai", gateway, "rotated-key", "chat-7").vector_stores
    assert (await stores.search(store.id, query="t-81Kd2-Qp")).data[0].file_id == file.id


async def test_a_token_opens_only_where_its_value_was_seen(start, provider, embed):
    gateway = await start(SHARED)
    token = json.loads(await embed(gateway, RECORD, session="indexing"))["crmToken"]
    call = {"name": "crm_lookup", "arguments": json.dumps({"token": token})}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "c", "type": "function", "function": call}],
    }
    await embed(gateway, token, session="other")
    provider.answer = chat.answering(message)
    body = {"model": "m", "messages": [{"role": "user", "content": token}]}
    for session, status in (("other", 422), ("index", 422), ("indexing", 200)):
        got = await gateway.post(body, f"/s/{session}/v1/chat/completions", key="first-key")
        assert (got.status, b"t-81Kd2-Qp" in got.body) == (status, status == 200)
