"""The engine for MCP: a client's calls are bound, and all that a server sends is protected."""

import hmac
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.hits import OWN_SECRET
from gateway.core.last_check import LastCheck
from gateway.core.memos import Memo
from gateway.core.protect import protect
from gateway.core.shapes import DATA, Arguments, at
from gateway.core.stand_ins import HIDDEN
from gateway.core.tools import rule_of
from gateway.core.tree import Place, edited, leaves_of, text_of
from gateway.core.values import NOWHERE, REGISTERED, Plaintext, Value, looks_common
from gateway.engine.data import expecting_any_stand_in
from gateway.errors import Refusal
from gateway.finding.sql import queries_in
from gateway.inbound.reply import ReplyGuard
from gateway.mcp.messages import is_response, method_of, with_params
from gateway.mcp.schemas import admitting_stand_ins, without_mirrored_tokens
from gateway.mcp.shapes import message_shape
from gateway.mcp.watch import McpWatch
from gateway.outbound.members import list_at, string_at
from gateway.policy.credentials import keys_of
from gateway.text.exact_json import Json

_HANDLE = "gateway-held-"
_MOST_RECENT = 32

_SCHEMA = Memo[Json]("mcp schema")
"""By tool: its input schema as the server wrote it."""
_ABOUT_SERVER = Memo[Json]("mcp")
"""By server and kind: what a handle stands for, a task's call, what a connection was given."""


class Call(NamedTuple):
    """What must be known of a request to protect all that answers it."""

    tool: str
    given: list[str]
    """The ids of the values that the server got, and may echo."""
    queries: list[str]


NO_CALL = Call("", [], [])


