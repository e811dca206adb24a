"""What import-linter cannot check.

Its contracts ignore imports under TYPE_CHECKING, and `acyclic_siblings` misses circles through an __init__.
"""

import ast
import graphlib

import pytest

from tests.conftest import CHECKOUT

GUARDED = {"World", "Session", "Workspace", "Scope"}


@pytest.fixture(scope="module")
def modules():
    """Every node of every module, by the module's name."""
    found = {}
    for base, package in ((CHECKOUT, "rlm"), (CHECKOUT / "sandbox", "rlm_sandbox")):
        for path in (base / package).rglob("*.py"):
            name = ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
            found[name] = list(ast.walk(ast.parse(path.read_bytes())))
    return found


def imported(nodes, modules):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def test_no_modules_import_each_other_in_a_circle(modules):
    graph = {name: set(imported(nodes, modules)) for name, nodes in modules.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def is_own(attribute):
    return isinstance(attribute.value, ast.Name) and attribute.value.id in ("self", "cls")


def private_members(definition):
    names = {node.name for node in definition.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    names |= {node.attr for node in ast.walk(definition) if isinstance(node, ast.Attribute) and is_own(node)}
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_only_the_world_uses_the_private_members_of_its_classes(modules):
    inside = {name for name in modules if f"{name}.".startswith("rlm.world.")}
    definitions = [
        node for name in inside for node in modules[name] if isinstance(node, ast.ClassDef) and node.name in GUARDED
    ]
    assert {definition.name for definition in definitions} == GUARDED
    private = set().union(*map(private_members, definitions))
    uses = [
        f"{name}, line {node.lineno}: {node.attr}"
        for name in modules.keys() - inside
        for node in modules[name]
        if isinstance(node, ast.Attribute) and node.attr in private and not is_own(node)
    ]
    assert not uses
