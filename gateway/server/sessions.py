"""The session API: register a value, store and read state, reveal for a UI, erase."""

import re
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import web

from gateway.core.context import Scope
from gateway.errors import Refusal
from gateway.protocols.base import Protocol
from gateway.server.body import parse_body, read_body
from gateway.server.exchange import Exchange
from gateway.server.identity import Identity, session_named
from gateway.text.exact_json import Json, dump
from gateway.workflow import views
from gateway.workflow.state import INPUT, State
from gateway.workflow.values import register

_PREFIX = "/gateway/sessions"
_PATH = re.compile(rf"{_PREFIX}/([^/]+)(/[a-z]+)?/?")


class _Call(NamedTuple):
    exchange: Exchange
    identity: Identity
    scope: Scope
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
        scope = await exchange.open_scope(identity)
        if answer is None:
            _require_owner(identity, "erase a session")
            await exchange.vault.erase(scope.session)
            record.status = 204
            return web.Response(status=204)
        call = _Call(exchange, identity, scope, raw)
        body = await exchange.work_on(
            raw if http.method != "GET" else None, lambda: dump(answer(call))
        )
        await exchange.commit(scope)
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
    return {"stand_in": register(call.scope, cls, value)}


def _put_state(call: _Call) -> Json:
    http, scope, cache = call.exchange.http, call.scope, call.exchange.guard.cache
    state = _state(call)
    if "node" in http.query or "x-gateway-node" in http.headers:
        namespace = _known_node(scope)
    else:
        _require_owner(call.identity, "store the input. To store a node's output, add ?node=NAME")
        namespace = INPUT
    value = parse_body(call.raw).value
    if not isinstance(value, dict):
        raise Refusal("invalid_request", "State must be a JSON object.")
    # Declared and detected values are learned first, so that they keep their own classes.
    (view,) = views.visible(scope, cache, [value])
    learned = scope.session.known.version
    state.write(namespace, value)
    state.hunt_bound_values(namespace)
    if scope.session.known.version != learned:
        scope.tally.stopped.clear()
        (view,) = views.visible(scope, cache, [value])
    return view


def _get_state(call: _Call) -> Json:
    scope, state = call.scope, _state(call)
    if scope.policy.nodes is not None or "node" in call.exchange.http.query:
        _known_node(scope)
    if not len(scope.session):
        raise Refusal("not_found", "There is no such session. It may have expired or been erased.")
    readable = state.readable()
    shown = views.visible(scope, call.exchange.guard.cache, list(readable.values()))
    return dict(zip(readable, shown, strict=True))


def _reveal(call: _Call) -> Json:
    client = call.identity.client
    if client is None or not client.can_reveal:
        raise Refusal("forbidden", "Only one of the policy's `clients` with `can_reveal` may ask.")
    (text,) = _members(call.raw, "text")
    if not isinstance(text, str):
        raise Refusal("invalid_request", "`text` must be a string.")
    return {"text": views.revealed(call.scope, text, client.can_reveal)}


def _members(raw: bytes, *keys: str) -> list[Json]:
    body = parse_body(raw).value
    if not isinstance(body, dict) or body.keys() != set(keys):
        wanted = " and ".join(f"`{key}`" for key in keys)
        raise Refusal("invalid_request", f"The body must be a JSON object with only {wanted}.")
    return [body[key] for key in keys]


def _state(call: _Call) -> State:
    scope = call.scope
    if not scope.session.named:
        message = "State needs a named session, so that two runs never share it. Put an id for `-`."
        raise Refusal("invalid_request", message)
    return State(scope.policy, scope.scanner, scope.session, scope.node)


def _known_node(scope: Scope) -> str:
    nodes = scope.policy.nodes or {}
    if scope.node not in nodes:
        known = ", ".join(nodes) or "it has none"
        raise Refusal("invalid_request", f"`node` must name one of the policy's `nodes`: {known}.")
    return scope.node


def _require_owner(identity: Identity, action: str) -> None:
    client = identity.client
    if client and client.node and client.sessions_of:
        message = f"This key is pinned to node {client.node}, so it cannot {action}."
        raise Refusal("forbidden", message)


_ROUTES: dict[tuple[str, str], tuple[str, Callable[[_Call], Json] | None]] = {
    ("POST", "/values"): ("session_values", _register),
    ("PUT", "/state"): ("session_write", _put_state),
    ("GET", "/state"): ("session_read", _get_state),
    ("POST", "/reveal"): ("session_reveal", _reveal),
    ("DELETE", ""): ("session_erase", None),
}
"""With the name that each has in the audit log and in metrics."""
