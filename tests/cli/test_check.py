import pytest

from gateway.policy.load import presets

POLICY = """
classes:
  secret: {values: [Zq7-vault-93KfLm], fields: [crmToken], mode: token}
  pay: {fields: [salary]}
tools:
  lookup:
    bindings:
      token: {classes: [secret], when: {limit: {equals: 5}}}
  think: {unbound: keep}
mcp_servers:
  crm: {url: 'http://127.0.0.1:9/mcp', tools: {find: {bindings: {id: secret}}}}
"""
NODES = """
nodes: {agent: {reads: [input], tools: [pay]}, blind: {tools: [pay]}}
tools: {pay: {bindings: {key: {state: input.key}}}}
"""


def check(run, policy, *flags):
    return run("check", "p.yaml", *flags, files={"p.yaml": policy})


@pytest.mark.parametrize("preset", presets())
def test_a_preset_is_checked_by_name(run, preset):
    assert run("check", preset).exit_code == 0


def test_the_starter_has_no_warning_and_passes_its_tests(run):
    result = check(run, run("init").stdout, "--strict")
    assert result.exit_code == 0 and "3 tests, 0 failed" in result.output


def test_the_table_gives_destinations_and_no_value(run):
    output = check(run, POLICY).output
    assert "lookup(token) depending on limit" in output and "crm/find(id)" in output
    assert "1 registered" in output and "Zq7" not in output


@pytest.mark.parametrize(
    ("policy", "case", "outcome"),
    [
        (POLICY, "call: lookup, arguments: {token: <secret>, limit: 5}", "allowed"),
        (POLICY, "call: lookup, arguments: {token: <secret>, limit: 6}", "refused"),
        (POLICY, "call: lookup, arguments: {token: <email>, limit: 5}", "refused"),
        (POLICY, "call: think, arguments: {about: <secret>}", "kept"),
        (POLICY, "call: shell, arguments: echo <secret>", "refused"),
        (POLICY, "call: save, arguments: {pay: <pay>}", "refused"),
        (POLICY, "call: save, arguments: {note: Zq7-vault-93KfLm}", "refused"),
        (POLICY, "call: crm/find, arguments: {id: <secret>}", "allowed"),
        (NODES, "call: pay, node: agent, state: {input: {key: Zq7-1}}", "allowed"),
        (NODES, "call: pay, node: blind, state: {input: {key: Zq7-1}}", "refused"),
    ],
)
def test_a_call_passes_only_as_what_it_is(run, policy, case, outcome):
    for expected in ("allowed", "kept", "refused"):
        result = check(run, f"{policy}tests: [{{{case}, expect: {expected}}}]")
        assert result.exit_code == (expected != outcome), result.output
        assert "The policy loads" in result.output and "Zq7" not in result.output


def test_a_failing_test_quotes_no_value(run):
    case = "{name: Hide Falcon9, send: 'Falcon9 of a@b.io', hides: Falcon9, shows: a@b.io}"
    result = check(run, f"tests: [{case}]")
    assert result.exit_code == 1
    assert "entry 1 of `hides`" in result.output and "entry 1 of `shows`" in result.output
    assert "Falcon9" not in result.output and "a@b.io" not in result.output


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("send: Falcon9", "checks nothing"),
        ("send: text, hides: [Falcon9]", "not in `send`"),
        ("call: x", "go together"),
        ("call: x, arguments: {a: <emial>}, expect: refused", "Did you mean `email`"),
        ("call: x, expect: refused, node: n", "no node"),
        ("cal: x", "Did you mean `call`"),
    ],
)
def test_a_test_that_could_not_fail_does_not_load(run, case, message):
    error = str(check(run, f"tests:\n  - {{{case}}}").exception)
    assert error.startswith("p.yaml:2:") and message in error and "Falcon9" not in error


@pytest.mark.parametrize(
    ("policy", "warning"),
    [
        ("tools: {Bash: {bindings: {command: email}}}", "run commands"),
        ("tools: {httpGet: {bindings: {url: email}}}", "reach the network"),
        ("tools: {'*': {bindings: {to: email}}}", "never names"),
        ("tools: {note: {bindings: {'**': email}}}", "picks the argument"),
        ("tools: {login: {bindings: {key: credential}}}", "any detected key"),
        ("classes: {card: {enabled: false}}", "disabled"),
        ("classes: {email: {allow: ['*@*']}}", "protects nothing"),
        ("classes: {empty: {mode: token}}", "no fields"),
        ("upstream: http://llm.example.com/v1", "plain http"),
    ],
)
def test_risky_rules_warn_and_fail_only_when_strict(run, policy, warning):
    result = check(run, policy)
    assert result.exit_code == 0 and warning in result.output
    assert check(run, policy, "--strict").exit_code == 1
