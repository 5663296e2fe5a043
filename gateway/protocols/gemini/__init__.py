"""Google's Gemini: generating, counting and embedding, on the Developer API and on Vertex."""

from urllib.parse import unquote

import msgspec

from gateway.errors import Refusal
from gateway.guard.reply import ReplyGuard
from gateway.guard.request import Layout
from gateway.guard.scope import Scope
from gateway.protocols.base import ErrorFor, Protocol, Request, Stream, route
from gateway.protocols.gemini import notice, second_try, shapes
from gateway.protocols.gemini.calls import with_args
from gateway.protocols.gemini.grounding import with_sources_moved
from gateway.protocols.gemini.spelling import get, items, key_in
from gateway.protocols.gemini.stream import ArrayStream, GeminiStream
from gateway.protocols.numeric import Strict, is_exactly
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

    def model_of(self, request: Request) -> str:
        return _model_and_method(request)[0]

    def before(self, scope: Scope, request: Request) -> None:
        config = get(request.body, "toolConfig", "functionCallingConfig")
        if str(get(config, "mode")).upper() in ("ANY", "2"):  # Vertex clients send enums by number
            names = items(config, "allowedFunctionNames") or [
                get(function, "name")
                for tool in items(request.body, "tools")
                for function in items(tool, "functionDeclarations")
            ]
            if len(names) == 1 and isinstance(names[0], str):
                scope.forced_tool = names[0]

    def after(self, scope: Scope, request: Request, protected: dict[str, Json]) -> dict[str, Json]:
        return self._finished(scope, request, request.body, protected)

    def asks_for_stream(self, request: Request) -> bool:
        return _model_and_method(request)[1] == "streamGenerateContent"

    def stream(self, guard: ReplyGuard, request: Request, first_byte: bytes) -> Stream | None:
        if first_byte == b"{":
            return None
        return (ArrayStream if first_byte == b"[" else GeminiStream)(self, guard)

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        candidates = items(body, "candidates")
        prepared = [_prepared(guard, candidate) for candidate in candidates]
        whole = body if prepared == candidates else body | {"candidates": prepared}
        scanned = guard.scan(whole, self.reply_shape)
        return body if scanned is whole else scanned

    def asking_again(self, sent: dict[str, Json], reply: Json, error_for: ErrorFor) -> Json:
        return second_try.request(sent, reply, error_for)

    def joined(self, first: Json, second: Json) -> Json:
        return second_try.joined(first, second)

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

    def _finished(
        self, scope: Scope, request: Request, came: Json, protected: dict[str, Json]
    ) -> dict[str, Json]:
        turns = items(protected, "contents")
        if protected is not came and any(get(turn, "parts") == [] for turn in turns):
            # Such a turn held only a thought that was left out, and Gemini rejects it empty.
            protected = protected | {"contents": [t for t in turns if get(t, "parts") != []]}
        if scope.policy.notice and self._wants_notice(scope, request, came):
            return notice.with_notice(protected, self.model_of(request))
        return protected

    def _wants_notice(self, scope: Scope, request: Request, came: Json) -> bool:
        return scope.holds_stand_in or self.offers_tools(came)


class _Count(Gemini):
    layout = Layout("gemini.count", shapes.COUNT_REQUEST, history="contents")

    def after(self, scope: Scope, request: Request, protected: dict[str, Json]) -> dict[str, Json]:
        key = key_in(protected, "generateContentRequest")
        if not isinstance(protected.get(key), dict):
            return super().after(scope, request, protected)
        inner = self._finished(scope, request, request.body[key], protected[key])
        return protected if inner is protected[key] else protected | {key: inner}

    def _wants_notice(self, scope: Scope, request: Request, came: Json) -> bool:
        """The Developer API takes no system instruction beside bare `contents`."""
        has_room = came is not request.body or "/publishers/" in request.path
        return has_room and super()._wants_notice(scope, request, came)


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

    def after(self, scope: Scope, request: Request, protected: dict[str, Json]) -> dict[str, Json]:
        return protected

    def holds_no_text(self, raw: bytes) -> bool:
        return is_exactly(raw, _Vectors)


def _model_and_method(request: Request) -> tuple[str, str]:
    model, _, method = unquote(request.path).rstrip("/").rpartition(":")
    return model.rpartition("/")[2], method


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
