"""Listening sockets, and the HTTP server that hangs up on clients that have stalled."""

import asyncio
import errno
import logging
import os
import socket
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from gateway.errors import SetupError
from gateway.server.settings import Settings

BACKLOG = 4096

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


def bind(settings: Settings) -> list[socket.socket]:
    """One socket for each of the host's addresses, all on one port."""
    sockets: list[socket.socket] = []
    port, reason = settings.port, "this machine has no such address"
    try:
        found = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)
        for family, address in dict.fromkeys((entry[0], entry[4][0]) for entry in found):
            try:
                sockets.append(
                    socket.create_server((address, port), family=family, backlog=BACKLOG)
                )
                port = sockets[0].getsockname()[1]
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
    except (socket.gaierror, UnicodeError):
        reason = "the name is unknown"
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        while sockets:
            sockets.pop().close()
    if not sockets:
        message = f"Cannot listen on {settings.host}:{settings.port}: {reason}."
        raise SetupError(f"{message} Choose another with --host or --port.")
    return sockets


def url_of(settings: Settings, sockets: list[socket.socket]) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    host = f"[{host}]" if ":" in host else host
    return f"{'https' if settings.tls_cert else 'http'}://{host}:{sockets[0].getsockname()[1]}"


class HttpServer(web.Server):
    def __init__(self, handler: Handler, client_seconds: float) -> None:
        super().__init__(
            handler,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_silent_logger(),
            max_line_size=1 << 16,
            max_field_size=1 << 16,
            keepalive_timeout=client_seconds,  # also the time allowed for a request's headers
        )
        self._transports: dict[web.RequestHandler, asyncio.Transport] = {}
        self._unread: dict[asyncio.Transport, tuple[int, float]] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._transports[handler] = transport

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._transports.pop(handler, None)

    def drop_stalled_readers(self, patience: float) -> None:
        """Called now and then, which costs less than a timer for each write."""
        now, before, self._unread = time.monotonic(), self._unread, {}
        for transport in list(self._transports.values()):
            if size := transport.get_write_buffer_size():
                last_size, since = before.get(transport, (0, now))
                self._unread[transport] = size, (now if size < last_size else since)
                if size >= last_size and now - since > patience:
                    transport.abort()


def _silent_logger() -> logging.Logger:
    """aiohttp logs a malformed request by quoting it."""
    logger = logging.getLogger("gateway.http")
    logger.disabled = True
    return logger
