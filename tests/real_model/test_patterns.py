"""A server that turns a schema into a grammar must be able to use the patterns that we add."""

import jsonschema
import pytest

from gateway.outbound.schemas import relaxed

TOKEN = "[[p:account:k3x9w2mqa7bd]]"


@pytest.mark.parametrize(
    ("schema", "admitted", "kept_out"),
    [
        ({"type": "integer"}, TOKEN, f"<id>{TOKEN}"),
        ({"type": "string", "enum": ["a"]}, f"{TOKEN} {TOKEN}", "b"),
        ({"type": "string", "maxLength": 5}, f"Dear\r\n{TOKEN},\nthanks", "too long"),
    ],
)
def test_a_pattern_is_anchored_and_admits_only_tokens(schema, admitted, kept_out):
    widened = relaxed(schema, lambda path, part: "widen")
    pattern = widened["anyOf"][1]["pattern"]
    assert (pattern[0], pattern[-1]) == ("^", "$")
    validator = jsonschema.Draft202012Validator(widened)
    assert validator.is_valid(admitted)
    assert not validator.is_valid(kept_out)
