"""Around the binding decision: opening a call's JSON, writing values into it, and its memos."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gateway.core import release
from gateway.core.binding import Binder, Change, Decision, Objection, Released
from gateway.core.context import Context
from gateway.core.interfaces import Reading, Session
from gateway.core.shapes import DATA, Arguments
from gateway.core.tally import CallRecord
from gateway.core.tools import all_rules, rule_of, unbound_of
from gateway.core.tree import Leaf, Place, leaves_of, text_of
from gateway.core.values import NOWHERE, SESSION
from gateway.finding.sql import queries_in
from gateway.inbound import patches, quoting
from gateway.inbound.channel import Channel
from gateway.inbound.damage import (
    has_damaged_token,
    has_label_without_id,
    has_lossy_stand_in,
    is_miscopied_id,
)
from gateway.inbound.joined import joined_words
from gateway.outbound import round_trip, schemas
from gateway.outbound.calls import json_in_string
from gateway.outbound.members import value_in
from gateway.outbound.memos import CALL, GIVEN, QUERIES
from gateway.policy.model import Binding, Path
from gateway.text.exact_json import BadJson, Json
from gateway.text.offsets import Span, undoing
from gateway.text.spans import Edit
from gateway.work.deadline import in_steps

_LIKE_A_LIST = re.compile(r"""\[{1,2}["' ]{0,4}\]{0,2}|["' ]{0,4}\]{1,2}""").fullmatch
_DAMAGED = "it holds a damaged token. A token must be copied exactly"
_LOSSY = (
    "it holds a hidden, hinted or masked stand-in, which has no way back. Give the class"
    " `mode: token` and bind it, fill it from state, or set `unbound: keep`"
)
_NOT_A_PATCH = (
    "a script may hold a token only if it does nothing but apply a patch, as in"
    ' `text(await tools.apply_patch("..."))`. Run commands in a call of their own, and let them'
    " read values from files or the environment"
)


class DecidedCall(NamedTuple):
    call: Arguments
    written: Json
    """The arguments as the model wrote them."""
    delivered: Json
    decision: Decision
    record: CallRecord


class CallWriter:
    """The `Writer` of one call."""

    def __init__(self, context: Context, call: Arguments) -> None:
        self.masked = False
        self._context = context
        self._call = call
        self._rule = rule_of(context, call.tool)[1]
        self._keeps = unbound_of(context, call.tool, self._rule) in ("keep", "reveal")
        self._fillings: dict[Place, Json] = {}
        self._written: Json = None

    def decide(self, arguments: Json) -> tuple[Decision, Json]:
        """Also the arguments to deliver, in the form in which they came."""
        binder = Binder(self._context, self._call, self)
        if not isinstance(arguments, str) or self._call.raw:
            self._written = arguments
            decision = binder.decide(arguments)
            return decision, decision.delivered
        bindings = self._rule.bindings.values()
        try:
            is_blank = arguments.strip() in ("", "null") and any(b.state for b in bindings)
            wrapped = json_in_string("{}" if is_blank else arguments)
            self._written = wrapped.inner
            decision = binder.decide(wrapped.inner)
        except BadJson as problem:
            reading, why = self._context.read(arguments), ""
            if any(binding.state or binding.token_only for binding in bindings):
                why = "the policy fills or checks an argument, and they are"
            elif (
                reading.tokens
                or has_damaged_token(self._context, reading)
                or binder.raw_values(reading)
            ):
                why = "they hold a token or a protected value, and are"
            objection = Objection((), "", "invalid_arguments", f"{why} not valid JSON ({problem})")
            return Decision(arguments, [objection] if why else []), arguments
        is_same = decision.delivered is wrapped.inner
        return decision, arguments if is_same else wrapped.wrap(decision.delivered)

    def remember(self, decision: Decision) -> list[str]:
        """Leave the memos of an accepted call. Gives the ids of the values that it delivers."""
        context, call, given = self._context, self._call, []
        session = context.session
        memos: dict[str, Json] = dict.fromkeys(decision.made_up, True)
        held = _held_ids(session, decision.changes)
        for change in decision.changes:
            ids = [*islice(held, len(change.released)), *_joined_ids(session, change)]
            ids = list(dict.fromkeys(ids))
            if memo := _undoing(context, change):
                memo_id = round_trip.argument_id(
                    session, call.tool, change.leaf.keys, change.delivered
                )
                memos[memo_id] = memo | {"given": ids}
            given += ids
        for _, place, value in decision.filled:
            memos[round_trip.filling_id(session, call.tool, place, value)] = self._fillings[place]
        if context.mcp_server:  # no client ever holds these arguments
            memos = dict.fromkeys(decision.made_up, True)
        for memo_id, memo in memos.items():
            if session.recall(memo_id) is None:  # changing one would change an earlier turn
                session.remember(memo_id, memo)
        if call.call_id and given:
            GIVEN.remember(session, call.call_id, content=given)
        if call.call_id and (queries := queries_in(leaves_of(self._written, DATA))):
            earlier = QUERIES.recall(session, call.call_id) or ()  # some servers use an id again
            QUERIES.remember(
                session, call.call_id, content=[*dict.fromkeys((*earlier, *queries))][-4:]
            )
        if call.call_id and any(rule.result for rule in all_rules(context)):
            tools = {call.tool, *(CALL.recall(session, call.call_id) or call.tool).split("\n")}
            CALL.remember(session, call.call_id, content="\n".join(sorted(tools)))
        return given

    def read(self, text: str, binding: Binding | None) -> Reading:
        """Small models take a token's brackets for a list's, and write `["p:email:ID"]`."""
        reading = self._context.read(text)
        if binding and not binding.within and len(reading.tokens) == 1:
            token = reading.tokens[0]
            around = text[: token.start] + text[token.end :]
            if text[token.start] != "[" and _LIKE_A_LIST(around):
                reading.tokens = [token._replace(start=0, end=len(text))]
        return reading

    def objection_to(self, reading: Reading, binding: Binding | None) -> tuple[str, str] | None:
        context = self._context
        if has_damaged_token(context, reading) or (binding and is_miscopied_id(context, reading)):
            return "damaged_token", _DAMAGED
        if (
            binding
            and not binding.within
            and has_label_without_id(context, reading, binding.classes)
        ):
            return "damaged_token", _DAMAGED
        if not self._keeps and has_lossy_stand_in(context, reading):
            return "lossy_stand_in", _LOSSY
        if binding and binding.within == "patch_script" and not patches.literals_of(reading.text):
            is_sensitive = reading.tokens or Binder(context, self._call, self).raw_values(reading)
            return ("not_a_patch", _NOT_A_PATCH) if is_sensitive else None
        return None

    def edits_for(self, leaf: Leaf, values: Released, within: str | None) -> list[Edit]:
        return quoting.edits_for(text_of(leaf.value), values, within, leaf.keys)

    def within_for(self, leaf: Leaf, start: int, end: int) -> str | None:
        return quoting.within_for(text_of(leaf.value), start, end, leaf.keys)

    def fitted(self, path: Path, value: Json) -> tuple[Json, bool]:
        return schemas.fitted(value, self._context.facts.schemas.get(self._call.tool), path)

    def as_reply_text(self, leaf: Leaf, reading: Reading) -> Change:
        context, text = self._context, reading.text
        classes = context.scanner.revealed_classes
        opened = ((token, release.to_reader(context, token, classes)) for token in reading.tokens)
        released = [(token.start, token.end, value) for token, value in opened if value]
        if released and released[0][:2] == (0, len(text)):
            value = released[0][2]
            context.tally.revealed[value.cls] += 1
            return Change(leaf, release.as_json(value), [(0, len(text), value.text)], released)
        channel = Channel(context, reveals=classes, replayed=None)
        delivered = channel.close(text)
        self.masked |= channel.masked
        return Change(leaf, delivered, channel.edits, released)

    def filled(self, arguments: Json, place: Place, value: Json) -> tuple[Place, Json]:
        """The edit that puts the value there, with any objects that are missing on the way."""
        depth = 1
        while depth < len(place) and isinstance(value_in(arguments, place[:depth]), dict | list):
            depth += 1
        outer, key = place[: depth - 1], place[depth - 1]
        parent = value_in(arguments, outer)
        for step in reversed(place[depth:]):
            value = {step: value}
        self._fillings[place] = {"depth": depth} | ({"was": parent[key]} if key in parent else {})
        return outer, parent | {key: value}


def _held_ids(session: Session, changes: list[Change]) -> Iterator[str]:
    """Of each value that is released, in order."""
    for values in in_steps(value for change in changes for *_, value in change.released):
        yield from session.hold_all(values, [NOWHERE] * len(values))[0]


def _joined_ids(session: Session, change: Change) -> list[str]:
    """A value that the model joined to other letters is held with them too, for any echo."""
    text, delivered = text_of(change.leaf.value), text_of(change.delivered)
    if change.edits == [(0, len(text), delivered)]:
        return []
    classes = {start: value.cls for start, _, value in change.released}
    places = zip(change.edits, undoing(change.edits, text), strict=True)
    values = [Span(*place[:2], classes[edit[0]]) for edit, place in places if edit[0] in classes]
    return [session.hold(w, SESSION)[0] for w in joined_words(delivered, values)]


def _undoing(context: Context, change: Change) -> dict[str, Json]:
    """Only tokens are put back. Anything else that was replaced must not be stored or sent."""
    text = text_of(change.leaf.value)
    if change.released and change.released[0][:2] == (0, len(text)):
        return {"was": change.leaf.value}
    undo = [edit for edit in undoing(change.edits, text) if context.read(edit[2]).tokens]
    return round_trip.edits_memo(undo) if undo else {}
