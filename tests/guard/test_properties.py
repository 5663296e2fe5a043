"""What must hold for any text, any cutting of it, and any order of requests."""

import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.values import TO_SEARCH
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Request
from gateway.protocols.chat import Chat
from gateway.protocols.chat.stream import ChatStream
from tests.support import chat
from tests.support.guarding import Guarded
from tests.support.provider import data as sse_data
from tests.support.values import EMAIL, KEY, SECRET

CLASSES = f"""
classes:
  secret: {{values: [{SECRET}, Blue Falcon], fields: [secret], mode: token}}
  name: {{fields: [name], mode: token, reveal: true}}
  rating: {{fields: [rating]}}
  mobile: {{fields: [mobile], mode: masked}}
"""
TOOLS = "tools: {echo: {bindings: {'**': [secret, name, email, phone, card, credential, ip_address]}}}\n"
POLICIES = [
    CLASSES + TOOLS,
    CLASSES + "  staff: {pattern: 'EMP \\d{3}(?: [A-Z]+)?', mode: token}\n" + TOOLS,
]
LEARNED = [
    "786 Elm Street",
    "张三丰",
    "José Ñ",
    "White",
    "98765432101",
    "a long value that is shortened",
    'q"uo te',
]
RECORD = {
    "secret": LEARNED[:5] + LEARNED[6:],
    "name": ["Li", 87, 'A "B"'],
    "rating": LEARNED[5],
    "mobile": "abc-12345-def",
}
VALUES = [
    SECRET,
    EMAIL,
    KEY,
    "Blue Falcon",
    "415-555-0132",
    "4111 1111 1111 1111",
    "10.20.30.40",
    *LEARNED,
]
PIECES = [
    *VALUES, "Blue", "Falcon", "786 Elm", "张三", "9876 5432 101", "ｐａｔ＠ｅｘａｍｐｌｅ．ｔｅｓｔ", "Jos\\u00e9 \\u00d1",
    "786%20Elm%20Street", "Bl\u200bue Falcon", "a long val...is shortened", base64.b64encode(SECRET.encode()).decode(),
    "password is", "hunter2!x", "password: \"", "Bearer", "call me at", "79 2718 1155", "office", "EMP 123", "AB",
    "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n", "-----END PRIVATE KEY-----",
    "https://x.test/", "](", ")", "```json\n", "{\"a\":", "\"", "\\n", "%", "&amp;", "the", "word", "é", "你好", "，", "12", ".",
    "Jos%5Cu00e9 %5Cu00d1", "q%26quot%3Buo te", "q\\&quot;uo te", "%5C",
    "<0>", "<6>", "<7>", "<8>", "\x1b[1;31m", "\\u001b[0m",
]  # fmt: skip
TEXTS = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", "", "\n", ", "])), max_size=10
).map(lambda pairs: "".join(piece + gap for piece, gap in pairs))


def with_tokens(text, shown):
    record = json.loads(shown)
    for number, token in enumerate(record["secret"] + record["name"]):
        text = text.replace(f"<{number}>", token)
    return text


def cut(data, whole):
    size = data.draw(st.integers(0, 9))
    if size:
        return chat.cut(whole, size)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=8)))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]


@settings(max_examples=600)
@given(st.sampled_from(POLICIES), TEXTS, TEXTS, st.data())
def test_any_cutting_of_a_reply_gives_the_unstreamed_result(policy, text, reasoning, data):
    guarded = Guarded(policy)
    shown = guarded.shown(json.dumps(RECORD))
    text, arguments = with_tokens(text, shown), json.dumps({"a": with_tokens("<0> é <7>", shown)})
    message = chat.assistant(text, ("echo", arguments)) | {"reasoning": reasoning}
    whole = ReplyGuard(guarded.context).scan(chat.completion(message), Chat.reply_shape)["choices"][
        0
    ]["message"]

    events = [chat.chunk({"reasoning": piece}) for piece in cut(data, reasoning)]
    events += [chat.chunk({"content": piece}) for piece in cut(data, text)]
    for piece in cut(data, arguments):
        events.append(
            chat.chunk(
                {"tool_calls": [{"index": 0, "function": {"name": "echo", "arguments": piece}}]}
            )
        )
    raw = b"".join([*events, chat.chunk({}, "tool_calls"), sse_data("[DONE]")])
    step = data.draw(st.sampled_from([7, 61, 500, 100_000]))
    stream = ChatStream(Chat(), ReplyGuard(guarded.context), Request("POST", "", [], {}))
    sent = b"".join(out for piece in chat.cut(raw, step) for out in stream.feed(piece))
    deltas = [event["choices"][0]["delta"] for event in chat.events(sent)]
    for key in ("content", "reasoning"):
        assert "".join(delta.get(key, "") for delta in deltas) == whole[key]
    calls = [call["function"] for delta in deltas for call in delta.get("tool_calls", ())]
    assert calls == [whole["tool_calls"][0]["function"]]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ; ".join))
