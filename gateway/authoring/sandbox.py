"""The real guard, over a session that lives in memory and is thrown away."""

import secrets

from gateway.core.cache import PartCache
from gateway.core.protect import Layout, protect
from gateway.core.shapes import DATA, TEXT
from gateway.core.tally import Tally
from gateway.engine.rules import Guard
from gateway.protocols.base import Protocol, Request
from gateway.text.exact_json import Json
from gateway.vault.session import Session

_LIFETIME_SECONDS = 86400
_ALONE = Layout("sandbox", {"text": TEXT, "data": DATA})


class Sandbox:
    def __init__(self, guard: Guard, node: str | None = None) -> None:
        session = Session(b"", secrets.token_bytes(32), _LIFETIME_SECONDS, named=True)
        self.scope = guard.scope(session, Tally(), node)
        self._cache = PartCache()

    def text(self, text: str) -> str:
        """As the model would see it in a tool's result."""
        shown: str = protect(self.scope, self._cache, _ALONE, {"text": text})[0]["text"]
        return shown

    def data(self, value: Json) -> Json:
        return protect(self.scope, self._cache, _ALONE, {"data": value})[0]["data"]

    def request(self, protocol: Protocol, request: Request) -> dict[str, Json]:
        protocol.before(self.scope, request)
        protected, _ = protect(self.scope, self._cache, protocol.layout, request.body)
        return protocol.after(self.scope, request, protected)
