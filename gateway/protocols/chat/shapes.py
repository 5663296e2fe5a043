"""Where text, opaque data and calls sit in Chat Completions, compatible servers included."""

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    INSTRUCTIONS,
    KEYWORD,
    NAME,
    OPAQUE,
    PROMPT,
    SAID,
    TEXT,
    UNREAD,
    Arguments,
    Shape,
    Text,
    at,
)
from gateway.outbound.carriers import as_file_name, has_any, text_carrier, without
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.links import file_or_link, server_link
from gateway.outbound.members import each, keywords, opaque, string_at
from gateway.outbound.roles import ECHO, Attachment, Result, Schema
from gateway.protocols.base import CACHING, ERROR, Members, by_type, with_arguments
from gateway.protocols.limits import GRAMMAR, IDENTIFIER, LOCATION, METADATA, SPEAKER
from gateway.protocols.signed import signed_if_sealed
from gateway.text.exact_json import Json

_SIGNATURES: Members = {
    "thought_signature": OPAQUE,
    "extra_content": each("google vertex", opaque("thought_signature")),
    "provider_specific_fields": opaque("thought_signature thought_signatures"),
}
_ATTACHED = frozenset("image_url video_url audio_url document_url input_audio file".split())
_LINK: Shape = {str: file_or_link, "url": file_or_link, **keywords("detail format")}
_THOUGHT: Shape = {
    **keywords("type index format closed"),
    **opaque("id signature data"),
    **each("text summary", TEXT),
    "thinking": {str: TEXT, "type": KEYWORD, "text": TEXT},
    **CACHING,
}
THOUGHT = signed_if_sealed(_THOUGHT)


def _file(file: Json) -> Shape:
    content = Attachment(string_at(file, "format"), string_at(file, "filename"))
    return {
        "file_data": content,
        "filename": as_file_name,
        **keywords("format"),
        **opaque("file_id"),
    }


def _content(text: Text) -> Shape:
    part: Members = {
        str: text,
        "type": KEYWORD,
        **each("text refusal", text),
        **each("image_url video_url audio_url document_url", _LINK),
        "input_audio": {
            str: Attachment("audio/*"),
            "data": Attachment("audio/*"),
            "format": KEYWORD,
        },
        "file": _file,
        **CACHING,
    }
    carrier = text_carrier("text", in_prompt=text is PROMPT)

    def other(block: Json) -> Shape:
        return carrier.around(block, part) if has_any(block, _ATTACHED) else part

    return by_type({"thinking": THOUGHT, "redacted_thinking": THOUGHT}, other)


def _function_call(function: Json, call_id: str = "") -> Shape:
    call: Shape = {"name": OPAQUE, "arguments": Arguments(string_at(function, "name"), call_id)}
    return with_arguments(function, "arguments", "", call)


def _tool_call(call: Json) -> Shape:
    call_id = string_at(call, "id")
    raw_input = Arguments(string_at(call, "custom", "name"), call_id, raw=True)
    return {
        **keywords("type index"),
        **opaque("id"),
        "function": _function_call(at(call, "function"), call_id),
        "custom": {"name": OPAQUE, "input": raw_input},
        **_SIGNATURES,
    }


def _message(text: Text) -> Members:
    spoken: Members = {"expires_at": KEYWORD, "id": OPAQUE, "transcript": text}
    spoken["data"] = Attachment("audio/*")
    citation: Shape = {**keywords("start_index end_index"), **each("title url content", TEXT)}
    return {
        **keywords("role channel prefix index"),
        **opaque("tool_call_id"),
        **each("content refusal", _content(text)),
        "name": SPEAKER,
        **each("reasoning reasoning_content", TEXT),
        **each("reasoning_details thinking_blocks", THOUGHT),
        "tool_calls": _tool_call,
        "function_call": _function_call,
        "audio": lambda audio: without("data").around(audio, spoken),
        "images": _content(text),
        "annotations": {"type": KEYWORD, "url_citation": citation, ...: SETTINGS},
        **CACHING,
        **_SIGNATURES,
    }


ASSISTANT = _message(SAID)
_OTHER = _message(TEXT)


def _tool_message(message: Json) -> Shape:
    content = _OTHER["content"] if isinstance(at(message, "content"), list) else DATA
    return _OTHER | {
        "name": OPAQUE,
        "content": Result(content, string_at(message, "tool_call_id"), string_at(message, "name")),
    }


def _function(function: Json) -> Shape:
    schema = Schema(string_at(function, "name") or "?")
    return {
        **keywords("strict"),
        **opaque("name"),
        "description": DESCRIPTION,
        "parameters": schema,
    }


_CUSTOM_TOOL: Shape = {"name": OPAQUE, "description": DESCRIPTION, "format": GRAMMAR}
_CHOSEN_TOOL: Members = {
    str: KEYWORD,
    **keywords("type mode"),
    **opaque("name"),
    **each("function custom", opaque("name")),
}
_CHOSEN_TOOL |= each("allowed_tools tools", _CHOSEN_TOOL)
_ANSWER: Shape = {
    **keywords("strict"),
    **opaque("name"),
    "description": DESCRIPTION,
    "schema": Schema(),
}

# Azure's search service is reached by the provider, with these credentials.
_SEARCH: Members = SETTINGS | {"authentication": UNREAD, "role_information": INSTRUCTIONS}
_SEARCH["embedding_dependency"] = _SEARCH

PARAMETERS = keywords(
    "stream n seed temperature top_p top_k min_p max_tokens max_completion_tokens"
    " frequency_penalty presence_penalty repetition_penalty logprobs top_logprobs random_seed"
    " parallel_tool_calls store service_tier reasoning_effort reasoning_format verbosity"
    " modalities prompt_cache_retention"
) | opaque("model models")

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
        "type": KEYWORD,
        "function": _function,
        "custom": _CUSTOM_TOOL,
        "server_url": server_link,
        "headers": UNREAD,  # of a hosted MCP server
        **CACHING,
        ...: SETTINGS,
    },
    "functions": _function,
    **each("tool_choice function_call", _CHOSEN_TOOL),
    "response_format": {"type": KEYWORD, "json_schema": _ANSWER, "schema": Schema()},
    "guided_json": Schema(),
    "prediction": {"type": KEYWORD, "content": _OTHER["content"]},
    "metadata": METADATA,
    "stop": INSTRUCTIONS,
    **each("user safety_identifier prompt_cache_key", IDENTIFIER),
    "logit_bias": {...: KEYWORD},
    **each("stream_options audio reasoning thinking provider prompt_cache_options usage", SETTINGS),
    "moderation": SETTINGS | opaque("model"),
    "web_search_options": {
        "search_context_size": KEYWORD,
        "user_location": {"type": KEYWORD, "approximate": LOCATION},
    },
    "data_sources": {"type": KEYWORD, "parameters": _SEARCH},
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
