"""A Chat Completions provider that says what it is told to, and keeps all that it receives."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from aiohttp import web

from gateway.text.exact_json import Json

Script = Callable[[Json], Json]
"""From a request's body to the assistant's message, or to the pieces of a text to stream."""


@asynccontextmanager
async def on_loopback(runner: web.ServerRunner | web.AppRunner) -> AsyncIterator[str]:
    """Serves on a free port, and gives the URL."""
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Provider:
    def __init__(self) -> None:
        self.script: Script = lambda body: None
        self.received: list[bytes] = []
        """Each request whole: path, headers and body."""
        self.last_body: Json = None

    def listening(self) -> AbstractAsyncContextManager[str]:
        return on_loopback(web.ServerRunner(web.Server(self._answer, access_log=None)))

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        body = await request.read()
        headers = map(b": ".join, request.raw_headers)
        self.received.append(b"\n".join([request.raw_path.encode(), *headers, body]))
        self.last_body = json.loads(body)
        said = self.script(self.last_body)
        if not isinstance(said, list):
            finish = "tool_calls" if "tool_calls" in said else "stop"
            choice = {"index": 0, "message": said, "finish_reason": finish}
            return web.json_response({"object": "chat.completion", "choices": [choice]})
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for piece in said:
            await response.write(_chunk({"content": piece}, None))
        await response.write(_chunk({}, "stop") + b"data: [DONE]\n\n")
        return response


def calling(tool: str, **arguments: str) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{tool}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _chunk(delta: Json, finish: str | None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()
