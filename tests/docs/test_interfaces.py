"""import-linter keeps the interfaces from private modules. This keeps them from a model's private members."""

import ast
from pathlib import Path

import likewise as lw

SOURCE = Path(lw.__file__).parent
PRIVATE = {"state", "with_state", "fitted_to", "request", "learn"}


def test_interfaces_leave_a_models_workings_alone():
    paths = [path for name in ("cli", "plots", "report", "server") for path in (SOURCE / name).rglob("*.py")]
    used = [
        (path.name, ast.unparse(node))
        for path in paths
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in PRIVATE and "app.state" not in ast.unparse(node)
    ]
    assert paths
    assert used == []
