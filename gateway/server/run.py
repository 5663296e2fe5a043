"""Starting a gateway, and stopping it without cutting a request short."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from gateway.mcp.route import McpRoute
from gateway.observe import audit
from gateway.policy.load import load_policy
from gateway.policy.model import Policy
from gateway.server import listener, upkeep
from gateway.server.app import Gateway
from gateway.server.failures import log_loop_error
from gateway.server.reload import Configuration, checked
from gateway.server.settings import Settings

_LAST_WRITES_SECONDS = 1


class Running(NamedTuple):
    gateway: Gateway
    url: str


@asynccontextmanager
async def running(settings: Settings, policy: Policy | None = None) -> AsyncIterator[Running]:
    """A listening gateway. Leaving the block lets the requests under way finish."""
    configuration = configure(settings, policy)
    async with _listening(configuration, listener.bind(settings), None) as started:
        yield started


def configure(settings: Settings, policy: Policy | None = None) -> Configuration:
    """All that is done once, however many workers there are."""
    policy = checked(policy or load_policy(settings.policy), settings)
    settings.prepare()
    audit.note_policy(settings.data_dir, settings.policy)
    return Configuration(settings, policy)


async def serve(
    configuration: Configuration,
    sockets: list[socket.socket],
    on_ready: Callable[[], None],
    run_dir: Path | None = None,
) -> None:
    """Be this process's one worker, until a signal says to stop."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(log_loop_error)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGINT, stop.set)
    loop.add_signal_handler(signal.SIGHUP, setattr, configuration, "asked", True)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # a worker is forked with signals held back
    async with _listening(configuration, sockets, run_dir) as started:
        started.gateway.metrics.policy_current.set(configuration.is_current)
        on_ready()
        await stop.wait()


def open_audit(settings: Settings) -> audit.AuditLog:
    path = settings.data_dir / audit.FILE_NAME if settings.audit == "file" else None
    return audit.AuditLog(path, int(settings.audit_file_mb * (1 << 20)))


@asynccontextmanager
async def _listening(
    configuration: Configuration, sockets: list[socket.socket], run_dir: Path | None
) -> AsyncIterator[Running]:
    settings, guard = configuration.settings, configuration.guard
    async with AsyncExitStack() as stack:
        for one in sockets:
            stack.enter_context(one)
        vault = await stack.enter_async_context(settings.opened(guard.policy.expire_days))
        gateway = Gateway(settings, configuration.teams, vault, open_audit(settings), run_dir)
        stack.push_async_callback(gateway.close)
        await gateway.start()
        server = listener.HttpServer(gateway.handle, guard.policy.limits.client_seconds)
        runner = web.ServerRunner(server, shutdown_timeout=_LAST_WRITES_SECONDS)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        for task in upkeep.start(gateway, configuration, server):
            stack.callback(task.cancel)
        stack.push_async_callback(_drain, gateway, runner)
        url = listener.url_of(settings, sockets)
        for one in sockets:
            site = web.SockSite(
                runner, one, ssl_context=configuration.tls, backlog=listener.BACKLOG
            )
            await site.start()
        yield Running(gateway, url)


async def _drain(gateway: Gateway, runner: web.ServerRunner) -> None:
    """aiohttp's own shutdown would stop reading a body that is still on its way."""
    gateway.is_draining = True
    for service in gateway.services:
        if isinstance(service, McpRoute):  # an idle stream of its would never end
            service.stop_listening()
    for site in runner.sites:
        await site.stop()
    with suppress(TimeoutError):
        async with asyncio.timeout(gateway.guard.policy.limits.drain_seconds):
            while gateway.load.requests:
                await asyncio.sleep(0.01)
