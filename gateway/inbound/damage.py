"""Telling that a text holds a stand-in from which no value can be had."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from gateway.core.context import Context
from gateway.core.interfaces import Reading
from gateway.core.stand_ins import TOKEN_ID
from gateway.core.values import TO_SEARCH
from gateway.text.spans import splice
from gateway.text.views import decoded

_UNMISTAKABLE = 8
_LIKE_AN_ID = re.compile(r"""[\["'\w:]*?([a-z0-9]{10,14})["'\]]*""")
# Between words or at a sentence's end, which keeps out `const [email] = ` and `row[email]`.
_LABEL_IN_A_SENTENCE = re.compile(r"(?<=\w )\[\[?(?:p:)?(\w{1,64})\]\]?(?= \w|[.,]?\Z|[.,] )")
_MOST_COMPARED = 2000


def has_damaged_token(context: Context, reading: Reading) -> bool:
    """What is left of a wrapping with no exact id in it, or an id in other letter case."""
    text = reading.plain
    if reading.tokens:
        rest = splice(reading.text, [(token.start, token.end, " ") for token in reading.tokens])
        text = view.text if (view := decoded(rest)) else rest
    text = text.lower()
    if ":" in text and _remains(tuple(context.policy.classes)).search(text):
        return True
    return len(text) >= 12 and any(map(context.session.class_of, TOKEN_ID.findall(text)))


def is_miscopied_id(context: Context, reading: Reading) -> bool:
    """Whether all of an argument is nearly the id of one of the request's tokens."""
    written = len(reading.text) < 100 and not reading.tokens and _LIKE_AN_ID.fullmatch(reading.text)
    if not written or len(context.facts.replaced) > _MOST_COMPARED:
        return False
    ids = [context.session.id_of(value.plaintext(TO_SEARCH)) for value in context.facts.replaced]
    return bool(get_close_matches(written[1], ids, 1, cutoff=0.75))


def has_label_without_id(context: Context, reading: Reading, classes: Collection[str]) -> bool:
    """Whether a line says `call [phone] today`, where a token that it was given belongs."""
    if "[" not in reading.text or "\n" in reading.text:
        return False
    labels = set(_LABEL_IN_A_SENTENCE.findall(reading.text)).intersection(classes)
    labels -= {token.cls for token in reading.tokens}
    return bool(labels) and any(value.cls in labels for value in context.facts.replaced)


def has_lossy_stand_in(context: Context, reading: Reading) -> bool:
    """One that this request was given. `*7` may be a mask, but not in `2*7`."""
    text = reading.plain
    if "[" not in text and "*" not in text:
        return False
    for shown in filter(text.__contains__, context.facts.lossy_stand_ins):
        if shown == text or shown.startswith("[") or len(shown) >= _UNMISTAKABLE:
            return True
        if shown.strip("*") and re.search(rf"(?<![\w*]){re.escape(shown)}(?![\w*])", text):
            return True
    return False


@lru_cache(maxsize=8)
def _remains(classes: tuple[str, ...]) -> re.Pattern[str]:
    named = f"(?:{'|'.join(classes)})"
    return re.compile(
        rf"\[ ?\[ ?p ?: ?(?:\w+ ?:|\w*\Z|{named}\b)|\[ ?\[ ?{named} ?: ?[a-z0-9]{{8,}}|\bp:{named}:"
    )
