"""Sends a fixed list of conversations, a few at a time, and notes when each piece came back."""

import asyncio
from dataclasses import dataclass, field
from time import perf_counter

import aiohttp

from benchmarks.exchange import Conversation, Exchange, Protocol, Timed

ROUND_SECONDS = 300


@dataclass
class Receipt:
    """One exchange, from the client's side. The status stays 0 if the reply broke off."""

    ticket: int
    sent_at: float
    status: int = 0
    pieces: Timed = field(default_factory=list)

    @property
    def body(self) -> bytes:
        return b"".join(piece for _, piece in self.pieces)


async def send_all(
    url: str, protocol: Protocol, conversations: list[Conversation], at_a_time: int
) -> list[Receipt]:
    waiting = iter(conversations)
    receipts = []

    async def converse(client: aiohttp.ClientSession) -> None:
        for conversation in waiting:
            for exchange in conversation:
                receipts.append(await _send(client, url + protocol.path, exchange))

    connector = aiohttp.TCPConnector(limit=0)
    async with (
        asyncio.timeout(ROUND_SECONDS),
        aiohttp.ClientSession(connector=connector, headers=protocol.headers) as client,
    ):
        await asyncio.gather(*(converse(client) for _ in range(at_a_time)))
    return receipts


async def _send(client: aiohttp.ClientSession, url: str, exchange: Exchange) -> Receipt:
    receipt = Receipt(exchange.ticket, perf_counter())
    try:
        async with client.post(url, data=exchange.body, allow_redirects=False) as reply:
            async for piece in reply.content.iter_any():
                receipt.pieces.append((perf_counter(), piece))
            receipt.status = reply.status
    except aiohttp.ClientError as error:
        receipt.pieces = [(perf_counter(), repr(error).encode())]
    return receipt
