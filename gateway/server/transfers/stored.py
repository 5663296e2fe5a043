"""Replies about stored things. With `clients`, each is its maker's, and a list shows only those."""

from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from gateway.core.shapes import at
from gateway.errors import Refusal
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Notes
from gateway.protocols.storage import LISTS, Batches, MessageBatches, Storage
from gateway.server import owners
from gateway.server.exchange import Exchange
from gateway.server.outgoing import read_whole, relayed_headers
from gateway.server.transfers import batches, replies
from gateway.server.transfers.errand import Body, Errand
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json

_MOST_PAGES = 200

Cursor = tuple[str, str]
"""The parameter that asks for a page, and its value."""


async def deliver(
    errand: Errand, protocol: Storage, answer: aiohttp.ClientResponse, upload_id: str = ""
) -> web.StreamResponse:
    exchange = errand.exchange
    document = await _document(errand, answer)
    is_collection = not protocol.id_in(exchange.path)
    is_list = is_collection and exchange.http.method == "GET"
    if is_list and errand.policy.clients:
        reply = await _own_page(errand, protocol, document.value)
    else:
        reply = document.value
    key = _list_key(reply) if is_list else ""
    made = {protocol.id_of(reply)} if is_collection and not is_list else set()
    for thing in list_at(reply, key) if is_list else [reply]:
        made |= batches.outputs_of(thing) if isinstance(protocol, Batches) else set()
        if not errand.only_observes:
            await batches.note_down(errand, protocol, thing, upload_id)
    if errand.policy.clients and (made := made - {""}):
        notes = Notes(ids_made=made, ids_chosen=made - {protocol.id_of(reply)})
        about = errand.policy, owners.for_good(), exchange.record.caller
        await owners.claim(exchange.vault, notes, *about)
    if isinstance(protocol, MessageBatches) and key:
        reply = reply | {key: [_with_own_link(exchange, batch) for batch in reply[key]]}
    elif isinstance(protocol, MessageBatches):
        reply = _with_own_link(exchange, reply)
    raw = await exchange.work_on(document.raw, document.write, reply) if document.raw else b""
    if not errand.only_observes:
        raw = await exchange.work_on(raw, errand.trip.scanned, raw, True)
        exchange.is_durable = bool(made)
        await exchange.commit(errand.context)
    return replies.whole(errand, answer, raw)


def own_address(exchange: Exchange) -> str:
    """The gateway as this client reaches it, with the session that its URL names."""
    http = exchange.http

    def forwarded(name: str, otherwise: str) -> str:
        return http.headers.get(f"x-forwarded-{name}", otherwise).partition(",")[0].strip()

    origin = f"{forwarded('proto', http.scheme)}://{forwarded('host', http.host)}"
    prefix = forwarded("prefix", "").rstrip("/")
    return origin + prefix + http.rel_url.raw_path.removesuffix(exchange.path)


def _with_own_link(exchange: Exchange, batch: Json) -> Json:
    """The SDKs follow `results_url`, and would fetch the results past the gateway."""
    if not at(batch, "results_url"):
        return batch
    collection = exchange.path.partition("/messages/batches")[0] + "/messages/batches"
    link = f"{own_address(exchange)}{collection}/{string_at(batch, 'id')}/results"
    return batch | {"results_url": link}


async def _document(errand: Errand, answer: aiohttp.ClientResponse) -> Document:
    relayed_headers(answer)  # which refuses a redirect
    async with errand.patience():
        raw = await read_whole(answer, errand.policy.limits)
    try:
        document = await errand.exchange.work_on(raw, Document, raw if raw.strip() else b"{}")
    except BadJson as problem:
        message = f"The upstream's reply cannot be inspected: {problem}."
        raise Refusal("upstream_failed", message) from None
    document.raw = raw
    return document


def _list_key(page: Json) -> str:
    return next((key for key in LISTS if isinstance(at(page, key), list)), "")


async def _own_page(errand: Errand, protocol: Storage, page: Json) -> Json:
    """An SDK takes an empty page for the end, so pages of others' things are skipped."""
    page, own, _ = await _next_with_own(errand, protocol, page)
    ids: list[Json] = [protocol.id_of(thing) for thing in own] or [None]
    changes = {"first_id": ids[0], "last_id": ids[-1], _list_key(page): own}
    if token := string_at(page, "nextPageToken"):  # Gemini's fails on an empty page, even the last
        following = await _page_at(errand, cursor := ("pageToken", token))
        _, more, reached_by = await _next_with_own(errand, protocol, following)
        changes["nextPageToken"] = (reached_by or cursor)[1] if more else None
    return page | {key: value for key, value in changes.items() if key in page}


async def _next_with_own(
    errand: Errand, protocol: Storage, page: Json
) -> tuple[Json, list[Json], Cursor | None]:
    """This page or a later one, the caller's things on it, and the cursor of a later one."""
    vault, caller, cursor = errand.exchange.vault, errand.exchange.record.caller, None
    for _ in range(_MOST_PAGES):
        if not isinstance(page, dict):
            raise Refusal("upstream_failed", "The upstream's list is not a JSON object.")
        things = list_at(page, _list_key(page))
        own = [one for one in things if await owners.is_own(vault, protocol.id_of(one), caller)]
        if own or not (following := _next_cursor(errand, protocol, page)):
            return page, own, cursor
        page = await _page_at(errand, cursor := following)
    message = f"The next {_MOST_PAGES} pages hold nothing of yours. Ask for larger pages."
    raise Refusal("invalid_request", message)


async def _page_at(errand: Errand, cursor: Cursor) -> Json:
    others = [pair for pair in errand.exchange.http.query.items() if pair[0] != cursor[0]]
    async with await errand.ask(Body(), urlencode([*others, cursor])) as answer:
        if answer.ok:
            return (await _document(errand, answer)).value
    message = f"Asked for the list's next page, the upstream answered {answer.status}. Try again."
    raise Refusal("upstream_failed", message)


def _next_cursor(errand: Errand, protocol: Storage, page: Json) -> Cursor | None:
    for member, parameter in (("nextPageToken", "pageToken"), ("next_page", "page")):
        if token := string_at(page, member):
            return parameter, token
    if not (at(page, "has_more") and (things := list_at(page, "data"))):
        return None
    is_anthropics = protocol.key_header == "x-api-key"
    forth, back = ("after_id", "before_id") if is_anthropics else ("after", "before")
    if back in errand.exchange.http.query:
        return back, protocol.id_of(things[0])
    return forth, protocol.id_of(things[-1])
