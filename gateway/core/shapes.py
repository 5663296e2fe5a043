"""The language in which a protocol says what sits where in its JSON.

A shape is a role, a dict of shapes by key, or a function from a value to its shape. Lists are
transparent. In a dict, `str` gives the role of a string that stands in the object's place, and
`...` the shape under any other key. What a shape doesn't mention is `DATA` under its key.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from gateway.text.exact_json import Json

Voice = Literal["content", "user", "tool", "model", "instructions", "schema", "structure"]
"""Whose a text is. `reach.py` says which known values may change the last three."""


class Text(Struct, frozen=True, eq=False):
    """Strings and keys here are scanned."""

    voice: Voice = "content"
    fields: bool = True
    """Declared fields are looked for inside the strings."""
    data: bool = False
    """The keys of objects here can be declared fields themselves."""
    numbers: bool = False
    explains: bool = False
    """What follows a field's name may explain the field, and then is not its value."""


TEXT = Text()
PROMPT = Text("user")
SAID = Text("model")
"""What the model wrote for a person to read. Only here are values revealed."""
SOURCE = Text()
"""A document that citations in the reply point into."""
DATA = Text(data=True, numbers=True)
PLAIN = Text(fields=False)
"""Text in which no field is looked for: an error, signed reasoning, a token put back."""
INSTRUCTIONS = Text("instructions")
"""What the application wrote: system and developer text."""
DESCRIPTION = Text("instructions", explains=True)
"""Of a tool or an argument. It is often a docstring."""
IN_SCHEMA = Text("schema", fields=False, numbers=True)
"""What limits an argument: `enum`, `const`, `pattern`, `format`, `minimum`."""
NAME = Text("structure", fields=False)
"""A protocol's key, a property's name or a setting."""


class Opaque:
    """Passes unread. An object in its place is still scanned."""


OPAQUE = Opaque()
"""An id, a signature, the name of a model or a tool."""
KEYWORD = Opaque()
"""A number, or a fixed word such as `input_text`. A string of any other form is scanned."""
UNREAD = Opaque()
"""Opaque at any depth: usage counts, vectors, credentials that are meant for the provider."""

REMOVE = object()
"""In place of a new value: leave the member or item out."""


class Special(Struct, frozen=True):
    """No plain text: one of `Context.readers` reads it. `outbound/roles.py` has more of these."""


class Arguments(Special, frozen=True):
    """The arguments of a call that the client runs: an object, or JSON in a string."""

    tool: str
    call_id: str = ""
    raw: bool = False
    """The tool takes plain text instead."""


class Under(Struct, frozen=True):
    """Protocol structure that stands under a key of the user's, which may be a declared field."""

    key: str
    shape: "Shape"


class Viewed(Struct, frozen=True, eq=False):
    """`inner` is read in the value's place. If it is edited, `wrap` makes what is sent of it."""

    inner: Json
    wrap: Callable[[Json], Json]
    shape: "Shape"


Role: TypeAlias = Text | Opaque | Special
Shape: TypeAlias = "Role | Under | Viewed | dict[Any, Shape] | Callable[[Json], Shape]"


is_keyword = re.compile(
    r"[0-9]{0,4}[a-z]+[0-9]{0,4}(?:[._/+-][a-z]+[0-9]{0,3})*(?:_20[0-9]{6})?|[A-Z_]+"
).fullmatch


def at(value: Json, *keys: str) -> Json:
    """What lies under the keys, or None. Nobody has checked that traffic is well-formed."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
