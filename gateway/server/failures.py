"""Turning whatever went wrong into an answer in the caller's protocol."""

import logging
import traceback
from typing import Any

from aiohttp import web

from gateway.errors import Refusal
from gateway.protocols.base import Protocol
from gateway.text.exact_json import dump

log = logging.getLogger("gateway")


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    log.error("%s", describe(error))
    return Refusal(
        "internal_error", "The gateway failed on this request and passed nothing more on."
    )


def describe(error: BaseException) -> str:
    """An exception's own text may quote a value, so only its type and place are given."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"internal error: {type(error).__name__}{place}"


def log_loop_error(_: object, context: dict[str, Any]) -> None:
    """In place of asyncio's handler, which prints the exception and the objects involved."""
    error = context.get("exception")
    if error and not isinstance(error, ConnectionError):
        log.error("%s", describe(error))


def refusal_response(refusal: Refusal, protocol: Protocol) -> web.Response:
    status = protocol.error_status(refusal)
    headers = {"x-should-retry": "false"} if status < 500 else {}
    if status == 503:
        headers["retry-after"] = "1"
    body = dump(protocol.error_body(refusal))
    return web.Response(status=status, headers=headers, body=body, content_type="application/json")
