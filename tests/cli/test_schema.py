import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from gateway.policy.load import presets

SHIPPED = json.loads(files("gateway.policy").joinpath("schema.json").read_text())


def is_valid(text):
    return Draft202012Validator(SHIPPED).is_valid(yaml.safe_load(text))


def test_the_shipped_schema_is_current(run):
    Draft202012Validator.check_schema(SHIPPED)
    advice = "Run: gateway schema > gateway/policy/schema.json"
    assert json.loads(run("schema").stdout) == SHIPPED, advice


@pytest.mark.parametrize(
    "text",
    [
        "",
        "classes: {a: {fields: one, values: [4711], values_file: v.txt}, email: }",
        "tools: {t: {bindings: {a: email, b: [email], c: {classes: email}}}, u: }",
        "notice: '${NOTICE}'\nnodes:\nlimits: {body_bytes: 5}",
        *(path.read_text() for path in presets().values()),
    ],
)
def test_it_accepts_the_shorthands(text):
    assert is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        "clases: {}",
        "classes: {a: {mode: tokens}}",
        "classes: {a: {built_in: true}}",
        "tools: {t: {bindings: {a: {class: email}}}}",
    ],
)
def test_it_rejects_mistakes(text):
    assert not is_valid(text)
