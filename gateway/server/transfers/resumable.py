"""Gemini's resumable upload. The gateway takes the whole file, and only then starts its own.

The client sends its pieces to a URL that the first answer gives, without a key. So that URL holds
the first request, sealed, and any worker can finish the upload. Early pieces wait in the vault.
"""

import base64
import secrets
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from yarl import URL

from gateway.engine import forms
from gateway.engine.envelope import Headers
from gateway.engine.forms import Written
from gateway.engine.spool import Parcel
from gateway.errors import Refusal
from gateway.protocols.gemini.spelling import spellings, string
from gateway.protocols.storage import ResumableUpload
from gateway.server.body import parse_body, read_body
from gateway.server.exchange import Exchange
from gateway.server.failures import refusal_response
from gateway.server.identity import Identity, key_headers
from gateway.server.limits import buffering
from gateway.server.outgoing import forwarded_headers
from gateway.server.transfers import replies, stored
from gateway.server.transfers.errand import Body, Errand
from gateway.text.exact_json import Json, dump, parse
from gateway.vault.pieces import Pieces
from gateway.vault.store import StoreError

_PURPOSE = b"upload ticket"
_TICKET_SECONDS = 3600
_LONGEST_TICKET = 7000
_PREFIX = "x-goog-upload-"
_STATUS, _COMMAND = f"{_PREFIX}status", f"{_PREFIX}command"
_LENGTH, _TYPE = f"{_PREFIX}header-content-length", f"{_PREFIX}header-content-type"
_FILE_NAME = f"{_PREFIX}file-name"


class _Ticket(msgspec.Struct):
    id: str
    expires: int
    caller: str
    session: str | None
    node: str | None
    client_name: str | None
    query: str
    headers: Headers
    about: Json


async def handle(
    exchange: Exchange, protocol: ResumableUpload, spools: ExitStack
) -> web.StreamResponse:
    if "ticket" not in exchange.http.query:
        return await _start(exchange)
    try:
        return await _take_piece(exchange, protocol, spools)
    except Refusal as refusal:
        response = refusal_response(exchange.record.refused(refusal), protocol)
        exchange.record.status = response.status
        response.headers[_STATUS] = "final"  # or the SDK sends the piece again and again
        return response


async def _start(exchange: Exchange) -> web.Response:
    http, identity = exchange.http, exchange.identify()
    exchange.note_caller(identity)
    limits = exchange.guard.policy.limits
    if http.headers.get(_COMMAND, "").lower() != "start":
        message = "Upload a file by Gemini's resumable protocol, as its SDKs do."
        raise Refusal("unsupported_endpoint", message)
    announced = http.headers.get(_LENGTH, "")
    if announced.isdecimal() and float(announced) > limits.body_bytes:
        raise _too_large(limits.body_bytes)
    raw = await read_body(http, limits)
    about = parse_body(raw).value if raw.strip() and len(raw) < _LONGEST_TICKET else {}
    ticket = _Ticket(
        secrets.token_hex(16),
        int(time.time()) + _TICKET_SECONDS,
        *(identity.caller, identity.session, identity.node, identity.client_name),
        http.rel_url.raw_query_string,
        forwarded_headers(http) + ([] if identity.client else key_headers(http)),
        about,
    )
    sealed = exchange.vault.keys.seal(_PURPOSE, dump(msgspec.structs.astuple(ticket)))
    written = base64.urlsafe_b64encode(sealed).decode().rstrip("=")
    if max(len(written), len(raw)) >= _LONGEST_TICKET or not isinstance(about, dict):
        message = "The start of an upload must be a short JSON object, with short headers."
        raise Refusal("invalid_request", message)
    exchange.record.status = 200
    url = f"{stored.own_address(exchange)}{exchange.path}?ticket={written}"
    return web.Response(headers={f"{_PREFIX}url": url, _STATUS: "active"})


