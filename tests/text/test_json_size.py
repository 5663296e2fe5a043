import json
from random import Random

import pytest

from gateway.text import json_size


@pytest.mark.parametrize("section", range(1, 12))
def test_what_stands_in_strings_is_not_counted_wherever_a_section_ends(monkeypatch, section):
    random, spent = Random(section), []
    texts = ["".join(random.choices('\\\\",[{a\n', k=random.randrange(9))) for _ in range(200)]
    monkeypatch.setattr(json_size, "_SECTION", section)
    monkeypatch.setattr(json_size, "spend", lambda _, amount: spent.append(amount))
    json_size.spend_on_json(json.dumps([{text: text} for text in texts]).encode())
    assert sum(spent) == 3 * len(texts)


def test_deep_values_count_for_more(monkeypatch):
    spent = []
    monkeypatch.setattr(json_size, "spend", lambda _, amount: spent.append(amount))
    json_size.spend_on_json(b"[" * 150 + b"0," * 20_000 + b"0" + b"]" * 150)
    assert sum(spent) == 4 * 20_150
