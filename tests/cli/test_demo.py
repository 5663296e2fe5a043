import pytest
from click.testing import CliRunner

from gateway.cli import gateway
from gateway.demo.story import CRM_TOKEN, EMAIL
from gateway.policy import load


@pytest.mark.parametrize("columns", [80, 120])
def test_the_demo_keeps_every_promise_and_fits(columns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(gateway, ["demo"], env={"COLUMNS": str(columns)})
    assert result.exit_code == 0, result.output
    assert result.output.count("  ok  ") == 4
    assert EMAIL in result.output and CRM_TOKEN in result.output
    assert "[[p:crm_token:" in result.output and "tool_call_refused" in result.output
    assert columns - 2 <= max(map(len, result.output.splitlines())) <= columns
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[internalScore]", "[another]", "FAILED LEAK: internalScore"),
        ("[crmToken]", "[another]", "FAILED crm_lookup"),
        ("tools:\n", "tools:\n  web_search: {bindings: {query: crm_token}}\n", "FAILED web_search"),
        ("  crm_lookup:\n", "  another:\n", "FAILED crm_lookup"),
    ],
)
def test_the_demo_fails_when_a_promise_is_broken(old, new, complaint, monkeypatch):
    weakened = load.parse_policy(load.presets()["refund"].read_text().replace(old, new))
    monkeypatch.setattr(load, "load_policy", lambda source: weakened)
    result = CliRunner().invoke(gateway, ["demo"])
    assert result.exit_code == 1
    assert complaint in result.output
