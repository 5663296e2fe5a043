"""Where text, opaque data and calls sit in Responses."""

from collections.abc import Callable
from functools import partial

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    IN_SCHEMA,
    INSTRUCTIONS,
    KEYWORD,
    OPAQUE,
    PROMPT,
    SAID,
    TEXT,
    UNREAD,
    Arguments,
    Shape,
    Text,
    Under,
    at,
)
from gateway.outbound.carriers import Carrier, as_file_name, has_any, text_carrier, without
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.links import file_or_link, server_link
from gateway.outbound.members import each, keywords, list_at, opaque, string_at
from gateway.outbound.roles import ECHO, Attachment, Result, Schema
from gateway.protocols.base import CACHING, ERROR, Members, by_type, with_arguments
from gateway.protocols.limits import GRAMMAR, IDENTIFIER, LOCATION, METADATA
from gateway.protocols.responses.items import (
    CALLS,
    SEALS,
    call_id_of,
    full_name,
    is_client_call,
    tool_of,
)
from gateway.protocols.signed import signed_if_sealed
from gateway.text.exact_json import Json


def _link(url: Json) -> Shape:
    return Attachment() if isinstance(url, str) and url[:5].lower() == "data:" else TEXT


_ATTACHED = frozenset("image_url video_url audio_url file_url input_audio file_data".split())
_LINK: Shape = {str: file_or_link, "url": file_or_link, "detail": KEYWORD}
ANNOTATION: Members = {
    **keywords("type start_index end_index index"),
    **opaque("file_id container_id"),
    **each("title url filename", TEXT),
}


_PARTS = (
    *("input_text", "output_text", "refusal", "summary_text", "reasoning_text"),
    *("input_image", "input_file", "input_audio", "input_video_reference"),
    *("computer_screenshot", "encrypted_content"),
)


def _content(text: Text, may_be_text: bool = True) -> Callable[[Json], Shape]:
    members: Members = {
        str: text,
        **keywords("type detail"),
        **opaque("file_id encrypted_content"),
        **each("text refusal", text),
        **each("image_url video_url audio_url file_url", _LINK),
        "filename": as_file_name,
        **keywords("execution"),
        "format": SETTINGS,
        "input_audio": {"data": Attachment("audio/*"), "format": KEYWORD},
        "annotations": ANNOTATION,
        "logprobs": KEYWORD,
        **CACHING,
    }

    unknown = members | each("file_id encrypted_content", IN_SCHEMA) | {"detail": DATA}

    carrier = text_carrier("output_text" if text is SAID else "input_text", text is PROMPT)

    def part(value: Json) -> Shape:
        if not isinstance(value, dict):
            return members
        known = members if value.get("type") in _PARTS else unknown
        if value.get("file_data"):
            known = known | {"file_data": Attachment("", string_at(value, "filename"))}
        if may_be_text and has_any(value, _ATTACHED):
            return carrier.around(value, known)
        return known | {"logprobs": ECHO} if value.get("logprobs") else known

    return part


_SAID, _OTHER = _content(SAID), _content(TEXT)
PART = by_type({"output_text": _SAID, "refusal": _SAID}, _OTHER)

# The provider hands these secrets to the hosts that they are for.
_CONTAINER: Members = {
    str: OPAQUE,
    **keywords("type"),
    **opaque("container_id file_ids"),
    "network_policy": {"domain_secrets": {"value": OPAQUE, ...: SETTINGS}, ...: SETTINGS},
    "skills": {
        "description": DESCRIPTION,
        "source": {**keywords("type media_type"), "data": Attachment("application/zip")},
        ...: SETTINGS,
    },
    ...: SETTINGS,
}


def _filter(comparison: Json) -> Shape:
    return {
        "type": KEYWORD,
        "key": IN_SCHEMA,
        "value": Under(string_at(comparison, "key"), DATA),
        "filters": _filter,
        "allowed_domains": SETTINGS,
    }


