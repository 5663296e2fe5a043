"""The benchmark's figures count only if its checks can fail. Nothing here is timed."""

from dataclasses import replace
from random import Random

import orjson
import pytest

from benchmarks import chat, judge, recorded
from benchmarks.exchange import ENCODINGS, Exchange
from benchmarks.load import Receipt
from benchmarks.measure import measure
from benchmarks.provider import Visit
from benchmarks.proxies import PROXIES, RELAY
from benchmarks.report import is_sound
from benchmarks.workloads import WORKLOADS, Source
from tests.support.needs import shared_rows

EXCHANGE = Exchange(1, b"", bytes, planted=("pat@example.test", "19122"), expected=("19122",))


def test_a_planted_value_is_noticed_but_not_inside_a_longer_number():
    assert judge.leaked(Visit(EXCHANGE, b"zip\\n19122, pat@example.test")) == [*EXCHANGE.planted]
    assert judge.leaked(Visit(EXCHANGE, b"item 4419122007")) == []


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [(200, b"19122", None), (422, b"no", "status 422: no"), (200, b"[[p:zip:a]]", "real value")],
)
def test_a_wrong_reply_is_noticed(status, body, fault):
    found = judge.fault(chat.CHAT, Visit(EXCHANGE, b"{}"), Receipt(1, 0, status, [(1, body)]))
    assert fault in found if fault else found is None


def test_a_held_word_is_late_until_its_last_letter_arrives():
    written = list(enumerate(chat.events(1, ["one", " two"])))
    read = list(enumerate(chat.events(1, ["on", "e", " two"]), 1))
    visit = Visit(replace(EXCHANGE, expected=()), b"{}", written)
    assert judge.delays(chat.CHAT, visit, Receipt(1, 0, 200, read)) == [2, 2]
    assert "other text" in judge.fault(chat.CHAT, visit, Receipt(1, 0, 200, read[:3]))


def test_the_recorded_model_writes_the_stand_ins_that_it_was_shown():
    checked = 0
    for row in shared_rows("agent-conversations.jsonl")[::8]:
        for exchange in recorded.replay(row, Random(0), orjson.dumps):
            tokens = {value: f"[[p:c:t{at}]]" for at, value in enumerate(exchange.planted)}
            shown = exchange.body.decode()
            for value, token in tokens.items():
                shown = shown.replace(value, token)
            reply = exchange.answer(shown.encode()).decode()
            for value in tokens.keys() & exchange.expected:
                assert tokens[value] in reply
                assert value not in reply
                checked += 1
    assert checked > 5


async def test_a_proxy_that_masks_nothing_is_caught(tmp_path):
    workload = replace(WORKLOADS["small"], per_round=8)
    source = Source(Random(0), ENCODINGS["spaced"], tmp_path)
    results = await measure(workload, source, {RELAY: PROXIES[RELAY].program}, 1, 1)
    assert results[RELAY].leaks == results[RELAY].requests > 0
    assert is_sound(results)
    assert not is_sound({**results, "gateway": results[RELAY]})
