import json
import shutil

import numpy as np
import pandas as pd
import pytest

from isletguard.analyses.readiness import compliance, experiment
from isletguard.analyses.readiness.events import NOISE
from isletguard.analyses.readiness.results import Readiness
from tests.commands.invoke import isletguard

SMALL = {"patients": 3, "cycles": 2, "records_per_cycle": 120, "test_events": 360}


def test_musas_first_system_is_fitted_within_a_thousandth(shared):
    path = shared / "data" / "musa-sys1" / "model_data.csv"
    result = isletguard("readiness", "--failures", path, "--column", "FT", "--json").json()
    assert (result["lambda0"], result["theta"]) == pytest.approx((0.0109007, 0.0231863), rel=1e-3)


def test_a_log_gets_tables_and_a_new_page(tmp_path):
    log, page = tmp_path / "log.csv", tmp_path / "page.html"
    log.write_text("time,count\n" + "".join(f"{day},{600 // (day + 1)}\n" for day in range(1, 11)))
    result = isletguard("readiness", "--failures", log, "--target", 20, "--out", page)
    assert "Verdict: go on" in result.out
    assert "Target of 20 met at" in page.read_text()
    assert "already exists" in isletguard("readiness", "--failures", log, "--out", page).refusal()
    log.write_text("time\n" + "".join(f"{time}\n" for time in range(1, 100)))
    flat = isletguard("readiness", "--failures", log, "--target", 0.1).out
    assert "show no improvement" in flat
    assert "met at" not in flat


def test_judgements_get_their_risks_by_the_chosen_estimator(tmp_path):
    path = tmp_path / "judged.csv"
    path.write_text("good,bad\n" + "1,0\n" * 100)
    arguments = "readiness", "--compliance", path, "--window", 10, "--json"
    assert isletguard(*arguments, "--out", tmp_path / "page.html").json()["p_fp"] == 0
    assert isletguard(*arguments, "--estimator", "paper").json()["p_fp"] == pytest.approx(0.14, abs=0.001)


def test_a_run_is_forecast_from_its_rounds(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    result = isletguard("readiness", run, "--json").json()
    summary = json.loads((run / "summary.json").read_text())
    tests = [each["validation_confusion"] for each in summary["rounds"] if each["tier"] == "classifier"]
    assert [each["rate"] for each in result["observed"]] == [
        (each["missed"] + each["false_alarms"]) / sum(each.values()) for each in tests
    ]
    assert json.loads((run / "evaluations" / "readiness.json").read_text()) == result
    summary["rounds"].pop()
    (run / "summary.json").write_text(json.dumps(summary))
    assert "needs two rounds" in isletguard("readiness", run).refusal()


@pytest.mark.slow
def test_the_experiment_at_a_small_size(tmp_path, monkeypatch):
    monkeypatch.setattr(compliance, "_RESAMPLES", 20)
    plan = experiment.ReadinessConfig
    monkeypatch.setattr(experiment, "ReadinessConfig", lambda *given: plan(*given, **SMALL))
    out = isletguard("readiness", "--window", 12, "--json", "--out", tmp_path / "page.html").json()
    result = Readiness.model_validate(out).experiment
    assert list(result.classifiers) == ["RF", "KNN", "ANN", "GB"]
    assert out["theta"] == result.classifiers["RF"].forecast.theta
    assert result.rules.rate == 0
    p_fn = [cycles[-1].compliance.p_fn for cycles in result.attackers.values()]
    assert p_fn[0] < p_fn[1] < min(p_fn[2:])
    assert result.noise_levels["none"] == result.classifiers["RF"].cycles[-1]
    assert result.noise_levels["none"].rate + 0.1 < result.noise_levels["high"].rate
    assert "Table 4" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("level", "share"), [("none", 0), ("low", 0.05), ("medium", 0.1), ("high", 0.15)])
def test_each_level_of_noise_reverses_its_share_of_judgements(level, share):
    misread = NOISE[level].misread(np.ones(50_000, bool), np.random.default_rng(0))
    assert 1 - misread.mean() == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--failures", "a.csv"], "not both"),
        (["--failures", "a.csv", "--noise", "low"], "--noise does not apply to --failures"),
        (["--start", 3], "--start does not apply to the experiment"),
        (["--target", "nan"], "above 0"),
        (["--target", 1.5], "0.015 for 1.5%"),
        (["--threshold", 75], "between 0 and 1"),
        (["--failures", "absent.csv"], "cannot read"),
        (["absent"], "not a finished run"),
    ],
)
def test_bad_usage_is_named(arguments, cause):
    assert cause in isletguard("readiness", *arguments).refusal()


def test_simulate_plays_the_rule_breakers_and_says_when_one_never_struck(tmp_path):
    arguments = "simulate", "--days", 1, "--attack", "nocturnal", "--controller", "rules", "--patient"
    assert isletguard(*arguments, "child#008", "--out", tmp_path / "struck.csv").err == ""
    trace = pd.read_csv(tmp_path / "struck.csv", parse_dates=["time"])
    assert set(trace.time[trace.attack == "nocturnal"].dt.hour) <= {20, 21, 22, 23, 0, 1, 2, 3}
    assert "low_alert" in trace
    assert "never struck" in isletguard(*arguments, "adult#002", "--out", tmp_path / "spared.csv").err
