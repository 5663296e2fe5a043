"""Turning whatever went wrong into an answer in the caller's protocol."""

import logging
import traceback

from aiohttp import web

from gateway.errors import Refusal
from gateway.protocols.base import Protocol
from gateway.text.exact_json import dump

log = logging.getLogger("gateway")


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    # An exception's own text may quote a value, so only its type and place are logged.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    log.error("internal error: %s at %s:%s", type(error).__name__, frame.filename, frame.lineno)
    return Refusal(
        "internal_error", "The gateway failed on this request and passed nothing more on."
    )


def refusal_response(refusal: Refusal, protocol: Protocol) -> web.Response:
    status = protocol.error_status(refusal)
    headers = {"x-should-retry": "false"} if status < 500 else {}
    if status == 503:
        headers["retry-after"] = "1"
    body = dump(protocol.error_body(refusal))
    return web.Response(status=status, headers=headers, body=body, content_type="application/json")
