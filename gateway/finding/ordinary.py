"""Tells a value that anybody might write (`Order Status`) from one that points at somebody."""

import re
from itertools import pairwise

from gateway.finding import lexicon
from gateway.finding.dates import DATE

_SMALL_OR_ROUND = re.compile(r"[-+]?(?:\d{1,4}(?:[.,]\d\d?)?|\d{1,2}0{3,5}|\d{1,3},000)%?")
# A digit is ordinary only where it numbers a word: `line1`, `utf8`, `Step 2`.
_NUMBERED = re.compile(r"([A-Za-z_]+) ?\d{1,2}")
_MARKS_A_VALUE = re.compile(r"[\d@\\=+$^~|]|://|[^\W\d_]\.[^\W\d_]{2}")
_HOUSE_NUMBER = re.compile(r"[0-9]{3,} [A-Za-z]")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]{1,2}\b)?")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")


def is_ordinary(text: str) -> bool:
    """Whether a value is made of ordinary words, is an identifier made of them, or is a date."""
    if "@" in text or _HOUSE_NUMBER.match(text):  # the commonest values
        return False
    text = text.strip().replace("’", "'")
    if _SMALL_OR_ROUND.fullmatch(text) or DATE.fullmatch(text):
        return True
    if numbered := _NUMBERED.fullmatch(text):
        text = numbered[1]
    if _MARKS_A_VALUE.search(text):
        return False
    if _UNSPACED.search(text):
        if _is_unspaced_name("".join(_UNSPACED.findall(text))):
            return False
        text = _UNSPACED.sub(" ", text)
    words = _WORD.findall(_HUMP.sub(" ", text))
    if any(map(_is_full_name, pairwise(words))):
        return False
    return all(map(_is_word, words)) or all(map(_is_word, _WORD.findall(text)))  # as in `oRDer`


def _is_full_name(pair: tuple[str, str]) -> bool:
    # In lower case, two everyday words are far more often words: `will call`, `max_price`.
    if not all(word[0].isupper() for word in pair) and all(map(lexicon.is_everyday_word, pair)):
        return False
    return lexicon.is_given_name(pair[0]) and lexicon.is_surname(pair[1])


def _is_word(word: str) -> bool:
    return len(word) == 1 or lexicon.is_english(word) or _is_compound(word) or lexicon.is_word(word)


def _is_compound(word: str) -> bool:
    """`timestamp` and `filepath`, which no dictionary has, but not `Goldsmith`."""
    cuts = range(4, len(word) - 3) if len(word) < 20 and not lexicon.is_name(word) else ()
    return any(all(map(lexicon.is_everyday_word, (word[:cut], word[cut:]))) for cut in cuts)


def _is_unspaced_name(text: str) -> bool:
    """A Chinese or Japanese name: a listed surname and what could be a given name."""
    if len(text) > 6 or lexicon.is_word(text[:2]):
        return False
    if len(text) == 3 and lexicon.is_surname(text[0]) and not lexicon.is_word(text[1:]):
        return True
    return any(
        lexicon.is_surname(text[:cut]) and (cut > 1 or lexicon.is_given_name(text[cut:]))
        for cut in range(1, min(len(text), 4))
    )
