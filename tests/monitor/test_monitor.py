"""The monitor as a program uses it: arguments, times, alerts, baselines and its saved state."""

import json
import stat
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from isletguard.core.signals import CHANNELS, Signals
from isletguard.fl.detectors.alerts import SignalNotifier
from isletguard.fl.detectors.episodes.online import OnlineEpisodeDetector
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.monitor import InputError, Monitor, ReadOptions, open_monitor, read_person
from isletguard.monitor.batch import judge_rows
from isletguard.monitor.recordings import MonitoredStream
from isletguard.records.traces import trace_frame
from tests.monitor.stand_ins import (
    BLIND,
    BLIND_EPISODES,
    DAY,
    WARY,
    alerts,
    attacked,
    baseline,
    every,
    quiet,
    readings_alone,
    rows_of,
    stand_in,
    verdicts,
    without,
)

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def at(minutes):
    return NOON + timedelta(minutes=minutes)


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.setattr("isletguard.monitor.load_detector", lambda _: BLIND)
    return lambda *arguments, **more: open_monitor("run", *arguments, **more)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"glucose": 100}, "glucose is not a signal"),
        ({"glucose_mg_dl": "120"}, "glucose_mg_dl is a str"),
        ({"glucose_mg_dl": [120]}, "glucose_mg_dl is a list"),
        ({"bolus_u": True}, "bolus_u is a bool"),
        ({"bolus_u": 10**400}, "bolus_u inf is not between"),
        ({"out_of_range": "lo"}, "neither"),
        ({"out_of_range": "low", "glucose_mg_dl": 40}, "beside a value"),
        ({"time": 1700000000}, "`time=` is a int"),
        ({"time": "noon"}, "is not a time"),
        ({"time": "2026-03-01T12:05"}, "UTC offset"),
    ],
)
def test_a_wrong_argument_is_refused_and_changes_nothing(arguments, message):
    monitor = Monitor(BLIND)
    monitor.step(time=NOON, glucose_mg_dl=100)
    before = monitor.to_bytes()
    with pytest.raises(InputError, match=message):
        monitor.step(**arguments)
    assert monitor.to_bytes() == before


@pytest.mark.parametrize("detector", [BLIND, BLIND_EPISODES], ids=["paper", "episodes"])
def test_an_uncommanded_dose_alerts_at_the_very_first_step_and_says_why(detector):
    verdict = Monitor(detector).step(basal_u=0.343, bolus_u=0, commanded_u=0.157)
    assert (verdict.status, verdict.alert, verdict.signal, verdict.check) == (
        "suspicious",
        True,
        "dose",
        False,
    )
    assert verdict.reason == "the pump gave 0.343 U where 0.157 U was commanded"
    assert verdict.score > 0


def test_a_signal_with_nothing_to_compare_it_with_is_not_called_normal():
    seen = quiet(steps=40)
    assert verdicts(Monitor(BLIND), seen)[-1].status == "normal"
    verdict = verdicts(Monitor(BLIND), without(seen, ("basal_u", "bolus_u", "reservoir_u")))[-1]
    assert verdict.status == "gap"
    assert "pump was not checked" in verdict.reason


def test_a_lone_reading_is_not_called_normal():
    monitor = Monitor(BLIND)
    assert {monitor.step(time=at(1440 * day), glucose_mg_dl=120).status for day in range(3)} == {"warm_up"}


def test_low_and_high_are_readings():
    monitor = Monitor(BLIND)
    verdicts(monitor, readings_alone(np.linspace(120, 45, 30)))
    assert {monitor.step(out_of_range="low").status for _ in range(48)} == {"normal"}
    verdict = monitor.step(out_of_range="high")
    assert (verdict.alert, verdict.signal, verdict.check) == (True, "glucose", True)
    assert verdict.reason == "the sensor read High, 5 minutes after it read Low"


