"""What a provider keeps for later: files, batches, vector stores and Gemini's caches."""

import re
from urllib.parse import unquote

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.core.shapes import DATA, KEYWORD, NAME, TEXT, UNREAD, Shape, Under
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.members import each, keywords, list_at, opaque, string_at
from gateway.outbound.roles import Unscannable
from gateway.protocols.base import ERROR, Members, Protocol, Request, Route, route
from gateway.protocols.gemini import GEMINI, caches, shapes
from gateway.protocols.gemini.spelling import both, string
from gateway.protocols.limits import METADATA
from gateway.protocols.messages import MESSAGES
from gateway.protocols.responses.chain import ID
from gateway.protocols.transfers import Transfer, file_name, form, upload
from gateway.text.exact_json import Json

LISTS = ("data", "files", "cachedContents")
"""Where a reply has its items."""

# Other things have files too, such as a container, and those routes are not these.
_ROOT = r"(?:\A|/v\d\w*|/openai)"
_IN_PATH = re.compile(rf"/(files|batches|vector_stores|cachedContents)/({ID})")

_STORED: Members = {
    **opaque("id object type status purpose model endpoint mime_type sha256Hash results_url"),
    **opaque("file_id input_file_id output_file_id error_file_id vector_store_id"),
    **opaque("first_id last_id next_page nextPageToken uri downloadUri"),
    **opaque("bytes size_bytes sizeBytes usage_bytes score createTime updateTime expireTime"),
    **opaque("expirationTime created_at expires_at ended_at"),
    **each("usage usageMetadata request_counts file_counts", UNREAD),
    "error": ERROR,
}
_STORED |= dict.fromkeys((*LISTS, "file"), _STORED)


class Storage(Transfer):
    """`POST` to a collection makes something, and the step after the collection is its id."""

    layout = Layout("stored", {})
    reply_shape = _STORED

    def __init__(self, name: str, dialect: Protocol | None = None) -> None:
        super().__init__(dialect)
        self.name = name

    def before(self, context: Context, request: Request) -> Facts:
        if context.policy.clients:
            body = request.body
            named = [body, *list_at(body, "files")]
            used = [string_at(one, key) for one in named for key in ("file_id", "input_file_id")]
            used += [one for one in list_at(body, "file_ids") if isinstance(one, str)]
            request.notes.ids_used.update(filter(None, [*used, self.id_in(request.path)]))
        return Facts()

    def id_in(self, path: str) -> str:
        found = _IN_PATH.search(path)
        return unquote(found[2]) if found else ""

    def id_of(self, stored: Json) -> str:
        return string_at(stored, "id")


class Files(Storage):
    is_retrieval = True
    layout = Layout("no form", {...: Unscannable("a file must come as multipart/form-data")})
    form_layout = Layout("files", form(keywords("purpose")))


class Content(Storage):
    gives_file = True


class Batches(Storage):
    layout = Layout(
        "batches",
        {**opaque("input_file_id"), "completion_window": KEYWORD, "endpoint": NAME}
        | {"metadata": METADATA, "output_expires_after": SETTINGS},
    )


class MessageBatches(Storage):
    """Its requests come in the body that makes it, and are protected one by one."""


def _filter(given: Json) -> Shape:
    """A value is read as it was when it was stored: under its attribute's name."""
    return {"type": KEYWORD, "filters": _filter, "value": Under(string_at(given, "key"), DATA)}


_FILE_IN_STORE: Members = {
    **opaque("file_id file_ids"),
    "attributes": METADATA,
    "chunking_strategy": SETTINGS,
}


class _VectorStores(Storage):
    is_retrieval = True
    layout = Layout(
        "vector_stores",
        {
            **_FILE_IN_STORE,
            **keywords("max_num_results rewrite_query"),
            **each("name description query", TEXT),
            **each("expires_after ranking_options", SETTINGS),
            "files": _FILE_IN_STORE,
            "metadata": METADATA,
            "filters": _filter,
        },
    )


