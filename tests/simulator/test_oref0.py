import gc
import os
import signal
import sys
from weakref import WeakValueDictionary

import numpy as np
import pytest

from isletguard.core.errors import InputError, IsletGuardError
from isletguard.simulator import oref0_process
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.episodes import launch
from isletguard.simulator.loop import start_loop
from isletguard.simulator.oref0 import Oref0Controller, start_oref0
from isletguard.simulator.oref0_process import Oref0Process, find_oref0


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(oref0_process, "_in_use", WeakValueDictionary())
    try:
        return find_oref0()
    except InputError as error:
        pytest.fail(str(error)) if os.environ.get("CI") == "true" else pytest.skip(str(error))


def test_it_doses_against_glucose_and_a_branch_takes_up_its_history(installed):
    loop = start_loop(["adult#001", "child#008"], EVERYDAY, 1, 0, "test", start_oref0())
    loop.advance()
    multiple, glucose = loop.seen.basal_u / loop.therapy.basal_u[:, None], loop.seen.glucose_mg_dl
    assert (multiple > 1.5).mean() > 0.05
    assert (multiple == 0).mean() > 0.05
    assert multiple.max() < 3.1
    assert glucose[multiple > 1.5].size and np.nanmin(glucose[multiple > 1.5]) > 75

    rows, starts = np.array([1, 0]), np.array([170, 250])
    branch = loop.branch(rows, starts, before=12, after=30)
    branch.advance()
    np.testing.assert_array_equal(
        branch.seen.basal_u, [loop.seen.basal_u[1, 158:200], loop.seen.basal_u[0, 238:280]]
    )
    twig = branch.branch(np.array([1]), np.array([20]), before=1, after=10)
    twig.advance()
    np.testing.assert_array_equal(twig.seen.basal_u[0], loop.seen.basal_u[0, 257:268])


@pytest.mark.slow
def test_the_tabulated_sums_change_no_decision(installed):
    loops = []
    for unmodified in (False, True):
        controller = Oref0Controller(Oref0Process(unmodified))
        loop = start_loop(["adolescent#002", "child#008", "adult#009"], EVERYDAY, 2, 0, "test", controller)
        loop.advance(150)
        for row, kind in enumerate(("dropped", "false_meal", "overdose")):
            launch(loop, row, kind, None, 48, np.random.default_rng(0))
        loop.advance(320)
        loops.append(loop.seen.commanded_u)
    np.testing.assert_array_equal(*loops)


def test_the_wrong_clock_is_an_error_and_not_the_schedule(installed, tmp_path, monkeypatch):
    script = oref0_process._SCRIPT.read_text()
    assert "undefined, time," in script
    (tmp_path / "oref0.cjs").write_text(script.replace("undefined, time,", ""))
    monkeypatch.setattr(oref0_process, "find_oref0", lambda: installed)
    monkeypatch.setattr(oref0_process, "_SCRIPT", tmp_path / "oref0.cjs")
    with pytest.raises(IsletGuardError, match="too old"):
        start_oref0()


@pytest.mark.parametrize(("sent", "message"), [("SIGKILL", "ended with status -9"), ("SIGSTOP", "no answer")])
def test_a_node_that_dies_or_hangs_is_reported_and_gone(installed, monkeypatch, sent, message):
    controller = start_oref0()
    node = controller._process._node
    node.send_signal(getattr(signal, sent))
    if sent == "SIGSTOP":
        monkeypatch.setattr(oref0_process, "TIMEOUT_S", 0.2)
    with pytest.raises(IsletGuardError, match=message):
        start_loop(["adult#001"], EVERYDAY, 1, 0, "test", controller).advance()
    assert node.returncode is not None


def test_controllers_share_a_node_that_ends_with_the_last_of_them(installed):
    first, second = start_oref0(), start_oref0()
    node = first._process._node
    assert second._process._node is node
    del first
    assert node.poll() is None
    del second
    gc.collect()
    assert node.returncode is not None


def test_node_ends_when_its_input_closes_as_when_python_is_killed(installed):
    controller = start_oref0()
    node = controller._process._node
    node.stdin.close()
    node.stdin = None
    assert node.wait(60) == 0


def test_the_message_says_what_to_install_and_the_working_folder_is_not_searched(tmp_path, monkeypatch):
    package, programs = tmp_path / "node_modules" / "oref0", tmp_path / "environment" / "bin"
    package.mkdir(parents=True)
    programs.mkdir(parents=True)
    (package / "package.json").write_text('{"version": "0.7.1"}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("NODE_PATH", "node_modules")
    monkeypatch.setattr(sys, "prefix", str(programs.parent))
    monkeypatch.setattr(
        oref0_process, "_SCRIPT", programs / "site" / "isletguard" / "simulator" / "oref0.cjs"
    )
    with pytest.raises(InputError, match=r"needs Node\.js.*npm install .*oref0@0\.7\.1"):
        find_oref0()
    (programs / "node").touch(0o755)
    with pytest.raises(InputError, match=r"is not installed; run: npm install .*oref0@0\.7\.1"):
        find_oref0()
    package.parent.rename(programs.parent / "node_modules")
    assert find_oref0()[1] == programs.parent / "node_modules" / "oref0"
