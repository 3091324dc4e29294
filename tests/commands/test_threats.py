import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from isletguard.analyses.threats import loop_search
from isletguard.analyses.threats.closed_loop import WATCHED_FROM, TargetPatient
from isletguard.analyses.threats.readings import read_readings
from isletguard.analyses.threats.results import LoopThreats
from isletguard.core.seeds import stream
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes import forecast
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.manifest import Detector
from isletguard.simulator.conditions import LABORATORY
from isletguard.simulator.loop import start_loop
from tests.commands.invoke import isletguard


@pytest.fixture
def wine():
    frame = load_wine(as_frame=True).frame[["alcohol", "flavanoids", "proline", "target"]]
    frame = frame.rename(columns={"alcohol": "Alcohol (%)", "target": "Kind"})
    return frame.assign(Kind=np.array(["red", "<b>rosé", "white"])[frame.Kind])


def threats(frame, tmp_path, *arguments):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return isletguard("threats", tmp_path / "t.csv", "--label", "kind", *arguments)


def test_attacks_keep_to_the_attackers_means(wine, tmp_path):
    means = [
        "--max-change",
        0.6,
        "--max-sensors",
        2,
        "--target",
        "<B>Rosé",
        "--sensor",
        "proline",
        "--sensor",
        "alcohol",
    ]
    result = threats(wine, tmp_path, *means, "--rows", 3, "--no-compare", "--json").json()
    assert result["accepted_share"] >= 0.9
    assert result["attacks"]
    for attack in result["attacks"]:
        assert attack["target"] == "<b>rosé" != wine.Kind[attack["row"]]
        assert attack["sensors"] == list(attack["values"])
        assert set(attack["sensors"]) <= {"proline", "Alcohol (%)"}
        for name, value in attack["values"].items():
            assert 0 < abs(value / wine[name][attack["row"]] - 1) <= 0.6
    sizes = [(len(attack["sensors"]), attack["change"]) for attack in result["attacks"]]
    assert sizes == sorted(sizes)


def test_the_page_plots_each_finding_and_keeps_text_as_text(wine, tmp_path):
    done = threats(
        wine, tmp_path, "--rows", 1, "--max-change", 0.5, "--max-sensors", 1, "--out", tmp_path / "page.html"
    )
    assert done.status == 0, done.err
    assert all(
        words in done.out for words in ("Proofs concern", "Hulls accept", "ReLU network", "any wrong label")
    )
    page = (tmp_path / "page.html").read_text()
    assert (page.count("<img"), "<b>" in page, "&lt;b&gt;rosé" in page) == (5, False, True)
    assert "already exists" in threats(wine, tmp_path, "--out", tmp_path / "page.html").refusal()


def test_no_attack_and_no_time_are_different_answers(wine, tmp_path):
    proved = threats(wine, tmp_path, "--row", 0, "--max-change", 0.001).out
    assert "none exists" in proved
    assert "ran out of time" not in proved
    hurried = threats(wine, tmp_path, "--row", 0, "--max-change", 0.9, "--timeout", 1e-9).out
    assert "ran out of time" in hurried
    assert "none exists" not in hurried
    assert "no attack" not in hurried


def test_what_cannot_be_analysed_is_named_and_rows_keep_their_numbers(wine, tmp_path):
    wine = wine.assign(id=range(len(wine)), ward="north", dose=7, bolus=np.arange(len(wine)) % 3)
    wine.loc[3, "proline"], wine.loc[4:5, "Kind"] = np.nan, "port"
    result = threats(wine, tmp_path, "--row", 6, "--max-change", 0.9, "--json").json()
    notes = " ".join(result["notes"])
    for words in (
        "ward: it holds text",
        "dose: it is constant",
        "id: it counts",
        "proline is empty: 1, from row 3",
    ):
        assert words in notes
    assert "label port" in notes
    assert "read zero in: bolus" in notes
    assert result["attacks"]
    for attack in result["attacks"]:
        assert attack["true_values"] == {name: wine[name][6] for name in attack["sensors"] if name != "bolus"}
    assert "its proline is empty" in threats(wine, tmp_path, "--row", 3).refusal()
    assert "port has too few rows" in threats(wine, tmp_path, "--row", 4).refusal()


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (lambda t: t.assign(proline=["high", *t.proline[1:]]), [], "line 2: proline 'high' is not a number"),
        (lambda t: t.assign(proline=[np.inf, *t.proline[1:]]), [], "too large"),
        (lambda t: t.assign(Kind="red"), [], "needs two labels"),
        (lambda t: t.assign(Kind=t.index), [], "more than the limit of 60"),
        (lambda t: t.assign(proline=1, flavanoids="some"), [], "needs two columns of numbers"),
        (
            lambda t: t.rename(columns={"Kind": "sort"}),
            [],
            "no column 'kind'; it has Alcohol (%), flavanoids",
        ),
        (
            lambda t: t.join(pd.DataFrame(np.eye(len(t), 130)).add_prefix("s")),
            [],
            "hulls, more than the limit",
        ),
        (lambda t: t, ["--row", 178], "rows count from 0 to 177"),
        (lambda t: t, ["--sensor", "pulse"], "no sensor is called 'pulse'"),
        (lambda t: t, ["--target", "beer"], "no label is called 'beer'"),
        (lambda t: t, ["--ignore", "pulse"], "no column 'pulse'"),
        (lambda t: t, ["--max-change", 20], "0.2 is 20%"),
        (lambda t: t, ["--max-change", "nan"], "--max-change must be"),
        (lambda t: t, ["--hours", 2], "--hours is for a run folder"),
        (lambda t: t, ["--no-guard"], "--no-guard is for a run folder"),
    ],
)
def test_bad_input_is_refused_by_name(wine, tmp_path, change, arguments, cause):
    assert cause in threats(change(wine), tmp_path, *arguments).refusal()


