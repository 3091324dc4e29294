"""The package takes one name, and importing it leaves the caller's process as it was."""

import os
import shutil

import pytest

from tests.commands.invoke import ROOT, python

LINKED = ("clients", "contracts", "fl", "ledger", "server")
UNCHANGED = """
import importlib, os, sys
before = dict(os.environ), sys.getrecursionlimit(), list(sys.path)
for name in sys.argv[1:]:
    importlib.import_module(name)
    assert (dict(os.environ), sys.getrecursionlimit(), sys.path) == before, name
"""


def test_importing_changes_neither_the_environment_nor_the_recursion_limit():
    modules = ["", ".monitor", ".cli", *(f".{name}" for name in LINKED), ".ledger.chain.connection"]
    environment = {"CUDA_VISIBLE_DEVICES": "0", "KERAS_BACKEND": "jax", "PYTHONPATH": str(ROOT)}
    done = python("-c", UNCHANGED, *(f"isletguard{name}" for name in modules), env=environment)
    assert done.status == 0, done.err


@pytest.mark.slow
def test_a_users_own_modules_in_the_working_folder_change_nothing(tmp_path):
    for name in (*LINKED, "assurance"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('the user\\'s {name}.py ran')")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    for arguments in (
        ("-m", "isletguard", "gas", "--json"),
        ("-m", "isletguard", "simulate", "--days", 1, "--out", "trace.csv"),
        ("-c", "import isletguard.monitor"),
    ):
        done = python(*arguments, cwd=tmp_path, env=environment)
        assert done.status == 0, done.err


@pytest.mark.parametrize("links", ["absent", "as text files"])
def test_a_copy_without_links_imports_the_folders_beside_it(links, tmp_path):
    """An sdist has no links, and Git on Windows writes each as a text file."""
    for name in (*LINKED, "isletguard"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True, ignore=ignore)
    for name in LINKED:
        (link := tmp_path / "isletguard" / name).unlink(missing_ok=True)
        if links != "absent":
            link.write_text(f"../{name}")
    done = python("-c", "import isletguard.fl.network as module; print(module.__file__)", cwd=tmp_path)
    assert done.out.strip() == str(tmp_path / "fl" / "network.py"), done.err
