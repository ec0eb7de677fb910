"""The compiled install must show the same help as the source. The wheel check runs these tests compiled."""

import ast
import inspect
from pathlib import Path

import pytest

import fogsim
from fogsim.engine.choice import Choice
from fogsim.engine.decision import Decision
from fogsim.engine.views import Link, Node, Task


@pytest.mark.parametrize("public_class", [Choice, Decision, Link, Node, Task])
def test_public_members_have_source_docstrings(public_class):
    source_path = Path(fogsim.__file__).parents[1].joinpath(*public_class.__module__.split(".")).with_suffix(".py")
    tree = ast.parse(source_path.read_bytes())
    definition = next(node for node in tree.body if getattr(node, "name", "") == public_class.__name__)
    members = [node for node in definition.body if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")]
    for node, value in [(definition, public_class), *((node, getattr(public_class, node.name)) for node in members)]:
        assert ast.get_docstring(node), node.name
        assert inspect.getdoc(value) == ast.get_docstring(node)
