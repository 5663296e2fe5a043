"""The one place where a held value is opened for someone: each function is one permission."""

from collections.abc import Collection

from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.hits import is_secret
from gateway.core.stand_ins import Token
from gateway.core.values import TO_SEARCH, Grant, Plaintext, Value
from gateway.policy.rules import Binding, Protection
from gateway.text.exact_json import Json, parse

INPUT, GLOBAL = "input", "global"

_BOUND = Grant("a binding names its class for this argument")
_FILLED = Grant("a binding fills this argument from state that the node may read")
_REVEALED = Grant("its class has `reveal`, or the client's `can_reveal` lists it")


def held(context: Context, token: Token) -> Value | None:
    """None if the token is unknown or has expired, or its class no longer has tokens."""
    value = context.session.value_of(token.id)
    return value if value and context.scanner.modes.get(value.cls) == "token" else None


def to_argument(context: Context, value: Value, binding: Binding) -> Plaintext | None:
    is_bound = is_held_as(context, value.plaintext(TO_SEARCH), binding.classes)
    return value.plaintext(_BOUND) if is_bound else None


def from_state(context: Context, binding: Binding) -> Plaintext | str:
    """Or why the argument cannot be filled."""
    path = binding.state or ""
    if not context.session.named:
        return (
            "state needs a named session, so that two runs never share it. Send X-Gateway-Session,"
            " or put /s/ID in the base URL"
        )
    if (namespace := path.partition(".")[0]) not in namespaces_of(context.policy, context.node):
        return f"`{namespace}` is not among the `reads` of this node"
    value = context.state.value_at(path)
    return value if isinstance(value, str) else value.plaintext(_FILLED)


def to_reader(context: Context, token: Token, classes: Collection[str]) -> Plaintext | None:
    """A token's value, if it is of one of the classes and holds no other."""
    value = held(context, token)
    if value is None or value.cls not in classes:
        return None
    hits = context.hits(context.scanner.read(value.text(TO_SEARCH)))
    shown = {(hit.start, hit.end) for hit in hits if hit.cls in classes}
    for hit in hits:
        if hit.cls in classes:
            continue
        is_built_in = not is_secret(hit) and context.policy.classes[hit.cls].built_in
        # A customer's address is an `email` too, and a declared note may quote one.
        if not (is_built_in and (value.reach or (hit.start, hit.end) in shown)):
            return None
    return value.plaintext(_REVEALED)


def is_held_as(context: Context, value: Plaintext, classes: Collection[str]) -> bool:
    """One text may have been learned under several classes, and a binding may name any."""
    if value.cls in classes or not classes:
        return bool(classes)
    session = context.session
    [twins] = context.scanner.twins_of([value.text], session.known)
    if any(twin.cls in classes and context.is_live(twin) for twin in twins):
        return True
    return any(session.value_of(session.id_of(replace(value, cls=cls))) for cls in classes)


def namespaces_of(policy: Protection, node: str | None) -> list[str]:
    """Those of a workflow's state that a node may read."""
    if policy.nodes is None:
        return [INPUT]
    return [*policy.nodes[node].reads, node, GLOBAL] if node in policy.nodes else []


def as_json(value: Plaintext) -> Json:
    return parse(value.text) if value.literal else value.text
