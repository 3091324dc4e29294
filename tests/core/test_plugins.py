"""Loading a user's own part, storing its name, and reporting its faults."""

import sys
from typing import Annotated

import numpy as np
import pytest

from isletguard.analyses.evaluate.own_detector import score_case
from isletguard.analyses.evaluate.standard_cases import played_cases, standard_loop
from isletguard.core.errors import InputError, PluginError
from isletguard.core.plugins import Plugin, load_plugins, part_setting, supply_plugins
from isletguard.core.progress import in_threads
from isletguard.core.values import Value
from isletguard.simulator.attacks import KINDS

JUMPS = "def jumps(baseline):\n    return lambda trace: trace.glucose_mg_dl.diff().abs()\n"
LAZY = """
def constant(baseline):
    import first_sibling

    def score(trace):
        import second_sibling

        return [first_sibling.VALUE + second_sibling.VALUE] * len(trace)

    return score
"""


class Choice(Value):
    rule: Annotated[str | Plugin, part_setting("rule", "rule", ["equal"])] = "equal"


def load(part):
    return Plugin.load(part, "detector", "detector")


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
    assert load(f"{module}:jumps").target.__code__.co_filename == str(folder / f"{module}.py")
    with pytest.raises(InputError, match="cannot load the detector"):
        load(f"{module}:absent")
    assert sys.path == before


def test_a_plugin_imports_its_siblings_when_it_is_called(folder, monkeypatch):
    (folder / "lazy.py").write_text(LAZY)
    (folder / "first_sibling.py").write_text("VALUE = 3")
    (folder / "second_sibling.py").write_text("VALUE = 4")
    (case,), _ = played_cases(standard_loop(["adult#001"], days=1, seed=0), ["adult#001"], 1, 0, KINDS)
    before = list(sys.path)
    plugin = load("lazy:constant")
    monkeypatch.chdir(folder.parent)
    assert np.all(score_case(plugin, case).episodes == 7)
    assert sys.path == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "import json\ndef it(_):\n    json.loads('{')",
            r"failed with JSONDecodeError: .*faulty.py, line 3\)$",
        ),
        ("def it(_):\n    raise SystemExit(4)", r"failed with SystemExit: 4 .*faulty.py, line 2\)$"),
        ("\n1 / 0", r"cannot load .*ZeroDivisionError.*faulty.py, line 2\)$"),
        ("\ndef it(:", r"cannot load .*SyntaxError.*faulty.py, line 2\)$"),
        ("it = 3", "the detector faulty:it is not callable"),
    ],
)
def test_a_fault_names_the_plugin_and_its_line_from_any_thread(folder, source, cause):
    (folder / "faulty.py").write_text(source)
    before = list(sys.path)
    with pytest.raises(PluginError, match=cause):
        in_threads(load("faulty:it"), range(8), lambda: None)
    assert sys.path == before


def test_a_stored_name_is_not_imported_until_the_user_gives_it(folder):
    (folder / "marker.py").write_text("def it():\n    return 5")
    stored = Choice.model_validate_json('{"rule": "marker:it"}')
    with pytest.raises(InputError, match="pass `rule=marker:it`"):
        stored.rule()
    assert "marker" not in sys.modules
    given = load_plugins(Choice(rule="marker:it"))
    assert given == stored and given.rule() == 5


def test_an_object_is_stored_and_matched_by_its_name():
    given = Choice(rule=load)
    stored = Choice.model_validate_json(given.model_dump_json())
    assert given.rule.target is load and not stored.rule.is_loaded
    assert given.rule.matches(stored.rule) and given.rule.matches(Choice(rule="__main__:load").rule)
    assert not given.rule.matches(Choice(rule="other:load").rule)
    with pytest.raises(InputError, match="pass the same rule again as `rule=`"):
        Choice.model_validate_json(Choice(rule=lambda: 1).model_dump_json()).rule()


def test_a_part_that_stands_in_for_a_stored_one_is_blamed_by_its_own_name():
    (supplied,) = supply_plugins((Plugin("reward rule", "reward", "pay:stored"),), {"reward": "math:sqrt"})
    assert supplied.name == "pay:stored"
    with pytest.raises(PluginError, match="the reward rule math:sqrt failed"):
        supplied(-1)
