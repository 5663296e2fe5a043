"""Anthropic's Messages, and counting their tokens."""

from gateway.core.context import Scope
from gateway.core.protect import Layout
from gateway.core.shapes import at, list_at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Protocol, Request, route
from gateway.protocols.messages import second_try, shapes
from gateway.protocols.messages.digest import is_thinking
from gateway.protocols.messages.stream import MessagesStream
from gateway.protocols.messages.turn import Turn
from gateway.protocols.notice import appended_notice
from gateway.text.exact_json import Json

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
_HISTORY_CHANGED = b"bound to a different conversation"


class Messages(Protocol):
    name = "messages"
    layout = Layout(name, shapes.REQUEST, history="messages")
    reply_shape = shapes.REPLY
    official_url = "https://api.anthropic.com/v1"
    key_header = "x-api-key"
    stream_class = MessagesStream
    asking_again = staticmethod(second_try.request)
    joined = staticmethod(second_try.joined)

    def before(self, scope: Scope, request: Request) -> None:
        if choice := request.body.get("tool_choice"):
            tools = list_at(request.body, "tools")
            is_only_one = at(choice, "type") == "any" and len(tools) == 1
            scope.forced_tool = shapes.tool_name(tools[0] if is_only_one else choice)
        Turn.begin(scope, request.body)

    def after(self, scope: Scope, request: Request, protected: dict[str, Json]) -> dict[str, Json]:
        wanted = self.wants_notice(scope, request.body)
        body, notice = Turn.of(scope).to_send(scope, protected, notice=wanted)
        return self.with_notice(body) if notice else body

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        """Last, so that Claude Code's attribution stays first and cache marks keep their place."""
        return body | {"system": appended_notice(body.get("system"), {"type": "text"})}

    def mended(self, scope: Scope, sent: dict[str, Json], error: bytes) -> Json:
        is_ours = _HISTORY_CHANGED in error and (scope.holds_stand_in or scope.policy.notice)
        return Turn.of(scope).without_thinking(sent) if is_ours else None

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        turn, written = Turn.of(guard.scope), list_at(body, "content")
        cited = [turn.documents.for_client(block) for block in written]
        scanned = guard.scan(body if cited == written else body | {"content": cited}, shapes.REPLY)
        delivered = list_at(scanned, "content")
        for block in written if any(map(is_thinking, written)) else ():
            turn.note_block(guard.scope, block, delivered=block in delivered)
        turn.note_reply(guard.scope, body)
        return scanned

    def error_body(self, refusal: Refusal) -> Json:
        usual = "invalid_request_error" if refusal.status < 500 else "api_error"
        kind = _ERROR_TYPES.get(refusal.status, usual)
        error = {"type": kind, "message": refusal.message, "code": refusal.code}
        return {"type": "error", "error": error, "request_id": None}


MESSAGES = Messages()

ROUTES = [
    # OpenAI's Assistants have a path with this ending too, and it is another protocol.
    route("POST", r"\A(?!.*/threads/).*/messages(?:/count_tokens)?", MESSAGES),
]