def test_an_open_alert_does_not_swallow_one_for_another_signal():
    seen = attacked("overdose").map(np.copy)
    seen.status_delay_ms[110:] = 90_000
    seen.reservoir_u[110:] -= 5
    seen.glucose_mg_dl[120] = 399
    assert alerts(verdicts(Monitor(BLIND), seen)) == [
        (100, "dose"),
        (110, "reservoir"),
        (111, "timing"),
        (120, "glucose"),
    ]


def test_a_silence_alerts_once_and_the_pump_is_still_checked():
    seen = without(quiet(), ["glucose_mg_dl"], slice(20, None))
    seen = replace(seen, bolus_u=seen.bolus_u + 25 * (np.arange(DAY) == 60), reservoir_u=np.full(DAY, np.nan))
    assert alerts(verdicts(Monitor(BLIND_EPISODES), seen)) == [(55, "missing_readings"), (60, "dose")]


@pytest.mark.parametrize("interval", [1, 3])
def test_skipped_steps_are_gaps_whether_told_by_times_or_by_empty_calls(interval):
    seen = every(interval, quiet(steps=2 * DAY))
    for gap in (slice(30, 33), slice(60, 110), slice(160, 500)):
        seen = without(seen, CHANNELS, gap)
    stepped, monitor = verdicts(Monitor(WARY), seen), Monitor(WARY)
    kept = np.flatnonzero(~np.isnan(seen.basal_u)).tolist()
    timed = [
        monitor.step(time=at(5 * step).isoformat(), **rows_of(seen[step : step + 1])[0]) for step in kept
    ]
    rows = judge_rows(Monitor(WARY), seen, np.array(kept))
    assert rows.reason.fillna("").tolist() == [each.reason or "" for each in timed]
    for step, verdict in zip(kept, timed, strict=True):
        if step in (110, 500):
            assert (verdict.alert, verdict.signal) == (True, "missing_readings")
        else:
            assert verdict == stepped[step]


def test_the_work_for_a_gap_does_not_grow_with_it(monkeypatch):
    monitor, given, assess = Monitor(WARY), [], OnlineEpisodeDetector.assess
    monkeypatch.setattr(
        OnlineEpisodeDetector, "assess", lambda self, steps: given.append(steps.steps) or assess(self, steps)
    )
    for years in (0, 1, 50):
        monitor.step(time=NOON + timedelta(days=365 * years), glucose_mg_dl=120)
    assert given == [1, DAY + 1, DAY + 1]


def test_calls_within_a_step_carry_their_amounts_and_old_times_change_nothing():
    monitor = Monitor(BLIND)
    dose = {"glucose_mg_dl": 120, "basal_u": 0.02, "commanded_u": 0.02}
    found = [monitor.step(time=at(minute), bolus_u=2.0 * (minute == 64), **dose) for minute in range(75)]
    assert found[62].status == "normal"
    assert alerts(found) == [(68, "dose")]
    assert found[68].reason == "the pump gave 2.1 U where 0.1 U was commanded"
    before = monitor.to_bytes()
    assert monitor.step(time=at(74), bolus_u=9) == found[-1]
    late = monitor.step(time=at(10), glucose_mg_dl=300)
    assert (late.status, late.alert) == ("gap", False)
    assert "64 minutes before" in late.reason
    assert monitor.to_bytes() == before


def test_a_slow_sensor_is_judged_at_its_readings():
    seen = every(3, quiet())
    found = verdicts(Monitor(BLIND_EPISODES, every(3, baseline())), seen)
    assert not alerts(found)
    assert {found[step].status for step in range(40, DAY) if seen.glucose_mg_dl[step] > 0} == {"normal"}
    forged = replace(seen, glucose_mg_dl=seen.glucose_mg_dl + 90 * (np.arange(DAY) >= 50))[:60]
    changed = verdicts(Monitor(BLIND_EPISODES, every(3, baseline())), forged)
    assert changed[:50] == found[:50]
    assert alerts(changed) == [(51, "glucose")]


