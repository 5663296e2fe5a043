"""People's names in running text: after or before a cue, and by their form."""

import re
from collections.abc import Iterator
from functools import partial

from gateway.finding import lexicon
from gateway.finding.people import tables
from gateway.finding.people.credits import is_credited
from gateway.finding.people.rule import CAPITAL, IDEOGRAPH, LETTER, SMALL, Rule
from gateway.finding.people.tables import either, is_unspaced, opening
from gateway.finding.people.words import (
    DOUBTFUL,
    STOPS,
    THING_AFTER,
    THING_BEFORE,
    UPPER,
    WORD,
    Name,
    Standing,
    is_han_word,
    name_at,
    standing,
    unspaced_name_end,
)
from gateway.text.offsets import Span

PERSON = "person"
SPELLED_OUT = re.compile(r"(?:[A-Za-z]-){2,30}[A-Za-z](?![\w-])")

_WELL_KNOWN = tables.well_known()
_TITLE = re.compile(rf"{either('cues.title')}\.? ")
_HISTORY = re.compile(rf"{either('cues.history')} \Z")
_RELATION = re.compile(either("cues.relation"))
_LISTED = re.compile(rf"(?<!\w)(?=[{UPPER}]){WORD}")
_WORD_BEFORE = re.compile(rf"(?<![^\W\d])({WORD})(?:(?<=\b\w\w)\.)? \Z")
_WORD_AFTER = re.compile(rf",? ([{UPPER}]\w+)")
_CAPITALIZED = re.compile(rf"(?<![\w.'’/@-])[{UPPER}]")
_CLAUSE_END = re.compile(r"[ \t]*+(?:[,.!?;:\r\n，。！]|\Z)")
_MAILBOX = re.compile(rf"""(?<![\w'’])(?:({WORD}), (?=[^"]+"))?((?:{WORD}\.? ?){{1,4}})"? ?\Z""")
_ENCODED_NAME = re.compile(r"(=\?[\w-]{1,20}\?[BbQq]\?[^\s?]{1,200}\?=)\"? ?\Z")
_KANJI_BEFORE = re.compile("(?<![\u3400-\u9fff])[\u3005\u3400-\u9fff]{2,5}\\Z")
_BEFORE_HONORIFIC = re.compile("(?:[\u3005\u3400-\u9fff]{1,6} ?){1,2}\\Z|[\u30a1-\u30fc]{2,20}\\Z")
_HONORIFIC = re.compile(rf"{either('cues.honorific')}\Z")
_LOGIN = re.compile(r"([A-Za-z][a-z]+)[_.]([A-Za-z][a-z]+)[_.]?\d{2,6}(?![\w@-]|\.\w)")


def announced(text: str, start: int) -> Iterator[Span]:
    """The name at a place where the text has said that one stands."""
    if is_unspaced(text, start):
        end = unspaced_name_end(text, start, announced=True)
    elif spelled := SPELLED_OUT.match(text, start):
        end = spelled.end()
    else:
        while title := _TITLE.match(text, start):
            start = title.end()
        end, words, _ = name_at(text, start, announced=True)
        if not any(word.may_be_name or not word.everyday for word in words) and len(words) != 2:
            return
    if end > start:
        yield Span(start, end, PERSON)


def mentioned(
    text: str, start: int, *, addressed: bool = False, related: bool = False
) -> Iterator[Span]:
    """The name at a place where one may stand, if the lists bear it out.

    Somebody who is `addressed`, or `related` to the writer, need not be in a list.
    """
    if is_unspaced(text, start):
        if (end := unspaced_name_end(text, start, announced=False)) > start:
            yield Span(start, end, PERSON)
        return
    name = name_at(text, start)
    if not name.words or _is_something_else(text, start, name):
        return
    first, *rest = name.words
    stands_alone = _CLAUSE_END.match(text, name.end) is not None
    if rest:
        is_name = is_full(name) or (addressed and not any(word.everyday for word in name.words))
    elif first.everyday or first.folded in DOUBTFUL:
        is_name = first.given and stands_alone and (addressed or first.folded not in DOUBTFUL)
    else:
        is_name = first.given or (addressed and (stands_alone or first.surname or related))
    if not rest and first.surname and not first.everyday and text.startswith(", ", name.end):
        given = name_at(text, name.end + 2)  # `Lopez, Carmen`
        if given.words and given.words[0].given and not given.words[0].everyday:
            is_name = True
            yield Span(name.end + 2, given.end, PERSON)
    if is_name:
        yield Span(start, name.end, PERSON)


