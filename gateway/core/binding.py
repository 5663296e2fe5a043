"""The binding decision: which arguments of a call get real values, or why the call is refused."""

from msgspec import Struct, field

from gateway.core import conditions, round_trip
from gateway.core import release as restore
from gateway.core.context import NoState, Scope
from gateway.core.hits import Hit, is_secret
from gateway.core.parts import json_in_string
from gateway.core.replace import label_of, stand_in_for, value_at
from gateway.core.shapes import DATA, Arguments
from gateway.core.stand_ins import Token
from gateway.core.tally import CallRecord, Stopped
from gateway.core.tools import node_problem
from gateway.core.tree import Leaf, Place, edited, leaves_of, places_for, text_of, value_in
from gateway.core.values import Plaintext, Reach, Value, looks_common
from gateway.errors import UnsafeValue
from gateway.finding.scanner import Reading
from gateway.inbound import patches, quoting
from gateway.inbound.channel import Channel
from gateway.inbound.damage import has_damaged_token, has_lossy_stand_in
from gateway.inbound.verdict import Verdict
from gateway.outbound import schemas
from gateway.policy.model import STATE_CLASS, Binding, Path, binding_for
from gateway.text.exact_json import BadJson, Json
from gateway.text.spans import Edit, splice, undoing


class Decision(Struct):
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
    restored: list[Value] = field(default_factory=list)
    filled: dict[str, Json] = field(default_factory=dict)
    """By the path in state that each came from."""


