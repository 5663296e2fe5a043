import json
import signal
import sys

import pytest

from tests.coding.launch import finished, launched
from tests.support.values import EMAIL

ASK_EVERY_VENDOR = f"""
import json, os, urllib.request
message = {{"role": "user", "content": "{EMAIL}"}}
for variable, path, body in [
    ("OPENAI_BASE_URL", "/chat/completions", {{"messages": [message]}}),
    ("ANTHROPIC_BASE_URL", "/v1/messages", {{"messages": [message]}}),
    ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:generateContent", {{"contents": "{EMAIL}"}}),
]:
    url, headers = os.environ[variable] + path, {{"authorization": "Bearer dummy"}}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
"""


@pytest.mark.parametrize("prefix", ["", "/team/v2"])
async def test_requests_go_protected_to_where_they_went_before(provider, tmp_path, prefix):
    variables = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    earlier = dict.fromkeys(variables, provider.url + prefix)
    provider.answer = {}
    status, out, err = await finished(tmp_path, sys.executable, "-c", ASK_EVERY_VENDOR, **earlier)
    assert (status, out) == (0, ""), err
    assert [seen.path.removeprefix(prefix) for seen in provider.seen] == [
        "/chat/completions",
        "/v1/messages",
        "/v1beta/models/m:generateContent",
    ]
    assert all(seen.headers["authorization"] == "Bearer dummy" for seen in provider.seen)
    assert EMAIL not in provider.everything + err
    assert "protected: email 3" in err


async def test_the_command_gets_no_master_key_and_gives_its_status(provider, tmp_path):
    script = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    key = "gwk_" + "A1b2" * 10 + "A1A"
    arguments = ("--upstream", provider.url, "--", sys.executable, "-c", script)
    status, out, err = await finished(tmp_path, *arguments, GATEWAY_KEY=key)
    assert status == 7, err
    assert key not in out
    assert json.loads(out)["OPENAI_AGENTS_DISABLE_TRACING"] == "1"
    assert "no request came through" in err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_is_passed_on(provider, tmp_path, number):
    script = "import time; time.sleep(0.2); print(flush=True); time.sleep(20)"
    process = await launched(tmp_path, "--upstream", provider.url, sys.executable, "-c", script)
    await process.stdout.readline()
    process.send_signal(number)
    await process.communicate()
    assert process.returncode == 128 + number


async def test_a_missing_program_is_named(provider, tmp_path):
    status, _, err = await finished(tmp_path, "--upstream", provider.url, "no-such-program")
    assert (status, err) == (127, "Error: Cannot run no-such-program: No such file or directory.\n")


async def test_codex_is_told_the_url_in_its_own_way(provider, tmp_path):
    codex = tmp_path / "codex"
    codex.write_text('#!/bin/sh\necho "$@" "$OPENAI_BASE_URL"')
    codex.chmod(0o700)
    _, out, _ = await finished(tmp_path, "--upstream", provider.url, str(codex), "exec")
    url = out.split()[-1]
    assert out == f'-c openai_base_url="{url}" exec {url}\n'


async def test_bedrocks_clients_are_pointed_at_a_gateway_that_serves_them(provider, tmp_path):
    (tmp_path / "p.yaml").write_text(
        f"upstreams: [{{url: '{provider.url}', protocols: [bedrock]}}]"
    )
    script = "echo $GATEWAY_URL $AWS_ENDPOINT_URL_BEDROCK_RUNTIME $ANTHROPIC_BEDROCK_BASE_URL"
    _, out, _ = await finished(
        tmp_path, "--policy", str(tmp_path / "p.yaml"), "--", "sh", "-c", script
    )
    assert out.split() == [out.split()[0]] * 3
