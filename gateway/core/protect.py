"""Protecting a request: learn from all of it, then replace everywhere."""

from bisect import bisect_right
from collections.abc import Iterator

from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.entries import Entries, Entry, Layout
from gateway.core.history import History
from gateway.core.parts import Slot, where
from gateway.core.replace import value_at
from gateway.core.shapes import PROMPT
from gateway.core.tally import Stopped
from gateway.core.tree import REMOVE
from gateway.errors import Refusal
from gateway.text.exact_json import MAX_DEPTH, Json, TooDeep

__all__ = ["Layout", "protect", "too_deep"]


def protect(
    scope: Scope, cache: PartCache, layout: Layout, body: dict[str, Json], envelope: Json = None
) -> tuple[dict[str, Json], Json]:
    """The body and the envelope (the headers, query and path) as the provider may see them.

    Either is returned itself if nothing in it changed. The session must be committed before they
    are sent.
    """
    try:
        entries = Entries(scope, cache, layout, body, envelope)
    except (TooDeep, RecursionError):
        raise too_deep() from None
    new = [entry for entry in entries.all if entry.is_new]
    _refuse_secrets_in_prompt(scope, layout, entries.all)
    for entry in new:
        entry.protected.learn_declared(scope)
    for entry in new:
        if entry.protected.learn_detected(scope):
            cache.put(entry.key, entry.protected)
    for entry in entries.all:
        scope.conversation |= entry.protected.brings
    changes = _changes(scope, entries.all)
    if changes and changes[-1][0] is entries.all[-1]:
        envelope = changes.pop()[1]
    sent = _assemble(layout, body, changes) if changes else body
    if entries.history:
        cache.put(entries.history.key, entries.history.protected)
    return sent, envelope


def too_deep() -> Refusal:
    return Refusal(
        "request_too_large", f"The request is nested past {MAX_DEPTH} levels. Flatten it."
    )


def _refuse_secrets_in_prompt(scope: Scope, layout: Layout, entries: list[Entry]) -> None:
    """Before anything is learned, or sending the request again would get past this."""
    for last in reversed(entries):
        if last.member == layout.history:
            break
    else:
        return
    strangers: dict[str, str] = {}
    for slot in last.protected.part.slots if last.is_new else ():
        if slot.role is PROMPT and slot.reading.detected:
            strangers.update(_unknown_secrets(scope, slot))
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


def _changes(scope: Scope, entries: list[Entry]) -> list[tuple[Entry, Json]]:
    """The parts that are not sent as they came. The scope is told what each part holds."""
    changes = []
    stopped = scope.tally.stopped
    for entry in entries:
        protected = entry.protected
        part = protected.part
        outcome = protected.outcome(scope, entry.place)
        if outcome.stopped:
            for what, count in outcome.stopped.items():
                stopped[what] = stopped.get(what, 0) + count
            scope.lossy_stand_ins |= outcome.lossy_stand_ins
            scope.source_edits |= outcome.source_edits
        if outcome.stopped or protected.carries_token:
            scope.holds_stand_in = True
        if part.schemas:
            scope.schemas |= part.schemas
        if part.uninspected:
            scope.tally.uninspected.update(part.uninspected)
        if outcome.value is not part.value:
            changes.append((entry, outcome.value))
    return changes


def _assemble(
    layout: Layout, body: dict[str, Json], changes: list[tuple[Entry, Json]]
) -> dict[str, Json]:
    sent = body.copy()
    turns: dict[int, Json] = {}
    for entry, change in changes:
        if type(entry.protected) is History:
            turns |= change
        elif entry.place:
            turns[entry.place[1]] = change
        elif entry.member in change:
            sent |= change
        else:  # its own key has changed, or it is left out
            members = (change if key == entry.member else {key: sent[key]} for key in sent)
            sent = {key: value for member in members for key, value in member.items()}
    if turns:
        items = sent[layout.history] = body[layout.history].copy()
        for index, change in turns.items():
            items[index] = change
        if REMOVE in turns.values():
            sent[layout.history] = [item for item in items if item is not REMOVE]
    return sent
