"""Values whose cue is a heading or a parsed key. «» marks exactly what must be found."""

import re

import pytest

from gateway.finding.detectors import Detectors
from gateway.finding.headed import PREFILTERS, Headed
from gateway.policy.model import BUILT_IN
from gateway.text.offsets import Span
from gateway.text.spans import splice

DETECTORS = Detectors(BUILT_IN, PREFILTERS)
HEADED = Headed(DETECTORS)


@pytest.mark.parametrize(
    "case",
    [
        "id,Phone,ssn\n1234567,«020 7946 0958»,«536221234»\n2,n/a,\n3,«4155550132»,x",
        "| user | password |\n|---|---|\n| ann | «swordfish» |\n| bob | NULL |",
        "NAME   MOBILE\nAnn    «0412 345 678»",
        "姓名,电话\n张三,«62345678»",
        "姓名，电话，城市\n张三，«62345678»，北京",
        '{"phones": ["«020 7946 0958»", "«07700 900123»"]}',
        "phones:\n- «020 7946 0958»\n- «07700 900123»\n",
        "id,token\n1,hello\n2,«fake1234fake»",
        "| Column | Type |\n|---|---|\n| password | varchar(255) |\n| phone | text |",
    ],
)
def test_columns_and_lists(case):
    text = re.sub("[«»]", "", case)
    found = HEADED.find(text, prefilter_bits=DETECTORS.survey(text)[1])
    assert splice(text, [(a, b, f"«{text[a:b]}»") for a, b, _ in found]) == case


@pytest.mark.parametrize(
    ("key", "text", "classes"),
    [
        ("db_password", "fake pw 1", ["credential"]),
        ("homePhone", "020 7946 0958", ["phone"]),
        ("ssn", "536221234", ["ssn"]),
        ("order_id", "536221234", []),
        ("password", "Enter your password", []),
        ("next_page_token", "fake1234fake", []),
    ],
)
def test_a_parsed_key_is_a_cue(key, text, classes):
    assert HEADED.under_key(key, text) == [(0, len(text), cls) for cls in classes]


@pytest.mark.parametrize(
    ("key", "ruled_out"),
    [("X-Stainless-Runtime-Version", True), ("appVersion", True), ("X-Forwarded-For", False)],
)
def test_a_key_can_show_that_an_address_is_a_version(key, ruled_out):
    assert HEADED.rules_out(key, "8.0.11.2", Span(0, 8, "ip_address")) is ruled_out
    assert not HEADED.rules_out(key, "2 on 8.0.11.2", Span(5, 13, "ip_address"))


def test_a_heading_in_a_sentence_is_no_sign():
    assert not DETECTORS.survey("At the hotel, I lost my phone, and the fax; sorry")[1]
