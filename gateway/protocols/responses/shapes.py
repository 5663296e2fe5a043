"""Where text, opaque data and calls sit in Responses."""

from collections.abc import Callable
from functools import partial

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    ECHO,
    INSTRUCTIONS,
    NAME,
    OPAQUE,
    PLAIN,
    PROMPT,
    SAID,
    SETTINGS,
    TEXT,
    UNREAD,
    Arguments,
    Attachment,
    Result,
    Schema,
    Shape,
    Signed,
    Text,
    Under,
    at,
    by_type,
    each,
    list_at,
    opaque,
    string_at,
    with_arguments,
)
from gateway.protocols.base import CACHING, ERROR, Members
from gateway.protocols.responses.items import (
    CALLS,
    call_id_of,
    full_name,
    is_client_call,
    is_sealed,
    tool_of,
)
from gateway.text.exact_json import Json


def _link(url: Json) -> Shape:
    return Attachment() if isinstance(url, str) and url[:5].lower() == "data:" else TEXT


def _image(url: Json) -> Shape:
    return {**opaque("detail"), "url": Attachment()} if isinstance(url, dict) else Attachment()


ANNOTATION: Members = {
    **opaque("type start_index end_index index file_id container_id"),
    **each("title url filename", PLAIN),
}


_PARTS = (
    *("input_text", "output_text", "refusal", "summary_text", "reasoning_text"),
    *("input_image", "input_file", "computer_screenshot"),
)


def _content(text: Text) -> Callable[[Json], Shape]:
    members: Members = {
        str: text,
        **opaque("type detail file_id encrypted_content"),
        **each("text refusal", text),
        **each("image_url video_url audio_url", _image),
        **each("filename file_url", TEXT),
        "input_audio": {"data": Attachment("audio/*"), "format": OPAQUE},
        "annotations": ANNOTATION,
        "logprobs": UNREAD,
        **CACHING,
    }

    unknown = members | each("type file_id", NAME) | {"detail": DATA}

    def part(value: Json) -> Shape:
        if not isinstance(value, dict):
            return members
        known = members if value.get("type") in _PARTS else unknown
        if value.get("file_data"):
            return known | {"file_data": Attachment("", string_at(value, "filename"))}
        return known | {"logprobs": ECHO} if value.get("logprobs") else known

    return part


_SAID, _OTHER, _THOUGHT = _content(SAID), _content(TEXT), _content(PLAIN)
PART = by_type({"output_text": _SAID, "refusal": _SAID}, _THOUGHT)

# The provider hands these secrets to the hosts that they are for.
_CONTAINER: Members = {
    str: OPAQUE,
    **opaque("type container_id file_ids"),
    "network_policy": {"domain_secrets": {"value": OPAQUE, ...: SETTINGS}, ...: SETTINGS},
    "skills": {
        "description": DESCRIPTION,
        "source": {**opaque("type media_type"), "data": Attachment("application/zip")},
        ...: SETTINGS,
    },
    ...: SETTINGS,
}
_FILTER: Members = {"type": OPAQUE, **each("key allowed_domains", NAME), "value": DATA}
_FILTER["filters"] = _FILTER
_TOOL: Members = {
    **opaque("type name strict execution defer_loading server_label connector_id vector_store_ids"),
    **each("description server_description", DESCRIPTION),
    **each("container environment", _CONTAINER),
    "user_location": opaque("type"),
    "filters": _FILTER,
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
    **opaque(
        "type id call_id status role phase namespace execution created_by server_label"
        " approval_request_id container_id encrypted_content fingerprint max_output_length"
    ),
    "caller": opaque("type caller_id"),
    **CACHING,
}
_CALL: Members = _ITEM | {
    "name": OPAQUE,
    "environment": _CONTAINER,
    **each("pending_safety_checks acknowledged_safety_checks frames modalities", SETTINGS),
}
_RUN_BY_PROVIDER: Members = _CALL | {
    "action": {"type": OPAQUE, "sources": opaque("type")},
    "results": {**opaque("file_id vector_store_id score"), **each("text filename", TEXT)},
    "outputs": {"type": OPAQUE, "logs": TEXT, "url": _link},
    "error": ERROR,
}
REASONING = _ITEM | opaque("signature format") | each("summary content", _THOUGHT)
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


def _result(item: Json) -> Shape:
    if item["type"] == "shell_call_output":
        shape: Shape = _SHELL_OUTPUT
    else:
        has_parts = any(string_at(part, "type") for part in list_at(item, "output"))
        shape = _OTHER if has_parts or item["type"] == "computer_call_output" else DATA
    return _CALL | {"output": Result(shape, call_id_of(item))}


def _reasoning(item: Json) -> Shape:
    return Signed(REASONING) if is_sealed(item) else REASONING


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
    **opaque("id call_id container_id encrypted_content fingerprint"),
    **each("type status role", NAME),
    "caller": _ITEM["caller"],
    "content": _OTHER,
    **CACHING,
}
_ITEMS: dict[str, Shape] = {
    **dict.fromkeys(("message", ""), _MESSAGE),
    "reasoning": _reasoning,
    "image_generation_call": {**_ITEM, "result": Attachment("image/*"), "error": ERROR},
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


def _variables(variables: Json) -> Shape:
    if not isinstance(variables, dict):
        return DATA
    return {
        name: Under(name, _content(DATA) if string_at(value, "type") else DATA)
        for name, value in variables.items()
    }


_CHOSEN_TOOL: Members = {str: OPAQUE, **opaque("type name namespace mode server_label")}
_CHOSEN_TOOL["tools"] = _CHOSEN_TOOL
_FORMAT: Members = {**opaque("type name strict"), "description": DESCRIPTION, "schema": Schema()}

_ECHOED: Members = {
    **opaque(
        "model stream store background temperature top_p top_logprobs frequency_penalty"
        " presence_penalty max_output_tokens max_tool_calls parallel_tool_calls service_tier"
        " truncation include prompt_cache_retention previous_response_id"
    ),
    **each(
        "reasoning stream_options prompt_cache_options context_management background_options"
        " moderation provider",
        SETTINGS,
    ),
    **each("user safety_identifier prompt_cache_key", PLAIN),
    "instructions": PAST_ITEM,
    "conversation": {str: OPAQUE, "id": OPAQUE},
    "prompt": {**opaque("id version"), "variables": _variables},
    "text": {"format": _FORMAT, "verbosity": OPAQUE},
    "tools": tool,
    "tool_choice": _CHOSEN_TOOL,
    "metadata": DATA,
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
