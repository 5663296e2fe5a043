"""Where text, data and opaque values sit in what an MCP server sends."""

from functools import partial
from typing import Any

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    INSTRUCTIONS,
    NAME,
    OPAQUE,
    PLAIN,
    REMOVE,
    TEXT,
    Shape,
    at,
)
from gateway.outbound.carriers import Carrier, data_url_or, is_data_url, text_carrier
from gateway.outbound.json_shapes import JSON_SCHEMA, SETTINGS
from gateway.outbound.members import each, opaque, string_at
from gateway.outbound.roles import Attachment, Result, Schema
from gateway.protocols.base import by_type
from gateway.text.exact_json import Json

RESERVED = "io.modelcontextprotocol/"
_PROTOCOL_ERRORS = (-32700, -32600, -32601, -32020, -32021, -32022, -32042)

_ICON: Shape = {**opaque("mimeType sizes theme"), "src": Attachment()}
_icon = partial(Carrier(lambda *_: REMOVE, takes_pages=False).around, shape=_ICON)
_SERVER: Shape = {**each("name version", NAME), "icons": _icon, ...: PLAIN}
_RESERVED_META: Shape = {
    **opaque(f"{RESERVED}subscriptionId progressToken"),
    f"{RESERVED}related-task": opaque("taskId"),
    f"{RESERVED}serverInfo": _SERVER,
}


def _is_reserved(meta: Json) -> bool:
    return isinstance(meta, dict) and all(
        key.startswith(RESERVED) or key == "progressToken" for key in meta
    )


def _meta(meta: Json) -> Shape:
    return _RESERVED_META if _is_reserved(meta) else DATA


def _block(block: Json) -> Shape:
    """A content block, a resource or a link to one."""
    media_type = string_at(block, "mimeType")
    members = _BLOCK | {
        "data": Attachment(media_type or string_at(block, "type") + "/*"),
        "blob": Attachment(media_type, string_at(block, "uri")),
    }
    if not (at(block, "data") or at(block, "blob") or is_data_url(string_at(block, "uri"))):
        return members
    return (_IN_CONTENT if at(block, "type") else _IN_RESOURCE).around(block, members)


def _as_text_resource(resource: Json, text: str) -> Json:
    kept = {key: value for key, value in resource.items() if key not in ("blob", "data", "size")}
    return kept | {"uri": kept.get("uri") or "about:blank", "mimeType": "text/plain", "text": text}


_IN_CONTENT = text_carrier("text")
_IN_RESOURCE = Carrier(_as_text_resource)


_BLOCK: dict[Any, Shape] = {
    **opaque("type mimeType size id toolUseId isError"),
    **each("text uriTemplate name title description", TEXT),
    "uri": data_url_or(TEXT),
    **each("resource content", _block),
    "annotations": opaque("audience priority lastModified"),
    "icons": _icon,
    "_meta": _meta,
}
_MESSAGE: Shape = {"role": OPAQUE, "content": _block, "_meta": _meta}
_LISTED: dict[Any, Shape] = {
    **each("title description", DESCRIPTION),
    **each("annotations execution", SETTINGS),
    **each("inputSchema outputSchema", JSON_SCHEMA),
    "name": NAME,
    "arguments": {"name": NAME, ...: DESCRIPTION},
    "icons": _icon,
    "_meta": _meta,
}
_PARAMS: dict[str, dict[Any, Shape]] = {
    "notifications/progress": {**opaque("progressToken progress total"), "message": TEXT},
    "notifications/message": {"level": OPAQUE, "logger": NAME, "data": DATA},
    "notifications/cancelled": {"requestId": OPAQUE, "reason": TEXT},
    "notifications/elicitation/complete": opaque("elicitationId"),
    "notifications/resources/updated": {"uri": TEXT},
    "notifications/subscriptions/acknowledged": {"notifications": SETTINGS},
    "elicitation/create": {
        **opaque("mode elicitationId"),
        **each("message url", TEXT),
        "requestedSchema": JSON_SCHEMA,
        "task": SETTINGS,
    },
    "sampling/createMessage": {
        **opaque("maxTokens temperature includeContext"),
        **each("modelPreferences toolChoice task", SETTINGS),
        "messages": _MESSAGE,
        "systemPrompt": INSTRUCTIONS,
        "tools": _LISTED,
    },
}
_FRAME = opaque("jsonrpc id method")
_ASKING = by_type(
    {method: _FRAME | {"params": params | {"_meta": _meta}} for method, params in _PARAMS.items()},
    _FRAME | {"params": _meta},
    key="method",
)
_TASK = {**opaque("taskId status createdAt lastUpdatedAt ttl ttlMs pollInterval pollIntervalMs"),
         "statusMessage": TEXT}  # fmt: skip
_ABOUT_RESULT = opaque("resultType isError requestState nextCursor cacheScope ttlMs")
_RESULT: dict[Any, Shape] = {
    **opaque("protocolVersion supportedVersions"),
    **each("contents resources resourceTemplates", _block),
    "tasks": _TASK,
    "messages": _MESSAGE,
    "prompts": _LISTED,
    "completion": {**opaque("total hasMore"), "values": TEXT},
    "capabilities": SETTINGS,
    "serverInfo": _SERVER,
    "instructions": DESCRIPTION,
}
"""Of the results that are no tool's."""


def message_shape(server: str, tool: str, queries: tuple[str, ...] = ()) -> Shape:
    """`tool` is the one whose call this message belongs to, as `server/tool`, if there is one."""

    def of_tool(shape: Shape) -> Shape:
        return Result(shape, tool=tool, queries=queries) if tool else shape

    def listed(entry: Json) -> Shape:
        return _LISTED | {"inputSchema": Schema(f"{server}/{string_at(entry, 'name')}")}

    def error(value: Json) -> Shape:
        # The client acts on the details of these, and they come from no tool.
        is_protocols = at(value, "code") in _PROTOCOL_ERRORS
        inner = {"message": TEXT, "data": DATA}
        return {key: s if is_protocols else of_tool(s) for key, s in inner.items()} | opaque("code")

    def result(value: Json) -> Shape:
        known: dict[Any, Shape] = {
            "content": of_tool(_block),
            "structuredContent": of_tool(DATA),
            "inputRequests": {...: _ASKING},
            "task": _TASK,
        }
        if not tool:
            known |= _RESULT | {"tools": listed}
        if at(value, "taskId") is not None:
            known |= _TASK | {"result": result, "error": error}
        if not tool and not (isinstance(value, dict) and value.keys() & known.keys()):
            return DATA
        meta = _RESERVED_META if _is_reserved(at(value, "_meta")) else of_tool(DATA)
        return known | _ABOUT_RESULT | {"_meta": meta, ...: of_tool(DATA)}

    def message(value: Json) -> Shape:
        if at(value, "params", "taskId") is not None:
            return _FRAME | {"params": result}
        if string_at(value, "method") and value.keys().isdisjoint(("result", "error")):
            return _ASKING
        return _FRAME | {"result": result, "error": error}

    return message
