"""Whatever is replaced in JSON, it stays JSON of the same shape."""

import json
import re
from random import Random

import pytest

from tests.support.guarding import Guarded, guard_for

POLICIES = ["{}", "classes: {own: {fields: [note, code], mode: token}}"]
BEGIN, END = (f"-----{word} PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
LINE = "RkFLRQ0fake+/" * 3
KEYS = ["id", "retries2", "password", "api_key", "token", "phone", "note", "code", "value", "a b"]
PIECES = [
    *("Enter password: ", "Password:", "api_key=", "Token: ", "password is ", "PASSWORD="),
    *(
        "<password>",
        "</password>",
        "<note>",
        "</note>",
        "note: ",
        "note=",
        "code,note\n",
        "| note |",
    ),
    *("--password ", "IDENTIFIED BY ", "Bearer ", "x://u:", "@db", " -u a:", "密码：", "phone: "),
    *("fA4k9e2Pw7", "Welcome2024", "415-555-1234", "pat@example.com", "b", "12", BEGIN, LINE, END),
    *"'`\\\n ,:{}[]",
]
LITERALS = [7, 12345678, 4155551234, -1.5, True, None]
LEAF = re.compile(r'"((?:[^"\\]|\\.)*)"|([\w.-]+)')
STYLES = [{}, {"separators": (",", ":")}, {"indent": 2}, {"ensure_ascii": False}]


def document(random, pieces, depth=0):
    kind, size = random.random() if depth else random.uniform(0.75, 1), random.randint(1, 4)
    if kind < 0.6 or depth == 3:
        return "".join(random.choices(pieces, k=size))
    if kind < 0.75:
        return random.choice(LITERALS)
    if kind < 0.85:
        return [document(random, pieces, depth + 1) for _ in range(size)]
    return {key: document(random, pieces, depth + 1) for key in random.sample(KEYS, size)}


def shape(value):
    """Without the keys' text: a key that spells a value learned elsewhere is rightly replaced."""
    if isinstance(value, dict):
        return tuple(map(shape, value.values()))
    return list(map(shape, value)) if isinstance(value, list) else None


def strays(policy, text):
    """What is found in a text, but is neither inside one string nor a literal."""
    scanner = guard_for(policy).scanner
    found = [*scanner.with_far_cues(scanner.read(text), "").detected, *scanner.fields.find(text)]
    places = [leaf.span(leaf.lastindex) for leaf in LEAF.finditer(text)]
    return [
        text[one.start : one.end]
        for one in found
        if not any(first <= one.start and one.end <= last for first, last in places)
    ]


@pytest.mark.parametrize("policy", POLICIES)
def test_no_value_leaves_its_string(policy):
    random = Random(0)
    for _ in range(1500):
        text = json.dumps(document(random, [*PIECES, '"']), **random.choice(STYLES))
        assert strays(policy, text) == [], text


@pytest.mark.parametrize("policy", POLICIES)
def test_the_shape_is_kept(policy):
    random = Random(0)
    for _ in range(500):
        value = document(random, PIECES)
        text = json.dumps(value, **random.choice(STYLES))
        assert shape(json.loads(Guarded(policy).shown(text))) == shape(value), text


@pytest.mark.parametrize(
    "value",
    [
        {"prompt": "Enter password: ", "id": 7},
        {"label": "Password:", "hint": "Eight or more"},
        {"a": "api_key=", "retries2": "b"},
        {"stdout": "Token: ", "exit_code": 1},
        {"password": True, "retries2": 3},
        ["Password: ", "Welcome2024"],
    ],
)
def test_a_label_that_ends_a_string_has_no_value(value):
    for text in (repr(value), *(json.dumps(value, **style) for style in STYLES)):
        assert Guarded("{}").shown(text) == text
