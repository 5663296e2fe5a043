import pytest
from click.testing import CliRunner

from gateway.cli import gateway
from gateway.errors import SetupError


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in an empty folder. `files` are written there first."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        result = CliRunner().invoke(gateway, arguments, input=stdin, env={"COLUMNS": "120"})
        if not isinstance(result.exception, SystemExit | SetupError | None):
            raise result.exception
        return result

    return run
