"""Whole runs from Python with a user's own parts: stopped, resumed, audited, and used without them."""

import json
import sys

import pytest

from isletguard import api
from tests.commands.folders import change_json, moved
from tests.commands.invoke import isletguard, python
from tests.test_pinned import PINNED, arithmetic, hashes

pytestmark = pytest.mark.slow
SOURCE = """
import os

import keras
from flwr.serverapp.strategy import FedAvgM


class Momentum(FedAvgM):
    def __init__(self):
        super().__init__(server_momentum=0.5, fraction_train=0.8)

    def aggregate_train(self, server_round, replies):
        if server_round == 3 and os.environ.get("BROKEN"):
            return 1 / 0
        return super().aggregate_train(server_round, replies)


def model(shape):
    layers = keras.layers
    return keras.Sequential(
        [layers.Flatten(), layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.1), layers.Dense(1)]
    )


def lazy(this):
    return this.model
"""
SMALL = {"rounds": 3, "design": "paper", "data_scale": 0.05, "claim": False, "pool_size": 4}
PARTS = {"strategy": "parts:Momentum", "classifier": "parts:model", "poison": "parts:lazy"}
HOST = """
import asyncio, json, logging, os, random, sys
import flwr.serverapp.strategy, keras
from isletguard import api

def state():
    return dict(os.environ), sys.getrecursionlimit(), random.getstate(), list(logging.root.handlers)

async def cell():
    return api.run(clients=3, rounds=2, pool_size=8, data_scale=0.1, design="paper", claim=False)

before = state()
print("begun", file=sys.stderr)
run = asyncio.run(cell())
assert state() == before
print(run.summary.model_dump_json())
"""


def test_a_run_with_own_parts_resumes_to_the_same_models_and_loads_none_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts.py").write_text(SOURCE)
    settings = {"clients": 6, "participation": 0.8, "dropout": 0.2, "poisoned": 1, **SMALL, **PARTS}
    unbroken = api.run(out="unbroken", **settings)
    assert set(unbroken.rounds.unasked) == {2} and unbroken.rounds.absent.sum() > 0
    assert unbroken.summary.conduct["hostile"].refused.keys() == {"untrained"}

    monkeypatch.setenv("BROKEN", "1")
    with pytest.raises(api.PluginError, match=r"parts:Momentum failed with ZeroDivisionError.*line 14\)"):
        api.run(out="run", **settings)
    monkeypatch.delenv("BROKEN")
    refusal = isletguard("run", "--resume", "--out", "run").refusal()
    assert all(f"--{option} {name}" in refusal for option, name in PARTS.items())
    resumed = api.run(out="run", resume=True, **PARTS)
    assert resumed.summary.detector.sha256 == unbroken.summary.detector.sha256
    assert set(api.audit(resumed, strategy="parts:Momentum").table.result) == {"passed"}
    assert not api.audit(resumed, strategy="flwr.serverapp.strategy:FedAvg").ok

    del sys.modules["parts"]
    audited = isletguard("audit", "run")
    assert audited.status == 0 and "--strategy parts:Momentum" in audited.out
    for command in (
        ("simulate", "--days", 2, "--attack", "bias_up", "--out", "trace.csv"),
        ("detect", "run", "trace.csv", "--out", "verdicts.csv"),
        ("evaluate", "run", "--traces", "trace.csv"),
        ("run", "--resume", "--out", "run"),
        ("wallet", "claim", "run", "--window", 0),
    ):
        done = isletguard(*command)
        assert done.status == 0, done.err
    assert "parts" not in sys.modules


def test_a_round_goes_on_when_its_whole_sample_is_refused_and_the_audit_checks_the_sample(tmp_path):
    run = api.run(
        out=tmp_path / "run", clients=4, participation=0.25, poisoned=2, poison="untrained", **SMALL
    )
    assert set(run.rounds.unasked) == {0, 3} and api.audit(run).ok
    assert list(run.devices.notes[:2]) == [0, 0]
    assert list(run.devices.refused[2:]) == [0, 0] and run.devices.refused.sum() == run.rounds.refused.sum()
    change_json(
        moved(run.folder, tmp_path) / "summary.json", lambda it: it["config"].update(participation=0.5)
    )
    assert api.audit(tmp_path / "moved").failures.reason.str.contains("not those that the seed draws").any()


def test_a_sample_tests_the_detector_and_whoever_trained_is_paid(tmp_path):
    settings = SMALL | {"clients": 8, "participation": 0.25, "rounds": 1, "claim": True}
    whole = api.run(out=tmp_path / "whole", **settings | {"claim": False})
    run = api.run(out=tmp_path / "run", test_devices=2, **settings)
    steps, all_steps = (sum(dict(each.summary.classifier.confusion).values()) for each in (run, whole))
    assert steps == all_steps / 4
    stated = [
        "sample of 2 of the 8 devices" in (tmp_path / name / "report.html").read_text()
        for name in ("run", "whole")
    ]
    assert stated == [True, False]
    trained = run.devices.accepted > 0
    assert list(run.devices.notes > 0) == list(trained) and run.summary.wallets == {"right": trained.sum()}
    assert run.summary.rewards.are_claimed and api.audit(run).ok


def test_a_host_that_imported_tensorflow_first_gets_the_commands_hashes_in_silence(tmp_path):
    done = python("-c", HOST, cwd=tmp_path)
    assert (done.status, done.err.partition("begun\n")[2]) == (0, ""), done.err
    pinned = PINNED.read_text()
    if arithmetic() not in pinned:
        pytest.skip("the pinned hashes are of another processor")
    assert all(each in pinned for each in hashes(json.loads(done.out)))
