"""Imports point one way."""

import ast
from pathlib import Path

import rrecpy

PACKAGE = Path(rrecpy.__file__).parent
FLOW = [
    "runtime",
    "data",
    "splits",
    "algorithms",
    "metrics",
    "evaluation",
    "conventions",
    "models",
    "selection",
    "experiments",
    "charts",
    "cli",
]


def test_each_folder_imports_only_from_those_before_it():
    backward = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rrecpy."):
                backward += [(path.name, node.module)] * (FLOW.index(node.module.split(".")[1]) > FLOW.index(layer))
    assert backward == []
