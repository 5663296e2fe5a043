"""Where the notice goes, for not every Gemini request may have a system instruction."""

from gateway.protocols.gemini.spelling import get, items, key_in
from gateway.protocols.notice import appended_notice
from gateway.text.exact_json import Json


def with_notice(body: dict[str, Json], model: str) -> dict[str, Json]:
    turns = items(body, "contents")
    modalities = items(body, "generationConfig", "responseModalities")
    if not turns or "audio" in [str(modality).lower() for modality in modalities]:
        return body  # a speech model would read it aloud
    key = key_in(body, "systemInstruction")
    if not body.get(key) and (get(body, "cachedContent") or model.startswith("gemma")):
        return body | {"contents": [_ending_in_notice(turns[0]), *turns[1:]]}
    return body | {key: _ending_in_notice(body.get(key) or {})}


def _ending_in_notice(content: Json) -> Json:
    if not isinstance(content, dict):
        return appended_notice(content, {})
    return content | {"parts": appended_notice(items(content, "parts"), {})}
