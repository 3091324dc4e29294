"""The monitor's report that its model has drifted."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from isletguard.analyses.drift.monitoring import monitored, recalibrated
from isletguard.core.seeds import stream
from isletguard.core.signals import Signals
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.monitor import Monitor, load_detector
from isletguard.monitor.batch import judge_rows
from isletguard.records.traces import trace_frame
from tests.commands.invoke import isletguard

pytestmark = pytest.mark.slow

DAY = 288
# The default design with models that forecast no change and suspect nothing, which need no training.
UNTRAINED = SimpleNamespace(
    manifest=SimpleNamespace(design=EpisodeSpec()),
    models=lambda: Models(lambda each: np.zeros((len(each), 4)), lambda each: np.zeros((len(each), 1)), 1.0),
)


def readings(seed, *noise_by_day_mg_dl):
    noise_mg_dl = np.repeat(noise_by_day_mg_dl, DAY)
    glucose_mg_dl = stream(seed, "glucose").normal(130, noise_mg_dl)
    glucose_mg_dl[100:105] = np.nan
    return replace(Signals.unknown(len(noise_mg_dl)), glucose_mg_dl=glucose_mg_dl)


BASELINE = readings(0, *[3] * 10)


def test_lasting_misfit_is_reported_once_and_stays_reported_until_a_new_baseline():
    signals = readings(1, 3, 9, 9, 9, 9)
    monitor = Monitor(UNTRAINED, BASELINE)
    verdicts = [monitor.step(glucose_mg_dl=reading) for reading in signals.glucose_mg_dl]
    (step,) = np.flatnonzero([each.drift for each in verdicts])
    assert step > 3 * DAY
    assert [each.drifted for each in verdicts] == [row >= step for row in range(signals.steps)]
    assert not any(each.alert for each in verdicts)

    disagreed, drifts = monitored(UNTRAINED, BASELINE, signals)
    assert drifts == [step]
    assert (
        np.nanmean(recalibrated(UNTRAINED, signals, disagreed, drifts)[step:]) < disagreed[step:].mean() / 2
    )


def test_one_odd_day_is_no_drift():
    signals = readings(1, *[3] * 10)
    # Far from every forecast, yet by less than the check for jumps would flag.
    signals.glucose_mg_dl[DAY : 2 * DAY] += 25
    disagreed, drifts = monitored(UNTRAINED, BASELINE, signals)
    assert disagreed[DAY : 2 * DAY].mean() > 0.8
    assert not drifts


def test_without_a_baseline_it_learns_what_is_usual_from_its_first_days():
    signals = readings(1, *[3] * 5, *[9] * 5)
    steps = np.array([-1, *np.repeat(np.arange(signals.steps), 2)])
    rows = judge_rows(Monitor(UNTRAINED), signals, steps)
    (step,) = steps[rows.drift == 1]
    assert step > 7 * DAY
    assert rows.drifted.isna().tolist() == (steps == -1).tolist()


def test_detect_reports_drift_in_its_rows_and_its_summary(finished_run, tmp_path):
    """A radio that has become 9% slower misleads the paper's classifier, but not the plain rule."""

    def saved(name, signals, delay_ms):
        delays = np.full(signals.steps, delay_ms)
        signals = replace(signals, sensor_delay_ms=delays, command_delay_ms=delays, status_delay_ms=delays)
        trace_frame(signals, {}).to_csv(tmp_path / name, index=False)
        return signals

    baseline, trace = (
        saved("old.csv", readings(0, *[1] * 8), 100),
        saved("new.csv", readings(1, *[1] * 4), 109),
    )
    files = tmp_path / "new.csv", "--baseline", tmp_path / "old.csv", "--out", tmp_path / "rows.csv"
    (time,) = isletguard("detect", finished_run, *files, "--json").json()["drifts"]
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows.time[rows.drift == 1].tolist() == [time]
    assert rows.drifted.equals(rows.drift.cumsum())
    assert monitored(load_detector(finished_run), baseline, trace)[1] == [rows.drift.idxmax()]
