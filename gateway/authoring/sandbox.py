"""The real engine, over a session that lives in memory and is thrown away."""

import secrets

from gateway.core.tally import Tally
from gateway.engine.data import protected_items
from gateway.engine.rules import Guard
from gateway.engine.trip import Trip
from gateway.protocols.base import Protocol, Request
from gateway.text.document import Document
from gateway.text.exact_json import Json, dump
from gateway.vault.session import Session

_LIFETIME_SECONDS = 86400


class Sandbox:
    def __init__(self, guard: Guard, node: str | None = None) -> None:
        session = Session(b"", secrets.token_bytes(32), _LIFETIME_SECONDS, named=True)
        self._guard = guard
        self.context = guard.context(session, Tally(), node)

    def text(self, text: str) -> str:
        """As the model would see it in a tool's result."""
        return str(self.data(text))

    def data(self, value: Json) -> Json:
        (shown,), self.context = protected_items(self.context, [value])
        return shown

    def request(self, protocol: Protocol, request: Request) -> dict[str, Json]:
        return Trip(self._guard, self.context, protocol, request, Document(dump(request.body))).sent
