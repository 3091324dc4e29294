"""Training and judging on records, which have no reservoir and no timing."""

import json

import pandas as pd
import pytest

from isletguard.records.traces import trace_frame
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from tests.commands.invoke import isletguard

COLUMNS = ["time", "glucose_mg_dl", "basal_u", "bolus_u", "carbs_g"]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """The second has glucose alone, and the third is left out of training."""
    folder, loop = (
        tmp_path_factory.mktemp("records"),
        start_loop(["adult#002", "adult#003", "adult#004"], EVERYDAY, 10, 0, ""),
    )
    loop.advance()
    paths = [folder / f"Jo Doe {row}.csv" for row in range(3)]
    for row, path in enumerate(paths):
        trace_frame(loop.seen[row])[COLUMNS[: 2 if row == 1 else None]].to_csv(path, index=False)
    return paths


@pytest.fixture(scope="module")
def run(records):
    folder = records[0].with_name("run")
    options = "--rounds", 2, "--no-claim", "--no-private", "--out", folder, "--json"
    isletguard("run", *options, "--records", *records[:2]).json()
    return folder


@pytest.mark.slow
def test_records_are_federated_with_nothing_invented_and_no_name_kept(run):
    summary = json.loads((run / "provider/summary.json").read_text())
    assert json.loads((run / "summary.json").read_text())["classifier"] is None
    assert {path.name for path in (run / "public").glob("[!.]*")} == {"chain.jsonl", "deployment.json"}
    assert (summary["data"], summary["config"]["clients"]) == ("records", 2)
    assert summary["config"]["detector"]["false_alerts_per_day"] == 0.5
    assert "noisy_replay" in summary["classifier"]["recall_by_attack"]
    known = [
        list(pd.read_csv(path).dropna(axis=1, how="all")) for path in sorted(run.glob("devices/*/trace.csv"))
    ]
    assert known == [COLUMNS, COLUMNS[:2]]
    assert not [path for path in run.rglob("*") if path.is_file() and b"Jo Doe" in path.read_bytes()]
    assert isletguard("audit", run).status == 0


@pytest.mark.slow
def test_records_are_judged_only_on_days_that_the_run_did_not_learn_from(run, records):
    own, stranger = (
        isletguard("evaluate", run, "--no-retrain", "--episodes", 2, "--json", "--records", path).json()
        for path in (records[0], records[2])
    )
    assert (own["attack_free_days"], stranger["attack_free_days"]) == pytest.approx((2, 3), abs=0.15)
    assert set(stranger["groups"]) == {"crude", "careful"}
    assert "three_rules" in stranger["baselines"]


@pytest.mark.slow
def test_a_baseline_that_overlaps_the_trace_is_not_taken_for_a_replay(run, records, tmp_path):
    def scores(baseline):
        baseline.to_csv(path := tmp_path / f"{baseline.time[0][:4]}.csv", index=False)
        out = path.with_suffix(".out")
        assert isletguard("detect", run, tmp_path / "day.csv", "--baseline", path, "--out", out).status == 0
        return pd.read_csv(out).score

    days = pd.read_csv(records[2])[:576]
    days[288:].to_csv(tmp_path / "day.csv", index=False)
    years_ago = days.assign(time=days.time.str.replace(days.time[0][:4], "2001"))
    # The same readings, dated earlier, are a replay.
    assert not scores(days).equals(scores(years_ago))


def test_unfit_records_are_refused_before_a_folder_is_made(records, tmp_path):
    pd.read_csv(records[0])[:500].to_csv(short := tmp_path / "short.csv", index=False)
    assert "--no-private" in isletguard("run", "--out", tmp_path / "run", "--records", *records[:2]).refusal()
    arguments = "run", "--no-private", "--out", tmp_path / "run", "--records", records[0]
    assert "training needs 3" in isletguard(*arguments, short).refusal()
    assert "name each person once" in isletguard(*arguments, records[0]).refusal()
    assert "one for each client" in isletguard(*arguments, "--clients", 4).refusal()
    assert not (tmp_path / "run").exists()