@pytest.mark.parametrize("seed", range(12))
def test_a_table_reads_the_same_however_it_was_saved(wine, tmp_path, seed):
    rng, path = stream(seed, "saving"), tmp_path / "saved.csv"
    saved = wine.assign(Kind=[rng.choice([name, name.upper(), f" {name} "]) for name in wine.Kind])
    saved = saved[rng.permutation(saved.columns)]
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("|", ",")][seed % 4]
    lines = saved.to_csv(index=bool(rng.integers(2)), sep=separator, decimal=decimal).splitlines()
    lines.insert(rng.integers(1, len(lines)), separator * 3)
    title = ["Wines, by kind", ""][: rng.integers(3)]
    path.write_text(rng.choice(["\n", "\r\n"]).join(title + lines), rng.choice(["utf-8", "utf-8-sig"]))
    readings = read_readings(path, "KIND")
    assert np.array_equal(readings.values, wine[readings.sensors])
    assert len(readings.sensors) == 3
    assert [readings.label_names[each].lower() for each in readings.labels] == wine.Kind.tolist()


@pytest.fixture(scope="module")
def loop():
    lived = start_loop(["adult#002"], LABORATORY, 7, 0, "loop threats")
    lived.advance()
    return lived


@pytest.mark.slow
def test_the_search_reports_only_harm_that_the_monitor_lets_pass(finished_run, loop, tmp_path, monkeypatch):
    monkeypatch.setattr(loop_search, "start_loop", lambda *_: loop)  # the same days, simulated once
    run = shutil.copytree(finished_run, tmp_path / "run")
    assert "--row is for a table" in isletguard("threats", run, "--row", 1).refusal()
    options = ["--patients", 1, "--hours", 2, "--generations", 0, "--max-change", 0.4, "--json"]
    printed = isletguard("threats", run, *options, "--out", tmp_path / "page.html").json()
    assert printed == json.loads((run / "evaluations/threats.json").read_text())
    assert "lower bound" in (tmp_path / "page.html").read_text()

    result, subject = LoopThreats(**printed), TargetPatient(Detector.load(run / "public/detector"), loop, 0)
    assert result.patients == ["adult#002"]
    low, high = result.attacks
    assert low.no_detector_mg_dl <= low.worst_mg_dl <= low.plain_mg_dl
    assert high.no_detector_mg_dl >= high.worst_mg_dl >= high.plain_mg_dl
    assert high.worst_mg_dl > high.no_attack_mg_dl or low.worst_mg_dl < low.no_attack_mg_dl
    for attack in result.attacks:
        assert np.abs(attack.changes).max() <= 0.4
        played = subject.play(np.array([attack.onset_min // 5]), np.array([attack.changes]))
        assert played.blood_mg_dl[0, -1] == pytest.approx(attack.worst_mg_dl)
        assert not subject.monitor_flags(attack.onset_min // 5, played.seen[0]).any()

    low, high = result.guard.attacks
    assert (result.guard.lowest_mg_dl, result.guard.highest_mg_dl) == (
        min(low.blood_mg_dl),
        max(high.blood_mg_dl),
    )
    assert low.no_guard_mg_dl < low.worst_mg_dl < low.no_attack_mg_dl
    assert min(high.no_guard_mg_dl, high.worst_mg_dl) > high.no_attack_mg_dl
    assert max(np.abs(each.changes).max() for each in (low, high)) <= 0.4
    assert "under the guard" in (tmp_path / "page.html").read_text()


def test_branches_of_the_default_design_are_flagged_as_its_monitor_flags_them(loop, monkeypatch):
    """The models stand in for trained ones: this classifier reads the error of the last forecast."""
    models = Models(lambda w: np.zeros((len(w), len(forecast.HORIZONS))), lambda w: np.abs(w[:, -1, :1]), 1.0)
    monkeypatch.setattr(Detector, "models", lambda _: models)
    subject = TargetPatient(
        Detector.assemble(EpisodeSpec(), 1.0, {"estimator": b"", "classifier": b""}), loop, 0
    )
    onset, changes = WATCHED_FROM + 150, np.array([np.zeros(12), np.repeat([0, 0.5], 6)])
    played = subject.play(np.array([onset, onset]), changes)
    assert np.array_equal(played.blood_mg_dl[0], loop.blood_mg_dl[0, onset : onset + 12])
    assert (played.flagged[0, 6], played.flagged[1, 6]) == (False, True)
    assert np.array_equal(played.flagged[1], subject.monitor_flags(onset, played.seen[1]))
