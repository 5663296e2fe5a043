"""Shapes for places where a provider would reject a token as it is usually written."""

import re
from collections.abc import Callable
from functools import partial
from hashlib import sha256

from gateway.core.shapes import DATA, IN_SCHEMA, KEYWORD, TEXT, Shape, Viewed
from gateway.outbound.json_shapes import SETTINGS
from gateway.text.exact_json import Json, utf8

Fit = Callable[[str], str]

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_NOT_IN_A_LABEL = re.compile(r"[^\w-]+")
_NOT_IN_A_DOCUMENTS_NAME = re.compile(r"[^A-Za-z0-9 ()\[\]-]")
_NOT_IN_REQUEST_METADATA = re.compile(r"[^A-Za-z0-9\s:_@$#=/+,.-]+")
_DIGEST = 16


def _shortened(text: str, longest: int) -> str:
    """Texts that differ stay different: the provider uses these to tell requests apart."""
    if len(text) <= longest:
        return text
    return text[: longest - _DIGEST] + sha256(utf8(text)).hexdigest()[:_DIGEST]


def _as_name(text: str) -> str:
    return _shortened(_NOT_IN_A_NAME.sub("_", text).strip("_") or "hidden", 64)


def _as_label(text: str) -> str:
    label = _NOT_IN_A_LABEL.sub("_", text).strip("_").lower()
    return _shortened(label if label[:1].isalpha() else f"x{label}", 63)


def _as_documents_name(text: str) -> str:
    return _shortened(_NOT_IN_A_DOCUMENTS_NAME.sub("-", text), 200)


def _as_request_metadata(text: str) -> str:
    return _shortened(_NOT_IN_REQUEST_METADATA.sub("_", text), 256)


def _members(given: Json, fit_key: Fit, fit_value: Fit) -> Shape:
    def fitted(new: Json) -> Json:
        return {
            key if key in given else fit_key(key): (
                fit_value(value) if isinstance(value, str) and value != given.get(key) else value
            )
            for key, value in new.items()
        }

    return Viewed(given, fitted, DATA) if isinstance(given, dict) else DATA


def _text(given: Json, fit: Fit) -> Shape:
    return Viewed(given, fit, TEXT) if isinstance(given, str) else TEXT


def without_changed(keys: str, shape: Shape) -> Shape:
    """An object whose members of these names are left out rather than sent with a stand-in."""

    def choose(given: Json) -> Shape:
        def kept(new: Json) -> Json:
            return {k: v for k, v in new.items() if k not in keys.split() or v == given[k]}

        return Viewed(given, kept, shape) if isinstance(given, dict) else shape

    return choose


_short = partial(_shortened, longest=64)
IDENTIFIER: Shape = partial(_text, fit=_short)
"""`user`, `safety_identifier` and `prompt_cache_key`."""
SPEAKER: Shape = partial(_text, fit=_as_name)
GRAMMAR = SETTINGS | {"definition": IN_SCHEMA}
"""Its rules are written `name: ...`, and are no fields."""
GRAMMAR["grammar"] = GRAMMAR
LOCATION = without_changed("country timezone", {"type": KEYWORD})
METADATA: Shape = partial(_members, fit_key=_short, fit_value=partial(_shortened, longest=512))
LABELS: Shape = partial(_members, fit_key=_as_label, fit_value=_as_label)
DOCUMENT_NAME: Shape = partial(_text, fit=_as_documents_name)
REQUEST_METADATA: Shape = partial(
    _members, fit_key=_as_request_metadata, fit_value=_as_request_metadata
)
"""These two are Bedrock's."""
