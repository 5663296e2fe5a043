"""What is changed in the text of a reply: hits are masked, and tokens may be revealed."""

from gateway.core import release as restore
from gateway.core.context import Scope
from gateway.core.hits import OWN_SECRET, Hit, is_secret
from gateway.core.replace import label_of, stand_in_for
from gateway.core.stand_ins import Token, hint_text
from gateway.core.tally import Stopped
from gateway.core.values import Value
from gateway.inbound.surroundings import Surroundings
from gateway.outbound import schemas
from gateway.text.exact_json import dump
from gateway.text.spans import Edit


def to_mask(scope: Scope, hits: list[Hit]) -> list[Hit]:
    by_span: dict[tuple[int, int], list[Hit]] = {}
    for hit in hits:
        by_span.setdefault((hit.start, hit.end), []).append(hit)
    return [hit for same in by_span.values() if not _stays_readable(scope, same) for hit in same]


def masking(scope: Scope, text: str, hit: Hit, around: Surroundings, floor: int) -> Edit:
    """A known value becomes its stand-in, and anything else a hint. `text[:floor]` has gone."""
    bare = around.bare_number(text, floor, hit.start, hit.end, is_json="" in scope.schemas)
    if bare:
        hit = hit._replace(start=bare[0], end=bare[1])
    if hit.known:
        action: str = scope.scanner.modes[hit.cls]
        new = stand_in_for(scope, text, hit, bare=bool(bare))
    else:
        action, new = "hint", hint_text(scope.policy, hit.cls)
    scope.tally.stopped[Stopped("reply", label_of(hit.cls), action)] += 1
    return hit.start, hit.end, f'"{new}"' if bare else new


def revealing(
    scope: Scope, text: str, token: Token, around: Surroundings, floor: int
) -> Edit | None:
    if around.in_link or around.between_strings:
        return None
    try:
        value = restore.reveal(scope, token, scope.reveals)
    except restore.UnknownToken:
        return None
    if value is None:
        return None
    scope.tally.revealed[token.cls] += 1
    start, end = token.start, token.end
    if not around.in_string(text, end):
        return start, end, value.text
    is_whole = start > floor and text[start - 1] == '"' == text[end : end + 1]
    if is_whole and text[start - 2 : start - 1] != "\\" and text[end + 1 : end + 2] != ":":
        typed = _as_answer(scope, value, around.key)
        if not isinstance(typed, str):
            return start - 1, end + 1, dump(typed).decode()
    return start, end, dump(value.text).decode()[1:-1]


def _stays_readable(scope: Scope, same_span: list[Hit]) -> bool:
    hit = scope.scanner.merge(same_span)[0]
    if hit.cls == OWN_SECRET:
        return False
    if hit.cls in scope.reveals:
        return not any(map(is_secret, same_span))
    allowed = scope.policy.classes[hit.cls].in_replies != "mask"
    return allowed and not any(each.known for each in same_span)


def _as_answer(scope: Scope, value: Value, key: str) -> object:
    """The value in the type that the answer's schema gives its key, or else in its own."""
    schema = scope.schemas.get("")
    typed = restore.as_argument(value)
    for holder in schemas.objects_with(schema, key):
        return schemas.fitted(typed, schema, (key,), holder)[0]
    return typed if key else schemas.fitted(typed, schema, ())[0]
