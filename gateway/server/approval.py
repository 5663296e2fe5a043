"""Asking a binding's `approval` endpoint before a call is delivered. Only a plain yes is a yes."""

import asyncio
from contextlib import suppress

import aiohttp

from gateway.core.binding import Decision
from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.shapes import at
from gateway.core.tools import rule_of
from gateway.core.tree import REMOVE, edited, places_for, value_in
from gateway.errors import Refusal
from gateway.policy.model import Policy
from gateway.server.body import read_up_to
from gateway.server.identity import Identity
from gateway.server.upstream import trust
from gateway.text.exact_json import BadJson, Json, dump, parse
from gateway.workflow.views import uncounted, visible

_LONGEST_ANSWER = 64 << 10
_WHY = {
    "not_approved": "its `approval` endpoint said no",
    "approval_failed": 'its `approval` endpoint gave no 200 with {"approved": true or false}',
    "approval_timeout": "its `approval` endpoint did not answer in time (limits.approval_seconds)",
}


def question(scope: Scope, cache: PartCache, identity: Identity, decision: Decision) -> bytes:
    """Built from what the model wrote, so no restored or filled value can be in it."""
    from_traffic = [identity.session, decision.call.call_id, _arguments(scope, decision)]
    session, call_id, arguments = visible(uncounted(scope), cache, from_traffic)
    return dump(
        {
            "tool": decision.record.tool,
            "call_id": call_id or None,
            "arguments": arguments,
            "releases": [
                {"path": flow.path, "class": flow.cls}
                for flow in decision.record.flows
                if flow.outcome != "kept"
            ],
            "client": identity.client_name,
            "session": session,
            "node": scope.node if scope.node in (scope.policy.nodes or ()) else None,
        }
    )


async def require(
    client: aiohttp.ClientSession,
    policy: Policy,
    questions: list[tuple[Decision, bytes]],
    decisions: list[Decision],
) -> None:
    """Return once every endpoint has said yes. The first that doesn't stops all the `decisions`."""
    deadline = asyncio.get_running_loop().time() + policy.limits.approval_seconds
    for decision, body in questions:
        for url in sorted(decision.approvals):
            if reason := await _objection(client, policy, url, body, deadline):
                raise _refusal(decision, decisions, reason)
        decision.approvals.clear()
        decision.record.reason = "approved"


def _arguments(scope: Scope, decision: Decision) -> Json:
    """Without those that state fills: what the model wrote there is not what the tool gets."""
    arguments = decision.written
    if isinstance(arguments, str) and not decision.call.raw:
        arguments = parse(arguments.strip() or "{}")
    for key, binding in rule_of(scope, decision.call.tool)[1].bindings.items():
        places = places_for(arguments, tuple(key.split("."))) if binding.state else []
        written = [place for place in places if value_in(arguments, place) is not None]
        arguments = edited(arguments, [(place, REMOVE) for place in written])
    return arguments


async def _objection(
    client: aiohttp.ClientSession, policy: Policy, url: str, body: bytes, deadline: float
) -> str | None:
    headers = {"content-type": "application/json"}
    try:
        with suppress(aiohttp.ClientError, BadJson):
            async with (
                asyncio.timeout_at(deadline),
                client.post(
                    url, data=body, headers=headers, allow_redirects=False, ssl=trust(policy)
                ) as answer,
            ):
                raw = await read_up_to(answer.content, _LONGEST_ANSWER)
            approved = at(parse(raw), "approved") if raw and answer.status == 200 else None
            if isinstance(approved, bool):
                return None if approved else "not_approved"
    except TimeoutError:
        return "approval_timeout"
    return "approval_failed"


def _refusal(refused: Decision, decisions: list[Decision], reason: str) -> Refusal:
    record = refused.record
    flows = [flow._replace(outcome="refused") for flow in record.flows]
    for decision in decisions:
        decision.record.decision, decision.record.flows = "withheld", []
    record.decision, record.reason, record.flows = "refused", reason, flows
    message = f"The gateway refused a call to `{record.tool}`: {_WHY[reason]}."
    return Refusal("tool_call_refused", message)
