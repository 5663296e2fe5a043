"""Telling the model that its calls were withheld, and making one reply of its two tries."""

from gateway.protocols.base import BETWEEN_TRIES, ErrorFor, added
from gateway.protocols.gemini.calls import is_call
from gateway.protocols.gemini.grounding import answer_in, behind
from gateway.protocols.gemini.shapes import call_of
from gateway.protocols.gemini.spelling import get, items, key_in
from gateway.text.exact_json import Json


def request(sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
    if len(items(reply, "candidates")) != 1 or get(sent, "continuationToken"):
        return None
    parts = [part for part in _parts(reply) if part != {"text": ""}]
    errors = []
    for call in (call_of(get(part, "functionCall")) for part in parts if is_call(part)):
        response = {"name": call.tool, "response": {"error": error_for(call.tool, call.call_id)}}
        errors.append(
            {"functionResponse": response | ({"id": call.call_id} if call.call_id else {})}
        )
    turns = [{"role": "model", "parts": parts}, {"role": "user", "parts": errors}]
    return sent | {"contents": [*items(sent, "contents"), *turns]}


def joined(first: Json, second: Json) -> Json:
    candidates = items(second, "candidates")
    if not isinstance(second, dict) or not candidates or not isinstance(candidates[0], dict):
        return second
    parts = [part for part in _parts(first) if not is_call(part)]
    earlier = "".join(map(answer_in, parts))
    lead = BETWEEN_TRIES if earlier else ""
    candidate = behind(earlier + lead, candidates[0])
    for part in _parts(second):
        if lead and (text := answer_in(part)):
            part, lead = part | {"text": lead + text}, ""
        parts.append(part)
    whole = second | {"candidates": [candidate | {"content": {"parts": parts, "role": "model"}}]}
    if usage := added(get(first, "usageMetadata"), get(second, "usageMetadata")):
        whole[key_in(second, "usageMetadata")] = usage
    return whole


def _parts(reply: Json) -> list[Json]:
    return [part for each in items(reply, "candidates") for part in items(each, "content", "parts")]
