"""A second try in Gemini."""

from gateway.core.shapes import Arguments
from gateway.protocols.gemini import grounding
from gateway.protocols.gemini.calls import is_call
from gateway.protocols.gemini.shapes import call_of
from gateway.protocols.gemini.spelling import get, items
from gateway.protocols.second_try import BETWEEN_TRIES, SecondTry
from gateway.text.exact_json import Json


class GeminiSecondTry(SecondTry):
    usage_keys = ("usageMetadata", "usage_metadata")

    def blocks_of(self, reply: Json) -> list[Json]:
        return [p for each in items(reply, "candidates") for p in items(each, "content", "parts")]

    def call_in(self, block: Json) -> Arguments | None:
        return call_of(get(block, "functionCall")) if is_call(block) else None

    def error(self, block: Json, call: Arguments, words: str) -> Json:
        response = {"name": call.tool, "response": {"error": words}}
        return {"functionResponse": response | ({"id": call.call_id} if call.call_id else {})}

    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json:
        if len(items(reply, "candidates")) != 1 or get(sent, "continuationToken"):
            return None
        parts = [part for part in self.blocks_of(reply) if part != {"text": ""}]
        turns = [{"role": "model", "parts": parts}, {"role": "user", "parts": errors}]
        return sent | {"contents": [*items(sent, "contents"), *turns]}

    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        candidates, parts = items(second, "candidates"), self.said(first)
        if not candidates or not isinstance(candidates[0], dict):
            return second
        earlier = "".join(map(grounding.answer_in, parts))
        lead = BETWEEN_TRIES if earlier else ""
        candidate = grounding.behind(earlier + lead, candidates[0])
        for part in self.blocks_of(second):
            if lead and (text := grounding.answer_in(part)):
                part, lead = part | {"text": lead + text}, ""
            parts.append(part)
        return second | {"candidates": [candidate | {"content": {"parts": parts, "role": "model"}}]}
