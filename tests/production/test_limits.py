"""Past a limit there is a quick refusal, and what was taken is given back."""

import asyncio
import gzip
import json
import socket
from contextlib import asynccontextmanager

import pytest

from tests.production.errand import code_of, model, says
from tests.support import chat
from tests.support.process import eventually
from tests.support.provider import sse

HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"


@asynccontextmanager
async def connected(gateway, sent):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", int(gateway.url.rpartition(":")[2])))
    reader, writer = await asyncio.open_connection(sock=client)
    writer.write(sent)
    try:
        yield reader, writer
    finally:
        writer.close()


def whole(body):
    raw = json.dumps(body).encode()
    return HEAD + b"Content-Length: %d\r\n\r\n" % len(raw) + raw


@asynccontextmanager
async def one_under_way(gateway, body):
    gateway.provider.answer = sse([30])
    async with connected(gateway, whole(body)):
        await eventually(lambda: gateway.provider.seen)
        gateway.provider.answer = model
        yield
    await eventually(lambda: not gateway.gateway.load.requests)
    assert gateway.gateway.load.buffered == 0


async def test_too_many_requests(start):
    gateway = await start("limits: {concurrent_requests: 1}")
    async with one_under_way(gateway, says("hi", stream=True)):
        reply = await gateway.post(says("hi"))
        assert (reply.status, reply.headers["retry-after"]) == (503, "1")
        assert b"limits.concurrent_requests" in reply.body
        assert (await gateway.request("GET", "/readyz")).status == 200
    assert (await gateway.post(says("hi"))).status == 200


@pytest.mark.parametrize("where", ["plain", "compressed", "reply", "held call"])
async def test_too_many_bytes(start, provider, where):
    gateway = await start("limits: {buffered_bytes: 100000}")
    text, headers = "word " * 12_000, {}
    body = json.dumps(says(text if where in ("plain", "compressed") else "hi")).encode()
    if where == "compressed":
        body, headers = gzip.compress(body), {"content-encoding": "gzip"}
    if where == "held call":
        body = says("hi", stream=True)
    answer = chat.answering(chat.assistant(None, ("save", {"text": text})), size=5000)
    async with one_under_way(gateway, says(text, stream=True)):
        assert (await gateway.post(says("hi"))).status == 200
        provider.answer = answer
        assert code_of(await gateway.post(body, headers=headers)) == "overloaded"
    assert code_of(await gateway.post(body, headers=headers)) is None


async def test_announcing_a_body_takes_no_room(start):
    gateway = await start("limits: {buffered_bytes: 100000}")
    async with connected(gateway, HEAD + b"Content-Length: 99999\r\n\r\n{"):
        await eventually(lambda: gateway.gateway.load.requests)
        assert (await gateway.post(says("hi"))).status == 200


@pytest.mark.parametrize("before", [b"", whole(says("hi"))], ids=["first", "second"])
async def test_slow_headers_end_the_connection(start, before):
    gateway = await start("limits: {client_seconds: 0.2}")
    async with connected(gateway, before) as (reader, writer):
        writer.write(HEAD + b"X-Slow: a")
        assert (await reader.read()).count(b"HTTP/1.1") == bool(before)


async def test_a_slow_body_is_refused(start):
    gateway = await start("limits: {client_seconds: 0.2}")
    async with connected(gateway, HEAD + b"Content-Length: 50\r\n\r\n{") as (reader, _):
        assert b" 408 " in await reader.readline()


async def test_a_client_that_stops_reading_is_dropped(start, provider):
    gateway = await start("limits: {client_seconds: 0.2}")
    provider.answer = sse([*[chat.chunk({"content": "word " * 20_000})] * 100, 30])
    async with connected(gateway, whole(says("hi", stream=True))):
        await provider.abandoned.wait()
        await eventually(lambda: not gateway.gateway.load.requests)
    assert gateway.audit()[-1]["status"] == 499


async def test_a_body_on_its_way_is_read_while_draining(start):
    gateway, request = await start(), whole(says("hi"))
    async with connected(gateway, request[:-5]) as (reader, writer):
        await eventually(lambda: gateway.gateway.load.requests)
        stopping = asyncio.create_task(gateway.stop())
        await eventually(lambda: gateway.gateway.is_draining)
        writer.write(request[-5:])
        assert b" 200 " in await reader.readline()
        await stopping
