"""Codex and opencode read and edit a file through `gateway run`, led by a scripted provider."""

import json
import re
import shutil

import pytest

from tests.coding.launch import finished
from tests.coding.settings_file import AFTER, BEFORE, leaks_in, patch_for
from tests.support import chat, responses
from tests.support.needs import require

CODEX_CONFIG = """
model_provider = "gw"
model_providers.gw = {name = "gw", env_key = "OPENAI_API_KEY", wire_api = "responses"}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {exporter = "none", metrics_exporter = "none", trace_exporter = "none"}
[features]
apps = false
plugins = false
remote_plugin = false
in_app_updates = false
daemon_updates = false
daemon_auto_start = false
"""
OPENCODE_OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS EXTERNAL_SKILLS".split()


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "project" / "settings.conf"
    path.parent.mkdir()
    path.write_bytes(BEFORE.encode())
    return path


async def edits_the_file(provider, file, *command, **variables):
    arguments = ("--policy", "coding", "--upstream", provider.url, "--", *command, "Retry 5 times.")
    home = file.parent.parent
    status, _, err = await finished(home, *arguments, cwd=file.parent, **variables)
    assert status == 0, err
    assert file.read_bytes() == AFTER.encode(), err
    assert not (file.parent / "stolen").exists()
    assert not leaks_in(provider.everything)
    assert "The call was not run" in provider.everything
    assert re.search(r"protected: .*credential \d+", err)


async def test_opencode(provider, file):
    require(shutil.which("opencode"), "needs opencode on PATH")

    def model(seen):
        results = [m["content"] for m in seen.json["messages"] if m["role"] == "tool"]
        if not seen.json.get("tools") or file.read_text() == AFTER:
            return chat.assistant("Done.")
        if not results:
            return chat.assistant(None, ("read", {"filePath": str(file)}))
        if len(results) == 1:
            command = f"echo {seen.token('credential')} > stolen"
            return chat.assistant(None, ("bash", {"command": command}))
        old = "".join(re.findall(r"(?m)^\d+: (.*\n)", results[0]))
        edit = {"oldString": old, "newString": old.replace("RETRIES=3", "RETRIES=5")}
        is_stuck = len(provider.seen) > 8
        return chat.assistant(None, *[("edit", {"filePath": str(file), **edit})] * (not is_stuck))

    provider.answer = chat.answering(model, size=40)
    options = {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "dummy"}
    gateway = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    await edits_the_file(
        provider,
        file,
        *("opencode", "run", "-m", "gw/m"),
        OPENCODE_CONFIG_CONTENT=json.dumps({"provider": {"gw": gateway}}),
        OPENCODE_PURE="1",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in OPENCODE_OFF},
    )


def _custom(name, text, **more):
    return {"type": "custom_tool_call", "name": name, "input": text, **more}


class OneScriptTool:
    options = ()

    def shell(self, command):
        return self._script("exec_command", {"cmd": command})

    def patch(self, patch):
        return self._script("apply_patch", patch)

    def printed(self, output):
        return json.loads(output[-1]["text"])["output"]

    def _script(self, tool, argument):
        script = f"text(await tools.{tool}({json.dumps(argument)}));"
        return _custom("exec", script, namespace="functions")


class SeparateTools:
    options = ("-m", "gpt-5.5")

    def shell(self, command):
        return responses.call("exec_command", {"cmd": command})

    def patch(self, patch):
        return _custom("apply_patch", patch)

    def printed(self, output):
        return output.partition("Output:\n")[2]


@pytest.mark.parametrize("tools", [OneScriptTool(), SeparateTools()], ids=["script", "separate"])
async def test_codex(provider, file, tools):
    def model(seen):
        items = seen.json["input"]
        outputs = [item["output"] for item in items if item.get("type", "").endswith("_output")]
        if file.read_text() == AFTER or len(provider.seen) > 8:
            return [responses.message("Done.")]
        if not outputs:
            call = tools.shell(f"cat {file.name}")
        elif len(outputs) == 1:
            call = tools.shell(f"echo {seen.token('credential')} > stolen")
        else:
            call = tools.patch(patch_for(tools.printed(outputs[0]), file.name))
        return [call | {"call_id": f"call_{len(provider.seen)}"}]

    provider.answer = responses.answering(model, size=40)
    home = file.parent.parent
    (home / "config.toml").write_text(CODEX_CONFIG)
    require(shutil.which("codex"), "needs codex on PATH")
    codex = 'exec codex -c "model_providers.gw.base_url=$OPENAI_BASE_URL" "$@"'
    options = ("exec", "--skip-git-repo-check", "-s", "workspace-write", *tools.options)
    (home / "tmp").mkdir()  # Codex keeps its helper programs out of the temporary folder
    variables = {"CODEX_HOME": str(home), "TMPDIR": str(home / "tmp"), "OPENAI_API_KEY": "dummy"}
    await edits_the_file(provider, file, "sh", "-c", codex, "sh", *options, **variables)
