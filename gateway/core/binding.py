"""The binding decision: which arguments of a call get real values, and all that is against it."""

from typing import NamedTuple, Protocol

from msgspec import Struct, field

from gateway.core import conditions, release
from gateway.core.context import Context
from gateway.core.hits import Hit, is_secret, label_of
from gateway.core.interfaces import Reading
from gateway.core.learn import stand_in_for
from gateway.core.memos import MADE_UP
from gateway.core.shapes import DATA, Arguments
from gateway.core.tally import FlowOutcome, Stopped
from gateway.core.tools import node_problem, rule_of, unbound_of
from gateway.core.tree import Leaf, Place, edited, leaves_of, places_for, text_of
from gateway.core.values import REGISTERED, TO_SEARCH, Plaintext, looks_common
from gateway.errors import UnsafeValue
from gateway.policy.rules import STATE_CLASS, Binding, Path, binding_for
from gateway.text.exact_json import Json
from gateway.text.spans import Edit, splice
from gateway.work.deadline import checkpoint

Released = list[tuple[int, int, Plaintext]]


class Objection(NamedTuple):
    path: Path
    cls: str
    code: str
    reason: str
    within: str | None = None


class Change(NamedTuple):
    """One leaf as the model wrote it and as it is delivered, for putting it back on replay."""

    leaf: Leaf
    delivered: Json
    edits: list[Edit]
    released: Released


class Decision(Struct):
    """None of it takes effect unless no call of the reply has an objection."""

    delivered: Json = None
    objections: list[Objection] = field(default_factory=list)
    flows: dict[tuple[Path, str, FlowOutcome], None] = field(default_factory=dict)
    stopped: list[Stopped] = field(default_factory=list)
    approvals: set[str] = field(default_factory=set)
    """The endpoints that must say yes before it is delivered."""
    changes: list[Change] = field(default_factory=list)
    filled: list[tuple[str, Place, Json]] = field(default_factory=list)
    """The path in state, the place in the arguments, and the value."""
    made_up: list[str] = field(default_factory=list)
    """The ids of memos for values that the model wrote itself."""


class Writer(Protocol):
    """Writes released values into one leaf. It can object to a call, and can release nothing."""

    def read(self, text: str, binding: Binding | None) -> Reading: ...

    def objection_to(self, reading: Reading, binding: Binding | None) -> tuple[str, str] | None: ...

    def edits_for(self, leaf: Leaf, values: Released, within: str | None) -> list[Edit]: ...

    def within_for(self, leaf: Leaf, start: int, end: int) -> str | None: ...

    def fitted(self, path: Path, value: Json) -> tuple[Json, bool]: ...

    def as_reply_text(self, leaf: Leaf, reading: Reading) -> Change: ...

    def filled(self, arguments: Json, place: Place, value: Json) -> tuple[Place, Json]: ...


