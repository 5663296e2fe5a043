"""Fits plain data to the model, and says in the policy's own terms what does not fit."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gateway.policy.document import Document, Place, Problem, suggest
from gateway.policy.model import Policy
from gateway.policy.rules import Rules

_WANTED = {
    "string_type": "text. Put it in single quotes if it has `: `, `{` or `[` in it",
    "tuple_type": "a list, such as `[a, b]`",
    "too_short": "a list with at least one entry",
    "dict_type": "a mapping of `name: settings`",
    "model_type": "a mapping of `key: value`",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number, with no unit",
    "float_parsing": "a number, with no unit",
}


def fit(document: Document) -> Policy:
    try:
        return Policy.model_validate(document.data)
    except ValidationError as error:
        problems = [Problem(detail["loc"], _explain(detail)) for detail in error.errors()]
        raise document.error(problems) from None


def dotted(place: Place) -> str:
    keys = ".".join(step for step in place if isinstance(step, str))
    return f"`{keys}`" if keys else "the policy"


def _explain(detail: ErrorDetails) -> str:
    place, kind = detail["loc"], detail["type"]
    if kind == "extra_forbidden":
        return _unknown_key(place, has_value=detail["input"] is not None)
    if kind == "missing":
        return f"{dotted(place[:-1])} needs `{place[-1]}`. Add it."
    if detail["input"] is None:
        return f"{dotted(place)} has an empty entry. Fill it in or remove it."
    if len(place) == 2 and place[0] == "classes" and kind == "model_type":
        return (
            f"{dotted(place)} must be a mapping, as `{{fields: [a]}}` or `{{enabled: false}}` is."
        )
    if kind in _WANTED:
        return f"{dotted(place)} must be {_WANTED[kind]}."
    return f"{dotted(place)} {detail['msg'].removeprefix('Input ')}."


def _unknown_key(place: Place, has_value: bool) -> str:
    name, known = str(place[-1]), _keys_at(place[:-1])
    if has_value or get_close_matches(name, known, cutoff=0.8):
        return f"unknown key `{name}` in {dotted(place[:-1])}. {suggest(name, known)}"
    # In `{values: a, b}`, the value b is read as a key, so it must not be quoted.
    return (
        f"{dotted(place[:-1])} has an unknown key with nothing after it. "
        f"A list needs square brackets, and the keys here are: {', '.join(known)}."
    )


def _keys_at(place: Place) -> list[str]:
    model: type[Rules] = Policy
    steps = iter(place)
    for step in steps:
        field = model.model_fields[str(step)]
        model = next(_models_in(field.annotation))
        if field.annotation not in (model, model | None):
            next(steps, None)  # the name or index of an entry
    return [key for key in model.model_fields if key not in ("built_in", "included_files")]


def _models_in(annotation: Any) -> Iterator[type[Rules]]:
    if isinstance(annotation, type) and issubclass(annotation, Rules):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
