"""Making room for a token in a strict schema, and checking the real value against the original."""

from collections.abc import Callable, Iterator
from typing import Literal

import regex

from gateway.core.shapes import at
from gateway.core.tree import text_of
from gateway.outbound.members import list_at, string_at
from gateway.policy.model import Path
from gateway.text.exact_json import BadJson, Json, Number, parse

Treatment = Literal["leave", "enter", "relax", "widen", "remove"]
Plan = Callable[[Path, Json], Treatment]
"""What to do with the schema at a path: `relax` where a token belongs, `widen` where one may."""

_UNIONS = ("anyOf", "oneOf", "allOf", "any_of")
_STRING_LIMITS = ("format", "pattern", "minLength", "maxLength", "min_length", "max_length")
_SCALAR_LIMITS = ("enum", "const", "minLength", "maxLength", "minimum", "maximum",
                  "exclusiveMinimum", "exclusiveMaximum", "format")  # fmt: skip
# llama.cpp rejects a pattern without both anchors, and other decoders take them as given.
_IS_TOKEN = r"^\[\[p:[a-z0-9_:]+\]\]$"
_HOLDS_TOKEN = r"^([^\n]|\n)*\[\[p:([^\n]|\n)*$"
_MOST_NODES = 20_000
_PATTERN_SECONDS = 0.1


class _Relaxer:
    def __init__(self, root: Json, plan: Plan) -> None:
        self._root = root
        self._plan = plan
        self._budget = _MOST_NODES  # references can make a small schema unfold without end

    def visit(self, schema: Json, path: Path, references: tuple[str, ...] = ()) -> Json:
        self._budget -= 1
        if not isinstance(schema, dict) or self._budget < 0 or len(path) + len(references) > 32:
            return schema
        treatment = self._plan(path, schema)
        # A provider may hand back the tools that it was sent.
        patterns = (at(option, "pattern") for option in list_at(schema, "anyOf"))
        if treatment == "leave" or any(each in (_IS_TOKEN, _HOLDS_TOKEN) for each in patterns):
            return schema
        if reference := _reference(schema):
            if reference in references:
                return schema
            # The definition is copied in, because arguments that aren't bound may share it.
            target = _resolved(self._root, schema)
            visited = self.visit(target, path, (*references, reference))
            return schema if visited == target else visited
        new = schema | self._inner(schema, path, references)
        return new if treatment == "enter" else _admitting_token(new, treatment)

    def _inner(self, schema: Json, path: Path, references: tuple[str, ...]) -> Json:
        inner: Json = {}
        for key in (*_UNIONS, "prefixItems"):
            if options := list_at(schema, key):
                inner[key] = [self.visit(option, path, references) for option in options]
        for key, below in (("items", path), ("additionalProperties", (*path, "*"))):
            if key in schema:
                inner[key] = self.visit(schema[key], below, references)
        if isinstance(properties := schema.get("properties"), dict):
            removed = [
                k for k, sub in properties.items() if self._plan((*path, k), sub) == "remove"
            ]
            inner["properties"] = {
                key: self.visit(sub, (*path, key), references)
                for key, sub in properties.items()
                if key not in removed
            }
            for key in ("required", "propertyOrdering", "property_ordering"):
                if removed and key in schema:
                    inner[key] = [name for name in list_at(schema, key) if name not in removed]
        return inner


def relaxed(schema: Json, plan: Plan) -> Json:
    return _Relaxer(schema, plan).visit(schema, ())


def fitted(value: Json, schema: Json, path: Path, start: Json = None) -> tuple[Json, bool]:
    """The value in the type that the schema asks for at the path, and whether it fits there.

    A number read from a table is a string to us, and an id of digits may be a number.
    """
    options = list(options_at(schema, start or schema, path))
    if not options or isinstance(value, dict | list):
        return value, True
    for candidate in (value, *_retyped(value)):
        if any(_fits(candidate, option) for option in options):
            return candidate, True
    return value, False