def is_full(name: Name) -> bool:
    """Whether the words are a given name and a surname, with nothing else to say so."""
    if len(name.words) < 2:
        return False
    first, *rest = name.words
    if name.has_initial and (first.given or not first.everyday):
        return rest[-1].surname or not rest[-1].everyday
    if first.folded in DOUBTFUL:
        return first.given and any(map(_is_plainly_listed, rest))
    if first.everyday:
        return first.given and any(word.surname or _is_plainly_listed(word) for word in rest)
    if not any(word.rare or lexicon.is_common_name(word.folded) for word in name.words):
        return False  # `Yoga Mat`: each is a name somewhere, but a word here
    if first.given:
        return any(word.surname or not word.everyday for word in rest)
    is_listed = any(_is_plainly_listed(word) and (word.surname or first.surname) for word in rest)
    return is_listed and not (first.unknown and lexicon.is_word(first.folded))


def _is_plainly_listed(word: Standing) -> bool:
    return word.listed and not word.everyday


def _is_something_else(text: str, start: int, name: Name) -> bool:
    """A figure from history, or a place, firm or thing that is named like a person."""
    words = lexicon.fold(text[start : name.end]).split()
    if " ".join(words) in _WELL_KNOWN or f"{words[0]} {words[-1]}" in _WELL_KNOWN:
        return True
    if words[0] in THING_BEFORE or (len(words) > 2 and words[-1] in THING_AFTER):
        return True
    after = _WORD_AFTER.match(text, name.end)
    if after and after[1].lower() in THING_AFTER:
        return True
    if after and " ".join([*words, after[1].lower()]) in _WELL_KNOWN:
        return True
    if _HISTORY.search(text, max(0, start - 14), start):
        return True
    before = _WORD_BEFORE.search(text, max(0, start - 12), start)
    if not before:
        return False
    word = lexicon.fold(before[1])
    is_title = word in THING_BEFORE and not before[1].islower()
    return is_title or " ".join([word, *words]) in _WELL_KNOWN


def _after_cue(text: str, start: int, end: int) -> Iterator[Span]:
    return announced(text, end - 1)


def _after_title(text: str, start: int, end: int) -> Iterator[Span]:
    words = name_at(text, end - 1, announced=True).words
    if words and (words[0].may_be_name or not words[0].everyday):
        yield from announced(text, end - 1)


def _after_hint(text: str, start: int, end: int, *, addressed: bool) -> Iterator[Span]:
    is_related = addressed and _RELATION.match(text, start) is not None
    return mentioned(text, end - 1, addressed=addressed, related=is_related)


def _in_small_letters(text: str, start: int, end: int) -> Iterator[Span]:
    first = end - 1
    word = standing(text[first : first + 20].partition(" ")[0])
    if word.given and word.folded not in DOUBTFUL:
        name = name_at(text, first, announced=True)
        if is_full(name) and not all(word.everyday for word in name.words):
            yield Span(first, name.end, PERSON)


def _on_their_own(text: str, start: int, end: int) -> Iterator[Span]:
    """Who speaks in a transcript, or is spoken to: `Maria: …`, `Maria, can you`, `…, Maria?`."""
    if capital := _CAPITALIZED.search(text, start, end):
        words = name_at(text, capital.start()).words
        if len(words) == 1 and words[0].given and not words[0].everyday:
            yield from mentioned(text, capital.start())


