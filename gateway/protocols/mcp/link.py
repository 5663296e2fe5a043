"""What passes between one caller and one MCP server: calls are bound, and the rest protected."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.hits import OWN_SECRET
from gateway.core.interfaces import Session
from gateway.core.protect import Layout, protect
from gateway.core.shapes import DATA, Arguments, at, list_at, string_at
from gateway.core.stand_ins import HIDDEN, hint_text, masked
from gateway.core.tools import rule_of
from gateway.core.tree import Place, edited, leaves_of, text_of
from gateway.core.values import Reach, Value, looks_common
from gateway.errors import Refusal
from gateway.finding.sql import queries_in
from gateway.inbound.arguments import DecidedCall
from gateway.inbound.reply import ReplyGuard
from gateway.policy.model import McpServer
from gateway.protocols.mcp import id_of, is_response, method_of, with_params
from gateway.protocols.mcp.schemas import admitting_stand_ins, without_mirrored_tokens
from gateway.protocols.mcp.shapes import message_shape
from gateway.text.exact_json import Json

_HANDLE = "gateway-held-"
_RECENT_ECHOES = 32
_NAMES_A_SECRET = re.compile(r"auth|key|token|secret|passw|cookie", re.IGNORECASE)


class Call(NamedTuple):
    """What must be known of a `tools/call` to protect all that answers it."""

    tool: str
    echoes: list[Json]
    """Class, text and literal of each restored value."""
    queries: Sequence[str] = ()


NO_CALL = Call("", [])


@dataclass(slots=True)
class Link:
    context: Context
    server: str
    catalog: Session
    """The caller's default session. It keeps the tools' schemas for all of the caller's others."""
    connection: str = ""
    """The server's `Mcp-Session-Id`."""

    def signed(self, issued: str) -> str:
        """A session or event id of the server's, made useless to any other caller or session."""
        return f"{issued}.{self._memo_id('id', issued)}"

    def verified(self, shown: str) -> str:
        issued = shown.rpartition(".")[0]
        if not (shown.isascii() and hmac.compare_digest(self.signed(issued), shown)):
            raise no_session()
        return issued

    def to_server(self, message: Json) -> tuple[Json, Call, ReplyGuard | None]:
        """The message as it is sent. The guard must be settled first."""
        for key in ("requestState", "cursor"):
            if (handle := string_at(message, "params", key)).startswith(_HANDLE):
                held = self.context.session.recall(self._memo_id("held", handle))
                message = with_params(message, **{key: held or handle})
        if method_of(message) == "tools/call":
            return self._bind(message)
        if method_of(message).startswith("tasks/") and (task := _task_of(message)):
            if (call := self._recall("task", task)) is None:
                raise Refusal("not_found", "This session started no such task.")
            return message, call, None
        return message, NO_CALL, None

    def to_client(self, message: Json, call: Call | None) -> Json:
        """The message as it is delivered. The session and catalog must be committed first.

        `call` is None where the request that it answers did not come in this exchange.
        """
        context, task = self.context, _task_of(message)
        if task and call and is_response(message):
            self._remember(call, "task", task)
        elif task:
            call = self._recall("task", task)
            if call is None and at(message, "params", "result") is not None:
                raise Refusal("not_found", "This session started no such task.")
        if call is None and is_response(message):
            call = self._recall("call", self.connection, id_of(message))
        call = call or NO_CALL
        echoes = call.echoes if is_response(message) else call.echoes + self._recent_echoes()
        values = [Value(cls, text, Reach.REGISTERED, literal) for cls, text, literal in echoes]
        values += _keys_given_to(context.policy.mcp_servers[self.server])
        shape = message_shape(self.server, call.tool, tuple(call.queries))
        layout = Layout("mcp", {"reply": shape}, "reply")
        prepared = self._prepared(message, call)
        protected = protect(replace(context, echoes=tuple(values)), (layout, {"reply": [prepared]}))
        if protected.refusals:
            raise protected.refusals[0]
        return protected.sections[0]["reply"][0]

    def schema_of(self, tool: str) -> Json:
        return self.catalog.recall(self.catalog.memo_id("mcp schema", tool))

    def _bind(self, message: Json) -> tuple[Json, Call, ReplyGuard]:
        context = self.context
        tool = f"{self.server}/{string_at(message, 'params', 'name')}"
        written = at(message, "params", "arguments")
        written = {} if written is None else written
        lossy = frozenset(_lossy_stand_ins(context, written))
        facts = Facts(lossy_stand_ins=lossy, schemas={tool: self.schema_of(tool)})
        guard = ReplyGuard(context.knowing(facts))
        delivered = guard.scan(written, Arguments(tool))
        if delivered is not written:
            message = with_params(message, arguments=delivered)
        call = Call(
            tool, _echoes(context, guard.decisions[-1]), queries_in(leaves_of(written, DATA))
        )
        # The answer may come on a resumed stream, and a log line on any.
        if call.echoes or call.queries or rule_of(context, tool)[1].result:
            self._remember(call, "call", self.connection, id_of(message))
        if call.echoes and self.connection:
            older = [echo for echo in self._recent_echoes() if echo not in call.echoes]
            recent = Call("", (call.echoes + older)[:_RECENT_ECHOES])
            self._remember(recent, "echoes", self.connection)
        return message, call, guard

    def _prepared(self, message: Json, call: Call) -> Json:
        """With the changes that replacing values makes necessary."""
        result = at(message, "result")
        edits: list[tuple[Place, Json]] = []
        if at(result, "cacheScope") not in (None, "private"):
            edits.append((("result", "cacheScope"), "private"))
        for key in ("requestState", "nextCursor"):
            state = string_at(result, key)
            if state and (call.tool or self.context.hits(self.context.scanner.read(state))):
                handle = _HANDLE + self._memo_id("handle", state)
                self.context.session.remember(self._memo_id("held", handle), state)
                edits.append((("result", key), handle))
        for index, tool in enumerate(list_at(result, "tools")):
            edits += ((("result", "tools", index, k), new) for k, new in self._schemas(tool))
        rule = rule_of(self.context, call.tool)[1].result if call.tool else None
        if rule and rule.allow is not None:
            for place in (("result",), ("result", "result"), ("params", "result")):
                for index, block in enumerate(list_at(message, *place, "content")):
                    if at(block, "type") in ("image", "audio") or at(block, "resource", "blob"):
                        edits.append(((*place, "content", index), {"type": "text", "text": HIDDEN}))
        return edited(message, edits)

    def _schemas(self, listed: Json) -> list[tuple[str, Json]]:
        tool = f"{self.server}/{string_at(listed, 'name')}"
        rule = rule_of(self.context, tool)[1]
        changed = []
        if rule.bindings and (schema := at(listed, "inputSchema")):
            self.catalog.remember(self.catalog.memo_id("mcp schema", tool), schema)
            changed.append(("inputSchema", without_mirrored_tokens(schema, rule)))
        if schema := at(listed, "outputSchema"):
            changed.append(("outputSchema", admitting_stand_ins(schema)))
        return changed

    def _recent_echoes(self) -> list[Json]:
        return (self._recall("echoes", self.connection) or NO_CALL).echoes

    def _remember(self, call: Call, *subject: str) -> None:
        if all(subject):
            self.context.session.remember(self._memo_id(*subject), list(call))

    def _recall(self, *subject: str) -> Call | None:
        memo = self.context.session.recall(self._memo_id(*subject))
        return Call(*memo) if memo else None

    def _memo_id(self, *subject: str) -> str:
        return self.context.session.memo_id("mcp", self.server, *subject)


