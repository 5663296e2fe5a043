import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.files import docx, everything_in, pdf
from tests.support.provider import TOKEN

POLICY = {"p.yaml": "classes: {who: {fields: [name], mode: token}, pay: {fields: [salary]}}"}
TEXT = 'Ann Lee again: {"name": "Ann Lee", "salary": 91000.10}'
TOOL = {"name": "find_person"}
USER = [{"role": "user", "content": TEXT}]
REQUESTS = {
    "chat": {"messages": USER, "tools": [{"type": "function", "function": TOOL}]},
    "messages": {"messages": USER, "tools": [TOOL | {"input_schema": {"type": "object"}}]},
    "responses": {"model": "m", "input": USER, "tools": [TOOL | {"type": "function"}]},
    "bedrock": {
        "messages": [{"role": "user", "content": [{"text": TEXT}]}],
        "toolConfig": {"tools": [{"toolSpec": TOOL}]},
    },
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": TEXT}]}],
        "tools": [{"functionDeclarations": [TOOL]}],
    },
}
PATHS = {
    "chat": "chat/completions",
    "gemini": "models/m:generateContent",
    "bedrock": "model/m/converse",
}


def preview(run, text, *flags):
    return run("preview", "--policy", "p.yaml", *flags, stdin=text, files=POLICY)


@pytest.mark.parametrize("protocol", REQUESTS)
async def test_a_request_is_shown_as_the_provider_would_get_it(run, start, provider, protocol):
    body = json.dumps(REQUESTS[protocol])
    gateway = await start(POLICY["p.yaml"])
    await gateway.post(body.encode(), path=f"/v1/{PATHS.get(protocol, protocol)}")
    result = json.loads(preview(run, body, "--json").stdout)
    assert result["read_as"] == protocol
    assert TOKEN.sub("T", result["text"]) == TOKEN.sub("T", provider.last.raw.decode())
    assert "find_person" in result["text"] and "Ann Lee" not in result["text"]
    assert {"class": "who", "action": "token", "count": 2} in result["replaced"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (TEXT, 'T again: {"name": "T", "salary": "[hidden]"}\n'),
        ('{\n "name": "Ann Lee",\n "n": 1.10\n}', '{\n "name": "T",\n "n": 1.10\n}\n'),
        ('\ufeff{"a": "Ann Lee"}\r\n\r\n{"name": "Ann Lee"}\r\n', '{"a": "T"}\n{"name": "T"}\n'),
        ("name,salary\nAnn Lee,91000\n", "name,salary\nT,[hidden]\n"),
        ('{"name": "Ann Lee", "name": "Bo Ek"}', '{"name": "T", "name": "T"}\n'),
        ("\x1b]0;title\x07\x9b2J\rover", "\\u001b]0;title\\u0007\\u009b2J\\u000dover\n"),
        ("", "\n"),
    ],
)
def test_any_text_keeps_its_layout_and_nothing_is_stored(run, tmp_path, text, shown):
    assert TOKEN.sub("T", preview(run, text).stdout) == shown
    assert os.listdir(tmp_path) == ["p.yaml"]


def test_a_value_that_a_later_request_declares_shows_in_none(run):
    first = {"messages": [{"role": "user", "content": "about Ann Lee"}]}
    result = preview(run, f"{json.dumps(first)}\n{json.dumps(REQUESTS['chat'])}\n")
    assert "Ann Lee" not in result.output and len(result.stdout.splitlines()) == 2
    assert "3 who (token)" in result.stderr


def test_a_credential_for_the_provider_is_not_printed(run):
    body = {"messages": USER, "mcp_servers": [{"name": "a", "authorization_token": "opaque-one"}]}
    output = preview(run, json.dumps(body)).output
    assert "passed to the provider" in output and "opaque-one" not in output


def test_a_request_that_would_be_refused_says_why(run):
    key = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z" * 2
    result = preview(run, json.dumps({"messages": [{"role": "user", "content": key}]}), "--json")
    assert result.exit_code == 1 and key not in result.output
    assert json.loads(result.stdout)["error"]["code"] == "credential_in_prompt"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("name: Ann".encode("utf-16"), (), "UTF-8"),
        ("name: Ann".encode("utf-16-le"), (), "UTF-8"),
        ("not JSON", ("--as", "chat"), "no chat request"),
    ],
)
def test_what_cannot_be_read_is_named(run, text, flags, message):
    assert message in str(preview(run, text, *flags).exception)


def test_a_terminal_gets_colour_and_a_bar_on_long_work(tmp_path):
    (tmp_path / "long.txt").write_text("a@b.io " + "word " * 110_000)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gateway", "preview", tmp_path / "long.txt"]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        output = b""
        while b"Replaced:" not in output[-200:]:
            output += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"Reading" in output and b"\x1b[36m\x1b[1m[[p:email:" in output


@pytest.mark.parametrize("make", [docx, pdf])
def test_a_document_is_shown_and_can_be_written(run, tmp_path, make):
    result = run("preview", "a", "-o", "b", files={"a": make("Write to a.b@c.io")})
    assert result.stdout.startswith("Write to [[p:email:")
    written = everything_in((tmp_path / "b").read_bytes())
    assert (result.stdout.strip() in written, "a.b@c.io" in written) == (True, False)
    assert "overwrite" in run("preview", "a", "-o", "./a").stderr


def test_a_damaged_document_is_named_and_nothing_is_written(run, tmp_path):
    result = run("preview", "a.pdf", "-o", "b", files={"a.pdf": b"%PDF-1.7"})
    assert "the file a.pdf cannot be inspected: it is damaged" in result.stderr
    assert (result.exit_code, (tmp_path / "b").exists()) == (1, False)
