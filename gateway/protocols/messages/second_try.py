"""A second try in Messages."""

from gateway.core.shapes import Arguments, at
from gateway.outbound.members import list_at, string_at
from gateway.protocols.messages.shapes import tool_name
from gateway.protocols.second_try import SecondTry
from gateway.text.exact_json import Json


class MessagesSecondTry(SecondTry):
    def blocks_of(self, reply: Json) -> list[Json]:
        return list_at(reply, "content")

    def call_in(self, block: Json) -> Arguments | None:
        is_call = at(block, "type") == "tool_use"
        return Arguments(tool_name(block), string_at(block, "id")) if is_call else None

    def error(self, block: Json, call: Arguments, words: str) -> Json:
        # Where a program made the call, that would read the error.
        if at(block, "caller", "tool_id") or not isinstance(block.get("input"), dict):
            return None
        toolset = {"toolset_name": block["toolset_name"]} if block.get("toolset_name") else {}
        result = {"type": "tool_result", "tool_use_id": call.call_id, "is_error": True}
        return result | {"content": words} | toolset

    def continued(self, sent: dict[str, Json], reply: Json, errors: list[Json]) -> Json:
        answer = {"role": "user", "content": errors}
        if at(sent, "thread", "type") == "continue":  # a reply can be continued only once
            thread = sent["thread"] | {"previous_message_id": string_at(reply, "id")}
            return sent | {"thread": thread, "messages": [answer]}
        turn = {"role": "assistant", "content": reply["content"]}
        return sent | {"messages": [*list_at(sent, "messages"), turn, answer]}

    def behind(self, first: Json, second: dict[str, Json]) -> dict[str, Json]:
        return second | {"content": self.said(first) + self.blocks_of(second)}
