"""Where text, opaque data and calls sit in Converse. A block's one key says what it is."""

from base64 import b64encode

from gateway.core.shapes import (
    DATA,
    DESCRIPTION,
    INSTRUCTIONS,
    KEYWORD,
    NAME,
    OPAQUE,
    PROMPT,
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
from gateway.outbound.calls import json_in_string
from gateway.outbound.carriers import Carrier, has_any
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.links import file_or_link
from gateway.outbound.members import each, keywords, opaque, string_at
from gateway.outbound.roles import Attachment, Result, Schema, Signed, Unscannable
from gateway.protocols.base import Members, by_type, with_arguments
from gateway.protocols.limits import DOCUMENT_NAME, REQUEST_METADATA
from gateway.protocols.messages import shapes as messages
from gateway.text.encoded import from_base64
from gateway.text.exact_json import BadJson, Json, utf8

NOT_FOR_ANTHROPIC = (
    "lacks `anthropic_version` or `messages`. InvokeModel is inspected only for Anthropic's"
    " Messages, so use Converse for other models"
)


def is_for_anthropic(body: Json) -> bool:
    """By the body, since an ARN does not say whose model it is."""
    return at(body, "anthropic_version") is not None and at(body, "messages") is not None


def is_sealed(block: Json) -> bool:
    thought = at(block, "reasoningContent")
    return bool(at(thought, "reasoningText", "signature") or at(thought, "redactedContent"))


def call_in(block: Json) -> Arguments | None:
    """None also for a call that the provider runs, to which nothing is ever restored."""
    use = at(block, "toolUse")
    if not isinstance(use, dict) or use.get("type") == "server_tool_use":
        return None
    return Arguments(string_at(use, "name"), string_at(use, "toolUseId"))


def _file(media_type: str, **sources: Shape) -> Members:
    stored: Members = {"uri": file_or_link, "bucketOwner": OPAQUE}
    source: Members = {"bytes": Attachment(media_type), "s3Location": stored, **sources}
    return {"format": KEYWORD, "source": source, "error": {"message": TEXT}}


_IMAGE = _file("image/")
_DOCUMENT = _file("", text=SOURCE, content={"text": TEXT})
_DOCUMENT |= {"name": DOCUMENT_NAME, "context": TEXT, "citations": SETTINGS}
_FILES: Members = {
    "image": _IMAGE,
    "document": _DOCUMENT,
    "video": _file("video/"),
    "audio": _file("audio/"),
}
_FILE_KEYS = frozenset(_FILES)
_INNER: Members = {
    **_FILES,
    "text": TEXT,
    "searchResult": {**each("source title", TEXT), "content": {"text": TEXT}, ...: SETTINGS},
    "cachePoint": keywords("type ttl"),
}


def _text_block(text: str) -> Json:
    return {"text": text}


def _in_its_place(block: Json, text: str) -> Json:
    if at(block, "document", "citations", "enabled"):  # citations count documents
        return {"document": block["document"] | {"format": "txt", "source": {"text": text}}}
    name = string_at(block, "document", "name")
    return _text_block(f"File: {name}\n{text}" if name else text)


def _carried(block: Json, shape: Shape, in_prompt: bool = False) -> Shape:
    if not (has_any(block, _FILE_KEYS) or at(block, "guardContent", "image")):
        return shape
    is_cited = at(block, "document", "citations", "enabled")
    return Carrier(_in_its_place, _text_block, in_prompt, not is_cited).around(block, shape)


_RETURNED: Members = _INNER | {"json": DATA}


def _tool_result(result: Json) -> Shape:
    content = Result(lambda block: _carried(block, _RETURNED), string_at(result, "toolUseId"))
    return {**keywords("status type"), "toolUseId": OPAQUE, "content": content}


def _tool_use(use: Json) -> Shape:
    members = {"type": KEYWORD, **opaque("toolUseId name"), "input": DATA}
    call = call_in({"toolUse": use})
    return with_arguments(use, "input", {}, members | {"input": call}) if call else members


def _citation(role: Text) -> Members:
    span = keywords("documentIndex searchResultIndex start end")
    places = each("documentChar documentPage documentChunk searchResultLocation", span)
    return {
        **each("title source", TEXT),
        "sourceContent": {"text": role if role is SAID else TEXT},
        "location": places | {"web": each("url domain", TEXT)},
    }


_THOUGHT: Members = {
    "reasoningContent": {
        "reasoningText": {"text": TEXT, "signature": OPAQUE},
        "redactedContent": OPAQUE,
    }
}
_SIGNED = Signed(_THOUGHT)


def _content(role: Text) -> Shape:
    members: Members = {
        **_INNER,
        **_THOUGHT,
        str: role,
        "text": role,
        "toolUse": _tool_use,
        "toolResult": _tool_result,
        "guardContent": {"text": {"text": role, "qualifiers": KEYWORD}, "image": _IMAGE},
        "citationsContent": {"content": {"text": role}, "citations": _citation(role)},
        **each("toolAddition toolRemoval", {"tool": keywords("type") | opaque("name serverName")}),
    }
    return lambda block: _SIGNED if is_sealed(block) else _carried(block, members, role is PROMPT)


def _message(role: Text) -> Members:
    return {"role": KEYWORD, "content": _content(role)}


def _tool_spec(spec: Json) -> Shape:
    schema: Members = {"json": Schema(string_at(spec, "name") or "?")}
    return {"name": OPAQUE, "description": DESCRIPTION, "inputSchema": schema, "strict": KEYWORD}


def _schema_in_string(text: Json) -> Shape:
    if not isinstance(text, str):
        return Schema()
    try:
        wrapped = json_in_string(text)
    except BadJson:
        return TEXT
    return Viewed(wrapped.inner, wrapped.wrap, Schema())


INVOKE_REQUEST: Members = messages.REQUEST | {
    "anthropic_beta": NAME,
    "amazon-bedrock-guardrailConfig": SETTINGS,
}
_ANSWER: Members = {"schema": _schema_in_string, "name": OPAQUE, "description": DESCRIPTION}

REQUEST: Members = {
    "system": _content(INSTRUCTIONS),
    "messages": by_type(
        {"user": _message(PROMPT), "assistant": _message(SAID), "system": _message(INSTRUCTIONS)},
        _message(TEXT),
        key="role",
    ),
    "toolConfig": {
        "tools": {"toolSpec": _tool_spec, "systemTool": opaque("name"), ...: SETTINGS},
        "toolChoice": {"tool": opaque("name"), ...: SETTINGS},
    },
    "inferenceConfig": keywords("maxTokens temperature topP") | {"stopSequences": INSTRUCTIONS},
    "guardrailConfig": {"guardrailIdentifier": OPAQUE, "guardrailVersion": KEYWORD, ...: SETTINGS},
    "projectIdentifier": OPAQUE,
    # The model's own parameters. Claude takes those of Messages here.
    "additionalModelRequestFields": INVOKE_REQUEST
    | each("inferenceConfig reasoningConfig reasoning_config reasoning_effort", SETTINGS),
    "additionalModelResponseFieldPaths": SETTINGS,
    "promptVariables": {...: {"text": DATA}},
    "requestMetadata": REQUEST_METADATA,
    "outputConfig": {
        "textFormat": {"type": KEYWORD, "structure": {"jsonSchema": _ANSWER}},
        ...: SETTINGS,
    },
    **each("performanceConfig serviceTier", SETTINGS),
}


def _body_in_base64(encoded: Json) -> Shape:
    raw = from_base64(encoded) if isinstance(encoded, str) else None
    try:
        wrapped = json_in_string((raw or b"").decode())
    except ValueError:
        return Unscannable("the body to be counted is not JSON in base64. Encode it again")
    if not is_for_anthropic(wrapped.inner):
        return Unscannable(f"the body to be counted {NOT_FOR_ANTHROPIC}")
    return Viewed(
        wrapped.inner, lambda new: b64encode(utf8(wrapped.wrap(new))).decode(), INVOKE_REQUEST
    )


COUNT_REQUEST: Members = {"input": {"converse": REQUEST, "invokeModel": {"body": _body_in_base64}}}

BLOCK = _content(SAID)
REPLY: Members = {
    **opaque("role stopReason inputTokens"),
    **each("usage metrics performanceConfig serviceTier", UNREAD),
    "output": {"message": _message(SAID)},
    "trace": {"promptRouter": opaque("invokedModelId")},
}
