import shutil

import pandas as pd
import pytest

from tests.commands.invoke import isletguard

PARTS = """
from isletguard.api import Tampering

def constant(now):
    return 0.6

def talkative(now):
    print("thinking")
    return 0.6

def stop(now):
    return Tampering(delivered_share=0) if now.elapsed_min >= 60 else None
"""


@pytest.fixture
def parts(tmp_path, monkeypatch):
    (tmp_path / "simulated_parts.py").write_text(PARTS)
    monkeypatch.chdir(tmp_path)
    return "--controller", "simulated_parts:constant", "--attack", "simulated_parts:stop"


def test_simulate_plays_a_users_parts_and_keeps_their_prints_out_of_the_json(parts):
    talkative = "--controller", "simulated_parts:talkative", *parts[2:]
    assert isletguard("simulate", *talkative, "--days", 1, "--out", "a.csv", "--json").json()["rows"] == 288
    trace = pd.read_csv("a.csv")
    assert trace.index[trace.attack == "simulated_parts:stop"].tolist() == list(range(156, 192))
    assert trace.basal_u.tolist() == [0.05] * 156 + [0] * 36 + [0.05] * 96


@pytest.mark.slow
def test_evaluate_plays_them_and_leaves_the_standard_evaluation_alone(finished_run, parts, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    sample = "--patients", 2, "--days", 1, "--episodes", 2, "--no-retrain", "--no-guard"
    found = isletguard("evaluate", run, *parts, "--attack", "stop+dropped", *sample, "--json").json()
    assert (found["controller"], found["half_size"]) == ("simulated_parts:constant", None)
    assert {name: each["episodes"] for name, each in found["attacks"].items()} == {
        "simulated_parts:stop": 4,
        "stop+dropped": 4,
    }
    # The attack waits an hour, which is no part of the delay. This short run's own detector always flags.
    assert found["baselines"]["cusum"]["attacks"]["simulated_parts:stop"]["median_delay_min"] < 60
    assert [each.name for each in (run / "evaluations").iterdir()] == ["experiment.json"]
