"""Whole sweeps: their runs are those of `run`, and they go on past a failure and after a kill."""

import json
import subprocess
import sys
import time

import pytest

from isletguard import api
from isletguard.core.locks import locked
from tests.commands.invoke import SMALL, python

pytestmark = pytest.mark.slow
# It holds both runs before they pay, so that neither can finish while the other's process is starting.
WAITING_RULE = """
import pathlib, time

def by_samples(work):
    pathlib.Path(f"waits-{work.seed}").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
    return work.samples
"""
PARTS = """
calls = []

def counting(this):
    calls.append(this.round)
    return {name: each * (1 + len(calls) / 1000) for name, each in this.train().items()}

def broken(this):
    raise KeyError("mine")
"""


def hashes(folder):
    summary = api.open_run(folder).summary
    return [*(each.model_sha256 for each in summary.rounds), summary.detector.sha256]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.toml").write_text(SMALL)
    return "small.toml"


def test_runs_are_those_of_the_command_though_one_fails_and_a_plugin_keeps_state(config, tmp_path):
    (tmp_path / "swept_parts.py").write_text(PARTS)
    vary = {"poison": ["swept_parts:broken", "swept_parts:counting"], "reward": ["samples", "equal"]}
    options = {"config": config, "poisoned": 1, "screening": False, "rounds": 1, "claim": False}
    swept = api.sweep(vary, out="out", jobs=1, **options)
    assert list(swept.table.status) == ["failed", "failed", "done", "done"]
    assert all("swept_parts:broken failed with KeyError" in each for each in swept.failed.values())
    first, second = swept
    alone = api.run(out="alone", poison="swept_parts:counting", reward="equal", **options)
    assert hashes(first) == hashes(second) == hashes(alone)
    for name, is_same in (("public/example.csv", True), ("devices/device-0001/wallet.json", False)):
        assert (len({(each.folder / name).read_bytes() for each in (first, second, alone)}) == 1) == is_same
    assert len({each.summary.ledger.provider for each in (first, second, alone)}) == 3
    assert len(api.compare(swept).result.unfinished) == 2
    assert list(swept.comparison.runs.reward) == ["samples", "equal"]


def test_a_killed_sweep_leaves_no_worker_and_is_resumed(config, finished_run, tmp_path):
    (tmp_path / "waiting_rule.py").write_text(WAITING_RULE)
    rule = ["--reward", "waiting_rule:by_samples"]
    command = ["-m", "isletguard", "sweep", "--out", "out", "--jobs", "2", *rule]
    sweep = subprocess.Popen([sys.executable, *command, "--config", config, "--vary", "seed=1,0"])
    runs = [tmp_path / "out" / name for name in ("seed-1", "seed-0")]
    while not all((tmp_path / f"waits-{seed}").exists() for seed in (0, 1)):
        assert sweep.poll() is None
        time.sleep(0.05)
    sweep.kill()
    sweep.wait()
    for each in runs:
        with locked(each / ".lock", timeout_s=60):
            assert not (each / "summary.json").exists()
    (tmp_path / "go").touch()
    ids = [json.loads((each / "plan.json").read_text())["run_id"] for each in runs]
    assert [each["status"] for each in python(*command, "--resume", "--json").json()["runs"]] == ["done"] * 2
    assert [api.open_run(each).summary.run_id for each in runs] == ids
    assert hashes(runs[1]) == hashes(finished_run) != hashes(runs[0])
    again = python(*command, "--config", config, "--vary", "seed=0", "--json").json()
    assert again["runs"] == [{"name": "seed-0", "status": "kept", "error": None, "warnings": []}]
