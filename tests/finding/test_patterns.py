import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.errors import Refusal
from gateway.text.patterns import UserPattern

# An empty look-ahead changes nothing, but RE2 lacks it.
ENGINES = pytest.mark.parametrize("suffix", ["", "(?=)"], ids=["re2", "regex"])


def found(pattern, text):
    return [text[start:end] for start, end, _ in UserPattern("id", pattern).find(text)]


@ENGINES
@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\bEMP-\d{6}\b", "工号EMP-123456请查，xEMP-654321", ["EMP-123456"]),
        (r"E\d+", "E12٣", ["E12"]),
        (r"id_[\w-.]+", "id_a-b中文", ["id_a-b"]),
        (r"a\Wb", "a中b", ["a中b"]),
        (r"a[\W]b", "a中b", ["a中b"]),
        (r"项目\p{Han}{2}", "\ud800见项目蓝鹰。", ["项目蓝鹰"]),
        (r"(?i)émile", "ÉMILE", ["ÉMILE"]),
        (r"Ax{,2}", "Axx", ["Axx"]),
        (r"\bx*\b", "a xx", ["xx"]),
    ],
    ids=ascii,
)
def test_both_engines_find_the_same(pattern, text, expected, suffix):
    assert found(pattern + suffix, text) == expected


@pytest.mark.parametrize(("pattern", "reason"), [("([", "not a valid"), (r"\d*", "empty string")])
def test_a_bad_pattern_is_rejected(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        UserPattern("id", pattern)


def test_nested_repeats_are_harmless():
    assert found(r"(a|aa)+b", "a" * 100_000) == []


@pytest.mark.parametrize(
    ("pattern", "length"), [(r"(a|aa)+(?=b)\1", 100), (r"a.*z|a", 100_000)], ids=["regex", "re2"]
)
def test_a_slow_pattern_is_refused_by_name(pattern, length):
    with pytest.raises(Refusal, match="'badge'") as refusal:
        UserPattern("badge", pattern).find("a" * length)
    assert refusal.value.code == "unscannable_content"


def test_a_slow_pattern_holds_the_whole_stream():
    assert UserPattern("id", r"(a|aa)+(?=b)\1").open_from("x " + "a" * 100 + " y") == 0


@pytest.mark.parametrize(
    ("pattern", "text", "held"),
    [
        (r"EMP-\d{6}", "see EMP-12", "EMP-12"),
        (r"EMP-\d{6}", "see EMP-123456 now", ""),
        (r"ab|ab cd", "x ab c", "ab c"),
        (r"(?x) a b  # a comment", "x a", "a"),
    ],
)
def test_only_a_possible_match_is_held(pattern, text, held):
    assert text[UserPattern("id", pattern).open_from(text) :] == held


@settings(derandomize=True, max_examples=600, deadline=None)
@given(
    st.sampled_from(
        [r"ab|ab ab", r"\ba+\b", r"a(?= b)", r"a(?! b)", r"a.*?1", r"(?<=b)a+", r"(a|b)\1", r"1$"]
    ),
    st.text("ab1 \n", max_size=8),
    st.text("ab1 \n", max_size=4),
)
def test_more_text_never_changes_what_was_settled(source, text, more):
    pattern = UserPattern("id", source)
    cut = pattern.open_from(text)
    before, after = ([s for s in pattern.find(t) if s.start < cut] for t in (text, text + more))
    assert before == after