@pytest.mark.parametrize(
    ("kind", "interval"), [("overdose", 1), ("delayed", 1), ("bias_up", 3), ("dropped", 3)]
)
def test_a_recording_and_its_branches_score_as_the_monitor_does(kind, interval):
    history, seen = every(interval, baseline()), every(interval, attacked(kind))
    stream = MonitoredStream(WARY.manifest.design, WARY.models(), history, history, every(interval, quiet()))
    scores = np.append(stream.scores[:100], stream.branch(np.array([100]), seen[None, 100:])[0])
    stepped = np.array([each.score for each in verdicts(Monitor(WARY, history), seen)], float)
    scores -= WARY.manifest.threshold
    judged = ~np.isnan(seen.glucose_mg_dl) | (scores > 0)
    np.testing.assert_allclose(np.where(judged, scores, np.nan), stepped, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("history", "interval"),
    [(baseline, 1), (lambda: None, 1), (lambda: every(3, baseline()[:DAY]), 3), (lambda: baseline(1), 1)],
    ids=["baseline", "none", "short and slow", "another's"],
)
def test_a_restored_monitor_gives_exactly_the_verdicts_of_an_unbroken_one(history, interval):
    """With an overdose, a replay of what came long before, and a sensor that is silent for 33 hours."""
    days = quiet(steps=2 * DAY)
    parts = [attacked("overdose"), days[148:], without(days, ["glucose_mg_dl"])[:400], days[:96]]
    rows = rows_of(every(interval, Signals.joined(parts)))
    monitor, restored = Monitor(WARY, history()), []
    for step, row in enumerate(rows):
        if step in (0, 110, 300, 800, 970, 1000):
            restored.append((step + 110, Monitor.from_bytes(WARY, monitor.to_bytes())))
        if step == 500:
            restored.append((520, deepcopy(monitor)))
        verdict = monitor.step(time=at(5 * step), **row)
        for until, other in restored:
            if step < until:
                assert other.step(time=at(5 * step), **row) == verdict
    assert restored[-1][1].remarks == monitor.remarks
    assert (
        json.loads(restored[-1][1].to_bytes().splitlines()[1])["model"]["drift"]
        == (json.loads(monitor.to_bytes().splitlines()[1])["model"]["drift"])
    )


@pytest.mark.parametrize("kind", ["overdose", "delayed", "dropped", "spikes"])
def test_a_restart_at_any_step_of_an_attack_changes_no_verdict(kind):
    rows, rng = rows_of(attacked(kind)[70:]), np.random.default_rng(0)
    unbroken, restarted = Monitor(WARY), Monitor(WARY)
    for row in rows:
        if rng.random() < 0.05:
            restarted = Monitor.from_bytes(WARY, restarted.to_bytes())
        assert restarted.step(**row) == unbroken.step(**row)


def test_a_state_is_private_and_is_refused_if_damaged_or_of_another_detector(opened, tmp_path):
    path = tmp_path / "state"
    monitor = opened(state=path)
    verdicts(monitor, quiet(steps=30))
    monitor.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert opened(state=path).step(glucose_mg_dl=130).status == "normal"
    content = path.read_bytes()
    with pytest.raises(InputError, match="another detector"):
        Monitor.from_bytes(WARY, content)
    for damaged in (b"", b"\xff\x00", content[:-50], content.replace(b'"step":30', b'"step":31')):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            opened(state=path)
    path.write_bytes(content.replace(b"monitor/1", b"monitor/2"))
    with pytest.raises(InputError, match="has format 'isletguard-monitor/2'"):
        opened(state=path)


