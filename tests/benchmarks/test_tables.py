"""The tables compare like with like. Nothing here is timed."""

from dataclasses import replace
from random import Random

import pytest

from benchmarks import texts
from benchmarks.compare import Arm, Sample, multiple, open_bench
from benchmarks.dialects.base import translated
from benchmarks.proxies import RELAY
from benchmarks.tables.holdback import delays
from benchmarks.tables.inputs import growth
from benchmarks.tables.protocols import DIALECTS
from benchmarks.workloads import POLICY, SHARED, WORKLOADS
from gateway.authoring.sandbox import Sandbox
from gateway.engine.rules import Guard
from gateway.inbound.channel import Channel
from gateway.policy.load import load_policy
from tests.support.needs import require


@pytest.fixture
def sandbox():
    return Sandbox(Guard(load_policy(str(POLICY))))


async def test_every_dialect_is_served_and_a_leak_in_it_would_be_seen():
    small = replace(WORKLOADS["small"], per_round=1)
    async with open_bench(rounds=1, scale=1) as bench:
        gateway, relay = await bench.start(), await bench.start(name=RELAY)
        workloads = {name: translated(small, dialect) for name, (dialect, _) in DIALECTS.items()}
        await bench.compare({name: Arm(gateway, each) for name, each in workloads.items()})
        assert not bench.faults
        await bench.compare({name: Arm(relay, each) for name, each in workloads.items()})
        assert bench.faults == {f"{name}: the provider saw a planted value" for name in DIALECTS}


@pytest.mark.parametrize("name", texts.KINDS)
def test_every_kind_of_text_has_the_size_and_the_values_asked_for(name, sandbox):
    require("Chinese" not in name or SHARED.exists(), "needs ../shared/background")
    kind, random = texts.KINDS[name], Random(0)
    people = [texts.person(random) for _ in range(20)]
    text = texts.written(kind, random, 50_000, people)
    assert len(kind.encode(text)) == pytest.approx(50_000, rel=0.15)
    shown = sandbox.text(text)
    assert all(value in text and value not in shown for each in people for value in each.values())


def test_ratios_are_per_byte_and_growth_is_per_tenfold():
    small, big = [Sample(1, 100, frozenset())], [Sample(400, 10_000, frozenset())]
    assert multiple(big, small, per_byte=True) == 4
    assert growth(small, big) == pytest.approx(20)


def test_a_piece_is_late_until_all_of_it_is_released(sandbox):
    # pat | @ | example | . | test | " now": the address is settled by the last of them.
    assert delays(Channel(sandbox.context), "pat@example.test now") == [5, 4, 3, 2, 1, 1]
