"""Reading a request's body: bounded, decompressed and parsed."""

import asyncio
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import brotli
from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from gateway.core.protect import too_deep
from gateway.errors import Refusal
from gateway.policy.model import Limits
from gateway.server.limits import buffering, work
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, TooDeep
from gateway.text.json_size import spend_on_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MOST_FRAMES = 1000


async def read_body(request: web.BaseRequest, limits: Limits) -> bytes:
    return await decoded_body(request, await read_as_sent(request, limits), limits)


def _encoding_of(request: web.BaseRequest) -> str:
    return ",".join(request.headers.getall("content-encoding", ())).strip().lower()


async def read_as_sent(request: web.BaseRequest, limits: Limits) -> bytes:
    encoding = _encoding_of(request)
    if encoding not in _DECODERS and encoding not in ("", "identity"):
        message = "The body's Content-Encoding is unknown. Use gzip, deflate, br, zstd or none."
        raise Refusal("unsupported_encoding", message)
    if (request.content_length or 0) > limits.body_bytes:
        raise _too_large(limits)
    try:
        if request.content.is_eof():
            raw: bytes | None = request.content.read_nowait()
        else:
            if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async with asyncio.timeout(limits.client_seconds):
                raw = await read_up_to(request.content, limits.body_bytes)
    except TimeoutError:
        raise Refusal(
            "request_timeout", "The body came too slowly (limits.client_seconds)."
        ) from None
    except (HttpProcessingError, web.RequestPayloadError):
        raise Refusal("unscannable_content", "The body is not well-formed HTTP.") from None
    if raw is None or len(raw) > limits.body_bytes:
        raise _too_large(limits)
    return raw


async def decoded_body(request: web.BaseRequest, raw: bytes, limits: Limits) -> bytes:
    if raw and (encoding := _encoding_of(request)) in _DECODERS:
        raw = await work(partial(_decompress, raw, encoding, limits.body_bytes + 1))
        if len(raw) > limits.body_bytes:
            raise _too_large(limits)
        buffering(len(raw))
    return raw


async def read_up_to(content: StreamReader, most: int) -> bytes | None:
    """All of it, or None if there is more than `most`."""
    chunks, size = [], 0
    while chunk := await content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > most:
            return None
        buffering(len(chunk))
    return b"".join(chunks)


def parse_body(raw: bytes) -> Document:
    spend_on_json(raw)
    try:
        return Document(raw)
    except TooDeep:
        raise too_deep() from None
    except BadJson as problem:
        message = f"The body cannot be inspected as JSON: {problem}. Send well-formed JSON."
        raise Refusal("unscannable_content", message) from None


def _decompress(raw: bytes, encoding: str, most: int) -> bytes:
    try:
        return _DECODERS[encoding](raw, most)
    except (EOFError, zlib.error, brotli.error, zstd.ZstdError):
        message = f"The body is not whole, valid {encoding}. Send it again, or uncompressed."
        raise Refusal("unscannable_content", message) from None


def _frames(new_decoder: Callable[[], Any], raw: bytes, most: int) -> bytes:
    content = bytearray()
    for _ in range(_MOST_FRAMES):
        decoder = new_decoder()
        content += decoder.decompress(raw, most - len(content))
        raw = decoder.unused_data
        if len(content) >= most or (decoder.eof and not raw):
            return bytes(content)
        if not decoder.eof:
            break
    raise EOFError


def _brotli(raw: bytes, most: int) -> bytes:
    decoder = brotli.Decompressor()
    content: bytes = decoder.process(raw, output_buffer_limit=most)
    if len(content) < most and not decoder.is_finished():
        raise EOFError
    return content


def _too_large(limits: Limits) -> Refusal:
    message = f"The body is over {limits.body_bytes} bytes. Send less, or raise limits.body_bytes."
    return Refusal("request_too_large", message)


_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": partial(_frames, partial(zlib.decompressobj, 31)),
    "deflate": partial(_frames, zlib.decompressobj),
    "zstd": partial(_frames, zstd.ZstdDecompressor),
    "br": _brotli,
}