def _listed_together(text: str, start: int, end: int) -> Iterator[Span]:
    """Three or more given names in a row, as in `Mary, Isabel and Jodi`."""
    listed = [(word, standing(word[0])) for word in _LISTED.finditer(text, start, end)]
    listed = [(word, known) for word, known in listed if known.may_be_name]
    given = sum(known.given and not known.everyday for _, known in listed)
    if given >= 3 and given > text.count(",", start, end) * 0.7:
        yield from (Span(*word.span(), PERSON) for word, _ in listed)


def _before_action(text: str, start: int, end: int) -> Iterator[Span]:
    word = standing(text[start:end].partition(" ")[0])
    is_given = word.given and not word.everyday and _CAPITALIZED.match(text, start)
    if is_given and not is_credited(text, start):
        yield from mentioned(text, start)


def _full_names(text: str, start: int, end: int) -> Iterator[Span]:
    """In a run of capitalized words, such as `Ask Maria Gonzalez`."""
    if not any(standing(word).may_be_name for word in _LISTED.findall(text, start, end)[:-1]):
        return
    done = start
    for capital in _CAPITALIZED.finditer(text, start, text.rfind(" ", start, end)):
        first = capital.start()
        if first >= done and is_full(name := name_at(text, first)):
            done = name.end
            if not (_is_something_else(text, first, name) or is_credited(text, first)):
                yield Span(first, done, PERSON)


def _before_address(text: str, start: int, end: int) -> Iterator[Span]:
    """`Ann Lee <ann@example.com>`, and `"Lee, Ann" <…>`."""
    is_encoded = "?=" in text[max(0, start - 4) : start]
    if is_encoded and (encoded := _ENCODED_NAME.search(text, max(0, start - 230), start)):
        yield Span(*encoded.span(1), PERSON)
    mailbox = _MAILBOX.search(text, max(0, start - 80), start)
    if not mailbox or is_credited(text, start):
        return
    last = mailbox.start(2) + len(mailbox[2].rstrip())
    for capital in _CAPITALIZED.finditer(text, mailbox.start(2), last):
        name = name_at(text, capital.start())
        if name.end == last and (name.words[0].given or len(name.words) > 1 or mailbox[1]):
            if mailbox[1]:
                yield Span(*mailbox.span(1), PERSON)
            yield Span(capital.start(), last, PERSON)
            return


def _before_honorific(text: str, start: int, end: int) -> Iterator[Span]:
    honorific = _HONORIFIC.search(text, start, end)
    run = honorific and _BEFORE_HONORIFIC.search(text, max(0, start - 13), honorific.start())
    if not (honorific and run) or (name := run[0].rstrip())[-1] in STOPS:
        return
    last = run.start() + len(name)
    if honorific[0] == "様" or honorific[0] < "\u3400":  # Japanese, whose kana mark the start
        if len(name) > 1 or lexicon.is_surname(name):
            yield Span(run.start(), last, PERSON)
        return
    for tail in (name[-length:] for length in (3, 2, 1) if length <= len(name)):
        is_plain = not set(tail) & set(STOPS) and not is_han_word(tail)
        if is_plain and (lexicon.is_surname(tail[0]) or lexicon.is_surname(tail[:2])):
            yield Span(last - len(tail), last, PERSON)
            return


def _own_name(text: str, start: int, end: int) -> Iterator[Span]:
    """`鈴木花子です`. Any noun may stand there, so the surname must be a listed one."""
    run = _KANJI_BEFORE.search(text, max(0, start - 5), start + 1)
    if run and any(lexicon.is_surname(run[0][:length]) for length in (2, 3)):
        yield Span(*run.span(), PERSON)


def _before_mobile(text: str, start: int, end: int) -> Iterator[Span]:
    """`赵敏 13812345678`, as on a parcel."""
    run = _KANJI_BEFORE.search(text, max(0, start - 3), start + 1)
    if run and lexicon.is_surname(run[0][0]) and not is_han_word(run[0]):
        yield Span(*run.span(), PERSON)


