"""A stream cannot be followed past an event of the wrong form, so such an event ends it."""

from gateway.errors import Refusal
from gateway.text.exact_json import Json


def malformed() -> Refusal:
    return Refusal("upstream_failed", "The upstream sent an event that its protocol does not have.")


def an_object(found: Json) -> dict[str, Json]:
    if type(found) is not dict:
        raise malformed()
    return found


def objects(found: Json) -> list[dict[str, Json]]:
    """A list of them, which may be missing."""
    if found is None:
        return []
    if type(found) is not list:
        raise malformed()
    for item in found:
        an_object(item)
    return found
