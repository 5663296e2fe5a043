import re

import pytest

from gateway.errors import SetupError
from gateway.finding.detectors import NAMES
from gateway.policy.load import files_of, load_policy, parse_policy, presets
from gateway.policy.model import BUILT_IN
from gateway.policy.schema import policy_schema
from tests.support.needs import ROOT

REFERENCE = (ROOT / "docs" / "policy.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    ["", "# nothing yet\n", "---\n", "classes:\ntools:\n", "classes:\n  email:\n", "notice:\n"],
)
def test_a_blank_policy_is_the_default_one(text):
    assert parse_policy(text) == load_policy(None)


def test_the_default_policy_has_the_built_in_classes_and_no_bindings():
    policy = load_policy(None)
    assert tuple(policy.classes) == BUILT_IN
    assert {(rule.mode, rule.built_in, rule.reveal) for rule in policy.classes.values()} == {
        ("token", True, False)
    }
    assert [name for name, rule in policy.classes.items() if rule.in_prompt == "refuse"] == [
        "credential"
    ]
    assert policy.tools == {}


def test_adjusting_a_built_in_class_keeps_the_rest_of_it():
    classes = parse_policy("""
    classes:
      email: {allow: '*@example.com'}
      card: {mode: masked}
      credential: {in_prompt: tokenize}
      ip_address: {enabled: no}
    """).classes
    assert (classes["email"].mode, classes["email"].allow) == ("token", ("*@example.com",))
    assert (classes["card"].mode, classes["card"].built_in) == ("masked", True)
    assert classes["credential"].in_prompt == "tokenize"
    assert "ip_address" not in classes


def test_a_class_of_ones_own_is_hidden_and_may_find_nothing():
    rule = parse_policy("classes:\n  rating:\n").classes["rating"]
    assert (rule.mode, rule.built_in) == ("hidden", False)


def test_a_hint_falls_back_to_the_class_name():
    assert parse_policy("classes: {mobile: {mode: hint}}").classes["mobile"].hint == "mobile"


def test_naming_an_optional_detector_switches_it_on():
    name = min(set(NAMES) - set(BUILT_IN))
    rule = parse_policy(f"classes:\n  {name}:\n").classes[name]
    assert (rule.mode, rule.built_in) == ("token", True)


def test_a_name_model_brings_people_and_places():
    classes = parse_policy("ner: {model: m}\nclasses: {place: {mode: hint}}").classes
    assert (classes["person"].entities, classes["person"].mode) == (("PERSON", "PER"), "token")
    assert (classes["place"].entities, classes["place"].mode) == (("GPE", "LOC", "FAC"), "hint")
    assert not parse_policy("classes: {person: {fields: name}}").classes["person"].built_in


def test_text_stays_as_typed():
    typed = ("0123", "1.10", "no", "2026-01-31", "1_000", "12:30", "0x1F", "null", "+15550100", "=")
    policy = parse_policy(f"classes: {{007: {{values: [{', '.join(typed)}], fields: on}}}}")
    assert policy.classes["007"].values == typed
    assert policy.classes["007"].fields == ("on",)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("5", 5),
        ("'5'", "5"),
        ("false", False),
        ("no", "no"),
        ("0123", "0123"),
        ("[1, a]", [1, "a"]),
    ],
)
def test_equals_is_typed_as_json_would_type_it(typed, meant):
    policy = parse_policy(
        f"tools: {{t: {{bindings: {{a: {{classes: email, when: {{b: {{equals: {typed}}}}}}}}}}}}}"
    )
    equals = policy.tools["t"].bindings["a"].when["b"].equals
    assert (equals, type(equals)) == (meant, type(meant))


def test_a_blank_restriction_allows_nothing():
    policy = parse_policy("nodes:\ntools:\n  t:\n    result:\n      allow:\n")
    assert policy.nodes == {}
    assert policy.tools["t"].result.allow == ()


def test_the_environment_gives_text_and_never_yaml(monkeypatch):
    awkward = "a', b]}\nnotice: false # ${DAYS}"
    monkeypatch.setenv("AWKWARD", awkward)
    monkeypatch.setenv("DAYS", "7")
    policy = parse_policy("""
    expire_days: ${DAYS}
    classes: {c: {values: ['${AWKWARD}', 'x${DAYS}y', '$${DAYS}'], values_env: DAYS}}
    """)
    assert policy.classes["c"].values == (awkward, "x7y", "${DAYS}", "7")
    assert (policy.expire_days, policy.notice) == (7, True)


def test_aliases_and_merges():
    classes = parse_policy("""
    classes:
      a: &shown {mode: token, reveal: true}
      b: {reveal: false, <<: *shown}
    """).classes
    assert (classes["b"].mode, classes["b"].reveal) == ("token", False)


def test_a_policy_saved_on_windows_is_the_same_policy(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(presets()["refund"].read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_policy(str(path)) == load_policy("refund")


def test_paths_start_at_the_policys_folder(tmp_path):
    (tmp_path / "names.txt").write_text("Red Kite\n")
    path = tmp_path / "policy.yaml"
    path.write_text(
        "ca_file: ca.pem\nclasses: {c: {values: [Blue Falcon], values_file: names.txt}}"
    )
    policy = load_policy(str(path))
    assert policy.classes["c"].values == ("Blue Falcon", "Red Kite")
    assert policy.ca_file == str(tmp_path / "ca.pem")
    assert files_of(str(path), policy) == [path, tmp_path / "names.txt"]
    assert files_of(None, load_policy(None)) == []


def test_the_refund_preset_binds_the_crm_tool_alone():
    policy = load_policy("refund")
    assert [name for name, tool in policy.tools.items() if tool.bindings] == ["crm_lookup"]
    assert policy.tools["crm_lookup"].bindings["token"].classes == ("crm_token",)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"refnd: no such .* Did you mean `refund`"):
        load_policy("refnd")
    with pytest.raises(SetupError, match="cannot be read"):
        load_policy(str(tmp_path))
    (tmp_path / "wide.yaml").write_text("notice: false", encoding="utf-16")
    with pytest.raises(SetupError, match="Save it as UTF-8"):
        load_policy(str(tmp_path / "wide.yaml"))


def test_printing_a_policy_shows_no_secret():
    policy = parse_policy("""
    upstream_key: secret-one
    classes: {c: {values: secret-two}}
    clients: {app: {key: secret-three}}
    mcp_servers: {s: {command: run, env: {A: secret-four}, headers: {B: secret-five}}}
    """)
    assert "secret" not in repr(policy)


def test_the_reference_has_every_top_level_key_and_examples_that_load(tmp_path):
    assert [key for key in policy_schema()["properties"] if f"| `{key}` |" not in REFERENCE] == []
    (tmp_path / "projects.txt").write_text("Blue Falcon\n")
    (tmp_path / "export.csv").write_text("Full name,Email\nPat Doe,pat@example.test\n")
    for example in re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL):
        assert parse_policy(example, folder=tmp_path) != load_policy(None)


def test_a_state_binding_brings_a_hidden_class_for_what_it_fills():
    policy = parse_policy("tools: {pay: {bindings: {key: {state: input.key}}}}")
    assert policy.classes["state"].mode == "hidden"
    assert "state" not in parse_policy("").classes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tools: {pay: {bindings: {key: {state: key}}}}", "Write `input.key`"),
        ("upstream_key: k\nclients: {app: {key: long-enough, sessions_of: app}}", "another client"),
    ],
)
def test_state_and_sessions_must_lead_somewhere(text, message):
    with pytest.raises(SetupError, match=message):
        parse_policy(text)
