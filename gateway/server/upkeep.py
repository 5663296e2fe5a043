"""What a worker does between requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from gateway.server.app import Gateway
from gateway.server.failures import describe
from gateway.server.listener import HttpServer
from gateway.server.reload import POLL_SECONDS, Configuration
from gateway.vault.opening import DAY
from gateway.vault.store import StoreError

_SWEEP_SECONDS = 300

log = logging.getLogger("gateway")


def start(
    gateway: Gateway, configuration: Configuration, server: HttpServer
) -> list[asyncio.Task[None]]:
    async def watch() -> None:
        server.drop_stalled_readers(gateway.guard.policy.limits.client_seconds)
        gateway.audit.tend()
        gateway.measure()

    async def reload() -> None:
        if configuration.is_due():
            await asyncio.to_thread(configuration.reload)
            gateway.teams = configuration.teams
            gateway.vault.lifetime = gateway.guard.policy.expire_days * DAY
            gateway.metrics.reloaded(configuration.is_current)

    return [
        asyncio.create_task(_repeat(watch, lambda: POLL_SECONDS)),
        asyncio.create_task(_repeat(reload, lambda: POLL_SECONDS)),
        asyncio.create_task(
            _repeat(gateway.vault.sweep, lambda: min(_SWEEP_SECONDS, gateway.vault.lifetime / 2))
        ),
    ]


async def _repeat(step: Callable[[], Awaitable[None]], pause: Callable[[], float]) -> None:
    while True:
        try:
            await step()
        except StoreError as error:
            log.warning("The vault could not be swept: %s.", error)
        except Exception as error:
            log.error("%s", describe(error))
        await asyncio.sleep(pause())
