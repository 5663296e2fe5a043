"""Google's Gemini: generating, counting and embedding, on the Developer API and on Vertex."""

from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at
from gateway.protocols.base import Protocol, Request, Stream, Strict, route
from gateway.protocols.gemini import caches, notice, shapes
from gateway.protocols.gemini.calls import with_args
from gateway.protocols.gemini.grounding import with_sources_moved
from gateway.protocols.gemini.second_try import GeminiSecondTry
from gateway.protocols.gemini.spelling import get, items, key_in, string
from gateway.protocols.gemini.stream import ArrayStream, GeminiStream
from gateway.protocols.signed import without_emptied
from gateway.text.exact_json import Json

_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    422: "FAILED_PRECONDITION",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Gemini(Protocol):
    name = "gemini"
    layout = Layout(name, shapes.REQUEST, history="contents")
    reply_shape = shapes.REPLY
    official_url = "https://generativelanguage.googleapis.com"
    key_header = "x-goog-api-key"
    second_try = GeminiSecondTry()

    def model_of(self, request: Request) -> str:
        return _model_and_method(request)[0]

    def before(self, context: Context, request: Request) -> Facts:
        facts = super().before(context, request)
        return caches.inherit(context, string(request.body, "cachedContent"), facts)

    def forced_tool(self, body: dict[str, Json]) -> str:
        config = get(body, "toolConfig", "functionCallingConfig")
        if str(get(config, "mode")).upper() in ("ANY", "2"):  # Vertex clients send enums by number
            names = items(config, "allowedFunctionNames") or [
                get(function, "name")
                for tool in items(body, "tools")
                for function in items(tool, "functionDeclarations")
            ]
            if len(names) == 1 and isinstance(names[0], str):
                return names[0]
        return ""

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        body = _without_emptied(request.body, protected)
        if self.wants_notice(context, request.body):
            return notice.with_notice(body, self.model_of(request))
        return body

    def asks_for_stream(self, request: Request) -> bool:
        return _model_and_method(request)[1] == "streamGenerateContent"

    def stream(self, guard: ReplyGuard, request: Request, first_byte: bytes) -> Stream | None:
        if first_byte == b"{":
            return None
        return (ArrayStream if first_byte == b"[" else GeminiStream)(self, guard, request)

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        candidates = items(body, "candidates")
        prepared = [_prepared(guard, candidate) for candidate in candidates]
        whole = body if prepared == candidates else body | {"candidates": prepared}
        scanned = guard.scan(whole, self.reply_shape)
        return body if scanned is whole else scanned

    def error_body(self, refusal: Refusal) -> Json:
        """`code` is a number here, so ours is the `reason`, where Google's APIs put theirs."""
        cause = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": refusal.code,
            "domain": "gateway",
        }
        status = _STATUS_NAMES.get(refusal.status, "INVALID_ARGUMENT")
        error = {"code": refusal.status, "message": refusal.message, "status": status}
        return {"error": error | {"details": [cause]}}


class _Count(Gemini):
    layout = Layout("gemini.count", shapes.COUNT_REQUEST, history="contents")

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        key = key_in(protected, "generateContentRequest")
        if isinstance(given := protected.get(key), dict):
            inner = super().after(context, replace(request, body=request.body[key]), given)
            return protected if inner is given else protected | {key: inner}
        if "/publishers/" in request.path:
            return super().after(context, request, protected)
        # The Developer API takes no system instruction beside bare `contents`.
        return _without_emptied(request.body, protected)


class _Vector(Strict):
    values: msgspec.Raw
    statistics: dict[str, float | bool] | None = None


class _Prediction(Strict):
    embeddings: _Vector


class _Vectors(Strict, rename="camel"):
    embedding: _Vector | None = None
    embeddings: list[_Vector] | None = None
    predictions: list[_Prediction] | None = None
    metadata: dict[str, int] | None = None
    usage_metadata: msgspec.Raw = msgspec.Raw()
    truncated: bool = False


class _Embed(Gemini):
    layout = Layout("gemini.embed", shapes.EMBED_REQUEST)
    reply_shape = shapes.EMBED_REPLY
    numbers_only = _Vectors
    is_retrieval = True

    def after(
        self, context: Context, request: Request, protected: dict[str, Json]
    ) -> dict[str, Json]:
        return protected


def _model_and_method(request: Request) -> tuple[str, str]:
    model, _, method = unquote(request.path).rstrip("/").rpartition(":")
    return model.rpartition("/")[2], method


def _without_emptied(given: dict[str, Json], protected: dict[str, Json]) -> dict[str, Json]:
    turns = list_at(protected, "contents")
    kept = without_emptied(list_at(given, "contents"), turns, "parts")
    return protected if kept is turns else protected | {"contents": kept}


def _prepared(guard: ReplyGuard, candidate: Json) -> Json:
    parts = items(candidate, "content", "parts")
    if (filled := list(map(with_args, parts))) != parts:
        candidate = candidate | {"content": candidate["content"] | {"parts": filled}}
    return with_sources_moved(guard, candidate, parts)


GEMINI = Gemini()
_MODEL = r"/(?:models|tunedModels|endpoints)/[^:]+(?::|%3[Aa])"
ROUTES = [
    route("POST", _MODEL + "(?:generateContent|streamGenerateContent)", GEMINI),
    route("POST", _MODEL + "countTokens", _Count()),
    route("POST", _MODEL + "(?:embedContent|batchEmbedContents)", _Embed()),
    # Vertex embeds text through `predict`, which other models use for what we don't inspect.
    route("POST", r"/models/(?:text|gemini)-[\w-]*embedding[\w.@-]*(?::|%3[Aa])predict", _Embed()),
]
