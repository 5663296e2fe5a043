"""Keeping citations on the words that they point at, when the text before them changes length."""

from gateway.text.exact_json import Json
from gateway.text.offsets import moved
from gateway.text.spans import Edit

_OFFSETS = ("start_index", "end_index", "index")


def with_offsets_moved(
    annotations: Json, edits: list[Edit], keys: tuple[str, ...] = _OFFSETS
) -> Json:
    if not edits:
        return annotations
    if isinstance(annotations, list):
        return [with_offsets_moved(item, edits, keys) for item in annotations]
    if not isinstance(annotations, dict):
        return annotations
    return {
        key: moved(value, edits)
        if key in keys and type(value) is int
        else with_offsets_moved(value, edits, keys)
        for key, value in annotations.items()
    }
