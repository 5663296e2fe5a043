"""A second try in Converse."""

from gateway.core.shapes import Arguments, at
from gateway.outbound.members import list_at
from gateway.protocols.bedrock import shapes
from gateway.protocols.second_try import SecondTry
from gateway.text.exact_json import Json


def content_of(reply: Json) -> list[Json]:
    return list_at(reply, "output", "message", "content")


def with_content(reply: dict[str, Json], blocks: list[Json]) -> dict[str, Json]:
    message = at(reply, "output", "message")
    if not isinstance(message, dict):
        return reply
    return reply | {"output": reply["output"] | {"message": message | {"content": blocks}}}


class ConverseSecondTry(SecondTry):
    def blocks_of(self, reply: Json) -> list[Json]:
        return content_of(reply)

    def call_in(self, block: Json) -> Arguments | None:
        return shapes.call_in(block)

    def error(self, block: Json, call: Arguments, words: str) -> Json:
        """Without `status`, which only some models take."""
        if not isinstance(at(block, "toolUse", "input"), dict):
            return None
        return {"toolResult": {"toolUseId": call.call_id, "content": [{"text": words}]}}

    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json:
        # Models write blank texts, which Bedrock does not take back.
        said = [b for b in content_of(reply) if str(at(b, "text")).strip()]
        turns = [{"role": "assistant", "content": said}, {"role": "user", "content": errors}]
        return sent | {"messages": [*list_at(sent, "messages"), *turns]}

    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        return with_content(second, self.said(first) + content_of(second))
