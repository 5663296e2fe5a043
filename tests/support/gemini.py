"""Gemini as a provider writes it: whole, as server-sent events, and as one JSON array."""

import json

from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.provider import Reply, sse

WHOLE = "/v1beta/models/m:generateContent"
ARRAY = "/v1beta/models/m:streamGenerateContent"
SSE = ARRAY + "?alt=sse"
USAGE = {"promptTokenCount": 9, "candidatesTokenCount": 3, "totalTokenCount": 12}


def client(url, **options):
    """The real SDK. Use it as `async with client(url) as sdk`."""
    from google import genai

    return genai.Client(api_key=API_KEY, http_options={"base_url": url}, **options).aio


def user(*parts):
    return {"role": "user", "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}


def model(*parts):
    return user(*parts) | {"role": "model"}


def call(name, args, **more):
    return {"functionCall": {"name": name, "args": args}, **more}


def tool_result(response, name="crm_lookup"):
    return user({"functionResponse": {"name": name, "response": response}})


def tool(name, /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"functionDeclarations": [{"name": name, "parametersJsonSchema": parameters}]}


def chunk(*parts, **more):
    candidate = {"content": model(*parts), "index": 0, **more}
    return {"candidates": [candidate], "usageMetadata": USAGE, "responseId": "r1"}


def whole(content, **more):
    return chunk(*content["parts"], finishReason="STOP", **more)


def chunks(content, size=3, **more):
    """Text is cut into pieces, unless it is signed. The last piece comes with the finish."""
    pieces = []
    for part in content["parts"]:
        can_be_cut = part.get("text") and "thoughtSignature" not in part
        pieces += (
            [part | {"text": text} for text in chat.cut(part["text"], size)]
            if can_be_cut
            else [part]
        )
    return [*map(chunk, pieces[:-1]), whole(model(*pieces[-1:]), **more)]


def as_events(chunks):
    return [f"data: {json.dumps(c, ensure_ascii=False)}\r\n\r\n".encode() for c in chunks]


def as_array(chunks):
    items = [json.dumps(c, ensure_ascii=False, indent=2) for c in chunks]
    return [f"{',' if n else '['}{item}\r\n".encode() for n, item in enumerate(items)] + [b"]"]


def streamed(path, chunks):
    return sse(as_events(chunks)) if "alt=sse" in path else Reply(as_array(chunks))


def answering(write, size=3, **more):
    """A provider's answer: the content that `write` makes of the request, in the form asked."""

    def answer(seen):
        content = write(seen) if callable(write) else write
        if ":streamGenerateContent" in seen.path:
            return streamed(seen.path, chunks(content, size, **more))
        return whole(content, **more)

    return answer


def chunks_in(raw):
    """Of a reply in any of the three forms."""
    if raw.lstrip()[:1] not in (b"[", b"{"):
        return chat.events(raw)
    parsed = json.loads(raw)
    return parsed if isinstance(parsed, list) else [parsed]


def candidates_in(raw, index=0):
    found = [c for each in chunks_in(raw) for c in each.get("candidates", ())]
    return [candidate for candidate in found if candidate.get("index", 0) == index]


def parts_in(raw, index=0):
    """With each run of plain text as one part."""
    parts = []
    for candidate in candidates_in(raw, index):
        for part in candidate.get("content", {}).get("parts", ()):
            is_plain = "text" in part and part.keys() <= {"text", "thought"}
            if is_plain and parts and parts[-1] | {"text": ""} == part | {"text": ""}:
                parts[-1]["text"] += part["text"]
            elif not is_plain or part["text"]:
                parts.append(part)
    return parts
