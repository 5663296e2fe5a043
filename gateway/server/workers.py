"""The gateway's processes: one, or a parent that keeps several workers alive."""

import asyncio
import gc
import logging
import os
import resource
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvloop

from gateway.errors import SetupError
from gateway.observe.metrics import share_between_workers
from gateway.server import listener, run
from gateway.server.failures import describe
from gateway.server.reload import POLL_SECONDS, Configuration
from gateway.server.settings import Settings

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_TICK_SECONDS = 0.05
_RESTART_SECONDS = 1
_EXIT_SECONDS = 5
_MOST_OPEN_FILES = 1 << 16

log = logging.getLogger("gateway")


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    configuration = run.configure(settings)
    sockets = listener.bind(settings)
    url = listener.url_of(settings, sockets)
    allow_many_connections()
    # While a thread inspects a large body, the loop waits this long after each system call.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # what is loaded by now is never garbage, and workers can go on sharing its pages
    gc.enable()
    if settings.workers == 1:
        uvloop.run(run.serve(configuration, sockets, lambda: announce(url)))
        return
    asyncio.run(_try_opening(configuration))
    with tempfile.TemporaryDirectory(prefix="gateway-") as run_dir:
        _Parent(configuration, sockets, Path(run_dir)).run(lambda: announce(url))


class _Parent:
    """It has no event loop and no threads, so it is always safe to fork."""

    def __init__(
        self, configuration: Configuration, sockets: list[socket.socket], run_dir: Path
    ) -> None:
        self._configuration = configuration
        self._sockets = sockets
        self._run_dir = run_dir
        self._workers: dict[int, BaseProcess] = {}
        self._started: dict[int, float] = {}
        self._stopping = False
        # Nothing is ever written. When the parent dies, however it dies, workers read the end.
        self._lifeline, self._held_end = os.pipe()

    def run(self, announce: Callable[[], None]) -> None:
        for number in _SIGNALS:
            signal.signal(number, self._on_signal)
        try:
            for slot in range(self._configuration.settings.workers):
                self._start(slot)
            announce()
            self._supervise()
        finally:
            self._stop()

    def _supervise(self) -> None:
        polled = time.monotonic()
        while not self._stopping:
            time.sleep(_TICK_SECONDS)
            if time.monotonic() > polled + POLL_SECONDS:
                polled = time.monotonic()
                # The parent follows too, so that a new worker starts with the last good policy.
                if self._configuration.is_due():
                    self._configuration.reload()
            for slot, worker in list(self._workers.items()):
                may_restart = time.monotonic() > self._started[slot] + _RESTART_SECONDS
                if may_restart and not worker.is_alive() and not self._stopping:
                    log.error("Worker %s ended with %s. Replacing it.", worker.pid, worker.exitcode)
                    self._start(slot)

    def _on_signal(self, number: int, _: object) -> None:
        if number != signal.SIGHUP:
            self._stopping = True
            return
        self._configuration.asked = True
        for worker in self._workers.values():
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, number)

    def _start(self, slot: int) -> None:
        worker = get_context("fork").Process(target=self._work, args=(slot, slot in self._started))
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            worker.start()
            self._workers[slot], self._started[slot] = worker, time.monotonic()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def _stop(self) -> None:
        for one in self._sockets:
            one.close()
        for worker in self._workers.values():
            worker.terminate()
        patience = self._configuration.guard.policy.limits.drain_seconds + _EXIT_SECONDS
        deadline = time.monotonic() + patience
        for worker in self._workers.values():
            worker.join(max(deadline - time.monotonic(), 0))
            worker.kill()

    def _work(self, slot: int, is_replacement: bool) -> None:
        os.close(self._held_end)
        self._workers.clear()
        logging.getLogger("gateway.reload").disabled = True  # the parent says it once
        share_between_workers(self._run_dir, slot, is_replacement)
        try:
            uvloop.run(run.serve(self._configuration, self._sockets, self._watch, self._run_dir))
        except Exception as error:
            log.error("%s", error if isinstance(error, SetupError) else describe(error))
            raise SystemExit(1) from None

    def _watch(self) -> None:
        def orphaned() -> None:
            asyncio.get_running_loop().remove_reader(self._lifeline)
            shutil.rmtree(self._run_dir, ignore_errors=True)
            signal.raise_signal(signal.SIGTERM)

        asyncio.get_running_loop().add_reader(self._lifeline, orphaned)


async def _try_opening(configuration: Configuration) -> None:
    """What would stop every worker stops start-up, with one message."""
    async with configuration.settings.opened(configuration.guard.policy.expire_days):
        run.open_audit(configuration.settings).close()


def allow_many_connections() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
