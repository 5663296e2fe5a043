"""Every policy in the docs is loaded, and every `gateway` command in them is run.

A policy is a `yaml` block, and a command is a line of a `sh` or `bash` block. A block that needs
something outside the checkout has `<!-- not run: reason -->` on the line before it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from jsonschema import validate

from gateway.authoring.cases import run_case
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy
from gateway.policy.schema import policy_schema
from gateway.vault.keys import new_key
from tests.support.files import docx
from tests.support.inspector import RECORD
from tests.support.needs import ROOT
from tests.support.serving import until_ready

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*.md")),
]
FENCE = re.compile(
    r"^(?: *(<!-- not run[^\n]*)\n+)? *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL
)
COMMAND = re.compile(
    r"""(?:\$ )?((?:\w+=(?:"[^"]*"|\S*) )*(?:[^#]*\| *)?)(?:\S+/bin/)?(gateway .*)"""
)
FILES = {
    "policy.yaml": (ROOT / "policies/refund.yaml").read_text(),
    "sample.json": json.dumps(RECORD),
    "sample.csv": "name,salary\nAnn Lee,91000\n",
    "request.json": json.dumps({"messages": [{"role": "user", "content": json.dumps(RECORD)}]}),
}


def blocks(*languages):
    for page in PAGES:
        text = page.read_text()
        for match in FENCE.finditer(text):
            if match[2] in languages and not match[1]:
                line = text.count("\n", 0, match.start()) + 1
                yield f"{page.relative_to(ROOT)}:{line}", textwrap.dedent(match[3])


def commands_in(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [match[1] + match[2] for line in lines if (match := COMMAND.fullmatch(line.strip()))]


POLICIES = dict(blocks("yaml"))
SCRIPTS = {place: found for place, text in blocks("sh", "bash") if (found := commands_in(text))}


def test_the_docs_were_found():
    assert len(POLICIES) > 5 and len(SCRIPTS) > 5


def supply_values_files(written, folder):
    for rule in (written.get("classes") or {}).values():
        source = (rule or {}).get("values_file")
        if source:
            source = {"path": source} if isinstance(source, str) else source
            columns = source.get("columns", ["heading"])
            header = columns if isinstance(columns, str) else ",".join(columns)
            (folder / source["path"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / source["path"]).write_text(f"{header}\nBlue Falcon\n")


@pytest.mark.parametrize("place", POLICIES)
def test_a_policy_loads_fits_the_schema_and_passes_its_tests(place, tmp_path, monkeypatch):
    text = POLICIES[place]
    for name in re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b|(?<=\$\{)\w+", text):
        monkeypatch.setenv(name, f"http://127.0.0.1:9/{name}" if "URL" in name else f"set-{name}")
    text = re.sub(r"(?<=\$\{file:)[^}]*/", "", text)
    for name in re.findall(r"\$\{file:([^}]+)", text):
        (tmp_path / name).write_text(f"content-of-{name}\n")
    written = yaml.safe_load(text)
    supply_values_files(written, tmp_path)
    policy = parse_policy(text, place, tmp_path)
    validate(written, policy_schema())
    assert [f for case in policy.tests for f in run_case(Guard(policy), case).failures] == []


@pytest.fixture(scope="module")
def home_after_serving(tmp_path_factory):
    """Commands that read the data folder find it as one run of the gateway leaves it."""
    home = tmp_path_factory.mktemp("home")
    key = new_key()
    with until_ready(["gateway", "serve"], env=environment(home, key)):
        return home, key


def environment(home, key):
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": programs, "HOME": str(home), "GATEWAY_PORT": "0", "GATEWAY_KEY": key}


@pytest.mark.parametrize("place", SCRIPTS)
def test_the_commands_of_a_block_run(place, tmp_path, home_after_serving):
    """No request is sent to a gateway that starts, so none goes on to an upstream."""
    home, key = home_after_serving
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    for folder in ("policies", "examples", "deploy"):
        with suppress(FileNotFoundError):
            shutil.copytree(ROOT / folder, tmp_path / folder)
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "report.docx").write_bytes(docx("Write to alice@example.com"))
    for command in SCRIPTS[place]:
        variables = {name: f"set-{name}" for name in re.findall(r"\$\{?([A-Z_]+)", command)}
        options = {"shell": True, "cwd": tmp_path, "env": variables | environment(tmp_path, key)}
        if re.search(r"gateway serve(?! --help)", command):
            on_loopback = re.sub(r"--host \S+", "--host 127.0.0.1", command).rstrip("& ")
            with until_ready(re.sub(r"--port \d+", "--port 0", on_loopback), **options):
                pass
        else:
            done = subprocess.run(command, input="", capture_output=True, text=True, **options)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def test_help_imports_nothing_heavy():
    code = "import sys, gateway.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"aiohttp", "asyncio", "pydantic", "rich", "yaml", "cryptography"}
    assert not heavy.intersection(loaded)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
