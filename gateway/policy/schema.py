"""The policy's JSON Schema, for editors. `schema.json` is what `gateway schema` prints."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from gateway.policy.model import Policy

Schema = dict[str, Any]

# The loader reads every scalar as it was typed, so `0123` and `no` are fine as text.
_TEXT = {"type": ["string", "number", "boolean"]}
_VARIABLE = {"type": "string", "pattern": r"\$\{(\w+|file:[^{}]+)\}"}
_NAMES = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
_SHORTHANDS = {"Binding": _NAMES, "ValuesFile": _TEXT}


def policy_schema() -> Schema:
    schema = Policy.model_json_schema(schema_generator=_AsWritten)
    del schema["$defs"]["DataClass"]["properties"]["built_in"]
    del schema["properties"]["included_files"]
    return {"$schema": _AsWritten.schema_dialect, "title": "Gateway policy", **schema}


class _AsWritten(GenerateJsonSchema):
    """Admits what the loader does: shorthands, keys left blank, and `${VAR}` for any scalar."""

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return dict(_TEXT)

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        return {"anyOf": [super().float_schema(schema), _VARIABLE]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        return {"anyOf": [super().bool_schema(schema), _VARIABLE]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> Schema:
        return {"anyOf": [super().literal_schema(schema), _VARIABLE]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> Schema:
        is_names = schema["items_schema"][0]["type"] == "str"
        return dict(_NAMES) if is_names else super().tuple_schema(schema)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        return {"anyOf": [self.generate_inner(schema["schema"]), {"type": "null"}]}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        whole = super().model_schema(schema) | {"type": ["object", "null"]}
        del whole["title"]
        shorthand = _SHORTHANDS.get(schema["cls"].__name__)
        return {"anyOf": [shorthand, whole]} if shorthand else whole

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
