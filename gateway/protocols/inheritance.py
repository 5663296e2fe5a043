"""What a request inherits from earlier turns that the provider stores, and it doesn't repeat."""

from gateway.core.context import Scope
from gateway.core.shapes import list_at, string_at
from gateway.policy.model import rule_for
from gateway.text.exact_json import Json, dump

CHOSEN_IDS = "chosen ids"
"""In `Scope.notes`: the ids in a reply that the client may have chosen, and so may be another's."""


def memo_of(scope: Scope) -> dict[str, Json]:
    memo = {
        "conversation": sorted(scope.conversation),
        "lossy": sorted(scope.lossy_stand_ins),
        "forced": scope.forced_tool,
        "schemas": scope.schemas and _kept_schemas(scope),
    }
    return {key: value for key, value in memo.items() if value}


def _kept_schemas(scope: Scope) -> str:
    """Those that a value may have to fit. They seldom change, so they are kept once, by content."""
    tools = scope.policy.tools
    schemas = {
        tool: schema
        for tool, schema in scope.schemas.items()
        if (rule_for(tools, tool) if tool else scope.reveals)
    }
    if not schemas:
        return ""
    written = dump(schemas).decode(errors="replace")
    memo_id = scope.session.memo_id("schemas", written)
    scope.session.remember(memo_id, schemas)
    return memo_id


def take_over(scope: Scope, memo: Json, *, is_fetch: bool = False) -> None:
    scope.conversation.update(list_at(memo, "conversation"))
    scope.lossy_stand_ins.update(list_at(memo, "lossy"))
    schemas = scope.session.recall(string_at(memo, "schemas")) or {}
    # Tools that were loaded earlier in a chain stay on offer; the form of the answer does not.
    scope.schemas |= {tool: schema for tool, schema in schemas.items() if tool or is_fetch}
    if is_fetch:
        scope.forced_tool = string_at(memo, "forced")
