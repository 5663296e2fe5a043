"""What the policy says of one tool: which rule is its own, and whether its node may call it."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from gateway.core.context import Context
from gateway.policy.rules import ToolRule, rule_for

UNLISTED = "unlisted"
_TALKS_TO_A_MODEL = ("transfer_to_*", "final_result*")
_MCP_PREFIXES = "mcp__{}__. mcp__{}__ mcp__{}. mcp_{}__ mcp_{}_ {}__ {}_ {}- {}. {}/".split()
NO_RULE = ToolRule()


def rule_of(context: Context, tool: str) -> tuple[str, ToolRule]:
    """A tool's rule, and the key that it has in the policy. On `/mcp` it is `server/tool`."""
    server, slash, name = tool.partition("/")
    if slash and context.mcp_server == server:
        listed = rule_for(context.policy.mcp_servers[server].tools, name)
        return (f"{server}/{listed[0]}", listed[1]) if listed else (UNLISTED, NO_RULE)
    listed = rule_for(context.policy.tools, tool)
    if listed is None or (listed[0] == "*" and mcp_rules(context, tool)):
        return UNLISTED, NO_RULE
    return listed


def unbound_of(context: Context, tool: str, rule: ToolRule) -> str:
    """What becomes of a token that no binding covers."""
    if rule.unbound:
        return rule.unbound
    if context.mcp_server:
        return "refuse"
    if rule is NO_RULE and (tool == context.facts.forced_tool != "" or mcp_rules(context, tool)):
        return "keep"
    return "keep" if any(fnmatchcase(tool, name) for name in _TALKS_TO_A_MODEL) else "refuse"


def node_problem(context: Context, tool: str) -> str:
    """Why this request's node may not have values restored into the tool, if it may not."""
    nodes = context.policy.nodes
    if nodes is None:
        return ""
    if context.node not in nodes:
        return "the policy has nodes, and X-Gateway-Node names none of them"
    if any(fnmatchcase(tool, name) for name in nodes[context.node].tools):
        return ""
    return f"the tool is not among the `tools` of node {context.node}"


def mcp_rules(context: Context, tool: str) -> list[ToolRule]:
    """The rules of the MCP tools that a framework may be offering to the model under this name."""
    rules = []
    for server, served in context.policy.mcp_servers.items():
        prefixes = [pattern.format(server) for pattern in _MCP_PREFIXES]
        prefix = next((prefix for prefix in prefixes if tool.startswith(prefix)), "")
        listed = rule_for(served.tools, tool.removeprefix(prefix)) if prefix else None
        if listed or tool in served.tools:
            rules.append(listed[1] if listed else served.tools[tool])
        elif prefix.startswith("mcp_"):
            rules.append(NO_RULE)
    return rules


def all_rules(context: Context) -> Iterable[ToolRule]:
    """Those that a call on this route can have."""
    policy, server = context.policy, context.mcp_server
    return (policy.mcp_servers[server].tools if server else policy.tools).values()
