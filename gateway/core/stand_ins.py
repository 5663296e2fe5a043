"""What the model sees in a value's place, and recognising that when it comes back."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.policy.rules import Protection

HIDDEN = "[hidden]"
TOKEN = re.compile(r"\[\[p:([a-z0-9_]+):([a-z0-9]{12})\]\]")
TOKEN_ID = re.compile(r"(?<![A-Za-z0-9])[a-z0-9]{12}(?![A-Za-z0-9])")
_LONGEST_OPENING = 70
_ENDS_AN_ITEM = re.compile(r"\[[^\]]*, ?\Z").search
_ENDS_A_NAME = re.compile(r"\w\[\Z", re.ASCII).search
_UNSAFE_IN_MASK = re.compile(r"[^\w@.+ -]")

ClassOfId = Callable[[str], str | None]
"""The class of the value that the session holds under an id, if it holds one."""


class Token(NamedTuple):
    start: int
    end: int
    cls: str
    id: str


def token_text(cls: str, token_id: str) -> str:
    return f"[[p:{cls}:{token_id}]]"


def tokens_in(text: str, class_of: ClassOfId | None) -> Iterator[Token]:
    """Each well-formed token, and each exact id that is held, with what is left of its wrapping."""
    if class_of is None:
        yield from (Token(*token.span(), token[1], token[2]) for token in TOKEN.finditer(text))
        return
    floor = 0
    for found in TOKEN_ID.finditer(text):
        start, end = found.span()
        cls = class_of(found[0])
        if start < floor or not (cls or text.startswith("]]", end)):
            continue
        before = text[max(floor, start - _LONGEST_OPENING) : start]
        label = rf"\bp:(?:(\w*):)?|\b{cls}:|(?<![^\s\[]):"
        opening = re.search(rf"\[{{0,2}}(?:{label})?\Z", before, re.ASCII)
        assert opening
        if not (cls or (opening[0].startswith("[[p:") and opening[1])):
            continue
        first, last = start - len(opening[0]), end + text.startswith("]", end)
        last += text.startswith("]]", end)
        wrapping = text[first:start] + text[end:last]
        # Brackets alone may be a list's, or an index's.
        is_of_a_list = wrapping in ("[", "]") or (wrapping == "]]" and _ENDS_AN_ITEM(before))
        if is_of_a_list or (wrapping == "[]" and _ENDS_A_NAME(before)):
            first, last = start, end
        yield Token(first, floor := last, cls or opening[1], found[0])


def masked(text: str) -> str:
    """At most the first three and last four characters, with a third or more starred."""
    shown = min(7, len(text) * 2 // 3)
    head = shown * 3 // 7
    stars = "*" * (len(text) - shown)
    # Starring quotes, backslashes and commas keeps the text around it well-formed.
    return _UNSAFE_IN_MASK.sub("*", text[:head] + stars + text[head + len(stars) :])


def hint_text(policy: Protection, cls: str) -> str:
    rule = policy.classes.get(cls)
    return f"[{rule.hint or cls}]" if rule else HIDDEN
