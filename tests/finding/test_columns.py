"""Reading a column at once finds what reading its values one by one does."""

import json
from random import Random

import pytest

from gateway.finding.fields import FieldFinder, columns, literals, search, tables
from gateway.finding.people import keyed
from tests.finding.test_fields_records import ESCAPING, KEYS, PLAIN

DECLARED = FieldFinder({"email": "a", "last_name": "b", "手机号": "c", "plan.id": "d"})
BUILT_IN = keyed.Keyed(keyed.KINDS)
VALUES = [
    *("Ann Lee", "Okafor", "de Vries", "Müller", "张伟", "4821", "a7@corp-mail.de", "O'Brien"),
    *("", " ", "null", "email", "DOB", 'say "hi"', "a, b", "x|y", "<b>", "String", "zip: 78705"),
    *("f(last_name='Roe') x", '{"email": "Q7"}', "12 Elm Street", "two\nlines", "back\\slash"),
    *("None", "Street", "{name}", "class Order:", "Élodie/B", "**bold**", " padded ", "plan"),
]
MARKS = [*"\"'\\,:|<>{}[]()= \n", "\r\n", "\n\n", "email", "last_name", "name"]


def damaged_records(random, write):
    usual = random.sample(VALUES, 3)
    records = [
        {key: random.choice(usual if random.random() < 0.9 else VALUES) for key in KEYS}
        for _ in range(80)
    ]
    text = write(records).replace("plan", random.choice(["plan", "name", "street", "home_zip"]))
    text = text.replace('"null"', "null")
    for _ in range(random.choice([0, 3, 30])):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(["", *MARKS]) + text[at + random.randrange(3) :]
    return json.dumps({"body": text}) if random.random() < 0.2 else text


@pytest.mark.parametrize("notation", [*ESCAPING, *PLAIN])
def test_columns_give_what_names_give_one_by_one(monkeypatch, notation):
    random = Random(notation)
    texts = [damaged_records(random, (ESCAPING | PLAIN)[notation]) for _ in range(6)]

    def found():
        return [list(each.find(text)) for text in texts for each in (DECLARED, BUILT_IN)]

    at_once = found()
    monkeypatch.setattr(columns, "_SAMPLE", 10**6)
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 0)
    assert at_once == found()
    assert any(at_once)


@pytest.mark.parametrize("finds", [DECLARED, BUILT_IN])
def test_plain_records_are_read_as_columns(monkeypatch, finds):
    text = json.dumps([{"id": number, "last_name": "Okafor"} for number in range(100)])
    monkeypatch.setattr(search, "simple_value", None)
    assert len(list(finds.find(text))) == 100


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_short_row_of_a_quoted_table_is_read_with_either_line_end(line_end):
    rows = ['"last_name","plan","id"', '"Roe","free","1"', '"Okafor","team"', '"Lee","free","3"']
    assert [v.value for v in DECLARED.find(line_end.join(rows))] == ["Roe", "Okafor", "Lee"]


def test_a_long_last_line_may_be_a_pair_but_heads_nothing():
    long = "7 " + "Elm, " * 2000 + "8"
    assert [found.value for found in DECLARED.find(f"last_name\t{long}")] == [long]
    assert DECLARED.find(f"last_name,{long}") == []


def test_no_bare_number_stands_where_nothing_opens_data(monkeypatch):
    random = Random(3)
    pieces = [*"\"'(),:= \n", "[", "7", "12", "a", "a: ", "f(", "=>", "\n3: "]
    texts = ["".join(random.choices(pieces, k=8)) for _ in range(20_000)]
    found = list(map(literals.bare_numbers, texts))
    monkeypatch.setattr(literals, "_MAY_OPEN_DATA", bool)
    assert found == list(map(literals.bare_numbers, texts))
    assert any(found)


def test_a_bare_name_is_a_persons_only_beside_a_persons_key():
    people = [{"name": "Maria Gonzalez", "email": "x"}, {"name": "Maria Gonzalez", "size": "x"}]
    text = json.dumps(people * 40)
    assert [text[found.end + 4] for found in BUILT_IN.find(text)] == ["e"] * 40


@pytest.mark.parametrize(
    "text",
    [
        "customer_name: Ann Okafor",
        "Patient Name: Ann Okafor",
        "id,customer_name,total\n1,Ann Okafor,3\n",
        "| Customer Name | Total |\n|---|---|\n| Ann Okafor | 3 |",
        "Order(customerName='Ann Okafor')",
    ],
)
def test_a_roles_name_is_one_label(text):
    assert [found.value for found in BUILT_IN.find(text)] == ["Ann Okafor"]
