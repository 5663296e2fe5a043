"""Where text, opaque data and calls sit in Anthropic's Messages."""

from functools import partial

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    INSTRUCTIONS,
    KEYWORD,
    NAME,
    OPAQUE,
    PLAIN,
    PROMPT,
    REMOVE,
    SAID,
    SOURCE,
    TEXT,
    UNREAD,
    Arguments,
    Shape,
    Text,
    Viewed,
    at,
)
from gateway.outbound.carriers import Carrier, text_carrier
from gateway.outbound.json_shapes import EXAMPLE, JSON_SCHEMA, SETTINGS
from gateway.outbound.links import file_or_link, server_link
from gateway.outbound.members import each, keywords, list_at, opaque, string_at
from gateway.outbound.roles import Attachment, Result, Schema
from gateway.protocols.base import ERROR, Members, by_type, with_arguments
from gateway.protocols.limits import LOCATION, METADATA
from gateway.protocols.signed import signed_if_sealed
from gateway.text.exact_json import Json

_TAGGED: Members = {"type": KEYWORD, "cache_control": keywords("type ttl scope")}
_CALLER: Members = {"caller": keywords("type") | opaque("tool_id")}


def tool_name(block: Json) -> str:
    """As the policy calls it: a member of a toolset is `toolset.name`."""
    toolset, name = string_at(block, "toolset_name"), string_at(block, "name")
    return f"{toolset}.{name}" if toolset else name


def _tool(tool: Json) -> Shape:
    return {
        **_TAGGED,
        **keywords("strict defer_loading"),
        **opaque("name mcp_server_name model"),
        "description": DESCRIPTION,
        "input_schema": Schema(tool_name(tool) or "?"),
        "input_examples": EXAMPLE,
        "tools": _LISTED_TOOL,
        "user_location": LOCATION,
        ...: SETTINGS,
    }


def _base64(source: Json) -> Shape:
    return {**keywords("type media_type"), "data": Attachment(string_at(source, "media_type"))}


def _text(role: Text) -> Members:
    citation: Members = {
        **keywords(
            "type document_index start_char_index end_char_index start_page_number end_page_number"
            " start_block_index end_block_index search_result_index"
        ),
        **opaque("encrypted_index file_id"),
        **each("document_title title url source", TEXT),
        "cited_text": role if role is SAID else TEXT,
    }
    return {**_TAGGED, str: role, "text": role, "citations": citation}


def _inner_block(block: Json) -> Shape:
    """What a document, a search result or a tool's result holds."""
    return _INNER.get(string_at(block, "type"), _UNKNOWN)


_UNKNOWN: Members = _TAGGED
_SOURCES: dict[str, Shape] = {
    "base64": _base64,
    "text": {**keywords("type media_type"), "data": SOURCE},
    "content": {"type": KEYWORD, "content": _inner_block},
    "url": {"type": KEYWORD, "url": file_or_link},
    "file": keywords("type") | opaque("file_id"),
}
_FILE: Members = {
    **_TAGGED,
    "source": by_type(_SOURCES, _UNKNOWN),
    **each("title context", TEXT),
    **each("citations transformations", SETTINGS),
}


def _file(block: Json, in_prompt: bool = False) -> Shape:
    if at(block, "type") == "image":
        return text_carrier("text", in_prompt).around(block, _FILE)
    # Citations count documents and their pages, so it stays one, and a PDF if it is cited.
    is_cited = bool(at(block, "citations", "enabled"))
    return Carrier(_as_plain_text, None, in_prompt, takes_pages=not is_cited).around(block, _FILE)


def _as_plain_text(document: Json, text: str) -> Json:
    return document | {"source": {"type": "text", "media_type": "text/plain", "data": text}}


_TAB: Members = {
    **keywords("type active size_bytes"),
    **opaque("tab_id download_id"),
    **each("title url path error", TEXT),
}
_INNER: dict[str, Shape] = {
    "text": _text(TEXT),
    **each("image document", _file),
    "search_result": _FILE | {"source": TEXT, "content": _inner_block},
    "tool_reference": {**_TAGGED, "tool_name": OPAQUE},
    "browser_state": {**_TAGGED, **each("tabs state_changes", _TAB)},
}


def _server_output(block: Json) -> Shape:
    return _INNER.get(string_at(block, "type"), _SERVER_OUTPUT)


_SERVER_OUTPUT: Members = {
    **_TAGGED,
    **keywords(
        "error_code return_code stop_reason file_type retrieved_at is_file_update num_lines"
        " start_line total_lines new_lines new_start old_lines old_start"
    ),
    **opaque("encrypted_content encrypted_stdout file_id"),
    **each("text stdout stderr lines title url page_age error_message", TEXT),
    **each("content tool_references", _server_output),
}
_SERVER_RESULT: Members = {
    **_TAGGED,
    **_CALLER,
    **keywords("is_error"),
    **opaque("tool_use_id"),
    "content": _server_output,
}
_CALL: Members = {**_TAGGED, **_CALLER, **opaque("id name toolset_name server_name")}
# The provider runs these, or nobody does. They are not `Arguments`, so nothing is ever restored.
_NOT_FOR_THE_CLIENT: Members = {**_CALL, "tool_use_id": OPAQUE, "input": DATA, "partial_json": TEXT}
_THOUGHT: Members = {**_TAGGED, **opaque("signature data"), **each("thinking connector_text", TEXT)}
_SUMMARY: Members = {**_TAGGED, **opaque("signature encrypted_content"), "content": TEXT}
_LISTED_TOOL: Members = {"name": OPAQUE, "description": DESCRIPTION, "input_schema": JSON_SCHEMA}

