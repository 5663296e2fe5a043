"""The inspector's routes. The page's own files are open to all, and all else needs the key."""

import asyncio
import hmac
import shlex
import time
import weakref
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import msgspec
from aiohttp import web

from gateway.authoring.marks import Marks
from gateway.authoring.preview import preview
from gateway.core.interfaces import Session
from gateway.engine.teams import Teams
from gateway.errors import Refusal, SetupError
from gateway.inspector.history import Body, Entry, History
from gateway.inspector.search import Query, found_in, joined
from gateway.inspector.summary import summary_of
from gateway.inspector.view import Striker, View, marked
from gateway.inspector.workers import Workers
from gateway.protocols.base import Protocol
from gateway.protocols.routes import protocol_for
from gateway.server.body import read_body
from gateway.server.exchange import Exchange, stored
from gateway.server.limits import Claim, Load, work
from gateway.server.settings import Settings
from gateway.text.exact_json import Json, dump, utf8
from gateway.vault.vault import Vault

_LIST_SECONDS = 3
"""Less than the page waits, so that it can say that one worker hangs, and list the others."""
_LARGEST_TRIAL = 1 << 20
_PAGE = {
    "": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/draw.js": ("draw.js", "text/javascript"),
    "/words.js": ("words.js", "text/javascript"),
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
        self,
        settings: Settings,
        run_dir: Path | None,
        vault: Vault,
        load: Load,
        teams: Callable[[], Teams],
    ) -> None:
        self._settings = settings
        self._authorization = utf8(f"Bearer {settings.inspector_key}")
        self._vault = vault
        self._load = load
        self._teams = teams
        self._history = History()
        self._running: dict[str, Exchange] = {}
        self._workers = Workers(run_dir, self._answer_as_worker)
        self._erasures: set[asyncio.Task[Json]] = set()

    async def start(self) -> None:
        await self._workers.start()

    async def close(self) -> None:
        await asyncio.gather(*self._erasures)
        self._workers.close()

    def begin(self, exchange: Exchange) -> None:
        if exchange.record.protocol != self.dialect.name:
            self._running[exchange.record.request_id] = exchange

    def observe(self, exchange: Exchange) -> None:
        record = exchange.record
        if not self._running.pop(record.request_id, None):
            return
        if record.protocol == "session_erase" and record.status < 400:
            self._catch_up()
            self._history.forget_bodies(record.session)
            task = asyncio.create_task(self._workers.ask_all({"forget": record.session}))
            self._erasures.add(task)
            task.add_done_callback(self._erasures.discard)
        self._put(exchange, is_running=False)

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
        http, limits = exchange.http, exchange.guard.policy.limits
        match http.method, path.split("/")[1:]:
            case "GET" | "POST", ["requests"]:
                # What is searched for may be a value, so it comes in no URL.
                return await self._listed(await read_body(http, limits))
            case "GET", ["requests", request_id]:
                for answer in await self._workers.ask_all({"show": request_id}):
                    return answer | {"suggest": self._suggest_command(answer["request"]["caller"])}
                return {"request": None}
            case "POST", ["try"]:
                raw = await read_body(http, limits)
                if len(raw) > _LARGEST_TRIAL:
                    message = "The box takes 1 MiB. Use `gateway preview` for more."
                    raise Refusal("request_too_large", message)
                return await work(lambda: _tried(exchange.teams, raw))
        raise Refusal("unsupported_endpoint", "The inspector has no such page.")

    async def _listed(self, raw: bytes) -> Json:
        try:
            query = msgspec.json.decode(raw or b"{}", type=Query)
        except ValueError:
            message = "A search has `text` of up to 4,000 characters, `status`, `tool` or `client`."
            raise Refusal("invalid_request", message) from None
        answers = await self._workers.ask_all({"list": msgspec.to_builtins(query)}, _LIST_SECONDS)
        return joined(answers, query) | {
            "silent_workers": max(0, self._settings.workers - len(answers)),
            "observing": self._teams().observing(),
        }

    def _suggest_command(self, caller: str) -> str | None:
        """It reads the audit log's files, which `--audit stdout` does not write."""
        words = ["gateway", "suggest", "--data-dir", str(self._settings.data_dir.absolute())]
        client = self._teams().default.whole.policy.clients.get(caller)
        words += ["--client", caller] if client and client.policy else []
        return shlex.join(words) if self._settings.audit == "file" else None

    def _catch_up(self) -> None:
        for exchange in self._running.values():
            self._put(exchange, is_running=True)

    def _put(self, exchange: Exchange, *, is_running: bool) -> None:
        summary = summary_of(exchange.record, exchange.guard.policy, is_running=is_running)
        self._history.put(summary, _body_of(exchange))

    async def _answer_as_worker(self, question: Json) -> Json:
        self._catch_up()
        if "list" in question:
            return await found_in(self._history, Query(**question["list"]), self._text_of)
        if "forget" in question:
            return self._history.forget_bodies(question["forget"])
        if (entry := self._history.entries.get(question["show"])) is None:
            return None
        try:
            body, striker = await self._opened(entry)
            shown = await self._work(lambda: View(striker, body.layout, body.sent).shown())
        except Refusal as refusal:
            shown = {"note": refusal.message}
        return {"request": entry.summary} | shown

    async def _text_of(self, entry: Entry, part: str) -> str:
        try:
            body, striker = await self._opened(entry)
            stamp, text = body.texts.get(part, (None, ""))
            if stamp != (now := striker.stamp):
                step = (
                    partial(striker.plain, text) if stamp else partial(_read, striker, body, part)
                )
                body.texts[part] = now, (text := await self._work(step))
            return text
        except Refusal:
            return ""

    async def _work(self, step: Callable[[], Json]) -> Json:
        """Another worker's question is no request of this one, and must take turns all the same."""
        with Claim(self._load, self._teams().default.whole.policy.limits):
            return await work(step)

    async def _opened(self, entry: Entry) -> tuple[Body, Striker]:
        """Or a refusal that says why the body is not shown."""
        if (body := entry.body) is None:
            raise _not_shown(entry.why_no_body)
        teams, guard = self._teams(), body.guard()
        if not guard or guard not in (r.whole for r in (teams.default, *teams.own.values()) if r):
            raise _not_shown("The policy has changed since, and may declare more than it did.")
        watched = body.watched() if body.watched else None
        until = min(body.expires, entry.summary["time"] + self._vault.lifetime)
        if until < time.time() or (body.watched and watched is None):
            raise _not_shown("Its session may have expired.")
        sessions: list[Session] = [await self._vault.session(body.caller, body.session)]
        sessions += [] if watched is None else [watched]
        was_sent = bool(entry.summary["upstream_status"])
        return body, Striker(guard, sessions, was_sent=was_sent)


