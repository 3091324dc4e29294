"""The default detector as its users meet it: run, simulate, detect, evaluate and the Python monitor."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from isletguard.analyses.guard.choice import parts_given
from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.analyses.guard.watched_days import GuardDetector, GuardWindows, WatchedDays
from isletguard.monitor import InputError, load_detector, open_monitor
from isletguard.records.traces import trace_frame
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import ProportionalController
from isletguard.simulator.loop import start_loop
from isletguard.simulator.perturbation import Perturbation
from tests.commands.invoke import isletguard, python
from tests.monitor.stand_ins import verdicts

pytestmark = pytest.mark.slow
OWN_DETECTORS = """
def jumps(baseline):
    assert "attack" not in baseline and "true_glucose_mg_dl" not in baseline
    usual = baseline.glucose_mg_dl.diff().std()
    return lambda trace: trace.glucose_mg_dl.diff().abs() / usual

def never(baseline):
    return lambda trace: [False] * len(trace)

def clairvoyant(baseline):
    return lambda trace: trace.glucose_mg_dl.diff(-1)

def short(baseline):
    return lambda trace: [0.0]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("detector")


@pytest.fixture(scope="module")
def run(folder):
    (folder / "run.toml").write_text("clients = 2\nrounds = 6\ndata_scale = 0.4\n")
    isletguard("run", "--config", folder / "run.toml", "--out", folder / "run", "--json").json()
    return folder / "run"


def simulated(folder, name, *arguments):
    path = folder / f"{name}.csv"
    assert isletguard("simulate", "--patient", "adult#007", "--out", path, *arguments).status == 0
    return path


@pytest.fixture(scope="module")
def baseline(folder):
    return simulated(folder, "baseline", "--days", 5, "--seed", 1)


@pytest.fixture(scope="module")
def overdosed(folder):
    return simulated(folder, "overdosed", "--days", 2, "--attack", "overdose")


def detect(run, trace, tmp_path, *arguments):
    """The rows written for a trace, which is a file or a frame."""
    out = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
    if isinstance(trace, pd.DataFrame):
        trace.to_csv(out.with_suffix(".in"), index=False)
        trace = out.with_suffix(".in")
    assert isletguard("detect", run, trace, "--out", out, *arguments).status == 0
    return pd.read_csv(out)


def test_the_models_are_small_and_beat_the_last_value_at_both_horizons(run):
    summary = json.loads((run / "summary.json").read_text())
    assert sum(summary["detector"]["bytes"].values()) < 100_000
    for horizon in (summary["estimator"], summary["estimator"]["at_30_min"]):
        assert horizon["rmse_mg_dl"] < min(
            horizon["baselines"]["last_value"], 1.05 * horizon["baselines"]["linear"]
        )


def test_an_overdose_is_alerted_at_once_and_the_dose_is_named(run, overdosed, baseline, tmp_path):
    rows, trace = detect(run, overdosed, tmp_path, "--baseline", baseline), pd.read_csv(overdosed)
    assert rows.time.equals(trace.time)
    first = rows[(rows.alert == 1) & trace.attack.notna()].iloc[0]
    assert first.name - trace.attack.first_valid_index() <= 2
    assert (first.signal, first.status) == ("dose", "suspicious")
    assert (rows.forecast_5_mg_dl - trace.glucose_mg_dl.shift(-1)).abs().median() < 4


def test_no_row_depends_on_a_later_one_even_while_it_calibrates_itself(run, overdosed, tmp_path):
    trace = pd.read_csv(overdosed)
    whole = detect(run, trace, tmp_path)
    for cut in (30, 440):
        pd.testing.assert_frame_equal(detect(run, trace[:cut], tmp_path), whole[:cut], check_dtype=False)
    assert whole.alert[trace.attack.notna()].any()


def test_gaps_and_warm_up_are_never_called_normal(run, baseline, tmp_path):
    trace = pd.read_csv(baseline)[["time", "glucose_mg_dl"]][:288]
    trace.loc[100:104, "glucose_mg_dl"] = None
    rows = detect(run, trace.drop(index=range(150, 220)), tmp_path)
    assert set(rows.status[:24]) | set(rows.status[150:174]) <= {"warm_up", "gap"}
    assert set(rows.status[100:105]) == {"gap"}
    assert rows.score[rows.status.isin(["warm_up", "gap"])].isna().all()
    assert (rows.status == "normal").sum() > 120


