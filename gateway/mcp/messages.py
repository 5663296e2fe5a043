"""MCP's JSON-RPC messages: reading them from a body, and how a refusal looks in them."""

from contextlib import suppress

from gateway.core.shapes import at
from gateway.errors import Refusal
from gateway.outbound.members import string_at
from gateway.protocols.base import Protocol
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, dump
from gateway.text.json_size import spend_on_json

_MOST_IN_BATCH = 100
_SERVER_ERROR = -32000
_CODES_OF_A_BAD_BODY = {"unscannable_content": -32700, "invalid_request": -32600}
_JUDGED_WORDS = frozenset("id method params name arguments task tools/call".split())


class Dialect(Protocol):
    name = "mcp"

    def error_body(self, refusal: Refusal) -> Json:
        return error_for(None, refusal, _CODES_OF_A_BAD_BODY.get(refusal.code, _SERVER_ERROR))


def error_for(request_id: Json, refusal: Refusal, code: int = _SERVER_ERROR) -> Json:
    error = {"code": code, "message": refusal.message, "data": {"code": refusal.code}}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def refusal_of(request: Json, refusal: Refusal) -> Json:
    """A tool error where there can be one, because only that reaches the model."""
    if method_of(request) != "tools/call" or at(request, "params", "task") is not None:
        return error_for(at(request, "id"), refusal)
    content = [{"type": "text", "text": refusal.message}]
    result = {"content": content, "isError": True, "resultType": "complete"}
    return {"jsonrpc": "2.0", "id": at(request, "id"), "result": result}


def messages_in(body: Json) -> list[Json]:
    return body if isinstance(body, list) else [body]


def method_of(message: Json) -> str:
    return string_at(message, "method")


def is_request(message: Json) -> bool:
    return bool(method_of(message)) and "id" in message


def is_response(message: Json) -> bool:
    return "result" in message or "error" in message


def id_of(message: Json) -> str:
    """As text in which `1` and `"1"` differ."""
    return dump(at(message, "id")).decode()


def with_params(message: Json, **members: Json) -> Json:
    return message | {"params": message["params"] | members}


def from_client(body: Json) -> list[Json]:
    messages = messages_in(body)
    if not 0 < len(messages) <= _MOST_IN_BATCH or not all(map(_is_message, messages)):
        problem = f"The body must be a JSON-RPC message, or a batch of 1 to {_MOST_IN_BATCH}."
        raise Refusal("invalid_request", problem)
    ids = [message["id"] for message in messages if is_request(message)]
    if any(type(each) not in (str, int) for each in ids) or len(set(ids)) < len(ids):
        raise Refusal("invalid_request", "Each request needs a string or integer id of its own.")
    for message in messages:
        if method_of(message) == "tools/call" and not string_at(message, "params", "name"):
            raise Refusal("invalid_request", "A `tools/call` must name its tool in `params.name`.")
        # Some servers read `Name` as `name`, and would run another tool than the one we judged.
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        words = {method_of(message), *message, *params} - _JUDGED_WORDS
        if not _JUDGED_WORDS.isdisjoint(word.casefold() for word in words):
            raise Refusal("invalid_request", "A message's key or method is in the wrong case.")
    return messages


def from_server(raw: bytes, status: int) -> Document:
    """An error that is not JSON-RPC, such as a proxy's page, becomes the message of one that is."""
    spend_on_json(raw)
    with suppress(BadJson):
        document = Document(raw)
        if document.value and all(map(_is_message, messages_in(document.value))):
            return document
    if status < 400:
        raise Refusal("upstream_failed", "The MCP server's reply is not JSON-RPC. Check its `url`.")
    text = raw.decode(errors="replace").strip() or f"The MCP server answered {status}."
    return Document(dump(error_for(None, Refusal("upstream_failed", text))))


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict) or value.get("jsonrpc") != "2.0":
        return False
    return bool(method_of(value)) if "method" in value else is_response(value)
