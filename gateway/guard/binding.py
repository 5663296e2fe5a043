"""The binding decision: which arguments of a call get real values, or why the call is refused."""

from dataclasses import dataclass, field

from gateway.errors import Refusal
from gateway.finding.scanner import Hit, Reading
from gateway.finding.stand_ins import Token
from gateway.finding.values import Reach, looks_common
from gateway.guard import conditions, restore, round_trip, schemas
from gateway.guard.channel import Channel
from gateway.guard.damage import has_damaged_token
from gateway.guard.part import json_in_string
from gateway.guard.protected import is_secret
from gateway.guard.replace import label_of, mode_of, stand_in_for, value_at
from gateway.guard.scope import NoState, Scope
from gateway.guard.shapes import DATA, Arguments, at
from gateway.guard.tally import CallRecord, Flow, Stopped
from gateway.guard.tools import node_problem, policy_text, rule_of, unbound_of, yaml_key
from gateway.guard.tree import Leaf, Place, edited, leaves_of, text_of
from gateway.policy.model import Binding, Path, binding_for
from gateway.text.exact_json import BadJson, Json
from gateway.text.spans import Edit, splice, undoing


class CallRefused(Refusal):
    def __init__(self, message: str, call: Arguments, *, ask_again: bool) -> None:
        super().__init__("tool_call_refused", message)
        self.call = call
        self.ask_again = ask_again
        """The policy wants the model told, and given one more try."""


@dataclass(slots=True)
class Decision:
    """An accepted call. None of it takes effect until every call of the reply is accepted."""

    call: Arguments
    written: Json
    """The arguments as the model wrote them."""
    record: CallRecord
    delivered: Json = None
    masked: bool = False
    memos: dict[str, Json] = field(default_factory=dict)
    approvals: set[str] = field(default_factory=set)
    """The endpoints that must say yes before it is delivered."""


