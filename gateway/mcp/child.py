"""One stdio server's process, and the sorting of its messages to the exchanges that wait."""

import asyncio
import importlib
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from gateway.core.shapes import at
from gateway.core.tree import edited
from gateway.errors import Refusal
from gateway.mcp.http import too_large
from gateway.mcp.messages import error_for, is_request, is_response, method_of, with_params
from gateway.mcp.shapes import RESERVED
from gateway.policy.model import Limits, McpServer, Path
from gateway.text.exact_json import Json, dump, parse

_MOST_UNREAD = 1000
_PROGRESS_TOKEN = ("params", "_meta", "progressToken")
_SUBSCRIPTION = ("_meta", RESERVED + "subscriptionId")


class Inbox:
    def __init__(self, requests: int) -> None:
        self.queue: asyncio.Queue[Json] = asyncio.Queue()
        self._owed = requests or None

    async def __aiter__(self) -> AsyncIterator[Json]:
        """Until each request has its response. With no requests, for ever."""
        while self._owed != 0:
            if isinstance(message := await self.queue.get(), Refusal):
                raise message
            if self._owed and is_response(message):
                self._owed -= 1
            yield message


class _Pending(NamedTuple):
    request: Json
    inbox: Inbox


class Child:
    """Requests get ids of our own: clients share a child, and an answer may come late."""

    def __init__(self, server: McpServer, limits: Limits, handshake: Json, *, is_shared: bool):
        self._most_bytes = limits.held_bytes
        self._is_shared = is_shared
        self._ids = count(1)
        self._pending: dict[int, _Pending] = {}
        self._listeners: list[Inbox] = []
        self._outbox: asyncio.Queue[Json] = asyncio.Queue()
        self._stop = asyncio.Event()
        self._task = asyncio.create_task(self._run(server, handshake))

    @property
    def has_ended(self) -> bool:
        return self._stop.is_set()

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def end(self) -> asyncio.Task[None]:
        self._fail(_stopped())
        return self._task

    @contextmanager
    def exchange(self, messages: list[Json]) -> Iterator[Inbox]:
        """With no messages, listen. Leaving the block cancels what is still unanswered."""
        if self._outbox.qsize() > _MOST_UNREAD:
            raise Refusal("overloaded", "The MCP server is not reading its input. Try again.")
        inbox = Inbox(sum(map(is_request, messages)))
        for message in messages:
            if renumbered := self._renumbered(message, inbox):
                self._outbox.put_nowait(renumbered)
        if not messages:
            self._listeners.append(inbox)
        try:
            yield inbox
        finally:
            if not messages:
                self._listeners.remove(inbox)
            for number in [n for n, pending in self._pending.items() if pending.inbox is inbox]:
                del self._pending[number]
                self._outbox.put_nowait(_notification("cancelled", requestId=number))

    def _renumbered(self, message: Json, inbox: Inbox) -> Json:
        if is_request(message):
            number = next(self._ids)
            self._pending[number] = _Pending(message, inbox)
            if self._is_shared and at(message, *_PROGRESS_TOKEN) is not None:
                message = edited(message, [(_PROGRESS_TOKEN, number)])
            return message | {"id": number}
        if method_of(message) != "notifications/cancelled":
            return message
        for number, pending in () if self._is_shared else self._pending.items():
            if pending.request["id"] == at(message, "params", "requestId"):
                cancelled = Refusal("invalid_request", "The request was cancelled.")
                self._sort(error_for(number, cancelled))
                return with_params(message, requestId=number)
        return None

    def _sort(self, message: Json) -> None:
        if is_response(message):
            if pending := self._pending.pop(message.get("id"), None):
                own_id = pending.request["id"]
                places = [("id",), ("result", *_SUBSCRIPTION)]
                edits = [(place, own_id) for place in places if at(message, *place) is not None]
                pending.inbox.queue.put_nowait(edited(message, edits))
            return
        inbox, message = self._addressee(message)
        if inbox and inbox.queue.qsize() < _MOST_UNREAD:
            inbox.queue.put_nowait(message)

    def _addressee(self, message: Json) -> tuple[Inbox | None, Json]:
        """stdio does not say which request a log line or a question belongs to."""
        references: dict[Path, Path] = {("params", *_SUBSCRIPTION): ("id",)}
        if self._is_shared:
            references["params", "progressToken"] = _PROGRESS_TOKEN
        for place, origin in references.items():
            if isinstance(number := at(message, *place), int):
                if (pending := self._pending.get(number)) is None:
                    return None, message
                return pending.inbox, edited(message, [(place, at(pending.request, *origin))])
        inboxes = [
            pending.inbox
            for pending in self._pending.values()
            if method_of(pending.request) != "subscriptions/listen"
        ]
        if self._is_shared and len(inboxes) > 1:
            return None, message
        return next(iter(inboxes + self._listeners[::-1]), None), message

    def _fail(self, refusal: Refusal) -> None:
        self._stop.set()
        for inbox in [pending.inbox for pending in self._pending.values()] + self._listeners:
            inbox.queue.put_nowait(refusal)
        self._pending.clear()

    async def _run(self, server: McpServer, handshake: Json) -> None:
        try:
            sdk = await asyncio.to_thread(importlib.import_module, "mcp.client.stdio")
        except ImportError:
            message = "A server with `command` needs the MCP SDK. Install it with"
            fix = " `pip install 'llm-egress-gateway[mcp]'`."
            return self._fail(Refusal("upstream_failed", message + fix))
        logging.getLogger(sdk.__name__).disabled = True  # it quotes lines that it cannot parse
        program, *arguments = server.command
        # Of our environment, the SDK hands on only HOME, PATH and the like.
        launch = sdk.StdioServerParameters(command=program, args=arguments, env=server.env)
        try:
            with open(os.devnull, "w") as nowhere:
                async with sdk.stdio_client(launch, nowhere) as (reader, writer):
                    pumps = [
                        asyncio.create_task(self._read(reader)),
                        asyncio.create_task(self._write(sdk, writer, handshake)),
                    ]
                    for pump in pumps:
                        pump.add_done_callback(lambda _: self._fail(_stopped()))
                    await self._stop.wait()
                    for pump in pumps:
                        pump.cancel()
                    await asyncio.gather(*pumps, return_exceptions=True)
        except Exception:  # its text may quote the command's arguments
            message = "The MCP server cannot be started. Check its `command` in the policy."
            self._fail(Refusal("upstream_failed", message))

    async def _read(self, reader: Any) -> None:
        async for item in reader:
            if not isinstance(item, Exception):
                raw = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                if len(raw) > self._most_bytes:
                    return self._fail(too_large())
                self._sort(parse(raw))
        return None

    async def _write(self, sdk: Any, writer: Any, handshake: Json) -> None:
        async def send(message: Json) -> None:
            try:
                typed = sdk.types.jsonrpc_message_adapter.validate_json(dump(message))
            except ValueError:
                invalid = Refusal("invalid_request", "The message is not valid JSON-RPC.")
                if is_request(message):
                    self._sort(error_for(message["id"], invalid))
            else:
                await writer.send(sdk.SessionMessage(typed))

        if handshake:
            inbox = Inbox(1)
            await send(self._renumbered(handshake, inbox))
            async for _ in inbox:
                pass
            await send(_notification("initialized"))
        while True:
            await send(await self._outbox.get())


def _notification(name: str, **params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}


def _stopped() -> Refusal:
    return Refusal(
        "upstream_failed",
        "The MCP server's process ended. Try again; if it keeps ending, run its `command` by hand.",
    )
