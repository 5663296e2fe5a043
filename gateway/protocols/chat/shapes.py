"""Where text, opaque data and calls sit in Chat Completions, compatible servers included."""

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
    at,
    by_type,
    each,
    opaque,
    string_at,
    with_arguments,
)
from gateway.protocols.base import CACHING, ERROR, Members
from gateway.text.exact_json import Json

_SIGNATURES: Members = {
    "thought_signature": OPAQUE,
    "extra_content": each("google vertex", opaque("thought_signature")),
    "provider_specific_fields": opaque("thought_signature thought_signatures"),
}
_LINK: Shape = {str: Attachment(), "url": Attachment(), **opaque("detail format")}
_THOUGHT: Shape = {
    **opaque("type id index format signature data closed"),
    **each("text summary", PLAIN),
    "thinking": {str: PLAIN, "type": OPAQUE, "text": PLAIN},
    **CACHING,
}


def thought(block: Json) -> Shape:
    return Signed(_THOUGHT) if at(block, "signature") or at(block, "data") else _THOUGHT


def _file(file: Json) -> Shape:
    content = Attachment(string_at(file, "format"), string_at(file, "filename"))
    return {"file_data": content, "filename": TEXT, **opaque("file_id format")}


def _content(text: Text) -> Shape:
    part: Members = {
        str: text,
        "type": OPAQUE,
        **each("text refusal", text),
        **each("image_url video_url audio_url document_url", _LINK),
        "input_audio": {
            str: Attachment("audio/*"),
            "data": Attachment("audio/*"),
            "format": OPAQUE,
        },
        "file": _file,
        **CACHING,
    }
    return by_type({"thinking": thought, "redacted_thinking": thought}, part)


def _function_call(function: Json, call_id: str = "") -> Shape:
    call: Shape = {"name": OPAQUE, "arguments": Arguments(string_at(function, "name"), call_id)}
    return with_arguments(function, "arguments", "", call)


def _tool_call(call: Json) -> Shape:
    call_id = string_at(call, "id")
    raw_input = Arguments(string_at(call, "custom", "name"), call_id, raw=True)
    return {
        **opaque("id type index"),
        "function": _function_call(at(call, "function"), call_id),
        "custom": {"name": OPAQUE, "input": raw_input},
        **_SIGNATURES,
    }


def _message(text: Text) -> Members:
    citation: Shape = {**opaque("start_index end_index"), **each("title url content", PLAIN)}
    return {
        **opaque("role channel tool_call_id prefix index"),
        **each("content refusal", _content(text)),
        **each("name reasoning reasoning_content", PLAIN),
        **each("reasoning_details thinking_blocks", thought),
        "tool_calls": _tool_call,
        "function_call": _function_call,
        "audio": {**opaque("id data expires_at"), "transcript": text},
        "images": _content(text),
        "annotations": {"type": OPAQUE, "url_citation": citation, ...: SETTINGS},
        **CACHING,
        **_SIGNATURES,
    }


ASSISTANT = _message(SAID)
_OTHER = _message(TEXT)


def _tool_message(message: Json) -> Shape:
    is_legacy = at(message, "role") == "function"
    tool = string_at(message, "name") if is_legacy else ""
    content = _OTHER["content"] if isinstance(at(message, "content"), list) else DATA
    return _OTHER | {
        "name": OPAQUE,
        "content": Result(content, string_at(message, "tool_call_id"), tool),
    }


def _function(function: Json) -> Shape:
    schema = Schema(string_at(function, "name") or "?")
    return {**opaque("name strict"), "description": DESCRIPTION, "parameters": schema}


_CUSTOM_TOOL: Shape = {"name": OPAQUE, "description": DESCRIPTION, "format": SETTINGS}
_CHOSEN_TOOL: Members = {
    str: OPAQUE,
    **opaque("type name mode"),
    **each("function custom", opaque("name")),
}
_CHOSEN_TOOL |= each("allowed_tools tools", _CHOSEN_TOOL)
_ANSWER: Shape = {**opaque("name strict"), "description": DESCRIPTION, "schema": Schema()}

PARAMETERS = opaque(
    "model models stream n seed temperature top_p top_k min_p max_tokens max_completion_tokens"
    " frequency_penalty presence_penalty repetition_penalty logprobs top_logprobs random_seed"
    " parallel_tool_calls store service_tier reasoning_effort reasoning_format verbosity modalities"
    " prompt_cache_retention"
)

REQUEST: Members = {
    **PARAMETERS,
    "messages": by_type(
        {
            "user": _message(PROMPT),
            **each("system developer", _message(INSTRUCTIONS)),
            "assistant": ASSISTANT,
            "tool": _tool_message,
            "function": _tool_message,
        },
        _OTHER,
        key="role",
    ),
    "tools": {
        "type": OPAQUE,
        "function": _function,
        "custom": _CUSTOM_TOOL,
        **CACHING,
        ...: SETTINGS,
    },
    "functions": _function,
    **each("tool_choice function_call", _CHOSEN_TOOL),
    "response_format": {"type": OPAQUE, "json_schema": _ANSWER, "schema": Schema()},
    "guided_json": Schema(),
    "prediction": {"type": OPAQUE, "content": _OTHER["content"]},
    "metadata": DATA,
    **each("stop user safety_identifier prompt_cache_key", PLAIN),
    "logit_bias": {...: OPAQUE},
    **each("stream_options audio reasoning thinking provider prompt_cache_options usage", SETTINGS),
    "web_search_options": {"search_context_size": OPAQUE, "user_location": {"type": OPAQUE}},
    # Azure's search service is reached by the provider, with these credentials.
    "data_sources": {"type": OPAQUE, "parameters": {"authentication": UNREAD, ...: SETTINGS}},
}

CHOICE: Members = {
    **opaque("index finish_reason native_finish_reason"),
    "message": ASSISTANT,
    **each("logprobs token_ids", ECHO),
    **each("content_filter_results content_filter_offsets", UNREAD),
    "stop_reason": NAME,
    "error": ERROR,
}

REPLY: Members = {
    **opaque(
        "id object created model system_fingerprint service_tier obfuscation provider request_id"
    ),
    **each("usage usage_breakdown time_info timings prompt_filter_results x_groq", UNREAD),
    **each("prompt_logprobs prompt_token_ids", ECHO),
    "choices": CHOICE,
    "error": ERROR,
}
