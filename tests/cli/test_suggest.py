import json
import re

from gateway.policy.load import parse_policy
from gateway.server.run import configure
from gateway.server.settings import Settings
from tests.support import chat
from tests.support.harness import error_of
from tests.support.values import EMAIL

ASK = {"model": "m", "messages": [chat.user(f"Find {EMAIL}")]}


def calling(tool, key):
    return chat.answering(lambda seen: chat.assistant(None, (tool, {key: seen.token("email")})))


def refusal(tool, path, cls="email", reason="unbound", **more):
    call = {"tool": tool, "decision": "refused", "reason": reason}
    return json.dumps({"calls": [call | {"arguments": [{"path": path, "class": cls}]}], **more})


async def test_a_refused_call_is_fixed_by_its_message_and_by_suggest(run, start, provider):
    gateway = await start()
    provider.answer = calling("crm.find", "e-mail address")
    message = error_of(await gateway.post(ASK))["message"]
    await gateway.post(ASK)
    suggested = run("suggest", "--data-dir", str(gateway.data_dir)).stdout
    assert "# 2 refused calls" in suggested and EMAIL not in suggested
    for policy in (suggested, re.search("`(tools: .*?)`", message)[1]):
        fixed = await start(policy)
        assert EMAIL.encode() in (await fixed.post(ASK)).body
        assert 'decision="restored"' in await fixed.metrics()


def test_rotated_logs_count_and_risky_tools_are_flagged(run):
    files = {
        "audit.jsonl": f'{refusal("Bash", "command")}\n{{"cut short\n',
        "audit.jsonl.1": f"{refusal('Bash', 'command')}\n{refusal('find', 'who')}\n",
    }
    text = run("suggest", "--data-dir", ".", files=files).stdout
    assert re.search(
        r"WARNING: .*commands.*\n +# command: {classes: \[email\], within: shell}  # 2 refused calls",
        text,
    )
    assert text.count("WARNING") == 1 and "Skipped: 1 line" in text
    assert [list(rule.bindings) for rule in parse_policy(text).tools.values()] == [[], ["who"]]


def test_nothing_is_proposed_that_would_not_load_or_would_be_a_wildcard(run):
    lines = [
        refusal("*", "to"),
        refusal("find", "people.*"),
        refusal("find", "pay", "pay", stopped=[{"class": "pay", "action": "hidden"}]),
        refusal("x\ntools: {a: }\x1b[2J", "to", reason="damaged_token"),
    ]
    text = run("suggest", "--data-dir", ".", files={"audit.jsonl": "\n".join(lines)}).stdout
    assert parse_policy(text).tools == {} and "\x1b" not in text
    assert "pay is not a token class" in text and "damaged_token" in text


def test_with_the_policy_it_prints_the_merged_file(run):
    lines = [refusal("find", "a"), refusal("find", "b"), refusal("crm/get", "id", protocol="mcp")]
    policy = "tools: {find: {bindings: {a: email, b: phone}}}\nmcp_servers: {crm: {url: 'http://127.0.0.1:9'}}"
    files = {"audit.jsonl": "\n".join(lines), "p.yaml": policy}
    text = run("suggest", "--data-dir", ".", "--policy", "p.yaml", files=files).stdout
    merged = parse_policy(text)
    assert {k: b.classes for k, b in merged.tools["find"].bindings.items()} == {
        "a": ("email",),
        "b": ("phone", "email"),
    }
    assert merged.mcp_servers["crm"].tools["get"].bindings["id"].classes == ("email",)


def test_a_folder_without_a_log_is_named(run):
    assert "has no audit log" in str(run("suggest", "--data-dir", ".").exception)


def test_a_query_is_suggested_with_its_within(run):
    quoted = json.loads(refusal("lookup", "input", reason="needs_within"))
    quoted["calls"][0]["arguments"][0]["within"] = "sql"
    lines = [refusal("run_sql", "sql"), refusal("run_sql", "params"), json.dumps(quoted)]
    files = {
        "audit.jsonl": "\n".join(lines),
        "p.yaml": "tools: {lookup: {bindings: {input: email}}}",
    }
    tools = parse_policy(
        run("suggest", "--data-dir", ".", "--policy", "p.yaml", files=files).stdout
    ).tools
    withins = {path: b.within for rule in tools.values() for path, b in rule.bindings.items()}
    assert withins == {"sql": "sql", "params": None, "input": "sql"}


