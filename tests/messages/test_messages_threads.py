"""Threads, which the SDK's tool runner uses unless told not to."""

import pytest

from tests.support import messages
from tests.support.messages import message, tool, tool_result, tool_use, user
from tests.support.provider import Reply, sse

POLICY = """
classes: {account: {fields: [account], mode: token}}
tools: {pay: {bindings: {account: account}}}
"""
OPENING = {"tools": [tool("pay", account={"type": "integer"})]}


class Threads:
    """Like the provider, it continues each reply only once."""

    def __init__(self, *writers):
        self._writers = iter(writers)
        self._made = 0
        self._open = set()

    def __call__(self, seen):
        if previous := seen.json["thread"].get("previous_message_id"):
            if previous not in self._open:
                return Reply({"error": {"message": "thread_already_continued"}}, 400)
            self._open.remove(previous)
        self._made += 1
        self._open.add(reply_id := f"msg_{self._made}")
        return messages.answering(message(next(self._writers)(), id=reply_id))(seen)


async def turn(gateway, stream, content, after=None):
    thread = {"type": "continue", "previous_message_id": after} if after else {"type": "create"}
    body = messages.request(
        user(content), extra_body={"thread": thread}, **{} if after else OPENING
    )
    async with messages.sdk(gateway) as client:
        if not stream:
            return await client.messages.create(**body)
        async with client.messages.stream(**body) as helper:
            return await helper.get_final_message()


async def test_a_continued_turn_fits_a_value_to_the_first_turns_schema(start, provider, stream):
    gateway = await start(POLICY)
    provider.answer = Threads(
        lambda: "Shall I?", lambda: tool_use("pay", {"account": provider.seen[0].token("account")})
    )
    first = await turn(gateway, stream, "name,account\nAnn,48151623\n")
    await gateway.restart()

    second = await turn(gateway, stream, "Yes.", first.id)

    assert second.content[0].input == {"account": 48151623}


async def test_a_thread_goes_on_from_the_second_try(start, provider, stream):
    def call(copy):
        return lambda: tool_use("pay", {"account": copy(provider.seen[0].token("account"))})

    gateway = await start(POLICY)
    miscopied = call(lambda token: token[:-3] + "]]")
    provider.answer = Threads(lambda: "Shall I?", miscopied, call(str), lambda: "Paid.")
    first = await turn(gateway, stream, '{"account": 48151623}')

    second = await turn(gateway, stream, "Yes.", first.id)
    (told,) = provider.last.json["messages"]
    await gateway.restart()
    third = await turn(gateway, stream, tool_result("Done."), second.id)

    assert told["content"][0]["is_error"]
    assert [block.input for block in second.content] == [{"account": 48151623}]
    assert provider.last.json["thread"]["previous_message_id"] == "msg_3"
    assert third.content[0].text == "Paid."
    assert "48151623" not in provider.everything


@pytest.mark.parametrize("named", ["container_1", {"id": "container_1"}])
async def test_a_container_is_only_for_the_caller_that_made_it(start, provider, stream, named):
    gateway = await start()
    made = {"container": {"id": "container_1"}}
    *opening, _, stop = messages.events(message("ok"))
    ending = messages.event("message_delta", delta=made, usage=messages.USAGE)
    provider.answer = sse([*opening, ending, stop]) if stream else message("ok", **made)
    body = messages.request(user("hi"), stream=stream)
    await gateway.post(body, messages.PATH)
    assert (
        await gateway.post(body | {"container": named}, messages.PATH, key="other")
    ).status == 404
    assert (await gateway.post(body | {"container": named}, messages.PATH)).status == 200
