"""Loading a user's own detector from the working folder."""

import sys

import numpy as np
import pytest

from isletguard.analyses.evaluate.plugin import Plugin
from isletguard.analyses.evaluate.standard_cases import standard_cases
from isletguard.core.errors import InputError

JUMPS = "def jumps(baseline):\n    return lambda trace: trace.glucose_mg_dl.diff().abs()\n"
LAZY = """
def constant(baseline):
    import first_sibling

    def score(trace):
        import second_sibling

        return [first_sibling.VALUE + second_sibling.VALUE] * len(trace)

    return score
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.mark.parametrize("module", ["server", "clients", "fl"])
def test_the_working_folder_comes_first_only_while_loading(folder, tmp_path_factory, module):
    elsewhere = tmp_path_factory.mktemp("installed")
    (elsewhere / f"{module}.py").write_text("")
    sys.path.insert(0, str(elsewhere))
    (folder / f"{module}.py").write_text(JUMPS)
    before = list(sys.path)
    assert Plugin.load(f"{module}:jumps").calibrate.__code__.co_filename == str(folder / f"{module}.py")
    with pytest.raises(InputError, match="cannot load the detector"):
        Plugin.load(f"{module}:absent")
    assert sys.path == before


def test_a_plugin_imports_its_siblings_when_it_is_called(folder, monkeypatch):
    (folder / "lazy.py").write_text(LAZY)
    (folder / "first_sibling.py").write_text("VALUE = 3")
    (folder / "second_sibling.py").write_text("VALUE = 4")
    (case,), _ = standard_cases(["adult#001"], days=1, episodes=1, seed=0)
    before = list(sys.path)
    plugin = Plugin.load("lazy:constant")
    monkeypatch.chdir(folder.parent)
    assert np.all(plugin.scores(case).episodes == 7)
    assert sys.path == before
