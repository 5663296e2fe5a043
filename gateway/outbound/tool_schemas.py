"""The schema that the model is shown, which has room for a token wherever one must go."""

from gateway.core.context import Context
from gateway.core.parts import PartReader
from gateway.core.shapes import at
from gateway.core.tools import NO_RULE, mcp_rules, rule_of, unbound_of
from gateway.core.tree import Leaf
from gateway.outbound.json_shapes import JSON_SCHEMA
from gateway.outbound.members import string_at
from gateway.outbound.roles import Schema
from gateway.outbound.schemas import Treatment, relaxed
from gateway.policy.model import Path, binding_for
from gateway.text.exact_json import Json

_CLASS_BY_FORMAT = {"email": "email", "ipv4": "ip_address", "ipv6": "ip_address"}


def read_schema(reader: PartReader, leaf: Leaf) -> None:
    assert isinstance(leaf.role, Schema)
    reader.part.schemas[leaf.role.tool] = leaf.value
    schema = schema_to_send(reader.context, leaf.role.tool, leaf.value)
    reader.read(schema, JSON_SCHEMA, reader.swap(leaf, schema))


def schema_to_send(context: Context, tool: str, schema: Json) -> Json:
    """With room for a token wherever one must go, and without the arguments that state fills."""
    rule = rule_of(context, tool)[1] if tool else NO_RULE
    rules = [rule, *mcp_rules(context, tool)] if rule is NO_RULE and tool else [rule]
    unbound = unbound_of(context, tool, rule) if tool else "reveal"
    is_answer = unbound in ("keep", "reveal")
    patterns = [pattern.split(".") for each in rules for pattern in each.bindings]
    if not (is_answer or patterns):
        return schema

    def plan(path: Path, inner: Json) -> Treatment:
        for each in rules:
            if bound := binding_for(each, path):
                return "remove" if bound[1].state else "relax"
        if is_answer:
            return _in_an_answer(context, path, inner, reveals=unbound == "reveal")
        return "enter" if any(_leads_to(path, steps) for steps in patterns) else "leave"

    return relaxed(schema, plan)


def _leads_to(path: Path, steps: list[str]) -> bool:
    return all(
        step in ("*", "**", key) or key == "*" for step, key in zip(steps, path, strict=False)
    )


def _in_an_answer(context: Context, path: Path, schema: Json, *, reveals: bool) -> Treatment:
    """A token that fails the client's validation is better than an invented value that passes."""
    named = string_at(schema, "format")
    cls = context.scanner.class_of_field(path) or _CLASS_BY_FORMAT.get(named)
    if cls in context.policy.classes and context.policy.classes[cls].mode == "token":
        return "relax"
    is_limited = at(schema, "pattern") is not None or at(schema, "maxLength") is not None
    return (
        "widen"
        if reveals and context.scanner.revealed_classes and is_limited and not named
        else "enter"
    )