def options_at(root: Json, schema: Json, path: Path, depth: int = 0) -> Iterator[Json]:
    """The schemas that a scalar at the path may have."""
    if not isinstance(schema, dict) or depth > 8:
        return
    if _reference(schema):
        yield from options_at(root, _resolved(root, schema), path, depth + 1)
        return
    inner = [option for key in (*_UNIONS, "prefixItems") for option in list_at(schema, key)[:32]]
    inner += [schema["items"]] if "items" in schema else []
    for option in inner:
        yield from options_at(root, option, path, depth + 1)
    if path:
        below = at(schema, "properties", path[0]) or schema.get("additionalProperties")
        yield from options_at(root, below, path[1:], depth)
    elif not inner or set(types_of(schema)) - {"array"}:
        yield schema


def objects_with(schema: Json, key: str) -> Iterator[Json]:
    """The object schemas, at any depth, that have this property."""
    if at(schema, "properties", key) is not None:
        yield schema
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from objects_with(inner, key)


def types_of(schema: Json) -> list[str]:
    named = list_at(schema, "type") or [at(schema, "type")]
    return [name.lower() for name in named if isinstance(name, str)]


def _reference(schema: Json) -> str:
    return string_at(schema, "$ref") or string_at(schema, "ref")  # the second is Gemini's


def _resolved(root: Json, schema: Json) -> Json:
    """References are followed only inside the schema. Nothing is ever fetched."""
    reference = _reference(schema)
    steps = [step.replace("~1", "/").replace("~0", "~") for step in reference.split("/")]
    target = at(root, *steps[1:]) if steps[0] == "#" else None
    beside = {key: member for key, member in schema.items() if key not in ("$ref", "ref")}
    return target | beside if isinstance(target, dict) else beside


def _admitting_token(schema: Json, treatment: Treatment) -> Json:
    types = types_of(schema)
    fixed = "enum" in schema or "const" in schema
    is_text = "string" in types or not types
    if not fixed and is_text:
        if treatment == "relax":
            return {key: member for key, member in schema.items() if key not in _STRING_LIMITS}
    elif not fixed and not {"integer", "number", "boolean"}.intersection(types):
        return schema
    string = "STRING" if string_at(schema, "type").isupper() else "string"
    # Gemini takes no other member beside `anyOf`, so the description stays with its option.
    return {"anyOf": [schema, {"type": string, "pattern": _HOLDS_TOKEN if is_text else _IS_TOKEN}]}


def _retyped(value: Json) -> list[Json]:
    if not isinstance(value, str):
        return [text_of(value)]
    try:
        parsed = parse(value)
    except BadJson:
        return []
    return [parsed] if isinstance(parsed, int | Number) else []


def _fits(value: Json, schema: Json) -> bool:
    types = types_of(schema)
    plain = _plain(value)
    names = {str: ("string",), bool: ("boolean",), int: ("integer", "number"), float: ("number",)}
    if types and not set(types).intersection(names.get(type(plain), ("null",))):
        return False
    limits = {key: _plain(schema[key]) for key in _SCALAR_LIMITS if key in schema}
    return _matches(plain, string_at(schema, "pattern")) and (not limits or _valid(plain, limits))


def _valid(value: Json, limits: Json) -> bool:
    import jsonschema  # slow to import, and only strict schemas need it

    validator = jsonschema.Draft202012Validator
    try:
        return validator(limits, format_checker=validator.FORMAT_CHECKER).is_valid(value)
    except TypeError:  # a limit of the wrong type limits nothing
        return True


def _matches(value: Json, pattern: str) -> bool:
    if not pattern or not isinstance(value, str):
        return True
    try:
        return regex.search(pattern, value, timeout=_PATTERN_SECONDS) is not None
    except regex.error:
        return True
    except TimeoutError:
        return False


def _plain(value: Json) -> Json:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return float(value.spelling) if isinstance(value, Number) else value
