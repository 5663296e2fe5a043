"""A reply that is only observed. The model saw real values, so its calls hold them as they are."""

from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from gateway.core import conditions
from gateway.core.binding import Decision, Objection
from gateway.core.context import Context
from gateway.core.hits import label_of
from gateway.core.shapes import DATA, Arguments
from gateway.core.tools import node_problem, rule_of, unbound_of
from gateway.core.tree import Leaf, Place, leaves_of, text_of
from gateway.core.values import Plaintext
from gateway.inbound import quoting
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import Verdict
from gateway.policy.rules import binding_for
from gateway.text.exact_json import BadJson, Json, dump, parse
from gateway.work.deadline import checkpoint

_LONGEST_UNSEARCHED = 16


class WatchingGuard(ReplyGuard):
    """Records what would have become of each call, had the model been given tokens."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._seen: set[tuple[Arguments, bytes]] = set()

    def _release(self, calls: list[Leaf]) -> list[tuple[Place, Json]]:
        for leaf in calls:
            call = cast(Arguments, leaf.role)
            if (key := (call, dump(leaf.value))) not in self._seen:
                self._seen.add(key)
                Verdict(self.context, call, foreseen(self.context, call, leaf.value))
        return []


def foreseen(context: Context, call: Arguments, arguments: Json) -> Decision:
    """Which class stands in which argument, and whether a binding allows that."""
    if isinstance(arguments, str) and not call.raw:
        with suppress(BadJson):
            arguments = parse(arguments)
    rule, decision = rule_of(context, call.tool)[1], Decision()
    keeps = unbound_of(context, call.tool, rule) in ("keep", "reveal")
    for leaf in leaves_of(arguments, DATA):
        checkpoint()
        path, text = leaf.keys, text_of(leaf.value)
        bound = None if leaf.is_key or node_problem(context, call.tool) else binding_for(rule, path)
        for start, end, classes in _values_in(context, text):
            cls = label_of(classes[0])
            if bound and (bound[1].state or not set(classes).isdisjoint(bound[1].classes)):
                decision.flows[path, cls, "restored"] = None
                if conditions.unmet(bound[1], arguments) is not None:
                    decision.objections.append(Objection(path, cls, "condition", ""))
            elif keeps:
                decision.flows[path, cls, "kept"] = None
            elif (path, cls, "refused") not in decision.flows:
                decision.flows[path, cls, "refused"] = None
                within = quoting.within_for(text, start, end, path)
                code = "key" if leaf.is_key else "unbound"
                code = code if context.scanner.modes[classes[0]] == "token" else "lossy_stand_in"
                decision.objections.append(Objection(path, cls, code, "", within))
    return decision


def _values_in(context: Context, text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each value that the request held, with its classes: first the one that names its token."""
    known = [hit for hit in context.hits(context.read(text)) if hit.known]
    twins: dict[tuple[int, int], list[str]] = {}
    for hit in known:
        twins.setdefault((hit.start, hit.end), []).append(hit.cls)
    for hit in context.scanner.merge(known):
        yield hit.start, hit.end, [hit.cls, *twins.get((hit.start, hit.end), ())]
    if not known and len(text) <= _LONGEST_UNSEARCHED:  # too short to be searched for, as `Li` is
        session = context.session
        for cls in context.policy.classes:
            ids = (session.id_of(Plaintext(cls, text, literal)) for literal in (False, True))
            held = {*map(session.value_of, ids)} - {None}
            # On `/mcp` a call comes without the conversation that it belongs to.
            if held if context.mcp_server else held & context.facts.replaced:
                yield 0, len(text), [cls]
