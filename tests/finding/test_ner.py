import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from gateway.errors import SetupError
from gateway.finding.ner import Names
from tests.support.needs import require

MODEL = "en_core_web_sm"
LABELS = {"PERSON": "person", "GPE": "place"}
SENTENCE = "I met Sarah Johnson in Chicago last week. "

require(find_spec("spacy") and find_spec(MODEL), f"needs spaCy and {MODEL}")


@pytest.fixture(scope="module")
def names():
    return Names(MODEL, LABELS)


def found(names, text):
    return [(text[start:end], cls) for start, end, cls in names.find(text)]


def test_names_and_places_get_their_classes(names):
    assert found(names, "\ud800 " + SENTENCE) == [("Sarah Johnson", "person"), ("Chicago", "place")]


def test_syntax_and_possessives_stay(names):
    assert found(names, '{"note":"It is Sarah Johnson\'s."}') == [("Sarah Johnson", "person")]


@pytest.mark.parametrize("stand_in", ["[[p:person:k3x9w2mqa7bd]]", "[hidden]", "Joh****nson"])
def test_a_stand_in_is_never_part_of_a_name(names, stand_in):
    words = [name for name, _ in found(names, f"I met Sarah {stand_in} Johnson in Chicago.")]
    assert "Chicago" in words
    assert set(words) <= {"Sarah", "Johnson", "Chicago"}


def test_a_long_text_is_read_to_its_end(names):
    text = "[" * 1_100_000 + " " + SENTENCE * 300
    assert found(names, text).count(("Sarah Johnson", "person")) == 300


def test_threads_get_the_same_answer(names):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(names.find, [SENTENCE] * 12)) == [names.find(SENTENCE)] * 12


def test_a_missing_model_names_the_install_command():
    with pytest.raises(SetupError, match="python -m spacy download xx_absent"):
        Names("xx_absent", LABELS)


def test_missing_spacy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(SetupError, match=r"llm-egress-gateway\[ner\]"):
        Names(MODEL, LABELS)


def test_a_model_without_the_labels_is_rejected():
    with pytest.raises(SetupError, match="PERSON"):
        Names(MODEL, {"HUMAN": "person"})
