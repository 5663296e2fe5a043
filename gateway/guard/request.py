"""Protecting a request: learn from all of it, then replace everywhere."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from gateway.errors import Refusal
from gateway.guard.cache import Key, PartCache
from gateway.guard.part import Part, PartReader, Slot, tool_of_call, where
from gateway.guard.protected import ProtectedPart
from gateway.guard.replace import value_at
from gateway.guard.scope import Scope
from gateway.guard.shapes import DATA, NAME, OPAQUE, PLAIN, PROMPT, Shape
from gateway.guard.tally import Stopped
from gateway.guard.tree import REMOVE, Place
from gateway.text.exact_json import MAX_DEPTH, Json, TooDeep, dump

NOTICE = (
    "Some values here are replaced by tokens of the form [[p:kind:id]]. Use a token wherever you"
    " would use its value, in tool arguments too. Copy it exactly, never make one up, and don't"
    " remark on it."
)
_ENVELOPE: Shape = {"header_names": NAME, "header_values": PLAIN, "query": DATA, "path": PLAIN}
_LONGEST_REUSE_SECONDS = 600


class Layout(NamedTuple):
    """A protocol's request. Each item of the list under `history` is a part of its own."""

    name: str
    shape: dict[Any, Shape]
    history: str = ""


class _Entry(Struct):
    member: str
    place: Place
    protected: ProtectedPart
    new_key: Key | None = None


def protect(
    scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json = None
) -> tuple[dict[str, Json], Json]:
    """The body and the envelope (the headers, query and path) as the provider may see them.

    Either is returned itself if nothing in it changed. The session must be committed before they
    are sent.
    """
    try:
        entries = _read(scope, cache, layout, body, envelope)
    except (TooDeep, RecursionError):
        raise too_deep() from None
    _refuse_secrets_in_prompt(scope, layout, entries)
    new = [entry for entry in entries if entry.new_key]
    for entry in new:
        entry.protected.learn_declared(scope)
    for entry in new:
        entry.protected.learn_detected(scope)
        if entry.new_key and not entry.protected.carries_unknown_token:
            cache.put(entry.new_key, entry.protected)
    scope.conversation.update(*[entry.protected.brings for entry in entries])
    *changes, sent_envelope = [_replace(scope, entry) for entry in entries]
    sent = (
        body if changes.count(None) == len(changes) else _assemble(layout, body, entries, changes)
    )
    return sent, envelope if sent_envelope is None else sent_envelope


def too_deep() -> Refusal:
    return Refusal(
        "request_too_large", f"The request is nested past {MAX_DEPTH} levels. Flatten it."
    )


def _read(
    scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json
) -> list[_Entry]:
    entries = []
    tools: dict[str, str] = {}
    oldest = time.time() - min(scope.session.grace, _LONGEST_REUSE_SECONDS)
    for member, values, shape in _parts(layout, body, envelope):
        is_history = shape is not layout.shape and shape is not _ENVELOPE
        origin = scope.session.serial, layout.name, member if is_history else shape is _ENVELOPE
        for index, value in enumerate(values):
            place = (member, index) if is_history else ()
            protected = cache.get(key := (origin, dump(value)))
            if protected and _is_current(scope, protected.part, tools, oldest):
                entries.append(_Entry(member, place, protected))
            else:
                protected = ProtectedPart(PartReader(scope, value, place, tools).read(shape))
                entries.append(_Entry(member, place, protected, key))
            if protected.part.calls:
                tools |= protected.part.calls
    return entries


def _parts(
    layout: Layout, body: dict[str, Json], envelope: Json
) -> Iterator[tuple[str, list[Json], Shape]]:
    for member, value in body.items():
        shape = layout.shape.get(member)
        if shape and member == layout.history and isinstance(value, list):
            yield member, value, shape
        elif shape is not OPAQUE or isinstance(value, dict | list):
            yield member, [{member: value}], layout.shape
    yield "", [envelope], _ENVELOPE


def _is_current(scope: Scope, part: Part, tools: dict[str, str], oldest: float) -> bool:
    if part.read_at <= oldest or (part.schemas and part.forced_tool != scope.forced_tool):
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
    sent = body.copy()
    history = None
    for entry, change in zip(entries, changes, strict=False):
        if change is None:
            continue
        if entry.place:
            history = history or body[layout.history].copy()
            history[entry.place[1]] = change
        elif entry.member in change:
            sent |= change
        else:  # its own key has changed, or it is left out
            members = (change if key == entry.member else {key: sent[key]} for key in sent)
            sent = {key: value for member in members for key, value in member.items()}
    if history:
        sent[layout.history] = [item for item in history if item is not REMOVE]
    return sent
