"""What is sent is the same with the shortcuts as without."""

import json
from random import Random

import pytest

from gateway.finding import shortcuts
from gateway.finding.fields import FieldFinder
from tests.support.guarding import Guarded
from tests.support.provider import TOKEN

POLICY = (
    "classes: {street: {fields: [street], mode: token}, code: {values: [Kestrel], mode: hidden}}"
)
WORDS = ["Larkspur", "José", "Kestrel", "786", "Wexcombe", "a@example.com", "张三丰", "x\n"]


@pytest.mark.parametrize("seed", range(12))
def test_records(monkeypatch, seed):
    random = Random(seed)

    def phrase():
        return " ".join(random.choices(WORDS, k=random.randint(1, 3)))

    rows = [{"street": phrase(), "note": phrase()} for _ in range(80)]
    text = json.dumps(rows, ensure_ascii=seed % 2 == 0)
    # A value that reaches from one string into the next.
    earlier = json.dumps({"street": 'Larkspur", "note": "786' if seed % 3 == 0 else "786 José"})

    def shown():
        guarded = Guarded(POLICY)
        guarded.shown(earlier)
        return guarded.shown(text)

    with_shortcut = shown()
    monkeypatch.setattr(shortcuts, "_MANY", 10_000)
    assert with_shortcut == shown() != text


@pytest.mark.parametrize("around", ["{} ", " {}", "é{}张", "p:street:{}"])
def test_a_bare_id_is_noticed_in_a_long_text(around):
    guarded = Guarded(POLICY)
    token_id = TOKEN.search(guarded.shown('{"street": "786 Larkspur"}'))[0][-14:-2]
    filler = "." + "conversation " * 100 + "."
    for text in (around.format(token_id) + filler, filler + around.format(token_id)):
        assert shortcuts.may_hold_tokens(text, guarded.session.class_of)
    assert not shortcuts.may_hold_tokens(f"{filler}X{token_id}", guarded.session.class_of)


@pytest.mark.parametrize("written", ["{}", "p:street:{}", "[p:street:{}]"])
def test_an_id_that_stands_for_a_value_in_a_long_text_is_not_replaced_again(written):
    guarded = Guarded(POLICY)
    token_id = TOKEN.search(guarded.shown('{"street": "786 Larkspur"}'))[0][-14:-2]
    filler = "conversation " * 200
    text = f"{filler}{json.dumps({'street': written.format(token_id)})} {filler}"
    assert guarded.shown(text) == text


@pytest.mark.parametrize("seed", range(16))
def test_tables(monkeypatch, seed):
    random, mark = Random(seed), ",;|\t"[seed % 4]

    def phrase():
        return " ".join(random.choices([*WORDS[:-1], "12"], k=random.randint(1, 2)))

    rows = [("before", "street", "after"), *((phrase(), phrase(), phrase()) for _ in range(80))]
    text = "\n".join(map(mark.join, rows))
    # Values that reach from one cell into the next.
    across = ["12786", "Wexcombe Larkspur", f"José{mark}786" if seed >= 8 else "José, 786"]

    def shown():
        guarded = Guarded(POLICY)
        guarded.shown(json.dumps({"street": across}, ensure_ascii=False))
        return guarded.shown(text)

    with_shortcut = shown()
    monkeypatch.setattr(shortcuts, "_MANY", 10_000)
    assert with_shortcut == shown() != text


LAYOUTS = {
    "json": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
    "csv": lambda rows: "\n".join(map(",".join, rows)),
    "markdown": lambda rows: "\n".join(f"| {' | '.join(row)} |" for row in rows),
    "xml": lambda rows: "\n".join(
        "".join(map("<{0}>{1}</{0}>".format, rows[0], row)) for row in rows[1:]
    ),
}
KNOWN_BEFORE = [
    {"note": "nothing"},
    {"street": "wexcombe9"},
    {"street": ["wexcombe9@example.com", "5550132"]},
    {"street": ["Lopez | ann", "Lopez</last_name><email>ann", "Lopez,ann"]},
    {"password": "wexcombe9"},
    {"phone": "415-555-0107", "email": "ann@example.com"},
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("earlier", KNOWN_BEFORE)
def test_detected_values_in_cells(monkeypatch, layout, earlier):
    pick = Random(layout).choice
    rows = [["id", "last_name", "email", "phone", "address", "note"]]
    for number in range(60):
        name, box = pick(["Lopez", "Austin", "Nguyen"]), pick(["ann", "ann.wexcombe9", "wexcombe9"])
        phone, street = f"415-555-01{number:02}", f"{100 + number} {pick(['Austin', 'Elm'])} Street"
        rows.append([str(number), name, f"{box}@example.com", phone, street, pick([name, "fine"])])
    text = LAYOUTS[layout](rows)

    def shown():
        guarded = Guarded(POLICY)
        guarded.shown(json.dumps(earlier))
        return guarded.shown(text)

    with_shortcut = shown()
    monkeypatch.setattr(shortcuts, "_MANY", 10_000)
    assert with_shortcut == shown()
    assert "wexcombe9" not in with_shortcut and "Nguyen" not in with_shortcut


@pytest.mark.parametrize(
    ("earlier", "text", "cls"),
    [
        ("Call 415-555-0132.", "Write to 4155550132.ann@example.com", "email"),
        ("Write to ann@example.com", '{"street": "c/o ann@example.com, 7 Elm Row"}', "street"),
        ('{"street": "wexcombe9"}', "ann.wexcombe9@example.com", "street"),
        ("Call 415-555-2671.", '{"address": "4155552671 Main Street"}', "phone"),
        ('{"last_name": "Larkspur"}', '{"address": "786 Larkspur Street"}', "address"),
        ('{"street": "79460958"}', "+44 20 7946 0958", "street"),
        ('{"street": "wexcombe9"}', "ann@example.com", "email"),
        ('{"street": "wexcombe9"}', "Write to ann.wexcombe9@example.com", "street"),
        ('{"password": "wexcombe9"}', "Write to ann.wexcombe9@example.com", "credential"),
    ],
)
def test_only_a_higher_class_takes_over_a_value_that_it_lies_in(earlier, text, cls):
    guarded = Guarded(POLICY)
    guarded.shown(earlier)
    assert [token[0].split(":")[1] for token in TOKEN.finditer(guarded.shown(text))] == [cls]


def test_a_line_of_minified_code_is_no_header_but_may_be_a_value():
    code = "f(function(a,b){return a},street,c);" * 300
    finder = FieldFinder({"street": "street"})
    assert finder.find(f"{'x' * 300}{code}\n{code}") == []
    value = "7 " + "if(a){b} " * 1000 + "8"
    assert [found.value for found in finder.find(f"street\t{value}")] == [value]
