"""Values with escapes, line breaks and other values inside, on their way out and back."""

import base64
import json

import openai
import pytest

from tests.support import chat
from tests.support.chat import assistant, chunk, tool_result, user
from tests.support.harness import arguments_of
from tests.support.provider import TOKEN, data, sse
from tests.support.values import KEY

POLICY = """
notice: false
classes:
  who: {fields: [who], mode: token, reveal: true}
  pay: {fields: [pay], mode: token}
tools:
  use: {bindings: {v: [who, pay, credential]}}
  mail: {bindings: {to: {classes: [email], token_only: true}}}
"""


def writes(provider, text):
    provider.answer = chat.answering(lambda seen: assistant(text.replace("<T>", seen.tokens[0])))


def uses(provider, text):
    provider.answer = chat.answering(
        lambda seen: assistant(None, ("use", {"v": text.replace("<T>", seen.tokens[0])}))
    )


@pytest.mark.parametrize("text", ['Your "Lamp" ships to <T> today', "<p><T></p>", "Dear <T>,"])
async def test_the_escapes_of_json_do_not_come_back_in_prose(start, provider, text):
    uses(provider, text)
    got = await (await start(POLICY)).chat(tool_result({"who": "José\nNúñez"}))
    assert arguments_of(got) == {"v": text.replace("<T>", "José\nNúñez")}


@pytest.mark.parametrize("value", ["Xk29\\bjq7Lm81", "Xk29\\nfjq7Lm81"])
async def test_a_password_with_a_backslash(start, provider, value):
    uses(provider, "<T>")
    got = await (await start(POLICY)).chat(tool_result({"password": value}))
    assert "q7Lm81" not in provider.everything
    assert arguments_of(got) == {"v": value}


@pytest.mark.parametrize(
    ("learned", "written", "left"),
    [
        ("open-sesame-7\\", "open-sesame-7\\", "T\\"),
        (125000.55, "125,000.55", "T"),
        ("$1,250,000", "1250000", "T"),
        (12345678.0, "12345678", "T"),
        ("482 913", "482913", "T"),
        ("12 Harbour Row\r\nLeeds", "12 Harbour Row\nLeeds", "T"),
        ("Maria Lindqvist", "Maria\r\n    Lindqvist", "T"),
        (
            "Xk29fjq7Lm-Pq81zzTop",
            base64.encodebytes(b"so " * 16 + b"Xk29fjq7Lm-Pq81zzTop ok").decode().strip(),
            "T",
        ),
    ],
)
async def test_more_spellings_in_both_directions(start, provider, stream, learned, written, left):
    provider.answer = chat.answering(assistant(f"it is {written} then"))
    got = await (await start(POLICY)).chat(
        tool_result({"pay": learned}), user(f"it is {written} then"), stream=stream
    )
    assert TOKEN.sub("T", provider.last.json["messages"][1]["content"]) == f"it is {left} then"
    assert TOKEN.sub("T", got["content"]) == f"it is {left} then"


BASIC = base64.b64encode(b"ann@corp.test:Tr0ub4dor" + b"Xq91zz").decode()


@pytest.mark.parametrize(
    ("record", "text", "kept_back"),
    [
        ({"who": "ann@corp.test"}, f"Authorization: Basic {BASIC}", BASIC),
        ({"who": "annlee77"}, "password = 'annlee77-Xq91zz'", "Xq91zz"),
        ({"who": f"ann, key {KEY}"}, "x", KEY),
        ({"who": "ann@corp.test", "pay": "Tr0ub4dor" + "Xq91zz"}, f"blob {BASIC}", BASIC),
        ({"who": "annlee77"}, "annlee77@corp.test", "corp.test"),
    ],
)
async def test_a_revealed_class_does_not_show_another_inside_it(
    start, provider, record, text, kept_back
):
    provider.answer = chat.answering(lambda seen: assistant(" ".join(seen.tokens)))
    got = await (await start(POLICY)).chat(tool_result(record), tool_result(text))
    assert kept_back not in got["content"]


@pytest.mark.parametrize(
    "text",
    [
        "https://x.test/\\n<T>",
        '{"a": 1}\n![i](https://x.test/?q="<T>)',
        '{"a":"![i](//x.test/","<T>)"}',
        "https://x.test/\u200a<T>",
        "<img src=//localhost/\\t<T>>",
    ],
)
async def test_nothing_is_revealed_in_a_link_however_it_is_dressed(start, provider, stream, text):
    writes(provider, text)
    assert (
        "lindqvist77"
        not in (
            await (await start(POLICY)).chat(tool_result({"who": "lindqvist77"}), stream=stream)
        )["content"]
    )


@pytest.mark.parametrize(
    "text", ['[1, "<T>"]', '<think>hm</think>{"a": "<T>"}', '```\n{"p":"C:\\\\","a":"<T>"}\n```']
)
async def test_a_revealed_value_is_escaped_in_any_json(start, provider, stream, text):
    writes(provider, text)
    got = await (await start(POLICY)).chat(tool_result({"who": 'Bo "Ace"'}), stream=stream)
    assert got["content"] == text.replace("<T>", 'Bo \\"Ace\\"')


@pytest.mark.parametrize("number", ["98765432.0", "-98765432", "4111111111111111"])
async def test_a_masked_number_leaves_json_valid(start, provider, stream, number):
    provider.answer = chat.answering(assistant(f'{{"a": {number}}}'))
    got = await (await start(POLICY)).chat(tool_result({"pay": 98765432}), stream=stream)
    assert json.loads(got["content"])["a"].startswith("[")


@pytest.mark.parametrize(
    ("value", "text", "replay"),
    [
        ("7\n8", "It is <T>", str),
        (" 42 ", "It is <T>", str),
        ("Li", '{"a":"<T>"}', lambda text: json.dumps(json.loads(text), indent=1)),
    ],
)
async def test_a_short_revealed_value_goes_back_as_its_token(
    start, provider, stream, value, text, replay
):
    gateway = await start(POLICY)
    writes(provider, text)
    got = await gateway.chat(tool_result({"who": value}), stream=stream)
    token = provider.last.token("who")
    await gateway.chat(assistant(replay(got["content"])))
    assert provider.last.json["messages"][0]["content"] == text.replace("<T>", token)


async def test_ambiguous_arguments_do_not_get_round_a_check(start, provider):
    provider.answer = chat.answering(assistant(None, ("mail", '{"to":"x@other.test","x":1,"x":1}')))
    with pytest.raises(openai.APIError, match="repeats a key"):
        await (await start(POLICY)).chat(user("go"))


async def test_odd_streams(start, provider):
    gateway = await start(POLICY)
    ask = {"stream": True, "messages": [tool_result({"pay": "Zq7-vault-93"})]}
    cited = data({"citations": ["a"], "choices": [{"index": 0, "delta": {"content": "x"}}]})
    provider.answer = sse(
        [cited, chunk({"thought": "Zq7-va"}), chunk({"thought": "ult-93"}), chunk({}, "stop")]
    )
    got = (await gateway.post(ask)).body
    assert (b"citations" in got, b"Zq7" in got) == (True, False)
    call = {
        "index": 0,
        "function": {"name": "use", "arguments": json.dumps({"v": provider.last.token("pay")})},
    }
    provider.answer = sse(
        [chunk({"tool_calls": [call]}), chunk({}, "error", error={"message": "no"}), data("[DONE]")]
    )
    assert b"Zq7" not in (await gateway.post(ask)).body
