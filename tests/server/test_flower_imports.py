"""A new release of Flower may move its internal names, so one module holds them all."""

import ast
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("benchmarks", "clients", "fl", "isletguard", "ledger", "scripts", "server")
PUBLIC = {"flwr.app", "flwr.clientapp", "flwr.serverapp", "flwr.serverapp.strategy"}
# It has no `__all__`, and holds only the types of a public function's arguments.
MOD_TYPES = "flwr.clientapp.typing"


def flower_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((each.name, None) for each in node.names if each.name.split(".")[0] == "flwr")
        elif isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "flwr":
            yield from ((node.module, each.name) for each in node.names)


def is_public(module, name):
    return module == MOD_TYPES or (module in PUBLIC and name in import_module(module).__all__)


def test_one_module_imports_flowers_internal_names():
    paths = {path.resolve() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}
    users = {path for path in paths if not all(is_public(*each) for each in flower_imports(path))}
    assert users == {(ROOT / "isletguard/flower/internals.py").resolve()}
