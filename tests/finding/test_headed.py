"""Values whose cue is a heading or a parsed key. «» marks exactly what must be found."""

import re

import pytest
import re2

from gateway.finding.detectors import Detectors
from gateway.finding.detectors.rule import re2_options
from gateway.finding.headed import SIGN, Headed
from gateway.policy.model import BUILT_IN
from gateway.text.spans import splice

HEADED = Headed(Detectors(BUILT_IN))


@pytest.mark.parametrize(
    "case",
    [
        "id,Phone,ssn\n1234567,«020 7946 0958»,«536221234»\n2,n/a,\n3,«4155550132»,x",
        "| user | password |\n|---|---|\n| ann | «swordfish» |\n| bob | NULL |",
        "NAME   MOBILE\nAnn    «0412 345 678»",
        "姓名,电话\n张三,«62345678»",
        '{"phones": ["«020 7946 0958»", "«07700 900123»"]}',
        "phones:\n- «020 7946 0958»\n- «07700 900123»\n",
        "id,token\n1,hello\n2,«fake1234fake»",
        "| Column | Type |\n|---|---|\n| password | varchar(255) |\n| phone | text |",
    ],
)
def test_columns_and_lists(case):
    text = re.sub("[«»]", "", case)
    assert re2.search(SIGN, text.encode(), re2_options())
    assert splice(text, [(a, b, f"«{text[a:b]}»") for a, b, _ in HEADED.in_columns(text)]) == case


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
