"""Observing on `/mcp`: what enforcing would make of a call and of its answer."""

from contextlib import suppress

from gateway.core.context import Context
from gateway.core.cut import Layout
from gateway.core.protect import protect
from gateway.core.shapes import Arguments, at
from gateway.engine.observing import Observation
from gateway.errors import Refusal
from gateway.inbound.watching import WatchingGuard
from gateway.mcp.messages import method_of
from gateway.mcp.shapes import message_shape
from gateway.outbound.members import string_at
from gateway.text.exact_json import Json, dump


class McpWatch:
    def __init__(self, context: Context, observation: Observation) -> None:
        self._context = context
        self._observation = observation
        self._server = context.mcp_server or ""

    def to_server(self, message: Json) -> str:
        """Gives the tool, if this is a call."""
        if method_of(message) != "tools/call":
            return ""
        tool = f"{self._server}/{string_at(message, 'params', 'name')}"
        with suppress(Refusal):
            WatchingGuard(self._context).scan(
                at(message, "params", "arguments") or {}, Arguments(tool)
            )
        return tool

    def to_client(self, message: Json, tool: str) -> None:
        layout = Layout("mcp", {"reply": message_shape(self._server, tool, ())}, "reply")
        try:
            protected = protect(self._context, (layout, {"reply": [message]}))
        except Refusal as refusal:
            self._observation.refusals.append(refusal.code)
            return
        self._observation.refusals += (refusal.code for refusal in protected.refusals)
        self._observation.would_send = (
            dump(protected.sections[0]["reply"][0]) if protected.sections else b""
        )
