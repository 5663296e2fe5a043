"""OpenAI's Moderations."""

import msgspec

from gateway.core.cut import Layout
from gateway.core.shapes import KEYWORD, OPAQUE, TEXT, UNREAD, Shape
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.links import file_or_link
from gateway.outbound.members import each, opaque
from gateway.protocols.base import ERROR, Members, Protocol, Strict, route
from gateway.protocols.embeddings import text_not_token_ids

_PART: Shape = {
    "type": KEYWORD,
    "text": TEXT,
    "image_url": {str: file_or_link, "url": file_or_link},
}
_REQUEST = {"model": OPAQUE, "input": text_not_token_ids(_PART, "Send strings")}
_RESULT = each("flagged categories category_scores category_applied_input_types", UNREAD)
_REPLY: Members = {**opaque("id model"), "results": _RESULT, "error": ERROR, ...: SETTINGS}


class _Result(Strict):
    flagged: bool = False
    categories: msgspec.Raw = msgspec.Raw()
    category_scores: msgspec.Raw = msgspec.Raw()
    category_applied_input_types: msgspec.Raw = msgspec.Raw()


class _Results(Strict):
    results: list[_Result]
    id: str = ""
    model: str = ""


class Moderations(Protocol):
    name = "moderations"
    layout = Layout(name, _REQUEST)
    reply_shape = _REPLY
    numbers_only = _Results


ROUTES = [route("POST", "/moderations", Moderations())]
