"""Running the `tests:` of a policy. A failure says which entry failed, never what it holds."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gateway.authoring.sandbox import Sandbox
from gateway.core.context import Context
from gateway.core.learn import stand_in
from gateway.core.shapes import DATA
from gateway.core.stand_ins import HIDDEN, TOKEN
from gateway.core.tree import edited, leaves_of
from gateway.core.values import Plaintext
from gateway.engine.data import bound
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
        failures = [*_text_failures(case, shown), *_call_failures(sandbox.context, case, shown)]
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


def _call_failures(context: Context, case: Case, shown: str) -> Iterator[str]:
    if case.call is None:
        return
    server = case.call.partition("/")[0]
    if server in context.policy.mcp_servers and "/" in case.call:
        context = replace(context, mcp_server=server)
    state = State(context.policy, context.scanner, context.session, context.node)
    for namespace, stored in case.state.items():
        state.write(namespace, stored)
    written, lossy = _as_the_model_writes(context, case.arguments, shown)
    facts = replace(context.facts, lossy_stand_ins=context.facts.lossy_stand_ins | lossy)
    why = ""
    try:
        bound(ReplyGuard(context.knowing(facts)), case.call, written)
        kept = any(flow.outcome == "kept" for flow in context.tally.calls[-1].flows)
        outcome = "kept" if kept else "allowed"
    except CallRefused as refusal:
        outcome, why = "refused", f". {refusal.message}"
    if outcome != case.expect:
        yield f"the call is {outcome}, not {case.expect}{why}"


def _as_the_model_writes(context: Context, arguments: Json, shown: str) -> tuple[Json, set[str]]:
    """Also the stand-ins in them that are no tokens."""
    lossy = set()
    tokens = {match[1]: match[0] for match in reversed(list(TOKEN.finditer(shown)))}

    def stand_in_of(cls: str) -> str:
        written = tokens.get(cls) or stand_in(context, Plaintext(cls, f"any-{cls}"))
        if not TOKEN.fullmatch(written):
            lossy.add(written)
        return written

    edits = [
        (leaf.place, PLACEHOLDER.sub(lambda match: stand_in_of(match[1]), leaf.value))
        for leaf in leaves_of(arguments, DATA)
        if isinstance(leaf.value, str) and PLACEHOLDER.search(leaf.value)
    ]
    return edited(arguments, edits), lossy
