"""The yardstick: an aiohttp and uvloop proxy that passes bytes on without looking at them.

python -m benchmarks.relay UPSTREAM PORT
"""

import sys
from collections.abc import Mapping

import aiohttp
import uvloop
from aiohttp import web

_PER_HOP = {"host", "connection", "content-length", "transfer-encoding"}


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _PER_HOP}


async def make_app(upstream: str) -> web.Application:
    client = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )

    async def relay(request: web.Request) -> web.StreamResponse:
        url, body = upstream + request.raw_path, await request.read()
        async with client.post(url, data=body, headers=_end_to_end(request.headers)) as reply:
            headers = _end_to_end(reply.headers)
            if reply.content_length is not None:
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
            response = web.StreamResponse(status=reply.status, headers=headers)
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                await response.write(piece)
            return response

    app = web.Application(client_max_size=128 << 20)
    app.router.add_post("/{path:.*}", relay)
    app.on_cleanup.append(lambda _: client.close())
    return app


if __name__ == "__main__":
    web.run_app(
        make_app(sys.argv[1]),
        host="127.0.0.1",
        port=int(sys.argv[2]),
        access_log=None,
        loop=uvloop.new_event_loop(),
    )
