"""Data flows one way, and so do imports. The core stays small, and apart from the rest."""

import ast
import re
from graphlib import TopologicalSorter

from tests.support.needs import ROOT

# Packages on one line may use each other, though no two modules may do so.
LAYERS = [
    "errors", "work", "text", "policy", "core", "index", "documents", "finding", "vault",
    "outbound", "inbound", "protocols", "workflow", "engine", "library", "observe", "authoring",
    "inspector", "server mcp", "demo", "client", "tracing", "cli",
]  # fmt: skip
BENEATH_THE_CORE = {
    "gateway.errors",
    "gateway.policy.rules",
    "gateway.text.exact_json",
    "gateway.text.spans",
    "gateway.work.deadline",
}
MOST_LINES_TO_REVIEW = 3000

PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "gateway").rglob("*.py")
}
SOURCES = {module: path.read_text("utf-8") for module, path in PATHS.items()}


def imported_by(module):
    """At any depth of the code, but not for types alone."""
    found, nodes = set(), [ast.parse(SOURCES[module])]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(name if name in PATHS else node.module for name in names)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)
    return found & set(PATHS)


IMPORTS = {module: imported_by(module) for module in PATHS}


def mentioning(pattern):
    return {
        module.removeprefix("gateway.")
        for module, text in SOURCES.items()
        if re.search(pattern, text)
    }


def test_no_module_imports_itself_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) > 100


def test_a_package_imports_only_from_those_before_it():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    upward = [
        (module, target)
        for module, targets in IMPORTS.items()
        if module not in ("gateway", "gateway.__main__")
        for target in targets
        if layer[target.split(".")[1]] > layer[module.split(".")[1]]
    ]
    assert upward == []


def test_the_core_with_all_that_it_imports_can_be_read_in_one_sitting():
    core = {module for module in PATHS if module.startswith("gateway.core")}
    whole = core | BENEATH_THE_CORE
    assert set().union(*(IMPORTS[module] for module in whole)) <= whole
    assert sum(SOURCES[module].count("\n") for module in whole) <= MOST_LINES_TO_REVIEW


def test_only_the_server_speaks_http():
    speakers = {module.split(".")[0] for module in mentioning(r"(?m)^\s*(from|import) aiohttp")}
    assert speakers <= {"server", "mcp", "inspector", "demo"}


def test_only_a_decision_makes_a_grant():
    assert mentioning(r"\bGrant\(") == {"core.values", "core.release"}
    assert mentioning(r"\b_(BOUND|FILLED|REVEALED)\b") == {"core.release"}
    assert mentioning(r"(?<!self)\._(text|spelling)\b") == set()


def test_the_standing_grants_stay_with_searching_and_storing():
    assert mentioning(r"\bTO_STORE\b") == {"core.values", "vault.session"}
    searchers = {module for module in mentioning(r"\bTO_SEARCH\b") if module != "inbound.damage"}
    assert {module.split(".")[0] for module in searchers} == {"core", "index", "finding"}


def test_only_the_last_check_clears_a_request():
    assert mentioning(r"\b_SEAL\b|\bCleared\(") == {"core.last_check"}


def test_only_observing_goes_past_the_last_check():
    assert mentioning(r"enforcing=") == {"engine.observing"}


def test_the_policy_knows_every_class_that_has_a_detector():
    from gateway.finding.detectors import NAMES
    from gateway.policy.model import BUILT_IN, OPTIONAL_DETECTORS

    assert set(NAMES) - set(BUILT_IN) == set(OPTIONAL_DETECTORS)
