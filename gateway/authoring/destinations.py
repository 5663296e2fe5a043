"""The table of where each class's real values may go."""

from collections.abc import Iterator

from gateway.authoring.risks import finders
from gateway.policy.classes import all_tools
from gateway.policy.model import STATE_CLASS, Binding, Policy


def destination_rows(policy: Policy) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Class, mode, how it is found, and where it may go. Classes of the policy's own come first."""
    for name, rule in sorted(policy.classes.items(), key=lambda item: item[1].built_in):
        if name != STATE_CLASS or finders(rule):
            yield name, rule.mode, finders(rule), list(_destinations(policy, name))
    for tool, tool_rule in all_tools(policy):
        for path, binding in tool_rule.bindings.items():
            if binding.state:
                mode = policy.classes[STATE_CLASS].mode
                yield STATE_CLASS, mode, [binding.state], [_described(tool, path, binding)]


def _destinations(policy: Policy, name: str) -> Iterator[str]:
    revealed = policy.classes[name].reveal
    for tool, rule in all_tools(policy):
        for path, binding in rule.bindings.items():
            if name in binding.classes:
                yield _described(tool, path, binding)
        if revealed and rule.unbound == "reveal":
            yield f"{tool}(any argument)"
    if revealed:
        yield "reply text"
    for client_name, client in policy.clients.items():
        if name in client.can_reveal:
            yield f"client {client_name}"


def _described(tool: str, path: str, binding: Binding) -> str:
    limits = {
        f" within {binding.within}": binding.within not in (None, "text"),
        f" depending on {', '.join(binding.when)}": binding.when,
        " once approved": binding.approval,
    }
    return f"{tool}({path})" + "".join(text for text, applies in limits.items() if applies)
