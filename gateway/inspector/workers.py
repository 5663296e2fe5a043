"""Asking every worker a question, over sockets in their private folder. Nothing goes to disk."""

import asyncio
import json
import os
import secrets
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

from gateway.text.exact_json import Json, dump


class Workers:
    def __init__(self, folder: Path | None, answer: Callable[[Json], Awaitable[Json]]) -> None:
        """Without a folder there is no other worker."""
        self._answer = answer
        self._socket = folder and folder / f"inspector-{secrets.token_hex(4)}"
        self._server: asyncio.Server | None = None

    async def start(self) -> None:
        if self._socket:
            self._server = await asyncio.start_unix_server(self._serve, os.fspath(self._socket))

    def close(self) -> None:
        if self._server and self._socket:
            self._server.close()
            self._socket.unlink(missing_ok=True)

    async def ask_all(self, question: Json, seconds: float = 10) -> list[Json]:
        """The answers that are not null. A worker that has gone gives none."""
        sockets = self._socket.parent.glob("inspector-*") if self._socket else ()
        others = (_ask(socket, question, seconds) for socket in sockets if socket != self._socket)
        answers = await asyncio.gather(self._answer(question), *others)
        return [answer for answer in answers if answer is not None]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError):
            writer.write(dump(await self._answer(json.loads(await reader.read()))))
            await writer.drain()


async def _ask(socket: Path, question: Json, seconds: float) -> Json:
    with suppress(OSError, ValueError):
        async with asyncio.timeout(seconds):
            reader, writer = await asyncio.open_unix_connection(os.fspath(socket))
            with closing(writer):
                writer.write(dump(question))
                writer.write_eof()
                return json.loads(await reader.read())
    return None