def no_session() -> Refusal:
    return Refusal("not_found", "There is no such MCP session. Start one with `initialize`.")


def _task_of(message: Json) -> str:
    places = (("params",), ("result",), ("result", "task"))
    return next(filter(None, (string_at(message, *place, "taskId") for place in places)), "")


def _keys_given_to(server: McpServer) -> list[Value]:
    """A server may quote its key in an error. `Bearer` and the like are no part of the key."""
    url = urlsplit(server.url or "")
    in_url = [*parse_qsl(url.query), ("password", unquote(url.password or ""))]
    given = [*server.headers.items(), *server.env.items(), *in_url]
    keys = [value.rpartition(" ")[2] for name, value in given if _NAMES_A_SECRET.search(name)]
    return [Value(OWN_SECRET, k, Reach.REGISTERED) for k in keys if k and not looks_common(k)]


def _lossy_stand_ins(context: Context, arguments: Json) -> set[str]:
    """The model may have seen them on either route, so they are told by their form."""
    policy = context.policy
    modes = {name: rule.mode for name, rule in policy.classes.items()}
    lossy = {HIDDEN, *(hint_text(policy, name) for name in modes if modes[name] == "hint")}
    if "masked" in modes.values():
        texts = (text_of(leaf.value) for leaf in leaves_of(arguments, DATA))
        lossy.update(text for text in texts if "***" in text and masked(text) == text)
    return lossy


def _echoes(context: Context, decided: DecidedCall) -> list[Json]:
    given = [
        (value.cls, value.text, value.literal)
        for c in decided.decision.changes
        for *_, value in c.released
    ]
    for path, _, filled in decided.decision.filled:
        for leaf in leaves_of(filled, DATA):
            keys = (*path.split(".")[1:], *leaf.keys)
            if not leaf.is_key and (cls := context.scanner.class_of_field(keys)):
                given.append((cls, text_of(leaf.value), not isinstance(leaf.value, str)))
    return [
        [cls, text, literal]
        for cls, text, literal in dict.fromkeys(given)
        if text not in ("true", "false")
    ]