def test_a_baseline_is_a_file_a_frame_or_a_person_and_loses_its_attacks(opened, tmp_path):
    labelled = np.arange(5 * DAY) // 48 == 9
    frame = trace_frame(baseline(), {"attack": np.where(labelled, "bias_up", "")})
    expected = verdicts(opened(frame[~labelled]), quiet(steps=30))
    frame.loc[labelled, "glucose_mg_dl"] = 40 + 300 * (np.arange(48) % 2)
    frame.to_csv(path := tmp_path / "baseline.csv", index=False)
    for source in (path, str(path), frame, frame.set_index("time"), read_person([path], ReadOptions())):
        monitor = opened(source)
        assert monitor.remarks == ("The baseline has 48 rows labelled as attacks, which are left out.",)
        assert verdicts(monitor, quiet(steps=30)) == expected
    with pytest.raises(InputError, match="`baseline=` is a list"):
        opened([1, 2])
    with pytest.raises(InputError, match="less than two hours"):
        opened(frame[:20])


def test_a_short_baseline_is_named_and_made_up_from_the_days_that_follow():
    monitor = Monitor(BLIND, baseline()[: 3 * DAY + DAY // 2])
    assert [each[:30] for each in monitor.remarks] == [
        "The baseline is too short, wit",
        "The monitor is not yet calibra",
    ]
    verdicts(monitor, quiet(steps=5 * DAY // 2))
    assert monitor.calibrated
    assert len(monitor.remarks) == 1


def test_another_persons_baseline_is_named_and_set_aside():
    monitor = Monitor(BLIND, baseline(1))
    verdicts(monitor, quiet())
    assert "does not fit" in monitor.remarks[0]
    assert "set aside" in monitor.remarks[0]
    assert not monitor.calibrated


@pytest.mark.parametrize("kind", ["overdose", "stop", "bias_up", "bias_down", "false_meal"])
def test_an_attack_in_the_first_hours_does_not_cost_the_monitor_its_baseline(kind):
    monitor = Monitor(BLIND, baseline())
    seen = Signals.joined([attacked(kind)[100:], quiet()[148:]])
    verdicts(monitor, without(seen, ("commanded_u", "reservoir_u")))
    assert monitor.calibrated


def test_a_vague_flag_keeps_an_alert_open_but_does_not_swallow_a_second_attack():
    notifier = SignalNotifier()
    assert notifier.flag_signals(0, ["dose", "glucose"], "glucose") == (True, ["dose"])
    for step in range(1, 20):
        assert notifier.flag_signals(step, ["glucose"], "glucose") == (False, ["dose"])
    assert notifier.flag_signals(20, ["dose", "glucose"], "glucose") == (True, ["dose"])
    assert notifier.flag_signals(21, ["dose", "glucose"], None) == (True, ["glucose", "dose"])
    assert notifier.flag_signals(40, ["glucose"], "glucose") == (True, ["glucose"])


@pytest.mark.parametrize("minutes", range(100, 105))
def test_a_trace_with_a_row_a_minute_raises_no_alert_wherever_it_ends(minutes, tmp_path):
    minute = np.arange(minutes)
    columns = {"glucose_mg_dl": 120, "basal_u": 0.02, "bolus_u": 0, "commanded_u": 0.02}
    columns |= {"reservoir_u": 50 - 0.02 * minute + 3 * (minute >= 51), "refilled": 1 * (minute == 51)}
    pd.DataFrame({"time": [at(int(each)) for each in minute], **columns}).to_csv(
        tmp_path / "trace.csv", index=False
    )
    person = read_person([tmp_path / "trace.csv"], ReadOptions())
    assert not judge_rows(Monitor(BLIND), person.signals, person.row_steps).alert.any()


def test_a_sensor_that_is_held_to_hide_an_overdose_gets_its_own_alert():
    """The model flags every step after its warm-up, which at first counts as the overdose."""
    seen = attacked("overdose")[80:].map(np.copy)
    seen.glucose_mg_dl[25:] = seen.glucose_mg_dl[24]
    found = verdicts(Monitor(stand_in(EpisodeSpec(), -1e4)), seen)
    assert alerts(found) == [(20, "dose"), (36, "glucose")]
    assert found[36].check
    assert "for 60 minutes" in found[36].reason
