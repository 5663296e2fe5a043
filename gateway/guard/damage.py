"""Telling that a text holds what is left of a token."""

import re
from functools import lru_cache

from gateway.finding.scanner import Reading
from gateway.finding.stand_ins import TOKEN
from gateway.guard.scope import Scope

_TOKEN_ID = re.compile(r"(?<![a-z0-9])[a-z0-9]{12}(?![a-z0-9])")


def has_damaged_token(scope: Scope, reading: Reading) -> bool:
    text = reading.view.text if reading.view else reading.text
    text = (TOKEN.sub(" ", text) if reading.tokens else text).lower()
    if ":" in text and _remains(tuple(scope.policy.classes)).search(text):
        return True
    return len(text) >= 12 and any(map(scope.session.has_token_id, _TOKEN_ID.findall(text)))


@lru_cache(maxsize=8)
def _remains(classes: tuple[str, ...]) -> re.Pattern[str]:
    named = f"(?:{'|'.join(classes)})"
    return re.compile(
        rf"\[ ?\[ ?p ?: ?(?:\w+ ?:|\w*\Z|{named}\b)|\[ ?\[ ?{named} ?: ?[a-z0-9]{{8,}}|\bp:{named}:"
    )
