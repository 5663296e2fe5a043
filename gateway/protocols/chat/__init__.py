"""OpenAI's Chat Completions."""

from gateway.guard.reply import ReplyGuard
from gateway.guard.request import NOTICE, Layout
from gateway.guard.scope import Scope
from gateway.guard.shapes import at, list_at, string_at
from gateway.guard.tree import edited
from gateway.protocols.base import ErrorFor, Protocol, Request, Stream, appended_notice, route
from gateway.protocols.chat import second_try, shapes
from gateway.protocols.chat.stream import ChatStream
from gateway.protocols.citations import with_offsets_moved
from gateway.text.exact_json import Json


class Chat(Protocol):
    name = "chat"
    layout = Layout(name, shapes.REQUEST, history="messages")
    reply_shape = shapes.REPLY

    def before(self, scope: Scope, request: Request) -> None:
        body = request.body
        choice, tools = body.get("tool_choice"), list_at(body, "tools")
        if choice in ("required", "any") and len(tools) == 1:
            choice = tools[0]
        scope.forced_tool = string_at(choice, "function", "name") or string_at(
            body, "function_call", "name"
        )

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

    def stream(self, guard: ReplyGuard, request: Request, first_byte: bytes) -> Stream | None:
        return None if first_byte in (b"{", b"[") else ChatStream(self, guard)

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        moves = [
            (("choices", index, "message", "annotations"), with_offsets_moved(annotations, edits))
            for index, choice in enumerate(list_at(body, "choices"))
            if (annotations := at(choice, "message", "annotations"))
            and (edits := guard.edits_to(string_at(choice, "message", "content")))
        ]
        return guard.scan(edited(body, moves), self.reply_shape)

    def asking_again(self, sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
        return second_try.request(sent, reply, error_for)

    def joined(self, first: Json, second: Json) -> Json:
        return second_try.joined(first, second)


ROUTES = [route("POST", "/chat/completions", Chat())]
