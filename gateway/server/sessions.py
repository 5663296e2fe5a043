"""The session API: protect data, register a value, store and read state, reveal for a UI, erase."""

import re
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import web

from gateway.core.context import Context
from gateway.core.release import INPUT
from gateway.engine import data
from gateway.errors import Refusal
from gateway.protocols.base import Protocol
from gateway.server.body import parse_body, read_body
from gateway.server.exchange import Exchange, stored
from gateway.server.identity import Identity, session_named
from gateway.text.exact_json import Json, dump
from gateway.workflow.state import State
from gateway.workflow.values import register

_PREFIX = "/gateway/sessions"
_PATH = re.compile(rf"{_PREFIX}/([^/]+)(/[a-z]+)?/?")


class _Call(NamedTuple):
    exchange: Exchange
    identity: Identity
    context: Context
    raw: bytes


class _Dialect(Protocol):
    name = "sessions"


class SessionApi:
    prefix = _PREFIX
    dialect: Protocol = _Dialect()

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        http, record = exchange.http, exchange.record
        path = _PATH.fullmatch(exchange.path)
        if path is None or (route := (http.method, path[2] or "")) not in _ROUTES:
            routes = ", ".join(f"{method} {_PREFIX}/ID{ending}" for method, ending in _ROUTES)
            raise Refusal("unsupported_endpoint", f"The session API has these routes: {routes}.")
        record.protocol, answer = _ROUTES[route]
        identity = _identify(exchange, session_named(path[1]))
        raw = await read_body(http, exchange.guard.policy.limits)
        context = await exchange.open_context(identity)
        if answer is None:
            _require_owner(identity, "erase a session")
            await exchange.vault.erase(stored(context))
            record.status = 204
            return web.Response(status=204)
        call = _Call(exchange, identity, context, raw)
        body = await exchange.work_on(
            raw if http.method != "GET" else None, lambda: dump(answer(call))
        )
        exchange.is_durable = answer is not _reveal
        await exchange.commit(context)
        record.status = 200
        headers = {"cache-control": "no-store"}
        return web.Response(body=body, content_type="application/json", headers=headers)

    async def close(self) -> None:
        """It holds nothing of its own."""


def _identify(exchange: Exchange, session: str) -> Identity:
    """A mistyped parameter must not pass, or a node's private output would become the input."""
    query = exchange.http.query
    if set(query) - {"node", "key"} or len(query.getall("node", ())) > 1:
        raise Refusal("invalid_request", "The only parameter is `node`, given once.")
    if exchange.session_in_path not in (None, session):
        raise Refusal("invalid_request", "The path names two different sessions.")
    exchange.session_in_path = session
    return exchange.identify(query.get("node"))


def _register(call: _Call) -> Json:
    cls, value = _members(call.raw, "class", "value")
    return {"stand_in": register(call.context, cls, value)}


def _put_state(call: _Call) -> Json:
    http, context = call.exchange.http, call.context
    state = _state(call)
    if "node" in http.query or "x-gateway-node" in http.headers:
        namespace = _known_node(context)
    else:
        _require_owner(call.identity, "store the input. To store a node's output, add ?node=NAME")
        namespace = INPUT
    value = parse_body(call.raw).value
    if not isinstance(value, dict):
        raise Refusal("invalid_request", "State must be a JSON object.")
    # Declared and detected values are learned first, so that they keep their own classes.
    (view,), _ = data.protected_items(context, [value])
    learned = context.session.known.version
    state.write(namespace, value)
    state.hunt_bound_values(namespace)
    if context.session.known.version != learned:
        context.tally.stopped.clear()
        (view,), _ = data.protected_items(context, [value])
    return view


def _get_state(call: _Call) -> Json:
    context, state = call.context, _state(call)
    if context.policy.nodes is not None or "node" in call.exchange.http.query:
        _known_node(context)
    if not len(context.session):
        raise Refusal("not_found", "There is no such session. It may have expired or been erased.")
    return state.readable(lambda stored: data.protected_items(context, stored)[0])


def _protect(call: _Call) -> Json:
    (value,) = _members(call.raw, "data")
    return {"data": data.protected_items(call.context, [value])[0][0]}


def _reveal(call: _Call) -> Json:
    client = call.identity.client
    if client is None or not client.can_reveal:
        raise Refusal("forbidden", "Only one of the policy's `clients` with `can_reveal` may ask.")
    (text,) = _members(call.raw, "text")
    if not isinstance(text, str):
        raise Refusal("invalid_request", "`text` must be a string.")
    return {"text": data.revealed(call.context, text, frozenset(client.can_reveal))}


def _members(raw: bytes, *keys: str) -> list[Json]:
    body = parse_body(raw).value
    if not isinstance(body, dict) or body.keys() != set(keys):
        wanted = " and ".join(f"`{key}`" for key in keys)
        raise Refusal("invalid_request", f"The body must be a JSON object with only {wanted}.")
    return [body[key] for key in keys]


def _state(call: _Call) -> State:
    context = call.context
    if not context.session.named:
        message = "State needs a named session, so that two runs never share it. Put an id for `-`."
        raise Refusal("invalid_request", message)
    return State(context.policy, context.scanner, context.session, context.node)


def _known_node(context: Context) -> str:
    nodes = context.policy.nodes or {}
    if context.node not in nodes:
        known = ", ".join(nodes) or "it has none"
        raise Refusal("invalid_request", f"`node` must name one of the policy's `nodes`: {known}.")
    return context.node


def _require_owner(identity: Identity, action: str) -> None:
    client = identity.client
    if client and client.node and client.sessions_of:
        message = f"This key is pinned to node {client.node}, so it cannot {action}."
        raise Refusal("forbidden", message)


_ROUTES: dict[tuple[str, str], tuple[str, Callable[[_Call], Json] | None]] = {
    ("POST", "/values"): ("session_values", _register),
    ("PUT", "/state"): ("session_write", _put_state),
    ("GET", "/state"): ("session_read", _get_state),
    ("POST", "/protect"): ("session_protect", _protect),
    ("POST", "/reveal"): ("session_reveal", _reveal),
    ("DELETE", ""): ("session_erase", None),
}
"""With the name that each has in the audit log and in metrics."""