class Binder:
    def __init__(self, scope: Scope, call: Arguments, arguments: Json) -> None:
        self._scope = scope
        self._call = call
        rule_name, self._rule = rule_of(scope, call.tool)
        self._unbound = unbound_of(scope, call.tool, self._rule)
        self._node_problem = node_problem(scope, call.tool)
        self._filled = {tuple(p.split(".")): b for p, b in self._rule.bindings.items() if b.state}
        self._used: list[tuple[Path, str, Binding]] = []
        name = call.tool if rule_name == call.tool else scope.safe_name(call.tool)
        self._decision = Decision(call, arguments, CallRecord(name, rule_name))
        scope.tally.calls.append(self._decision.record)

    def decide(self) -> Decision:
        decision = self._decision
        arguments = decision.written
        if not isinstance(arguments, str) or self._call.raw:
            decision.delivered = self._bind(arguments)
            return decision
        try:
            wrapped = json_in_string(arguments if arguments.strip() or not self._filled else "{}")
            bound = self._bind(wrapped.inner)
            decision.delivered = arguments if bound is wrapped.inner else wrapped.wrap(bound)
        except BadJson as problem:
            self._refuse_if_sensitive(arguments, problem)
            decision.delivered = arguments
        return decision

    def _bind(self, arguments: Json) -> Json:
        edits: list[tuple[Place, Json]] = []
        for leaf in leaves_of(arguments, DATA):
            if not any(leaf.keys[: len(path)] == path for path in self._filled):
                new = self._bind_leaf(leaf)
                if new is not leaf.value:
                    edits.append((leaf.place, new))
        bound = edited(arguments, edits)
        for path, binding in self._filled.items():
            bound = self._fill(bound, path, binding)
        for path, cls, binding in self._used:
            if (failed := conditions.unmet(binding, bound)) is not None:
                reason = f"the binding's `when` does not hold for `{failed}`"
                raise self._refusal(path, cls, "condition", reason, unbound=True)
            if binding.approval:
                self._decision.approvals.add(binding.approval)
        return bound

    def _bind_leaf(self, leaf: Leaf) -> Json:
        scope, path = self._scope, leaf.keys
        text = text_of(leaf.value)
        reading = scope.scanner.read(text)
        self._refuse_unusable(reading, path)
        bound = None if leaf.is_key or self._node_problem else binding_for(self._rule, path)
        binding = bound[1] if bound else None
        whole = len(reading.tokens) == 1 and reading.tokens[0][:2] == (0, len(text))
        if binding and binding.token_only and not whole:
            raise self._refusal(path, "", "token_only", "it must be a token and nothing else")
        if binding is None and self._unbound == "reveal" and not leaf.is_key:
            return self._as_reply_text(leaf, reading, whole=whole)
        edits = [e for hit in self._raw_values(reading) if (e := self._judge(leaf, hit, binding))]
        for token in reading.tokens:
            if (restored := self._restore(leaf, token, binding, whole=whole)) is None:
                continue
            if whole:
                return self._deliver_whole(leaf, token.cls, restored[2])
            edits.append(restored)
        return self._deliver(leaf, sorted(edits)) if edits else leaf.value

    def _restore(
        self, leaf: Leaf, token: Token, binding: Binding | None, *, whole: bool
    ) -> tuple[int, int, Json] | None:
        classes = binding.classes if binding else ()
        value = restore.release(self._scope, token, classes, any_class_held=True)
        if value is None or binding is None:
            self._keep_or_refuse(leaf, token.cls, "a token")
            return None
        try:
            edit: tuple[int, int, Json] = (
                (0, 0, restore.as_argument(value))
                if whole and not binding.within
                else restore.as_edit(value, leaf.value, token, binding.within)
            )
        except restore.UnsafeValue:
            reason = "the value has characters that no quoting makes safe in a shell command"
            raise self._refusal(leaf.keys, token.cls, "unsafe_in_shell", reason) from None
        self._grant(leaf.keys, token.cls, binding)
        return edit

    def _raw_values(self, reading: Reading) -> list[Hit]:
        """What the model should never have seen. It is judged as its token would be."""

        def is_guarded(hit: Hit) -> bool:
            if hit.known and looks_common(hit.known.text):
                return False
            if is_secret(hit) or (hit.known and hit.known.reach is Reach.REGISTERED):
                return True
            rule = self._scope.policy.classes[hit.cls]
            return hit.known is not None and (not rule.built_in or bool(rule.fields))

        return self._scope.scanner.merge(list(filter(is_guarded, self._scope.hits(reading))))

    def _judge(self, leaf: Leaf, hit: Hit, binding: Binding | None) -> Edit | None:
        text = text_of(leaf.value)
        value = hit.known or value_at(text, hit)
        restorable = binding and mode_of(self._scope, hit.cls) == "token"
        if binding and restorable and restore.is_held_as(self._scope, value, binding.classes):
            self._grant(leaf.keys, hit.cls, binding)
            return None
        self._keep_or_refuse(leaf, label_of(hit.cls), "a raw value")
        self._scope.tally.stopped[Stopped("reply", label_of(hit.cls), "token")] += 1
        self._decision.masked = True
        return hit.start, hit.end, stand_in_for(self._scope, text, hit)

    def _as_reply_text(self, leaf: Leaf, reading: Reading, *, whole: bool) -> Json:
        token = reading.tokens[0] if whole else None
        if token and (value := restore.release(self._scope, token, self._scope.reveals)):
            self._decision.record.flows.append(Flow(self._shown(leaf.keys), token.cls, "restored"))
            self._scope.tally.revealed[token.cls] += 1
            return self._deliver_whole(leaf, token.cls, restore.as_argument(value))
        channel = Channel(self._scope, reveal=True, replayed=None)
        channel.close(reading.text)
        self._decision.masked |= channel.masked
        return self._deliver(leaf, channel.edits) if channel.edits else leaf.value

    def _deliver_whole(self, leaf: Leaf, cls: str, value: Json) -> Json:
        value = self._fitted(leaf.keys, cls, value)
        self._remember(self._call.tool, leaf.keys, value, {"was": leaf.value})
        return value

    def _deliver(self, leaf: Leaf, edits: list[Edit]) -> str:
        text = text_of(leaf.value)
        delivered = splice(text, edits)
        if any(path == leaf.keys for path, _, _ in self._used):
            self._fitted(leaf.keys, "", delivered)
        # Only tokens are put back. Anything else that was replaced must not be stored or sent.
        undo = [edit for edit in undoing(edits, text) if self._scope.scanner.read(edit[2]).tokens]
        if undo:
            self._remember(self._call.tool, leaf.keys, delivered, round_trip.edits_memo(undo))
        return delivered

    def _fill(self, arguments: Json, path: Path, binding: Binding) -> Json:
        try:
            if self._node_problem:
                raise NoState(self._node_problem)
            value = self._fitted(path, "", self._scope.read_state(binding.state or ""))
        except NoState as problem:
            reason = f"it is filled from state `{binding.state}`, but {problem}"
            raise self._refusal(path, "", "state", reason) from None
        if not isinstance(arguments, dict):
            raise self._refusal(path, "", "state", "the arguments are not an object")
        depth = 1
        while depth < len(path) and isinstance(at(arguments, *path[:depth]), dict):
            depth += 1
        *outer, key = path[:depth]
        parent, filling = at(arguments, *outer), value
        for step in reversed(path[depth:]):
            filling = {step: filling}
        memo = {"depth": depth} | ({"was": parent[key]} if key in parent else {})
        self._remember(f"{self._call.tool}\0state", path, value, memo)
        self._grant(path, "state", binding)
        return edited(arguments, [(tuple(outer), parent | {key: filling})])

    def _fitted(self, path: Path, cls: str, value: Json) -> Json:
        value, fits = schemas.fitted(value, self._scope.schemas.get(self._call.tool), path)
        if not fits:
            raise self._refusal(
                path, cls, "schema", "the real value does not fit the tool's schema"
            )
        return value

    def _grant(self, path: Path, cls: str, binding: Binding) -> None:
        record = self._decision.record
        record.decision = "restored"
        if (path, cls, binding) not in self._used:
            record.flows.append(
                Flow(self._shown(path), cls, "filled" if binding.state else "restored")
            )
            self._used.append((path, cls, binding))

    def _remember(self, tool: str, path: Path, delivered: Json, memo: Json) -> None:
        self._decision.memos[round_trip.argument_id(self._scope.session, tool, path, delivered)] = (
            memo
        )

    def _refuse_unusable(self, reading: Reading, path: Path) -> None:
        scope = self._scope
        if has_damaged_token(scope, reading):
            reason = "it holds a damaged token. A token must be copied exactly"
            raise self._refusal(path, "", "damaged_token", reason, mistaken=True)
        for token in reading.tokens:
            try:
                restore.release(scope, token, ())
            except restore.UnknownToken:
                cls = token.cls if token.cls in scope.policy.classes else ""
                reason = "its token is unknown in this session, or has expired"
                raise self._refusal(path, cls, "unknown_token", reason, mistaken=True) from None
        text = reading.view.text if reading.view else reading.text
        if self._unbound in ("keep", "reveal") or ("[" not in text and "*" not in text):
            return
        if any(
            shown in text for shown in scope.lossy_stand_ins if shown.strip("*") or shown == text
        ):
            reason = (
                "it holds a hidden, hinted or masked stand-in, which has no way back. Give the"
                " class `mode: token` and bind it, fill it from state, or set `unbound: keep`"
            )
            raise self._refusal(path, "", "lossy_stand_in", reason, unbound=True)

    def _refuse_if_sensitive(self, arguments: str, problem: BadJson) -> None:
        reading = self._scope.scanner.read(arguments)
        if reading.tokens or has_damaged_token(self._scope, reading) or self._raw_values(reading):
            reason = f"they hold a token or a protected value, and are not valid JSON ({problem})"
            raise self._refusal((), "", "invalid_arguments", reason)

    def _keep_or_refuse(self, leaf: Leaf, cls: str, what: str) -> None:
        shown = self._shown(leaf.keys)
        if self._unbound in ("keep", "reveal"):
            if (flow := Flow(shown, cls, "kept")) not in self._decision.record.flows:
                self._decision.record.flows.append(flow)
            return
        if self._node_problem:
            raise self._refusal(leaf.keys, cls, "node", self._node_problem, unbound=True)
        reason = f"it holds {what}, and no binding allows that. {self._advice(leaf, cls)}"
        if leaf.is_key:
            reason = f"{what} stands in a key, where nothing is restored. {self._advice(leaf, cls)}"
        raise self._refusal(
            leaf.keys, cls, "key" if leaf.is_key else "unbound", reason, unbound=True
        )

    def _advice(self, leaf: Leaf, cls: str) -> str:
        """YAML to paste, but never with a wildcard that would allow more than this call."""
        scope, tool, path = self._scope, self._decision.record.tool, self._shown(leaf.keys)
        if "*" in tool:
            return "Give the tool a plain name, and a rule in the policy"
        keep = f"To pass a stand-in on, set `{policy_text(scope, tool, 'unbound: keep')}`"
        if leaf.is_key:
            return keep
        if cls not in scope.policy.classes or mode_of(scope, cls) != "token":
            return f"Only a class with `mode: token` can be bound. {keep}"
        if leaf.keys and ("*" in path or any("." in key for key in leaf.keys)):
            return f"The argument's name cannot stand in a policy; `*` matches any one key. {keep}"
        bind = policy_text(scope, tool, f"bindings: {{{yaml_key(path)}: {cls}}}")
        return f"To restore it there, add `{bind}` to the policy. {keep}"

    def _refusal(
        self,
        path: Path,
        cls: str,
        code: str,
        reason: str,
        *,
        unbound: bool = False,
        mistaken: bool = False,
    ) -> CallRefused:
        record, shown = self._decision.record, self._shown(path)
        record.decision, record.reason = "refused", code
        record.flows[:] = [Flow(shown, cls, "refused")]
        if cls in self._scope.policy.classes:
            self._scope.tally.stopped[Stopped("reply", cls, "refused")] += 1
        where = f"argument `{shown}`" if path else "its arguments"
        about = f" (class {cls})" if cls else ""
        ask_again = (unbound and self._unbound == "ask_again") or (
            mistaken and self._scope.policy.damaged_tokens == "ask_again"
        )
        message = f"The gateway refused a call to `{record.tool}` at {where}{about}: {reason}."
        return CallRefused(message, self._call, ask_again=ask_again)

    def _shown(self, path: Path) -> str:
        if ".".join(path) in self._rule.bindings:
            return ".".join(path)
        return ".".join(map(self._scope.safe_name, path)) or "**"
