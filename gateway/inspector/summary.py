"""What the page is told of a request: its audit line, and what it takes to word that truly."""

import os
from collections.abc import Iterator

from gateway.observe import audit
from gateway.observe.record import Record
from gateway.policy.classes import all_tools
from gateway.policy.model import Policy
from gateway.policy.rules import binding_for
from gateway.text.exact_json import Json

Summary = dict[str, Json]

_MOST_CALLS = 64


def summary_of(record: Record, policy: Policy, *, is_running: bool) -> Summary:
    summary = audit.summary(record)
    listed = audit.listed_calls(record.tally.calls)
    for (call, _), shown in zip(listed, summary["calls"], strict=True):
        if call.decision == "restored":
            _credit_reveal(policy, call.rule, shown["arguments"])
    for counts in filter(None, (summary, summary.get("observed"))):
        counts["calls"] = _foremost(counts["calls"])
    return summary | {
        "id": record.request_id,
        "time": record.started,
        "status": None if is_running else record.status,
        "message": record.message or None,
        "upstream_status": record.upstream_status or None,
        "only_observed": bool(record.observation and record.observation.classes is None),
        "worker": os.getpid(),
    }


def calls_of(summary: Summary) -> list[Json]:
    return [*summary["calls"], *summary.get("observed", {}).get("calls", ())]


def flows_of(summary: Summary) -> Iterator[tuple[str, str, str, str]]:
    """Tool, path, class, and what became of the value."""
    for is_observed, counts in enumerate((summary, summary.get("observed", {}))):
        for call in counts.get("calls", ()):
            for argument in call["arguments"]:
                outcome = argument["outcome"]
                if is_observed:
                    outcome = "observed"
                elif outcome != "refused" and summary["status"] >= 400:
                    outcome = "unconfirmed"  # allowed, in a request that then failed
                if argument["class"]:
                    yield call["tool"], argument["path"], argument["class"], outcome


def _credit_reveal(policy: Policy, rule_name: str, arguments: list[Json]) -> None:
    """The audit line says `restored`, whether a binding did it or `unbound: reveal`."""
    rule = dict(all_tools(policy)).get(rule_name)
    if rule is None or rule.unbound != "reveal":
        return
    for argument in arguments:
        bound = binding_for(rule, tuple(argument["path"].split(".")))
        if argument["outcome"] == "restored" and not bound:
            argument["outcome"] = "revealed"


def _foremost(calls: list[Json]) -> list[Json]:
    """A refusal ends a reply, so the last call always stays."""
    calls = calls[:-1][: _MOST_CALLS - 1] + calls[-1:]
    return [call | {"arguments": call["arguments"][:_MOST_CALLS]} for call in calls]