def test_no_value_survives_and_replacing_twice_equals_replacing_once(text):
    guarded = Guarded(POLICIES[0])
    once = guarded.protect(chat.tool_result(RECORD), chat.tool_result(text))
    assert not any(value in once[1]["content"] for value in VALUES)
    assert guarded.protect(*once) == once


RECORDS = st.tuples(st.sampled_from(["secret", "name", "rating"]), st.sampled_from(VALUES)).map(
    lambda pair: json.dumps(dict([pair]))
)


@settings(max_examples=200)
@given(st.lists(TEXTS | RECORDS, min_size=2, max_size=6), st.booleans(), st.data())
def test_the_cache_changes_no_result(texts, named, data):
    cached, plain = (Guarded(POLICIES[0], named=named, cached=each) for each in (True, False))
    for request in data.draw(
        st.lists(st.lists(st.sampled_from(texts), min_size=1, max_size=4), min_size=3, max_size=8)
    ):
        messages = [chat.tool_result(text) for text in request]
        assert cached.protect(*messages) == plain.protect(*messages)
        assert cached.context.tally == plain.context.tally
        assert cached.context.facts.conversation == plain.context.facts.conversation


AROUND_A_SECRET = st.lists(
    st.sampled_from([*'\\\\\\\n\t"nué张😀\u200b\xadＡ ', "\\n", "%20", "&amp;"]), max_size=4
).map("".join)


@settings(max_examples=300)
@given(AROUND_A_SECRET, AROUND_A_SECRET, st.lists(st.booleans(), min_size=1, max_size=3))
def test_a_value_with_backslashes_is_found_at_any_depth_of_json(before, after, in_ascii):
    value = f"{before}Zq81k{after}"
    text = {"note": value}
    for each in in_ascii:
        text = json.dumps(text, ensure_ascii=each)
    declaring = chat.tool_result(json.dumps({"secret": value}))
    shown = Guarded(POLICIES[0]).protect(declaring, chat.user(text))[1]["content"]
    assert "Zq81k" not in shown
    for _ in in_ascii:
        shown = json.loads(shown)
    assert list(shown) == ["note"]


ESCAPINGS = [json.dumps, ascii, quote, quote_plus, html.escape]


@pytest.mark.parametrize("inner", ESCAPINGS)
@pytest.mark.parametrize("outer", ESCAPINGS)
@pytest.mark.parametrize("value", ["José Zq81k", "O'Zq81k <&>", 'Zq81k"x\ty', "CORP\\éZq81k"])
def test_a_value_is_found_under_two_kinds_of_escapes(value, inner, outer):
    guarded, turn = Guarded(POLICIES[0]), chat.user(f"See {outer(inner(value))} for more")
    guarded.protect(turn)  # so that it is kept before the value is known
    shown = guarded.protect(turn, chat.tool_result(json.dumps({"secret": value})))
    assert "Zq81k" not in json.dumps(shown)


@pytest.mark.parametrize("write", [str, json.dumps])
@pytest.mark.parametrize(
    ("declaring", "cells"),
    [
        ("Name: Ingrid Halvorsen", ["Ingrid", "Halvorsen"]),
        ('{"secret": "Zelk Varo/81"}', ["Zelk", "Varo/81"]),
    ],
)
def test_a_known_value_across_cells_leaves_each_cell_its_own_token(declaring, cells, write):
    guarded = Guarded("classes: {secret: {fields: [secret], mode: token}}")
    row = write("\t".join(["A", *cells, "B12"]))
    shown = guarded.protect(chat.user(declaring), chat.tool_result(row))[1]["content"]
    first, *tokens, last = (shown if write is str else json.loads(shown)).split("\t")
    held = [guarded.session.value_of(token[-14:-2]).text(TO_SEARCH) for token in tokens]
    assert (first, held, last) == ("A", cells, "B12")


@pytest.mark.parametrize("written", ["Zelk\n\tVaro/81", "Qorv\tZan/82", "CORP\\tomZ81"])
def test_an_indent_or_a_tab_of_its_own_leaves_a_value_whole(written):
    declaring = chat.tool_result({"secret": ["Zelk Varo/81", "Qorv\tZan/82", "CORP\\tomZ81"]})
    shown = Guarded(POLICIES[0]).protect(declaring, chat.user(f"See {written} now"))[1]["content"]
    assert re.fullmatch(r"See \[\[p:secret:\w+\]\] now", shown)
