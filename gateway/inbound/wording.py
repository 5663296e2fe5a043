"""What is changed in the text of a reply: hits are masked, and tokens may be revealed."""

from msgspec.structs import replace

from gateway.core import release
from gateway.core.context import Context
from gateway.core.hits import OWN_SECRET, Hit, is_secret, label_of
from gateway.core.learn import stand_in_for
from gateway.core.stand_ins import Token, hint_text
from gateway.core.tally import Stopped
from gateway.core.values import Plaintext
from gateway.inbound.surroundings import Surroundings
from gateway.outbound import schemas
from gateway.text.exact_json import dump
from gateway.text.spans import Edit


def to_mask(context: Context, hits: list[Hit]) -> list[Hit]:
    by_span: dict[tuple[int, int], list[Hit]] = {}
    for hit in hits:
        by_span.setdefault((hit.start, hit.end), []).append(hit)
    return [hit for same in by_span.values() if not _stays_readable(context, same) for hit in same]


def masking(context: Context, text: str, hit: Hit, around: Surroundings, floor: int) -> Edit:
    """A known value becomes its stand-in, and anything else a hint. `text[:floor]` has gone."""
    bare = around.bare_number(text, floor, hit.start, hit.end, is_json="" in context.facts.schemas)
    if bare:
        hit = replace(hit, start=bare[0], end=bare[1])
    if hit.known:
        action: str = context.scanner.modes[hit.cls]
        new = stand_in_for(context, text, hit, bare=bool(bare))
    else:
        action, new = "hint", hint_text(context.policy, hit.cls)
    context.tally.stopped[Stopped("reply", label_of(hit.cls), action)] += 1
    return hit.start, hit.end, f'"{new}"' if bare else new


def revealing(
    context: Context,
    text: str,
    token: Token,
    around: Surroundings,
    floor: int,
    classes: frozenset[str],
) -> Edit | None:
    if around.in_link or around.between_strings:
        return None
    value = release.to_reader(context, token, classes)
    if value is None:
        return None
    context.tally.revealed[token.cls] += 1
    start, end = token.start, token.end
    if not around.in_string(text, end):
        return start, end, value.text
    is_whole = start > floor and text[start - 1] == '"' == text[end : end + 1]
    if is_whole and text[start - 2 : start - 1] != "\\" and text[end + 1 : end + 2] != ":":
        typed = _as_answer(context, value, around.key)
        if not isinstance(typed, str):
            return start - 1, end + 1, dump(typed).decode()
    return start, end, dump(value.text).decode()[1:-1]


def _stays_readable(context: Context, same_span: list[Hit]) -> bool:
    hit = context.scanner.merge(same_span)[0]
    if hit.cls == OWN_SECRET:
        return False
    if hit.cls in context.scanner.revealed_classes:
        return not any(map(is_secret, same_span))
    allowed = context.policy.classes[hit.cls].in_replies != "mask"
    return allowed and not any(each.known for each in same_span)


def _as_answer(context: Context, value: Plaintext, key: str) -> object:
    """The value in the type that the answer's schema gives its key, or else in its own."""
    schema = context.facts.schemas.get("")
    typed = release.as_json(value)
    for holder in schemas.objects_with(schema, key):
        return schemas.fitted(typed, schema, (key,), holder)[0]
    return typed if key else schemas.fitted(typed, schema, ())[0]
