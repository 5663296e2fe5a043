"""What the model sees in a value's place, and recognising that when it comes back."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gateway.policy.model import Policy
from gateway.text.views import View

HIDDEN = "[hidden]"
TOKEN = re.compile(r"\[\[p:([a-z0-9_]+):([a-z0-9]{12})\]\]")
_UNSAFE_IN_MASK = re.compile(r"[^\w@.+ -]")


class Token(NamedTuple):
    start: int
    end: int
    cls: str
    id: str


def token_text(cls: str, token_id: str) -> str:
    return f"[[p:{cls}:{token_id}]]"


def tokens_in(text: str, view: View | None) -> Iterator[Token]:
    """Every well-formed token. One that comes back escaped is still that token."""
    for token in TOKEN.finditer(view.text if view else text):
        start, end = view.raw_span(*token.span()) if view else token.span()
        if text.endswith(token[0], start, end):  # a backslash before it belongs to a path
            start = end - len(token[0])
        yield Token(start, end, token[1], token[2])


def masked(text: str) -> str:
    """At most the first three and last four characters, with a third or more starred."""
    shown = min(7, len(text) * 2 // 3)
    head = shown * 3 // 7
    stars = "*" * (len(text) - shown)
    # Starring quotes, backslashes and commas keeps the text around it well-formed.
    return _UNSAFE_IN_MASK.sub("*", text[:head] + stars + text[head + len(stars) :])


def hint_text(policy: Policy, cls: str) -> str:
    rule = policy.classes.get(cls)
    return f"[{rule.hint or cls}]" if rule else HIDDEN


def fixed_stand_ins(policy: Policy) -> frozenset[str]:
    return frozenset({HIDDEN, *(hint_text(policy, cls) for cls in policy.classes)})