async def _take_piece(
    exchange: Exchange, protocol: ResumableUpload, spools: ExitStack
) -> web.StreamResponse:
    http, ticket = exchange.http, await _ticket_of(exchange)
    exchange.note_caller(identity := _identity_in(exchange, ticket))
    limits = exchange.guard.policy.limits
    piece, offset = await read_body(http, limits), http.headers.get(f"{_PREFIX}offset", "0")
    commands = http.headers.get(_COMMAND, "").lower().replace(",", " ").split()
    if not (offset.isdecimal() and commands and {"upload", "finalize"}.issuperset(commands)):
        message = "A piece needs an offset, and the command `upload` or `finalize`."
        raise Refusal("invalid_request", message)
    if float(offset) + len(piece) > limits.body_bytes:
        raise _too_large(limits.body_bytes)
    earlier = Pieces(exchange.vault, ticket.id, ticket.expires)
    if "finalize" not in commands:
        share = max(limits.buffered_bytes // 2, limits.body_bytes)
        await exchange.uploads.add(earlier, int(offset), piece, identity.caller, share)
        exchange.record.status = 200
        return web.Response(headers={_STATUS: "active"})
    buffering(int(offset))
    content = await earlier.take(int(offset)) + piece
    url = URL.build(path=exchange.path, query_string=ticket.query, encoded=True)
    exchange.http = http.clone(rel_url=url, headers=ticket.headers)
    errand = Errand(exchange, protocol, identity, spools)
    await errand.open()
    return await _upload(errand, protocol, ticket.about, content)


async def _upload(
    errand: Errand, protocol: ResumableUpload, about: Json, content: bytes
) -> web.StreamResponse:
    http, parcel = errand.exchange.http, Parcel(errand.new_spool())
    name = http.headers.get(_FILE_NAME, "")
    media_type = http.headers.get(_TYPE) or string(about, "file", "mimeType")
    upload = await errand.exchange.work_on(content, forms.as_upload, name, media_type, content)
    file = Written(
        {"about": about, "upload": upload}, lambda sent: forms.content_of(sent["upload"])
    )
    parcel.add((await errand.clear(Body(file, content, is_form=True), "", []))[1])
    if not errand.only_observes:
        about, name = errand.trip.sent["about"], errand.trip.sent["upload"]["filename"]
    if isinstance(about.get("file"), dict):  # its size and hash may be others now
        about = about | {"file": {k: v for k, v in about["file"].items() if k not in _OF_BYTES}}
    replaced = (_LENGTH, _FILE_NAME)
    headers = [header for header in forwarded_headers(http) if header[0].lower() not in replaced]
    headers += [(_LENGTH, str(parcel.size)), *([(_FILE_NAME, name)] if name else [])]
    async with await errand.ask(Body(Written(about, dump), dump(about)), None, headers) as answer:
        if not answer.ok:
            return _final(await replies.deliver(errand, answer))
        # Only its query is taken: whatever host it names, the file goes to the policy's upstream.
        if not (query := urlsplit(answer.headers.get(f"{_PREFIX}url", "")).query):
            raise Refusal("upstream_failed", "The upstream gave no URL for the upload.")
    body = Body(Written({}, lambda _: parcel.marker), parcel.marker, parcel)
    headers = [(_COMMAND, "upload, finalize"), (f"{_PREFIX}offset", "0")]
    async with await errand.ask(body, query, headers) as answer:
        if answer.ok:
            return _final(await stored.deliver(errand, protocol, answer))
        return _final(await replies.deliver(errand, answer))


_OF_BYTES = spellings("sizeBytes sha256Hash")


def _final(response: web.StreamResponse) -> web.StreamResponse:
    response.headers[_STATUS] = "final"
    return response


async def _ticket_of(exchange: Exchange) -> _Ticket:
    try:
        sealed = base64.urlsafe_b64decode(exchange.http.query["ticket"] + "==")
        ticket = _Ticket(*parse(await exchange.vault.sealed.unseal(_PURPOSE, sealed)))
    except (ValueError, StoreError):
        ticket = None
    if ticket is None or ticket.expires < time.time():
        raise _gone()
    ticket.headers = [(name, value) for name, value in ticket.headers]
    return ticket


def _identity_in(exchange: Exchange, ticket: _Ticket) -> Identity:
    clients = exchange.guard.policy.clients
    client = clients.get(ticket.client_name or "")
    if (clients or ticket.client_name) and not client:  # the policy has changed since
        raise _gone()
    identity = Identity(ticket.caller, ticket.session, ticket.node, ticket.client_name, client)
    return exchange.act_as(identity)


def _gone() -> Refusal:
    return Refusal("not_found", "There is no such upload. It may have expired: start it again.")


def _too_large(most: int) -> Refusal:
    message = f"The file is over {most} bytes. Split it, or raise limits.body_bytes."
    return Refusal("request_too_large", message)
