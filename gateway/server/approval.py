"""Asking a binding's `approval` endpoint before a call is delivered. Only a plain yes is a yes."""

import asyncio
from contextlib import suppress

import aiohttp

from gateway.core.context import Context
from gateway.core.shapes import REMOVE, at
from gateway.core.tools import rule_of
from gateway.core.tree import edited, places_for
from gateway.engine.data import protected_items
from gateway.errors import Refusal
from gateway.inbound.arguments import DecidedCall
from gateway.outbound.members import value_in
from gateway.policy.model import Policy
from gateway.server.body import read_up_to
from gateway.server.identity import Identity
from gateway.server.upstream import trust
from gateway.text.exact_json import BadJson, Json, dump, parse

_LONGEST_ANSWER = 64 << 10
_WHY = {
    "not_approved": "its `approval` endpoint said no",
    "approval_failed": 'its `approval` endpoint gave no 200 with {"approved": true or false}',
    "approval_timeout": "its `approval` endpoint did not answer in time (limits.approval_seconds)",
}


def question(context: Context, identity: Identity, decided: DecidedCall) -> bytes:
    """Built from what the model wrote, so no restored or filled value can be in it."""
    from_traffic = [identity.session, decided.call.call_id, _arguments(context, decided)]
    session, call_id, arguments = protected_items(context.uncounted(), from_traffic)[0]
    return dump(
        {
            "tool": decided.record.tool,
            "call_id": call_id or None,
            "arguments": arguments,
            "releases": [
                {"path": flow.path, "class": flow.cls}
                for flow in decided.record.flows
                if flow.outcome != "kept"
            ],
            "client": identity.client_name,
            "session": session,
            "node": context.node if context.node in (context.policy.nodes or ()) else None,
        }
    )


async def require(
    client: aiohttp.ClientSession,
    policy: Policy,
    questions: list[tuple[DecidedCall, bytes]],
    decisions: list[DecidedCall],
) -> None:
    """Return once every endpoint has said yes. The first that doesn't stops all the `decisions`."""
    deadline = asyncio.get_running_loop().time() + policy.limits.approval_seconds
    for decided, body in questions:
        for url in sorted(decided.decision.approvals):
            if reason := await _objection(client, policy, url, body, deadline):
                raise _refusal(decided, decisions, reason)
        decided.decision.approvals.clear()
        decided.record.reason = "approved"


def _arguments(context: Context, decided: DecidedCall) -> Json:
    """Without those that state fills: what the model wrote there is not what the tool gets."""
    arguments = decided.written
    if isinstance(arguments, str) and not decided.call.raw:
        arguments = parse(arguments.strip() or "{}")
    for key, binding in rule_of(context, decided.call.tool)[1].bindings.items():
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


def _refusal(refused: DecidedCall, decisions: list[DecidedCall], reason: str) -> Refusal:
    record = refused.record
    flows = [flow._replace(outcome="refused") for flow in record.flows]
    for decided in decisions:
        decided.record.decision, decided.record.flows = "withheld", []
    record.decision, record.reason, record.flows = "refused", reason, flows
    message = f"The gateway refused a call to `{record.tool}`: {_WHY[reason]}."
    return Refusal("tool_call_refused", message)
