"""The one place where a token is exchanged for its real value."""

from collections.abc import Collection

from msgspec.structs import replace

from gateway.core.context import Scope
from gateway.core.hits import is_secret
from gateway.core.stand_ins import Token
from gateway.core.values import Value
from gateway.text.exact_json import Json, parse


class UnknownToken(Exception):
    """The session doesn't hold the token, or no longer does."""


def release(scope: Scope, token: Token, classes: Collection[str]) -> Value | None:
    """For an argument: a token's value, if the session holds that under one of the classes."""
    value = _look_up(scope, token)
    return value if is_held_as(scope, value, classes) else None


def reveal(scope: Scope, token: Token, classes: Collection[str]) -> Value | None:
    """For a reader: a token's value, if it is of one of the classes and holds no other."""
    value = _look_up(scope, token)
    if value.cls not in classes:
        return None
    hits = scope.hits(scope.scanner.read(value.text))
    shown = {hit[:2] for hit in hits if hit.cls in classes}
    for hit in hits:
        if hit.cls in classes:
            continue
        is_built_in = not is_secret(hit) and scope.policy.classes[hit.cls].built_in
        # A customer's address is an `email` too, and a declared note may quote one.
        if not (is_built_in and (value.reach or hit[:2] in shown)):
            return None
    return value


def _look_up(scope: Scope, token: Token) -> Value:
    value = scope.session.value_of(token.cls, token.id)
    rule = scope.policy.classes.get(token.cls)
    if value is None or rule is None or rule.mode != "token":
        raise UnknownToken
    return value


def is_held_as(scope: Scope, value: Value, classes: Collection[str]) -> bool:
    if value.cls in classes or not classes:
        return bool(classes)
    twins = scope.session.known.same_as(value.text) + scope.scanner.registered.same_as(value.text)
    if any(twin.cls in classes and scope.is_live(twin) for twin in twins):
        return True
    return any(scope.session.holds(replace(value, cls=cls)) for cls in classes)


def as_argument(value: Value) -> Json:
    """For a token that is a whole argument: the value in its own JSON type."""
    return parse(value.text) if value.literal else value.text
