"""Recording what became of a call, and wording its refusal. Nothing here quotes the call."""

import json

from gateway.core.binding import Decision, Objection
from gateway.core.context import Context
from gateway.core.shapes import Arguments
from gateway.core.tally import CallRecord, Flow, Stopped
from gateway.core.tools import rule_of, unbound_of
from gateway.errors import Refusal
from gateway.policy.model import Path

_MOST_FLOWS = 100
_MISCOPIED = ("damaged_token", "unknown_token")
_MISDIRECTED = frozenset(
    "not_a_patch unsafe_in_shell unsafe_in_sql needs_within unbound key node condition"
    " lossy_stand_in".split()
)


class CallRefused(Refusal):
    """The policy does not allow a call. The message says which argument, why, and what to do."""

    def __init__(
        self, message: str, call: Arguments, record: CallRecord, *, ask_again: bool
    ) -> None:
        super().__init__("tool_call_refused", message)
        self.call = call
        self.record = record
        self.ask_again = ask_again
        """The policy wants the model told, and given one more try."""


class Verdict:
    def __init__(self, context: Context, call: Arguments, decision: Decision) -> None:
        """The call is added to the tally."""
        self._context = context
        self._call = call
        self._objections = objections = decision.objections[:_MOST_FLOWS]
        rule_name, self._rule = rule_of(context, call.tool)
        name = call.tool if rule_name == call.tool else context.safe_name(call.tool)
        self.record = record = CallRecord(name, rule_name)
        context.tally.calls.append(record)
        if objections:
            record.decision, record.reason = "refused", objections[0].code
            flows = [Flow(self._shown(o.path), o.cls, "refused", o.within) for o in objections]
            classes = [flow.cls for flow in flows if flow.cls in context.policy.classes]
            context.tally.stopped.update(Stopped("reply", cls, "refused") for cls in classes)
        else:
            if any(outcome != "kept" for *_, outcome in decision.flows):
                record.decision = "restored"
            noted = list(decision.flows)[:_MOST_FLOWS]
            flows = [Flow(self._shown(path), cls, outcome) for path, cls, outcome in noted]
        record.flows = list(dict.fromkeys(flows))

    def refusal(self) -> CallRefused | None:
        if not self._objections:
            return None
        context, first = self._context, self._objections[0]
        where = f"argument `{self._shown(first.path)}`" if first.path else "its arguments"
        about = f" (class {first.cls})" if first.cls else ""
        reason = ". ".join([first.reason, *self._advice(first)])
        message = f"The gateway refused a call to `{self.record.tool}` at {where}{about}: {reason}."
        unbound = unbound_of(context, self._call.tool, self._rule)
        ask_again = (first.code in _MISDIRECTED and unbound == "ask_again") or (
            first.code in _MISCOPIED and context.policy.damaged_tokens == "ask_again"
        )
        return CallRefused(message, self._call, self.record, ask_again=ask_again)

    def _advice(self, first: Objection) -> list[str]:
        tool = self.record.tool
        rule = "unbound: keep" if "*" in tool else self._policy_text("unbound: keep")
        to_keep = f"To pass a stand-in on, set `{rule}`"
        if first.code != "unbound":
            return [to_keep] if first.code == "key" else []
        if first.cls in self._context.scanner.revealed_classes:
            to_keep += ", or `unbound: reveal` if this tool is a structured answer"
        return [self._why_unbindable(first) or self._how_to_bind(), to_keep]

    def _why_unbindable(self, objection: Objection) -> str:
        """No YAML is offered with a wildcard that would allow more than this call."""
        context, path = self._context, objection.path
        if context.scanner.modes.get(objection.cls) != "token":
            return "Only a class with `mode: token` can be bound"
        is_odd = path and ("*" in self._shown(path) or any("." in key for key in path))
        if "*" in self.record.tool or is_odd:
            return "Its name cannot stand in a policy, so only a wildcard can bind it"
        return ""

    def _how_to_bind(self) -> str:
        by_path: dict[str, list[Objection]] = {}
        for objection in self._objections:
            if objection.code == "unbound" and not self._why_unbindable(objection):
                by_path.setdefault(self._shown(objection.path), []).append(objection)
        bindings = ", ".join(
            f"{yaml_key(path)}: {_binding(each)}" for path, each in by_path.items()
        )
        what = "it there" if len(by_path) == 1 else "what this call needs"
        yaml = self._policy_text(f"bindings: {{{bindings}}}")
        return f"To restore {what}, merge `{yaml}` into the policy"

    def _policy_text(self, rule: str) -> str:
        """The YAML that gives the tool this rule."""
        server, tool = self._context.mcp_server, self.record.tool
        tools = f"tools: {{{yaml_key(tool.removeprefix(f'{server}/'))}: {{{rule}}}}}"
        return f"mcp_servers: {{{yaml_key(server)}: {{{tools}}}}}" if server else tools

    def _shown(self, path: Path) -> str:
        if ".".join(path) in self._rule.bindings:
            return ".".join(path)
        return ".".join(map(self._context.safe_name, path)) or "**"


def yaml_key(name: str) -> str:
    return name if name.replace(".", "_").replace("-", "_").isidentifier() else json.dumps(name)


def _binding(objections: list[Objection]) -> str:
    names = list(dict.fromkeys(objection.cls for objection in objections))
    classes = f"[{', '.join(names)}]"
    if within := next(filter(None, (objection.within for objection in objections)), None):
        return f"{{classes: {classes}, within: {within}}}"
    return classes if len(names) > 1 else names[0]
