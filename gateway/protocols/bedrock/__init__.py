"""Amazon Bedrock: Converse for any model, InvokeModel for Anthropic's, and counting tokens."""

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.shapes import at
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Request, route
from gateway.protocols.bedrock import shapes
from gateway.protocols.bedrock.base import Bedrock
from gateway.protocols.bedrock.invoke import Invoke
from gateway.protocols.bedrock.second_try import ConverseSecondTry, content_of, with_content
from gateway.protocols.bedrock.stream import ConverseStream
from gateway.protocols.bedrock.turn import Body, Turn
from gateway.protocols.messages import blames_our_edits
from gateway.protocols.notice import NOTICE, appended_notice
from gateway.text.exact_json import Json

_TAKES_NO_SYSTEM = b"support system messages"


class Converse(Bedrock):
    layout = Layout("bedrock", shapes.REQUEST, history="messages")
    reply_shape = shapes.REPLY
    stream_class = ConverseStream
    second_try = ConverseSecondTry()

    def forced_tool(self, body: Body) -> str:
        choice, tools = at(body, "toolConfig", "toolChoice"), list_at(body, "toolConfig", "tools")
        offered = [tool for tool in tools if not at(tool, "cachePoint")]
        if at(choice, "any") is not None and len(offered) == 1:
            return string_at(offered[0], "toolSpec", "name")
        return string_at(choice, "tool", "name")

    def offers_tools(self, body: Body) -> bool:
        return bool(at(body, "toolConfig", "tools"))

    def before(self, context: Context, request: Request) -> Facts:
        request.notes.own = Turn(context, {}, {}, notice=False)  # for a request without a body
        return super().before(context, request)

    def after(self, context: Context, request: Request, protected: Body) -> Body:
        notice = self.wants_notice(context, request.body)
        turn = request.notes.own = Turn(context, request.body, protected, notice=notice)
        body = turn.to_send()
        if not notice:
            return body
        if ":prompt/" in self.model_of(request):  # a managed prompt brings its own `system`
            return _with_notice_in_first_turn(body)
        return body | {"system": appended_notice(body.get("system") or [], {})}

    def repaired(self, context: Context, request: Request, sent: Body, error: bytes) -> Json:
        if _TAKES_NO_SYSTEM in error and sent.get("system") == [{"text": NOTICE}]:
            return _with_notice_in_first_turn({k: v for k, v in sent.items() if k != "system"})
        is_ours = blames_our_edits(context, error)
        return Turn.of(request).without_reasoning(sent) if is_ours else None

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        turn, written = Turn.of(request), content_of(body)
        cited = [turn.for_client(block) for block in written]
        scanned = guard.scan(body if cited == written else with_content(body, cited), shapes.REPLY)
        withheld = [b for b in written if shapes.is_sealed(b) and b not in content_of(scanned)]
        turn.note_reply(guard.context, written, withheld)
        return scanned


def _with_notice_in_first_turn(body: Body) -> Body:
    first, *rest = list_at(body, "messages") or [None]
    if at(first, "role") != "user" or not (blocks := list_at(first, "content")):
        return body
    return body | {"messages": [first | {"content": appended_notice(blocks, {})}, *rest]}


class _Count(Bedrock):
    layout = Layout("bedrock.count", shapes.COUNT_REQUEST)
    reply_shape = shapes.REPLY


CONVERSE = Converse()
_MODEL = r"/model/.+/"
ROUTES = [
    route("POST", _MODEL + "converse(?:-stream)?", CONVERSE),
    route("POST", _MODEL + "invoke(?:-with-response-stream)?", Invoke()),
    route("POST", _MODEL + "count-tokens", _Count()),
]
