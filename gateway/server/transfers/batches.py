"""A batch from its upload to its results, which may be days and restarts apart.

A note under each id that the provider gives (the file, the batch, its output) leads to the upload.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

import aiohttp
from aiohttp import web
from msgspec.structs import replace

from gateway.core.memos import Memo
from gateway.engine.batch import Line, Lines, Upload
from gateway.engine.batch_results import Result
from gateway.engine.observing import WatchedTrip
from gateway.engine.spool import Parcel
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import string_at
from gateway.protocols.base import Notes
from gateway.protocols.storage import Batches, Content, Files, MessageBatches, Storage
from gateway.server import owners
from gateway.server.exchange import stored
from gateway.server.transfers import replies
from gateway.server.transfers.errand import Errand
from gateway.text.exact_json import Json

RUNNING_SECONDS = 2 * 86400
"""A batch runs for up to a day. Its tokens' usual lifetime starts well after that."""
_RECORDS = Memo[list[str]]("batch records")
"""By upload: the ids of the values and memos that its results may need."""


async def protect(
    errand: Errand, groups: Callable[[], Iterable[list[Line]]], parcel: Parcel
) -> str:
    """Fill the parcel with the protected lines. Gives the id of this upload."""
    exchange, is_anthropics = errand.exchange, isinstance(errand.protocol, MessageBatches)
    if watch := errand.watch:
        seen = Upload(exchange.rollout.whole, watch.context, is_anthropics)
        for lines in groups():
            if not watch.failure:
                await watch.attempt(None, partial(seen.learn, lines, kind=WatchedTrip))
        if errand.only_observes:
            await errand.check_owners(seen.notes)
            return ""
    upload = Upload(exchange.guard, errand.context, is_anthropics)
    for lines in groups():
        await exchange.work_on(None, upload.learn, lines, errand.index)
        await exchange.commit(errand.context)
    if errand.index:
        await exchange.commit(errand.index.context)
    await errand.check_owners(upload.notes)
    for lines in groups():
        await exchange.work_on(None, upload.protect, lines, parcel)
    session = stored(errand.context)
    if ids := await exchange.work_on(
        None, lambda: [*session.ids_of(upload.values), *upload.memo_ids]
    ):
        _RECORDS.remember(session, upload.id, content=ids)
        await exchange.commit(errand.context)
        await _prolong(errand, upload.id, errand.identity.session)
    return upload.id


async def renew_upload(errand: Errand, body: Json) -> None:
    """A batch may be started long after its file was uploaded, and from another session."""
    if isinstance(errand.protocol, Batches) and not errand.only_observes:
        note = await owners.note_on(errand.exchange.vault, string_at(body, "input_file_id"))
        if "upload" in note:
            await _prolong(errand, note["upload"], note["session"])


async def _prolong(errand: Errand, upload_id: str, name: str | None) -> None:
    vault = errand.exchange.vault
    session = await vault.session(errand.identity.caller, name)
    if ids := _RECORDS.recall(session, upload_id):
        ids = [*ids, _RECORDS.id(session, upload_id)]
        await errand.exchange.work_on(None, session.prolong, ids, RUNNING_SECONDS)
        await vault.commit(session, durable=True)


async def note_down(errand: Errand, protocol: Storage, thing: Json, upload_id: str) -> None:
    """`thing` is a file or a batch that the client is about to be shown."""
    vault, own_id = errand.exchange.vault, protocol.id_of(thing)
    if upload_id:
        note = {"upload": upload_id, "session": errand.identity.session}
        is_batch = isinstance(protocol, MessageBatches)
        await owners.put_note(vault, own_id, note | {"has_results": is_batch})
    elif isinstance(protocol, Batches):
        for file_id in outputs_of(thing):
            if not string_at(await owners.note_on(vault, file_id), "upload"):
                note = await owners.note_on(vault, string_at(thing, "input_file_id"))
                await owners.put_note(vault, file_id, note | {"has_results": True})
    elif isinstance(protocol, Files) and string_at(thing, "purpose") == "batch_output":
        note = await owners.note_on(vault, own_id)
        if not note:
            await owners.put_note(vault, own_id, {"has_results": True})


def outputs_of(batch: Json) -> set[str]:
    return {string_at(batch, key) for key in ("output_file_id", "error_file_id")} - {""}


async def upload_behind(errand: Errand) -> str | None:
    """None, unless a batch's results are asked for. An uploaded file cannot pass for those.

    A request that names no session goes to that of the upload.
    """
    exchange, protocol = errand.exchange, errand.protocol
    if not isinstance(protocol, Content):
        return None
    note = await owners.note_on(exchange.vault, protocol.id_in(exchange.path))
    if not (note.get("has_results") or protocol.name == "batches"):
        return None
    if errand.identity.session is None:
        errand.identity = replace(errand.identity, session=note.get("session"))
    return string_at(note, "upload")


async def relay_results(
    errand: Errand, answer: aiohttp.ClientResponse, upload_id: str
) -> web.StreamResponse:
    exchange = errand.exchange

    def too_long(number: int) -> Refusal:
        message = f"Line {number} of the results is too large to inspect (limits.held_bytes)."
        return Refusal("upstream_failed", message)

    def scanned(lines: list[Line]) -> list[Result]:
        return [Result(exchange.guard, errand.context, upload_id, raw) for _, raw in lines]

    async def pieces() -> AsyncIterator[bytes]:
        lines = Lines(errand.policy.limits.held_bytes, too_long)
        async for piece in replies.pieces_of(errand, answer):
            if ended := lines.feed(piece):
                yield await _settled(errand, await exchange.work_on(None, scanned, ended))

    return await replies.relay(errand, answer, pieces())


async def _settled(errand: Errand, results: list[Result]) -> bytes:
    exchange, made = errand.exchange, Notes()
    for result in results:
        made.ids_made |= result.trip.request.notes.ids_made
        made.ids_chosen |= result.trip.request.notes.ids_chosen
        if any(call.decision.approvals for call in result.trip.reply.decisions):
            try:
                await exchange.settle(result.trip.reply)
            except Refusal as refusal:
                if refusal.code != "tool_call_refused":
                    raise
                result.refuse(refusal)
    await exchange.settle(ReplyGuard(errand.context), made)
    return b"".join(result.written for result in results)
