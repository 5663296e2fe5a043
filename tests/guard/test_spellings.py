"""A known value is found however it is spelled, and its token gives back what stood there."""

import base64
import html
import json
import unicodedata
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.shapes import Arguments
from gateway.inbound.reply import ReplyGuard
from tests.support.guarding import Guarded
from tests.support.provider import TOKEN

POLICY = """
classes:
  secret: {fields: [secret], mode: token}
  phone: &off {enabled: false}
  email: *off
  person: *off
  address: *off
tools: {echo: {bindings: {'**': [secret, credential]}}}
"""
VALUES = [
    "crm-7Hq2Lx", "786 Elm Street", "José O'Neil", 'p@ss"<é9word', "北京市朝阳区建国路88号", "张三丰",
    "İlker Işık", "Анна Каренина", "dir\\name\\x", "50%41 & up", "a.b+c@example.test", "#$%^&*()!",
]  # fmt: skip
SPELLINGS = {
    "plain": str,
    "upper": lambda value: value.upper() if "ı" not in value else value,
    "json": lambda value: json.dumps(value)[1:-1],
    "nested json": lambda value: json.dumps(json.dumps(value))[3:-3],
    "repr": lambda value: ascii(value)[1:-1],
    "url": lambda value: quote(value, safe=""),
    "url twice": lambda value: quote(quote(value, safe=""), safe=""),
    "form": quote_plus,
    "sql": lambda value: value.replace("'", "''"),
    "html": html.escape,
    "html numbers": lambda value: "".join(f"&#{ord(c)};" for c in value),
    "full width": lambda value: "".join(
        chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in value
    ),
    "invisible": "\u200b".join,
    "decomposed": lambda value: unicodedata.normalize("NFD", value),
    "base64": lambda value: base64.b64encode(value.encode()).decode(),
    "base64 inside": lambda value: base64.urlsafe_b64encode(f"u:{value} ok".encode()).decode(),
}


def knowing(*values):
    guarded = Guarded(POLICY)
    guarded.shown(json.dumps({"secret": values}))
    return guarded


def echoed(guarded, text):
    return ReplyGuard(guarded.context).scan(text, Arguments("echo", raw=True))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("value", VALUES)
def test_spellings(value, spelling):
    guarded = knowing(value)
    for before, after in (("see ", " now"), ('{"a": "', '"}'), ("见", "了")):
        text = before + SPELLINGS[spelling](value) + after
        shown = guarded.shown(text)
        assert TOKEN.sub("T", shown) == f"{before}T{after}"
        assert echoed(guarded, shown) == text


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        (
            "415-555-0132",
            "(415) 555.0132, 4155550132; 2026-03-04 415 555 0132",
            "T, T; 2026-03-04 T",
        ),
        ("+44 20 7946 0958", "+442079460958 or 20-7946-0958", "T or T"),
        (
            4155550132,
            "415-555-0132 not 94155550132 or 41555501.32",
            "T not 94155550132 or 41555501.32",
        ),
        (1250000, "$1,250,000 or 1 250 000", "$T or T"),
        (
            "crm-7Hq2LxAAAABBBBCCCCDDDDGGGHHHH",
            "input_value='crm-7Hq2LxAAAA...GGGHHHH'",
            "input_value='T'",
        ),
        (
            "crm-7Hq2LxAAAABBBBCCCCDDDDGGGHHHH",
            "is crm-7Hq2LxAAAAB… and crm... too",
            "is T and crm... too",
        ),
        (
            "tom_smith_123",
            "C:\\Users\\tom_smith_123\\x, xtom_smith_123",
            "C:\\Users\\T\\x, xtom_smith_123",
        ),
        ("Ana María", "Mañana María, Ana Maríaz, Ana\nMaría", "Mañana María, Ana Maríaz, T"),
        ("Ann O'Neil", "Ann O’Neil’s", "T’s"),
    ],
)
def test_particular_spellings(value, text, expected):
    guarded = knowing(value)
    kept = json.dumps({"secret": value})
    shown = guarded.protect({"role": "tool", "content": kept}, {"role": "tool", "content": text})[
        1
    ]["content"]
    assert TOKEN.sub("T", shown) == expected
    assert echoed(guarded, shown) == text


def test_values_that_overlap_are_replaced_as_one():
    guarded = knowing("Blue Falcon", "Falcon Nine Rocket")
    shown = guarded.shown("a Blue Falcon Nine Rocket b")
    assert TOKEN.sub("T", shown) == "a T b"
    assert echoed(guarded, shown) == "a Blue Falcon Nine Rocket b"


@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=8, max_size=20),
    st.sampled_from(["", "u:", "me: "]),
)
def test_a_value_of_eight_bytes_is_found_in_base64(value, prefix):
    guarded = knowing(value := f"x{value[:-2]}7")
    assert TOKEN.fullmatch(guarded.shown(base64.b64encode((prefix + value).encode()).decode()))


def test_a_long_value_of_one_repeated_word():
    value = "zorp and " * 200 + "zorp"
    assert (
        TOKEN.sub("T", knowing(value).shown(f"x {value} y {value[:-1]}")) == f"x T y {value[:-1]}"
    )


@pytest.mark.parametrize("value", ['"open sesame', "\\open sesame", -1.5e30])
def test_json_stays_json_whatever_a_value_starts_with(value):
    around = ["open sesame", "x\\open sesame", -1.5e30]
    assert len(json.loads(knowing(value).shown(json.dumps({"v": around})))["v"]) == 3


@pytest.mark.parametrize(
    "text", ["a%41bc-9Kq2", "x\\tom_smith_123", "tom_smith_123%41", "5%4155550132 ."]
)
def test_what_looks_like_an_escape_hides_no_value(text):
    shown = knowing("41bc-9Kq2", "tom_smith_123", "415-555-0132").shown(text)
    assert TOKEN.search(shown)


@pytest.mark.parametrize("written", ["91,250", "91 250", "91\u202f250"])
def test_a_short_number_is_found_in_thousands(written):
    guarded = Guarded(POLICY)
    text = f"Of 12 items, {written} in all. Not 91 251, nor 191 250."
    _, shown = guarded.protect(
        {"role": "tool", "content": '{"secret": 91250}'}, {"role": "user", "content": text}
    )
    assert TOKEN.sub(written, shown["content"]) == text
    assert len(TOKEN.findall(shown["content"])) == 1


@pytest.mark.parametrize("invisible", ["\\u00ad", "\\u200b", "%C2%AD", "&#8203;", "\u200b"])
def test_an_invisible_character_before_a_value_parts_it_from_the_word_before(invisible):
    guarded = Guarded(POLICY)
    guarded.shown('{"secret": "Zentrix Ltd"}')
    assert "Zentrix" not in guarded.shown(f'{{"x": "a{invisible}Zentrix Ltd"}}')
