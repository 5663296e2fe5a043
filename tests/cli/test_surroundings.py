"""What a command says when its streams, folders or keys are not as it expects."""

import os
import shlex
import subprocess

import pytest

from tests.support.process import COMMAND
from tests.support.serving import until_ready


@pytest.fixture
def shell(tmp_path):
    def shell(arguments):
        command = f"{shlex.join(COMMAND)} {arguments}"
        return subprocess.run(command, capture_output=True, text=True, **shell.options)

    variables = {"GATEWAY_DATA_DIR": str(tmp_path / "data"), "GATEWAY_PORT": "0"}
    shell.options = {"shell": True, "cwd": tmp_path, "env": variables}
    return shell


@pytest.fixture
def with_a_vault(shell):
    with until_ready(f"exec {shlex.join(COMMAND)} serve", **shell.options):
        pass


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("keygen >&-", "Standard output is closed"),
        ("vault erase <&-", "No value was given"),
        ("vault backup missing/copy", "missing/copy: its folder is missing"),
        pytest.param(
            "keygen >/dev/full",
            "No space left on device",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Linux only"),
        ),
    ],
)
def test_one_line_names_the_cause(shell, arguments, says):
    done = shell(arguments)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and says in line


def test_a_backup_still_opens_after_the_folders_key_is_rotated(shell, with_a_vault, tmp_path):
    assert shell("vault backup copy").returncode == 0
    rotated = shell("vault rotate-key")
    (old,) = tmp_path.glob("data/master.key.until-*")
    assert str(old) in rotated.stdout and old.stat().st_mode & 0o777 == 0o600
    assert "does not match the backup" in shell("vault restore copy").stderr
    assert "Restored" in shell(f"vault restore copy --next-key-file {old}").stdout


def test_a_file_that_is_no_backup_is_named(shell, with_a_vault, tmp_path):
    (tmp_path / "notes.txt").write_text("plain words\n" * 100)
    assert "Cannot open the backup: notes.txt:" in shell("vault restore notes.txt").stderr
