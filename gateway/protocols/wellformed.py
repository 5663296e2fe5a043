"""A stream cannot be followed past an event of the wrong form, so such an event ends it."""

from gateway.errors import Refusal
from gateway.text.exact_json import Json, parse_last_wins


def malformed() -> Refusal:
    return Refusal("upstream_failed", "The upstream sent an event that its protocol does not have.")


def cut_short() -> Refusal:
    return Refusal(
        "upstream_failed", "The upstream's stream ended before the reply did. Try again."
    )


def event_object(data: bytes) -> dict[str, Json]:
    """An event's JSON, which the caller may change in place and must write out again."""
    parsed = parse_last_wins(data)
    if not isinstance(parsed, dict):
        raise Refusal("upstream_failed", "The upstream sent an event that is not a JSON object.")
    return parsed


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
        if type(item) is not dict:
            raise malformed()
    return found
