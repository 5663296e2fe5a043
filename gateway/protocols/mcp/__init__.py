"""The Model Context Protocol: its JSON-RPC messages, and how a refusal looks in them."""

from gateway.core.shapes import at, string_at
from gateway.errors import Refusal
from gateway.protocols.base import Protocol
from gateway.text.exact_json import Json, dump

SERVER_ERROR = -32000


class _Mcp(Protocol):
    name = "mcp"

    def error_body(self, refusal: Refusal) -> Json:
        error = {"code": SERVER_ERROR, "message": refusal.message, "data": {"code": refusal.code}}
        return {"jsonrpc": "2.0", "id": None, "error": error}


MCP = _Mcp()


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


def refusal_of(request: Json, refusal: Refusal) -> Json:
    """A tool error where there can be one, because only that reaches the model."""
    if method_of(request) != "tools/call" or at(request, "params", "task") is not None:
        return MCP.error_body(refusal) | {"id": at(request, "id")}
    content = [{"type": "text", "text": refusal.message}]
    result = {"content": content, "isError": True, "resultType": "complete"}
    return {"jsonrpc": "2.0", "id": at(request, "id"), "result": result}
