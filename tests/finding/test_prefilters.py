"""Gates, groups and leaving out other scripts change how fast a text is surveyed, and no more."""

from base64 import b64encode
from random import Random

import pytest

from gateway.finding import detectors, headed
from gateway.finding.detectors import NAMES, Detectors, Gated
from gateway.finding.detectors.prefilters import Prefilters
from gateway.finding.people import names, numbers, streets
from gateway.text.automata import Search, any_of
from tests.finding.test_detectors import TEXTS
from tests.finding.test_secrets_in_context import PLAIN

PEOPLE = [
    "My name is Ann Lee, born 3 May 1970, of 12 Elm Street, Apt 4",
    "Je m'appelle Élodie, née le 3 mai 1970",
    "Меня зовут Иван, паспорт 4510 123456",
    "我叫王芳，护照号 E12345678",
]
INSERTS = ["", "", " ", "\n", '"', "é", "’", "字", "я", "😀", "-", "_", "1", "a", "X"]


def mutated(count):
    random, texts = Random(1), [*PLAIN, *TEXTS, *PEOPLE * 20]
    for _ in range(count):
        text = random.choice(texts)
        at = random.randint(0, len(text))
        yield text[:at] + random.choice(INSERTS) + text[at + random.randint(0, 1) :]


@pytest.mark.parametrize(
    "patterns",
    [
        [rule.prefilter.pattern for rule in (*detectors._RULES, *detectors._DISTANT_RULES)],
        [rule.pattern.encode() for rule in (*names.RULES, *streets.RULES, *numbers.RULES)],
    ],
    ids=["detectors", "people"],
)
def test_many_patterns_at_once_match_as_each_does_alone(patterns):
    together, alone = any_of(patterns), [Search(pattern) for pattern in patterns]
    for text in mutated(1000):
        data = text.encode("utf-8", "surrogatepass")
        expected = [index for index, search in enumerate(alone) if search.first(data)[0] >= 0]
        assert sorted(together(data)) == expected, text


def test_patterns_are_found_amid_base64_as_elsewhere():
    search = any_of([b"word %d;" % number for number in range(30)])
    noise = b64encode(Random(1).randbytes(9000))
    words = b"word 0; word 8; word 29;"
    assert sorted(search(noise + words + noise)) == sorted(search(words)) == [0, 8, 29]


def test_a_gated_pattern_is_tried_only_where_its_gate_matches():
    fired_by = Prefilters([Gated(b"b", b"a"), b"c", Gated(b"d", b"")]).fired_by
    assert fired_by(b"dcba") == [0, 1, 2]
    assert fired_by(b"dcb") == [1, 2]


def test_no_gate_hides_a_value(monkeypatch):
    gated = Detectors(NAMES, headed.PREFILTERS)
    monkeypatch.setattr(
        detectors, "Prefilters", lambda given: Prefilters([pattern for pattern, _ in given])
    )
    ungated = Detectors(NAMES, headed.PREFILTERS)
    far = headed.Headed(gated)

    def found_by(surveyor, text):
        spans, prefilter_bits = surveyor.survey(text)
        return spans + far.find(text, prefilter_bits=prefilter_bits)

    for text in mutated(2500):
        assert found_by(gated, text) == found_by(ungated, text), text


def test_a_flag_is_a_cue_whatever_else_the_text_holds():
    surveyor, text = Detectors(NAMES, headed.PREFILTERS), "tool --oauth Xk9fP2qLm7Zr4Tb1"
    found = headed.Headed(surveyor).find(text, prefilter_bits=surveyor.survey(text)[1])
    assert found == [(13, len(text), "credential")]


@pytest.mark.parametrize("filler", ["字 ", "a "])
def test_a_word_of_another_script_is_found_at_the_end_of_a_long_text(filler):
    search = any_of(["密码".encode(), b"word", b"absent"])
    assert sorted(search(f"{filler * 5000}word 密码".encode())) == [0, 1]
