"""An object, and the same JSON as text, give the same findings."""

import json
import random
import re

import pytest

from gateway.authoring.preview import preview
from gateway.core.values import TO_SEARCH
from gateway.finding import requests
from tests.support import chat, gemini
from tests.support.guarding import Guarded, guard_for
from tests.support.needs import shared_rows

POLICY = "classes: {pay: {fields: [salary, customer.rate], mode: token}}"
ID = re.compile(r":[a-z0-9]{12}(?=\]\])")
SECRET = "Vx7kq2Lm9zTb"
DEPLOYMENT = {"env": [{"name": "DB_PASSWORD", "value": SECRET}], "replicas": 3}


def both_ways(data, policy=POLICY, **layout):
    """What the model sees of the object, and of its text. An id also depends on the escapes."""
    as_object = Guarded(policy).shown({"got": data})
    as_text = Guarded(policy).shown(json.dumps({"got": data}, **layout))
    return [json.loads(ID.sub("", text)) for text in (json.dumps(as_object), as_text)]


def as_arguments(data, policy):
    call = chat.assistant(None, ("note", data))
    return json.loads(Guarded(policy).protect(call)[0]["tool_calls"][0]["function"]["arguments"])


def test_the_shared_texts_agree():
    for row in shared_rows("missed-and-overmasked.jsonl"):
        try:
            data = json.loads(row["text"])
        except ValueError:
            data = [row["text"]]
        as_object, as_text = both_ways(data, row.get("policy", ""))
        assert as_object == as_text, row["kind"]


def test_recorded_tool_results_agree():
    messages = (
        m for row in shared_rows("agent-conversations.jsonl")[::12] for m in row["messages"]
    )
    results = {
        m["content"] for m in messages if m["role"] == "tool" and m["content"][:1] in ("{", "[")
    }
    assert len(results) > 20
    for result in sorted(results)[:60]:
        for separators in (None, (",", ":")):
            as_object, as_text = both_ways(json.loads(result), separators=separators)
            assert as_object == as_text


KEYS = "name value salary customer rate password phone version note rows first_name é".split()
SCALARS = [
    *(SECRET, "DB_PASSWORD", "salary", "ann@corp-mail.de", "1.2.3.4", "+44 20 7946 0958", "Imogen"),
    *('say "salary: 5100"\n', "id,salary\n1,5200\n", '{"salary": 5300}', "a\\b\t\u2028😀", "", "x"),
    *(4111111111111111, 5400, 1.5, True, None),
]


def generated(rng, depth=0):
    kind = rng.random() + depth / 4
    if kind < 0.6:
        return {rng.choice(KEYS): generated(rng, depth + 1) for _ in range(rng.randint(0, 4))}
    if kind < 0.9:
        return [generated(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    return rng.choice(SCALARS)


def test_generated_data_agrees():
    rng, changed = random.Random(9), 0
    for _ in range(300):
        data = generated(rng)
        as_object, as_text = both_ways(data, ensure_ascii=False)
        assert as_object == as_text, data
        changed += as_object != {"got": data}
    assert changed > 100


@pytest.mark.parametrize(
    "data",
    [
        DEPLOYMENT,
        {"options": [["salary", SECRET], ["id", 1]]},
        {"columns": ["id", "salary"], "rows": [[1, SECRET], [2, None]]},
        {"log": f'line\n{{"salary": "{SECRET}"}} \ud800'},
        {"a": {"a": {"name": "salary", "value": SECRET}}},
    ],
)
def test_what_needs_its_neighbours_is_found_in_past_arguments_and_a_preview(data):
    assert SECRET not in json.dumps(as_arguments(data, POLICY))
    assert as_arguments(data, POLICY).keys() == data.keys()
    assert SECRET not in preview(guard_for(POLICY), json.dumps(data)).shown


async def test_a_function_response(start, provider):
    provider.answer = gemini.chunk("ok")
    contents = [gemini.model(gemini.call("get", DEPLOYMENT)), gemini.tool_result(DEPLOYMENT, "get")]
    for sent in (contents[:1], contents[1:]):
        gateway = await start()
        assert (await gateway.post({"contents": sent}, gemini.WHOLE)).status == 200
    assert SECRET not in provider.everything and provider.everything.count("DB_PASSWORD") >= 2


async def test_the_input_of_a_tool_use(start, provider):
    gateway, provider.answer = (
        await start(),
        {"type": "message", "role": "assistant", "content": []},
    )
    use = {"type": "tool_use", "id": "t", "name": "apply", "input": DEPLOYMENT}
    await gateway.post(
        {"model": "m", "messages": [{"role": "assistant", "content": [use]}]}, "/v1/messages"
    )
    assert SECRET not in provider.everything and "DB_PASSWORD" in provider.everything


async def test_the_arguments_of_an_earlier_call(start, provider):
    gateway = await start()
    await gateway.chat(chat.assistant(None, ("apply", DEPLOYMENT)), chat.tool_result("done"))
    assert SECRET not in provider.everything and "DB_PASSWORD" in provider.everything


@pytest.mark.parametrize("policy", [POLICY, "classes: {credential: {pattern: '(?m)^sw.*h$'}}"])
def test_scalars_that_are_read_together_show_what_each_does_alone(monkeypatch, policy):
    rng = random.Random(5)
    telling = [
        "password: swordfish",
        "swordfish",
        "root:Tr0ub4dor",
        "c2FsYXJ5OiA1NTAwMA==",
        "5,400",
    ]
    words = [*SCALARS, *telling, "[hidden]", "salary=5500", "token Vx7kq2Lm9z", "Vx7kq2%4Cm9zTb"]
    cases = [
        [{"salary": 5400, "note": [*map(str, range(rng.randrange(40))), word, "z"]}]
        for word in words
    ]

    def shown():
        return [ID.sub("", json.dumps(Guarded(policy).shown(data))) for data in cases]

    together = shown()
    monkeypatch.setattr(requests, "_SHORT", 0)
    assert together == shown()


def test_no_prefilter_tells_the_end_of_a_text_from_a_line_break():
    """So a search of many scalars, each on a line, misses nothing that is in one of them."""
    scanner, shown = guard_for(POLICY).scanner, 0
    for row in shared_rows("missed-and-overmasked.jsonl"):
        for piece in (*row["text"].splitlines(), *row["text"].split()):
            alone, among = map(scanner.bits_if_plain, (piece, f"a\n{piece}\nz"))
            assert among is None or (alone is not None and alone & among == alone), piece
            shown += alone is None
    assert shown > 100


def test_each_piece_of_a_value_round_a_token_is_replaced():
    guarded = Guarded(POLICY)
    token = guarded.shown("bob@example.org")
    data = {"name": "salary", "value": f"Zorblat {token} Quuxwen 50%25"}
    shown = guarded.shown(data)["value"]
    assert token in shown and "Zorblat" not in shown and "Quuxwen" not in shown


def test_a_declared_value_keeps_what_looks_like_line_numbers():
    guarded, value = Guarded(POLICY), "----- rates\n1: 40\n2: 55"
    token = guarded.shown({"salary": value})["salary"]
    assert guarded.session.value_of(token[-14:-2]).text(TO_SEARCH) == value