_TOOL_CHANGE: Members = {
    **_TAGGED,
    "tool": {"type": KEYWORD, **opaque("name server_name"), "definition": _tool},
}


def _compaction(block: Json) -> Shape:
    """Its tools are read as tools, so what they hold cannot cost the conversation its summary."""
    if not block.get("tool_changes"):
        return signed_if_sealed(_SUMMARY)
    summary = dict(block)
    halves = {"tool_changes": summary.pop("tool_changes"), "summary": summary}

    def joined(new: Json) -> Json:
        return new.pop("summary") | new if "summary" in new else REMOVE

    return Viewed(
        halves, joined, {"tool_changes": _TOOL_CHANGE, "summary": signed_if_sealed(_SUMMARY)}
    )


def _tool_use(block: Json) -> Shape:
    call = _CALL | {"input": Arguments(tool_name(block), string_at(block, "id"))}
    return with_arguments(block, "input", {}, call)


def _tool_result(block: Json) -> Shape:
    content = _inner_block if list_at(block, "content") else DATA
    return {
        **_TAGGED,
        **keywords("is_error status"),
        **opaque("tool_use_id toolset_name"),
        "content": Result(content, string_at(block, "tool_use_id")),
    }


_BLOCKS: dict[str, Shape] = {
    **_INNER,
    "tool_use": _tool_use,
    "tool_result": _tool_result,
    **each(
        "server_tool_use mcp_tool_use incomplete_tool_use incomplete_server_tool_use"
        " incomplete_mcp_tool_use",
        _NOT_FOR_THE_CLIENT,
    ),
    **each(
        "web_search_tool_result web_fetch_tool_result code_execution_tool_result mcp_tool_result"
        " bash_code_execution_tool_result text_editor_code_execution_tool_result"
        " tool_search_tool_result advisor_tool_result",
        _SERVER_RESULT,
    ),
    **each(
        "thinking redacted_thinking incomplete_thinking connector_text", signed_if_sealed(_THOUGHT)
    ),
    "compaction": _compaction,
    "container_upload": {**_TAGGED, "file_id": OPAQUE},
    **each("tool_addition tool_removal", _TOOL_CHANGE),
    "mcp_tool_listing": {**_TAGGED, "mcp_server_name": OPAQUE, "tools": _LISTED_TOOL},
    "fallback": SETTINGS | each("from to", opaque("model")),
}


def _content(role: Text) -> Shape:
    blocks = _BLOCKS | each("text incomplete_text", _text(role))
    blocks |= each("image document", partial(_file, in_prompt=role is PROMPT))
    return by_type(blocks, _UNKNOWN | {str: role})


def _message(role: Text) -> Members:
    return {**keywords("role clear_at"), "content": _content(role), "output_config": SETTINGS}


_FORMAT: Members = {"type": KEYWORD, "schema": Schema()}
_OUTPUT: Members = {"format": _FORMAT, ...: SETTINGS}
_PROVIDER_TOKEN: Members = {str: OPAQUE, **keywords("type mode"), **opaque("token")}
_CONTAINER: Members = {str: OPAQUE, **keywords("expires_at"), **opaque("id"), "skills": SETTINGS}

REQUEST: Members = {
    **keywords(
        "max_tokens stream temperature top_p top_k service_tier speed inference_geo"
        " server_timeout_minutes anthropic_version"
    ),
    **opaque("model"),
    "system": _content(INSTRUCTIONS),
    "messages": by_type(
        {"user": _message(PROMPT), "assistant": _message(SAID), "system": _message(INSTRUCTIONS)},
        _message(TEXT),
        key="role",
    ),
    "tools": _tool,
    "tool_choice": keywords("type disable_parallel_tool_use") | opaque("name"),
    "mcp_servers": {
        **keywords("type"),
        **opaque("name authorization_token"),
        "url": server_link,
        ...: SETTINGS,
    },
    "output_config": _OUTPUT,
    "output_format": _FORMAT,
    "fallbacks": {str: KEYWORD, "model": OPAQUE, "output_config": _OUTPUT, ...: SETTINGS},
    "stop_sequences": INSTRUCTIONS,
    "metadata": METADATA,
    "container": _CONTAINER,
    **each("thread diagnostics", keywords("type") | opaque("previous_message_id")),
    **each("resumption fallback_credit_token", _PROVIDER_TOKEN),
    "context_management": {"edits": {"instructions": INSTRUCTIONS, ...: SETTINGS}, ...: SETTINGS},
    "compaction": {"instructions": INSTRUCTIONS, ...: SETTINGS},
    **each("thinking cache_control billing_policy", SETTINGS),
}

BLOCK = _content(SAID)

REPLY: Members = {
    **opaque("id type role model stop_reason request_id input_tokens"),
    **each("usage context_management input_transformations diagnostics", UNREAD),
    **each("content incomplete_content", BLOCK),
    "container": _CONTAINER,
    "stop_sequence": PLAIN,
    "stop_details": {
        **opaque("type category recommended_model fallback_credit_token"),
        "resumption": _PROVIDER_TOKEN,
        "explanation": PLAIN,
    },
    "error": ERROR,
}

EVENT: Members = REPLY | {"type": NAME, "index": OPAQUE, **each("message delta", REPLY)}
