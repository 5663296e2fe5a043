"""OpenAI's Embeddings."""

from typing import Literal

import msgspec

from gateway.core.cut import Layout
from gateway.core.shapes import TEXT, UNREAD, Shape
from gateway.outbound.members import keywords, opaque
from gateway.outbound.roles import Unscannable
from gateway.protocols.base import ERROR, Members, Protocol, Strict, route
from gateway.protocols.limits import IDENTIFIER
from gateway.text.exact_json import Json, Number


def text_not_token_ids(text: Shape, fix: str) -> Shape:
    token_ids = Unscannable(f"the text is given as token ids, which cannot be inspected. {fix}")

    def choose(item: Json) -> Shape:
        return token_ids if isinstance(item, int | Number) else text

    return choose


class _Vector(Strict):
    embedding: msgspec.Raw
    index: int = 0
    object: Literal["embedding"] = "embedding"


class _Vectors(Strict):
    data: list[_Vector]
    object: Literal["list"] = "list"
    id: str = ""
    model: str = ""
    created: int = 0
    usage: msgspec.Raw = msgspec.Raw()


_INPUT = text_not_token_ids(
    TEXT, "Send strings; in LangChain, pass `check_embedding_ctx_length=False` to the embedder"
)
_PARAMETERS = keywords(
    "dimensions encoding_format input_type output_dimension output_dtype truncation"
) | opaque("model")
_REPLY: Members = {
    **opaque("id object model created"),
    "usage": UNREAD,
    "data": {"embedding": UNREAD, **opaque("index object")},
    "error": ERROR,
}


class Embeddings(Protocol):
    name = "embeddings"
    layout = Layout(name, {**_PARAMETERS, "input": _INPUT, "user": IDENTIFIER})
    reply_shape = _REPLY
    numbers_only = _Vectors
    is_retrieval = True


ROUTES = [route("POST", "/embeddings", Embeddings())]
