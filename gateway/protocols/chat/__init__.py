"""OpenAI's Chat Completions."""

from gateway.core.cut import Layout
from gateway.core.shapes import at
from gateway.core.tree import edited
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Protocol, Request, route
from gateway.protocols.chat import shapes
from gateway.protocols.chat.second_try import ChatSecondTry
from gateway.protocols.chat.stream import ChatStream
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.notice import NOTICE, appended_notice
from gateway.text.exact_json import Json


class Chat(Protocol):
    name = "chat"
    layout = Layout(name, shapes.REQUEST, history="messages")
    reply_shape = shapes.REPLY
    stream_class = ChatStream
    second_try = ChatSecondTry()

    def forced_tool(self, body: dict[str, Json]) -> str:
        if "tool_choice" not in body and "function_call" not in body:
            return ""
        choice, tools = body.get("tool_choice"), list_at(body, "tools")
        if choice in ("required", "any") and len(tools) == 1:
            choice = tools[0]
        named = string_at(choice, "function", "name")
        return named or string_at(body, "function_call", "name")

    def offers_tools(self, body: dict[str, Json]) -> bool:
        return bool(body.get("tools") or body.get("functions"))

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        """In the first system message if there is one, since some models accept only one."""
        messages = list_at(body, "messages")
        if not messages:
            return body
        first = messages[0]
        if at(first, "role") in ("system", "developer"):
            content = appended_notice(first.get("content"), {"type": "text"})
            return body | {"messages": [first | {"content": content}, *messages[1:]]}
        return body | {"messages": [{"role": "system", "content": NOTICE}, *messages]}

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        moves = [
            (("choices", index, "message", "annotations"), with_offsets_moved(annotations, edits))
            for index, choice in enumerate(list_at(body, "choices"))
            if (annotations := at(choice, "message", "annotations"))
            and (edits := guard.edits_to(string_at(choice, "message", "content")))
        ]
        return guard.scan(edited(body, moves), self.reply_shape)


ROUTES = [route("POST", "/chat/completions", Chat())]
