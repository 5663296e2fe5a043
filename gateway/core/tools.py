"""What the policy says of one tool: its rule, and the schema that the model should be shown."""

import json
from fnmatch import fnmatchcase

from gateway.core.context import Scope
from gateway.core.shapes import at, string_at
from gateway.outbound.schemas import Treatment, relaxed
from gateway.policy.model import Path, ToolRule, binding_for, rule_for
from gateway.text.exact_json import Json

UNLISTED = "unlisted"
_TALKS_TO_A_MODEL = ("transfer_to_*", "final_result*")
_CLASS_BY_FORMAT = {"email": "email", "ipv4": "ip_address", "ipv6": "ip_address"}
_MCP_PREFIXES = "mcp__{}__. mcp__{}__ mcp__{}. mcp_{}__ mcp_{}_ {}__ {}_ {}- {}. {}/".split()
_NO_RULE = ToolRule()


def rule_of(scope: Scope, tool: str) -> tuple[str, ToolRule]:
    """A tool's rule, and the key that it has in the policy. On `/mcp` it is `server/tool`."""
    server, slash, name = tool.partition("/")
    if slash and scope.mcp_server == server:
        listed = rule_for(scope.policy.mcp_servers[server].tools, name)
        return (f"{server}/{listed[0]}", listed[1]) if listed else (UNLISTED, _NO_RULE)
    listed = rule_for(scope.policy.tools, tool)
    if listed is None or (listed[0] == "*" and _mcp_rules(scope, tool)):
        return UNLISTED, _NO_RULE
    return listed


def unbound_of(scope: Scope, tool: str, rule: ToolRule) -> str:
    """What becomes of a token that no binding covers."""
    if rule.unbound:
        return rule.unbound
    if scope.mcp_server:
        return "refuse"
    if rule is _NO_RULE and (tool == scope.forced_tool != "" or _mcp_rules(scope, tool)):
        return "keep"
    return "keep" if any(fnmatchcase(tool, name) for name in _TALKS_TO_A_MODEL) else "refuse"


def node_problem(scope: Scope, tool: str) -> str:
    """Why this request's node may not have values restored into the tool, if it may not."""
    nodes = scope.policy.nodes
    if nodes is None:
        return ""
    if scope.node not in nodes:
        return "the policy has nodes, and X-Gateway-Node names none of them"
    if any(fnmatchcase(tool, name) for name in nodes[scope.node].tools):
        return ""
    return f"the tool is not among the `tools` of node {scope.node}"


def schema_to_send(scope: Scope, tool: str, schema: Json) -> Json:
    """With room for a token wherever one must go, and without the arguments that state fills."""
    rule = rule_of(scope, tool)[1] if tool else _NO_RULE
    rules = [rule, *_mcp_rules(scope, tool)] if rule is _NO_RULE and tool else [rule]
    unbound = unbound_of(scope, tool, rule) if tool else "reveal"
    is_answer = unbound in ("keep", "reveal")
    patterns = [pattern.split(".") for each in rules for pattern in each.bindings]
    if not (is_answer or patterns):
        return schema

    def plan(path: Path, inner: Json) -> Treatment:
        for each in rules:
            if bound := binding_for(each, path):
                return "remove" if bound[1].state else "relax"
        if is_answer:
            return _in_an_answer(scope, path, inner, reveals=unbound == "reveal")
        return "enter" if any(_leads_to(path, steps) for steps in patterns) else "leave"

    return relaxed(schema, plan)


def _leads_to(path: Path, steps: list[str]) -> bool:
    return all(
        step in ("*", "**", key) or key == "*" for step, key in zip(steps, path, strict=False)
    )


def _in_an_answer(scope: Scope, path: Path, schema: Json, *, reveals: bool) -> Treatment:
    """A token that fails the client's validation is better than an invented value that passes."""
    named = string_at(schema, "format")
    cls = scope.scanner.fields.class_of(path) or _CLASS_BY_FORMAT.get(named)
    if cls in scope.policy.classes and scope.policy.classes[cls].mode == "token":
        return "relax"
    is_limited = at(schema, "pattern") is not None or at(schema, "maxLength") is not None
    return "widen" if reveals and scope.reveals and is_limited and not named else "enter"


def _mcp_rules(scope: Scope, tool: str) -> list[ToolRule]:
    """The rules of the MCP tools that a framework may be offering to the model under this name."""
    rules = []
    for server, served in scope.policy.mcp_servers.items():
        prefixes = [pattern.format(server) for pattern in _MCP_PREFIXES]
        prefix = next((prefix for prefix in prefixes if tool.startswith(prefix)), "")
        listed = rule_for(served.tools, tool.removeprefix(prefix)) if prefix else None
        if listed or tool in served.tools:
            rules.append(listed[1] if listed else served.tools[tool])
        elif prefix.startswith("mcp_"):
            rules.append(_NO_RULE)
    return rules


def policy_text(scope: Scope, tool: str, rule: str) -> str:
    """The YAML that gives a tool this rule."""
    if scope.mcp_server is None:
        return f"tools: {{{yaml_key(tool)}: {{{rule}}}}}"
    tools = f"tools: {{{yaml_key(tool.removeprefix(scope.mcp_server + '/'))}: {{{rule}}}}}"
    return f"mcp_servers: {{{yaml_key(scope.mcp_server)}: {{{tools}}}}}"


def yaml_key(name: str) -> str:
    return name if name.replace(".", "_").replace("-", "_").isidentifier() else json.dumps(name)
