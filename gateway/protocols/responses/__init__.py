"""OpenAI's Responses, and the conversations and items that the provider stores for them."""

from collections.abc import Mapping

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.shapes import REMOVE, at
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Protocol, Request, route
from gateway.protocols.notice import NOTICE, appended_notice
from gateway.protocols.responses import chain, reasoning, shapes
from gateway.protocols.responses.chain import CURSOR, ID
from gateway.protocols.responses.items import as_items, full_name
from gateway.protocols.responses.reply import scanned_response
from gateway.protocols.responses.second_try import ResponsesSecondTry, past_first_tries
from gateway.protocols.responses.stream import CodexStream, ResponsesStream
from gateway.text.exact_json import Json


class Responses(Protocol):
    name = "responses"
    layout = Layout(name, shapes.REQUEST, history="input")
    reply_shape = shapes.RESPONSE
    own_parameters = frozenset({CURSOR})
    stream_class = ResponsesStream
    second_try = ResponsesSecondTry()

    def before(self, context: Context, request: Request) -> Facts:
        return chain.inherit(context, request, super().before(context, request))

    def forced_tool(self, body: dict[str, Json]) -> str:
        choice = body.get("tool_choice")
        return _forced_tool(choice, list_at(body, "tools")) if choice else ""

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        history = self.layout.history
        given, kept = list_at(request.body, history), list_at(protected, history)
        if (items := reasoning.acceptable(context.session, given, kept)) is not kept and given:
            protected = protected | {history: items}
        request.notes.sent = super().after(context, request, past_first_tries(context, protected))
        return request.notes.sent

    def offers_tools(self, body: dict[str, Json]) -> bool:
        return bool(body.get("tools")) or any(at(item, "tools") for item in list_at(body, "input"))

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        """In `instructions`, which no chain stores, unless that would displace a prompt's."""
        if body.get("prompt") and not body.get("instructions"):
            notice = {"role": "developer", "content": NOTICE}
            return body | {"input": [notice, *as_items(body.get("input"))]}
        if not body or isinstance(body.get("instructions"), list):
            return body
        return body | {"instructions": appended_notice(body.get("instructions"), {})}

    def asks_for_stream(self, request: Request) -> bool:
        return bool(request.body.get("stream")) or ("stream", "true") in request.query

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        scanned = scanned_response(guard, request.notes.sent, body)
        chain.note_stored(guard.context, request, body)
        return scanned


class Codex(Responses):
    stream_class = CodexStream

    def error_status(self, refusal: Refusal) -> int:
        """It ignores `x-should-retry`, and would pay for a refused call six times over."""
        return 400 if refusal.status == 422 else refusal.status


class Conversations(Responses):
    layout = Layout("conversations", shapes.REQUEST, history="items")

    def with_notice(self, body: dict[str, Json]) -> dict[str, Json]:
        return body

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        if not at(body, "type"):
            return super().reply(guard, request, body)
        if (item := guard.scan(body, shapes.PAST_ITEM)) is REMOVE:
            raise Refusal("not_found", "This reasoning holds a protected value, and is withheld.")
        return item


RESPONSES, _CODEX, _CONVERSATIONS = Responses(), Codex(), Conversations()

ROUTES = [
    route("POST", f"/responses(?:/compact|/input_tokens|/{ID}/cancel)?", RESPONSES),
    route("GET", f"/responses/{ID}(?:/input_items)?", RESPONSES),
    route("DELETE", f"/responses/{ID}", RESPONSES),
    route("POST", f"/conversations(?:/{ID}(?:/items)?)?", _CONVERSATIONS),
    route("GET", f"/conversations/{ID}(?:/items(?:/{ID})?)?", _CONVERSATIONS),
    route("DELETE", f"/conversations/{ID}(?:/items/{ID})?", _CONVERSATIONS),
]


def for_client(protocol: Protocol | None, headers: Mapping[str, str]) -> Protocol | None:
    if protocol is not RESPONSES:
        return protocol
    client = headers.get("originator", "") + headers.get("user-agent", "")
    return _CODEX if "codex" in client.lower() else protocol


def _forced_tool(choice: Json, tools: list[Json]) -> str:
    if at(choice, "type") == "allowed_tools":
        choice, tools = at(choice, "mode"), list_at(choice, "tools")
    if choice == "required" and len(tools) == 1:
        choice = tools[0]
    is_named = at(choice, "type") in ("function", "custom")
    return full_name(choice, string_at(choice, "namespace")) if is_named else ""