def _not_shown(why: str) -> Refusal:
    return Refusal("not_found", why)


def _read(striker: Striker, body: Body, part: str) -> str:
    view = View(striker, body.layout, body.sent)
    return view.whole() if part == "whole" else view.newest()


def _body_of(exchange: Exchange) -> Body | None:
    http, record, rollout = exchange.http, exchange.record, exchange.rollout
    # What was sent of an observed class is a real value.
    sent = record.observation.would_send if record.observation else record.sent
    policy = exchange.teams.default.whole.policy
    protocol = protocol_for(http.method, exchange.path, http.headers, policy.json_routes)
    who = exchange.identity
    if not (protocol and who and record.upstream and sent) or sent.isspace():
        return None
    expires, watched = exchange.vault.expiry(), None
    if record.observation:
        session = stored(exchange.observer.context(rollout, who.caller, who.session, None)[0])
        expires, watched = session.expiry(), weakref.ref[Session](session)
    guard = weakref.ref(rollout.whole)
    return Body(sent, protocol.layout, guard, who.caller, who.session, expires, watched)


def _tried(teams: Teams, raw: bytes) -> Json:
    """In a session of its own. Against a caller's, the box would confirm guesses at its values."""
    guard, text = teams.default.whole, raw.decode(errors="replace")
    if not text.strip():
        return {"summary": "Type or paste some text first.", "pieces": []}
    try:
        result = preview(guard, text)
    except (Refusal, SetupError) as refusal:
        return {"summary": f"Enforcing would refuse this. {refusal}", "pieces": []}
    notes = [result.summary()]
    notes += ["Observed values would still reach the model."] * bool(teams.default.observed)
    notes += ["The clients' own policies are not applied here."] * bool(teams.own)
    return {"summary": " ".join(notes), "pieces": list(marked(Marks(guard.policy), result.shown))}
