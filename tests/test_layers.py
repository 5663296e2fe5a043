"""Data flows one way, and so do imports."""

import ast
from graphlib import TopologicalSorter

from tests.support.needs import ROOT

LAYERS = "errors text policy finding vault guard protocols workflow observe authoring inspector server demo client cli".split()
# Reading a policy checks its patterns and class names with the code that will use them.
LOADER = {"gateway.policy.load", "gateway.policy.checks", "gateway.policy.classes"}


def imports():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "gateway").rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        nodes = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom)]
        named = [
            (f"{node.module}.{alias.name}", node.module) for node in nodes for alias in node.names
        ]
        graph[module] = {inner if inner in paths else outer for inner, outer in named} & set(paths)
    return graph


def test_no_module_imports_itself_in_a_circle():
    assert len(list(TopologicalSorter(imports()).static_order())) > 100


def test_a_package_imports_only_from_those_before_it():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    upward = [
        (module, target)
        for module, targets in imports().items()
        if module != "gateway.__main__"
        for target in targets
        if layer(target) > layer(module)
        and not (module in LOADER and target.startswith("gateway.finding"))
    ]
    assert upward == []


def test_one_place_exchanges_a_token_for_its_value():
    """The first pass of a request asks too, but only to keep the value alive."""
    asking = [
        path.name
        for path in (ROOT / "gateway").rglob("*.py")
        if "session.value_of(" in path.read_text("utf-8")
    ]
    assert sorted(asking) == ["protected.py", "restore.py"]
