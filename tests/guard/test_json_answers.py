"""An answer in JSON stays JSON, whatever stands at its top, streamed or not."""

import json

import pytest

from gateway.inbound.channel import Channel
from tests.support import chat
from tests.support.guarding import Guarded

POLICY = """
classes:
  who: {fields: [who], mode: token, reveal: true}
  pay: {fields: [pay]}
"""
NUMBER = "98765432"


@pytest.fixture
async def delivered(start, provider, stream):
    gateway = await start(POLICY)

    async def delivered(written, who='Bo "Ace"', schema=None):
        def write(seen):
            return chat.assistant(written.replace("T", seen.token("who")).replace("N", NUMBER))

        provider.answer = chat.answering(write, size=1)
        answer = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
        options = {"response_format": answer} if schema else {}
        record = chat.tool_result({"who": who, "pay": int(NUMBER)})
        content = (await gateway.chat(record, stream=stream, **options))["content"]
        return content.replace(provider.last.token("who"), "T")

    return delivered


async def test_a_masked_number_in_a_list_gets_quotes(delivered):
    for text in (
        "[N]",
        "[N, 1, N]",
        " [\n  N\n]\n",
        "[[N], [N]]",
        "[[1], [], [N]]",
        "[{}, N]",
        "[1e3, N]",
        "```json\n[N]\n```",
        "<think>hm</think>\n[N]",
    ):
        assert await delivered(text) == text.replace("N", '"[hidden]"')
    assert await delivered('[-N.5, "T"]') == '["[hidden]", "Bo \\"Ace\\""]'


async def test_a_masked_number_takes_its_sign_with_it(delivered):
    for text in ('{ "a": -N }', '{ "a": -N , "b": 1 }', "[ 1, -N ]"):
        assert await delivered(text) == text.replace("-N", '"[hidden]"')


async def test_a_number_in_prose_gets_none(delivered):
    for text in ("N", "ids[N]", "[N] is it", "[N](x)", "[1] N", "- [ ] N", "{} N", '"N"'):
        assert await delivered(text) == text.replace("N", "[hidden]")


async def test_a_value_in_a_lone_string_is_escaped(delivered):
    for text in ('"T"', '"T"\n', '"Dear T, and T."', '```json\n"T"\n```'):
        assert await delivered(text) == text.replace("T", 'Bo \\"Ace\\"')


def test_a_lone_string_of_very_many_tokens_is_read_once():
    guarded = Guarded(POLICY)
    token = json.loads(guarded.shown(json.dumps({"who": 'Bo "Ace"'})))["who"]
    answer = Channel(guarded.context, reveals=guarded.context.scanner.revealed_classes).close(
        json.dumps(f"{token}," * 20_000)
    )
    assert json.loads(answer) == 'Bo "Ace",' * 20_000


async def test_a_value_in_a_quotation_is_not(delivered):
    for text in ('"T" is the name', '"Hi", said T', 'Ask "T"', "[T](x)", '"T".'):
        assert await delivered(text) == text.replace("T", 'Bo "Ace"')


async def test_an_opening_quote_does_not_end_a_link(delivered):
    assert await delivered('"https://x.test/?q="T') == '"https://x.test/?q="T'


async def test_the_schema_gives_the_type_at_the_top(delivered):
    strings = {"type": "array", "items": {"type": "string"}}
    assert await delivered('["T"]', 87, strings) == '["87"]'
    assert await delivered('"T"', 87, {"type": "string"}) == '"87"'
    assert await delivered('"T"', 87, {"type": "integer"}) == "87"
    assert await delivered("N", 87, {"type": "integer"}) == '"[hidden]"'
