"""From a hit to the value that it is, and to the stand-in that takes its place."""

import re
from bisect import bisect_right

from gateway.core.context import Scope
from gateway.core.hits import DETECTED, OWN_SECRET, Hit
from gateway.core.stand_ins import HIDDEN, hint_text, masked, token_text
from gateway.core.values import NOWHERE, Value, learned_reach
from gateway.finding.fields import bare_numbers
from gateway.text.literals import NUMBER, layers_of, string_depth

_NUMBER = re.compile(NUMBER)
_LINE_NUMBER = re.compile(r"(?<=\n) *[0-9]+(?:[\t→]|[:|] ?)")
_AFTER_NUMBER = re.compile(r"[0-9.eE+-]*+(?:\s|\\+[nrt])*+(?:[,}\])]|$)")


def value_at(text: str, hit: Hit, *, bare: bool = False) -> Value:
    """`bare` says that the hit is a whole unquoted number."""
    written = text[hit.start : hit.end]
    known = hit.known
    if hit.field:
        meant, literal = hit.field.value, hit.field.literal
    else:
        meant, literal = written, bare
        if "\\" in written and not (known and known.text == written):
            meant = layers_of(written, most=string_depth(text, hit.start))[-1]
        elif known and known.literal and written == known.text:
            literal = not text.endswith(('"', "'"), 0, hit.start)
        if meant.startswith("-----") and 0 < len(_LINE_NUMBER.findall(meant)) == meant.count("\n"):
            # A file viewer numbered the lines. Written back, the numbers would ruin a private key.
            meant = written = _LINE_NUMBER.sub("", meant)
    reach = NOWHERE if known else learned_reach(meant)
    return Value(hit.cls, meant, reach, literal, "" if meant == written else written)


def stand_in(scope: Scope, value: Value) -> str:
    """A token's value is put in the vault here, so no token exists that cannot be restored."""
    mode = scope.scanner.modes[value.cls]
    if mode == "token":
        return token_text(value.cls, scope.session.hold(value))
    if mode == "masked":
        return masked(value.text)
    return hint_text(scope.policy, value.cls) if mode == "hint" else HIDDEN


def stand_in_for(scope: Scope, text: str, hit: Hit, *, bare: bool = False) -> str:
    if hit.known and scope.session.is_due(hit.known.expires):
        scope.session.hold(hit.known)
    value = value_at(text, hit, bare=bare)
    if hit.origin is DETECTED or hit.known:
        value.reach = NOWHERE  # learning is the first pass's business
    return stand_in(scope, value)


def label_of(cls: str) -> str:
    """The class as metrics and messages name it."""
    return "credential" if cls == OWN_SECRET else cls


class BareNumbers:
    """The unquoted numbers of JSON inside a text. A stand-in for one needs quotes."""

    __slots__ = ("_numbers", "_text")

    def __init__(self, text: str) -> None:
        self._text = text
        self._numbers: list[tuple[int, int, str]] | None = None

    def around(self, hit: Hit) -> tuple[Hit, str]:
        """The hit, widened to the number that it lies in, and the quote to put round it."""
        text = self._text
        if hit.field:
            return hit, hit.field.quote
        if not (_NUMBER.fullmatch(text, hit.start, hit.end) and _AFTER_NUMBER.match(text, hit.end)):
            return hit, ""
        if self._numbers is None:
            self._numbers = bare_numbers(text)
        index = bisect_right(self._numbers, hit.start, key=lambda number: number[0]) - 1
        if index < 0 or self._numbers[index][1] < hit.end:
            return hit, ""
        start, end, quote = self._numbers[index]
        return hit._replace(start=start, end=end), quote
