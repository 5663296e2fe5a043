"""A tool's own rules for its results: the leaves that may be seen, and the fields they declare."""

from functools import lru_cache

from gateway.core.shapes import DATA, Shape, Text
from gateway.core.stand_ins import HIDDEN
from gateway.core.tree import Leaf, edited, leaves_of
from gateway.finding import fields
from gateway.policy.model import Path, loose_key, path_matches
from gateway.text.exact_json import Json
from gateway.text.spans import splice

WHOLE_RESULT = "."
_ENVELOPES = ("result", "output", "content", "return_value")


def only_allowed(result: Json, shape: Shape, allow: tuple[str, ...]) -> tuple[Json, int]:
    """The result with every other leaf hidden, and how many that were."""
    patterns = [".".join(map(loose_key, pattern.split("."))) + ".**" for pattern in allow]

    def allowed(path: Path) -> bool:
        loose = tuple(map(loose_key, path))
        return any(path_matches(pattern, loose) for pattern in patterns)

    edits, hidden = [], 0
    for leaf in leaves_of(result, shape):
        path = _path_in_result(result, leaf)
        if leaf.is_key or (isinstance(leaf.role, Text) and (allowed(leaf.keys) or allowed(path))):
            continue
        is_whole_text = isinstance(leaf.role, Text) and isinstance(leaf.value, str) and not path
        inner = fields.leaves(leaf.value) if is_whole_text else None
        if inner is None:
            edits.append((leaf.place, HIDDEN))
            hidden += 1
            continue
        spans = [(v.start, v.end, v.quote + HIDDEN + v.quote) for at, v in inner if not allowed(at)]
        edits.append((leaf.place, splice(leaf.value, spans)))
        hidden += len(spans)
    return edited(result, edits), hidden


def values_in_whole(text: str, cls: str) -> list[fields.FieldValue]:
    """For a result that is itself declared: without the JSON or the line end put around it."""
    value = text.strip()
    if value.startswith(('"', "'", "[", "{")) and (inner := fields.leaves(text)) is not None:
        return [found._replace(cls=cls) for _, found in inner]
    start = text.find(value)
    return [fields.FieldValue(start, start + len(value), cls, value, False, "")] if value else []


def _path_in_result(result: Json, leaf: Leaf) -> Path:
    """Without the one key in which SDKs wrap a result where the protocol wants an object."""
    wrapped = isinstance(result, dict) and len(result) == 1 and leaf.role is DATA
    return leaf.keys[1:] if wrapped and leaf.keys and leaf.keys[0] in _ENVELOPES else leaf.keys


@lru_cache(maxsize=256)
def field_finder(class_by_field: tuple[tuple[str, str], ...]) -> fields.FieldFinder:
    return fields.FieldFinder({name: cls for name, cls in class_by_field if name != WHOLE_RESULT})
