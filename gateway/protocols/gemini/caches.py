"""A request that names a cache inherits what the cache's own request showed."""

from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.memos import Memo
from gateway.protocols.inheritance import inherited, memo_of
from gateway.text.exact_json import Json

_CACHE = Memo[dict[str, Json]]("gemini cache")


def remember(context: Context, name: str) -> None:
    if (memo := memo_of(context)) or context.facts.holds_stand_in:
        _CACHE.remember(context.session, name.rpartition("/")[2], content=memo)


def inherit(context: Context, name: str, facts: Facts) -> Facts:
    memo = _CACHE.recall(context.session, name.rpartition("/")[2]) if name else None
    if memo is None:
        return facts
    return inherited(context, replace(facts, holds_stand_in=True), memo, is_fetch=True)