class McpGuard:
    """Both sessions must be committed before anything that it gives is sent or delivered."""

    def __init__(
        self, context: Context, last_check: LastCheck, watch: McpWatch | None, *, only_watches: bool
    ) -> None:
        self._watch, self._only_watches = watch, only_watches
        self.context = context
        self.catalog = context.session
        """The caller's default session. It keeps the tools' schemas for all the caller's others."""
        self.server = context.mcp_server or ""
        self.connection = ""
        """The server's `Mcp-Session-Id`."""
        self._last_check = last_check
        self._given: dict[str, Value] = {}
        keys = keys_of(context.policy.mcp_servers[self.server])  # it may quote one in an error
        self._key_texts = [key for key in keys if not looks_common(key)]
        self._keys = [Value(OWN_SECRET, key, REGISTERED) for key in self._key_texts]

    def signed(self, issued: str) -> str:
        """A session or event id of the server's, made useless to any other caller or session."""
        return f"{issued}.{_ABOUT_SERVER.id(self.context.session, self.server, 'id', issued)}"

    def verified(self, shown: str) -> str:
        issued = shown.rpartition(".")[0]
        if not (shown.isascii() and hmac.compare_digest(self.signed(issued), shown)):
            raise no_session()
        return issued

    def remember(self, *subject: str, content: Json) -> None:
        _ABOUT_SERVER.remember(self.context.session, self.server, *subject, content=content)

    def recall(self, *subject: str) -> Json:
        return _ABOUT_SERVER.recall(self.context.session, self.server, *subject)

    def schema_of(self, name: str) -> Json:
        return _SCHEMA.recall(self.catalog, f"{self.server}/{name}")

    def to_server(self, message: Json) -> tuple[Json, Call, ReplyGuard | None]:
        """The message as it is sent, once the `ReplyGuard` is settled."""
        if self._watch:
            tool = self._watch.to_server(message)
            if self._only_watches:
                return message, Call(tool, [], []), None
        for key in ("requestState", "cursor"):
            if (handle := string_at(message, "params", key)).startswith(_HANDLE):
                message = with_params(message, **{key: self.recall("held", handle) or handle})
        if method_of(message) == "tools/call":
            return self._bound(message)
        if method_of(message).startswith("tasks/") and (task := _task_of(message)):
            return message, self._call_of(task), None
        return message, NO_CALL, None

    def to_client(self, message: Json, call: Call, write: Callable[[Json], bytes]) -> bytes:
        """The message as it is delivered."""
        if self._watch:
            self._watch.to_client(message, call.tool)
            if self._only_watches:
                return reduce(_without_key, self._key_texts, write(message))
        if task := _task_of(message):
            if is_response(message):
                self.remember("call of task", task, content=list(call))
            elif self.recall("call of task", task) or at(message, "params", "result") is not None:
                call = self._call_of(task)
        recent = () if is_response(message) else self.recall("given", self.connection) or ()
        echoes = self._values([*call.given, *recent]) + self._keys
        context = replace(self.context, echoes=tuple(echoes))
        shape = message_shape(self.server, call.tool, tuple(call.queries))
        layout = Layout("mcp", {"reply": shape}, "reply")
        protected = protect(context, (layout, {"reply": [self._prepared(message, call)]}))
        body = b"" if protected.refusals else write(protected.sections[0]["reply"][0])
        cleared = self._last_check.cleared(context, protected, body)
        if isinstance(cleared, Refusal):
            raise cleared
        return cleared.body

    def _bound(self, message: Json) -> tuple[Json, Call, ReplyGuard]:
        name, written = string_at(message, "params", "name"), at(message, "params", "arguments")
        tool, written = f"{self.server}/{name}", {} if written is None else written
        context = self.context.knowing(Facts(schemas={tool: self.schema_of(name)}))
        reply = ReplyGuard(expecting_any_stand_in(context, written))
        if (delivered := reply.scan(written, Arguments(tool))) is not written:
            message = with_params(message, arguments=delivered)
        given = reply.given + _ids_from_state(self.context, reply.decisions[-1].decision.filled)
        if self._values(given) and self.connection:  # a log line may come on any stream
            recent = dict.fromkeys(given + (self.recall("given", self.connection) or []))
            self.remember("given", self.connection, content=list(recent)[:_MOST_RECENT])
        return message, Call(tool, given, list(queries_in(leaves_of(written, DATA)))), reply

    def _values(self, ids: list[str]) -> list[Value]:
        """They are kept here too, since the session may be erased before the answer comes."""
        found = ((each, self.context.session.value_of(each)) for each in ids)
        self._given |= {each: value for each, value in found if value}
        return [self._given[each] for each in dict.fromkeys(ids) if each in self._given]

    def _call_of(self, task: str) -> Call:
        if not (memo := self.recall("call of task", task)):
            raise Refusal("not_found", "This session started no such task.")
        return Call(*memo)

    def _prepared(self, message: Json, call: Call) -> Json:
        """With the changes that replacing values makes necessary."""
        context, result = self.context, at(message, "result")
        edits: list[tuple[Place, Json]] = []
        if at(result, "cacheScope") not in (None, "private"):
            edits.append((("result", "cacheScope"), "private"))
        for key in ("requestState", "nextCursor"):
            state = string_at(result, key)
            if state and (call.tool or context.hits(context.scanner.read(state))):
                handle = _HANDLE + _ABOUT_SERVER.id(context.session, self.server, "handle", state)
                self.remember("held", handle, content=state)
                edits.append((("result", key), handle))
        for index, listed in enumerate(list_at(result, "tools")):
            place, tool = ("result", "tools", index), f"{self.server}/{string_at(listed, 'name')}"
            rule = rule_of(context, tool)[1]
            if rule.bindings and (schema := at(listed, "inputSchema")):
                _SCHEMA.remember(self.catalog, tool, content=schema)
                edits.append(((*place, "inputSchema"), without_mirrored_tokens(schema, rule)))
            if schema := at(listed, "outputSchema"):
                edits.append(((*place, "outputSchema"), admitting_stand_ins(schema)))
        limits = rule_of(context, call.tool)[1].result if call.tool else None
        if limits and limits.allow is not None:
            for path in (("result",), ("result", "result"), ("params", "result")):
                for index, block in enumerate(list_at(message, *path, "content")):
                    if at(block, "type") in ("image", "audio") or at(block, "resource", "blob"):
                        edits.append(((*path, "content", index), {"type": "text", "text": HIDDEN}))
        return edited(message, edits)


def no_session() -> Refusal:
    return Refusal("not_found", "There is no such MCP session. Start one with `initialize`.")


def _without_key(body: bytes, key: str) -> bytes:
    """Even while observing: the client would never have had the gateway's own key."""
    return body.replace(key.encode(), HIDDEN.encode())


def _task_of(message: Json) -> str:
    places = (("params",), ("result",), ("result", "task"))
    return next(filter(None, (string_at(message, *place, "taskId") for place in places)), "")


def _ids_from_state(context: Context, filled: list[tuple[str, Place, Json]]) -> list[str]:
    ids = []
    for path, _, whole in filled:
        for leaf in leaves_of(whole, DATA):
            keys = (*path.split(".")[1:], *leaf.keys)
            if not leaf.is_key and (cls := context.scanner.class_of_field(keys)):
                value = Plaintext(cls, text_of(leaf.value), not isinstance(leaf.value, str))
                ids.append(context.session.hold(value, NOWHERE)[0])
    return ids
