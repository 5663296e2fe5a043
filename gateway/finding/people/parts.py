"""The words of a name: each gets a token of its own, and each can give the name away."""

import re
from functools import lru_cache

from gateway.finding import lexicon
from gateway.finding.people import tables
from gateway.finding.people.names import is_full
from gateway.finding.people.words import (
    DOUBTFUL,
    NEVER,
    PARTICLES,
    THING_BEFORE,
    WORD,
    name_at,
    standing,
)

_JOINED = "|".join(sorted(PARTICLES))
_PIECE = re.compile(rf"(?:(?:{_JOINED}) )*+[^\s,]*[^\s,.]")
_MAY_BE_NAME = re.compile(rf"{WORD}(?:\.?,? {WORD}){{1,5}}\.?")
_TITLES = tables.folded("cues.title") | {"jr", "sr"}
_LOGIN = re.compile(r"[A-Za-z]+[_.][A-Za-z]+[_.]?\d\d")
_PRONOUN = re.compile(r" (?:I|you|it|we|they|me|my|the|this|that)\b(?!['’])")
_SENTENCE_START = re.compile(r"(?:\A|\n|(?:[a-z]{3}\.|[!?]) )\Z")
_REST_OF_EMAIL = re.compile(r"[\w.+-]{0,60}+@\w")


def pieces(name: str) -> list[tuple[int, int]]:
    """Where the words of a name are. `van Dijk` is one, as a form would ask for it."""
    return [piece.span() for piece in _PIECE.finditer(name)]


def parts_of(text: str, *, is_name: bool) -> list[str]:
    """The words to look for once a value is known, if it is a name or reads as one."""
    if tables.is_unspaced(text):
        return _unspaced_parts(text) if is_name or len(text) == 3 else []
    if not _MAY_BE_NAME.fullmatch(text):
        return [text] if is_name and 1 < len(text) < 4 and text.isalpha() else []
    words = [text[start:end] for start, end in pieces(text)]
    words = [word for word in words if len(word) > 1 and lexicon.fold(word) not in _TITLES]
    if not is_name:
        name = name_at(spelled := " ".join(words), 0)
        is_unlisted = len(name.words) > 1 and not any(word.everyday for word in name.words)
        is_whole = name.end == len(spelled) and (is_full(name) or is_unlisted)
        if not is_whole or words[0].lower() in THING_BEFORE:
            return []
    bare = [word.rpartition(" ")[2] for word in words if " " in word]
    return [word for word in (*words, *bare) if word.lower() not in NEVER]


def _unspaced_parts(text: str) -> list[str]:
    if len(words := text.split()) > 1:
        return [word for word in words if len(word) > 1]
    if len(text) > 2 and lexicon.is_surname(text[:2]):
        return [word for word in (text[:2], text[2:]) if len(word) > 1]
    is_given = len(text) == 3 and lexicon.is_surname(text[0]) and not lexicon.is_basic(text[1:])
    return [text[1:]] if is_given else []


def is_in_email(text: str, end: int) -> bool:
    return _REST_OF_EMAIL.match(text, end) is not None


def is_meant(word: str, text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]`, which spells a known word, is that name and not just a word."""
    written = text[start:end]
    if written == word:
        return not (word.lower() in DOUBTFUL and _is_verb(text, start, end))
    logins = _LOGIN.finditer(text, max(0, start - 30), end + 34)
    if any(login.start() <= start < login.end() for login in logins):
        return _is_a_name(word)
    if len(word) < 4:
        return False
    return not written.islower() or _is_only_a_name(word)


def _is_verb(text: str, start: int, end: int) -> bool:
    """`Will you help?` and `Mark it as paid`, at the start of a sentence."""
    return bool(
        _PRONOUN.match(text, end) and _SENTENCE_START.search(text, max(0, start - 5), start)
    )


@lru_cache(4096)
def _is_a_name(word: str) -> bool:
    return standing(word).may_be_name


def _is_only_a_name(word: str) -> bool:
    return _is_a_name(word) and not standing(word).everyday and word.lower() not in DOUBTFUL
