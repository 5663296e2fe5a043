"""The inspector's routes. The page's own files are open to all, and all else needs the key."""

import asyncio
import hmac
import time
import weakref
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from aiohttp import web

from gateway.authoring.marks import Marks
from gateway.authoring.preview import preview
from gateway.core.tally import Tally
from gateway.engine.rules import Guard
from gateway.engine.teams import Teams
from gateway.errors import Refusal, SetupError
from gateway.inspector.history import MOST_REQUESTS, Body, History
from gateway.inspector.view import View, marked
from gateway.inspector.workers import Workers
from gateway.protocols.base import Protocol
from gateway.protocols.routes import protocol_for
from gateway.server.body import read_body
from gateway.server.exchange import Exchange
from gateway.server.limits import work
from gateway.text.exact_json import Json, dump, utf8
from gateway.vault.vault import Vault

_LARGEST_TRIAL = 1 << 20
_PAGE = {
    "": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/draw.js": ("draw.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class _Dialect(Protocol):
    name = "inspector"


class Inspector:
    prefix = "/gateway/inspector"
    dialect: Protocol = _Dialect()

    def __init__(
        self, key: str, run_dir: Path | None, vault: Vault, teams: Callable[[], Teams]
    ) -> None:
        self._authorization = utf8(f"Bearer {key}")
        self._vault = vault
        self._teams = teams
        self._history = History()
        self._workers = Workers(run_dir, self._answer_as_worker)
        self._erasures: set[asyncio.Task[Json]] = set()

    async def start(self) -> None:
        await self._workers.start()

    async def close(self) -> None:
        await asyncio.gather(*self._erasures)
        self._workers.close()

    def observe(self, exchange: Exchange) -> None:
        record = exchange.record
        if record.protocol == self.dialect.name:
            return
        if record.protocol == "session_erase" and record.status < 400:
            self._history.forget_bodies(record.session)
            task = asyncio.create_task(self._workers.ask_all({"forget": record.session}))
            self._erasures.add(task)
            task.add_done_callback(self._erasures.discard)
        self._history.add(record, _body_of(exchange))

    async def handle(self, exchange: Exchange) -> web.StreamResponse:
        http = exchange.http
        path = exchange.path.removeprefix(self.prefix).rstrip("/")
        if http.method == "GET" and path in _PAGE:
            name, content_type = _PAGE[path]
            body = files("gateway.inspector").joinpath("static", name).read_bytes()
        else:
            given = utf8(http.headers.get("authorization", ""))
            if not hmac.compare_digest(given, self._authorization):
                raise Refusal("unauthorized", "The inspector needs the key printed at start-up.")
            body, content_type = dump(await self._data(exchange, path)), "application/json"
        exchange.record.status = 200
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    async def _data(self, exchange: Exchange, path: str) -> Json:
        match exchange.http.method, path.split("/")[1:]:
            case "GET", ["requests"]:
                lists = await self._workers.ask_all({"list": True})
                summaries = sorted((s for each in lists for s in each), key=lambda s: -s["time"])
                return {"requests": summaries[:MOST_REQUESTS]}
            case "GET", ["requests", entry_id]:
                for answer in await self._workers.ask_all({"show": entry_id}):
                    return answer
                raise Refusal("not_found", "That request is no longer kept.")
            case "POST", ["try"]:
                raw = await read_body(exchange.http, exchange.guard.policy.limits)
                if len(raw) > _LARGEST_TRIAL:
                    message = "The box takes 1 MiB. Use `gateway preview` for more."
                    raise Refusal("request_too_large", message)
                return await work(lambda: _tried(exchange.guard, raw))
        raise Refusal("unsupported_endpoint", "The inspector has no such page.")

    async def _answer_as_worker(self, question: Json) -> Json:
        if "list" in question:
            return self._history.summaries()
        if "forget" in question:
            return self._history.forget_bodies(question["forget"])
        if (entry := self._history.get(question["show"])) is None:
            return None
        body = entry.body
        if body is None:
            return {"note": entry.why_no_body}
        teams, guard = self._teams(), body.guard()
        if not guard or guard not in (r.whole for r in (teams.default, *teams.own.values()) if r):
            return {"note": "The policy has changed since, and may declare more than it did."}
        if entry.summary["time"] + self._vault.lifetime < time.time():
            return {"note": "Its session may have expired."}
        try:
            context = guard.context(await self._vault.session(body.caller, body.session), Tally())
            return await work(lambda: View(context, body.layout, body.sent).shown())
        except Refusal as refusal:
            return {"note": refusal.message}


def _body_of(exchange: Exchange) -> Body | None:
    http, record = exchange.http, exchange.record
    # What was sent of an observed class is a real value.
    sent = record.observation.would_send if record.observation else record.sent
    if not sent.strip() or not (protocol := protocol_for(http.method, exchange.path, http.headers)):
        return None
    identity = exchange.identify()
    guard = weakref.ref(exchange.rollout.whole)
    return Body(sent, protocol.layout, guard, identity.caller, identity.session)


def _tried(guard: Guard, raw: bytes) -> Json:
    """In a session of its own. Against a caller's, the box would confirm guesses at its values."""
    try:
        result = preview(guard, raw.decode(errors="replace"))
    except (Refusal, SetupError) as refusal:
        return {"summary": f"The gateway would refuse this. {refusal}", "pieces": []}
    return {"summary": result.summary(), "pieces": list(marked(Marks(guard.policy), result.shown))}