def _login(text: str, start: int, end: int) -> Iterator[Span]:
    """`maria_gonzalez_4821`, which is often all that a first look-up returns."""
    if (login := _LOGIN.match(text, start)) and not text.endswith((".", "_"), 0, start):
        first, last = standing(login[1].lower()), standing(login[2].lower())
        is_attribute = login[0][len(login[1])] == "." and not (first.listed and last.listed)
        are_names = first.may_be_name and last.may_be_name and not is_attribute
        if are_names and is_full(Name(end, [first, last], False)):
            yield Span(start, login.end(), PERSON)


_OWNED = rf"{opening('labels.role')}(?:'s|’s)?[ _](?i:name)"
_LABEL = rf"(?:{opening('labels.person', gap='[ _]?')}|{_OWNED})"
_SPEAKER = r"(?:[A-Z][a-z]+: )?"
_TO_VALUE = (
    rf"(?:\** ?(?::|：)[* ]*| {either('cues.copula')} |{either('cues.copula')}|\? {_SPEAKER})"
)
_CAPITALIZED_WORD = rf"{CAPITAL}(?:{SMALL}|['-]?{CAPITAL}|-{SMALL})*"
_SHORT_NAME = rf"{CAPITAL}{SMALL}+"
_JOINT = rf"\.? (?:{either('names.particle')} )*"

RULES = (
    Rule(
        PERSON,
        rf"(?:{opening('cues.introduction')}(?::? +[*\"]*{LETTER}|{IDEOGRAPH})"
        rf"|(?:{_LABEL}{_TO_VALUE}|(?i:\byour name)\? {_SPEAKER})(?:{CAPITAL}|{IDEOGRAPH})"
        rf"|{opening('labels.person')} ?{IDEOGRAPH})",
        _after_cue,
    ),
    Rule(PERSON, rf"{opening('cues.title')}(?:\. ?| ){CAPITAL}", _after_title),
    Rule(
        PERSON,
        rf"{opening('cues.greeting', 'cues.relation')}[,!]?\s+(?:- ?)?{CAPITAL}",
        partial(_after_hint, addressed=True),
    ),
    Rule(
        PERSON,
        rf"{opening('cues.mention', 'labels.role')}(?:(?:,? |:\s+){CAPITAL}|(?:：)?{IDEOGRAPH})",
        partial(_after_hint, addressed=False),
    ),
    Rule(PERSON, rf"{opening('cues.writer')} [a-z]", _in_small_letters),
    Rule(PERSON, r"<[\w.+-]+@", _before_address),
    Rule(PERSON, rf"{IDEOGRAPH} ?{either('cues.honorific')}", _before_honorific),
    Rule(PERSON, rf"{IDEOGRAPH}{either('cues.after_own_name')}", _own_name, by_form=True),
    Rule(PERSON, rf"{IDEOGRAPH}(?: |,|，)?1[3-9]\d{{9}}\b", _before_mobile),
    Rule(PERSON, rf"{CAPITAL}{SMALL}+ {either('cues.action')}\b", _before_action, by_form=True),
    Rule(
        PERSON,
        rf"{CAPITAL}{SMALL}+(?:-{CAPITAL}{SMALL}+)?(?:{_JOINT}{_CAPITALIZED_WORD})+",
        _full_names,
        by_form=True,
    ),
    Rule(
        PERSON,
        rf"(?m:^){_SHORT_NAME}(?:: ?[\"A-Z][A-Za-z']*[ ,]|, (?:can|could|would|please|I) )"
        rf"|, {_SHORT_NAME}[?!]",
        _on_their_own,
        by_form=True,
    ),
    Rule(
        PERSON,
        rf"{_SHORT_NAME}(?:, {_SHORT_NAME})+,? (?:and|&) {_SHORT_NAME}",
        _listed_together,
        by_form=True,
    ),
    Rule(PERSON, r"\b[A-Za-z][a-z]+[_.][A-Za-z][a-z]+[_.]?\d{2,6}(?:[^\w@]|$)", _login, True),
)