def test_the_python_monitor_agrees_with_the_command_and_loads_no_tensorflow(
    run, overdosed, baseline, tmp_path
):
    monitor = open_monitor(shutil.copytree(run / "public/detector", tmp_path / "alone"), baseline)
    readings = pd.read_csv(overdosed).drop(columns=["time", "attack", "true_glucose_mg_dl"])
    verdicts = [monitor.step(**row) for row in readings.to_dict("records")]
    arguments = "detect", run, overdosed, "--baseline", baseline, "--out", tmp_path / "rows.csv"
    done = python("-X", "importtime", "-c", "from isletguard.cli import main; main()", *arguments)
    assert "ai_edge_litert" in done.err
    assert not {line.rpartition("|")[2].strip() for line in done.err.splitlines()} & {"tensorflow", "keras"}
    assert [each.status for each in verdicts] == pd.read_csv(tmp_path / "rows.csv").status.tolist()
    with pytest.raises(InputError, match=r"glucose_mg_dl 5\.5 is not between"):
        monitor.step(glucose_mg_dl=5.5)
    with pytest.raises(InputError, match="glucose is not a signal"):
        monitor.step(glucose=100)


def test_the_papers_design_detects_too(finished_run, baseline, tmp_path):
    trace = pd.read_csv(baseline)[:100]
    trace.loc[80, "reservoir_u"] *= 0.6
    rows = detect(
        finished_run,
        trace[["time", "glucose_mg_dl", "basal_u", "bolus_u", "commanded_u", "reservoir_u"]],
        tmp_path,
    )
    assert (rows.status[80], rows.signal[80]) == ("suspicious", "reservoir")


def test_the_standard_evaluation_beside_every_baseline(run):
    found = isletguard("evaluate", run, "--days", 3, "--episodes", 1, "--no-guard", "--json").json()
    assert (found["people"], len(found["attacks"]), found["episodes"]) == (28, 17, 28 * 17)
    assert set(found["baselines"]) == {
        "paper",
        "thresholds",
        "cusum",
        "alone",
        "pooled",
        "random",
        "behaviour_rules",
    }
    for baseline in found["baselines"].values():
        assert baseline["false_alerts_per_day"] <= found["false_alerts_per_day"] + 1e-9
    assert (
        found["episode_recall"]
        > found["half_size"]["episode_recall"]
        > found["baselines"]["random"]["episode_recall"]
    )
    assert found["groups"]["reported"]["episode_recall"] > 0.9
    assert "Trained without held" in (run / "report.html").read_text()


def test_without_retraining_the_plain_baselines_remain(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("devices"))
    found = isletguard(
        "evaluate", copy, "--days", 1, "--episodes", 1, "--no-retrain", "--no-guard", "--json"
    ).json()
    assert (set(found["baselines"]), found["left_out"]) == (
        {"thresholds", "cusum", "random", "behaviour_rules"},
        None,
    )


@pytest.fixture
def labelled(folder, tmp_path, monkeypatch):
    if not (folder / "labelled.csv").exists():
        scenarios = "".join(
            f"[[scenarios]]\nkind = '{kind}'\nonset_min = {onset}\nsize = {size}\n"
            for kind, onset, size in (
                ("bias_up", 2 * 1440 + 200, 90),
                ("underdelivery", 2 * 1440 + 1020, 0.5),
            )
        )
        (folder / "scenarios.toml").write_text(scenarios)
        trace = pd.read_csv(simulated(folder, "plain", "--days", 4, "--config", folder / "scenarios.toml"))
        trace.replace({"underdelivery": "<b>$under$</b>"}).to_csv(folder / "labelled.csv", index=False)
    (tmp_path / "own_detectors.py").write_text(OWN_DETECTORS)
    monkeypatch.chdir(tmp_path)
    return folder / "labelled.csv"


