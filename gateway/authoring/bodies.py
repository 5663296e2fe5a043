"""A request's body, away from its request: which protocol it is, and which strings are read."""

from collections.abc import Iterator

from gateway.core.shapes import DATA, Shape, Text, at
from gateway.core.tree import Leaf, Place, Wrapped, leaves_of
from gateway.errors import SetupError
from gateway.outbound import roles
from gateway.outbound.json_shapes import JSON_SCHEMA
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Protocol, Request
from gateway.protocols.routes import protocol_for
from gateway.text.exact_json import Json

_PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/model:generateContent",
    "bedrock": "/model/model/converse",
    "embeddings": "/v1/embeddings",
    "completions": "/v1/completions",
    "moderations": "/v1/moderations",
}
_ONLY_IN_MESSAGES = {"system", "anthropic_version", "stop_sequences", "mcp_servers"}
_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result", "thinking", "image", "document")


def as_request(body: Json, name: str | None = None) -> tuple[Protocol, Request] | None:
    """None if it does not look like a request. With a protocol's name, it has to be one."""
    name = name or _protocol_name(body)
    if name is None:
        return None
    protocol = protocol_for("POST", _PATHS[name], {})
    if protocol is None or not isinstance(body, dict):
        raise SetupError(f"This is no {name} request: that is one JSON object.")
    return protocol, Request("POST", _PATHS[name], [], body)


def read_leaves(value: Json, shape: Shape, place: Place = ()) -> Iterator[Leaf]:
    """Every key, string and number that the guard reads as text, and every attachment."""
    for leaf in leaves_of(value, shape, place):
        match leaf.role:
            case Text() | roles.Attachment():
                yield leaf
            case roles.Result(shape=inner) | roles.Signed(shape=inner):
                yield from read_leaves(leaf.value, inner, leaf.place)
            case roles.Schema():
                yield from read_leaves(leaf.value, JSON_SCHEMA, leaf.place)
            case _:
                yield from read_leaves(leaf.value, DATA, leaf.place)


def places_of(role: type, body: Json, shape: Shape) -> set[Place]:
    leaves = (leaf for leaf in read_leaves(body, shape) if isinstance(leaf.role, role))
    return {tuple(step for step in leaf.place if type(step) is not Wrapped) for leaf in leaves}


def unread_strings(body: Json, shape: Shape) -> list[Leaf]:
    """Ids, signatures and the provider's own credentials: what is passed on without a look."""
    read = places_of(Text, body, shape)
    return [
        leaf
        for leaf in leaves_of(body, DATA)
        if isinstance(leaf.value, str) and not leaf.is_key and leaf.place not in read
    ]


def _protocol_name(body: Json) -> str | None:
    model = string_at(body, "model")
    if any(at(turn, "parts") for turn in list_at(body, "contents")):
        return "gemini"
    if any(at(message, "role") for message in list_at(body, "messages")):
        if _is_converse(body):
            return "bedrock"
        return "messages" if _is_anthropic(body) else "chat"
    if model and at(body, "input") is not None:
        return "moderations" if "moderation" in model else _embeddings_or_responses(body, model)
    return "completions" if model and at(body, "prompt") is not None else None


def _embeddings_or_responses(body: dict[str, Json], model: str) -> str:
    has_texts = any(isinstance(item, str) for item in list_at(body, "input"))
    has_options = bool({"encoding_format", "dimensions"} & body.keys())
    return "embeddings" if "embed" in model or has_texts or has_options else "responses"


def _is_converse(body: dict[str, Json]) -> bool:
    """Its blocks have no `type`."""
    blocks = (block for message in body["messages"] for block in list_at(message, "content"))
    return any(isinstance(block, dict) and "type" not in block for block in blocks)


def _is_anthropic(body: dict[str, Json]) -> bool:
    messages, tools = body["messages"], list_at(body, "tools")
    if any(at(m, "role") in ("tool", "developer") or at(m, "tool_calls") for m in messages):
        return False
    if any(at(tool, "function") for tool in tools):
        return False
    blocks = (block for message in messages for block in list_at(message, "content"))
    return (
        bool(_ONLY_IN_MESSAGES & body.keys())
        or any(at(tool, "input_schema") for tool in tools)
        or any(at(block, "type") in _BLOCKS_OF_MESSAGES for block in blocks)
        or (string_at(body, "model").startswith("claude") and "max_tokens" in body)
    )
