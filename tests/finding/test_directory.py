"""Packed or not, a directory answers as a dict and a sorted list would."""

import json
from random import Random

import pytest

from gateway.core.values import TO_SEARCH
from gateway.index import directory
from gateway.index.directory import Directory
from tests.support.guarding import Guarded


@pytest.mark.parametrize("most_loose", [0, 50, 10_000])
def test_it_agrees_with_a_dict(monkeypatch, most_loose):
    monkeypatch.setattr(directory, "MOST_LOOSE", most_loose)
    random, filed, expected = Random(most_loose), Directory(), {}

    def key():
        return "".join(random.choices("ab é张\0", k=random.choice([1, 2, 3, 4, 5, 6, 9, 201])))

    for number in range(1, 3000):
        new, asked = key(), key()
        filed.put(new, number)
        expected[new] = number
        assert (filed.get(new), filed.get(asked)) == (number, expected.get(asked))
        starting = sorted(one for one in expected if one.startswith(asked))
        assert filed.any_starts_with(asked) == bool(starting)
        assert filed.starting_with(asked) == starting[:32]
    assert dict(filed.items()) == expected
    assert (len(filed), sorted(filed.values())) == (len(expected), sorted(expected.values()))


def test_keys_that_are_added_while_it_is_listed_hide_none(monkeypatch):
    monkeypatch.setattr(directory, "MOST_LOOSE", 10)
    filed = Directory()
    before = {f"key {number}": number for number in range(1, 500)}
    for item in before.items():
        filed.put(*item)
    listed = {}
    for key, number in filed.items():
        listed[key] = number
        filed.put(key + " again", -1)
    assert listed == before


def test_packed_values_are_found_and_restored(monkeypatch):
    monkeypatch.setattr(directory, "MOST_LOOSE", 3)
    guarded = Guarded("classes: {street: {fields: [street], mode: token}}")
    streets = [f"{number} Larkspur Crescent" for number in range(100, 400)]
    tokens = json.loads(guarded.shown(json.dumps({"street": streets})))["street"]
    assert guarded.shown("; ".join(streets)) == "; ".join(tokens)
    assert "Larkspur" not in guarded.shown("got '377 Larkspur...scent' and 378 LARKSPUR  CRESCENT")
    assert [guarded.session.value_of(t[-14:-2]).text(TO_SEARCH) for t in tokens] == streets


def test_prefixes_are_found_after_additions_of_any_size():
    random, filed, keys = Random(0), Directory(), []
    for count in [3000, 1, 40, 2, 200, 1, 900, 5]:
        new = [f"{random.random():.8f}" for _ in range(count)]
        filed.add_all(new, new)
        keys += new
        for prefix in (new[0][:5], new[-1], "0.5", "1"):
            starting = sorted({key for key in keys if key.startswith(prefix)})
            assert filed.starting_with(prefix) == starting[:32]
            assert filed.any_starts_with(prefix) == bool(starting)
