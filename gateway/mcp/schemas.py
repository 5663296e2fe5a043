"""Tool schemas as a client must see them, and the headers in which it mirrors arguments."""

import base64
import re
from collections.abc import Iterator, Mapping

from gateway.core.shapes import DATA, REMOVE, at
from gateway.core.tree import edited, leaves_of, text_of
from gateway.outbound.members import list_at, string_at
from gateway.outbound.schemas import types_of
from gateway.policy.model import Path, ToolRule, binding_for
from gateway.text.exact_json import Json, utf8

_PARAM_HEADER = "mcp-param-"
_ANNOTATION = "x-mcp-header"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PLAIN_IN_HEADER = re.compile(r"(?!=\?base64\?.*\?=\Z| )[ -~]*(?<! )")
_SCALARS = {"integer", "number", "boolean"}
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_BROKEN_BY_STAND_INS = frozenset(
    "format pattern minLength maxLength enum const uniqueItems contains propertyNames"
    " patternProperties unevaluatedProperties unevaluatedItems not if then else dependentSchemas"
    " discriminator oneOf".split()
)


def admitting_stand_ins(schema: Json) -> Json:
    """Clients check a result against its schema, and any leaf of it may have become a string."""
    if isinstance(schema, list):
        return [admitting_stand_ins(option) for option in schema]
    if not isinstance(schema, dict):
        return schema
    new = schema | {k: admitting_stand_ins(schema[k]) for k in _INNER_SCHEMAS if k in schema}
    for key in _NAMED_SCHEMAS:
        if isinstance(named := schema.get(key), dict):
            new[key] = {name: admitting_stand_ins(inner) for name, inner in named.items()}
    types = types_of(schema)
    if _SCALARS.intersection(types) and "string" not in types:
        new["type"] = [*types, "string"]
    if "oneOf" in new:  # relaxed options may no longer exclude each other
        new.setdefault("anyOf", new["oneOf"])
    if "enum" in new or "const" in new:
        new.setdefault("examples", list_at(new, "enum") or [new.get("const")])
    if "patternProperties" in new:
        new.pop("additionalProperties", None)
    return {key: member for key, member in new.items() if key not in _BROKEN_BY_STAND_INS}


def without_mirrored_tokens(schema: Json, rule: ToolRule) -> Json:
    """A client drops a tool that mirrors a relaxed number. We write that header ourselves."""
    places = [
        (*(step for key in path for step in ("properties", key)), _ANNOTATION)
        for path, inner in _mirrored(schema)
        if binding_for(rule, path) and (inner.get("type") != "string" or _is_fixed(inner))
    ]
    return edited(schema, [(place, REMOVE) for place in places])


def mirrored_headers(
    headers: Mapping[str, str], schema: Json, written: Json, sent: Json
) -> dict[str, str]:
    """The headers that repeat parts of a message. They are written from it, never passed on.

    Where the tool's schema is not known, a header follows the argument that it is equal to.
    """
    name = next(filter(None, (at(sent, "params", key) for key in ("name", "uri", "taskId"))), "")
    repeated = {"mcp-method": at(sent, "method"), "mcp-name": name}
    values = {header: value for header, value in repeated.items() if header in headers}
    if values and at(sent, "method") == "tools/call":
        given = {h.lower(): v for h, v in headers.items() if h.lower().startswith(_PARAM_HEADER)}
        leaves = leaves_of(at(written, "params", "arguments"), DATA) if given else ()
        paths = {_header_value(leaf.value): leaf.keys for leaf in leaves if not leaf.is_key}
        sources = {header: paths[value] for header, value in given.items() if value in paths}
        sources |= {_PARAM_HEADER + s[_ANNOTATION].lower(): path for path, s in _mirrored(schema)}
        values |= {h: at(sent, "params", "arguments", *path) for h, path in sources.items()}
    return {
        name: _header_value(value)
        for name, value in values.items()
        if value is not None and not isinstance(value, dict | list)
    }


def _header_value(scalar: Json) -> str:
    text = text_of(scalar)
    if _PLAIN_IN_HEADER.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(utf8(text)).decode()}?="


def _is_fixed(schema: Json) -> bool:
    return "enum" in schema or "const" in schema


def _mirrored(schema: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if path and _HEADER_NAME.fullmatch(string_at(schema, _ANNOTATION)):
        yield path, schema
    if isinstance(properties := at(schema, "properties"), dict):
        for key, inner in properties.items():
            yield from _mirrored(inner, (*path, key))