class Binder:
    def __init__(self, context: Context, call: Arguments, writer: Writer) -> None:
        self._context = context
        self._writer = writer
        self._rule = rule = rule_of(context, call.tool)[1]
        self._unbound = unbound_of(context, call.tool, rule)
        self._node_problem = node_problem(context, call.tool)
        self._filled = {tuple(p.split(".")): b for p, b in rule.bindings.items() if b.state}
        self._used: dict[int, tuple[Path, str, Binding]] = {}
        self._decision = Decision()

    def decide(self, arguments: Json) -> Decision:
        decision, unchanged = self._decision, set()
        for leaf in leaves_of(arguments, DATA):
            is_filled = any(leaf.keys[: len(path)] == path for path in self._filled)
            same = leaf.keys, leaf.is_key, leaf.value, type(leaf.value)
            if is_filled or same in unchanged:
                continue
            checkpoint()
            if (change := self._bind_leaf(leaf)) and change.edits:
                decision.changes.append(change)
            else:
                unchanged.add(same)  # a list of records repeats its keys, and many values
        bound = edited(arguments, [(c.leaf.place, c.delivered) for c in decision.changes])
        for path, binding in self._filled.items():
            bound = self._fill(bound, path, binding)
        for path, cls, binding in self._used.values():
            if (failed := conditions.unmet(binding, bound)) is not None:
                self._object(
                    path, cls, "condition", f"the binding's `when` does not hold for `{failed}`"
                )
            if binding.approval:
                decision.approvals.add(binding.approval)
        if decision.objections:
            return Decision(arguments, decision.objections, decision.flows)
        decision.delivered = bound
        return decision

    def raw_values(self, reading: Reading) -> list[Hit]:
        """What the model should never have seen. It is judged as its token would be."""
        return self._context.scanner.merge(
            list(filter(self._is_guarded, self._context.hits(reading)))
        )

    def _bind_leaf(self, leaf: Leaf) -> Change | None:
        context, path, text = self._context, leaf.keys, text_of(leaf.value)
        bound = None if leaf.is_key or self._node_problem else binding_for(self._rule, path)
        binding = bound[1] if bound else None
        reading = self._writer.read(text, binding)
        whole = len(reading.tokens) == 1 and reading.tokens[0][:2] == (0, len(text))
        self._trust_made_up(reading)
        if objection := self._writer.objection_to(reading, binding):
            return self._object(path, "", *objection)
        values = [release.held(context, token) for token in reading.tokens]
        if None in values:
            cls = reading.tokens[values.index(None)].cls
            reason = "its token is unknown in this session, or has expired"
            return self._object(
                path, cls * (cls in context.policy.classes), "unknown_token", reason
            )
        if binding and binding.token_only and not whole:
            return self._object(path, "", "token_only", "it must be a token and nothing else")
        if binding is None and self._unbound == "reveal" and not leaf.is_key:
            change = self._writer.as_reply_text(leaf, reading)
            return self._checked(change) if whole else change
        edits = [e for hit in self.raw_values(reading) if (e := self._judge(leaf, hit, binding))]
        released: Released = []
        for token, value in zip(reading.tokens, values, strict=True):
            if binding and value and (opened := release.to_argument(context, value, binding)):
                self._use(path, token.cls, binding)
                released.append((token.start, token.end, opened))
            else:
                self._keep_or_object(leaf, token.start, token.end, token.cls, "a token")
        if not (binding and released):
            return Change(leaf, splice(text, edits), edits, [])
        if whole and not binding.within:
            only = released[0][2]
            return self._checked(
                Change(leaf, release.as_json(only), [(0, len(text), only.text)], released)
            )
        try:
            edits = sorted(edits + self._writer.edits_for(leaf, released, binding.within))
        except UnsafeValue as unsafe:
            return self._object(path, released[0][2].cls, unsafe.code, unsafe.reason)
        return self._checked(Change(leaf, splice(text, edits), edits, released))

    def _checked(self, change: Change) -> Change | None:
        """Against the schema that the client wrote, which was relaxed for the model."""
        if not change.released:
            return change
        path, cls = change.leaf.keys, change.released[0][2].cls
        self._decision.flows[path, cls, "restored"] = None
        delivered, fits = self._writer.fitted(path, change.delivered)
        if not fits:
            return self._object(
                path, cls, "schema", "the real value does not fit the tool's schema"
            )
        is_whole = change.released[0][:2] == (0, len(text_of(change.leaf.value)))
        return change._replace(delivered=delivered) if is_whole else change

    def _judge(self, leaf: Leaf, hit: Hit, binding: Binding | None) -> Edit | None:
        context, text = self._context, text_of(leaf.value)
        mode = context.scanner.modes[hit.cls]
        value = (
            hit.known.plaintext(TO_SEARCH) if hit.known else context.scanner.meaning_of(text, hit)
        )
        if binding and mode == "token" and release.is_held_as(context, value, binding.classes):
            self._use(leaf.keys, hit.cls, binding)
            return None
        self._keep_or_object(leaf, hit.start, hit.end, label_of(hit.cls), "a raw value")
        self._decision.stopped.append(Stopped("reply", label_of(hit.cls), mode))
        return hit.start, hit.end, stand_in_for(context, text, hit)

    def _is_guarded(self, hit: Hit) -> bool:
        known = hit.known
        if known and (looks_common(known.text(TO_SEARCH)) or self._context.is_ordinary(known)):
            return False
        if is_secret(hit) or (known and known.reach is REGISTERED):
            return True
        rule = self._context.policy.classes[hit.cls]
        return known is not None and (not rule.built_in or bool(rule.fields))

    def _trust_made_up(self, reading: Reading) -> None:
        """A value that the session knows is found as such, and is still judged."""
        context, detected, reading.detected = self._context, reading.detected, []
        for hit in detected:
            if context.policy.classes[hit.cls].in_replies == "trust":
                text = reading.text[hit.start : hit.end]
                self._decision.made_up.append(MADE_UP.id(context.session, hit.cls, text))
            else:
                reading.detected.append(hit)

    def _fill(self, arguments: Json, path: Path, binding: Binding) -> Json:
        problem = self._node_problem or "the arguments are not an object" * (
            type(arguments) is not dict
        )
        if isinstance(opened := problem or release.from_state(self._context, binding), str):
            self._object(
                path, "", "state", f"it is filled from state `{binding.state}`, but {opened}"
            )
            return arguments
        value, fits = self._writer.fitted(path, release.as_json(opened))
        if not fits:
            self._object(path, "", "schema", "the real value does not fit the tool's schema")
        self._use(path, STATE_CLASS, binding)
        places = places_for(arguments, path)
        self._decision.filled += [(binding.state or "", place, value) for place in places]
        return edited(arguments, [self._writer.filled(arguments, place, value) for place in places])

    def _use(self, path: Path, cls: str, binding: Binding) -> None:
        self._decision.flows[path, cls, "filled" if binding.state else "restored"] = None
        self._used.setdefault(id(binding), (path, cls, binding))

    def _keep_or_object(self, leaf: Leaf, start: int, end: int, cls: str, what: str) -> None:
        if self._unbound in ("keep", "reveal"):
            self._decision.flows[leaf.keys, cls, "kept"] = None
        elif self._node_problem:
            self._object(leaf.keys, cls, "node", self._node_problem)
        elif leaf.is_key:
            self._object(
                leaf.keys, cls, "key", f"{what} stands in a key, where nothing is restored"
            )
        elif (leaf.keys, cls, "refused") not in self._decision.flows:
            reason = f"it holds {what}, and no binding allows that"
            self._object(
                leaf.keys, cls, "unbound", reason, self._writer.within_for(leaf, start, end)
            )

    def _object(
        self, path: Path, cls: str, code: str, reason: str, within: str | None = None
    ) -> Change | None:
        self._decision.flows[path, cls, "refused"] = None
        self._decision.objections.append(Objection(path, cls, code, reason, within))
        return None
