"""The index finds what a plain search for each value would, however crowded it is."""

import re
import time
from random import Random

import pytest

from gateway.core.values import CONVERSATION, SESSION, Value
from gateway.index import haystack
from gateway.index.haystack import Haystack, fold
from gateway.index.known import KnownValues
from gateway.index.spellings import keys_of, keys_of_all
from gateway.index.summary import Summary

PIECES = [
    "ab",
    "street",
    "x",
    "José",
    "张",
    "张三",
    "@ex",
    "-",
    " ",
    " ",
    ",",
    "Maria",
    "q" * 30,
    "#",
]


def found_in(text, known, prefilter_bits=0):
    return known.find(Haystack(text, prefilter_bits))


def knowing(*texts):
    return KnownValues(Value("name", text, SESSION) for text in texts)


@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_a_plain_search(seed):
    random = Random(seed)
    made = ("".join(random.choices(PIECES, k=random.choice([1, 2, 4, 9, 20]))) for _ in range(60))
    values = [" ".join(value.split()) for value in made if value.strip()]
    text = "".join(random.choices(PIECES + values, k=400))
    hay, expected = Haystack(text, 0), set()
    for key in map(fold, values):
        end = 0
        for match in re.finditer(f"(?={re.escape(key)})", hay.folded):
            start = match.start()
            if start >= end and hay.stands_alone(start, start + len(key)):
                expected.add((start, end := start + len(key)))
    found = {match[:2] for match in found_in(text, knowing(*values))}
    assert set() < expected <= found
    assert {hay.folded[start:end] for start, end in found} <= set(map(fold, values))
    assert all(hay.stands_alone(*span) for span in found)


def spellings(text, count):
    return [
        "".join(c.upper() if number >> place & 1 else c for place, c in enumerate(text))
        for number in range(1, count + 1)
    ]


def test_one_value_speaks_for_its_many_spellings_but_not_for_another_class_or_reach():
    known = knowing(*spellings("alexandrapoulos", 500))
    known.add(Value("city", "Alexandrapoulos", SESSION))
    known.add(Value("name", "ALEXANDRAPOULOS", CONVERSATION))
    [(_, _, values)] = found_in("to alexandrapoulos", known)
    assert sorted((value.cls, value.reach) for value in values) == [
        ("city", SESSION), ("name", CONVERSATION), ("name", SESSION),
    ]  # fmt: skip


def test_a_spelling_that_is_live_is_found_when_the_others_have_expired():
    values = [Value("name", text, SESSION) for text in spellings("alexandrapoulos", 50)]
    known = KnownValues(values)
    for value in values:
        value.expires = time.time() + (100 if value is values[20] else -1)
    assert known.same_as("alexandrapoulos") == (values[20],)


def test_long_values_that_start_alike_are_told_apart():
    values = ["again " * 10 + "and " * count + "end" for count in range(40)]
    values += [f"{value} of it" for value in values[::5]]
    known = knowing(*values)
    for value in values:
        spans = {match[:2] for match in found_in(f"{value}, again", known)}
        assert spans == {(0, len(other)) for other in values if value.startswith(other)}
    assert not found_in("again " * 10 + "and " * 50 + "end", known)


@pytest.mark.parametrize("value", ["415-555-0132", "张三丰", "#$%^&*", "786 Elm Street"])
def test_a_value_is_found_across_the_sections_of_a_long_text(value):
    known = knowing(value)
    for start in (*range(3985, 4002), *range(4245, 4262)):
        text = f"{'z' * (start - 1)} {value} {'z' * 5000}"
        assert [m[:2] for m in found_in(text, known, haystack.ANY_NUMBER)] == [
            (start, start + len(value))
        ]


def test_a_spread_value_is_noticed_although_one_of_its_words_is_a_value_too():
    hay = Haystack("to Maria \n   Gonzalez", 0)
    knowing("Gonzalez", "Maria Gonzalez").find(hay)
    assert hay.needs_single_spacing


@pytest.mark.parametrize("count", [3, 300])
def test_chinese_names_are_found_among_few_or_many(count):
    names = [f"{chr(0x4E00 + n)}{chr(0x6000 + n)}丰" for n in range(count)]
    text = "".join(f"{name}{'的' * (n % 3)}" for n, name in enumerate(names))
    assert [text[start:end] for start, end, _ in found_in(text, knowing(*names))] == names


@pytest.mark.parametrize("seed", range(30))
def test_a_column_has_the_keys_that_its_texts_have_alone(seed):
    random = Random(seed)
    pieces = ["Ann", "lee", "415", "55012", " ", "-", ".", "@", "_"]
    pieces += ["é", "İ", "\u212a", "'", "%20", "+", "\t", "\r", '"'] * (seed % 2) + ["\n"] * (
        seed > 24
    )
    texts = ["".join(random.choices(pieces, k=random.randint(0, 4))) for _ in range(200)]
    alone = [(key, number) for number, text in enumerate(texts) for key in keys_of(text)]
    assert list(zip(*keys_of_all(texts), strict=True)) == alone


@pytest.mark.parametrize("seed", range(30))
def test_a_summary_never_rules_out_a_newer_value_that_a_search_finds(seed):
    random, pieces = Random(seed), [*PIECES, "4155", "550132", "...", "larkspur"]

    def made(count):
        return "".join(random.choices(pieces, k=count)).strip() or "x"

    known, ruled_out = knowing("older"), 0
    for _ in range(60):
        version, text = known.version, made(12)
        new = [Value("name", made(random.randint(1, 4)), SESSION) for _ in range(3)]
        known.add(*new)
        if not Summary([text]).may_hold_newer(known, version):
            ruled_out += 1
            assert not found_in(text, KnownValues(new), haystack.ANY_NUMBER | haystack.DOTS)
    assert ruled_out


def test_many_newer_values_are_ruled_out_once_enough_turns_have_asked():
    known = knowing(*(f"customer{number}" for number in range(500)))
    answers = [Summary(["nothing here"]).may_hold_newer(known, 0) for _ in range(100)]
    assert answers[0] and not answers[-1]
    assert Summary(["to Customer7"]).may_hold_newer(known, 0)
    known.add(Value("name", "Nothing", SESSION))
    assert Summary(["nothing here"]).may_hold_newer(known, 0)
