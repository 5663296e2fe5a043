"""The routes that carry more than JSON: forms, files, batches, and what a provider stores."""

from contextlib import ExitStack

import aiohttp
from aiohttp import web

from gateway.protocols import storage
from gateway.protocols.transfers import Transfer
from gateway.server import upstream
from gateway.server.exchange import Exchange
from gateway.server.transfers import batches, bodies, replies, resumable, stored
from gateway.server.transfers.errand import Errand


async def transfer(exchange: Exchange, protocol: Transfer) -> web.StreamResponse:
    try:
        with ExitStack() as spools:
            if isinstance(protocol, storage.ResumableUpload):
                return await resumable.handle(exchange, protocol, spools)
            return await _handle(exchange, protocol, spools)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise upstream.failed(error) from None


async def _handle(exchange: Exchange, protocol: Transfer, spools: ExitStack) -> web.StreamResponse:
    errand = Errand(exchange, protocol, exchange.identify(), spools)
    results_of = await batches.upload_behind(errand)
    await errand.open()
    body = await bodies.read(errand)
    async with await errand.ask(body) as answer:
        if answer.ok and results_of is not None and not errand.only_observes:
            return await batches.relay_results(errand, answer, results_of)
        if answer.ok and isinstance(protocol, storage.Storage) and not protocol.gives_file:
            return await stored.deliver(errand, protocol, answer, body.upload_id)
        return await replies.deliver(errand, answer)
