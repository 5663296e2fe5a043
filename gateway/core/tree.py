"""Walking JSON by its shape, and building the edited copy."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gateway.core.shapes import (
    DATA,
    NAME,
    OPAQUE,
    TEXT,
    UNREAD,
    Completed,
    Role,
    Shape,
    Text,
    Under,
    at,
)
from gateway.policy.model import Path
from gateway.text.exact_json import MAX_DEPTH, Json, Number, TooDeep

KEY = object()
"""The last step of a place that means a member's key, not its value."""
REMOVE = object()
"""In place of a new value: leave the member or item out."""

_LARGEST_PARAMETER = 9999

NESTED = (dict, list)

Place = tuple[Any, ...]
"""Keys, indexes and `Wrapped` steps, from the root to a value."""


class Wrapped(Struct, frozen=True, eq=False):
    """A step into what a value holds in another form, such as JSON in a string."""

    inner: Json
    wrap: Callable[[Json], Json]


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


def value_in(value: Json, place: Place) -> Json:
    """What stands at one of `places_for`, or None."""
    for step in place:
        value = value[step] if isinstance(step, int) else at(value, step)
    return value


def text_of(scalar: Json) -> str:
    if isinstance(scalar, str):
        return scalar
    return scalar.spelling if isinstance(scalar, Number) else str(scalar).lower()


def edited(value: Json, edits: list[tuple[Place, Json]], depth: int = 0) -> Json:
    """A copy with new values at the places, whose first `depth` steps lead to `value`."""
    if not edits:
        return value
    if len(edits) == 1 and edits[0][1] is not REMOVE and KEY not in edits[0][0]:
        return _with(value, edits[0][0][depth:], edits[0][1])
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
        return [item for item in copy if item is not REMOVE]
    return (
        _renamed(copy, new_keys) if new_keys else {k: v for k, v in copy.items() if v is not REMOVE}
    )


def _with(value: Json, steps: Place, new: Json) -> Json:
    """The usual case, a single text replaced, which needs no sorting of edits by their steps."""
    if not steps:
        return new
    step = steps[0]
    if type(step) is Wrapped:
        return step.wrap(_with(step.inner, steps[1:], new))
    copy = value.copy()
    copy[step] = _with(value[step], steps[1:], new)
    return copy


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
    if form is not dict and form is not Text:
        while kind is not list and callable(shape):
            shape = shape(value)
        form = type(shape)
        if form is Under:
            return _walk(value, shape.shape, place, (*keys, shape.key), leaves)
        if form is Completed:
            whole = Wrapped(value | shape.members, lambda inner: inner)
            return _walk(whole.inner, shape.shape, (*place, whole), keys, leaves)
        if form is not dict and form is not Text and shape is not OPAQUE and not callable(shape):
            if value is not None and shape is not UNREAD:
                leaves.append(Leaf(place, value, shape, keys))
            return None
    if kind not in NESTED:
        if isinstance(value, str):
            role = shape.get(str, TEXT) if form is dict else shape
            if value and role is not OPAQUE:
                leaves.append(Leaf(place, value, role, keys))
        elif value is not None:
            role = shape.get(str) if form is dict else shape
            # Where text was expected, a long number is no parameter either.
            if type(role) is Text and (
                role.numbers or (kind is int and value > _LARGEST_PARAMETER and role.common)
            ):
                leaves.append(Leaf(place, value, role, keys))
    elif len(place) >= MAX_DEPTH:
        raise TooDeep
    elif kind is list:
        for index, item in enumerate(value):
            _walk(item, shape, (*place, index), keys, leaves)
    elif form is dict:
        for key, member in value.items():
            inner = shape.get(key)
            if inner is OPAQUE:
                if type(member) not in NESTED:
                    continue
            elif inner is None:
                leaves.append(Leaf((*place, key, KEY), key, NAME, (), True))
                inner = shape.get(..., DATA)
            if member is not None and inner is not UNREAD:
                _walk(member, inner, (*place, key), keys, leaves)
    else:
        # An object where text or an id was expected is data of some kind.
        role = shape if shape is not OPAQUE and not shape.fields else DATA
        for key, member in value.items():
            leaves.append(Leaf((*place, key, KEY), key, role, keys, True))
            _walk(member, role, (*place, key), (*keys, key), leaves)
    return None
