"""A provider on loopback that keeps the bytes that it receives and answers as a test tells it."""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

TOKEN = re.compile(r"\[\[p:[a-z0-9_]+:[a-z0-9]{12}\]\]")
DROP = object()
"""Among a reply's pieces: break the connection here."""


@dataclass
class Seen:
    method: str
    path: str
    """With its query."""
    headers: object
    raw: bytes

    @property
    def json(self):
        return json.loads(self.raw)

    @property
    def tokens(self):
        """Each once, in order."""
        return list(dict.fromkeys(TOKEN.findall(self.raw.decode())))

    def token(self, cls):
        return next(token for token in self.tokens if token.startswith(f"[[p:{cls}:"))

    @property
    def everything(self):
        """All that arrived, as it was spelled and as it parses."""
        parsed = json.dumps(self.json, ensure_ascii=False) if self.raw else ""
        return f"{self.path}\n{list(self.headers.items())}\n{self.raw.decode()}\n{parsed}"


@dataclass
class Reply:
    """`body` is JSON, bytes, or a list of pieces to stream: bytes, seconds to wait, or DROP."""

    body: object
    status: int = 200
    content_type: str | None = "application/json"
    headers: dict = field(default_factory=dict)


def sse(pieces, **options):
    return Reply(list(pieces), **{"content_type": "text/event-stream", **options})


def data(value, event=None):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return (f"event: {event}\n" if event else "").encode() + f"data: {text}\n\n".encode()


class Provider:
    def __init__(self):
        self.url = ""
        self.seen = []
        self.answer = None
        """A Reply, JSON, or a function (async or not) from the Seen request to either."""
        self.gate = lambda seen: None
        """May give a Reply in the answer's place, as for a wrong signature."""
        self.abandoned = asyncio.Event()
        """Set when the gateway hangs up before a reply has ended."""

    @property
    def last(self):
        return self.seen[-1]

    @property
    def everything(self):
        return "\n".join(seen.everything for seen in self.seen)

    async def handle(self, request):
        seen = Seen(request.method, request.raw_path, request.headers, await request.content.read())
        self.seen.append(seen)
        try:
            answer = self.gate(seen) or self.answer
            reply = answer(seen) if callable(answer) else answer
            reply = await reply if inspect.isawaitable(reply) else reply
            return await _send(request, reply if isinstance(reply, Reply) else Reply(reply))
        except (asyncio.CancelledError, ConnectionError):
            self.abandoned.set()
            raise


async def _send(request, reply):
    headers = {"content-type": reply.content_type} if reply.content_type else {}
    headers |= reply.headers
    if not isinstance(reply.body, list):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        return web.Response(status=reply.status, headers=headers, body=body)
    response = web.StreamResponse(status=reply.status, headers=headers)
    await response.prepare(request)
    for piece in reply.body:
        if piece is DROP:
            await asyncio.sleep(0.02)
            request.transport.abort()
            break
        if isinstance(piece, bytes):
            await response.write(piece)
        await asyncio.sleep(0 if isinstance(piece, bytes) else piece)
    return response
