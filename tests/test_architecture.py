"""Structural rules that the import-linter contracts in pyproject.toml cannot express."""

import ast
from pathlib import Path

import grimp
import networkx as nx

import fogsim


def test_no_import_cycle_between_modules():
    """grimp also counts imports inside functions and under TYPE_CHECKING."""
    imports = grimp.build_graph("fogsim", cache_dir=None)
    graph = nx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert graph.has_edge("fogsim.experiment.builder", "fogsim.engine.engine")
    assert [modules for modules in nx.strongly_connected_components(graph) if len(modules) > 1] == []


def test_no_subclass_of_engine():
    base_names = {
        f"{path}:{node.name}": {ast.unparse(base).rpartition(".")[2] for base in node.bases}
        for path in Path(fogsim.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    }
    assert any(name.endswith(":Engine") for name in base_names)
    assert [name for name, bases in base_names.items() if "Engine" in bases] == []
