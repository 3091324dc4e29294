"""What each release stored opens whole.

An archive holds a short run with one wallet claimed, members, a report and each analysis; a trace; and what
that release's `detect` and `wallet scan` made of them. Its keys were only ever on its own embedded chain.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from isletguard.core.signals import STEPS_PER_HOUR
from isletguard.monitor.personal_model import PersonalModel
from tests.commands.folders import passed_audit, summary_of
from tests.commands.invoke import ROOT, isletguard


@pytest.fixture(params=["0.1.0", "0.2.0"])
def run(request, tmp_path, monkeypatch):
    with tarfile.open(ROOT / f"tests/stored/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return Path("run")


def test_its_wallets_reports_and_analyses_open(run):
    notes = json.loads(Path("notes.json").read_text())
    assert as_far_as(notes, isletguard("wallet", "scan", run, "--json").json()) == notes
    (report,) = isletguard("incident", "decrypt", run, "--json").json()["reports"]
    assert report["description"] == "It stopped at night."
    claimed = isletguard("wallet", "claim", run, "--json").json()["claimed"]
    assert claimed == sum(each["state"] == "unclaimed" for each in notes["notes"]) > 0
    passed_audit(run)
    page = (run / "report.html").read_text()
    for title in (
        "Labelled traces",
        "The worst attacks found",
        "Readiness",
        "Drift",
        "Other classifiers",
    ):
        assert f">{title}</h2>" in page


def test_its_detector_reads_its_trace_as_before(run, monkeypatch):
    """Today's monitor differs on purpose in four ways. The first is undone here, and the others are named."""
    # It counts the days to a calibration in readings, where these releases counted gaps too.
    learn = PersonalModel.learn
    monkeypatch.setattr(PersonalModel, "learn", lambda self, watched: learn(self, True))
    assert isletguard("detect", run, "trace.csv", "--out", "now.csv").status == 0
    now, then, trace = map(pd.read_csv, ("now.csv", "verdicts.csv", "trace.csv"))
    assert now.time.equals(then.time)
    assert now.forecast_5_mg_dl.isna().equals(then.forecast_5_mg_dl.isna())
    assert (now.forecast_5_mg_dl - then.forecast_5_mg_dl).abs().max() < 1

    # Its check of the dose finds every step of the overdose.
    attacked = trace.attack.notna()
    assert (now.status[attacked] == "suspicious").all()
    assert now.signal[attacked & (now.alert == 1)].tolist() == ["dose"]
    # The model is not shown those doses, so it has no memory of them in the next two hours.
    remembered = attacked.rolling(2 * STEPS_PER_HOUR, min_periods=1).max() == 1
    # A reading after a gap is not `normal` if the model had nothing to compare it with.
    unjudged = trace.glucose_mg_dl.shift().isna() & (then.status == "normal") & (now.status == "warm_up")
    assert unjudged.sum() <= 1

    # Another processor may round an int8 step the other way.
    assert (now.status == then.status)[~remembered & ~unjudged].mean() > 0.98
    assert ((now.score - then.score)[~remembered].abs() > 0.01).mean() < 0.02
    assert now.alert.sum() <= then.alert.sum() + 1


def comparable(summary):
    """Python 3.12 sums floats more exactly than 3.11, which shows in a pool's last digit."""
    return json.loads(json.dumps(summary | {"seconds": {}}), parse_float=lambda text: round(float(text), 12))


def as_far_as(old, new):
    """The new value without the keys that later releases added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(each, new[key]) for key, each in old.items()}
    if isinstance(old, list):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_it_goes_on_from_its_checkpoints(run):
    before = summary_of(run)
    for name in ("summary.json", "provider/checkpoints/outcome.json"):
        (run / name).unlink()
    shutil.rmtree(run / "evaluations")
    after = isletguard("run", "--resume", "--out", run, "--json").json()
    for each in after["transactions"]:
        assert each.pop("claims") == (1 if each["operation"] == "claim" else None)
    # Earlier releases stated this figure before the claims were in.
    assert comparable(as_far_as(before, after)) == comparable(before | {"gas_per_update": None})
