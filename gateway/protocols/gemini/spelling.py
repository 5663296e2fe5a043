"""Gemini takes each key in camelCase or snake_case, and one item in place of a list of one."""

import re
from functools import cache
from typing import Any

from gateway.core.shapes import Shape
from gateway.text.exact_json import Json


@cache
def _snake(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def spellings(keys: str) -> frozenset[str]:
    return frozenset(spelling for key in keys.split() for spelling in (key, _snake(key)))


def both(shape: dict[Any, Shape]) -> dict[Any, Shape]:
    """The shape, with its keys in snake_case too."""
    return shape | {_snake(key): inner for key, inner in shape.items() if isinstance(key, str)}


def key_in(value: dict[str, Json], key: str) -> str:
    """The key as this object spells it."""
    return _snake(key) if value.get(key) is None and _snake(key) in value else key


def get(value: Json, *keys: str) -> Json:
    for key in keys:
        if not isinstance(value, dict):
            return None
        found = value.get(key)
        value = value.get(_snake(key)) if found is None else found
    return value


def string(value: Json, *keys: str) -> str:
    found = get(value, *keys)
    return found if isinstance(found, str) else ""


def items(value: Json, *keys: str) -> list[Json]:
    found = get(value, *keys)
    return found if isinstance(found, list) else [] if found is None else [found]
