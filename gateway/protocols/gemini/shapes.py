"""Where text, opaque data and calls sit in Gemini, on the Developer API and on Vertex."""

import base64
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
    SAID,
    TEXT,
    UNREAD,
    Arguments,
    Shape,
    Text,
    at,
)
from gateway.outbound.carriers import Carrier, data_url_or, has_any
from gateway.outbound.json_shapes import JSON_SCHEMA, SETTINGS
from gateway.outbound.links import file_or_link, server_link
from gateway.outbound.members import each, keywords, opaque
from gateway.outbound.roles import ECHO, Attachment, Result, Schema, Signed
from gateway.protocols.base import ERROR, Members
from gateway.protocols.gemini.spelling import both, get, spellings, string
from gateway.protocols.limits import LABELS, without_changed
from gateway.text.exact_json import Json, utf8


def _blob(blob: Json) -> Shape:
    content = Attachment(string(blob, "mimeType"), string(blob, "displayName"))
    return _FILE | {"data": content}


_FILE = both(
    {
        "mimeType": KEYWORD,
        "fileUri": partial(file_or_link, other=data_url_or(TEXT)),
        "displayName": TEXT,
    }
)
_MEDIA = both(
    {
        "inlineData": _blob,
        "fileData": _FILE,
        **each(
            "mediaResolution mediaProcessing videoMetadata audioMetadata imageMetadata"
            " documentMetadata spreadsheetMetadata",
            SETTINGS,
        ),
    }
)
_CALL = both(keywords("willContinue") | opaque("id name"))
_ATTACHED = spellings("inlineData fileData")


def _as_text(part: Json, text: str) -> Json:
    return {"text": text} | {k: part[k] for k in spellings("thoughtSignature") & part.keys()}


def _as_text_file(part: Json, text: str) -> Json:
    """A function's response has no text parts, and may refer to a file by its name."""
    blob = {"mimeType": "text/plain", "data": base64.b64encode(utf8(text)).decode()}
    name = string(part, "inlineData", "displayName")
    return {"inlineData": blob | ({"displayName": name} if name else {})}


_IN_RESPONSE = Carrier(_as_text_file, partial(_as_text_file, {}))
_RESPONSE = _CALL | both(
    {"scheduling": KEYWORD, "parts": partial(_IN_RESPONSE.around, shape=_MEDIA)}
)


def call_of(call: Json) -> Arguments:
    return Arguments(string(call, "name"), string(call, "id"))


def _function_call(call: Json) -> Shape:
    return _CALL | {"args": call_of(call)}


def _function_response(response: Json) -> Shape:
    return _RESPONSE | {"response": Result(DATA, string(response, "id"), string(response, "name"))}


_PART = _MEDIA | both(
    {
        **keywords("thought"),
        **opaque("thoughtSignature"),
        "functionCall": _function_call,
        "functionResponse": _function_response,
        # The provider runs these, so they are text like any other and get no value.
        "executableCode": {**keywords("language"), **opaque("id"), "code": TEXT},
        "codeExecutionResult": {**keywords("outcome"), **opaque("id"), "output": TEXT},
        **each(
            "toolCall toolResponse",
            both({**keywords("toolType"), **opaque("id"), **each("args response", DATA)}),
        ),
        "audioTranscription": {"text": TEXT, "words": ECHO, ...: SETTINGS},
        "partMetadata": DATA,
    }
)
_THOUGHT = _PART | {"text": TEXT}
_SIGNED_THOUGHT = Signed(_THOUGHT)


def is_signed_thought(part: Json) -> bool:
    return bool(at(part, "thought") and string(part, "text") and get(part, "thoughtSignature"))


def _part(text: Text) -> Shape:
    plain = _PART | {"text": text, str: text}
    carrier = Carrier(_as_text, partial(_as_text, {}), in_prompt=text is PROMPT)

    def choose(part: Json) -> Shape:
        if has_any(part, _ATTACHED) and not is_signed_thought(part):
            return carrier.around(part, _THOUGHT if at(part, "thought") else plain)
        if not at(part, "thought"):
            return plain
        is_only_thought = is_signed_thought(part) and not get(part, "functionCall")
        return _SIGNED_THOUGHT if is_only_thought else _THOUGHT

    return choose


MODEL_PART = _part(SAID)
_MODEL_TURN: Shape = {"role": KEYWORD, "parts": MODEL_PART}
_USER_TURN: Shape = {"role": KEYWORD, "parts": _part(PROMPT), str: PROMPT}
_SYSTEM: Shape = {"role": KEYWORD, "parts": _part(INSTRUCTIONS), str: INSTRUCTIONS}
_CONTENT: Shape = {"role": KEYWORD, "parts": _part(TEXT)}


