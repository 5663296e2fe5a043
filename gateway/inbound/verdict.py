"""Recording what became of a call, and wording its refusal. Nothing here quotes the call."""

from gateway.core.context import Scope
from gateway.core.shapes import Arguments
from gateway.core.tally import CallRecord, Flow, FlowOutcome, Stopped
from gateway.core.tools import policy_text, rule_of, unbound_of, yaml_key
from gateway.errors import Refusal
from gateway.policy.model import Path

_MOST_FLOWS = 100
_MISCOPIED = ("damaged_token", "unknown_token")
_MISDIRECTED = (
    "not_a_patch",
    "unsafe_in_shell",
    "unsafe_in_sql",
    "unbound",
    "key",
    "node",
    "condition",
    "lossy_stand_in",
)


class CallRefused(Refusal):
    def __init__(self, message: str, call: Arguments, *, ask_again: bool) -> None:
        super().__init__("tool_call_refused", message)
        self.call = call
        self.ask_again = ask_again
        """The policy wants the model told, and given one more try."""


class Verdict:
    def __init__(self, scope: Scope, call: Arguments) -> None:
        self._scope = scope
        self._call = call
        rule_name, self.rule = rule_of(scope, call.tool)
        self.unbound = unbound_of(scope, call.tool, self.rule)
        name = call.tool if rule_name == call.tool else scope.safe_name(call.tool)
        self.record = CallRecord(name, rule_name)
        scope.tally.calls.append(self.record)

    def note(self, path: Path, cls: str, outcome: FlowOutcome) -> None:
        flows = self.record.flows
        if outcome != "kept":
            self.record.decision = "restored"
        if (
            len(flows) < _MOST_FLOWS
            and (flow := Flow(self._shown(path), cls, outcome)) not in flows
        ):
            flows.append(flow)

    def refusal(self, path: Path, cls: str, code: str, reason: str) -> CallRefused:
        scope, record, shown = self._scope, self.record, self._shown(path)
        record.decision, record.reason = "refused", code
        record.flows = [Flow(shown, cls, "refused")]
        if cls in scope.policy.classes:
            scope.tally.stopped[Stopped("reply", cls, "refused")] += 1
        where = f"argument `{shown}`" if path else "its arguments"
        about = f" (class {cls})" if cls else ""
        message = f"The gateway refused a call to `{record.tool}` at {where}{about}: {reason}."
        ask_again = (code in _MISDIRECTED and self.unbound == "ask_again") or (
            code in _MISCOPIED and scope.policy.damaged_tokens == "ask_again"
        )
        return CallRefused(message, self._call, ask_again=ask_again)

    def unbound_refusal(self, path: Path, cls: str, what: str, *, in_key: bool) -> CallRefused:
        if in_key:
            reason = f"{what} stands in a key, where nothing is restored. {self._how_to_keep()}"
            return self.refusal(path, cls, "key", reason)
        advice = f"{self._how_to_bind(path, cls)}. {self._how_to_keep()}"
        if cls in self._scope.reveals:
            advice += ", or `unbound: reveal` if this tool is a structured answer"
        return self.refusal(
            path, cls, "unbound", f"it holds {what}, and no binding allows that. {advice}"
        )

    def _how_to_bind(self, path: Path, cls: str) -> str:
        """YAML to paste, but never with a wildcard that would allow more than this call."""
        scope, tool, shown = self._scope, self.record.tool, self._shown(path)
        if cls not in scope.policy.classes or scope.scanner.modes[cls] != "token":
            return "Only a class with `mode: token` can be bound"
        if "*" in tool or (path and ("*" in shown or any("." in key for key in path))):
            return "Its name cannot stand in a policy, so only a wildcard can bind it"
        bind = policy_text(scope, tool, f"bindings: {{{yaml_key(shown)}: {cls}}}")
        return f"To restore it there, merge `{bind}` into the policy"

    def _how_to_keep(self) -> str:
        tool = self.record.tool
        rule = "unbound: keep" if "*" in tool else policy_text(self._scope, tool, "unbound: keep")
        return f"To pass a stand-in on, set `{rule}`"

    def _shown(self, path: Path) -> str:
        if ".".join(path) in self.rule.bindings:
            return ".".join(path)
        return ".".join(map(self._scope.safe_name, path)) or "**"
