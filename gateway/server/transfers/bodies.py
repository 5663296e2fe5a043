"""Reading a request's body, whether it is JSON, a form or a batch."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError

from gateway.core.last_check import unprotected
from gateway.engine import forms
from gateway.engine.batch import lines_in, requests_in
from gateway.engine.forms import Written
from gateway.engine.spool import Parcel
from gateway.errors import Refusal
from gateway.policy.model import Limits
from gateway.protocols.storage import Files, MessageBatches
from gateway.server.body import decoded_body, parse_body, read_as_sent
from gateway.server.limits import buffering
from gateway.server.transfers import batches
from gateway.server.transfers.errand import Body, Errand

_REQUESTS_AT_A_TIME = 50
_COPIES_OF_A_FILE = 5
"""As bytes and as base64, given and protected."""


async def read(errand: Errand) -> Body:
    exchange, limits, protocol = errand.exchange, errand.policy.limits, errand.protocol
    http = exchange.http
    if protocol.form_layout and http.content_type == "multipart/form-data":
        return await _form(errand)
    as_sent = await read_as_sent(http, limits)
    raw = await decoded_body(http, as_sent, limits)
    if not raw or raw.isspace():
        return Body(None, as_sent)
    try:
        if isinstance(protocol, MessageBatches) and not protocol.id_in(exchange.path):
            return await _message_batch(errand, raw, as_sent)
        document = await exchange.work_on(raw, parse_body, raw)
        if not isinstance(document.value, dict):
            raise Refusal("unscannable_content", "The body must be a JSON object.")
    except Refusal:
        if _passes_unread(errand):
            return Body(None, as_sent)
        raise
    await batches.renew_upload(errand, document.value)
    return Body(Written(document.value, document.write), as_sent)


async def _message_batch(errand: Errand, raw: bytes, as_sent: bytes) -> Body:
    requests = await errand.exchange.work_on(raw, requests_in, raw)
    starts = range(0, len(requests), _REQUESTS_AT_A_TIME)
    groups = [requests[start : start + _REQUESTS_AT_A_TIME] for start in starts]
    parcel = Parcel(errand.new_spool(), separator=b",")
    upload_id = await batches.protect(errand, lambda: groups, parcel)
    if errand.only_observes:
        return Body(None, as_sent)
    written = Written({}, lambda _: b'{"requests":[%b]}' % parcel.marker)
    return Body(written, parcel=parcel, upload_id=upload_id)


async def _form(errand: Errand) -> Body:
    exchange, limits = errand.exchange, errand.policy.limits
    parcel = Parcel(errand.new_spool())
    reader = forms.FormReader(exchange.http.headers["content-type"], errand.spools)
    async for piece in _pieces(exchange.http, limits):
        if errand.only_observes:
            parcel.add(unprotected(errand.context, piece))
        await exchange.work_on(piece, reader.feed, piece)
    try:
        return await _body_of(errand, reader.parts(), parcel)
    except Refusal:
        if _passes_unread(errand):
            return Body(None, parcel.marker, parcel)
        raise


def _passes_unread(errand: Errand) -> bool:
    """With `clients`, even observing must see which ids a request names."""
    return errand.only_observes and not errand.policy.clients


async def _body_of(errand: Errand, parts: list[forms.Part], parcel: Parcel) -> Body:
    exchange, limits = errand.exchange, errand.policy.limits
    batch = _batch_among(parts) if isinstance(errand.protocol, Files) else None
    size = sum(part.content.size for part in parts if part is not batch)
    if size > limits.body_bytes:
        message = (
            f"The file is over {limits.body_bytes} bytes. Split it, or raise limits.body_bytes."
        )
        raise Refusal("request_too_large", message)
    buffering(size * _COPIES_OF_A_FILE)
    upload_id = ""
    if batch:
        groups = partial(lines_in, batch.content, limits.body_bytes)
        upload_id = await batches.protect(errand, groups, parcel)
    written = await exchange.work_on(None, forms.as_members, parts, batch, parcel.marker)
    is_in_parcel = batch or errand.only_observes
    return Body(written, parcel.marker, parcel if is_in_parcel else None, True, upload_id)


def _batch_among(parts: list[forms.Part]) -> forms.Part | None:
    """Readers differ on which of two parts of one name counts, so there must be no doubt."""
    files = [part for part in parts if part.name == "file"]
    purposes = [part for part in parts if part.name == "purpose"]
    if files[1:] or purposes[1:]:
        raise Refusal("invalid_request", "An upload has one `file` and one `purpose`.")
    purpose = next(iter(purposes[0].content), b"") if purposes else b""
    return files[0] if files and purpose.strip().lower().startswith(b"batch") else None


async def _pieces(http: web.BaseRequest, limits: Limits) -> AsyncIterator[bytes]:
    if http.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal("unsupported_encoding", "Send a form without a Content-Encoding.")
    message = f"The upload is over {limits.upload_bytes} bytes (limits.upload_bytes). Split it."
    if (http.content_length or 0) > limits.upload_bytes:
        raise Refusal("request_too_large", message)
    if http.headers.get("expect", "").lower() == "100-continue" and http.transport:
        http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    size, started = 0, asyncio.get_running_loop().time()
    while True:
        # A long upload may be as slow as the longest body, and no slower.
        deadline = started + limits.client_seconds * (1 + size / limits.body_bytes)
        try:
            async with asyncio.timeout_at(deadline):
                piece = await http.content.readany()
        except TimeoutError:
            slow = "The upload came too slowly (limits.client_seconds)."
            raise Refusal("request_timeout", slow) from None
        except (HttpProcessingError, web.RequestPayloadError):
            raise Refusal("unscannable_content", "The body is not well-formed HTTP.") from None
        if not piece:
            return
        if (size := size + len(piece)) > limits.upload_bytes:
            raise Refusal("request_too_large", message)
        buffering(len(piece))  # it waits on disk, which must not fill up either
        yield piece
