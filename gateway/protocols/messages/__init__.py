"""Anthropic's Messages, and counting their tokens, at Anthropic and on Vertex."""

from urllib.parse import unquote

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.shapes import at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at
from gateway.protocols.base import Protocol, Request, route
from gateway.protocols.inheritance import inherited
from gateway.protocols.messages import shapes
from gateway.protocols.messages.digest import is_thinking
from gateway.protocols.messages.second_try import MessagesSecondTry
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
    second_try = MessagesSecondTry()

    def before(self, context: Context, request: Request) -> Facts:
        turn = request.notes.own = Turn(context, request)
        return inherited(context, super().before(context, request), turn.thread)

    def forced_tool(self, body: dict[str, Json]) -> str:
        if not (choice := body.get("tool_choice")):
            return ""
        tools = list_at(body, "tools")
        return shapes.tool_name(
            tools[0] if at(choice, "type") == "any" and len(tools) == 1 else choice
        )

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        wanted = self.wants_notice(context, request.body)
        body, notice = Turn.of(request).to_send(context, protected, notice=wanted)
        return self.with_notice(body) if notice else body

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        """Last, so that Claude Code's attribution stays first and cache marks keep their place."""
        return body | {"system": appended_notice(body.get("system"), {"type": "text"})}

    def repaired(
        self, context: Context, request: Request, sent: dict[str, Json], error: bytes
    ) -> Json:
        return Turn.of(request).without_thinking(sent) if blames_our_edits(context, error) else None

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        turn, written = Turn.of(request), list_at(body, "content")
        cited = [turn.documents.for_client(block) for block in written]
        scanned = guard.scan(body if cited == written else body | {"content": cited}, shapes.REPLY)
        delivered = list_at(scanned, "content")
        for block in written if any(map(is_thinking, written)) else ():
            turn.note_block(guard.context, block, delivered=block in delivered)
        turn.note_reply(guard.context, body)
        return scanned

    def error_body(self, refusal: Refusal) -> Json:
        usual = "invalid_request_error" if refusal.status < 500 else "api_error"
        kind = _ERROR_TYPES.get(refusal.status, usual)
        error = {"type": kind, "message": refusal.message, "code": refusal.code}
        return {"type": "error", "error": error, "request_id": None}


class _OnVertex(Messages):
    official_url = "https://aiplatform.googleapis.com/v1"
    key_header = "authorization"

    def model_of(self, request: Request) -> str:
        named = unquote(request.path.rstrip("/").rpartition("/")[2]).rpartition(":")[0]
        return super().model_of(request) if named == "count-tokens" else named


def blames_our_edits(context: Context, error: bytes) -> bool:
    """Whether the provider rejects signed thinking over a history that we may have changed."""
    return _HISTORY_CHANGED in error and (context.facts.holds_stand_in or context.policy.notice)


MESSAGES = Messages()

ROUTES = [
    # OpenAI's Assistants have a path with this ending too, and it is another protocol.
    route("POST", r"\A(?!.*/threads/).*/messages(?:/count_tokens)?", MESSAGES),
    route(
        "POST", r"/publishers/anthropic/models/[^/]+(?::|%3[Aa])(?:r|streamR)awPredict", _OnVertex()
    ),
]
