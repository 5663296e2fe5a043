"""The shapes of settings and of a JSON Schema, which are the same in every protocol."""

from typing import Any

from gateway.core.shapes import (
    DESCRIPTION,
    IN_SCHEMA,
    KEYWORD,
    NAME,
    REMOVE,
    Shape,
    Text,
    Viewed,
    at,
    is_keyword,
)
from gateway.outbound.members import each, keywords
from gateway.text.exact_json import Json

_WORD = Text("schema", fields=False)
_SETTING = Text("schema", data=True)
EXAMPLE = Text("instructions", data=True)


def _setting(text: Json) -> Shape:
    """`auto` or `LOW` is no declared value, even where a field has the name of its key."""
    return _WORD if isinstance(text, str) and is_keyword(text) else _SETTING


SETTINGS: dict[Any, Shape] = {str: _setting, "type": KEYWORD, "name": _WORD, "id": _WORD}
"""The application's choices, where they have no map of their own."""
SETTINGS[...] = SETTINGS


def _limit(limit: Json) -> Shape:
    """No stand-in is a number, so a limit that gives a value away is left out."""
    return Viewed(limit, lambda _: REMOVE, IN_SCHEMA)


def _extension(member: Json) -> Shape:
    return JSON_SCHEMA if at(member, "type") is not None else SETTINGS


JSON_SCHEMA: dict[Any, Shape] = {
    **keywords("type nullable"),
    **each(
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems"
        " maxItems minProperties maxProperties min_length max_length min_items max_items",
        _limit,
    ),
    **each("$schema $ref ref required propertyOrdering property_ordering", NAME),
    **each("discriminator dependentRequired", NAME),
    **each("enum const pattern format", IN_SCHEMA),
    **each("default examples example", EXAMPLE),
    **each("description title $comment", DESCRIPTION),
    str: IN_SCHEMA,
    ...: _extension,
}
JSON_SCHEMA |= each(
    "properties patternProperties dependentSchemas dependencies $defs defs definitions",
    {...: JSON_SCHEMA, str: NAME},
)
JSON_SCHEMA |= each(
    "items prefixItems additionalItems contains anyOf any_of oneOf allOf not if then else"
    " additionalProperties additional_properties unevaluatedProperties propertyNames",
    JSON_SCHEMA,
)