_TOOL: Members = {
    **keywords("type strict execution defer_loading"),
    **opaque("name server_label connector_id vector_store_ids model"),
    **each("description server_description", DESCRIPTION),
    "container": _CONTAINER,
    "environment": _CONTAINER | {str: KEYWORD},
    "user_location": LOCATION,
    "filters": _filter,
    "server_url": server_link,
    "format": GRAMMAR,
    "input_image_mask": _OTHER,
    **CACHING,
    ...: SETTINGS,
}


def tool(value: Json, namespace: str = "") -> Members:
    name = full_name(value, namespace)
    if at(value, "type") == "namespace":
        return _TOOL | {"tools": partial(tool, namespace=name)}
    if at(value, "type") == "mcp":  # the provider reaches the server, with these credentials
        return _TOOL | each("authorization headers", UNREAD)
    return _TOOL | {
        "parameters": Schema(name or string_at(value, "type") or "?"),
        **each("output_schema input_schema", Schema("?")),
    }


_ITEM: Members = {
    **keywords("type status role phase execution max_output_length"),
    **opaque(
        "id call_id namespace created_by server_label approval_request_id container_id"
        " encrypted_content fingerprint"
    ),
    "agent": SETTINGS,
    "caller": keywords("type") | opaque("caller_id"),
    **CACHING,
}
_CALL: Members = _ITEM | {
    "name": OPAQUE,
    "environment": _CONTAINER,
    **each("pending_safety_checks acknowledged_safety_checks frames modalities", SETTINGS),
}
_RUN_BY_PROVIDER: Members = _CALL | {
    "action": {"type": KEYWORD, "sources": keywords("type")},
    "results": {
        **keywords("type score"),
        **opaque("file_id vector_store_id"),
        **each("text filename", TEXT),
    },
    "outputs": {"type": KEYWORD, "logs": TEXT, "url": _link},
    "error": ERROR,
}
REASONING = _ITEM | keywords("format") | opaque("signature") | each("summary content", _OTHER)
_SHELL_OUTPUT: Members = {**each("stdout stderr", TEXT), "outcome": SETTINGS, "created_by": OPAQUE}
_TOOLS: Members = _ITEM | {"tools": tool}


def _call(item: Json) -> Shape:
    if not is_client_call(item):
        return _RUN_BY_PROVIDER
    kind = CALLS[item["type"]]
    # Raw text has no end to miss. Read as JSON, one that was cut short is refused as JSON would be.
    raw = kind.raw and item.get("status") != "incomplete"
    call = _CALL | dict.fromkeys(kind.members, Arguments(tool_of(item), call_id_of(item), raw))
    return with_arguments(item, "arguments", "", call) if item["type"] == "function_call" else call


_SCREEN = _content(TEXT, may_be_text=False)
_AFTER_SCREEN = Carrier(None, lambda text: {"type": "message", "role": "user", "content": text})


def _result(item: Json) -> Shape:
    if item["type"] == "computer_call_output":
        return _AFTER_SCREEN.around(item, _CALL | {"output": Result(_SCREEN, call_id_of(item))})
    if item["type"] == "shell_call_output":
        shape: Shape = _SHELL_OUTPUT
    elif item["type"] == "video_read_call_output":
        shape = each("audio frames", _OTHER) | CACHING
    else:
        has_parts = any(string_at(part, "type") for part in list_at(item, "output"))
        shape = _OTHER if has_parts else DATA
    return _CALL | {"output": Result(shape, call_id_of(item))}


