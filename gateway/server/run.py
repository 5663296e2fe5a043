"""Starting a gateway, and stopping it without cutting a request short."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from aiohttp import web

from gateway.errors import SetupError
from gateway.guard.rules import Guard
from gateway.observe import audit
from gateway.policy.load import load_policy
from gateway.policy.model import Policy
from gateway.server.app import Gateway
from gateway.server.identity import check_exposure
from gateway.server.settings import Settings
from gateway.vault.keys import key_from_file
from gateway.vault.sqlite import SqliteStore
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_SWEEP_SECONDS = 600
_DAY = 86400


class Running(NamedTuple):
    gateway: Gateway
    url: str


@asynccontextmanager
async def running(settings: Settings, policy: Policy | None = None) -> AsyncIterator[Running]:
    """A listening gateway. Leaving the block lets the requests under way finish."""
    policy = policy or load_policy(settings.policy)
    if settings.upstream:
        policy = policy.model_copy(update={"upstream": settings.upstream})
    check_exposure(policy, settings.host)
    gateway = await _open(settings, policy)
    server = web.Server(
        gateway.handle,
        handler_cancellation=True,
        auto_decompress=False,
        access_log=None,
        logger=_silent_logger(),
        max_line_size=1 << 16,
        max_field_size=1 << 16,
    )
    runner = web.ServerRunner(server, shutdown_timeout=policy.limits.drain_seconds)
    await runner.setup()
    sweeper = asyncio.create_task(_sweep(gateway.vault))
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=4096).start()
        except OSError as error:
            message = f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}."
            raise SetupError(f"{message} Choose another with --host or --port.") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield Running(gateway, f"http://{host}:{runner.addresses[0][1]}")
    finally:
        sweeper.cancel()
        await runner.cleanup()
        await gateway.close()


async def serve(settings: Settings, on_ready: Callable[[Running], None]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(settings) as started:
        on_ready(started)
        await stop.wait()


async def _open(settings: Settings, policy: Policy) -> Gateway:
    folder = settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot make the data folder {folder}: {error.strerror}.") from None
    master_key = settings.master_key or key_from_file(folder / "master.key", create=True)
    guard = Guard(policy, [master_key])
    try:
        store = SqliteStore(folder / "vault.db")
        vault = await Vault.open(store, master_key, policy.expire_days * _DAY)
    except StoreError as error:
        raise SetupError(f"Cannot open the vault: {error}.") from None
    return Gateway(settings, guard, vault, audit.AuditLog(folder / audit.FILE_NAME))


async def _sweep(vault: Vault) -> None:
    while True:
        with suppress(StoreError):  # requests report it, and the next round tries again
            await vault.sweep()
        await asyncio.sleep(min(_SWEEP_SECONDS, vault.lifetime))


def _silent_logger() -> logging.Logger:
    """aiohttp logs a malformed request by quoting it."""
    logger = logging.getLogger("gateway.http")
    logger.disabled = True
    return logger