def _turn(content: Json) -> Shape:
    role = string(content, "role").lower()
    if role in ("model", "assistant"):
        return _MODEL_TURN
    if role == "system":
        return _SYSTEM
    return _USER_TURN if role in ("user", "") else _CONTENT


_DECLARATION = both(
    {
        **keywords("behavior"),
        **opaque("name"),
        "description": DESCRIPTION,
        **each("response responseJsonSchema", JSON_SCHEMA),
    }
)


def _declaration(function: Json) -> Shape:
    schema = Schema(string(function, "name") or "?")
    return _DECLARATION | both(each("parameters parametersJsonSchema", schema))


def _settings(**known: Shape) -> Members:
    return both(SETTINGS | known)


# The provider reaches these services itself, with these credentials.
_SERVICE = _settings(endpoint=server_link, apiKey=OPAQUE, authConfig=UNREAD, apiAuth=UNREAD)
_TOOL = _settings(
    functionDeclarations=_declaration,
    mcpServers=_settings(streamableHttpTransport=_settings(url=server_link, headers=UNREAD)),
    retrieval=_settings(externalApi=_SERVICE),
    fileSearch=_settings(fileSearchStoreNames=OPAQUE, metadataFilter=TEXT),
    **each("googleMaps parallelAiSearch exaAiSearch", _SERVICE),
)
_VOICE = _settings(
    replicatedVoiceConfig=_settings(
        voiceConsentSignature=opaque("signature"),
        **each("voiceSampleAudio consentAudio", Attachment("audio/*")),
    )
)
_SPEAKER = _settings(voiceConfig=_VOICE)
_SPEECH = _SPEAKER | _settings(multiSpeakerVoiceConfig=_settings(speakerVoiceConfigs=_SPEAKER))
_GENERATION = _settings(
    stopSequences=INSTRUCTIONS,
    responseFormat=_settings(text=_settings(schema=Schema(), jsonSchema=Schema())),
    speechConfig=_SPEECH,
    **each("responseSchema responseJsonSchema", Schema()),
)

REQUEST: Members = both(
    {
        **keywords("serviceTier store"),
        **opaque("model cachedContent continuationToken"),
        "contents": _turn,
        "systemInstruction": _SYSTEM,
        "tools": _TOOL,
        "toolConfig": _settings(
            functionCallingConfig=both(keywords("mode") | opaque("allowedFunctionNames")),
            retrievalConfig=without_changed("latLng lat_lng", _settings(latLng=DATA)),
        ),
        "generationConfig": _GENERATION,
        **each("safetySettings modelArmorConfig", SETTINGS),
        "labels": LABELS,
    }
)
COUNT_REQUEST = REQUEST | both({"generateContentRequest": REQUEST})

_EMBEDDING = both(
    {
        **keywords("taskType outputDimensionality autoTruncate mimeType"),
        **opaque("model"),
        "content": _CONTENT,
        "title": TEXT,
    }
)
EMBED_REQUEST = _EMBEDDING | both(
    each("requests instances parameters embedContentConfig", _EMBEDDING)
)

_SOURCE = _settings(
    **each("text title uri", TEXT), customMetadata=DATA, placeId=OPAQUE, fileSearchStore=OPAQUE
)
CANDIDATE = both(
    {
        **opaque("index finishReason avgLogprobs tokenCount continuationToken"),
        "content": _MODEL_TURN,
        "finishMessage": PLAIN,
        "safetyRatings": UNREAD,
        "logprobsResult": ECHO,
        "groundingMetadata": _settings(
            groundingChunks={...: _SOURCE},
            groundingSupports=_settings(segment=_settings(text=PLAIN)),
            searchEntryPoint=_settings(renderedContent=PLAIN, sdkBlob=ECHO),
            googleMapsWidgetContextToken=OPAQUE,
            **each("webSearchQueries imageSearchQueries retrievalQueries", PLAIN),
        ),
        "citationMetadata": {...: _SOURCE},
        "urlContextMetadata": SETTINGS,
    }
)
REPLY = both(
    {
        **opaque("modelVersion responseId createTime totalTokens totalBillableCharacters"),
        **each("usageMetadata promptTokensDetails cacheTokensDetails", UNREAD),
        "candidates": CANDIDATE,
        "promptFeedback": _settings(blockReasonMessage=PLAIN),
        "modelStatus": {...: NAME},
        "error": ERROR,
    }
)
EMBED_REPLY: Members = REPLY | {
    **each("embedding embeddings", {"values": UNREAD, ...: SETTINGS}),
    "predictions": {"embeddings": {"values": UNREAD, ...: SETTINGS}},
}