def test_own_traces_and_an_own_detector_meet_the_same_rules(run, labelled, baseline):
    arguments = "evaluate", run, "--traces", labelled, baseline, "--no-retrain", "--json", "--detector"
    found = isletguard(*arguments, "own_detectors:jumps").json()
    assert (found["people"], found["episode_recall"]) == (2, 1)
    theirs = {kind: each["episode_recall"] for kind, each in found["baselines"]["yours"]["attacks"].items()}
    assert theirs == {"bias_up": 1, "<b>$under$</b>": 0}
    page = (run / "report.html").read_text()
    assert "&lt;b&gt;$under$" in page
    assert "<b>" not in page
    assert isletguard(*arguments, "own_detectors:never").json()["baselines"]["yours"]["episode_recall"] == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("own_detectors:clairvoyant", "later rows"),
        ("own_detectors:short", "shape"),
        ("absent:it", "cannot load"),
    ],
)
def test_a_faulty_own_detector_is_named(run, labelled, name, cause):
    result = isletguard("evaluate", run, "--traces", labelled, "--no-retrain", "--detector", name)
    assert result.status == 2
    assert cause in result.err


def test_bad_attacks_are_named(tmp_path):
    out = tmp_path / "out.csv"
    assert "the kinds are bias_up" in isletguard("simulate", "--attack", "bias", "--out", out).refusal()
    (tmp_path / "bad.toml").write_text("[[scenarios]]\nkind = 'drift_up'\nonset_min = 60\nsize = 60")
    refusal = isletguard("simulate", "--config", tmp_path / "bad.toml", "--out", out).refusal()
    assert "must be from 0 to 5, not 60" in refusal


@dataclass
class Keeping(Countermeasure):
    """Keeps the last loop that was played, with its lead."""

    guarded: GuardedLoop | None = None

    def flags(self, guarded):
        self.guarded = guarded
        return False


def test_the_guarded_loop_prompts_as_a_monitor_does_step_by_step(run):
    envelope = parts_given("envelope")["envelope"].controller(ProportionalController())
    loop = start_loop(["adult#007"], EVERYDAY, 7, 1000, "guard", envelope)
    loop.advance()
    days = WatchedDays(loop, GuardDetector.of(load_detector(run)), 1000)
    prompts = np.zeros(3, int)
    for gain in (np.linspace(1, 2, 48), np.linspace(1, 0.4, 48), 1.6):
        attack = Perturbation(sensor_gain=gain)
        windows = GuardWindows(
            np.array([0]), np.array([6 * 288 + 100]), 96, lambda branch, _, a=attack: branch.perturb(0, 48, a)
        )
        played = days.play(windows, [*parts_given("fallback+finger-sticks").values(), kept := Keeping()])
        monitor = open_monitor(run, trace_frame(loop.recorded[0, : 5 * 288]))
        verdicts(monitor, loop.recorded[0, 5 * 288 : 5 * 288 + 100])
        found = verdicts(monitor, kept.guarded.loop.recorded[0])[-96:]
        assert [each.alert for each in found] == played.alerts[0].tolist()
        assert [each.check for each in found] == played.checks[0].tolist()
        prompts += played.alerts.sum(), played.checks.sum(), (~np.isnan(played.seen.meter_mg_dl)).sum()
    assert prompts.min() >= 3


def test_guards_are_compared_with_the_runs_detector_and_a_users_own(run, tmp_path, monkeypatch):
    (tmp_path / "own_detectors.py").write_text(OWN_DETECTORS)
    monkeypatch.chdir(tmp_path)
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("devices"))
    arguments = "--patients", 3, "--days", 2, "--episodes", 2, "--seed", 1000, "--no-retrain", "--json"
    chosen = "--guard", "default+delivery-count", "--detector", "own_detectors:never"
    guard = isletguard("evaluate", copy, *arguments, *chosen).json()["guard"]
    counted, blind = (guard["comparisons"][name] for name in ("default+delivery-count", "yours"))
    assert counted["averted"] > guard["averted"] > blind["averted"]
    assert guard["averted"] == pytest.approx(
        1 - guard["harm"]["caused"] / guard["no_response"]["harm"]["caused"]
    )
    assert guard["comparisons"]["perfect_alert"]["false_alerts_per_day"] == 0
    assert guard["no_response"]["intervals"]["averted"] == [0, 0]
    assert "Harm averted" in (copy / "report.html").read_text()
