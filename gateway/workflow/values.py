"""Registering a value that an app knows to be sensitive."""

from gateway.core.context import Scope
from gateway.core.replace import stand_in
from gateway.core.stand_ins import TOKEN
from gateway.core.tree import text_of
from gateway.core.values import Reach, Value
from gateway.errors import Refusal
from gateway.text.exact_json import Json, Number

_NOT_NUMBERS = (Number("NaN"), Number("Infinity"), Number("-Infinity"))


def register(scope: Scope, cls: Json, given: Json) -> str:
    """Look for the value everywhere in this session from now on, and give its stand-in."""
    if problem := _problem(scope, cls, given):
        raise Refusal("invalid_request", problem)
    value = Value(cls, text_of(given), Reach.REGISTERED, literal=not isinstance(given, str))
    scope.session.hold(value)
    return stand_in(scope, value)


def _problem(scope: Scope, cls: Json, given: Json) -> str | None:
    classes = scope.policy.classes
    if not isinstance(cls, str) or cls not in classes:
        return f"`class` must be one of the policy's classes: {', '.join(classes)}."
    if type(given) not in (str, int, Number) or given in _NOT_NUMBERS:
        return "`value` must be a string or a number. Store an object or a list as state."
    text = text_of(given)
    if not text.strip():
        return "`value` is empty."
    if TOKEN.search(text) or text in scope.scanner.fixed_stand_ins:
        return "`value` holds a stand-in already. Register the real value."
    if scope.scanner.allows(cls, text):
        return f"The `allow` list of class {cls} lets this value through. Use another class."
    return None
