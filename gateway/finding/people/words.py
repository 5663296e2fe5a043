"""What a word can be in a name, and where a name that starts somewhere ends."""

import re
from functools import lru_cache
from typing import NamedTuple

from gateway.finding import lexicon
from gateway.finding.people import tables

# Latin, Greek and Cyrillic, as ranges: a list of the capitals alone would be slow to compile.
UPPER = "A-ZÀ-ÖØ-ÞĀ-ɏΆ-ΫЀ-Я"
LETTER = "[A-Za-zÀ-ÖØ-öø-ɏ\u0300-ԯḀ-ỿ]"
WORD = rf"(?:{LETTER}|(?<=\w)['’-](?!(?:ll|ve|re)\b)(?=[^\W\d]{{2}})){{1,60}}+"
"""With a hyphen or an apostrophe inside it, but without `'s`."""
PARTICLES = tables.folded("names.particle")
DOUBTFUL = tables.folded("names.doubtful")
NEVER = tables.folded("names.never")
THING_AFTER = tables.folded("names.thing_after")
THING_BEFORE = tables.folded("names.thing_before")
MOST_WORDS = 5

_ENDINGS = tuple(tables.phrases("names.ending"))
# What makes a word part of something else: an identifier, a call, an address, a path.
_NEXT_WORD = re.compile(rf"({WORD})(?![0-9_(@=\\]|\[[A-Za-z]|[./]{LETTER}{{2}}|{LETTER})")
_SHAPE = re.compile(r"(?:Ma?c|D[aeiu]|L[ae]|Van|.['’])?.[^A-Z]*")
_HAN = re.compile("[\u3005\u3400-\u9fff]{1,6}")
_JAPANESE = re.compile(
    "[\u3005\u3400-\u9fff]{2,6}(?: [\u3005\u3400-\u9fff]{1,3})?(?=です|と申|とい|と言|[。、]|$)"
    "|[\u30a1-\u30fc]{2,20}(?=です|と申)"
)
STOPS = "".join(tables.phrases("names.stop"))
_KANA = re.compile("[\u3041-\u30ff]")


class Standing(NamedTuple):
    folded: str
    given: bool
    surname: bool
    everyday: bool
    unknown: bool
    """Neither a listed name nor a word."""
    rare: bool = False
    """A word so seldom used that after a given name it is a surname."""

    @property
    def listed(self) -> bool:
        return self.given or self.surname

    @property
    def may_be_name(self) -> bool:
        return self.given or self.surname or self.unknown


@lru_cache(8192)
def standing(word: str) -> Standing:
    folded = lexicon.fold(word)
    if folded in NEVER:
        return Standing(folded, False, False, True, False)
    if "-" in word:
        parts = [standing(part) for part in word.split("-") if part.lower() not in PARTICLES]
        is_double = any(part.listed for part in parts) and word.istitle()
        if parts and all(part.may_be_name or (is_double and part.rare) for part in parts):
            given, surname = all(p.given for p in parts), any(p.surname for p in parts)
            return Standing(folded, given, surname, False, not (given or surname), True)
        return Standing(folded, False, False, True, False)
    if not (_SHAPE.fullmatch(word) or word.isupper()):  # an identifier, such as `NoNo`
        return Standing(folded, False, False, False, False)
    given, surname = lexicon.is_given_name(folded), lexicon.is_surname(folded)
    unknown = not (given or surname or lexicon.is_english(folded) or lexicon.is_basic(folded))
    if unknown and len(word) > 5 and word.lower().endswith(_ENDINGS):
        surname, unknown = True, False
    everyday = lexicon.is_everyday_word(folded)
    is_shaped = len(word) > (4 if word.isupper() else 2) and not everyday
    rare = is_shaped and lexicon.is_rare(folded)
    return Standing(folded, given, surname, everyday, unknown and is_shaped, rare)


class Name(NamedTuple):
    end: int
    words: list[Standing]
    """Without initials and particles."""
    has_initial: bool


def name_at(text: str, start: int, *, announced: bool = False) -> Name:
    """The longest run of words that could be a name. If `announced`, any word could."""
    end = position = start
    words: list[Standing] = []
    has_initial = initial = False
    style = None
    for _ in range(MOST_WORDS + 2):
        if not (match := _NEXT_WORD.match(text, position)):
            break
        word, position = match[1], match.end()
        if len(word) == 1 and (words or text.startswith(".", position)):
            if not (word.isupper() or style == "lower"):
                break
            initial = True
            position += text.startswith(".", position)
        elif not (word in PARTICLES and text.startswith(" ", position)):
            own_style = "upper" if word.isupper() else "title" if word[0].isupper() else "lower"
            is_label = bool(words) and text.startswith(":", position) and not standing(word).listed
            is_rare_surname = len(words) == 1 and words[0].given and own_style == style == "title"
            fits = _fits(word, own_style, style, announced)
            if is_label or not (fits or (is_rare_surname and standing(word).rare)):
                break
            words.append(standing(word))
            end, style, has_initial = position, style or own_style, initial
        if text.startswith(" ", position):
            position += 1
        elif text[position - 1] != ".":
            break
    return Name(end, words, has_initial)


def _fits(word: str, own_style: str, style: str | None, announced: bool) -> bool:
    if own_style == "lower" and not (announced and style in (None, "lower")):
        return False
    known = standing(word)
    if own_style == "lower":
        if known.everyday:
            return known.surname if style else known.given and known.folded not in DOUBTFUL
        return known.listed or (known.unknown and not lexicon.is_word(word))
    if style and own_style != style:  # `Marie CURIE`, but not `Ann Lee ZIP`
        return known.surname
    return known.may_be_name or (announced and known.folded not in NEVER)


def unspaced_name_end(text: str, start: int, *, announced: bool) -> int:
    """The same in Chinese or Japanese, where only the next character shows the end."""
    if _KANA.search(text, max(0, start - 2), start + 12):
        japanese = _JAPANESE.match(text, start)
        is_borne_out = announced or lexicon.is_surname(text[start : start + 2])
        return japanese.end() if japanese and is_borne_out else start
    if not (run := _HAN.match(text, start)):
        return start
    name = run[0]
    surname = 2 if lexicon.is_surname(name[:2]) else int(lexicon.is_surname(name[0]))
    length = next((at for at in range(1, len(name)) if name[at] in STOPS), len(name))
    if announced:
        fits = surname or (1 < length <= 4 and name[0] not in STOPS and not is_han_word(name))
        return start + min(length, (surname or 2) + 2) if fits else start
    is_whole = surname and surname < length <= surname + 2 and not is_han_word(name[:length])
    is_likely = length > 2 or lexicon.is_given_name(name[1:length])
    return start + length if is_whole and is_likely else start


def is_han_word(characters: str) -> bool:
    return lexicon.is_basic(characters[:2]) or lexicon.is_basic(characters[1:3])
