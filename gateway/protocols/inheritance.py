"""What a request inherits from earlier turns that the provider stores, and it doesn't repeat."""

from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.memos import Memo
from gateway.outbound.members import list_at, string_at
from gateway.policy.model import rule_for
from gateway.text.exact_json import Json, dump

_SCHEMAS = Memo[dict[str, Json]]("schemas")


def memo_of(context: Context) -> dict[str, Json]:
    memo = {
        "conversation": sorted(context.facts.conversation),
        "lossy": sorted(context.facts.lossy_stand_ins),
        "forced": context.facts.forced_tool,
        "schemas": context.facts.schemas and _kept_schemas(context),
    }
    return {key: value for key, value in memo.items() if value}


def _kept_schemas(context: Context) -> str:
    """Those that a value may have to fit. They seldom change, so they are kept once, by content."""
    tools = context.policy.tools
    schemas = {
        tool: schema
        for tool, schema in context.facts.schemas.items()
        if (rule_for(tools, tool) if tool else context.scanner.revealed_classes)
    }
    if not schemas:
        return ""
    written = dump(schemas).decode(errors="replace")
    memo_id = _SCHEMAS.id(context.session, written)
    context.session.remember(memo_id, schemas)
    return memo_id


def inherited(context: Context, facts: Facts, memo: Json, *, is_fetch: bool = False) -> Facts:
    if not memo:
        return facts
    schemas = context.session.recall(string_at(memo, "schemas")) or {}
    return replace(
        facts,
        conversation=facts.conversation.union(list_at(memo, "conversation")),
        lossy_stand_ins=facts.lossy_stand_ins.union(list_at(memo, "lossy")),
        # Tools that were loaded earlier in a chain stay on offer; the form of the answer does not.
        schemas={**facts.schemas, **{tool: s for tool, s in schemas.items() if tool or is_fetch}},
        forced_tool=string_at(memo, "forced") if is_fetch else facts.forced_tool,
    )
