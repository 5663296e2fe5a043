"""Opening the session in which a `shared_index` keeps what it knows."""

from collections.abc import Callable

from gateway.core.context import Context
from gateway.core.cut import Members
from gateway.core.tally import Tally
from gateway.engine.retrieval import Index
from gateway.protocols.base import Protocol
from gateway.server.body import parse_body
from gateway.server.exchange import Exchange
from gateway.server.identity import Identity


async def open_index(exchange: Exchange, identity: Identity, protocol: Protocol) -> Index | None:
    if not (exchange.guard.policy.shared_index and protocol.is_retrieval):
        return None
    session = await exchange.vault.index_of(identity.caller)
    return Index(exchange.guard.context(session, Tally()))


async def align(
    exchange: Exchange, index: Index, own: Context, protocol: Protocol, body: Callable[[], Members]
) -> None:
    """Before the request is protected in its own session."""
    await exchange.work_on(None, lambda: index.align(own, protocol.layout, body()))
    await exchange.commit(index.context)


def members_of(raw: bytes) -> Members:
    """A body of another form is refused when the request is protected."""
    value = parse_body(raw).value if raw.strip() else {}
    return value if isinstance(value, dict) else {}
