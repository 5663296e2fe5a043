"""Reading the JSON-RPC messages in a body."""

from contextlib import suppress

from gateway.core.shapes import string_at
from gateway.errors import Refusal
from gateway.protocols import mcp
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, dump
from gateway.text.json_size import spend_on_json

_MOST_IN_BATCH = 100


def checked(messages: list[Json]) -> list[Json]:
    if not 0 < len(messages) <= _MOST_IN_BATCH or not all(map(_is_message, messages)):
        problem = f"The body must be a JSON-RPC message, or a batch of 1 to {_MOST_IN_BATCH}."
        raise Refusal("invalid_request", problem)
    ids = [message["id"] for message in messages if mcp.is_request(message)]
    if any(type(each) not in (str, int) for each in ids) or len(set(ids)) < len(ids):
        raise Refusal("invalid_request", "Each request needs a string or integer id of its own.")
    for message in messages:
        if mcp.method_of(message) == "tools/call" and not string_at(message, "params", "name"):
            raise Refusal("invalid_request", "A `tools/call` must name its tool in `params.name`.")
        # Some servers read `Name` as `name`, and would run another tool than the one we judged.
        for keys in (message, message.get("params")):
            if isinstance(keys, dict) and len({key.casefold() for key in keys}) < len(keys):
                raise Refusal("invalid_request", "Two keys of a message differ only in case.")
    return messages


def answer_in(raw: bytes, status: int) -> Document:
    """An error that is not JSON-RPC, such as a proxy's page, becomes the message of one that is."""
    spend_on_json(raw)
    with suppress(BadJson):
        document = Document(raw)
        if document.value and all(map(_is_message, mcp.messages_in(document.value))):
            return document
    if status < 400:
        raise Refusal("upstream_failed", "The MCP server's reply is not JSON-RPC. Check its `url`.")
    text = raw.decode(errors="replace").strip() or f"The MCP server answered {status}."
    failure = Refusal("upstream_failed", text)
    return Document(dump(mcp.MCP.error_body(failure)))


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and value.get("jsonrpc") == "2.0"
