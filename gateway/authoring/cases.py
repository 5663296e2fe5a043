"""Running the `tests:` of a policy. A failure says which entry failed, never what it holds."""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.authoring.sandbox import Sandbox
from gateway.core.context import Scope
from gateway.core.replace import stand_in
from gateway.core.shapes import DATA, Arguments
from gateway.core.stand_ins import HIDDEN, TOKEN
from gateway.core.tree import edited, leaves_of
from gateway.core.values import Reach, Value
from gateway.engine.rules import Guard
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import CallRefused
from gateway.policy.checks import PLACEHOLDER
from gateway.policy.model import Case
from gateway.text.exact_json import Json
from gateway.workflow.state import State


class Result(NamedTuple):
    name: str
    failures: list[str]


def run_case(guard: Guard, case: Case) -> Result:
    sandbox = Sandbox(guard, case.node)
    try:
        shown = sandbox.text(case.send)
        failures = [*_text_failures(case, shown), *_call_failures(sandbox.scope, case, shown)]
    except Refusal as refusal:
        failures = [refusal.message]
    name = case.name
    for hidden in sorted(case.hides, key=len, reverse=True):
        name = name.replace(hidden, HIDDEN)
    return Result(sandbox.text(name), failures)


def _text_failures(case: Case, shown: str) -> Iterator[str]:
    outside_tokens = TOKEN.sub("\0", shown)  # whose random letters could spell a short entry
    for number, text in enumerate(case.hides, start=1):
        if text in outside_tokens:
            yield f"entry {number} of `hides` would reach the model"
    for number, text in enumerate(case.shows, start=1):
        if text not in outside_tokens:
            yield f"entry {number} of `shows` would be kept from the model"


def _call_failures(scope: Scope, case: Case, shown: str) -> Iterator[str]:
    if case.call is None:
        return
    server = case.call.partition("/")[0]
    scope.mcp_server = server if server in scope.policy.mcp_servers and "/" in case.call else None
    state = State(scope.policy, scope.scanner, scope.session, scope.node)
    for namespace, stored in case.state.items():
        state.write(namespace, stored)
    scope.read_state = state.fill
    call = Arguments(case.call, raw=isinstance(case.arguments, str))
    why = ""
    try:
        ReplyGuard(scope).scan(_as_the_model_writes(scope, case.arguments, shown), call)
        kept = any(flow.outcome == "kept" for flow in scope.tally.calls[-1].flows)
        outcome = "kept" if kept else "allowed"
    except CallRefused as refusal:
        outcome, why = "refused", f". {refusal.message}"
    if outcome != case.expect:
        yield f"the call is {outcome}, not {case.expect}{why}"


def _as_the_model_writes(scope: Scope, arguments: Json, shown: str) -> Json:
    tokens = {match[1]: match[0] for match in reversed(list(TOKEN.finditer(shown)))}

    def stand_in_of(cls: str) -> str:
        written = tokens.get(cls) or stand_in(scope, Value(cls, f"any-{cls}", Reach.NOWHERE))
        if not TOKEN.fullmatch(written):
            scope.lossy_stand_ins.add(written)
        return written

    edits = [
        (leaf.place, PLACEHOLDER.sub(lambda match: stand_in_of(match[1]), leaf.value))
        for leaf in leaves_of(arguments, DATA)
        if isinstance(leaf.value, str) and PLACEHOLDER.search(leaf.value)
    ]
    return edited(arguments, edits)