class _OfGemini(Storage):
    """An id is a name such as `files/abc`."""

    def id_in(self, path: str) -> str:
        found = _IN_PATH.search(path)
        return f"{found[1]}/{unquote(found[2]).partition(':')[0]}" if found else ""

    def id_of(self, stored: Json) -> str:
        name = string_at(stored, "name") or string_at(stored, "file", "name")
        return "/".join(name.split("/")[-2:])

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        return guard.scan(body, _NAMED)


_NAMED = _STORED | opaque("name")
_NAMED |= dict.fromkeys((*LISTS, "file"), _NAMED)
_ABOUT_A_FILE = both({"name": NAME, "mimeType": NAME, "displayName": file_name})


class _GeminiContent(_OfGemini):
    gives_file = True


class ResumableUpload(_OfGemini):
    layout = Layout("gemini.upload", {"file": _ABOUT_A_FILE})
    form_layout = Layout("gemini.file", {"about": layout.shape, "upload": upload})
    own_parameters = frozenset({"ticket"})
    is_retrieval = True


class _Caches(_OfGemini):
    layout = Layout(
        "gemini.cache",
        shapes.REQUEST | both({"displayName": TEXT, **each("ttl expireTime kmsKeyName", NAME)}),
        history="contents",
    )

    def model_of(self, request: Request) -> str:
        return string(request.body, "model").rpartition("/")[2]

    def before(self, context: Context, request: Request) -> Facts:
        super().before(context, request)
        return Facts(forced_tool=GEMINI.forced_tool(request.body))

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        if request.method == "POST":
            caches.remember(guard.context, string_at(body, "name"))
        return super().reply(guard, request, body)


def _routes(collection: str, protocol: Protocol, methods: str = "GET DELETE") -> list[Route]:
    """To make and list things, and the methods for one of them."""
    return [route(method, collection, protocol) for method in ("POST", "GET")] + [
        route(method, f"{collection}/{ID}", protocol) for method in methods.split()
    ]


def _file_routes(dialect: Protocol | None) -> list[Route]:
    content = route("GET", f"{_ROOT}/files/{ID}/content", Content("files", dialect))
    return [*_routes(f"{_ROOT}/files", Files("files", dialect)), content]


_BATCHES, _MESSAGE_BATCHES = Batches("batches"), MessageBatches("batches", MESSAGES)
_STORES, _STORE = _VectorStores("vector_stores"), f"{_ROOT}/vector_stores/{ID}"
_GEMINI_FILES = _OfGemini("files", GEMINI)

OF_OPENAI = [
    *_file_routes(None),
    *_routes(f"{_ROOT}/batches", _BATCHES, "GET"),
    route("POST", f"{_ROOT}/batches/{ID}/cancel", _BATCHES),
    *_routes(f"{_ROOT}/vector_stores", _STORES, "GET POST DELETE"),
    *_routes(f"{_STORE}/files", _STORES, "GET POST DELETE"),
    route("POST", f"{_STORE}/(?:search|file_batches(?:/{ID}/cancel)?)", _STORES),
    route("GET", f"{_STORE}/(?:files/{ID}/content|file_batches/{ID}(?:/files)?)", _STORES),
]
OF_ANTHROPIC = [
    *_file_routes(MESSAGES),
    *_routes("/messages/batches", _MESSAGE_BATCHES),
    route("POST", f"/messages/batches/{ID}/cancel", _MESSAGE_BATCHES),
    route("GET", f"/messages/batches/{ID}/results", Content("batches", MESSAGES)),
]
OF_GEMINI = [
    route("POST", r"/upload/v\d\w*/files", ResumableUpload("files", GEMINI)),
    route("GET", f"{_ROOT}/files/{ID}(?::|%3[Aa])download", _GeminiContent("files", GEMINI)),
    route("GET", f"{_ROOT}/files(?:/{ID})?", _GEMINI_FILES),
    route("DELETE", f"{_ROOT}/files/{ID}", _GEMINI_FILES),
    *_routes("/cachedContents", _Caches("caches", GEMINI), "GET PATCH DELETE"),
]
