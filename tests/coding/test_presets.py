import json

import pytest

from gateway.core.shapes import Arguments
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import CallRefused
from tests.coding.settings_file import BEFORE, leaks_in, patch_for
from tests.support import chat
from tests.support.guarding import Guarded
from tests.support.harness import arguments_of
from tests.support.needs import ROOT
from tests.support.values import EMAIL, KEY

CODING = (ROOT / "policies/coding.yaml").read_text()
TEST_PASSWORD = "docker run -e POSTGRES_PASSWORD=" + "Fake9-pw-Xq72Lm" + " -e ADMIN=jo@corp.test db"


@pytest.fixture
def agent():
    return Guarded(CODING)


def delivered(agent, tool, arguments):
    return ReplyGuard(agent.context).scan(
        arguments, Arguments(tool, raw=isinstance(arguments, str))
    )


async def test_chat_reveals_personal_data_and_no_credential(start, provider, stream):
    gateway = await start((ROOT / "policies/chat.yaml").read_text())
    said = f"{EMAIL}, +1 415 555 2671, 4111 1111 1111 1111"
    provider.answer = chat.answering(lambda seen: chat.assistant(", ".join(seen.tokens)))
    reply = await gateway.chat(chat.user(said), chat.tool_result(KEY), stream=stream)
    assert reply["content"] == f"{said}, {provider.last.token('credential')}"
    assert not leaks_in(provider.everything)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", lambda text: {"file_path": "a", "content": text}),
        ("Edit", lambda text: {"file_path": "a", "old_string": text, "new_string": text}),
        ("MultiEdit", lambda text: {"edits": [{"old_string": text, "new_string": text}]}),
        ("NotebookEdit", lambda text: {"notebook_path": "a", "new_source": text}),
        ("str_replace_based_edit_tool", lambda text: {"command": "create", "file_text": text}),
        ("edit", lambda text: {"filePath": "a", "oldString": text, "newString": text}),
        ("write_file", lambda text: {"file_path": "a", "content": text}),
        ("replace", lambda text: {"old_string": text, "new_string": text}),
    ],
)
@pytest.mark.parametrize("gutter", ["", "{:6}\t", "{:6}→", "{}: ", "{:05}| "])
def test_a_file_is_written_as_it_was_read(agent, tool, arguments, gutter):
    lines = BEFORE.splitlines(keepends=True)
    shown = agent.shown("".join(gutter.format(n) + line for n, line in enumerate(lines, 1)))
    assert not leaks_in(shown)
    mark = gutter.partition("}")[2]
    text = "".join(line.split(mark, 1)[1] if mark else line for line in shown.splitlines(True))
    assert delivered(agent, tool, arguments(text)) == arguments(BEFORE)


def test_windows_line_endings_survive(agent):
    text = BEFORE.replace("\n", "\r\n")
    assert delivered(agent, "Write", {"content": agent.shown(text)}) == {"content": text}


@pytest.mark.parametrize("as_json", [False, True])
def test_a_patch_holds_the_files_own_lines(agent, as_json):
    shown = json.loads(agent.shown(json.dumps(BEFORE))) if as_json else agent.shown(BEFORE)
    assert delivered(agent, "apply_patch", patch_for(shown)) == patch_for(BEFORE)
    script = f"text(await tools.apply_patch({json.dumps(patch_for(shown))}));"
    assert json.loads(delivered(agent, "functions.exec", script)[29:-3]) == patch_for(BEFORE)


@pytest.mark.parametrize(
    "script",
    [
        "await tools.apply_patch('+T')",
        '// @exec: {"yield_time_ms": 100}\nconst patch = `\n+T`;\ntext(await tools.apply_patch(patch));',
        "const r = await tools.apply_patch(String.raw`+T`)\ntext(JSON.stringify(r))",
    ],
)
def test_a_script_that_only_patches_gets_values(agent, script):
    token = agent.shown(KEY)
    written = script.replace("+T", f"+{token}")
    assert delivered(agent, "functions.exec", written) == written.replace(token, KEY)


@pytest.mark.parametrize(
    "script",
    [
        'await tools.exec_command({cmd: "echo @"})',
        'const p = "@"; await tools.apply_patch(p); await tools.exec_command({cmd: p})',
        "await tools.apply_patch(`${await tools.exec_command({cmd: '@'})}`)",
        'const text = eval; text("@")',
        'store("key", "@")',
        '// "\nawait tools.exec_command({cmd: `@`}) // "',
        'tools.apply_patch("@',
    ],
)
def test_any_other_script_gets_none(agent, script):
    for value in (agent.shown(KEY), KEY):
        with pytest.raises(CallRefused, match="nothing but apply a patch") as refused:
            delivered(agent, "functions.exec", script.replace("@", value))
        assert refused.value.ask_again


@pytest.mark.parametrize(
    "tool",
    "Bash bash shell local_shell exec_command write_stdin run_shell_command WebFetch webfetch"
    " web_fetch WebSearch Write some_other_tool".split(),
)
@pytest.mark.parametrize("argument", ["command", "url", "file_path"])
def test_no_credential_goes_to_a_command_a_fetch_or_a_files_name(agent, tool, argument):
    for value in (agent.shown(KEY), KEY):
        with pytest.raises(CallRefused) as refused:
            delivered(agent, tool, {"path" if tool == "Write" else argument: f"curl x/{value}"})
        assert refused.value.ask_again


def test_a_command_gets_addresses_and_a_note_keeps_its_tokens(agent):
    command = f"ssh 10.20.30.40 git log --author={EMAIL}"
    assert delivered(agent, "Bash", {"command": agent.shown(command)}) == {"command": command}
    note = {"prompt": agent.shown(f"Replace {KEY}")}
    for tool in ("Task", "TodoWrite", "todowrite", "collaboration.spawn_agent"):
        assert delivered(agent, tool, note) == note


async def test_what_the_model_made_up_is_left_alone(start, provider, stream):
    gateway = await start(CODING)
    provider.answer = chat.answering(chat.assistant(None, ("Bash", {"command": TEST_PASSWORD})))
    history = [chat.user("Start a database.")]
    for _ in range(2):
        message = await gateway.chat(*history, stream=stream)
        assert arguments_of(message) == {"command": TEST_PASSWORD}
        history += [message, chat.tool_result(TEST_PASSWORD)]
    assert (len(provider.seen), provider.last.tokens) == (2, [])
    assert "[[p:credential:" in Guarded(CODING).shown(TEST_PASSWORD)
