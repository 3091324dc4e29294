"""A sensor at its limit, and a pump of which a part is unknown, neither blind the monitor nor alarm it."""

from dataclasses import replace

import numpy as np
import pytest

from isletguard.core.sensor_limits import with_low_and_high
from isletguard.core.signals import CHANNELS
from isletguard.monitor.checks import Findings, Tolerances
from isletguard.monitor.monitor import Monitor
from isletguard.monitor.recordings import model_signals
from tests.monitor.stand_ins import (
    BLIND,
    BLIND_EPISODES,
    alerts,
    baseline,
    every,
    quiet,
    readings_alone,
    stand_in,
    verdicts,
    without,
)

SIDES = [(30, 48), (420, 96)]  # where glucose goes, and for how many steps that is believed


def sliding(to_mg_dl, stay_steps):
    """Thirty steps to beyond a limit, a stay there, and thirty steps back."""
    knots = [0, 30, 30 + stay_steps, 60 + stay_steps]
    mg_dl = np.interp(np.arange(knots[-1]), knots, [150, to_mg_dl, to_mg_dl, 150])
    noise_mg_dl = np.random.default_rng(0).uniform(-3, 3, mg_dl.size)
    return with_low_and_high(readings_alone((mg_dl + noise_mg_dl).round()))


@pytest.mark.parametrize("interval", [1, 3])
@pytest.mark.parametrize(("to_mg_dl", "believed"), SIDES)
def test_a_plausible_stay_is_kept_from_the_model_and_alerts_only_when_it_lasts(to_mg_dl, believed, interval):
    short, long = (every(interval, sliding(to_mg_dl, steps)) for steps in (believed - 15, believed + 15))
    given = model_signals(short)
    assert np.isnan(given.glucose_mg_dl[30 : believed + 15]).all()
    assert np.isnan(given.out_of_range).all()
    found = verdicts(Monitor(BLIND_EPISODES), short)
    assert alerts(found) == []
    assert all(found[step].status != "gap" for step in range(0, short.steps, interval))

    found, first = verdicts(Monitor(BLIND_EPISODES), long), np.flatnonzero(np.abs(long.out_of_range) == 1)[0]
    assert alerts(found) == [(first + believed, "glucose")]
    assert found[first + believed].reason.endswith(f"at its limit for {believed // 12} hours")


@pytest.mark.parametrize(
    "before", [[85] * 5, [340] * 5, [45] + [np.nan] * 4, [390] + [np.nan] * 4, [np.nan] * 5]
)
@pytest.mark.parametrize("to_mg_dl", [30, 420])
def test_a_limit_that_is_reached_by_a_leap_or_out_of_a_gap_goes_to_the_model(before, to_mg_dl):
    seen = with_low_and_high(readings_alone(before + [to_mg_dl] * 20))
    assert (model_signals(seen).glucose_mg_dl[5:] == np.clip(to_mg_dl, 40, 400)).all()


def test_a_finger_stick_contradicts_a_believed_stay():
    seen = sliding(30, 20)
    seen = replace(seen, meter_mg_dl=np.where(np.arange(seen.steps) == 40, 180, np.nan))
    assert alerts(verdicts(Monitor(BLIND), seen)) == [(40, "glucose")]


@pytest.mark.parametrize("drained_at", [50, 52])
def test_a_refill_without_a_rise_excuses_nothing(drained_at):
    seen, steps = quiet(steps=60), np.arange(60)
    level_u = 200 - np.cumsum(seen.dose_u) - 20 * (steps >= drained_at)
    ratios = Findings(replace(seen, reservoir_u=level_u, refilled=1.0 * (steps == 50)), Tolerances()).ratios
    assert np.flatnonzero(ratios["reservoir"] > 1).tolist() == [drained_at]


@pytest.mark.parametrize(
    ("lost", "at", "unchecked"),
    [(CHANNELS, 40, 41), (("basal_u", "reservoir_u"), 40, 40)],
    ids=["a missing row", "no basal and no reservoir"],
)
def test_a_pump_that_could_not_be_checked_is_not_normal(lost, at, unchecked):
    found = verdicts(Monitor(BLIND_EPISODES), without(quiet(steps=44), lost, at))
    assert (found[unchecked].status, found[43].status) == ("gap", "normal")
    assert found[unchecked].reason.startswith("the pump was not checked")


def test_the_model_gets_an_unknown_basal_as_the_rest_of_the_command():
    seen = quiet()
    np.testing.assert_allclose(model_signals(without(seen, ["basal_u"])).basal_u, seen.basal_u, atol=2e-3)


def test_the_papers_detector_does_not_alert_anew_whenever_another_error_is_the_largest():
    found = verdicts(Monitor(stand_in(BLIND.manifest.design, -1e4), baseline()), quiet(steps=48))
    assert len(alerts(found)) == 1