def test_a_strict_check_wants_to_know_what_surrounds_a_token_in_a_query(run):
    def checked(binding):
        files = {"p.yaml": f"tools: {{query_db: {{bindings: {{query: {binding}}}}}}}"}
        return run("check", "--strict", "p.yaml", files=files)

    assert checked("email").exit_code == 1 and "`within: sql`" in checked("email").output
    for within in ("sql", "text"):
        assert checked(f"{{classes: email, within: {within}}}").exit_code == 0


def observed(tool, path, cls="email", **more):
    line = json.loads(refusal(tool, path, cls, **more))
    return json.dumps({"observed": {"calls": line.pop("calls")}} | line)


KEPT = """\ufeff# Ours.\r
enforce: false  # for now\r
\r
# The key.\r
upstream_key: ${PROVIDER_KEY}\r
classes:\r
  code: {values: [0123, 1.10, no, 2026-01-31], fields: [code]}\r
tools:\r
  first: &shared {bindings: {to: phone}}\r
  second: *shared\r
  third: {<<: *shared}\r
  'crm_*': {result: {allow: [status]}, bindings: {id: phone}}\r
"""


def test_the_merged_file_keeps_what_was_written_and_widens_nothing_else(run, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "sk-never-printed")
    lines = [
        observed("second", "cc"),
        observed("third", "bcc"),
        observed("crm_get", "who", "code"),
        observed("fetch", "url"),
    ]
    files = {"audit.jsonl": "\r\n".join(lines), "p.yaml": KEPT}
    text = run("suggest", "--data-dir", ".", "--policy", "p.yaml", files=files).stdout
    assert "# Ours." in text and "# The key." in text and "sk-never" not in text
    merged = parse_policy(text)
    assert merged.enforce and merged.upstream_key == "sk-never-printed"
    assert (merged.classes["code"].values, merged.classes["code"].mode) == (
        ("0123", "1.10", "no", "2026-01-31"),
        "token",
    )
    assert {tool: list(rule.bindings) for tool, rule in merged.tools.items()} == {
        "first": ["to"], "second": ["to", "cc"], "third": ["to", "bcc"], "crm_*": ["id"], "crm_get": ["id", "who"], "fetch": [],
    }  # fmt: skip
    assert merged.tools["crm_get"].result.allow == ("status",)


def test_a_preset_is_extended_and_a_client_gets_its_own_file(run):
    deployment = "upstream_key: provider-key\nclients: {a: {key: key-of-team-a, policy: a.yaml, enforce: false}, b: {key: key-of-team-b}}"
    lines = [observed("mail", "to", caller="a"), observed("find", "who", caller="b")]
    files = {"audit.jsonl": "\n".join(lines), "p.yaml": deployment, "a.yaml": "# Team A\n"}
    own = run(
        "suggest", "--data-dir", ".", "--policy", "p.yaml", "--client", "a", files=files
    ).stdout
    assert (
        "# Team A" in own and "enforce: true" in own and list(parse_policy(own).tools) == ["mail"]
    )
    assert list(
        parse_policy(run("suggest", "--data-dir", ".", "--policy", "p.yaml").stdout).tools
    ) == ["find"]
    assert (
        "crm_lookup"
        in parse_policy(run("suggest", "--data-dir", ".", "--policy", "refund").stdout).tools
    )


def test_without_a_policy_it_adds_to_the_one_last_served(run, tmp_path):
    files = {"audit.jsonl": observed("find", "who"), "p.yaml": "classes: {code: {fields: [code]}}"}
    run("check", "p.yaml", files=files)
    configure(Settings(data_dir=tmp_path, policy="p.yaml"))
    merged = parse_policy(run("suggest", "--data-dir", ".").stdout)
    assert "code" in merged.classes and "find" in merged.tools
