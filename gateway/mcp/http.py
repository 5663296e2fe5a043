"""MCP servers that speak Streamable HTTP. Those on stdio take and give the same two types."""

import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp

from gateway.errors import Refusal
from gateway.mcp.guard import McpGuard
from gateway.protocols.sse import Event, EventReader
from gateway.server import upstream
from gateway.server.body import read_up_to
from gateway.server.exchange import Exchange
from gateway.text.exact_json import BadJson, Json, parse

SESSION_HEADER = "mcp-session-id"
_SECONDS_OR_DATE = re.compile(r"\d{1,6}|\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT", re.ASCII)


class Outbound(NamedTuple):
    method: str
    headers: dict[str, str]
    messages: list[Json]
    body: bytes


class Answer(NamedTuple):
    status: int
    session: str = ""
    body: bytes = b""
    events: AsyncGenerator[Event] | None = None
    retry_after: str = ""


@asynccontextmanager
async def send(exchange: Exchange, guard: McpGuard, outbound: Outbound) -> AsyncIterator[Answer]:
    """Leaving the block hangs up, which is how a call is cancelled."""
    policy = exchange.guard.policy
    server = policy.mcp_servers[guard.server]
    try:
        async with exchange.client.request(
            outbound.method,
            server.url or "",
            headers=outbound.headers | {name.lower(): v for name, v in server.headers.items()},
            data=outbound.body or None,
            allow_redirects=False,
            ssl=upstream.trust(policy),
        ) as answer:
            # A client that followed either would go on to talk to the server directly.
            if 300 <= answer.status < 400:
                raise Refusal("upstream_failed", "The MCP server redirects. Give its final `url`.")
            if answer.status == 401:
                message = "The MCP server wants a key. Give it in the server's `headers`."
                raise Refusal("upstream_failed", message)
            session = answer.headers.get(SESSION_HEADER, "")
            if answer.ok and answer.content_type == "text/event-stream":
                events = _events(answer.content, policy.limits.event_bytes)
                yield Answer(answer.status, session, events=events)
            elif (body := await read_up_to(answer.content, policy.limits.held_bytes)) is not None:
                retry = _SECONDS_OR_DATE.fullmatch(answer.headers.get("retry-after", ""))
                yield Answer(answer.status, session, body, retry_after=retry[0] if retry else "")
            else:
                raise too_large()
    except aiohttp.ClientError as error:
        raise upstream.failed(error) from None


def too_large() -> Refusal:
    return Refusal("upstream_failed", "The reply is too large to inspect (limits.held_bytes).")


async def _events(content: aiohttp.StreamReader, most_bytes: int) -> AsyncGenerator[Event]:
    reader = EventReader(most_bytes)
    try:
        async for chunk in content.iter_any():
            for event in reader.feed(chunk):
                yield event
    except aiohttp.ClientError as error:
        raise ConnectionError from error
    for event in reader.end():
        with suppress(BadJson):  # one that was cut is left out, id and all, so it is sent again
            parse(event.data or b"")
            yield event
