"""A tool's result: which rule it falls under, and what it gives back of the call."""

import json

import pytest

from tests.support import chat, messages, responses
from tests.support.harness import arguments_of
from tests.support.values import SECRET

RULES = """
tools:
  lookup: {result: {allow: [status, city]}}
  orders: {result: {allow: [status, total]}}
"""
RESULT = {"status": "open", "city": "Zwolle", "total": "Qx41", "risk": "Kv7high"}


def calls(*tools):
    message = chat.assistant(None, *((tool, {}) for tool in tools))
    for call in message["tool_calls"]:
        call["id"] = "call_0"
    return message


@pytest.mark.parametrize(
    ("turns", "shown"),
    [
        ([], ["status"]),
        ([calls("lookup", "weather")], ["status", "city"]),
        ([calls("weather", "lookup")], ["status", "city"]),
        ([calls("lookup"), calls("weather")], ["status", "city"]),
        ([calls("lookup", "orders")], ["status"]),
        ([calls("lookup", "weather"), chat.tool_result("sunny")], ["status", "city"]),
        ([calls("lookup"), chat.tool_result({"status": 1}), calls("weather")], list(RESULT)),
        ([calls("weather"), chat.tool_result("sunny")], ["status"]),
    ],
)
async def test_a_result_in_doubt_gets_the_strictest_rule(start, provider, turns, shown):
    gateway = await start(RULES)
    await gateway.chat(*turns, chat.tool_result(RESULT))
    assert [key for key, value in RESULT.items() if value in provider.everything] == shown


async def test_a_result_that_names_its_tool_gets_that_tools_rule(start, provider):
    gateway = await start(RULES)
    await gateway.chat(chat.tool_result(RESULT) | {"name": "lookup"})
    assert "Zwolle" in provider.everything and "Kv7high" not in provider.everything


async def test_a_trimmed_call_is_remembered(start, provider):
    gateway = await start(RULES)
    provider.answer = chat.answering(calls("weather"))
    await gateway.chat(chat.user("Hi"))
    await gateway.chat(chat.tool_result(RESULT))
    assert json.loads(provider.last.json["messages"][-1]["content"]) == RESULT


async def test_a_result_without_its_call_in_other_protocols(start, provider):
    gateway, text = await start(RULES), json.dumps(RESULT)
    block = {"type": "tool_result", "tool_use_id": "toolu_9", "content": text}
    await gateway.post(messages.request({"role": "user", "content": [block]}), "/v1/messages")
    provider.answer = responses.answering(lambda _: [responses.message("ok")])
    await gateway.post(
        {"input": [{"type": "function_call_output", "call_id": "c", "output": text}]},
        "/v1/responses",
    )
    assert len(provider.seen) == 2 and "Zwolle" not in provider.everything


ECHO = "classes: {secret: {fields: [crmToken], mode: token}}\ntools: {echo: {bindings: {text: secret}}}"


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (SECRET, "xTOKENy"),
        ("48213377", "7TOKEN"),
        ("Kowalczyk", "TOKENTOKEN"),
        ("White", "TOKENs"),
        ("White", "TOKENTOKEN"),
        ("Qz", "xTOKENy"),
        ("Qz", "TOKEN"),
        ("12 Elm Street", "7TOKENy"),
    ],
)
async def test_a_value_is_recognised_in_its_echo_whatever_the_model_joined_to_it(
    start, provider, value, form
):
    gateway, record = await start(ECHO), chat.tool_result({"crmToken": value}, "earlier")
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("echo", {"text": form.replace("TOKEN", seen.tokens[0])}))
    )
    call = await gateway.chat(record)
    echo = arguments_of(call)["text"]
    assert echo == form.replace("TOKEN", value)
    await gateway.chat(record, call, chat.tool_result(f"Nothing for {echo}."))
    await gateway.chat(
        chat.tool_result(f"Nothing for {echo}.")
    )  # as where the provider keeps the history
    assert not any(value in seen.raw.decode() for seen in provider.seen)


async def test_a_value_is_recognised_when_the_tool_joins_it_to_something(start, provider):
    gateway, record = await start(ECHO), chat.tool_result({"crmToken": SECRET}, "earlier")
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("echo", {"text": seen.tokens[0]}))
    )
    call = await gateway.chat(record)
    await gateway.chat(record, call, chat.tool_result({"key": f"cache{SECRET}v2"}))
    assert provider.last.json["messages"][-1]["content"] == json.dumps(
        {"key": f"cache{provider.last.tokens[0]}v2"}
    )


@pytest.mark.parametrize("value", [SECRET, "White", "Qz"])
@pytest.mark.parametrize("form", ["nTOKEN", "TOKENs", "x" * 300 + "TOKEN", "ạTOKEN", "TOKEN\u0301"])
async def test_a_joined_value_is_recognised_in_the_result_of_a_later_call(
    start, provider, value, form
):
    gateway, record = await start(ECHO), chat.tool_result({"crmToken": value}, "earlier")
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("echo", {"text": form.replace("TOKEN", seen.tokens[0])}))
    )
    saved = await gateway.chat(record)
    loaded = chat.tool_result(f"It has {arguments_of(saved)['text']}.")
    await gateway.chat(record, saved, chat.tool_result("Saved"), calls("load"), loaded)
    assert value not in provider.last.raw.decode()


async def test_joining_two_values_gives_neither_the_others_class(start, provider):
    gateway = await start("""
classes: {secret: {fields: [crmToken], mode: token}, ticket: {fields: [ticket], mode: token}}
tools: {echo: {bindings: {text: [secret, ticket]}}, publish: {bindings: {text: ticket}}}
""")
    record = chat.tool_result({"ticket": "Tk4471", "crmToken": "Zq7KfLm2"}, "earlier")
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("echo", {"text": "".join(seen.tokens[:2])}))
    )
    saved = await gateway.chat(record)
    provider.answer = chat.answering(
        lambda seen: chat.assistant(
            None, ("publish", {"text": seen.json["messages"][-1]["content"]})
        )
    )
    loaded = chat.tool_result(arguments_of(saved)["text"])
    reply = await gateway.post({"messages": [record, saved, loaded]})
    assert reply.status == 422 and "Zq7KfLm2" not in provider.everything
