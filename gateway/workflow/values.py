"""Registering a value that an app knows to be sensitive."""

from gateway.core.context import Context
from gateway.core.learn import stand_in
from gateway.core.stand_ins import TOKEN
from gateway.core.tree import text_of
from gateway.core.values import REGISTERED, Plaintext
from gateway.errors import Refusal
from gateway.text.exact_json import Json, Number

_NOT_NUMBERS = (Number("NaN"), Number("Infinity"), Number("-Infinity"))


def register(context: Context, cls: Json, given: Json) -> str:
    """Look for the value everywhere in this session from now on, and give its stand-in."""
    if problem := _problem(context, cls, given):
        raise Refusal("invalid_request", problem)
    value = Plaintext(cls, text_of(given), literal=not isinstance(given, str))
    return stand_in(context, value, REGISTERED)


def _problem(context: Context, cls: Json, given: Json) -> str | None:
    classes = context.policy.classes
    if not isinstance(cls, str) or cls not in classes:
        return f"`class` must be one of the policy's classes: {', '.join(classes)}."
    if type(given) not in (str, int, Number) or given in _NOT_NUMBERS:
        return "`value` must be a string or a number. Store an object or a list as state."
    text = text_of(given)
    if not text.strip():
        return "`value` is empty."
    if TOKEN.search(text) or text in context.scanner.fixed_stand_ins:
        return "`value` holds a stand-in already. Register the real value."
    if context.scanner.allows(cls, text):
        return f"The `allow` list of class {cls} lets this value through. Use another class."
    return None
