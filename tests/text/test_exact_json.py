import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.text.document import Document
from gateway.text.exact_json import BadJson, dump, parse

TEXT = st.text(st.sampled_from('ab"\\/\n\x00é张😀< :,'), max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | TEXT
TREES = st.recursive(
    SCALARS, lambda t: st.lists(t, max_size=4) | st.dictionaries(TEXT, t, max_size=4), max_leaves=12
)
STYLES = st.fixed_dictionaries({
    "ensure_ascii": st.booleans(),
    "indent": st.sampled_from([None, 0, "\t"]),
    "separators": st.sampled_from([(",", ":"), (", ", ": "), (" ,", " : ")]),
})  # fmt: skip


def renamed(value):
    if isinstance(value, dict):
        return {renamed(key): renamed(member) for key, member in value.items()}
    if isinstance(value, list):
        return [renamed(item) for item in value]
    return value.replace("a", "[A]") if isinstance(value, str) else value


@given(TREES, TREES, STYLES)
def test_any_tree_can_be_written_over_any_other(old, new, style):
    written = Document(json.dumps(old, **style).encode()).write(new)
    assert json.loads(written) == new


@given(TREES, STYLES)
def test_only_what_was_edited_is_respelled(tree, style):
    document = Document(f" {json.dumps(tree, **style)}\n".encode())
    assert (
        document.write(renamed(document.value))
        == f" {json.dumps(renamed(tree), **style)}\n".encode()
    )


@pytest.mark.parametrize("number", ["1.10", "1E2", "-0.0", "1e999", "9" * 30, "NaN", "-Infinity"])
def test_numbers_keep_their_spelling(number):
    assert dump(parse(f"[{number}]")).decode() == f"[{number}]"


def test_neighbours_keep_their_layout_when_an_item_is_added_or_removed():
    document = Document(b'[ {"a": 1.0}, {"b": "\\u00e9"}, 3]')
    first, second, third = document.value
    assert document.write([0, first, second, third]) == b'[0, {"a": 1.0}, {"b": "\\u00e9"}, 3]'
    assert document.write([second, third]) == b'[ {"b": "\\u00e9"}, 3]'


@pytest.mark.parametrize(
    "raw",
    ['{"a":1,"a":1}', '[{"a":1,"\\u0061":2}]', '{"\\ud800":1,"\\ud800":2}', "[1,]", "", "9" * 5000],
)
def test_bad_json(raw):
    with pytest.raises(BadJson):
        parse(raw)


@given(TEXT, TEXT, st.sets(st.sampled_from('ab"\\/\n<é张'), min_size=1))
def test_an_edited_string_keeps_its_writers_own_escapes(old, new, marks):
    def spelled(text):
        letters = (
            f"\\u{ord(c):04X}" if c in marks else json.dumps(c, ensure_ascii=False)[1:-1]
            for c in "".join(sorted(marks)) + "é" + text
        )
        return f'["{"".join(letters)}😀"]'.encode()

    edited = json.loads(spelled(new))
    assert Document(spelled(old)).write(edited) == spelled(new)


def test_escaped_quotes_do_not_hide_a_repeated_key():
    with pytest.raises(BadJson):
        parse(r'{"a":1,"a":"\u0022\u0022"}')
