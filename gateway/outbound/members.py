"""Shorthand for protocols: giving several members one shape, and reading a member safely."""

from typing import Any

from gateway.core.shapes import KEYWORD, OPAQUE, Shape, at
from gateway.core.tree import Place
from gateway.text.exact_json import Json


def each(keys: str, shape: Shape) -> dict[Any, Shape]:
    return dict.fromkeys(keys.split(), shape)


def opaque(keys: str) -> dict[Any, Shape]:
    return each(keys, OPAQUE)


def keywords(keys: str) -> dict[Any, Shape]:
    return each(keys, KEYWORD)


def string_at(value: Json, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def list_at(value: Json, *keys: str) -> list[Json]:
    found = at(value, *keys)
    return found if isinstance(found, list) else []


def value_in(value: Json, place: Place) -> Json:
    """What stands at one of `places_for`, or None."""
    for step in place:
        value = value[step] if isinstance(step, int) else at(value, step)
    return value
