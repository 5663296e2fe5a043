"""Which words are ordinary and which are names, by the lists of Faker and pyspellchecker.

Each list is read when it is first needed, and kept as hashes: 8 bytes a word, not 100.
"""

import gzip
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from gateway.work.once import loaded_once

_NAME_LOCALES = """
    en en_US en_GB en_IE en_IN en_NG en_PK en_NZ de_DE de_AT de_CH fr_FR fr_BE fr_DZ es_ES es_MX
    es_CO pt_BR pt_PT it_IT nl_NL ru_RU uk_UA pl_PL cs_CZ hu_HU hr_HR sl_SI ro_RO sv_SE da_DK no_NO
    fi_FI tr_TR id_ID vi_VN zh_CN zh_TW ja_JP
""".split()
_ENGLISH = ("en_US", "en_GB")
_GIVEN = "first_names first_names_female first_names_male first_romanized_names".split()
_FAMILY = "last_names last_names_female last_names_male male_last_names unisex_last_names".split()
# The dictionaries count words in film subtitles, where nobody says these.
_TECHNICAL = frozenset(
    """
    admin api app args async auth bool boolean cli config cpu csv ctx db dev dict dir enum env faq
    html http https id ids impl info init int ip json kwargs login max metadata min msg num param
    params pdf qty repo req sdk sku sql src ssl str tcp tmp uid uri url usd utc utf uuid xml yaml
    """.split()
)
# The German dictionary has no counts for most nouns.
_GERMAN_NOUN = re.compile(r"....(?:ung|heit|keit|schaft|nummer)(?:en)?$")


class _Words:
    def __init__(self, words: Iterable[str]) -> None:
        self._hashes = array("q", sorted(map(hash, words)))

    def __contains__(self, word: str) -> bool:
        wanted = hash(word)
        place = bisect_left(self._hashes, wanted)
        return place < len(self._hashes) and self._hashes[place] == wanted


def fold(word: str) -> str:
    """The spelling under which a word is listed: lower case, without accents."""
    if word.isascii():
        return word.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.casefold()))


def is_given_name(word: str) -> bool:
    return fold(word) in _given_names()


def is_surname(word: str) -> bool:
    return fold(word) in _surnames()


def is_name(word: str) -> bool:
    return is_given_name(word) or is_surname(word)


def is_common_name(word: str) -> bool:
    """Whether this is one of the commonest given names or surnames where English is spoken."""
    return fold(word) in _common_names()


def is_everyday_word(word: str) -> bool:
    """Whether English uses the word so often that it is a word first, even if it is a name too."""
    folded = fold(word)
    return folded in _TECHNICAL or folded in _everyday()


def is_english(word: str) -> bool:
    """Whether this is an English word. The dictionary has names too, which do not count."""
    return is_everyday_word(word) or (fold(word) in _dictionary("en", 2) and not is_name(word))


def is_rare(word: str) -> bool:
    return fold(word) not in _dictionary("en", 4)


def is_basic(word: str) -> bool:
    """Whether this is among the few hundred commonest words of another language."""
    return fold(word) in _basic_vocabulary()


def is_word(word: str) -> bool:
    """Whether this is a word, and not just a name, in any language that has a list."""
    if is_english(word) or is_basic(word):
        return True
    folded = fold(word)
    if is_name(word):
        return False
    if not folded.isascii():  # Russian is listed without most of its endings.
        return folded in _dictionary("ru", 2) or folded[:-1] in _dictionary("ru", 2)
    return bool(_GERMAN_NOUN.search(folded)) or any(
        folded in _dictionary(language, 3) for language in ("es", "fr", "it", "de", "pt", "nl")
    )


def _listed(provider: str, locales: Iterable[str], lists: Iterable[str]) -> Iterator[str]:
    for locale in locales:
        source = import_module(f"faker.providers.{provider}.{locale}").Provider
        for name in lists:
            entries = getattr(source, name, ())
            if not isinstance(entries, property):
                yield from (fold(entry) for entry in entries)


def _counted(language: str, digits: int) -> Iterator[str]:
    """The words of a dictionary whose count has at least so many digits.

    The package's own loader would hold a whole dictionary as objects, up to 50 MB of them.
    """
    package = find_spec("spellchecker")
    assert package and package.origin
    path = Path(package.origin).with_name("resources") / f"{language}.json.gz"
    frequent = re.compile(rb'": ?' + b"[0-9]" * digits)
    with gzip.open(path) as file:
        while piece := file.read(1 << 16) + file.readline():
            if words := [before.rpartition(b'"')[2] for before in frequent.split(piece)[:-1]]:
                yield from fold(b"\n".join(words).decode()).split("\n")


@loaded_once
def _given_names() -> _Words:
    return _names(_GIVEN)


@loaded_once
def _surnames() -> _Words:
    return _names([*_FAMILY, "last_romanized_names"])


def _names(lists: list[str]) -> _Words:
    """Every short word is a name somewhere, so an everyday one has to be a common name."""
    anywhere = set(_listed("person", _NAME_LOCALES, lists))
    common = _listed("person", _ENGLISH, lists)
    return _Words({*common, *(name for name in anywhere if name not in _everyday())})


@loaded_once
def _common_names() -> _Words:
    return _Words(_listed("person", _ENGLISH, ["first_names", "last_names"]))


@loaded_once
def _everyday() -> _Words:
    return _Words([*_counted("en", 5), *_listed("lorem", ["en_US"], ["word_list"])])


@loaded_once
def _basic_vocabulary() -> _Words:
    locales = "de_DE es_ES fr_FR it_IT ru_RU ja_JP zh_CN zh_TW".split()
    return _Words(word for word in _listed("lorem", locales, ["word_list"]) if not is_name(word))


@loaded_once
def _dictionary(language: str, digits: int) -> _Words:
    return _Words(_counted(language, digits))