class Binder:
    def __init__(self, scope: Scope, call: Arguments, arguments: Json) -> None:
        self._scope = scope
        self._call = call
        self._verdict = verdict = Verdict(scope, call)
        self._keeps = verdict.unbound in ("keep", "reveal")
        self._node_problem = node_problem(scope, call.tool)
        self._filled = {tuple(p.split(".")): b for p, b in verdict.rule.bindings.items() if b.state}
        self._used: dict[int, tuple[Path, str, Binding]] = {}
        self._decision = Decision(call, arguments, verdict.record)

    def decide(self) -> Decision:
        decision = self._decision
        arguments = decision.written
        if not isinstance(arguments, str) or self._call.raw:
            decision.delivered = self._bind(arguments)
            return decision
        try:
            is_blank = self._filled and arguments.strip() in ("", "null")
            wrapped = json_in_string("{}" if is_blank else arguments)
            bound = self._bind(wrapped.inner)
            decision.delivered = arguments if bound is wrapped.inner else wrapped.wrap(bound)
        except BadJson as problem:
            self._refuse_if_sensitive(arguments, problem)
            decision.delivered = arguments
        return decision

    def _bind(self, arguments: Json) -> Json:
        edits: list[tuple[Place, Json]] = []
        unchanged: set[object] = set()
        for leaf in leaves_of(arguments, DATA):
            is_filled = self._filled and any(leaf.keys[: len(p)] == p for p in self._filled)
            same = leaf.keys, leaf.is_key, leaf.value, type(leaf.value)
            if is_filled or same in unchanged:
                continue
            if (new := self._bind_leaf(leaf)) is leaf.value:
                unchanged.add(same)  # a list of records repeats its keys, and many values
            else:
                edits.append((leaf.place, new))
        bound = edited(arguments, edits)
        for path, binding in self._filled.items():
            bound = self._fill(bound, path, binding)
        for path, cls, binding in self._used.values():
            if (failed := conditions.unmet(binding, bound)) is not None:
                reason = f"the binding's `when` does not hold for `{failed}`"
                raise self._verdict.refusal(path, cls, "condition", reason)
            if binding.approval:
                self._decision.approvals.add(binding.approval)
        return bound

    def _bind_leaf(self, leaf: Leaf) -> Json:
        path, text = leaf.keys, text_of(leaf.value)
        reading = self._scope.scanner.read(text)
        self._refuse_unusable(reading, path)
        self._trust_made_up(reading)
        bound = None if leaf.is_key or self._node_problem else binding_for(self._verdict.rule, path)
        binding = bound[1] if bound else None
        whole = len(reading.tokens) == 1 and reading.tokens[0][:2] == (0, len(text))
        if binding and binding.token_only and not whole:
            raise self._verdict.refusal(
                path, "", "token_only", "it must be a token and nothing else"
            )
        if binding and binding.within == "patch_script":
            self._refuse_unless_only_patches(reading, path)
        if binding is None and self._verdict.unbound == "reveal" and not leaf.is_key:
            return self._as_reply_text(leaf, reading, whole=whole)
        edits = [e for hit in self._raw_values(reading) if (e := self._judge(leaf, hit, binding))]
        restored = [
            e for t in reading.tokens if (e := self._restore(leaf, t, binding, whole=whole))
        ]
        if restored and whole:
            return self._deliver_whole(leaf, reading.tokens[0].cls, restored[0][2])
        delivered = self._deliver(leaf, sorted(edits + restored))
        if restored:
            self._fitted(path, reading.tokens[0].cls, delivered)
        return delivered

    def _restore(
        self, leaf: Leaf, token: Token, binding: Binding | None, *, whole: bool
    ) -> tuple[int, int, Json] | None:
        classes = binding.classes if binding else ()
        value = restore.release(self._scope, token, classes)
        if value is None or binding is None:
            self._keep_or_refuse(leaf, token.cls, "a token")
            return None
        self._grant(leaf.keys, token.cls, binding)
        self._decision.restored.append(value)
        if whole and not binding.within:
            return token.start, token.end, restore.as_argument(value)
        try:
            plain = Plaintext(value.cls, value.text, value.literal, value.spelling)
            spans = [(token.start, token.end, plain)]
            return quoting.edits_for(leaf.value, spans, binding.within, leaf.keys)[0]
        except UnsafeValue as unsafe:
            raise self._verdict.refusal(leaf.keys, token.cls, unsafe.code, unsafe.reason) from None

    def _refuse_unless_only_patches(self, reading: Reading, path: Path) -> None:
        if (reading.tokens or self._raw_values(reading)) and not patches.literals_of(reading.text):
            reason = (
                "a script may hold a token only if it does nothing but apply a patch, as in"
                ' `text(await tools.apply_patch("..."))`. Run commands in a call of their own,'
                " and let them read values from files or the environment"
            )
            raise self._verdict.refusal(path, "", "not_a_patch", reason)

    def _trust_made_up(self, reading: Reading) -> None:
        """A value that the session knows is found as such, and is still judged."""
        detected, reading.detected = reading.detected, []
        for hit in detected:
            if memo_id := self._scope.authorship_id(reading.text, hit):
                self._decision.memos[memo_id] = True
            else:
                reading.detected.append(hit)

    def _raw_values(self, reading: Reading) -> list[Hit]:
        """What the model should never have seen. It is judged as its token would be."""
        hits = self._scope.hits(reading)
        return self._scope.scanner.merge(list(filter(self._is_guarded, hits))) if hits else hits

    def _is_guarded(self, hit: Hit) -> bool:
        if hit.known and looks_common(hit.known.text):
            return False
        if is_secret(hit) or (hit.known and hit.known.reach is Reach.REGISTERED):
            return True
        rule = self._scope.policy.classes[hit.cls]
        return hit.known is not None and (not rule.built_in or bool(rule.fields))

    def _judge(self, leaf: Leaf, hit: Hit, binding: Binding | None) -> Edit | None:
        scope, text = self._scope, text_of(leaf.value)
        mode, value = scope.scanner.modes[hit.cls], hit.known or value_at(text, hit)
        if binding and mode == "token" and restore.is_held_as(scope, value, binding.classes):
            self._grant(leaf.keys, hit.cls, binding)
            return None
        self._keep_or_refuse(leaf, label_of(hit.cls), "a raw value")
        scope.tally.stopped[Stopped("reply", label_of(hit.cls), mode)] += 1
        self._decision.masked = True
        return hit.start, hit.end, stand_in_for(scope, text, hit)

    def _as_reply_text(self, leaf: Leaf, reading: Reading, *, whole: bool) -> Json:
        scope = self._scope
        values = [v for t in reading.tokens if (v := restore.reveal(scope, t, scope.reveals))]
        self._decision.restored += values
        if whole and values:
            cls = values[0].cls
            self._verdict.note(leaf.keys, cls, "restored")
            scope.tally.revealed[cls] += 1
            return self._deliver_whole(leaf, cls, restore.as_argument(values[0]))
        channel = Channel(scope, reveal=True, replayed=None)
        channel.close(reading.text)
        self._decision.masked |= channel.masked
        return self._deliver(leaf, channel.edits)

    def _deliver_whole(self, leaf: Leaf, cls: str, value: Json) -> Json:
        value = self._fitted(leaf.keys, cls, value)
        self._remember(self._call.tool, leaf.keys, value, {"was": leaf.value})
        return value

    def _deliver(self, leaf: Leaf, edits: list[Edit]) -> Json:
        if not edits:
            return leaf.value
        text = text_of(leaf.value)
        delivered = splice(text, edits)
        # Only tokens are put back. Anything else that was replaced must not be stored or sent.
        if undo := [edit for edit in undoing(edits, text) if Reading(edit[2]).tokens]:
            self._remember(self._call.tool, leaf.keys, delivered, round_trip.edits_memo(undo))
        return delivered

    def _fill(self, arguments: Json, path: Path, binding: Binding) -> Json:
        try:
            if self._node_problem or not isinstance(arguments, dict):
                raise NoState(self._node_problem or "the arguments are not an object")
            value = self._fitted(path, "", self._scope.read_state(binding.state or ""))
        except NoState as problem:
            reason = f"it is filled from state `{binding.state}`, but {problem}"
            raise self._verdict.refusal(path, "", "state", reason) from None
        self._grant(path, STATE_CLASS, binding)
        self._decision.filled[binding.state or ""] = value
        places = places_for(arguments, path)
        return edited(arguments, [self._filling(arguments, place, value) for place in places])

    def _filling(self, arguments: Json, place: Place, value: Json) -> tuple[Place, Json]:
        """The edit that puts the value there, with any objects that are missing on the way."""
        depth = 1
        while depth < len(place) and isinstance(value_in(arguments, place[:depth]), dict | list):
            depth += 1
        outer, key = place[: depth - 1], place[depth - 1]
        parent, filling = value_in(arguments, outer), value
        for step in reversed(place[depth:]):
            filling = {step: filling}
        memo = {"depth": depth} | ({"was": parent[key]} if key in parent else {})
        self._remember(f"{self._call.tool}\0state", tuple(map(str, place)), value, memo)
        return outer, parent | {key: filling}

    def _fitted(self, path: Path, cls: str, value: Json) -> Json:
        value, fits = schemas.fitted(value, self._scope.schemas.get(self._call.tool), path)
        if not fits:
            reason = "the real value does not fit the tool's schema"
            raise self._verdict.refusal(path, cls, "schema", reason)
        return value

    def _grant(self, path: Path, cls: str, binding: Binding) -> None:
        self._verdict.note(path, cls, "filled" if binding.state else "restored")
        self._used.setdefault(id(binding), (path, cls, binding))

    def _remember(self, tool: str, path: Path, delivered: Json, memo: Json) -> None:
        if self._scope.mcp_server:
            return  # no client ever holds these arguments
        memo_id = round_trip.argument_id(self._scope.session, tool, path, delivered)
        self._decision.memos[memo_id] = memo

    def _refuse_unusable(self, reading: Reading, path: Path) -> None:
        scope, refusal = self._scope, self._verdict.refusal
        if has_damaged_token(scope, reading):
            reason = "it holds a damaged token. A token must be copied exactly"
            raise refusal(path, "", "damaged_token", reason)
        for token in reading.tokens:
            try:
                restore.release(scope, token, ())
            except restore.UnknownToken:
                cls = token.cls if token.cls in scope.policy.classes else ""
                reason = "its token is unknown in this session, or has expired"
                raise refusal(path, cls, "unknown_token", reason) from None
        if not self._keeps and has_lossy_stand_in(scope, reading):
            reason = (
                "it holds a hidden, hinted or masked stand-in, which has no way back. Give the"
                " class `mode: token` and bind it, fill it from state, or set `unbound: keep`"
            )
            raise refusal(path, "", "lossy_stand_in", reason)

    def _refuse_if_sensitive(self, arguments: str, problem: BadJson) -> None:
        if any(b.state or b.token_only for b in self._verdict.rule.bindings.values()):
            reason = (
                f"the policy fills or checks an argument, and they are not valid JSON ({problem})"
            )
            raise self._verdict.refusal((), "", "invalid_arguments", reason)
        reading = self._scope.scanner.read(arguments)
        if reading.tokens or has_damaged_token(self._scope, reading) or self._raw_values(reading):
            reason = f"they hold a token or a protected value, and are not valid JSON ({problem})"
            raise self._verdict.refusal((), "", "invalid_arguments", reason)

    def _keep_or_refuse(self, leaf: Leaf, cls: str, what: str) -> None:
        if self._keeps:
            self._verdict.note(leaf.keys, cls, "kept")
        elif self._node_problem:
            raise self._verdict.refusal(leaf.keys, cls, "node", self._node_problem)
        else:
            raise self._verdict.unbound_refusal(leaf.keys, cls, what, in_key=leaf.is_key)
