"""Protecting a request: learn from all of it, then replace everywhere."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from gateway.errors import Refusal
from gateway.guard.cache import Key, PartCache
from gateway.guard.part import Part, PartReader, Slot, tool_of_call, where
from gateway.guard.protected import ProtectedPart
from gateway.guard.replace import value_at
from gateway.guard.scope import Scope
from gateway.guard.shapes import DATA, OPAQUE, PLAIN, PROMPT, Shape
from gateway.guard.tally import Stopped
from gateway.guard.tree import REMOVE, Place
from gateway.text.exact_json import MAX_DEPTH, Json, TooDeep, dump

NOTICE = (
    "Some values here are replaced by tokens of the form [[p:kind:id]]. Use a token wherever you"
    " would use its value, in tool arguments too. Copy it exactly, never make one up, and don't"
    " remark on it."
)
_ENVELOPE: Shape = {"headers": {...: PLAIN}, "query": DATA, "path": PLAIN}
_LONGEST_REUSE_SECONDS = 600


class Layout(NamedTuple):
    """A protocol's request. Each item of the list under `history` is a part of its own."""

    name: str
    shape: dict[Any, Shape]
    history: str = ""


class _Entry(NamedTuple):
    member: str
    place: Place
    protected: ProtectedPart
    new_key: Key | None


def protect(
    scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json = None
) -> tuple[dict[str, Json], Json]:
    """The body and the envelope (`headers`, `query`, `path`) as the provider may see them.

    Either is returned itself if nothing in it changed. The session must be committed before they
    are sent.
    """
    try:
        entries = list(_read(scope, cache, layout, body, envelope))
    except (TooDeep, RecursionError):
        raise too_deep() from None
    _refuse_secrets_in_prompt(scope, layout, entries)
    new = [entry for entry in entries if entry.new_key]
    for entry in new:
        entry.protected.learn_declared(scope)
    for entry in new:
        entry.protected.learn_detected(scope)
    for _, _, protected, key in entries:
        scope.conversation |= protected.brings
        if key and not protected.carries_unknown_token:
            cache.put(key, protected)
    *changes, sent_envelope = [_replace(scope, entry) for entry in entries]
    sent = (
        _assemble(layout, body, entries, changes) if any(c is not None for c in changes) else body
    )
    return sent, envelope if sent_envelope is None else sent_envelope


def too_deep() -> Refusal:
    return Refusal(
        "request_too_large", f"The request is nested past {MAX_DEPTH} levels. Flatten it."
    )


def _read(
    scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json
) -> Iterator[_Entry]:
    tools: dict[str, str] = {}
    oldest = time.time() - min(scope.session.grace, _LONGEST_REUSE_SECONDS)
    serial = scope.session.serial
    for member, place, value, shape in _parts(layout, body, envelope):
        key = (
            serial,
            layout.name,
            member if place else "" if shape is _ENVELOPE else ".",
            dump(value),
        )
        protected = cache.get(key)
        if (
            protected
            and protected.part.read_at > oldest
            and _is_current(scope, protected.part, tools)
        ):
            yield _Entry(member, place, protected, None)
        else:
            protected = ProtectedPart(PartReader(scope, value, place, tools).read(shape))
            yield _Entry(member, place, protected, key)
        if protected.part.calls:
            tools |= protected.part.calls


def _parts(
    layout: Layout, body: dict[str, Json], envelope: Json
) -> Iterator[tuple[str, Place, Json, Shape]]:
    for member, value in body.items():
        shape = layout.shape.get(member)
        if shape and member == layout.history and isinstance(value, list):
            for index, item in enumerate(value):
                yield member, (member, index), item, shape
        elif shape is not OPAQUE or isinstance(value, dict | list):
            yield member, (), {member: value}, layout.shape
    yield "", (), envelope, _ENVELOPE


def _is_current(scope: Scope, part: Part, tools: dict[str, str]) -> bool:
    if part.schemas and part.forced_tool != scope.forced_tool:
        return False
    if part.missed_memos and scope.session.recalls_any(part.missed_memos):
        return False
    for call_id, tool in part.answers.items():
        if tool_of_call(scope, tools, call_id) != tool:
            return False
    return True


def _refuse_secrets_in_prompt(scope: Scope, layout: Layout, entries: list[_Entry]) -> None:
    """Before anything is learned, or sending the request again would get past this."""
    last = next((entry for entry in reversed(entries) if entry.member == layout.history), None)
    if last is None or not last.new_key:
        return
    prompts = [slot for slot in last.protected.part.slots if slot.role is PROMPT]
    strangers = {text: cls for slot in prompts for text, cls in _unknown_secrets(scope, slot)}
    if not strangers:
        return
    for entry in entries:
        for slot in entry.protected.part.slots:
            is_prompt = entry is last and slot.role is PROMPT
            for hit in slot.declared if is_prompt else slot.declared + slot.reading.detected:
                strangers.pop(value_at(slot.reading.text, hit).text, None)
    for cls in strangers.values():
        scope.tally.stopped[Stopped("request", cls, "refused")] += 1
        raise Refusal(
            "credential_in_prompt",
            f"The last user message, in {where(last.place)}, holds a value of class {cls}, so the"
            " request was not sent. Remove the value and send the message again, or set"
            f" `classes: {{{cls}: {{in_prompt: tokenize}}}}` in the policy.",
        )


def _unknown_secrets(scope: Scope, slot: Slot) -> Iterator[tuple[str, str]]:
    reading, classes = slot.reading, scope.policy.classes
    if secrets := [hit for hit in reading.detected if classes[hit.cls].in_prompt == "refuse"]:
        known = scope.scanner.known(reading, scope.session.known, scope.is_live)
        covered = scope.scanner.merge(known + slot.declared)
        for hit in secrets:
            index = bisect_right(covered, hit.start, key=lambda other: other.start)
            if not index or covered[index - 1].end < hit.end:
                yield value_at(reading.text, hit).text, hit.cls


def _replace(scope: Scope, entry: _Entry) -> Json:
    """The part as it is sent, or None if that is as it came."""
    protected = entry.protected
    part = protected.part
    outcome = protected.outcome(scope, entry.place)
    if outcome.stopped:
        stopped = scope.tally.stopped
        for what, count in outcome.stopped.items():
            stopped[what] += count
        scope.lossy_stand_ins |= outcome.lossy_stand_ins
        scope.source_edits |= outcome.source_edits
    if outcome.stopped or protected.carries_token:
        scope.holds_stand_in = True
    if part.schemas:
        scope.schemas |= part.schemas
    if part.uninspected:
        scope.tally.uninspected.update(part.uninspected)
    return None if outcome.value is part.value else outcome.value


def _assemble(
    layout: Layout, body: dict[str, Json], entries: list[_Entry], changes: list[Json]
) -> dict[str, Json]:
    members = {member: {member: value} for member, value in body.items()}
    history = None
    for entry, change in zip(entries, changes, strict=False):
        if change is None:
            continue
        if entry.place:
            history = history or body[layout.history].copy()
            history[entry.place[1]] = change
        else:
            members[entry.member] = change
    if history:
        members[layout.history] = {layout.history: [item for item in history if item is not REMOVE]}
    return {key: value for member in members.values() for key, value in member.items()}
