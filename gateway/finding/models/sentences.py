"""The cheap filter: which sentences could hold a name that a model can read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

import regex

from gateway.finding import lexicon

_CASED = ("Latin", "Cyrillic", "Greek")
_LANGUAGES = {
    "Cyrillic": "ru uk bg mk sr",
    "Greek": "el",
    "Han": "zh ja",
    "Hiragana": "ja",
    "Katakana": "ja",
    "Hangul": "ko",
    "Arabic": "ar fa ur",
    "Hebrew": "he",
    "Thai": "th",
    "Devanagari": "hi mr ne",
}
SCRIPTS = ("Latin", *_LANGUAGES)

_ANY_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in SCRIPTS))
_FEWEST_WORD_PIECES = 500
"""An English vocabulary has the letters of other scripts too, but not this many pieces."""

_LONGEST = 600
# Not after an initial or a title. In data, each string is a sentence.
_END = regex.compile(r"""(?<=[^\W\d]{4}|\d|\)|\s\p{Ll}{2,3})[.!?]\s|\n\s*\n|[。！？]|"\s*[,:\]}]""")
_CAPITALIZED = regex.compile(r"(?<![\w@/\\])\p{Lu}[\p{L}\p{M}]++(?![\w@(])")
_LOWER_CASE = regex.compile(r"(?<![\w@/\\.-])\p{Ll}++(?![\w@(/=]|[.-]\w)")
_IN_CAMEL_CASE = regex.compile(r"\p{Ll}{3}\p{Lu}")
_WORD_BEFORE = regex.compile(r"(?r)[\p{L},] +")


def scripts_of_language(code: str) -> set[str]:
    if code == "xx":  # spaCy's multilingual model
        return set(_CASED)
    return {name for name, codes in _LANGUAGES.items() if code in codes.split()} or {"Latin"}


def scripts_of_vocabulary(pieces: Iterable[str]) -> set[str]:
    counts = Counter(found.lastgroup for piece in pieces if (found := _ANY_SCRIPT.search(piece)))
    known = {name for name in SCRIPTS if counts[name] >= _FEWEST_WORD_PIECES}
    return known or set(SCRIPTS)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Their spans. A long one is cut where a name is least likely."""
    start = 0
    while start < len(text):
        end = min(start + _LONGEST, len(text))
        if found := _END.search(text, start, end):
            end = found.end()
        elif end < len(text):
            breaks = (
                text.rfind(mark, end - _LONGEST // 2, end) for mark in ("\n", ", ", "，", " ")
            )
            end = next((at + 1 for at in breaks if at >= 0), end)
        yield start, end
        start = end


def recased(sentence: str) -> str:
    """Models go by capitals, so a sentence typed without any gets those that its names may need."""
    if not sentence.islower() or not any(map(_is_only_a_name, _LOWER_CASE.findall(sentence))):
        return sentence
    capitalized = _LOWER_CASE.sub(lambda word: _recased(word[0]), sentence)
    return capitalized if len(capitalized) == len(sentence) else sentence


def _is_only_a_name(word: str) -> bool:
    return len(word) > 2 and lexicon.is_name(word) and not lexicon.is_everyday_word(word)


def _recased(word: str) -> str:
    is_initial = len(word) == 1 and word != "a"
    return word.capitalize() if is_initial or not lexicon.is_english(word) else word


def scripts_in(sentence: str) -> set[str]:
    return {name for name in SCRIPTS if _run(name).search(sentence)}


def scripts_with_names(sentence: str) -> set[str]:
    """The scripts in which the sentence may name someone or somewhere."""
    scripts = {
        script.lastgroup or ""
        for word in _CAPITALIZED.finditer(sentence)
        if _may_be_name(word[0], sentence, word.start()) and (script := _ANY_SCRIPT.match(word[0]))
    }
    if not sentence.isascii():
        scripts |= scripts_in(sentence).difference(_CASED)
    return scripts


def _may_be_name(word: str, sentence: str, start: int) -> bool:
    if lexicon.is_name(word):  # `Will` and `Mark` open many a sentence
        is_inside = _WORD_BEFORE.match(sentence, 0, start) is not None
        is_followed = _CAPITALIZED.match(sentence, start + len(word) + 1) is not None
        return is_inside or is_followed or not lexicon.is_everyday_word(word)
    is_acronym = word.isupper() and len(word) < 6
    return not (is_acronym or lexicon.is_everyday_word(word) or _IN_CAMEL_CASE.search(word))


@cache
def _run(script: str) -> regex.Pattern[str]:
    return regex.compile(rf"\p{{{script}}}{{2}}")