_MESSAGE = by_type(
    {
        "user": {**_ITEM, "content": _content(PROMPT)},
        "assistant": {**_ITEM, "content": _SAID},
        **each("system developer", {**_ITEM, "content": _content(INSTRUCTIONS)}),
    },
    {**_ITEM, str: PROMPT, "content": _OTHER},
    key="role",
)
# Only its ids and what is encrypted can be taken for what they are in other items.
_UNKNOWN_ITEM: Members = {
    **opaque("id call_id approval_request_id container_id encrypted_content fingerprint"),
    **keywords("type status role execution"),
    **{key: _ITEM[key] for key in ("agent", "caller")},
    **each("author recipient action reason deadline", SETTINGS),
    "content": _OTHER,
    **CACHING,
}
_CHOSEN_TOOL: Members = {
    str: KEYWORD,
    **keywords("type mode"),
    **opaque("name namespace server_label"),
}
_CHOSEN_TOOL["tools"] = _CHOSEN_TOOL
_TOOL_CHANGES: Members = {
    **each("add replace", {"definition": tool, "reference": _CHOSEN_TOOL}),
    "remove": _CHOSEN_TOOL,
}
_FORMAT: Members = {
    **keywords("type strict"),
    "name": OPAQUE,
    "description": DESCRIPTION,
    "schema": Schema(),
}
_ANSWER: Members = {"format": _FORMAT, "verbosity": KEYWORD}
_DRAWN: Members = _ITEM | {"result": Attachment("image/*"), "revised_prompt": TEXT}
_DRAWN |= {"error": SETTINGS, ...: SETTINGS}
_ITEMS: dict[str, Shape] = {
    **dict.fromkeys(("message", ""), _MESSAGE),
    "reasoning": signed_if_sealed(REASONING, SEALS),
    "configuration_update": _ITEM | {"tools": _TOOL_CHANGES, "text": _ANSWER, ...: SETTINGS},
    "multi_agent_call_output": _UNKNOWN_ITEM | {"output": _OTHER},
    "image_generation_call": lambda item: without("result").around(item, _DRAWN),
    **each("additional_tools tool_search_output mcp_list_tools", _TOOLS),
    **each(
        "web_search_call file_search_call code_interpreter_call mcp_call mcp_approval_request",
        _RUN_BY_PROVIDER,
    ),
    **{f"{kind}_output": _result for kind in CALLS},
    **dict.fromkeys(CALLS, _call),
}
ITEM = by_type(_ITEMS, _UNKNOWN_ITEM)
PAST_ITEM = by_type(_ITEMS | dict.fromkeys(CALLS, _RUN_BY_PROVIDER), _UNKNOWN_ITEM)
"""An item in a list of history. Nobody is to run its call, so nothing is restored."""


def _variable(value: Json) -> Shape:
    return _content(DATA) if string_at(value, "type") else DATA


_ECHOED: Members = {
    **keywords(
        "stream store background temperature top_p top_logprobs frequency_penalty"
        " presence_penalty max_output_tokens max_tool_calls parallel_tool_calls service_tier"
        " truncation include prompt_cache_retention"
    ),
    **opaque("model previous_response_id"),
    **each(
        "reasoning stream_options prompt_cache_options context_management background_options"
        " moderation provider access_programs image multi_agent personality",
        SETTINGS,
    ),
    **each("user safety_identifier prompt_cache_key", IDENTIFIER),
    "instructions": PAST_ITEM,
    "conversation": {str: OPAQUE, "id": OPAQUE},
    "prompt": {**keywords("version"), **opaque("id"), "variables": {...: _variable}},
    "text": _ANSWER,
    "tools": tool,
    "tool_choice": _CHOSEN_TOOL,
    "metadata": METADATA,
}
REQUEST: Members = _ECHOED | {"instructions": INSTRUCTIONS} | each("input items", ITEM)

RESPONSE: Members = {
    **_ECHOED,
    **opaque("id object status created_at completed_at first_id last_id has_more deleted"),
    **each("usage tool_usage billing content_filters input_tokens", UNREAD),
    **each("incomplete_details input_transformations", SETTINGS),
    "output": ITEM,
    "output_text": SAID,
    "data": PAST_ITEM,
    "error": ERROR,
}

EVENT: Members = {
    **opaque(
        "type sequence_number item_id response_id output_index content_index summary_index"
        " command_index annotation_index obfuscation partial_image_index partial_image_b64"
        " size quality background output_format status"
    ),
    "item": ITEM,
    "part": PART,
    "annotation": ANNOTATION,
}
