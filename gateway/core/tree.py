"""Walking JSON by its shape, and building the edited copy."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gateway.core import shapes
from gateway.core.shapes import DATA, NAME, REMOVE, Opaque, Role, Shape, Text, Under, Viewed, at
from gateway.policy.rules import Path
from gateway.text.exact_json import MAX_DEPTH, Json, Number, TooDeep

KEY = object()
"""The last step of a place that means a member's key, not its value."""

_LONGEST_PARAMETER = 4

NESTED = (dict, list)

Place = tuple[Any, ...]
"""Keys, indexes and `Wrapped` steps, from the root to a value."""


class Wrapped(Struct, frozen=True, eq=False):
    """A step into what a value holds in another form, such as JSON in a string."""

    inner: Json
    wrap: Callable[[Json], Json]


class Several(list[Json]):
    """In place of a list's item: these items."""


class Leaf(Struct, gc=False):
    place: Place
    value: Json
    role: Role
    keys: Path
    """The keys that lead here from where the data began."""
    is_key: bool = False


def leaves_of(value: Json, shape: Shape, place: Place = ()) -> list[Leaf]:
    """Each string, key and number that is to be scanned, and each value with a special role."""
    leaves: list[Leaf] = []
    _walk(value, shape, place, (), leaves)
    return leaves


def places_for(value: Json, path: Path) -> list[Place]:
    """Where an argument is or would be: one place, or one in each object of a list on the way."""
    if not path:
        return [()]
    if isinstance(value, list):
        items = (pair for pair in enumerate(value) if isinstance(pair[1], dict | list))
        return [(index, *place) for index, item in items for place in places_for(item, path)]
    return [(path[0], *place) for place in places_for(at(value, path[0]), path[1:])]


def text_of(scalar: Json) -> str:
    if isinstance(scalar, str):
        return scalar
    return scalar.spelling if isinstance(scalar, Number) else str(scalar).lower()


def edited(value: Json, edits: list[tuple[Place, Json]], depth: int = 0) -> Json:
    """A copy with new values at the places, whose first `depth` steps lead to `value`."""
    if not edits:
        return value
    below: dict[Any, list[tuple[Place, Json]]] = {}
    new_keys = {}
    for edit in edits:
        place, new = edit
        if len(place) == depth:
            value = new
        elif place[-1] is KEY and len(place) == depth + 2:
            new_keys[place[depth]] = new
        else:
            below.setdefault(place[depth], []).append(edit)
    if value is REMOVE or not (below or new_keys):
        return value
    for step, inner_edits in below.items():
        if isinstance(step, Wrapped):
            return step.wrap(edited(step.inner, inner_edits, depth + 1))
    copy = value.copy()
    for step, inner_edits in below.items():
        copy[step] = edited(value[step], inner_edits, depth + 1)
    if isinstance(copy, list):
        return spread(copy)
    return (
        _renamed(copy, new_keys) if new_keys else {k: v for k, v in copy.items() if v is not REMOVE}
    )


def spread(items: list[Json]) -> list[Json]:
    kept = (item for item in items if item is not REMOVE)
    return [one for item in kept for one in (item if type(item) is Several else (item,))]


def _renamed(members: dict[str, Json], new_keys: dict[str, str]) -> dict[str, Json]:
    """Two keys that became the same `[hidden]` are numbered, so that neither member is lost."""
    renamed: dict[str, Json] = {}
    for number, (key, member) in enumerate(members.items()):
        name = new_keys.get(key, key)
        if key in new_keys and (name in renamed or name in members):
            name = f"{name} {number}"
        if member is not REMOVE:
            renamed[name] = member
    return renamed


def _walk(value: Json, shape: Any, place: Place, keys: Path, leaves: list[Leaf]) -> None:
    kind, form = type(value), type(shape)
    if value is None or shape is shapes.UNREAD:
        return
    if kind in NESTED and len(place) >= MAX_DEPTH:
        raise TooDeep
    if kind is list and (form in (dict, Text, Opaque) or callable(shape)):
        for index, item in enumerate(value):
            _walk(item, shape, (*place, index), keys, leaves)
    elif kind is dict and form is dict:
        for key, member in value.items():
            if (inner := shape.get(key)) is None:
                leaves.append(Leaf((*place, key, KEY), key, NAME, (), True))
                _walk(member, shape.get(..., DATA), (*place, key), (key,), leaves)
            else:
                _walk(member, inner, (*place, key), keys, leaves)
    elif kind is dict and form in (Text, Opaque):
        # An object where text or an id was expected is data of some kind.
        role = shape if form is Text and (shape.data or not shape.fields) else DATA
        for key, member in value.items():
            leaves.append(Leaf((*place, key, KEY), key, role, keys, True))
            _walk(member, role, (*place, key), (*keys, key), leaves)
    elif form is Text:
        if value != "" if kind is str else _is_read(value, shape):
            leaves.append(Leaf(place, value, shape, keys if shape.data else ()))
    elif form is Opaque:
        if shape is shapes.KEYWORD and kind is str and not shapes.is_keyword(value):
            _walk(value, shapes.IN_SCHEMA, place, keys, leaves)
    elif form is dict:
        _walk(value, shape.get(str, shapes.TEXT), place, keys, leaves)
    elif form is Under:
        _walk(value, shape.shape, place, (*keys, shape.key), leaves)
    elif form is Viewed:
        _walk(shape.inner, shape.shape, (*place, Wrapped(shape.inner, shape.wrap)), keys, leaves)
    elif callable(shape):
        _walk(value, shape(value), place, keys, leaves)
    else:
        leaves.append(Leaf(place, value, shape, keys))


def _is_read(number: Json, role: Text) -> bool:
    """Where text was expected, a long number is no parameter either."""
    if role.numbers or isinstance(number, bool):
        return role.numbers
    return role.voice != "structure" and len(text_of(number)) > _LONGEST_PARAMETER
