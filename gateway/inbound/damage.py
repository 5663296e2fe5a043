"""Telling that a text holds a stand-in from which no value can be had."""

import re
from functools import lru_cache

from gateway.core.context import Scope
from gateway.core.stand_ins import TOKEN
from gateway.finding.scanner import Reading

_UNMISTAKABLE = 8
_TOKEN_ID = re.compile(r"(?<![a-z0-9])[a-z0-9]{12}(?![a-z0-9])")


def has_damaged_token(scope: Scope, reading: Reading) -> bool:
    text = reading.view.text if reading.view else reading.text
    text = (TOKEN.sub(" ", text) if reading.tokens else text).lower()
    if ":" in text and _remains(tuple(scope.policy.classes)).search(text):
        return True
    return len(text) >= 12 and any(map(scope.session.has_token_id, _TOKEN_ID.findall(text)))


def has_lossy_stand_in(scope: Scope, reading: Reading) -> bool:
    """One that this request was given. `*7` may be a mask, but not in `2*7`."""
    text = reading.view.text if reading.view else reading.text
    if "[" not in text and "*" not in text:
        return False
    for shown in filter(text.__contains__, scope.lossy_stand_ins):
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
