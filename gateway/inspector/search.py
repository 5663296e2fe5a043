"""Finding requests. Only what the page would show is searched, so a guess confirms no value."""

import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Annotated

from msgspec import Meta, Struct

from gateway.inspector.history import MOST_REQUESTS, Entry, History
from gateway.inspector.summary import Summary, calls_of
from gateway.text.exact_json import Json

TextOf = Callable[[Entry, str], Awaitable[str]]
"""An entry's `whole` text or its `newest` turn, as it may be shown now."""

_SECONDS = 1
_EXCERPT, _BEFORE_MATCH = 140, 30
_REQUEST_ID = re.compile(r"gw_[0-9a-f]{16}")
_SEARCHED = "id trace_id protocol model upstream status code caller session node message".split()


class Query(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=4000)] = ""
    status: str = ""
    tool: str = ""
    client: str = ""
    most: Annotated[int, Meta(ge=1, le=MOST_REQUESTS)] = 200


async def found_in(history: History, query: Query, text_of: TextOf) -> Json:
    """One worker's answer. Bodies that it had no time for are read when it is asked again."""
    text = query.text.lower()
    words = _REQUEST_ID.findall(text)[:1] or text.split()  # a whole error may have been pasted
    entries = sorted(history.entries.values(), key=lambda entry: -entry.summary["time"])
    choices: dict[str, set[str]] = {"status": set(), "tool": set(), "client": set()}
    rows: list[Summary] = []
    matching = unread = 0
    deadline = time.monotonic() + _SECONDS
    for entry in entries:
        facets = _facets(entry.summary)
        for name, options in facets.items():
            choices[name] |= options
        if any(getattr(query, name) not in ("", *options) for name, options in facets.items()):
            continue
        about = _words_about(entry.summary) if words else ""
        in_body = [word for word in words if word not in about]
        is_late, excerpt = time.monotonic() > deadline, ""
        if in_body:
            if not _may_hold(entry, in_body) or _REQUEST_ID.fullmatch(in_body[0]):
                continue
            unread += is_late
            if is_late or not _holds(whole := await text_of(entry, "whole"), in_body):
                continue
            excerpt = _around(whole, " ".join(in_body))
        matching += 1
        if len(rows) < query.most:
            excerpt = excerpt or ("" if is_late else await text_of(entry, "newest"))
            rows.append(entry.summary | {"excerpt": " ".join(excerpt[:2000].split())[:_EXCERPT]})
    return {
        "requests": rows,
        "counts": {
            "matching": matching,
            "unread": unread,
            "kept": len(entries),
            "dropped": history.dropped,
            "ended": history.ended,
            "more_flows": int(history.has_more_flows),
        },
        "choices": {name: sorted(options) for name, options in choices.items()},
        "flows": [[*flow, count] for flow, count in history.flows.items()],
    }


def joined(answers: list[Json], query: Query) -> dict[str, Json]:
    """The workers' answers as one."""
    rows = sorted((row for each in answers for row in each["requests"]), key=lambda r: -r["time"])
    flows: Counter[tuple[str, ...]] = Counter()
    for *flow, count in (flow for each in answers for flow in each["flows"]):
        flows[tuple(flow)] += count
    return {
        "requests": rows[: query.most],
        "counts": {n: sum(each["counts"][n] for each in answers) for n in answers[0]["counts"]},
        "choices": {
            name: sorted({option for each in answers for option in each["choices"][name]})
            for name in answers[0]["choices"]
        },
        "flows": [[*flow, count] for flow, count in sorted(flows.items())],
    }


def _facets(summary: Summary) -> dict[str, set[str]]:
    calls, status = calls_of(summary), summary["status"]
    is_refused = summary["code"] or any(call["reason"] for call in summary["calls"])
    observed = summary.get("observed", {})
    states = {
        str(status or "running"): True,
        "refused or failed": is_refused or (status or 0) >= 400,
        "observed": observed,
        "would be refused": observed.get("refusals")
        or any(call["reason"] for call in observed.get("calls", ())),
    }
    return {
        "status": {state for state, applies in states.items() if applies},
        "tool": {call["tool"] for call in calls},
        "client": {summary["caller"]} - {""},
    }


def _words_about(summary: Summary) -> str:
    counts = [*summary["stopped"], *summary.get("observed", {}).get("found", ())]
    words = [summary[key] for key in _SEARCHED] + [count["class"] for count in counts]
    words += (call[key] for call in calls_of(summary) for key in ("tool", "decision", "reason"))
    return "\n".join(str(word) for word in words if word).lower()


def _may_hold(entry: Entry, words: list[str]) -> bool:
    """As more is learned a text only loses words, so what it lacked then it lacks now."""
    earlier = entry.body and entry.body.texts.get("whole")
    return _holds(earlier[1], words) if earlier else entry.body is not None


def _holds(text: str, words: list[str]) -> bool:
    folded = text.lower()
    return all(word in folded for word in words)


def _around(text: str, phrase: str) -> str:
    folded = text.lower()
    at = folded.rfind(phrase if phrase in folded else phrase.split()[0])
    start = max(text.rfind("\n", 0, at) + 1, at - _BEFORE_MATCH)
    is_cut = start and text[start - 1] != "\n"
    return ("…" if is_cut else "") + text[start : start + _EXCERPT].partition("\n")[0]
