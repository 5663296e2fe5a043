"""People are hidden with no policy, judged by what the provider received."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gateway.policy.load import parse_policy
from gateway.policy.model import PEOPLE
from tests.support import chat
from tests.support.chat import assistant, tool, tool_result, user
from tests.support.harness import arguments_of
from tests.support.provider import TOKEN

QUIET = "notice: false\n"
INTRODUCTION = "I'm Maria Gonzalez, I moved to 12 Elm Street, born 3 May 1984"


def shown(provider, index=-1):
    text = provider.last.json["messages"][index]["content"]
    return TOKEN.sub(lambda token: f"<{token[0].split(':')[1]}>", text)


def result(content):
    return assistant(None, ("look_up", {})), tool_result(content)


async def test_the_first_turn_is_hidden(start, provider):
    await (await start(QUIET)).chat(user(INTRODUCTION))
    assert shown(provider) == "I'm <person> <person>, I moved to <address>, born <birth_date>"


async def test_a_record_is_hidden_and_stays_json(start, provider):
    record = {
        "first_name": "José",
        "passport_number": "X1234567",
        "routing_number": 121000358,
        "cvv": 737,
        "city": "Phoenix",
    }
    await (await start(QUIET)).chat(user("Look."), *result(json.dumps(record)))
    classes = ["<person>", "<identity_number>", "<bank_account>", "<card>", "Phoenix"]
    assert list(json.loads(shown(provider)).values()) == classes


async def test_each_part_arrives_in_its_own_argument(start, provider, stream):
    gateway = await start("tools: {move: {bindings: {'**': [person, address]}}}")

    def call(seen):
        first, last, street, flat, town, state, code = TOKEN.findall(
            seen.json["messages"][-1]["content"]
        )
        whole = f"{first} {last}"
        return assistant(None, ("move", {"a": [last, whole, street, flat, town, state, code]}))

    provider.answer = chat.answering(call)
    said = "My name is Mei van Dijk. I live at 476 Maple Drive, Suite 4, New York, NY 10093."
    got = arguments_of(await gateway.chat(user(said), stream=stream))["a"]
    assert got == [
        "van Dijk",
        "Mei van Dijk",
        "476 Maple Drive",
        "Suite 4",
        "New York",
        "NY",
        "10093",
    ]


@pytest.mark.parametrize("policy", ["", "classes: {customer: {fields: [holder], mode: token}}"])
async def test_the_parts_of_a_name_reach_their_conversation_only(start, provider, policy):
    gateway = await start(QUIET + policy)
    note = "Zorblax and Li again, as zorblax_li_4821, from zorblax.li@example.com <li>"
    await gateway.chat(user('{"holder": "Zorblax Li", "full_name": "Zorblax Li"}'), user(note))
    name = "<customer>" if policy else "<person>"
    assert shown(provider) == f"{name} and {name} again, as {name}, from <email> <li>"
    await gateway.chat(user("Is Zorblax a planet? Ask zorblax li."))
    assert shown(provider).startswith("Is Zorblax a planet? Ask <")
    assert "zorblax li" not in shown(provider)


async def test_a_town_is_hidden_only_within_its_address(start, provider):
    await (await start(QUIET)).chat(user("12 Elm Street, Phoenix. Is Phoenix far?"))
    assert shown(provider) == "<address>, <address>. Is Phoenix far?"


async def test_people_are_found_under_quoted_printable(start, provider):
    mail = "My name is J=C3=BCrgen M=C3=BCller, I live at 12 Elm Str=\neet, ask Maria Gon=\nzalez."
    await (await start(QUIET)).chat(user(mail))
    assert shown(provider) == "My name is <person>, I live at <address>, ask <person>."


async def test_an_answer_is_read_with_its_question(start, provider):
    gateway = await start(QUIET)
    for question, seen in ("Your date of birth?", "<birth_date>"), ("When?", "3 May 1984"):
        await gateway.chat(user(question), assistant(question), user("3 May 1984"))
        assert shown(provider) == seen


async def test_what_the_model_makes_up_is_left_alone(start, provider, stream):
    gateway = await start(QUIET)
    story = assistant(INTRODUCTION, ("save", {"first_name": "Maria", "street": "12 Elm Street"}))
    provider.answer = chat.answering(story)
    got = await gateway.chat(user("Write a story."), stream=stream)
    assert (got["content"], got["tool_calls"]) == (story["content"], story["tool_calls"])
    history = [user("Write a story."), story, tool_result("saved")]
    await gateway.chat(*history)
    assert provider.last.json["messages"] == history


@pytest.mark.parametrize("reveal", ["true", "false"])
async def test_a_reply_with_names_is_the_same_streamed(start, provider, reveal):
    gateway = await start(f"classes: {{person: {{reveal: {reveal}}}}}")

    def reply(seen):
        first, last, *_ = TOKEN.findall(seen.json["messages"][-1]["content"])
        return assistant(f"Hi {first} {last}. Maria Gonzalez, Mrs. Gonzalez, not Mariana.")

    provider.answer = chat.answering(reply)
    whole, cut = [await gateway.chat(user(INTRODUCTION), stream=each) for each in (False, True)]
    assert whole["content"] == cut["content"]
    assert whole["content"].startswith("Hi Maria Gonzalez.") == (reveal == "true")


async def test_instructions_and_tools_keep_their_examples(start, provider):
    system = {"role": "system", "content": "Write like Jane Smith. The customer's name is Ann Lee."}
    tools = [tool("move", street={"description": "street: 123 Main St", "enum": ["Bob Jones"]})]
    await (await start(QUIET)).chat(system, user("Hi"), tools=tools)
    assert shown(provider, 0) == "Write like Jane Smith. The customer's name is <person> <person>."
    assert provider.last.json["tools"] == tools


async def test_a_class_can_be_switched_off_or_allow_a_value(start, provider):
    policy = "classes: {address: {enabled: false}, person: {allow: [Aria]}}"
    await (await start(QUIET + policy)).chat(user(f"Hi Aria, {INTRODUCTION}"))
    expected = "Hi Aria, I'm <person> <person>, I moved to 12 Elm Street, born <birth_date>"
    assert shown(provider) == expected


async def test_a_policys_own_class_keeps_its_mode_and_its_whole_tokens(start, provider):
    policy = "classes: {address: {fields: [site]}, person: {fields: [who], mode: token}}"
    await (await start(QUIET + policy)).chat(user(f'{{"who": "Ann Lee"}} {INTRODUCTION}'))
    assert shown(provider).startswith('{"who": "<person>"} I\'m <person>, I moved to [hidden],')


async def test_a_class_with_a_check_digit_still_names_its_values(start, provider):
    await (await start(QUIET + "classes: {br_cpf: {}}")).chat(user("CPF: 390.533.447-05"))
    assert shown(provider) == "CPF: <br_cpf>"


@pytest.mark.parametrize("cls", PEOPLE)
def test_adjusting_a_class_keeps_its_tokens(cls):
    assert parse_policy(f"classes: {{{cls}: {{reveal: true}}}}").classes[cls].mode == "token"


def test_the_first_requests_of_a_process_may_come_at_once(tmp_path):
    program = """
import asyncio, pathlib, sys
from aiohttp.test_utils import RawTestServer
from tests.support import chat
from tests.support.harness import Harness
from tests.support.provider import Provider

async def main():
    provider = Provider()
    provider.answer = chat.answering(chat.assistant("ok"))
    async with RawTestServer(provider.handle) as server:
        provider.url = f"http://127.0.0.1:{server.port}"
        gateway = await Harness(provider, "", pathlib.Path(sys.argv[1])).start()
        body = {"model": "m", "messages": [chat.user("I'm Maria Gonzalez")]}
        replies = await asyncio.gather(*(gateway.post(body) for _ in range(8)))
        await gateway.stop()
    assert [reply.status for reply in replies] == [200] * 8
    assert "Maria" not in provider.everything

asyncio.run(main())
"""
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True, cwd=root)
